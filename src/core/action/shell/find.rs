//! `find`, and other ways of choosing files by name. Most calls only read, so the disk is searched
//! only once something changes what they found.

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::programs::Outcome;
use super::{SOME_FILES, Shell, UNKNOWN};
use crate::core::action::Access;

const MAX_TESTS: usize = 100;

pub(super) struct Search {
    /// As the command spells it, which is what `-path` sees.
    start: String,
    test: Test,
    depths: (usize, usize),
}

enum Test {
    Name(Pattern, MatchOptions),
    Path(Pattern, MatchOptions),
    Folder(bool),
    Not(Box<Test>),
    All(Vec<Test>),
    Any(Vec<Test>),
    Prune,
    Act,
}

struct Trial<'a> {
    path: &'a str,
    is_folder: &'a dyn Fn() -> bool,
    is_pruned: bool,
    is_chosen: bool,
}

impl Test {
    fn holds(&self, trial: &mut Trial) -> bool {
        match self {
            Self::Name(name, case) => {
                name.matches_with(trial.path.rsplit('/').next().unwrap_or_default(), *case)
            }
            Self::Path(path, case) => path.matches_with(trial.path, *case),
            Self::Folder(is_wanted) => (trial.is_folder)() == *is_wanted,
            Self::Not(test) => !test.holds(trial),
            Self::All(tests) => tests.iter().all(|test| test.holds(trial)),
            Self::Any(tests) => tests.iter().any(|test| test.holds(trial)),
            Self::Prune | Self::Act => {
                *if matches!(self, Self::Act) { &mut trial.is_chosen } else { &mut trial.is_pruned } = true;
                true
            }
        }
    }
}

