//! Plays a client's part: sends the hook one event at a time, in Claude Code's format.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::{Machine, with};

#[derive(Clone)]
pub struct Agent<'a> {
    pub machine: &'a Machine,
    pub client: &'static str,
    pub session: String,
    pub subagent: Option<&'static str>,
    pub folder: PathBuf,
}

#[derive(Debug, Default, PartialEq)]
pub struct Reply {
    pub context: String,
    pub denial: String,
    pub notice: String,
}

impl Machine {
    /// A new conversation, in the repository.
    pub fn agent(&self) -> Agent<'_> {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let session = format!("session-{}", NEXT.fetch_add(1, Ordering::Relaxed));
        Agent { machine: self, client: "claude", session, subagent: None, folder: self.repo.clone() }
    }

    /// Checks what must hold for every reply, whatever the input.
    #[track_caller]
    pub fn hook(&self, client: &str, input: impl AsRef<[u8]>) -> Reply {
        Reply::parse(&self.run(&["hook", client], input).ok())
    }
}

impl Reply {
    #[track_caller]
    pub fn parse(output: &str) -> Self {
        assert!(output.len() < 10_000, "the reply has {} bytes", output.len());
        let reply: Value = if output.is_empty() { json!({}) } else { serde_json::from_str(output).unwrap() };
        let specific = &reply["hookSpecificOutput"];
        let keys = [&reply, specific]
            .map(|object| object.as_object().into_iter().flatten().map(|(key, _)| key.as_str()));
        let allowed = "hookSpecificOutput systemMessage decision reason hookEventName additionalContext \
                       permissionDecision permissionDecisionReason";
        assert!(
            keys.into_iter().flatten().all(|key| allowed.split(' ').any(|known| known == key)),
            "{output}"
        );
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let denial = text(&specific["permissionDecisionReason"]);
        assert_eq!(text(&specific["permissionDecision"]), if denial.is_empty() { "" } else { "deny" });
        let denial = if reply["decision"] == "block" { text(&reply["reason"]) } else { denial };
        Self { context: text(&specific["additionalContext"]), denial, notice: text(&reply["systemMessage"]) }
    }

    #[track_caller]
    pub fn silent(self) {
        assert_eq!(self, Self::default());
    }

    /// The context of a call that went through with no complaint.
    #[track_caller]
    pub fn passed(self) -> String {
        assert_eq!((self.denial.as_str(), self.notice.as_str()), ("", ""));
        self.context
    }
}

impl Agent<'_> {
    pub fn at(mut self, folder: impl AsRef<Path>) -> Self {
        self.folder = self.folder.join(folder);
        self
    }

    pub fn payload(&self, name: &str, fields: Value) -> String {
        let event = json!({ "session_id": self.session, "agent_id": self.subagent, "cwd": self.folder, "hook_event_name": name });
        with(event, fields).to_string()
    }

    #[track_caller]
    pub fn event(&self, name: &str, fields: Value) -> Reply {
        self.machine.hook(self.client, self.payload(name, fields))
    }

    pub fn start(&self, source: &str) -> Reply {
        self.event("SessionStart", json!({ "source": source }))
    }

    pub fn prompt(&self, text: &str) -> Reply {
        self.event("UserPromptSubmit", json!({ "prompt": text }))
    }

    pub fn tool(&self, name: &str, input: Value) -> Reply {
        self.event("PreToolUse", json!({ "tool_name": name, "tool_input": input }))
    }

    pub fn read(&self, path: impl AsRef<Path>) -> Reply {
        self.tool("Read", json!({ "file_path": self.folder.join(path) }))
    }

    pub fn write(&self, path: impl AsRef<Path>, text: &str) -> Reply {
        self.tool("Write", json!({ "file_path": self.folder.join(path), "content": text }))
    }

    pub fn edit(&self, path: &str, old: &str, new: &str) -> Reply {
        self.tool(
            "Edit",
            json!({ "file_path": self.folder.join(path), "old_string": old, "new_string": new }),
        )
    }

    pub fn shell(&self, command: &str) -> Reply {
        self.tool("Bash", json!({ "command": command }))
    }

    pub fn patch(&self, body: &str) -> Reply {
        self.tool("apply_patch", json!({ "command": format!("*** Begin Patch\n{body}\n*** End Patch\n") }))
    }
}
