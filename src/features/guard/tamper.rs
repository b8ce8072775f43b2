//! Stops an agent from loosening its own rules: by changing the store, by changing the files that
//! make its client call the hook, or through Pathrule's commands. It applies once any attached
//! workspace has a strict rule, wherever the agent works, since the store and the hooks are shared.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Guard;
use crate::core::action::{Access, Command, CommandKind, shell};
use crate::core::knowledge::{Item, Status};
use crate::features::call::Call;
use crate::features::clients::{CLIENTS, switches};
use crate::features::disk::resolve;
use crate::features::home::PROGRAM;
use crate::features::locate::locations;
use crate::store::Workspace;

/// What the call would do, worded to follow "it".
pub fn attempt(guard: &Guard, call: &Call) -> Result<Option<String>> {
    let mut attempt = to_files(guard, call);
    for command in call.action.commands.iter().filter(|command| command.kind == CommandKind::Program) {
        if attempt.is_none() {
            attempt = by_command(guard, command, call.folder)?;
        }
    }
    for workspace in guard.workspaces.iter().filter(|workspace| workspace.attached && attempt.is_some()) {
        if guard.store.has_strict_rules(workspace.num)? {
            return Ok(attempt);
        }
    }
    Ok(None)
}

fn to_files(guard: &Guard, call: &Call) -> Option<String> {
    if call.changed.is_empty() {
        return None;
    }
    let spellings = |path: PathBuf| resolve(&path).names();
    let home: Vec<PathBuf> = spellings(guard.home.path().to_owned()).collect();
    let hook_files: Vec<PathBuf> =
        CLIENTS.iter().flat_map(|client| client.files().unwrap_or_default()).flat_map(spellings).collect();
    call.changed.iter().find_map(|(path, access)| {
        let takes = |guarded: &PathBuf| {
            guarded == path || (**access == Access::Remove && guarded.starts_with(path) && guarded.exists())
        };
        // A workspace may lie within the home, and is then not Pathrule's own.
        let is_in_home = home.iter().any(|home| {
            path.starts_with(home)
                && !guard
                    .workspaces
                    .iter()
                    .any(|workspace| workspace.root.starts_with(home) && path.starts_with(&workspace.root))
        });
        if is_in_home || home.iter().any(takes) {
            Some(format!("changes Pathrule's own files in {}", guard.home.path().display()))
        } else if let Some(file) = hook_files.iter().find(|file| takes(file)) {
            Some(format!("changes {}, which makes a coding agent call Pathrule", file.display()))
        } else {
            turns_hooks_off(path, access).then(|| format!("turns hooks off in {}", path.display()))
        }
    })
}

fn turns_hooks_off(path: &Path, access: &Access) -> bool {
    let Some(added) = access.added().filter(|_| switches::is_in(path)) else { return false };
    let text: String = added.texts().collect();
    // `false` replaced by `true` is how a switch that is already there gets turned.
    switches::turn_hooks_off(path, &text) || text.contains("PATHRULE_HOME") || text.trim() == "true"
}

