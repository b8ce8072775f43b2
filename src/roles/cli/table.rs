//! Aligned columns. On a terminal the widest are cut to fit; in a pipe nothing is.

use anstyle::Style;
use anyhow::Result;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::output::{BOLD, Output};
use crate::core::text::printable;

const GAP: usize = 2;
/// Wide enough for an id, which is useless when cut.
const MIN_CUT_WIDTH: usize = 20;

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
            let Some(widest) = widths.iter_mut().filter(|width| **width > MIN_CUT_WIDTH).max() else { break };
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
    let mut used = 0;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used < width
    };
    text.chars().take_while(fits).chain(['…']).collect()
}
