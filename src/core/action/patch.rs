//! Reads the `*** Begin Patch` format of Codex and of other clients that run OpenAI's models.

use std::path::Path;

use super::{Access, Action, Added, Line};

pub fn is_patch(text: &str) -> bool {
    text.lines().take(3).any(|line| line.trim() == "*** Begin Patch")
}

/// Adds every file that the patch adds, updates, moves or deletes.
pub fn read(patch: &str, folder: &Path, action: &mut Action) {
    let mut file: Option<File> = None;
    for (number, line) in (1..).zip(patch.lines()) {
        // The client trims a header, except within an update, where a space starts a kept line.
        let in_update = file.as_ref().is_some_and(|file| !file.is_new);
        let header = |name| {
            let line = if in_update { line.trim_end() } else { line.trim() };
            line.strip_prefix("*** ")?.strip_prefix(name).map(str::trim)
        };
        let start = |path, is_new| Some(File { path, is_new, removed: Vec::new(), added: Vec::new() });
        let next = if let Some(path) = header("Add File:") {
            start(path, true)
        } else if let Some(path) = header("Update File:") {
            start(path, false)
        } else if let Some(path) = header("Delete File:") {
            action.touch(folder.join(path), Access::Remove);
            None
        } else {
            if let Some(file) = &mut file {
                if let Some(path) = header("Move to:") {
                    action.touch(folder.join(std::mem::replace(&mut file.path, path)), Access::Remove);
                }
                file.added.extend(line.strip_prefix('+').map(|text| (number, text)));
                file.removed.extend(line.strip_prefix('-'));
            }
            continue;
        };
        finish(std::mem::replace(&mut file, next), folder, action);
    }
    finish(file, folder, action);
}

struct File<'a> {
    path: &'a str,
    is_new: bool,
    removed: Vec<&'a str>,
    added: Vec<Line<'a>>,
}

fn finish(file: Option<File>, folder: &Path, action: &mut Action) {
    let Some(file) = file else { return };
    let added = Added::from_lines(file.removed, file.added);
    action.touch(
        folder.join(file.path),
        if file.is_new { Access::Overwrite(added) } else { Access::Edit(added) },
    );
}
