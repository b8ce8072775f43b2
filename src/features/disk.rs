//! The disk: what exists and where symlinks lead, and text for the commands that read files.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::home::{folder_variable, user_folder};
use crate::core::action::Disk;

/// The kernel's own limit.
const MAX_SYMLINKS: usize = 40;
const MAX_TEXT_BYTES: u64 = 4 << 20;
const MAX_NAMES_WITHIN: usize = 3_000;
/// What is in these is installed or built, and removing them is routine.
pub const DERIVED_FOLDERS: [&str; 9] =
    [".git", "node_modules", "target", "dist", "build", ".venv", "venv", "__pycache__", ".next"];

pub struct RealDisk;

impl Disk for RealDisk {
    /// Any other variable may hold a secret, which must not reach the trail as part of a path.
    fn folder_variable(&self, name: &str) -> Option<PathBuf> {
        match name {
            "HOME" => user_folder().ok(),
            "TMPDIR" | "CLAUDE_CONFIG_DIR" | "CLAUDE_PROJECT_DIR" | "GEMINI_PROJECT_DIR" => {
                folder_variable(name)
            }
            "PATHRULE_HOME" | "CODEX_HOME" | "COPILOT_HOME" | "GEMINI_CLI_HOME" | "XDG_CONFIG_HOME" => {
                folder_variable(name)
            }
            _ => None,
        }
    }

    fn exists(&self, path: &Path) -> bool {
        path.symlink_metadata().is_ok()
    }

    fn is_folder(&self, path: &Path) -> bool {
        path.is_dir()
    }

    fn names(&self, folder: &Path, limit: usize) -> Vec<String> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten().take(limit);
        entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
    }

    fn within(&self, top: &Path) -> Box<dyn Iterator<Item = PathBuf>> {
        let (top, mut folders, mut found) = (top.to_owned(), VecDeque::from([PathBuf::new()]), Vec::new());
        let next = move || {
            while found.is_empty() {
                let below = folders.pop_front()?;
                let folder: PathBuf = top.join(&below).components().collect();
                let is_real_folder = folder.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
                if is_real_folder && !DERIVED_FOLDERS.iter().any(|name| folder.ends_with(name)) {
                    found.extend(Self.names(&folder, MAX_NAMES_WITHIN).iter().map(|name| below.join(name)));
                    folders.extend(found.iter().cloned());
                }
            }
            found.pop()
        };
        Box::new(std::iter::from_fn(next).take(MAX_NAMES_WITHIN))
    }
}

/// Where an absolute path leads. Unlike `fs::canonicalize` it works for files yet to be written.
pub struct Resolved {
    pub real: PathBuf,
    /// The path as it stood before each symlink was followed. A rule may be attached to the link.
    pub aliases: Vec<PathBuf>,
}

impl Resolved {
    /// The real one first.
    pub fn names(self) -> impl Iterator<Item = PathBuf> {
        std::iter::once(self.real).chain(self.aliases)
    }
}

pub fn resolve(path: &Path) -> Resolved {
    let parts = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
    let (mut real, mut aliases, mut pending) = (PathBuf::new(), Vec::new(), parts(path));
    let mut links = 0;
    while let Some(part) = pending.pop() {
        match Path::new(&part).components().next() {
            Some(Component::ParentDir) => drop(real.pop()),
            Some(Component::Normal(_)) => {
                real.push(part);
                let Some(target) = fs::read_link(&real).ok().filter(|_| links < MAX_SYMLINKS) else {
                    continue;
                };
                links += 1;
                // After a symlink, `..` leads somewhere that the spelling does not show.
                if !pending.iter().any(|part| part == "..") {
                    aliases.push(pending.iter().rev().fold(real.clone(), |alias, part| alias.join(part)));
                }
                real.pop();
                pending.extend(parts(&target));
            }
            Some(Component::RootDir | Component::Prefix(_)) => real.push(part),
            Some(Component::CurDir) | None => {}
        }
    }
    Resolved { real, aliases }
}

/// Reads text as people save it: UTF-8 or, by its byte order mark, UTF-16.
pub fn text_reader(reader: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader)
}

/// A Markdown file that the user asked for.
pub fn read_text(path: &Path) -> Result<String> {
    let metadata = path.metadata()?;
    // Opening a named pipe would wait.
    ensure!(metadata.is_file(), "it is not a file");
    ensure!(metadata.len() <= MAX_TEXT_BYTES, "it is larger than {} MiB", MAX_TEXT_BYTES >> 20);
    let mut bytes = Vec::new();
    text_reader(fs::File::open(path)?).read_to_end(&mut bytes)?;
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    Ok(text.context("it is not UTF-8 text; save it as UTF-8")?.trim_start_matches('\u{feff}').to_owned())
}
