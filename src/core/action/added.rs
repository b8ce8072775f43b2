//! The text that a change adds. Edits, patches and diffs all come through here, so they agree.

use std::collections::HashMap;

/// The lines that a change adds, less those that it only keeps or moves.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Added(pub Vec<Run>);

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
        // Indenting a line or changing its ending does not make it new.
        let mut old: HashMap<&str, usize> = HashMap::new();
        for line in removed.into_iter().map(str::trim).filter(|line| !line.is_empty()) {
            *old.entry(line).or_default() += 1;
        }
        let (mut runs, mut next) = (Vec::<Run>::new(), None);
        for (number, line) in added {
            if let Some(left @ 1..) = old.get_mut(line.trim()) {
                *left -= 1;
                continue;
            }
            if next.replace(number + 1) != Some(number) {
                runs.push(Run { first_line: number, text: String::new() });
            }
            if let Some(run) = runs.last_mut() {
                run.text.extend([line.trim_end_matches('\r'), "\n"]);
            }
        }
        Self(runs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kept_moved_and_indented_lines_are_not_added() {
        let added = Added::replacing("a\nb\n", "  b\r\nnew\r\nnewer\r\na\r\na");
        let runs: Vec<_> = added.0.iter().map(|run| (run.first_line, run.text.as_str())).collect();
        assert_eq!(runs, [(2, "new\nnewer\n"), (5, "a\n")]);
    }
}
