//! `git`. Only a path that the command names counts as changed: what `pull`, `switch` or `rebase`
//! bring in is other people's work.

use std::path::Path;

use super::Shell;
use super::options::{Options, Valued};
use super::programs::Outcome;
use crate::core::action::Access;

const MESSAGES: Valued = "-m --message --trailer";
const SEARCHES: Valued = "-S -G --grep --author --format --pretty";

impl Shell<'_> {
    /// The outcome leaves out git's own options, so that `git -C a push` reads as `git push`.
    pub(super) fn git<'a>(&mut self, arguments: &[&'a str], input: &str) -> Outcome<'a> {
        let global = Options::parse_leading(arguments, "-C -c --git-dir --work-tree --namespace");
        for folder in global.values("-C --work-tree") {
            self.change_folder(folder);
            self.touch(".", Access::Read);
        }
        let Some((&subcommand, rest)) = global.operands.split_first() else {
            return Outcome::acting(arguments);
        };
        let mut outcome = match subcommand {
            "grep" => self.search(rest, "-e -f -m -A -B -C", true),
            "ls-files" => {
                let places = Options::parse(rest, "-x --exclude").operands;
                places.iter().for_each(|word| self.mention(word));
                let places = if places.is_empty() { vec!["."] } else { places };
                let found = places.iter().map(|place| match place.contains('*') {
                    true => self.search_by_pattern(place) + "\n",
                    false => self.search_by(place, &["-type", "f"], true) + "\n",
                });
                Outcome::reading(rest).printing(found.collect::<String>())
            }
            "apply" | "am" if !Options::parse(rest, "").has("--check --stat --cached") => {
                let file = rest.last().and_then(|file| self.content(file));
                self.apply_diff(file.as_deref().unwrap_or(input), None, rest);
                Outcome::acting(rest)
            }
            "log" | "show" | "diff" | "blame" | "status" | "help" | "cat-file" | "shortlog" => {
                let options = Options::parse(rest, SEARCHES);
                // `HEAD:src/a.rs` names a file.
                options
                    .operands
                    .iter()
                    .for_each(|word| self.mention(word.rsplit(':').next().unwrap_or(word)));
                Outcome::reading(&options.without_values(rest, SEARCHES))
            }
            "commit" | "tag" | "merge" | "stash" | "notes" => {
                Outcome::acting(&Options::parse(rest, MESSAGES).without_values(rest, MESSAGES))
            }
            "rev-parse" if rest == ["--show-toplevel"] => match self.repository_root() {
                Some(root) => Outcome::reading(rest).printing(format!("{}\n", root.display())),
                None => Outcome::reading(rest),
            },
            _ => {
                self.git_change(subcommand, rest);
                Outcome::acting(rest)
            }
        };
        outcome.arguments.insert(0, subcommand);
        let own_options = &arguments[..arguments.len() - global.operands.len()];
        outcome.spelled = (!own_options.is_empty()).then(|| [own_options, &outcome.arguments].concat());
        Outcome { folder: self.state.folder.clone(), ..outcome }
    }

    fn git_change(&mut self, subcommand: &str, arguments: &[&str]) {
        let options = Options::parse(arguments, "-s -b -B -e --source --orphan --exclude");
        let only_index = options.has("-S --staged") && !options.has("-W --worktree");
        let paths = &options.operands[..];
        match subcommand {
            "rm" | "mv" | "clean" if options.has("-n --dry-run") => self.touch_all(paths, &Access::Read),
            "add" => paths.iter().for_each(|word| self.mention(word)),
            "restore" if only_index => self.touch_all(paths, &Access::Read),
            "rm" | "restore" | "clean" => self.remove_pathspecs(paths),
            "mv" => self.copy("mv", arguments),
            "checkout" if !options.has("-b -B --orphan") => {
                let starts_with_path = || paths.first().is_some_and(|word| self.is_path_not_branch(word));
                let revisions = options.before_separator.unwrap_or_else(|| usize::from(!starts_with_path()));
                self.remove_pathspecs(paths.get(revisions..).unwrap_or_default());
            }
            _ => {}
        }
    }

    fn remove_pathspecs(&mut self, pathspecs: &[&str]) {
        for pathspec in pathspecs {
            let from_root = pathspec.strip_prefix(":/").zip(self.repository_root());
            match from_root.map(|(path, root)| root.join(path)) {
                Some(path) => self.action.touch(path, Access::Remove),
                None if pathspec.starts_with(':') => {}
                None => {
                    let found = self.search_by_pattern(pathspec);
                    self.touch(&found, Access::Remove);
                }
            }
        }
    }

    /// Git takes `checkout billing` as a branch if there is one. Packed branches cannot be seen
    /// from metadata, so a top folder counts as a path only when it is spelled as no branch can be.
    fn is_path_not_branch(&self, word: &str) -> bool {
        let extension = Path::new(word).extension().and_then(|extension| extension.to_str());
        let looks_like_file =
            extension.is_some_and(|text| text != "x" && text.starts_with(char::is_alphabetic));
        word.starts_with(['.', '/'])
            || word.ends_with('/')
            || looks_like_file
            || (self.exists(word) && (word.contains('/') || !self.is_folder(word)))
    }
}
