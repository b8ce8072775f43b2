//! Writes to the user. Text from items and paths goes through `printable`, here and in `table`.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use anyhow::Result;
use serde::Serialize;

use crate::core::knowledge::describe;
use crate::core::text::printable;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const ID: Style = AnsiColor::Yellow.on_default();
pub const PATH: Style = AnsiColor::Cyan.on_default();
pub const ADDED: Style = AnsiColor::Green.on_default();
pub const REMOVED: Style = AnsiColor::Red.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const ERROR: Style = AnsiColor::Red.on_default().bold();

pub struct Output {
    pub json: bool,
    colour: bool,
    stream: BufWriter<Stdout>,
}

impl Output {
    pub fn new(json: bool) -> Self {
        let colour = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        Self { json, colour, stream: BufWriter::with_capacity(64 << 10, io::stdout()) }
    }

    /// The terminal's width in columns, if the output is one.
    pub fn width(&self) -> Option<usize> {
        terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| usize::from(width.0))
    }

    pub fn line(&mut self, text: impl AsRef<str>) -> Result<()> {
        self.styled(&[(PLAIN, text.as_ref())])
    }

    /// One line, of parts with a style each.
    pub fn styled(&mut self, parts: &[(Style, &str)]) -> Result<()> {
        for (style, text) in parts {
            let style = if self.colour { *style } else { PLAIN };
            write!(self.stream, "{style}{}{style:#}", printable(text))?;
        }
        Ok(writeln!(self.stream)?)
    }

    /// The lines of a unified diff.
    pub fn diff(&mut self, before: &str, after: &str) -> Result<()> {
        for line in &describe::diff(before, after) {
            let style = [('+', ADDED), ('-', REMOVED), ('@', DIM)]
                .into_iter()
                .find(|(mark, _)| line.starts_with(*mark));
            self.styled(&[(style.map_or(PLAIN, |(_, style)| style), line)])?;
        }
        Ok(())
    }

    pub fn value(&mut self, value: &impl Serialize) -> Result<()> {
        let text = if io::stdout().is_terminal() {
            serde_json::to_string_pretty(value)?
        } else {
            serde_json::to_string(value)?
        };
        Ok(writeln!(self.stream, "{text}")?)
    }

    /// For data, which must come out byte for byte.
    pub fn raw(&mut self) -> &mut impl Write {
        &mut self.stream
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }

    /// Says something beside the result, on stderr, after what is already written.
    pub fn note(&mut self, text: &str) {
        let _ = self.flush();
        report(BOLD, "note", &printable(text));
    }

    pub fn warn(&mut self, text: &str) {
        let _ = self.flush();
        report(WARNING, "warning", &printable(text));
    }
}

pub fn report(style: Style, label: &str, text: &str) {
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {text}");
}
