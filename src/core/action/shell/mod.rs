//! Works out what a shell command would read, change and run, from its syntax tree.
//!
//! Nothing is executed. The reader follows `cd`, variables, loops and functions as far as the text
//! of the command decides them; a value that only running it would give is `UNKNOWN`.

mod documents;
mod expand;
mod files;
mod find;
mod formatters;
mod git;
mod inline_code;
mod interpreters;
mod options;
mod printing;
mod programs;
mod scripts;
mod subcommands;
mod syntax;
mod walk;
mod wrappers;

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use brush_parser::ast;

use super::{Access, Action, Added, Command, CommandKind, Disk};

/// Stands for text that is not known until the command runs.
pub const UNKNOWN: &str = "\u{fffd}";
/// After a folder, it stands for files in it that were chosen by what they hold.
const SOME_FILES: &str = "/\u{fffd}\u{fffd}";
/// Bounds the work on loops within loops, and on functions that call each other.
const MAX_STEPS: usize = 20_000;
const MAX_DEPTH: usize = 32;
const MAX_PATH_BYTES: usize = 4096;
const MAX_APPENDED_BYTES: usize = 16 << 10;

/// Adds what `script` would do if it started in `folder`.
pub fn read(script: &str, folder: &Path, disk: &dyn Disk, action: &mut Action) {
    let state = State { folder: Some(folder.to_owned()), ..State::default() };
    let (functions, written, searches) = Default::default();
    Shell { disk, action, state, functions, written, searches, expanded_bytes: 0, steps: 0, depth: 0 }
        .script(script, UNKNOWN);
}

struct Shell<'a> {
    disk: &'a dyn Disk,
    action: &'a mut Action,
    state: State,
    functions: HashMap<String, Rc<ast::FunctionBody>>,
    /// The text of the files that the command itself has written so far.
    written: HashMap<PathBuf, Rc<str>>,
    /// By the word that stands for what each finds.
    searches: HashMap<String, (PathBuf, find::Search)>,
    expanded_bytes: usize,
    steps: usize,
    depth: usize,
}

/// What a subshell inherits and cannot hand back.
#[derive(Clone, Default)]
struct State {
    /// `None` after a `cd` to an unknown place.
    folder: Option<PathBuf>,
    previous_folder: Option<PathBuf>,
    pushed_folders: Vec<Option<PathBuf>>,
    /// Shared until a subshell changes one.
    variables: Rc<HashMap<String, Rc<str>>>,
    arguments: Rc<[String]>,
}

/// What is known of a finished command.
struct Ran {
    /// How it reads in a pipeline or behind a wrapper.
    line: String,
    /// What it printed.
    output: String,
}

impl Shell<'_> {
    /// The path that a word names, unless nothing can be said about where it is.
    fn path(&self, word: &str) -> Option<PathBuf> {
        if word.is_empty() || word == "-" || word.starts_with(UNKNOWN) || word.len() > MAX_PATH_BYTES {
            return None;
        }
        let path = Path::new(word);
        let path = if path.is_absolute() { path.to_owned() } else { self.state.folder.as_ref()?.join(path) };
        (!path.starts_with("/dev")).then_some(path)
    }

    fn touch(&mut self, word: &str, access: Access) {
        let found = if access.is_change() { self.found(word) } else { Vec::new() };
        if let Some(folder) =
            word.strip_suffix(SOME_FILES).filter(|_| access.is_change()).and_then(|folder| self.path(folder))
        {
            self.action.touch(folder, Access::Perhaps(access.added().cloned().unwrap_or_default()));
        }
        for path in self.path(word).into_iter().chain(found) {
            self.action.touch(path, access.clone());
        }
    }

    fn write_file(&mut self, path: PathBuf, text: &str, appends: bool) {
        let earlier = self.written.remove(&path);
        let earlier = if appends { earlier.unwrap_or_else(|| UNKNOWN.into()) } else { "".into() };
        // Each append copies the text, so a long run of them is not followed.
        if earlier.len() < MAX_APPENDED_BYTES {
            self.written.insert(path.clone(), format!("{earlier}{text}").into());
        }
        let added = Added::all(text);
        self.action.touch(path, if appends { Access::Edit(added) } else { Access::Overwrite(added) });
    }

    /// What a file holds, which is known only if the command wrote it.
    fn content(&self, word: &str) -> Option<Rc<str>> {
        self.written.get(&self.path(word)?).cloned()
    }

    fn touch_all(&mut self, words: &[&str], access: &Access) {
        words.iter().for_each(|word| self.touch(word, access.clone()));
    }

    /// An argument of a program that we know nothing about.
    fn mention(&mut self, word: &str) {
        let word = match word.split_once('=') {
            Some((_, value)) if !self.exists(word) => value,
            _ => word,
        };
        // `tests/a.py::test_b` and `src/a.rs:12` name files; an address does not.
        let name = word.split(':').next().unwrap_or(word);
        if name.starts_with('-') || word.contains("://") {
            return;
        }
        if self.exists(name) {
            self.touch(name, Access::Read);
        } else if name.contains('/') && !name.contains(char::is_whitespace) {
            self.touch(name, Access::Mention);
        }
    }

    fn exists(&self, word: &str) -> bool {
        self.path(word).is_some_and(|path| self.disk.exists(&path))
    }

    fn is_folder(&self, word: &str) -> bool {
        word.ends_with('/') || self.path(word).is_some_and(|path| self.disk.is_folder(&path))
    }

    /// Like the shell's own `cd`, this takes `..` from the spelling, not from where a symlink led.
    fn change_folder(&mut self, word: &str) {
        let target = self.path(word).map(|path| {
            path.components().fold(PathBuf::new(), |mut folder, part| {
                match part {
                    Component::ParentDir => drop(folder.pop()),
                    other => folder.push(other),
                }
                folder
            })
        });
        self.state.previous_folder = std::mem::replace(&mut self.state.folder, target);
    }

    fn repository_root(&self) -> Option<&Path> {
        self.state.folder.as_ref()?.ancestors().find(|folder| self.disk.exists(&folder.join(".git")))
    }

    fn subshell<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.state.clone();
        let result = run(self);
        self.state = outer;
        result
    }

    /// Runs one more step one level down, unless a limit is reached.
    fn nested<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.steps += 1;
        if self.steps > MAX_STEPS || self.depth >= 2 * MAX_DEPTH {
            self.give_up("it is too long or too deeply nested to follow");
            return None;
        }
        self.depth += 1;
        let result = run(self);
        self.depth -= 1;
        Some(result)
    }

    fn give_up(&mut self, cause: &str) {
        self.action.unreadable.get_or_insert_with(|| format!("the command could not be read: {cause}"));
    }

    fn record(&mut self, kind: CommandKind, words: &[&str], own_bytes: usize, after_touches: usize) {
        let (line, folder) = (words.join(" "), self.state.folder.clone());
        let words =
            words.iter().filter(|_| kind == CommandKind::Program).map(|word| (*word).to_owned()).collect();
        self.action.commands.push(Command {
            own_bytes: own_bytes.min(line.len()),
            line,
            folder,
            after_touches,
            kind,
            words,
        });
    }
}
