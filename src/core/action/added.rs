//! The text that a change adds. Edits, patches and diffs all come through here, so they agree.

use std::collections::HashMap;

/// The lines that a change adds, less those that it only keeps or moves.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Added {
    pub runs: Vec<Run>,
    /// Lines that differ from a removed one only in the space around them, each with that one.
    pub respaced: Vec<(Run, String)>,
}

/// Consecutive added lines, each ending in `\n`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    /// Counted from 1: in the new file for a diff, else in the text that the agent wrote.
    pub first_line: usize,
    pub text: String,
}

/// A line without its ending, and its number.
pub type Line<'a> = (usize, &'a str);

impl Added {
    pub fn all(text: &str) -> Self {
        Self::replacing("", text)
    }

    pub fn replacing(old: &str, new: &str) -> Self {
        Self::from_lines(old.lines(), (1..).zip(new.lines()))
    }

    pub fn from_lines<'a>(
        removed: impl IntoIterator<Item = &'a str>,
        added: impl IntoIterator<Item = Line<'a>>,
    ) -> Self {
        // Neither a line's ending nor a file's byte order mark is part of the line.
        let bare = |line: &'a str| line.trim_end_matches('\r').trim_start_matches('\u{feff}');
        let mut old: HashMap<&str, Vec<&str>> = HashMap::new();
        for line in removed.into_iter().map(bare).filter(|line| !line.is_empty()) {
            old.entry(line.trim()).or_default().push(line);
        }
        old.values_mut().for_each(|spellings| spellings.reverse());
        let (mut result, mut next) = (Self::default(), None);
        for (number, line) in added.into_iter().map(|(number, line)| (number, bare(line))) {
            let run = || Run { first_line: number, text: format!("{line}\n") };
            match (old.get_mut(line.trim()).and_then(Vec::pop), result.runs.last_mut()) {
                (Some(earlier), _) if earlier == line => continue,
                (Some(earlier), _) => {
                    result.respaced.push((run(), earlier.to_owned()));
                    continue;
                }
                (None, Some(last)) if next == Some(number) => last.text.extend([line, "\n"]),
                (None, _) => result.runs.push(run()),
            }
            next = Some(number + 1);
        }
        result
    }

    pub fn extend(&mut self, other: Self) {
        self.runs.extend(other.runs);
        self.respaced.extend(other.respaced);
    }

    /// All the new text.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.runs.iter().chain(self.respaced.iter().map(|(run, _)| run)).map(|run| run.text.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kept_and_moved_lines_are_not_added_and_indented_ones_are_set_apart() {
        let added = Added::replacing("a\nb\n", "  b\r\nnew\r\nnewer\r\na\r\na");
        let runs: Vec<_> = added.runs.iter().map(|run| (run.first_line, run.text.as_str())).collect();
        assert_eq!(runs, [(2, "new\nnewer\n"), (5, "a\n")]);
        assert_eq!(added.respaced, [(Run { first_line: 1, text: "  b\n".to_owned() }, "b".to_owned())]);
    }
}
