//! What every client's events and replies come to.

use std::path::PathBuf;

use serde_json::Value;

use super::Fields;
use crate::core::action::Action;

/// Ids come from outside and go into the store.
const MAX_ID_BYTES: usize = 200;

pub struct Event {
    pub client: &'static str,
    /// The conversation. A subagent shares its parent's, but none of its context.
    pub session: Option<String>,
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
    Calling(Action, Advice),
    Called(Action),
    /// A subagent starts whose events will look like its parent's, until `Returned`.
    Delegating,
    Returned,
    /// `again` if a hook has just kept the agent from finishing.
    Finishing {
        again: bool,
    },
}

/// When a client lets context about a call reach the model. A denial always does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Advice {
    Now,
    /// With `Called`.
    Later,
    Never,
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
    /// Stops the call, or the finishing, and tells the model why.
    pub denial: Option<String>,
    /// For the user.
    pub notice: Option<String>,
}

#[derive(Default)]
pub struct Output {
    pub stdout: String,
    pub stderr: String,
    pub code: u8,
    /// How long to stay alive after printing.
    pub pause: Option<std::time::Duration>,
}

impl Output {
    /// One JSON object without its empty fields, or nothing if none is left.
    pub fn json(mut value: Value) -> Self {
        let stdout = if prune(&mut value) { format!("{value}\n") } else { String::new() };
        Self { stdout, ..Self::default() }
    }
}

/// Drops the fields that are null or an empty object, and says whether the value holds anything.
fn prune(value: &mut Value) -> bool {
    match value {
        Value::Object(object) => {
            object.retain(|_, value| prune(value));
            !object.is_empty()
        }
        value => !value.is_null(),
    }
}

pub(super) fn id(input: &Fields, keys: &[&str]) -> Option<String> {
    let id = input.text(keys)?;
    Some(id[id.ceil_char_boundary(id.len().saturating_sub(MAX_ID_BYTES))..].replace('\n', " "))
}

/// The folder that the event names, or else the one that the hook was started in.
pub(super) fn folder(named: Option<String>) -> Option<PathBuf> {
    std::path::absolute(named.as_deref().unwrap_or(".")).ok()
}
