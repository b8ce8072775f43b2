//! Aligned columns. On a terminal the widest are cut to fit; in a pipe nothing is.

use anstyle::Style;
use anyhow::Result;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::output::{BOLD, ID, Output};
use crate::core::text::printable;

const GAP: usize = 2;
const MIN_CUT_WIDTH: usize = 8;

pub struct Table<const N: usize> {
    columns: [(&'static str, Style); N],
    rows: Vec<[String; N]>,
}

impl<const N: usize> Table<N> {
    pub fn new(columns: [(&'static str, Style); N]) -> Self {
        Self { columns, rows: vec![columns.map(|(name, _)| name.to_owned())] }
    }

    pub fn row(&mut self, cells: [&str; N]) {
        self.rows.push(cells.map(|cell| printable(cell).replace(['\n', '\t'], " ")));
    }

    /// Leaves out a column that is empty in every row.
    pub fn print(self, out: &mut Output) -> Result<()> {
        let used: Vec<usize> =
            (0..N).filter(|&column| self.rows[1..].iter().any(|row| !row[column].is_empty())).collect();
        let mut widths: Vec<usize> = used
            .iter()
            .map(|&column| self.rows.iter().map(|row| row[column].width()).max().unwrap_or(0))
            .collect();
        let room = out.width().unwrap_or(usize::MAX).saturating_sub(GAP * used.len().saturating_sub(1));
        while widths.iter().sum::<usize>() > room {
            // An id is useless when cut.
            let cuttable = widths
                .iter_mut()
                .zip(&used)
                .filter(|(width, column)| **width > MIN_CUT_WIDTH && self.columns[**column].1 != ID);
            let Some(widest) = cuttable.map(|(width, _)| width).max() else { break };
            *widest -= 1;
        }
        for (index, row) in self.rows.iter().enumerate() {
            let last = used.iter().rposition(|&column| !row[column].is_empty()).unwrap_or(0);
            let cells =
                used.iter().zip(&widths).take(last + 1).enumerate().map(|(place, (&column, &width))| {
                    let text = cut(&row[column], width);
                    let padding = if place == last { 0 } else { (width + GAP).saturating_sub(text.width()) };
                    (if index == 0 { BOLD } else { self.columns[column].1 }, text + &" ".repeat(padding))
                });
            let cells: Vec<(Style, String)> = cells.collect();
            out.styled(&cells.iter().map(|(style, text)| (*style, text.as_str())).collect::<Vec<_>>())?;
        }
        Ok(())
    }
}

fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    // The end of a path is its file, which says the most.
    let end = if text.contains('/') { width / 2 } else { 0 };
    let (start, end) = (fitting(text.chars(), width - 1 - end), fitting(text.chars().rev(), end));
    start.into_iter().chain(['…']).chain(end.into_iter().rev()).collect()
}

fn fitting(characters: impl Iterator<Item = char>, width: usize) -> Vec<char> {
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used <= width
    };
    characters.take_while(fits).collect()
}
