//! GitHub Copilot CLI, and VS Code, which reads the same files. Both take Claude Code's event names.
//! The CLI wants its answer at the top level and VS Code in `hookSpecificOutput`, so a reply says
//! it in both places, unless the event's name shows that the CLI alone is calling.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::claude::{self, Claude};
use super::event::id;
use super::{Client, Event, Fields, Happening, Instructions, Output, Response, servers_file};
use crate::features::home::configured_folder;
use crate::features::setup::Edits;
use crate::store::Preloaded;

/// The CLI's own names for the events, as a hook in a project's files may get them.
const OWN_NAMES: [(&str, &str); 6] = [
    ("sessionStart", "SessionStart"),
    ("subagentStart", "SubagentStart"),
    ("userPromptSubmitted", "UserPromptSubmit"),
    ("preToolUse", "PreToolUse"),
    ("preCompact", "PreCompact"),
    ("agentStop", "Stop"),
];

pub struct Copilot;

impl Client for Copilot {
    fn name(&self) -> &'static str {
        "copilot"
    }

    fn title(&self) -> &'static str {
        "Copilot CLI and VS Code"
    }

    fn folder(&self) -> Result<PathBuf> {
        configured_folder("COPILOT_HOME", ".copilot")
    }

    fn file_names(&self) -> &'static [&'static str] {
        &["hooks/pathrule.json"]
    }

    fn agent_variable(&self) -> Option<&'static str> {
        Some("COPILOT_CLI")
    }

    fn event(&self, name: &str, input: &Fields) -> Option<Event> {
        // In Claude Code's files no event name is on the command line, and this event carries none.
        let name =
            if name.is_empty() && input.has("agentName") { "SubagentStart" } else { common_name(name) };
        let mut event = Claude.event(name, input)?;
        match &mut event.happening {
            // A resumed conversation has lost what it was told at its start.
            Happening::Started { fresh } => *fresh |= input.text(&["source"]).as_deref() == Some("resume"),
            // The parent answers for what its subagents changed.
            Happening::Finishing { .. } if event.subagent.is_some() => return None,
            _ => {}
        }
        let session = id(input, &["parent_agent_id", "parentAgentId"]).or(event.session);
        Some(Event { client: self.name(), session, ..event })
    }

    fn reply(&self, name: &str, Response { context, denial, notice }: &Response) -> Output {
        let (top, mut specific) = match denial {
            Some(reason) if common_name(name) == "Stop" => (
                json!({ "decision": "block", "reason": reason }),
                json!({ "hookEventName": name, "decision": "block", "reason": reason }),
            ),
            Some(reason) => (
                json!({ "permissionDecision": "deny", "permissionDecisionReason": reason }),
                claude::specific_output(name, context, denial),
            ),
            None => (json!({ "additionalContext": context }), claude::specific_output(name, context, denial)),
        };
        let mut reply = top;
        if !name.starts_with(char::is_uppercase) {
            specific = Value::Null;
        } else if name == "PreToolUse" {
            // Here both take the nested form, and the reply need not be twice as long.
            reply = json!({});
        }
        (reply["hookSpecificOutput"], reply["systemMessage"]) = (specific, json!(notice));
        Output::json(reply)
    }

    fn configure(&self, edits: &mut Edits) -> Result<()> {
        let handler = |event: &&str| {
            (
                (*event).to_owned(),
                json!([{ "type": "command", "command": edits.command(&format!("copilot {event} || true")) }]),
            )
        };
        let hooks: Map<String, Value> = claude::EVENTS.iter().map(handler).collect();
        edits.own_file(&self.hook_file()?, format!("{:#}\n", json!({ "version": 1, "hooks": hooks })))
    }

    fn configure_server(&self, edits: &mut Edits) -> Result<()> {
        let (mut for_cli, mut for_editor) = (servers_file::entry(edits), servers_file::entry(edits));
        (for_cli["type"], for_cli["tools"], for_editor["type"]) =
            ("local".into(), json!(["*"]), "stdio".into());
        servers_file::set(edits, &self.folder()?.join("mcp-config.json"), "mcpServers", for_cli)?;
        let profile = directories::BaseDirs::new().map(|folders| folders.config_dir().join("Code/User"));
        let profile = profile.filter(|profile| profile.is_dir());
        profile.map_or(Ok(()), |profile| {
            servers_file::set(edits, &profile.join("mcp.json"), "servers", for_editor)
        })
    }

    fn loads(&self, file: &Instructions) -> bool {
        file.is(&["AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md"])
            || (!file.is_included
                && (file.is(&["GEMINI.md"]) || file.is_always_on_in(".claude/rules/", ".md")))
    }

    /// VS Code is known to load only two of them.
    fn passes_over(&self, file: &Preloaded, _: &dyn Fn(&str) -> bool) -> bool {
        let is_editor = std::env::var_os("VSCODE_PID").is_some() && std::env::var_os("COPILOT_CLI").is_none();
        is_editor
            && !(file.entry == file.file
                && ["AGENTS.md", ".github/copilot-instructions.md"].contains(&&*file.entry))
    }
}

fn common_name(name: &str) -> &str {
    OWN_NAMES.iter().find(|(own, _)| *own == name).map_or(name, |(_, common)| common)
}
