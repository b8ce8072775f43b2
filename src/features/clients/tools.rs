//! Turns a tool call into an `Action`. Clients borrow each other's tool and argument names, so one
//! table serves them all.

use std::path::{Path, PathBuf};

use super::Fields;
use crate::core::action::{Access, Action, Added, patch, shell};
use crate::core::knowledge::glob;
use crate::features::disk::RealDisk;
use crate::features::home::user_folder;

const PATH: &[&str] =
    &["file_path", "filePath", "notebook_path", "target_file", "absolute_path", "path", "paths", "files"];
const FOLDER: &[&str] = &["dir_path", "directory", "target_directory", "workdir", "working_directory", "cwd"];
const GLOB: &[&str] = &["glob", "include", "include_pattern", "includePattern", "glob_pattern"];
const OLD_TEXT: &[&str] = &["old_string", "old_str", "oldString", "oldText"];
const NEW_TEXT: &[&str] = &["new_string", "new_str", "newString", "newText", "new_source", "newCode", "code"];
const WHOLE_TEXT: &[&str] = &["content", "contents", "file_text"];
const COMMAND: &[&str] = &["command", "command_line", "cmd"];
const PATCH: &[&str] = &["command", "patchText", "patch", "input"];

/// `keys` are where the event may hold the tool's arguments.
pub fn action(tool: &str, event: &Fields, keys: &[&str], folder: &Path) -> Action {
    // Copilot sends a patch as a bare string, and some of its releases send JSON as one too.
    let bare = event.text(keys).unwrap_or_default();
    let arguments = Fields::parse(&bare).unwrap_or_else(|_| event.object(keys));
    let folder = absolute(folder, &arguments.text(FOLDER).unwrap_or_default());
    let paths = |arguments: &Fields| -> Vec<PathBuf> {
        arguments.texts(PATH).iter().map(|path| absolute(&folder, path)).collect()
    };

    let mut action = Action::default();
    let mut touch = |paths: Vec<PathBuf>, access: Access| {
        paths.into_iter().for_each(|path| action.touch(path, access.clone()))
    };
    let mut changes = true;
    match tool.to_lowercase().replace('_', "").as_str() {
        _ if patch::is_patch(&bare) => patch::read(&bare, &folder, &mut action),
        "applypatch" | "patch" => {
            patch::read(&arguments.text(PATCH).unwrap_or_default(), &folder, &mut action)
        }
        "bash" | "shell" | "runshellcommand" | "runinterminal" | "runcommand" | "execcommand" => {
            let command = command(&arguments);
            if !command.is_empty() {
                return shell_action(&command, &folder);
            }
        }
        "read" | "view" | "readfile" | "readcode" | "notebookread" => {
            touch(paths(&arguments), Access::Read);
            changes = false;
        }
        name @ ("grep" | "rg" | "grepsearch" | "searchfilecontent" | "readmanyfiles" | "glob"
        | "filesearch" | "ls" | "list" | "listdir" | "listdirectory") => {
            let mut places = paths(&arguments);
            places.extend(places.is_empty().then(|| folder.clone()));
            let globs = arguments.texts(if matches!(name, "glob" | "filesearch") {
                &["pattern", "query", "glob_pattern"]
            } else {
                GLOB
            });
            // As a path, `billing/**/*.py` is under `/billing` and matches `**/*.py`.
            let globs = globs
                .iter()
                .filter(|glob| !glob.starts_with('!'))
                .flat_map(|glob| glob::alternatives(glob).unwrap_or_default());
            touch(globs.map(|glob| places[0].join(glob)).collect(), Access::Mention);
            touch(places, Access::Read);
        }
        "write"
        | "create"
        | "writefile"
        | "createfile"
        | "writecode"
        | "edit"
        | "editfiles"
        | "multiedit"
        | "replace"
        | "strreplace"
        | "notebookedit"
        | "editnotebookfile"
        | "replacestringinfile"
        | "inserteditintofile" => touch(paths(&arguments), change(&arguments)),
        "multireplacestringinfile" => {
            arguments.objects(&["replacements"]).iter().for_each(|edit| touch(paths(edit), change(edit)))
        }
        "delete" | "deletefile" => touch(paths(&arguments), Access::Remove),
        _ => {
            other_tool(tool, &arguments, &mut action);
            changes = false;
        }
    }
    if changes && action.touches.is_empty() {
        action.unreadable = Some("the tool's input has no command, patch or path in a known form".to_owned());
    }
    action
}

pub fn shell_action(command: &str, folder: &Path) -> Action {
    let mut action = Action::default();
    shell::read(command, folder, &RealDisk, &mut action);
    action
}

/// A command is one string, or a program and its arguments.
fn command(arguments: &Fields) -> String {
    match &mut arguments.texts(COMMAND)[..] {
        [script] => std::mem::take(script),
        words => shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default(),
    }
}

fn change(arguments: &Fields) -> Access {
    if let Some(text) = arguments.text(WHOLE_TEXT) {
        return Access::Overwrite(Added::all(&text));
    }
    let mut added = Added::default();
    for edit in arguments.objects(&["edits"]).iter().chain([arguments]) {
        added.extend(Added::replacing(
            &edit.text(OLD_TEXT).unwrap_or_default(),
            &edit.text(NEW_TEXT).unwrap_or_default(),
        ));
    }
    Access::Edit(added)
}

/// A tool that we do not know, such as an MCP server's. Its relative paths may be on another
/// machine, so only absolute ones count.
fn other_tool(tool: &str, arguments: &Fields, action: &mut Action) {
    let letters = tool.rsplit("__").next().unwrap_or(tool).chars();
    let name: String =
        letters.flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase())).collect();
    let has = |verbs: &[&str]| name.split(['_', '-', ':']).any(|word| verbs.contains(&word));
    let mut touch = |keys, access: Access| {
        let paths = arguments.texts(keys).into_iter().map(PathBuf::from).filter(|path| path.is_absolute());
        paths.for_each(|path| action.touch(path, access.clone()));
    };
    if has(&["move", "rename"]) {
        touch(&["source"], Access::Remove);
        touch(&["destination"], Access::unforeseen_edit());
    } else if has(&["delete", "remove"]) {
        touch(PATH, Access::Remove);
    } else if has(&["write", "edit", "replace", "append"]) || (has(&["create"]) && has(&["file"])) {
        touch(PATH, change(arguments));
    } else {
        touch(PATH, Access::Mention);
    }
}

fn absolute(folder: &Path, path: &str) -> PathBuf {
    let in_home = path.strip_prefix("~/").and_then(|below| Some(user_folder().ok()?.join(below)));
    in_home.unwrap_or_else(|| folder.join(path))
}