impl Shell<'_> {
    pub(super) fn find<'a>(&mut self, arguments: &[&'a str]) -> Outcome<'a> {
        let rest =
            &arguments[arguments.iter().take_while(|word| matches!(**word, "-L" | "-H" | "-P")).count()..];
        let (starts, tests) =
            rest.split_at(rest.iter().take_while(|word| !word.starts_with(['-', '(', '!'])).count());
        let starts = if starts.is_empty() { &["."] } else { starts };
        self.touch_all(starts, &Access::Read);

        let is_action = |word: &&str| matches!(*word, "-exec" | "-execdir" | "-ok" | "-delete");
        let (filters, actions) = tests.split_at(tests.iter().position(is_action).unwrap_or(tests.len()));
        let found: Vec<String> =
            starts.iter().map(|start| self.search_by(start, filters, !actions.is_empty())).collect();
        for (index, action) in actions.iter().enumerate().filter(|(_, word)| is_action(word)) {
            for path in &found {
                if *action == "-delete" {
                    self.touch(path, Access::Remove);
                    continue;
                }
                let command = actions[index + 1..].iter().take_while(|word| !matches!(**word, ";" | "+"));
                let command: Vec<String> = command.map(|word| word.replace("{}", path)).collect();
                self.nested(|shell| {
                    shell.run(&command.iter().map(String::as_str).collect::<Vec<_>>(), UNKNOWN)
                });
            }
        }
        let own = &arguments[..arguments.len() - actions.len() + actions.len().min(1)];
        Outcome { only_reads: actions.is_empty(), ..Outcome::acting(own) }.printing(found.join("\n") + "\n")
    }

    /// A word that stands for what `find` would print, and is itself a path within `start`.
    pub(super) fn search_by(&mut self, start: &str, filters: &[&str], has_action: bool) -> String {
        let acts_at_end = has_action || !filters.iter().any(|word| word.starts_with("-print"));
        // Without an action, `find` prints what the whole expression holds for.
        let words = match (acts_at_end, has_action) {
            (true, false) => [&["("], filters, &[")", "-print"]].concat(),
            _ => [filters, if acts_at_end { &["-print"] } else { &[] }].concat(),
        };
        let (start, mut depths) = (start.strip_suffix('/').unwrap_or(start), (0, usize::MAX));
        let test = (words.len() <= MAX_TESTS)
            .then(|| alternatives(&mut words.iter().copied(), &mut depths))
            .flatten();
        let (Some(test), Some(folder)) = (test, self.path(start)) else {
            return format!("{start}{SOME_FILES}");
        };
        if !self.disk.is_folder(&folder) {
            return start.to_owned();
        }
        let word = format!("{start}/{UNKNOWN}{}", self.searches.len());
        self.searches.insert(word.clone(), (folder, Search { start: start.to_owned(), test, depths }));
        word
    }

    /// The same for a pattern whose `*` also matches `/`, as git's do. Any other word is itself.
    pub(super) fn search_by_pattern(&mut self, pattern: &str) -> String {
        let Some(wild) = pattern.find(['*', '?']) else { return pattern.to_owned() };
        let (start, rest) =
            pattern[..wild].rfind('/').map_or((".", pattern), |at| (&pattern[..at], &pattern[at + 1..]));
        self.search_by(
            start,
            &["-type", "f", "-path", &format!("{start}/{}", rest.replace("**/", "*"))],
            true,
        )
    }

    /// The existing paths that such a word stands for.
    pub(super) fn found(&self, word: &str) -> Vec<PathBuf> {
        let Some((folder, Search { start, test, depths })) = self.searches.get(word) else {
            return Vec::new();
        };
        let (mut found, mut pruned) = (Vec::new(), Vec::<PathBuf>::new());
        for below in [PathBuf::new()].into_iter().chain(self.disk.within(folder)) {
            if !(depths.0..=depths.1).contains(&below.iter().count())
                || pruned.iter().any(|top| below.starts_with(top))
            {
                continue;
            }
            let (on_disk, path) = (folder.join(&below), Path::new(start).join(&below));
            let (path, is_folder) = (path.to_string_lossy(), || self.disk.is_folder(&on_disk));
            let mut trial = Trial {
                path: path.trim_end_matches('/'),
                is_folder: &is_folder,
                is_pruned: false,
                is_chosen: false,
            };
            test.holds(&mut trial);
            pruned.extend(trial.is_pruned.then_some(below));
            found.extend(trial.is_chosen.then_some(on_disk));
        }
        found
    }
}

/// Reads up to a closing parenthesis. `None` if a test asks for more than a name and a type.
fn alternatives<'a>(words: &mut impl Iterator<Item = &'a str>, depths: &mut (usize, usize)) -> Option<Test> {
    let (mut any, mut all, mut is_negated) = (Vec::new(), Vec::new(), false);
    while let Some(word) = words.next().filter(|word| *word != ")") {
        let case = MatchOptions { case_sensitive: !word.starts_with("-i"), ..MatchOptions::new() };
        let mut pattern = || Pattern::new(&words.next()?.replace("**", "*")).ok();
        let test = match word {
            "-name" | "-iname" => Test::Name(pattern()?, case),
            "-path" | "-ipath" | "-wholename" => Test::Path(pattern()?, case),
            "-type" => Test::Folder(words.next().filter(|kind| matches!(*kind, "d" | "f"))? == "d"),
            "(" => alternatives(words, depths)?,
            "-prune" => Test::Prune,
            "-print" | "-print0" => Test::Act,
            other => {
                match other {
                    "!" | "-not" => is_negated = !is_negated,
                    "-o" | "-or" => any.push(Test::All(std::mem::take(&mut all))),
                    "-mindepth" => depths.0 = words.next()?.parse().ok()?,
                    "-maxdepth" => depths.1 = words.next()?.parse().ok()?,
                    "-a" | "-and" | "-depth" => {}
                    _ => return None,
                }
                continue;
            }
        };
        all.push(if std::mem::take(&mut is_negated) { Test::Not(Box::new(test)) } else { test });
    }
    any.push(Test::All(all));
    Some(Test::Any(any))
}
