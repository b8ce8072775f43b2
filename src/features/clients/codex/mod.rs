//! Codex. It speaks Claude Code's format, and keeps its trust and its servers in `config.toml`.

mod config;
mod trust;

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;
use toml_edit::Item;

use super::claude::{self, Claude};
use super::hooks_file::{HooksFile, Layout};
use super::{Client, Event, Fields, Instructions, Output, Response, servers_file};
use crate::features::disk::resolve;
use crate::features::home::{PROGRAM, folder_variable, user_folder};
use crate::features::setup::Edits;
use crate::store::Preloaded;
use config::{open, remove, save, table};
use trust::{Trust, hash};

/// Codex cuts off the rest.
const MAX_INSTRUCTION_BYTES: usize = 32 << 10;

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

    fn configure_server(&self, edits: &mut Edits) -> Result<()> {
        let path = &self.folder()?.join("config.toml");
        let (source, mut document) = open(edits, path)?;
        let (untouched, program) = (document.to_string(), edits.program().to_string_lossy().into_owned());
        let present = document.get("mcp_servers").and_then(|servers| servers.get(PROGRAM));
        if let Some(present) = present {
            let arguments = present
                .get("args")
                .and_then(Item::as_array)
                .into_iter()
                .flatten()
                .filter_map(|word| word.as_str());
            if !servers_file::is_ours(
                present.get("command").and_then(Item::as_str).into_iter().chain(arguments),
            ) {
                edits.warn(path, servers_file::TAKEN);
                return Ok(());
            }
        } else if !edits.installs() {
            return Ok(());
        }
        let not_a_table = || format!("`mcp_servers` in {} is not a table", path.display());
        let servers = table(document.as_table_mut(), "mcp_servers").with_context(not_a_table)?;
        if edits.installs() {
            let ours = table(servers, PROGRAM).with_context(not_a_table)?;
            if ours.get("command").and_then(Item::as_str) != Some(&program) {
                ours.insert("command", toml_edit::value(program));
                ours.insert("args", toml_edit::value(toml_edit::Array::from_iter(["mcp"])));
            }
        } else {
            let comments = remove(servers, PROGRAM);
            document.set_trailing(comments + document.trailing().as_str().unwrap_or_default());
        }
        let change = if edits.installs() { servers_file::ADDED } else { servers_file::REMOVED };
        save(edits, &source, &untouched, &document, change);
        Ok(())
    }

    fn loads(&self, file: &Instructions) -> bool {
        file.is(&["AGENTS.md", "AGENTS.override.md"])
            && !file.is_included
            && file.bytes <= MAX_INSTRUCTION_BYTES
    }

    fn passes_over(&self, file: &Preloaded, has: &dyn Fn(&str) -> bool) -> bool {
        file.entry == "AGENTS.md" && has("AGENTS.override.md")
    }
}
