//! Codex. It speaks Claude Code's format, but skips without a word any hook that `config.toml` does
//! not trust. Trust is filed by a hook's position, so removing ours must move the user's along.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::claude::{self, Claude};
use super::hooks_file::{self, Handler, HooksFile};
use super::{Client, Event, Fields, Response};
use crate::features::disk::resolve;
use crate::features::home::{folder_variable, user_folder};
use crate::features::setup::Edits;

pub struct Codex;

impl Client for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn title(&self) -> &'static str {
        "Codex"
    }

    /// Trust keys hold this path. Codex resolves symlinks in it only when the variable is set.
    fn folder(&self) -> Result<PathBuf> {
        match folder_variable("CODEX_HOME") {
            Some(folder) => Ok(resolve(&std::path::absolute(folder)?).real),
            None => Ok(user_folder()?.join(".codex").components().collect()),
        }
    }

    fn event(&self, name: &str, input: &Fields) -> Option<Event> {
        let event = Claude.event(if name == "PostCompact" { "PreCompact" } else { name }, input)?;
        Some(Event { client: self.name(), ..event })
    }

    fn reply(&self, name: &str, response: &Response) -> String {
        Claude.reply(name, response)
    }

    fn configure(&self, edits: &mut Edits, command: Option<&str>) -> Result<()> {
        let file = HooksFile::open(edits, self.folder()?.join("hooks.json"))?;
        let settings = file.value();
        let unknown_key =
            settings.as_object().into_iter().flatten().any(|(key, _)| key != "hooks" && key != "description");
        if command.is_some() && (file.has_comments() || file.has_byte_order_mark() || unknown_key) {
            let text = "Codex ignores this whole file while it has comments, a byte order mark, or a top-level key other \
                        than `hooks` and `description`, so the hook will not run until that is removed";
            edits.warn(&file.path, text);
        }
        let before = file.handlers();
        file.set(edits, claude::EVENTS, command.map(hooks_file::handler))?;
        let trust = Trust { hooks_file: &file.path, before, after: file.handlers() };
        trust.plan(edits, &self.folder()?.join("config.toml"))
    }
}

struct Trust<'a> {
    hooks_file: &'a Path,
    before: Vec<Handler>,
    after: Vec<Handler>,
}

impl Trust<'_> {
    fn plan(&self, edits: &mut Edits, path: &Path) -> Result<()> {
        let source = edits.read(path)?;
        let mut document: DocumentMut =
            source.text.parse().with_context(|| format!("{} is not valid TOML", path.display()))?;
        let (untouched, installs) = (document.to_string(), self.after.iter().any(Handler::is_ours));
        if installs
            && document.get("features").and_then(|features| features.get("hooks")?.as_bool()) == Some(false)
        {
            edits.warn(path, "`features.hooks` is off, so the hook will not run until it is turned on");
        }
        if !installs && document.get("hooks").and_then(|hooks| hooks.get("state")).is_none() {
            return Ok(());
        }
        let state = table(document.as_table_mut(), "hooks").and_then(|hooks| table(hooks, "state"));
        self.update(state.with_context(|| format!("`hooks.state` in {} is not a table", path.display()))?);
        if document.to_string() != untouched {
            let change = if installs {
                "trust Pathrule's own hooks, and no others"
            } else {
                "remove the trust in Pathrule's hooks"
            };
            // The library writes `\n` alone, whatever it read.
            let text = document.to_string();
            let text = if source.text.contains("\r\n") {
                text.replace("\r\n", "\n").replace('\n', "\r\n")
            } else {
                text
            };
            edits.write(&source, text, change);
        }
        Ok(())
    }

    fn update(&self, state: &mut dyn TableLike) {
        let ours = |handlers: &[Handler]| -> Vec<(String, String)> {
            handlers
                .iter()
                .filter(|handler| handler.is_ours())
                .map(|handler| (self.key(handler), hash(handler)))
                .collect()
        };
        let (old, new) = (ours(&self.before), ours(&self.after));
        let file = format!("{}:", self.hooks_file.display());
        let stale = state.iter().filter(|(key, entry)| {
            let hash = entry.get("trusted_hash").and_then(Item::as_str);
            let was_ours =
                old.iter().any(|(old_key, old_hash)| old_key == key || Some(old_hash.as_str()) == hash);
            key.starts_with(&file) && was_ours && !new.iter().any(|(new_key, _)| new_key == key)
        });
        for key in stale.map(|(key, _)| key.to_owned()).collect::<Vec<_>>() {
            state.remove(&key);
        }

        let theirs = |handlers: &[Handler]| -> Vec<String> {
            handlers.iter().filter(|handler| !handler.is_ours()).map(|handler| self.key(handler)).collect()
        };
        // Hooks only ever move up, so in this order each finds its new place free.
        for (from, to) in
            theirs(&self.before).into_iter().zip(theirs(&self.after)).filter(|(from, to)| from != to)
        {
            if let Some(entry) = state.remove(&from) {
                state.insert(&to, entry);
            }
        }

        for (key, hash) in new {
            let Some(entry) = table(state, &key) else { continue };
            if entry.get("trusted_hash").and_then(Item::as_str) != Some(&hash) {
                entry.insert("trusted_hash", toml_edit::value(hash));
            }
            if entry.get("enabled").and_then(Item::as_bool) == Some(false) {
                entry.remove("enabled");
            }
        }
    }

    fn key(&self, handler: &Handler) -> String {
        format!(
            "{}:{}:{}:{}",
            self.hooks_file.display(),
            snake_case(&handler.event),
            handler.group,
            handler.index
        )
    }
}

/// The table under `key`, which is added if it is missing. It is written only once it has entries.
fn table<'a>(parent: &'a mut dyn TableLike, key: &str) -> Option<&'a mut dyn TableLike> {
    if !parent.contains_key(key) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(key, Item::Table(table));
    }
    parent.get_mut(key)?.as_table_like_mut()
}

/// What Codex hashes: the hook with its defaults filled in, as compact JSON with sorted keys.
fn hash(handler: &Handler) -> String {
    let Handler { event, matcher, value, .. } = handler;
    let hook = json!({ "async": false, "command": value["command"], "timeout": value["timeout"], "type": "command" });
    let mut identity = json!({ "event_name": snake_case(event), "hooks": [hook] });
    if let Value::String(_) = matcher {
        identity["matcher"] = matcher.clone();
    }
    format!(
        "sha256:{}",
        hex::encode(ring::digest::digest(&ring::digest::SHA256, identity.to_string().as_bytes()))
    )
}

fn snake_case(event: &str) -> String {
    let mut name = String::new();
    for character in event.chars() {
        name.extend((character.is_uppercase() && !name.is_empty()).then_some('_'));
        name.push(character.to_ascii_lowercase());
    }
    name
}
