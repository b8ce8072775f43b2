//! The coding agents. Each is one file that turns its wire format into the neutral `Event`, turns a
//! `Response` back, and knows where it is configured.

mod claude;
mod codex;
mod hooks_file;
mod json;
mod tools;

use std::path::PathBuf;

use anyhow::Result;

pub use json::Fields;

use super::setup::Edits;
use crate::core::action::Action;

pub const CLIENTS: [&dyn Client; 2] = [&claude::Claude, &codex::Codex];

/// Ids come from outside and go into the store.
const MAX_ID_BYTES: usize = 200;

pub trait Client: Sync {
    /// What users type, and what the client's own command is called.
    fn name(&self) -> &'static str;
    fn title(&self) -> &'static str;
    /// The folder of its user-level configuration.
    fn folder(&self) -> Result<PathBuf>;

    /// `None` for an event that Pathrule has no part in.
    fn event(&self, name: &str, input: &Fields) -> Option<Event>;
    /// What to print in answer to the event of this name.
    fn reply(&self, name: &str, response: &Response) -> String;

    /// Plans to make `command` the hook, or without one to remove ours.
    fn configure(&self, edits: &mut Edits, command: Option<&str>) -> Result<()>;
}

pub fn named(name: &str) -> Option<&'static dyn Client> {
    CLIENTS.into_iter().find(|client| client.name().eq_ignore_ascii_case(name))
}

pub struct Event {
    pub client: &'static str,
    pub session: Option<String>,
    /// A subagent shares its parent's session, but none of its context.
    pub subagent: Option<String>,
    pub folder: PathBuf,
    pub happening: Happening,
}

pub enum Happening {
    /// `fresh` if a context that had this id before is gone.
    Started {
        fresh: bool,
    },
    /// The context is being compacted, and nothing can be sent yet.
    Forgot,
    Prompted(String),
    Calling(Action),
}

impl Event {
    /// The key of the agent's ledger. It leaves out the client, because clients run each other's
    /// hook files, and an agent that calls twice must be answered once.
    pub fn agent(&self) -> Option<String> {
        Some(format!("{}\n{}", self.session.as_ref()?, self.subagent.as_deref().unwrap_or_default()))
    }
}

#[derive(Default)]
pub struct Response {
    /// For the model.
    pub context: Option<String>,
    /// Stops the call, and tells the model why.
    pub denial: Option<String>,
    /// For the user.
    pub notice: Option<String>,
}

fn id(input: &Fields, keys: &[&str]) -> Option<String> {
    let id = input.text(keys)?;
    Some(id[id.ceil_char_boundary(id.len().saturating_sub(MAX_ID_BYTES))..].to_owned())
}

/// The folder that the event names, or else the one that the hook was started in.
fn folder(named: Option<String>) -> Option<PathBuf> {
    std::path::absolute(named.as_deref().unwrap_or(".")).ok()
}
