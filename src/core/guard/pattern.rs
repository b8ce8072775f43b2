//! A check's regular expression. Matching takes linear time, whatever the pattern.

use std::ops::Range;

use anyhow::{Result, anyhow};
use regex_automata::meta::{Config, Regex};
use regex_syntax::hir::Hir;

use crate::core::text::summary;

/// Below this, building the fast engines takes longer than searching with the plain one.
const LONG_TEXT_BYTES: usize = 2_000;
const MAX_COMPILED_BYTES: usize = 2 << 20;
const SHOWN_BYTES_AROUND: usize = 60;
const MAX_SHOWN_CHARACTERS: usize = 200;

pub struct Pattern {
    regex: Regex,
    /// As in `grep`, a pattern is tried on each line alone, unless it asks for a line break.
    spans_lines: bool,
    is_for_long_text: bool,
}

pub fn parse(pattern: &str) -> Result<Hir> {
    let parsed = regex_syntax::ParserBuilder::new().multi_line(true).build().parse(pattern);
    parsed.map_err(|error| anyhow!("the pattern is not valid: {error}"))
}

impl Pattern {
    pub fn new(pattern: &str, text_bytes: usize) -> Result<Self> {
        let is_for_long_text = text_bytes >= LONG_TEXT_BYTES;
        let config = Config::new()
            .hybrid(is_for_long_text)
            .auto_prefilter(is_for_long_text)
            .nfa_size_limit(Some(MAX_COMPILED_BYTES));
        let regex = Regex::builder().configure(config).build_from_hir(&parse(pattern)?);
        let regex = regex.map_err(|_| {
            anyhow!("the pattern {:?} is too large to compile; use smaller repetitions", summary(pattern, 60))
        })?;
        let has_dot_all = pattern
            .split("(?")
            .skip(1)
            .any(|flags| flags.chars().take_while(char::is_ascii_lowercase).any(|flag| flag == 's'));
        let spans_lines =
            has_dot_all || pattern.contains('\n') || pattern.replace("\\\\", "").contains("\\n");
        Ok(Self { regex, spans_lines, is_for_long_text })
    }

    /// Fails unless the pattern compiles for text of any length.
    pub fn validate(pattern: &str) -> Result<()> {
        Self::new(pattern, LONG_TEXT_BYTES).map(drop)
    }

    pub fn suits(&self, text_bytes: usize) -> bool {
        self.is_for_long_text || text_bytes < LONG_TEXT_BYTES
    }

    pub fn find(&self, text: &str) -> Option<Range<usize>> {
        self.regex.find(text).map(|found| found.range())
    }

    /// The index of each line in which a match starts, and the text around that match.
    pub fn offending_lines<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (usize, String)> {
        let (mut index, mut start) = (0, 0);
        std::iter::from_fn(move || {
            while start < text.len() {
                let rest = &text[start..];
                let line_end = |from: usize| rest[from..].find('\n').map_or(rest.len(), |at| from + at);
                let found =
                    if self.spans_lines { Some(self.find(rest)?) } else { self.find(&rest[..line_end(0)]) };
                let at = found.as_ref().map_or(0, |found| found.start);
                let line = index + rest[..at].matches('\n').count();
                (index, start) = (line + 1, start + line_end(at) + 1);
                if let Some(found) = found.filter(|_| at < rest.len()) {
                    return Some((line, around(rest, found)));
                }
            }
            None
        })
    }
}

/// The match with a little of its line on either side.
pub fn around(text: &str, found: Range<usize>) -> String {
    let earliest = text.ceil_char_boundary(found.start.saturating_sub(SHOWN_BYTES_AROUND));
    let latest = text.floor_char_boundary(found.end + SHOWN_BYTES_AROUND);
    let start = text[earliest..found.start].rfind('\n').map_or(earliest, |at| earliest + at + 1);
    let end = text[found.end..latest].find('\n').map_or(latest, |at| found.end + at);
    summary(&text[start..end], MAX_SHOWN_CHARACTERS)
}
