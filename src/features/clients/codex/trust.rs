//! Codex skips without a word any hook that `config.toml` does not trust. Trust is filed by a hook's
//! position, so removing ours must move the user's along.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use toml_edit::{Item, TableLike};

use super::config::{open, remove, save, table};
use crate::features::clients::hooks_file::Handler;
use crate::features::setup::Edits;

pub struct Trust<'a> {
    pub hooks_file: &'a Path,
    pub before: Vec<Handler>,
    pub after: Vec<Handler>,
    /// By these our trust is known even when the hooks themselves are gone.
    pub our_hashes: Vec<String>,
}

impl Trust<'_> {
    pub fn plan(&self, edits: &mut Edits, path: &Path) -> Result<()> {
        let (source, mut document) = open(edits, path)?;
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
        let change = if installs {
            "trust Pathrule's own hooks, and no others"
        } else {
            "remove the trust in Pathrule's hooks"
        };
        save(edits, &source, &untouched, &document, change);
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
            comments += &remove(state, &key);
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

/// What Codex hashes: the hook with its defaults filled in, as compact JSON with sorted keys.
pub fn hash(event: &str, matcher: &Value, value: &Value) -> String {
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
