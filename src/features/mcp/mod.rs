//! The MCP tools. They know nothing of how messages travel, so any role can host them.
//!
//! Invariants: no tool starts a process or opens a project's file; every write is an agent's.

mod arguments;
mod reading;
mod review;
mod view;
mod writing;

use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::project::Project;
use crate::core::team::Permission;
use crate::store::Author;

pub const INSTRUCTIONS: &str = "Pathrule holds this project's rules, memories (facts) and skills (procedures), attached to \
    paths. Unless they already arrive as you work, call pathrule_get_context before a task. When you learn something \
    lasting that the code does not show, record it at the narrowest path that it applies to.";

/// Where the tools find their workspaces.
pub trait Host {
    /// Runs `work` on the workspace that `cwd` names, as the agent gave it. It may run it again, if what it
    /// wrote could not be kept.
    fn open(
        &self,
        cwd: Option<&Path>,
        effect: Effect,
        work: &dyn Fn(&Project) -> Result<String>,
    ) -> Result<String>;
}

/// The agent that calls.
pub struct Caller<'a> {
    pub host: &'a dyn Host,
    pub client: &'a str,
    pub session: &'a str,
    /// Without this, a write tells it nothing of other items.
    pub can_read: bool,
    pub now: Timestamp,
}

impl Caller<'_> {
    fn author(&self) -> Author {
        Author {
            name: format!("{} (agent)", self.client),
            now: self.now,
            is_agent: true,
            allows_secrets: false,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Reads,
    /// Makes the folder a workspace, if it is none.
    Attaches,
    Adds,
    /// Adds to the trail, at each call.
    Appends,
    Changes,
}

impl Effect {
    fn permissions(self) -> &'static [Permission] {
        match self {
            // Where permissions apply, there is no folder to attach.
            Self::Reads | Self::Attaches => &[Permission::Read],
            Self::Adds => &[Permission::Write],
            // Its results and errors show the item.
            Self::Changes => &[Permission::Read, Permission::Write],
            Self::Appends => &[Permission::Activity],
        }
    }

    fn lacking(self, granted: &[Permission]) -> Vec<Permission> {
        self.permissions().iter().copied().filter(|needed| !granted.contains(needed)).collect()
    }
}

/// A tool is its arguments, whose doc comments are what the model reads.
trait Call: Clone + DeserializeOwned + JsonSchema {
    const NAME: &str;
    const EFFECT: Effect;

    fn run(self, project: &Project, caller: &Caller) -> Result<String>;
}

struct Entry {
    name: &'static str,
    effect: Effect,
    describe: fn(&str) -> Tool,
    run: fn(JsonObject, &Caller) -> Result<String>,
}

const fn entry<T: Call>() -> Entry {
    Entry { name: T::NAME, effect: T::EFFECT, describe: describe::<T>, run: run::<T> }
}

const TOOLS: [Entry; 13] = [
    entry::<reading::GetContext>(),
    entry::<reading::Search>(),
    entry::<reading::List>(),
    entry::<reading::Read>(),
    entry::<writing::WriteMemory>(),
    entry::<writing::WriteRule>(),
    entry::<writing::WriteSkill>(),
    entry::<writing::Update>(),
    entry::<writing::Delete>(),
    entry::<review::LogActivity>(),
    entry::<review::Setup>(),
    entry::<review::ListSuggestions>(),
    entry::<review::ResolveSuggestion>(),
];

/// `cwd` says what that argument means to this host.
pub fn tools(permissions: &[Permission], cwd: &str) -> Vec<Tool> {
    TOOLS
        .iter()
        .filter(|tool| tool.effect.lacking(permissions).is_empty())
        .map(|tool| (tool.describe)(cwd))
        .collect()
}

/// What a tool needs beyond `granted`.
pub fn lacking(name: &str, granted: &[Permission]) -> Vec<Permission> {
    TOOLS.iter().filter(|tool| tool.name == name).flat_map(|tool| tool.effect.lacking(granted)).collect()
}

/// `None` if there is no such tool. An error is for the model to read.
pub fn call(name: &str, arguments: JsonObject, caller: &Caller) -> Option<Result<String>> {
    TOOLS.iter().find(|tool| tool.name == name).map(|tool| (tool.run)(arguments, caller))
}

fn describe<T: Call>(cwd: &str) -> Tool {
    let (description, schema) = arguments::schema::<T>(cwd);
    let annotations = ToolAnnotations::new()
        .read_only(T::EFFECT == Effect::Reads)
        .destructive(T::EFFECT == Effect::Changes)
        .idempotent(T::EFFECT != Effect::Appends)
        .open_world(false);
    Tool::new(T::NAME, description, schema).with_annotations(annotations)
}

fn run<T: Call>(arguments: JsonObject, caller: &Caller) -> Result<String> {
    let (cwd, call) = arguments::parse::<T>(arguments)?;
    caller.host.open(cwd.as_deref(), T::EFFECT, &|project| call.clone().run(project, caller))
}
