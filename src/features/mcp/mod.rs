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
use crate::store::Author;

pub const INSTRUCTIONS: &str = "Pathrule holds this project's rules, memories (facts) and skills (procedures), attached to \
    paths. Unless they already arrive as you work, call pathrule_get_context before a task. When you learn something \
    lasting that the code does not show, record it at the narrowest path that it applies to.";

/// Where the tools find their workspaces.
pub trait Host {
    /// `cwd` is as the agent gave it.
    fn project(&self, cwd: Option<&Path>) -> Result<Project>;
    fn attach(&self, cwd: Option<&Path>) -> Result<Project>;
}

/// The agent that calls.
pub struct Caller<'a> {
    pub host: &'a dyn Host,
    pub client: &'a str,
    pub session: &'a str,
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
enum Effect {
    Reads,
    Adds,
    /// Each call adds another.
    Appends,
    Changes,
}

/// A tool is its arguments, whose doc comments are what the model reads.
trait Call: DeserializeOwned + JsonSchema {
    const NAME: &str;
    const EFFECT: Effect;

    fn project(host: &dyn Host, cwd: Option<&Path>) -> Result<Project> {
        host.project(cwd)
    }

    fn run(self, project: &Project, caller: &Caller) -> Result<String>;
}

struct Entry {
    name: &'static str,
    describe: fn() -> Tool,
    run: fn(JsonObject, &Caller) -> Result<String>,
}

const fn entry<T: Call>() -> Entry {
    Entry { name: T::NAME, describe: describe::<T>, run: run::<T> }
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

pub fn tools() -> Vec<Tool> {
    TOOLS.iter().map(|tool| (tool.describe)()).collect()
}

/// `None` if there is no such tool. An error is for the model to read.
pub fn call(name: &str, arguments: JsonObject, caller: &Caller) -> Option<Result<String>> {
    TOOLS.iter().find(|tool| tool.name == name).map(|tool| (tool.run)(arguments, caller))
}

fn describe<T: Call>() -> Tool {
    let (description, schema) = arguments::schema::<T>();
    let annotations = ToolAnnotations::new()
        .read_only(T::EFFECT == Effect::Reads)
        .destructive(T::EFFECT == Effect::Changes)
        .idempotent(T::EFFECT != Effect::Appends)
        .open_world(false);
    Tool::new(T::NAME, description, schema).with_annotations(annotations)
}

fn run<T: Call>(arguments: JsonObject, caller: &Caller) -> Result<String> {
    let (cwd, call) = arguments::parse::<T>(arguments)?;
    call.run(&T::project(caller.host, cwd.as_deref())?, caller)
}
