//! Edits a client's JSON list of MCP servers in place.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::settings::{self, input};
use crate::features::home::PROGRAM;
use crate::features::setup::Edits;

pub const ADDED: &str = "add Pathrule's MCP server";
pub const REMOVED: &str = "remove Pathrule's MCP server";
pub const TAKEN: &str = "another MCP server has the name `pathrule`, so ours was not added; rename that one";

/// The entry that most clients take.
pub fn entry(edits: &Edits) -> Value {
    json!({ "command": edits.program().to_string_lossy(), "args": ["mcp"] })
}

/// Whether a command line is that of our server, from whichever home.
pub fn is_ours<'a>(mut words: impl Iterator<Item = &'a str>) -> bool {
    words.next().is_some_and(|program| Path::new(program).ends_with(Path::new("bin").join(PROGRAM)))
        && words.eq(["mcp"])
}

/// Sets the fields of `entry` in our server's entry under `key`, keeping those that the user added.
pub fn set(edits: &mut Edits, path: &Path, key: &str, entry: Value) -> Result<()> {
    let source = edits.read(path)?;
    let root = settings::parse(path, &source)?;
    let present =
        root.to_serde_value().unwrap_or_default().get(key).and_then(|servers| servers.get(PROGRAM)).cloned();
    if let Some(present) = &present {
        let parts = [&present["command"], &present["args"]];
        let words = parts
            .into_iter()
            .flat_map(|part| part.as_array().map_or(std::slice::from_ref(part), Vec::as_slice));
        if !is_ours(words.filter_map(Value::as_str)) {
            edits.warn(path, TAKEN);
            return Ok(());
        }
    } else if !edits.installs() {
        return Ok(());
    }
    let not_an_object = || format!("{}: `{key}` is not an object", path.display());
    let top = root.object_value_or_create().with_context(not_an_object)?;
    let servers = top.object_value_or_create(key).with_context(not_an_object)?;
    if edits.installs() {
        let ours = servers.object_value_or_set(PROGRAM);
        for (name, value) in entry.as_object().into_iter().flatten() {
            match ours.get(name) {
                None => drop(ours.append(name, input(value))),
                Some(field)
                    if name == "command" && present.as_ref().is_some_and(|old| old[name] != *value) =>
                {
                    field.set_value(input(value))
                }
                Some(_) => {}
            }
        }
    } else {
        servers.get(PROGRAM).into_iter().for_each(|ours| ours.remove());
        let is_unneeded = servers.properties().is_empty() && settings::original(&source).get(key).is_none();
        top.get(key).filter(|_| is_unneeded).into_iter().for_each(|servers| servers.remove());
    }
    edits.write(&source, root.to_string(), if edits.installs() { ADDED } else { REMOVED });
    Ok(())
}
