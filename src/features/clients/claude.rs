//! Claude Code. Other clients have copied its hook format, and call `event` and `reply` here.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::hooks_file::{self, HooksFile};
use super::{Client, Event, Fields, Happening, Response, tools};
use crate::features::home::{folder_variable, user_folder};
use crate::features::setup::Edits;

/// A subagent's compaction need not be followed by a start, so `PreCompact` is needed too.
pub const EVENTS: &[&str] =
    &["SessionStart", "SubagentStart", "UserPromptSubmit", "PreToolUse", "PreCompact"];

pub struct Claude;

impl Client for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn title(&self) -> &'static str {
        "Claude Code"
    }

    fn folder(&self) -> Result<PathBuf> {
        folder_variable("CLAUDE_CONFIG_DIR")
            .map_or_else(|| Ok(user_folder()?.join(".claude")), |folder| Ok(std::path::absolute(folder)?))
    }

    fn event(&self, name: &str, input: &Fields) -> Option<Event> {
        let folder = super::folder(input.text(&["cwd"]))?;
        let happening = match name {
            "SessionStart" => Happening::Started {
                fresh: matches!(input.text(&["source"]).as_deref(), Some("compact" | "clear")),
            },
            "SubagentStart" => Happening::Started { fresh: false },
            "PreCompact" => Happening::Forgot,
            "UserPromptSubmit" => Happening::Prompted(input.text(&["prompt"])?),
            "PreToolUse" => Happening::Calling(tools::action(
                &input.text(&["tool_name"])?,
                &input.object(&["tool_input"]),
                &folder,
            )),
            _ => return None,
        };
        let (session, subagent) =
            (super::id(input, &["session_id", "transcript_path"]), super::id(input, &["agent_id"]));
        Some(Event { client: self.name(), session, subagent, folder, happening })
    }

    /// Codex discards a reply with any key that it does not know. `permissionDecision: allow` is
    /// never sent, since Claude Code would then skip its own permission check.
    fn reply(&self, name: &str, response: &Response) -> String {
        let mut reply = Map::new();
        let specific = match (&response.denial, &response.context) {
            (Some(reason), _) => Some(
                json!({ "hookEventName": name, "permissionDecision": "deny", "permissionDecisionReason": reason }),
            ),
            (None, Some(context)) => Some(json!({ "hookEventName": name, "additionalContext": context })),
            (None, None) => None,
        };
        reply.extend(specific.map(|specific| ("hookSpecificOutput".to_owned(), specific)));
        reply.extend(response.notice.as_deref().map(|notice| ("systemMessage".to_owned(), notice.into())));
        if reply.is_empty() { String::new() } else { format!("{}\n", Value::Object(reply)) }
    }

    fn configure(&self, edits: &mut Edits, command: Option<&str>) -> Result<()> {
        let file = HooksFile::open(edits, self.folder()?.join("settings.json"))?;
        if command.is_some() && file.has_comments() {
            edits.warn(&file.path, "Claude Code ignores this whole file while it has comments, so the hook will not run until they are removed");
        }
        if command.is_some() && file.value()["disableAllHooks"] == true {
            edits
                .warn(&file.path, "`disableAllHooks` is on, so the hook will not run until it is turned off");
        }
        file.set(edits, EVENTS, command.map(hooks_file::handler))
    }
}
