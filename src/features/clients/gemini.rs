//! Gemini CLI. It takes no context before a tool, so that comes with the tool's result.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::event::{folder, id};
use super::hooks_file::{HooksFile, Layout, TIMEOUT_SECONDS};
use super::{
    Advice, Client, Event, Fields, Happening, Instructions, Output, Response, claude, servers_file, tools,
};
use crate::features::home::configured_folder;
use crate::features::setup::Edits;

const EVENTS: &[&str] =
    &["SessionStart", "BeforeAgent", "BeforeTool", "AfterTool", "PreCompress", "AfterAgent"];
/// Gemini cuts a result and its context at about 64 KB together.
const MAX_RESULT_BYTES: usize = 50_000;

pub struct Gemini;

impl Client for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn title(&self) -> &'static str {
        "Gemini CLI"
    }

    fn folder(&self) -> Result<PathBuf> {
        Ok(configured_folder("GEMINI_CLI_HOME", "")?.join(".gemini"))
    }

    fn file_names(&self) -> &'static [&'static str] {
        &["settings.json"]
    }

    fn agent_variable(&self) -> Option<&'static str> {
        Some("GEMINI_CLI")
    }

    fn event(&self, name: &str, input: &Fields) -> Option<Event> {
        let (folder, tool) = (folder(input.text(&["cwd"]))?, input.text(&["tool_name"]).unwrap_or_default());
        let action = || tools::action(&tool, input, &["tool_input"], &folder);
        let happening = match (name, tool.as_str()) {
            // A resumed conversation keeps its id, but not the context that hooks gave it.
            ("SessionStart", _) => Happening::Started {
                fresh: input.text(&["source"]).is_some_and(|source| source != "startup"),
            },
            ("BeforeAgent", _) => {
                let prompt = input.text(&["prompt"])?;
                let after_ours =
                    prompt.strip_prefix("<hook_context>").and_then(|rest| rest.split_once("</hook_context>"));
                Happening::Prompted(after_ours.map_or(&*prompt, |(_, prompt)| prompt).to_owned())
            }
            ("BeforeTool", "invoke_agent") => Happening::Delegating,
            ("AfterTool", "invoke_agent") => Happening::Returned,
            ("BeforeTool", _) => Happening::Calling(action(), Advice::Later),
            ("AfterTool", _) => {
                // Context that Gemini would drop must not count as sent.
                let result = input.object(&["tool_response"]);
                let is_dropped =
                    !result.object(&["error"]).is_empty() || result.bytes("llmContent") > MAX_RESULT_BYTES;
                Happening::Called((!is_dropped).then(action)?)
            }
            // The automatic trigger fires before every turn, whether or not anything is compacted.
            ("PreCompress", _) if input.text(&["trigger"])? == "manual" => Happening::Forgot,
            ("AfterAgent", _) => Happening::Finishing { again: input.is_true("stop_hook_active") },
            _ => return None,
        };
        Some(Event {
            client: self.name(),
            session: id(input, &["session_id"]),
            subagent: None,
            folder,
            happening,
        })
    }

    fn reply(&self, name: &str, Response { context, denial, notice }: &Response) -> Output {
        // This context is put before the prompt, where `@name` would make Gemini read that file.
        let context = &context
            .as_ref()
            .map(|text| if name == "SessionStart" { text.replace('@', "\\@") } else { text.clone() });
        Output::json(json!({
            "decision": denial.as_ref().map(|_| "deny"),
            "reason": denial,
            "hookSpecificOutput": claude::specific_output(name, context, &None),
            "systemMessage": notice,
        }))
    }

    fn configure(&self, edits: &mut Edits) -> Result<()> {
        let file = HooksFile::open(edits, self.hook_file()?, Layout::Grouped)?;
        if file.value()["hooksConfig"]["enabled"] == false {
            edits.warn(
                &file.path,
                "`hooksConfig.enabled` is off, which keeps the hook from running; turn it on",
            );
        }
        let mut handler = claude::handler(edits, self.name());
        handler["timeout"] = (TIMEOUT_SECONDS * 1000).into();
        file.set(edits, EVENTS, |_| handler.clone())
    }

    fn configure_server(&self, edits: &mut Edits) -> Result<()> {
        servers_file::set(edits, &self.hook_file()?, "mcpServers", servers_file::entry(edits))
    }

    fn loads(&self, file: &Instructions) -> bool {
        file.is(&["GEMINI.md"])
    }
}