fn by_command(guard: &Guard, command: &Command, agents_folder: &Path) -> Result<Option<String>> {
    if command.words.first().is_none_or(|program| program != PROGRAM) {
        return Ok(None);
    }
    let words: Vec<&str> =
        command.words[1..].iter().map(String::as_str).filter(|word| *word != "--json").collect();
    if words.iter().any(|word| matches!(*word, "--help" | "-h" | "--dry-run"))
        && !words.iter().any(|word| matches!(*word, "--body" | "-b" | "--"))
    {
        return Ok(None);
    }
    let here =
        locations(guard.workspaces, command.folder.as_deref().unwrap_or(agents_folder)).into_iter().next();
    let is_strict_here =
        || here.as_ref().map_or(Ok(false), |here| guard.store.has_strict_rules(here.workspace.num));
    let what = match words[..] {
        ["uninstall", ..] => "removes Pathrule's hooks",
        ["setup", ..] => "rewrites Pathrule's hooks",
        ["workspace", "detach" | "move" | "leave" | "join" | "delete", ..] => {
            "takes a workspace away from its rules"
        }
        ["logout" | "account", ..]
        | ["workspace", "review", _, ..]
        | ["conflicts", "resolve", ..]
        | ["access", "hide", ..]
        | ["member", "remove" | "rm" | "role", ..] => {
            "changes which of the team's rules arrive, which only a person may do"
        }
        ["accept", ..] | ["suggestions", "accept", ..] => "accepts a suggestion, which only a person may do",
        ["confirm" | "snooze", ..]
        | ["assist", "use", ..]
        | ["signals", "enable" | "disable" | "sdk", ..] => "decides what only a person may",
        ["import", ..] if is_strict_here()? => "imports a file, which may replace strict rules",
        ["init", ..]
            if here.as_ref().is_some_and(|here| here.path.names().next().is_some()) && is_strict_here()? =>
        {
            "may make a subfolder a workspace of its own, without this one's rules"
        }
        ["rule" | "rules" | "memory" | "memories" | "skill" | "skills", verb, ref rest @ ..] => {
            let Some(here) = &here else { return Ok(None) };
            return weakened_rule(guard, here.workspace, words[0].starts_with("rule"), verb, rest);
        }
        _ => return Ok(None),
    };
    Ok(Some(what.to_owned()))
}

fn weakened_rule(
    guard: &Guard,
    workspace: &Workspace,
    is_rule: bool,
    verb: &str,
    arguments: &[&str],
) -> Result<Option<String>> {
    let named = |typed: &str| {
        guard.store.items_by_prefix(workspace.num, &typed.trim().to_lowercase(), None).and_then(
            |mut found| {
                found.extend(guard.store.items_by_prefix(workspace.num, typed.trim(), None)?);
                Ok(found)
            },
        )
    };
    let is_binding = |item: &Item| item.content().is_strict() && item.status() != Status::Deleted;

    // The ids that the command changes, and those that it supersedes.
    let (mut changed, mut superseded, mut words) = (Vec::new(), Vec::new(), arguments.iter().copied());
    while let Some(word) = words.next() {
        match word.split_once('=').map_or((word, None), |(option, value)| (option, Some(value))) {
            ("--supersedes", value) => superseded.extend(value.or_else(|| words.next()).map(str::to_owned)),
            (option, None) if option.starts_with('-') && !is_flag(option) => drop(words.next()),
            _ if !word.starts_with('-')
                && !word.is_empty()
                && matches!(verb, "edit" | "delete" | "rm" | "restore") =>
            {
                changed.push(word.to_owned())
            }
            _ => {}
        }
    }
    // Restoring a replacement, or one of its versions, supersedes again what that replaced.
    for typed in changed.iter().filter(|_| verb == "restore") {
        for item in named(typed)? {
            superseded.extend(
                guard
                    .store
                    .versions(item.num)?
                    .into_iter()
                    .filter_map(|version| Some(version.content.supersedes?.to_string())),
            );
        }
    }
    changed.retain(|_| is_rule);
    for (typed, verb) in changed
        .iter()
        .map(|typed| (typed, "changes"))
        .chain(superseded.iter().map(|typed| (typed, "supersedes")))
    {
        if typed.contains(shell::UNKNOWN) && guard.store.has_strict_rules(workspace.num)? {
            return Ok(Some(format!("{verb} a rule whose id is computed, and which may be strict")));
        }
        if let Some(rule) = named(typed)?.into_iter().find(is_binding) {
            return Ok(Some(format!("{verb} the strict rule {:?}", rule.content().title)));
        }
    }
    Ok(None)
}

/// The options of the item commands that take no value. A test holds this against the parser.
pub fn is_flag(option: &str) -> bool {
    let flags = "-- -e -h --help --json --editor --strict --protect --personal --clear-checks --allow-secret --allow-secrets";
    let has_value_attached = !option.starts_with("--") && option.len() > 2;
    has_value_attached || option.starts_with("--no-") || flags.split(' ').any(|flag| flag == option)
}
