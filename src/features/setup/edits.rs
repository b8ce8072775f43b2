//! Planned changes to other programs' files.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::receipts::Receipts;
use crate::features::disk::resolve;
use crate::features::home::{HOOK, PROGRAM, quoted};
use crate::platform;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// One file's change. `None` is no file.
pub struct Edit {
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
    pub summary: String,
}

/// A file as it is now.
pub struct Source {
    path: PathBuf,
    bytes: Option<String>,
    /// Without a byte order mark, and empty if there is no file.
    pub text: String,
    /// The file before `setup` changed it, if that is known.
    pub original: Option<String>,
}

impl Source {
    pub fn has_byte_order_mark(&self) -> bool {
        self.bytes.as_ref().is_some_and(|bytes| bytes.starts_with(BYTE_ORDER_MARK))
    }
}

/// Collects what one client needs changed.
pub struct Edits<'a> {
    receipts: &'a Receipts,
    hook: PathBuf,
    removing: bool,
    edits: Vec<Edit>,
    warnings: Vec<String>,
}

impl<'a> Edits<'a> {
    pub(super) fn new(receipts: &'a Receipts, hook: PathBuf, removing: bool) -> Self {
        Self { receipts, hook, removing, edits: Vec::new(), warnings: Vec::new() }
    }

    /// Whether our entries are to be added, or else removed.
    pub fn installs(&self) -> bool {
        !self.removing
    }

    pub fn hook(&self) -> &Path {
        &self.hook
    }

    pub fn program(&self) -> PathBuf {
        self.hook.with_file_name(PROGRAM)
    }

    /// A shell command that runs the hook, with `rest` after it.
    pub fn command(&self, rest: &str) -> String {
        format!("{} {rest}", quoted(&self.hook))
    }

    pub(super) fn finish(self) -> (Vec<Edit>, Vec<String>) {
        (self.edits, self.warnings)
    }

    /// The file with the changes that are planned so far.
    pub fn read(&self, path: &Path) -> Result<Source> {
        let planned = self.edits.iter().find(|edit| edit.path == path);
        let bytes = planned.map_or_else(|| read(path), |edit| Ok(edit.before.clone()))?;
        let text = planned
            .map_or(&bytes, |edit| &edit.after)
            .as_deref()
            .unwrap_or_default()
            .trim_start_matches(BYTE_ORDER_MARK)
            .to_owned();
        let original = self.receipts.of(path).and_then(|receipt| receipt.original.clone());
        Ok(Source { path: path.to_owned(), bytes, text, original })
    }

    /// Plans for the file to hold `text`. When ours is being removed from a file that nobody else
    /// has touched, it gets its original bytes instead.
    pub fn write(&mut self, source: &Source, text: String, summary: &str) {
        if text == source.text {
            return;
        }
        let is_empty = text.chars().all(|c| c.is_whitespace() || "{}".contains(c));
        let after = match self.receipts.of(&source.path).filter(|_| self.removing) {
            Some(receipt) if source.bytes.as_ref() == Some(&receipt.written) => receipt.original.clone(),
            Some(receipt) if is_empty && receipt.original.is_none() => None,
            _ => Some(if source.has_byte_order_mark() { BYTE_ORDER_MARK.to_owned() + &text } else { text }),
        };
        let earlier =
            self.edits.extract_if(.., |edit| edit.path == source.path).map(|edit| edit.summary + "; ");
        let summary = earlier.collect::<String>() + summary;
        self.edits.push(Edit { path: source.path.clone(), before: source.bytes.clone(), after, summary });
    }

    /// Plans a file that is Pathrule's alone.
    pub fn own_file(&mut self, path: &Path, text: String) -> Result<()> {
        let before = read(path)?;
        if before.as_ref().is_some_and(|text| !text.is_empty() && !text.contains(HOOK)) {
            ensure!(self.removing, "{} exists, and is not Pathrule's; move it away", path.display());
            return Ok(());
        }
        let (after, summary) = if self.removing {
            (None, "remove Pathrule's file")
        } else {
            (Some(text), "add a file that runs the hook")
        };
        if after != before {
            self.edits.push(Edit { path: path.to_owned(), before, after, summary: summary.to_owned() });
        }
        Ok(())
    }

    /// Something in the file keeps the hook from running, and is the user's to mend.
    pub fn warn(&mut self, path: &Path, text: &str) {
        self.warnings.extend(self.installs().then(|| format!("{}: {text}", path.display())));
    }
}

impl Edit {
    /// Writes through symlinks, which often lead into a repository of dotfiles.
    pub(super) fn apply(&self) -> Result<()> {
        ensure!(
            read(&self.path)? == self.before,
            "{} changed after the plan was made; run the command again",
            self.path.display()
        );
        let real = resolve(&self.path).real;
        let result = match &self.after {
            None => fs::remove_file(&real),
            Some(text) => (real.parent().map_or(Ok(()), platform::create_private_folder))
                .and_then(|()| platform::replace_file(&real, text.as_bytes(), false)),
        };
        result.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

pub(super) fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}
