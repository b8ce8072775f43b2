//! Cursor, built from its documentation and from users' reports. It has not been run.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::event::{folder, id};
use super::hooks_file::{HooksFile, Layout, TIMEOUT_SECONDS};
use super::{Advice, Client, Event, Fields, Happening, Instructions, Output, Response, servers_file, tools};
use crate::features::home::user_folder;
use crate::features::setup::Edits;

const EVENTS: &[&str] = &["sessionStart", "beforeSubmitPrompt", "preToolUse", "preCompact", "stop"];
/// Cursor is reported to drop the answer of a hook that exits very fast.
const PAUSE_BEFORE_DENIAL: Duration = Duration::from_millis(50);

pub struct Cursor;

impl Client for Cursor {
    fn name(&self) -> &'static str {
        "cursor"
    }

    fn title(&self) -> &'static str {
        "Cursor"
    }

    fn folder(&self) -> Result<PathBuf> {
        Ok(user_folder()?.join(".cursor"))
    }

    fn file_names(&self) -> &'static [&'static str] {
        &["hooks.json"]
    }

    fn agent_variable(&self) -> Option<&'static str> {
        Some("CURSOR_AGENT")
    }

    fn event(&self, name: &str, input: &Fields) -> Option<Event> {
        // A user-level hook runs in `~/.cursor`, and `cwd` may be empty.
        let folder =
            folder(input.text(&["cwd"]).or_else(|| input.texts(&["workspace_roots"]).into_iter().next()))?;
        let action = || Some(tools::action(&input.text(&["tool_name"])?, input, &["tool_input"], &folder));
        let happening = match name.to_lowercase().as_str() {
            "sessionstart" => Happening::Started { fresh: false },
            "precompact" => Happening::Forgot,
            "beforesubmitprompt" | "userpromptsubmit" => Happening::Prompted(input.text(&["prompt"])?),
            "pretooluse" => Happening::Calling(action()?, Advice::Now),
            "beforeshellexecution" => {
                Happening::Calling(tools::shell_action(&input.text(&["command"])?, &folder), Advice::Never)
            }
            "posttooluse" => Happening::Called(action()?),
            "stop" if input.text(&["status"]).is_none_or(|status| status == "completed") => {
                Happening::Finishing { again: input.is_true("loop_count") }
            }
            _ => return None,
        };
        Some(Event {
            client: self.name(),
            session: id(input, &["conversation_id", "session_id"]),
            subagent: None,
            folder,
            happening,
        })
    }

    /// A permission hook that says nothing is reported to block the call, so this one always answers.
    fn reply(&self, name: &str, Response { context, denial, notice }: &Response) -> Output {
        let pause = denial.as_ref().map(|_| PAUSE_BEFORE_DENIAL);
        let reply = match (name.to_lowercase().as_str(), denial) {
            ("stop", _) => json!({ "followup_message": denial }),
            ("precompact", _) => json!({ "user_message": notice }),
            ("sessionstart" | "posttooluse", _) => json!({ "additional_context": context }),
            ("beforesubmitprompt" | "userpromptsubmit", _) => {
                json!({ "continue": true, "additional_context": context, "user_message": notice })
            }
            (_, Some(reason)) => {
                json!({ "permission": "deny", "user_message": reason.lines().next(), "agent_message": reason })
            }
            (_, None) => {
                json!({ "permission": "allow", "additional_context": context, "user_message": notice })
            }
        };
        Output { pause, ..Output::json(reply) }
    }

    /// There is no `|| true`: Cursor lets a hook that fails pass, but not one that prints nothing.
    fn configure(&self, edits: &mut Edits) -> Result<()> {
        let file = HooksFile::open(edits, self.hook_file()?, Layout::Flat { version: Some(1) })?;
        let command = edits.command(self.name());
        file.set(
            edits,
            EVENTS,
            |event| json!({ "command": format!("{command} {event}"), "timeout": TIMEOUT_SECONDS }),
        )
    }

    fn configure_server(&self, edits: &mut Edits) -> Result<()> {
        servers_file::set(edits, &self.folder()?.join("mcp.json"), "mcpServers", servers_file::entry(edits))
    }

    fn loads(&self, file: &Instructions) -> bool {
        (file.is(&["AGENTS.md", ".cursorrules"]) || file.is_always_on_in(".cursor/rules/", ".mdc"))
            && !file.is_included
    }
}
