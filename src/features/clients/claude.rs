//! Claude Code. Other clients have copied its hook format, and call `event` and `reply` here.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use super::event::{folder, id};
use super::hooks_file::{HooksFile, Layout, TIMEOUT_SECONDS};
use super::{Advice, Client, Event, Fields, Happening, Instructions, Output, Response, servers_file, tools};
use crate::features::home::configured_folder;
use crate::features::setup::Edits;
use crate::store::Preloaded;

/// A subagent's compaction need not be followed by a start, so `PreCompact` is needed too.
pub const EVENTS: &[&str] =
    &["SessionStart", "SubagentStart", "UserPromptSubmit", "PreToolUse", "PreCompact", "Stop"];

const OWN_FILES: &[&str] = &["CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md"];

pub struct Claude;

impl Client for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn title(&self) -> &'static str {
        "Claude Code"
    }

    fn folder(&self) -> Result<PathBuf> {
        configured_folder("CLAUDE_CONFIG_DIR", ".claude")
    }

    fn file_names(&self) -> &'static [&'static str] {
        &["settings.json"]
    }

    fn agent_variable(&self) -> Option<&'static str> {
        Some("CLAUDECODE")
    }

    fn event(&self, name: &str, input: &Fields) -> Option<Event> {
        let folder = folder(input.text(&["cwd"]))?;
        let happening = match name {
            "SessionStart" => Happening::Started {
                fresh: matches!(input.text(&["source"]).as_deref(), Some("compact" | "clear")),
            },
            "SubagentStart" => Happening::Started { fresh: false },
            "PreCompact" => Happening::Forgot,
            "UserPromptSubmit" => Happening::Prompted(input.text(&["prompt"])?),
            "PreToolUse" => {
                let action = tools::action(
                    &input.text(&["tool_name", "toolName"])?,
                    input,
                    &["tool_input", "toolArgs"],
                    &folder,
                );
                Happening::Calling(action, Advice::Now)
            }
            "Stop" => Happening::Finishing { again: input.is_true("stop_hook_active") },
            _ => return None,
        };
        let (session, subagent) =
            (id(input, &["session_id", "sessionId", "transcript_path"]), id(input, &["agent_id", "agentId"]));
        Some(Event { client: self.name(), session, subagent, folder, happening })
    }

    /// Codex discards a reply with any key that it does not know. `permissionDecision: allow` is
    /// never sent, since Claude Code would then skip its own permission check.
    fn reply(&self, name: &str, Response { context, denial, notice }: &Response) -> Output {
        Output::json(match denial {
            Some(reason) if name == "Stop" => {
                json!({ "decision": "block", "reason": reason, "systemMessage": notice })
            }
            _ => {
                json!({ "hookSpecificOutput": specific_output(name, context, denial), "systemMessage": notice })
            }
        })
    }

    fn configure(&self, edits: &mut Edits) -> Result<()> {
        let file = HooksFile::open(edits, self.hook_file()?, Layout::Grouped)?;
        if file.has_comments() {
            edits.warn(&file.path, "Claude Code ignores this whole file while it has comments; remove them");
        }
        if file.value()["disableAllHooks"] == true {
            edits.warn(&file.path, "`disableAllHooks` keeps the hook from running; turn it off");
        }
        let handler = handler(edits, self.name());
        file.set(edits, EVENTS, |_| handler.clone())
    }

    fn configure_server(&self, edits: &mut Edits) -> Result<()> {
        let (path, entry) =
            (configured_folder("CLAUDE_CONFIG_DIR", "")?.join(".claude.json"), servers_file::entry(edits));
        servers_file::set(edits, &path, "mcpServers", entry)
    }

    fn loads(&self, file: &Instructions) -> bool {
        file.is(OWN_FILES) || file.is(&["AGENTS.md"]) || file.is_always_on_in(".claude/rules/", ".md")
    }

    fn passes_over(&self, file: &Preloaded, has: &dyn Fn(&str) -> bool) -> bool {
        file.entry == "AGENTS.md" && OWN_FILES.iter().any(|own| has(own))
    }
}

pub fn specific_output(name: &str, context: &Option<String>, denial: &Option<String>) -> Value {
    match (denial, context) {
        (Some(reason), _) => {
            json!({ "hookEventName": name, "permissionDecision": "deny", "permissionDecisionReason": reason })
        }
        (None, Some(context)) => json!({ "hookEventName": name, "additionalContext": context }),
        (None, None) => Value::Null,
    }
}

/// `|| true` keeps a missing binary from blocking the agent's tools.
pub fn handler(edits: &Edits, client: &str) -> Value {
    json!({ "type": "command", "command": edits.command(&format!("{client} || true")), "timeout": TIMEOUT_SECONDS })
}
