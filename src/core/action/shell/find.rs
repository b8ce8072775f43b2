//! `find`. Most calls only read, so the disk is searched only once something changes what it found.

use std::path::{Path, PathBuf};

use super::expand::shell_pattern;
use super::programs::Outcome;
use super::{Shell, UNKNOWN};
use crate::core::action::Access;

/// Between a folder and a name in what `find` prints, it stands for any folders.
const ANYWHERE: &str = "/**/";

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
        let endings = selected(filters);
        let found: Vec<String> =
            starts.iter().flat_map(|start| endings.iter().map(move |end| format!("{start}{end}"))).collect();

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

    /// The existing paths that a line of `find`'s output stands for.
    pub(super) fn found(&self, word: &str) -> Vec<PathBuf> {
        let Some((start, name)) = word.rsplit_once(ANYWHERE) else { return Vec::new() };
        let (Some(start), wildcard) = (self.path(start), shell_pattern(name)) else { return Vec::new() };
        let is_sought = |below: &Path| {
            let own = below.file_name().unwrap_or_default().to_string_lossy();
            wildcard.as_ref().map_or(own == name, |wildcard| wildcard.matches(&own))
        };
        self.disk.within(&start).filter(|below| is_sought(below)).map(|below| start.join(below)).collect()
    }
}

/// What the filters select, as endings for a start's path.
fn selected(filters: &[&str]) -> Vec<String> {
    let (mut names, mut is_narrowed, mut words) = (Vec::new(), false, filters.iter().copied());
    while let Some(word) = words.next() {
        match word {
            "-name" | "-iname" => names.extend(words.next()),
            "-type" => is_narrowed |= words.next() != Some("f") && names.is_empty(),
            "-mindepth" => drop(words.next()),
            "-o" | "-or" | "(" | ")" | "-depth" | "-print" | "-print0" => {}
            "!" | "-not" | "-prune" => return vec![format!("/{UNKNOWN}")],
            _ => is_narrowed = true,
        }
    }
    match (names.is_empty(), is_narrowed) {
        (true, false) => vec![String::new()],
        (true, true) => vec![format!("/{UNKNOWN}")],
        (false, false) => names.iter().map(|name| format!("{ANYWHERE}{name}")).collect(),
        (false, true) => names.iter().map(|name| format!("/{name}")).collect(),
    }
}
