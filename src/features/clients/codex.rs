//! Codex. It speaks Claude Code's format, but skips without a word any hook that `config.toml` does
//! not trust. Trust is filed by a hook's position, so removing ours must move the user's along.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::claude::{self, Claude};
use super::hooks_file::{Handler, HooksFile, Layout};
use super::{Client, Event, Fields, Output, Response};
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

    fn file_names(&self) -> &'static [&'static str] {
        &["hooks.json", "config.toml"]
    }

    fn agent_variable(&self) -> Option<&'static str> {
        Some("CODEX_THREAD_ID")
    }

    fn event(&self, name: &str, input: &Fields) -> Option<Event> {
        let event = Claude.event(if name == "PostCompact" { "PreCompact" } else { name }, input)?;
        Some(Event { client: self.name(), ..event })
    }

    fn reply(&self, name: &str, response: &Response) -> Output {
        Claude.reply(name, response)
    }

    fn configure(&self, edits: &mut Edits) -> Result<()> {
        let file = HooksFile::open(edits, self.hook_file()?, Layout::Grouped)?;
        let settings = file.value();
        let unknown_key =
            settings.as_object().into_iter().flatten().any(|(key, _)| key != "hooks" && key != "description");
        if file.has_comments() || file.has_byte_order_mark() || unknown_key {
            let text = "Codex ignores this whole file while it has comments, a byte order mark, or a top-level key other \
                        than `hooks` and `description`; remove that";
            edits.warn(&file.path, text);
        }
        let (before, handler) = (file.handlers(), claude::handler(edits, self.name()));
        file.set(edits, claude::EVENTS, |_| handler.clone())?;
        let our_hashes = claude::EVENTS.iter().map(|event| hash(event, &Value::Null, &handler)).collect();
        let trust = Trust { hooks_file: &file.path, before, after: file.handlers(), our_hashes };
        trust.plan(edits, &self.folder()?.join("config.toml"))
    }
}

struct Trust<'a> {
    hooks_file: &'a Path,
    before: Vec<Handler>,
    after: Vec<Handler>,
    /// By these our trust is known even when the hooks themselves are gone.
    our_hashes: Vec<String>,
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
            edits.warn(path, "`features.hooks` is off, which keeps the hook from running; turn it on");
        }
        if !installs && document.get("hooks").and_then(|hooks| hooks.get("state")).is_none() {
            return Ok(());
        }
        let state = table(document.as_table_mut(), "hooks").and_then(|hooks| table(hooks, "state"));
        let comments = self
            .update(state.with_context(|| format!("`hooks.state` in {} is not a table", path.display()))?);
        document.set_trailing(comments + document.trailing().as_str().unwrap_or_default());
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

    /// Returns the user's comments that stood above the entries that it removed.
    fn update(&self, state: &mut dyn TableLike) -> String {
        let mut comments = String::new();
        let ours = |handlers: &[Handler]| -> Vec<(String, String)> {
            handlers
                .iter()
                .filter(|handler| handler.is_ours())
                .map(|handler| (self.key(handler), hash(&handler.event, &handler.matcher, &handler.value)))
                .collect()
        };
        let (old, new) = (ours(&self.before), ours(&self.after));
        let file = format!("{}:", self.hooks_file.display());
        let stale = state.iter().filter(|(key, entry)| {
            let hash = entry.get("trusted_hash").and_then(Item::as_str);
            let mut our_hashes = self.our_hashes.iter().chain(old.iter().map(|(_, hash)| hash));
            let was_ours = old.iter().any(|(old_key, _)| old_key == key)
                || our_hashes.any(|ours| Some(ours.as_str()) == hash);
            key.starts_with(&file) && was_ours && !new.iter().any(|(new_key, _)| new_key == key)
        });
        for key in stale.map(|(key, _)| key.to_owned()).collect::<Vec<_>>() {
            let removed = state.remove(&key);
            let above = removed.as_ref().and_then(|entry| entry.as_table()?.decor().prefix()?.as_str());
            comments.extend(above.filter(|text| text.contains('#')));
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
        comments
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
fn hash(event: &str, matcher: &Value, value: &Value) -> String {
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
