//! What one tool call would do, whichever client or tool made it.

mod added;
pub mod diff;
pub mod patch;
pub mod shell;

use std::path::{Path, PathBuf};

pub use added::{Added, Line, Run};

#[derive(Debug, Default)]
pub struct Action {
    pub touches: Vec<Touch>,
    /// The programs that a shell command would run, in order.
    pub commands: Vec<Command>,
    /// Why part of the call could not be understood.
    pub unreadable: Option<String>,
}

impl Action {
    pub fn touch(&mut self, path: PathBuf, access: Access) {
        self.touches.push(Touch { path, access });
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Touch {
    /// Absolute, but as the agent spelled it: symlinks and `..` are not yet resolved.
    pub path: PathBuf,
    pub access: Access,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Access {
    /// A word that looks like a path. It may be any text, so it is never recorded.
    Mention,
    Read,
    /// Changes part of a file, or changes it in a way that cannot be foreseen.
    Edit(Added),
    /// Replaces the whole file, whose old text is unknown.
    Overwrite(Added),
    /// Removes, moves away or reverts the path and all below it.
    Remove,
    /// May change the path or something below it. Only running the command would tell.
    Perhaps(Added),
}

impl Access {
    pub fn unforeseen_edit() -> Self {
        Self::Edit(Added::default())
    }

    pub fn added(&self) -> Option<&Added> {
        match self {
            Self::Edit(added) | Self::Overwrite(added) | Self::Perhaps(added) => Some(added),
            _ => None,
        }
    }

    pub fn is_change(&self) -> bool {
        !matches!(self, Self::Mention | Self::Read)
    }
}

/// One program and its arguments, without quotes, and without text that is only a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    pub line: String,
    /// How much of the line is this command itself. The rest is what it reads, or another command
    /// that it runs and that is listed too.
    pub own_bytes: usize,
    pub folder: Option<PathBuf>,
    /// How many touches of the action come before this command starts.
    pub after_touches: usize,
    pub kind: CommandKind,
    /// The line's words, for a `Program`.
    pub words: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandKind {
    Program,
    /// A program that only reads or prints.
    Reader,
    /// A command that is listed already, as it reads with its wrapper or its full path.
    Spelling,
    /// Commands that are listed already, joined by `|`.
    Pipeline,
}

/// The file metadata that decides what a command means: `cp a b` differs if `b` is a folder.
pub trait Disk {
    /// The value of `HOME`, or of another variable that is known to name a folder.
    fn folder_variable(&self, name: &str) -> Option<PathBuf>;
    fn exists(&self, path: &Path) -> bool;
    fn is_folder(&self, path: &Path) -> bool;
    /// At most `limit` of the names in a folder.
    fn names(&self, folder: &Path, limit: usize) -> Vec<String>;
    /// The paths within a folder, relative to it and nearest first, as far as is quick to list.
    fn within(&self, folder: &Path) -> Box<dyn Iterator<Item = PathBuf>>;
}
