//! The coding agents. Each is one file that turns its wire format into the neutral `Event`, turns a
//! `Response` back, and knows where it is configured.

mod claude;
mod codex;
mod copilot;
mod cursor;
mod event;
mod gemini;
mod hooks_file;
mod json;
mod opencode;
mod servers_file;
mod settings;
pub mod switches;
mod tools;
mod windsurf;

use std::path::PathBuf;

use anyhow::Result;

pub use event::{Advice, Event, Happening, Output, Response};
pub use json::Fields;

use super::setup::Edits;
use crate::core::instructions::Reach;
use crate::store::Preloaded;

pub const CLIENTS: [&dyn Client; 7] = [
    &claude::Claude,
    &codex::Codex,
    &gemini::Gemini,
    &copilot::Copilot,
    &opencode::Opencode,
    &cursor::Cursor,
    &windsurf::Windsurf,
];

pub trait Client: Sync {
    /// What users type, and what the client's own command is called.
    fn name(&self) -> &'static str;
    fn title(&self) -> &'static str;
    /// The folder of its user-level configuration.
    fn folder(&self) -> Result<PathBuf>;
    /// The file in that folder that names the hook, and then any that says whether it is trusted.
    fn file_names(&self) -> &'static [&'static str];
    /// A variable that it sets for the commands that its agent runs.
    fn agent_variable(&self) -> Option<&'static str>;

    /// `None` for an event that Pathrule has no part in.
    fn event(&self, name: &str, input: &Fields) -> Option<Event>;
    /// The answer to the event of this name.
    fn reply(&self, name: &str, response: &Response) -> Output;

    /// Plans to add our hooks, or to remove them, as `edits` says.
    fn configure(&self, edits: &mut Edits) -> Result<()>;
    /// The same for our MCP server.
    fn configure_server(&self, edits: &mut Edits) -> Result<()>;
    /// Whether it puts this text into every conversation by itself. In doubt, it does not.
    fn loads(&self, file: &Instructions) -> bool;

    /// Whether it skips such a file today, as most do when the workspace `has` one that they prefer.
    fn passes_over(&self, _file: &Preloaded, _has: &dyn Fn(&str) -> bool) -> bool {
        false
    }

    fn files(&self) -> Result<Vec<PathBuf>> {
        let folder = self.folder()?;
        Ok(self.file_names().iter().map(|name| folder.join(name)).collect())
    }

    fn hook_file(&self) -> Result<PathBuf> {
        Ok(self.files()?.swap_remove(0))
    }
}

/// An instruction file that is about the whole workspace, or a file that one includes.
pub struct Instructions<'a> {
    /// From the workspace's root: the including file, if there is one.
    pub name: &'a str,
    pub reach: &'a Reach,
    pub is_included: bool,
    pub bytes: usize,
}

impl Instructions<'_> {
    fn is(&self, names: &[&str]) -> bool {
        names.contains(&self.name)
    }

    fn is_always_on_in(&self, folder: &str, ending: &str) -> bool {
        self.reach.is_unconditional && self.name.starts_with(folder) && self.name.ends_with(ending)
    }
}

/// The client that gives this name to an MCP server.
pub fn of_mcp_name(name: &str) -> Option<&'static dyn Client> {
    let name = name.to_lowercase();
    // Claude's desktop and web apps are not Claude Code.
    CLIENTS
        .into_iter()
        .find(|client| name.contains(if client.name() == "claude" { "claude-code" } else { client.name() }))
}

pub fn named(name: &str) -> Option<&'static dyn Client> {
    CLIENTS.into_iter().find(|client| client.name().eq_ignore_ascii_case(name))
}

/// Clients run each other's hook files, so only the input shows which one is calling.
pub fn caller(named: &'static dyn Client, input: &Fields) -> &'static dyn Client {
    match named.name() {
        _ if input.has("cursor_version") => &cursor::Cursor,
        "claude" if input.has("timestamp") => &copilot::Copilot,
        _ => named,
    }
}

pub fn event_name(input: &Fields) -> Option<String> {
    input.text(&["hook_event_name", "hookEventName", "agent_action_name"])
}

/// The client whose agent started this process, if one did.
pub fn running_agent() -> Option<&'static dyn Client> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    CLIENTS.into_iter().find(|client| client.agent_variable().is_some_and(is_set))
}
