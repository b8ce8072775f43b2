//! Turns a tool call into an `Action`. Clients borrow each other's tool and argument names, so one
//! table serves them all.

use std::path::{Path, PathBuf};

use super::Fields;
use crate::core::action::{Access, Action, Added, Disk, patch, shell};
use crate::features::disk::RealDisk;

const PATH: &[&str] = &["file_path", "notebook_path", "path"];
const OLD_TEXT: &[&str] = &["old_string"];
const NEW_TEXT: &[&str] = &["new_string", "new_source"];
const WHOLE_TEXT: &[&str] = &["content"];
const COMMAND: &[&str] = &["command"];

pub fn action(tool: &str, arguments: &Fields, folder: &Path) -> Action {
    let mut action = Action::default();
    let path = arguments.text(PATH).map(|path| absolute(folder, &path));
    let access = match tool {
        "Bash" => {
            shell::read(&command(arguments), folder, &RealDisk, &mut action);
            return action;
        }
        "apply_patch" => {
            patch::read(&command(arguments), folder, &mut action);
            return action;
        }
        "Grep" | "Glob" | "LS" => {
            let base = path.unwrap_or_else(|| folder.to_owned());
            // As a path, `billing/**/*.py` is under `/billing` and matches `**/*.py`.
            let glob = arguments.text(if tool == "Glob" { &["pattern"] } else { &["glob"] });
            if let Some(glob) = glob.filter(|glob| !glob.starts_with('!')) {
                action.touch(base.join(glob), Access::Mention);
            }
            action.touch(base, Access::Read);
            return action;
        }
        "Read" | "NotebookRead" => Access::Read,
        "Write" => Access::Overwrite(Added::all(&arguments.text(WHOLE_TEXT).unwrap_or_default())),
        "Edit" | "MultiEdit" | "NotebookEdit" => Access::Edit(edits(arguments)),
        _ => return other_tool(tool, arguments),
    };
    action.touches.extend(path.map(|path| crate::core::action::Touch { path, access }));
    action
}

/// A command is one string, or a program and its arguments.
fn command(arguments: &Fields) -> String {
    match &mut arguments.texts(COMMAND)[..] {
        [script] => std::mem::take(script),
        words => shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default(),
    }
}

fn edits(arguments: &Fields) -> Added {
    let added = |edit: &Fields| {
        Added::replacing(&edit.text(OLD_TEXT).unwrap_or_default(), &edit.text(NEW_TEXT).unwrap_or_default()).0
    };
    Added(arguments.objects(&["edits"]).iter().chain([arguments]).flat_map(added).collect())
}

/// A tool that we do not know, such as an MCP server's. Its relative paths may be on another
/// machine, so only absolute ones count.
fn other_tool(tool: &str, arguments: &Fields) -> Action {
    let name = tool.rsplit("__").next().unwrap_or(tool).to_lowercase();
    let has = |verbs: &[&str]| name.split(['_', '-']).any(|word| verbs.contains(&word));
    let access = match arguments.text(WHOLE_TEXT) {
        _ if has(&["delete", "remove"]) => Access::Remove,
        Some(text) if has(&["write", "create"]) => Access::Overwrite(Added::all(&text)),
        _ if has(&["write", "edit", "replace", "append"]) => Access::Edit(edits(arguments)),
        _ => Access::Mention,
    };
    let mut action = Action::default();
    for path in arguments.texts(PATH).into_iter().chain(arguments.texts(&["paths"])).map(PathBuf::from) {
        if path.is_absolute() {
            action.touch(path, access.clone());
        }
    }
    action
}

fn absolute(folder: &Path, path: &str) -> PathBuf {
    let in_home = path.strip_prefix("~/").and_then(|below| Some(RealDisk.home()?.join(below)));
    in_home.unwrap_or_else(|| folder.join(path))
}
