//! What is timed. Each call has new input, and its output is checked, so none can win by doing less.

use std::path::Path;

use serde_json::{Value, json};

use crate::corpus::Corpus;

pub struct Call {
    /// Empty for the hook.
    pub arguments: Vec<String>,
    pub input: String,
}

pub struct Case {
    pub name: &'static str,
    /// Times `/bin/true`, in the small and in the large store.
    pub targets: [Option<f64>; 2],
    /// What the output must contain; if empty, there must be no output.
    pub expected: &'static str,
    pub call: fn(&mut Corpus, &Path) -> Call,
}

const TOOL_CALL: [Option<f64>; 2] = [Some(4.0), Some(5.0)];
const PROMPT: [Option<f64>; 2] = [Some(6.0), Some(20.0)];
const COMMAND: [Option<f64>; 2] = [Some(20.0), Some(20.0)];
const NONE: [Option<f64>; 2] = [None, None];
const CONTEXT: &str = "additionalContext";

pub const CASES: &[Case] = &[
    Case {
        name: "hook: read",
        targets: TOOL_CALL,
        expected: CONTEXT,
        call: |corpus, root| tool(root, "Read", json!({ "file_path": root.join(corpus.file()) })),
    },
    Case {
        name: "hook: edit",
        targets: TOOL_CALL,
        expected: CONTEXT,
        call: |corpus, root| {
            let (old, new) = (corpus.words(30), corpus.words(60));
            tool(
                root,
                "Edit",
                json!({ "file_path": root.join(corpus.file()), "old_string": old, "new_string": new }),
            )
        },
    },
    Case {
        name: "hook: shell command",
        targets: TOOL_CALL,
        expected: CONTEXT,
        call: |corpus, root| {
            let command =
                format!("cd {} && sed -n '1,80p' f1.py | grep -n \"{}\"", corpus.folder(), corpus.words(1));
            tool(root, "Bash", json!({ "command": command }))
        },
    },
    Case {
        name: "hook: shell command that writes",
        targets: TOOL_CALL,
        expected: CONTEXT,
        call: |corpus, root| {
            let (file, text) = (corpus.file(), corpus.words(60));
            let command =
                format!("cat > {file} <<'EOF'\n{text}\nEOF\nsed -i s/a/b/ {file} && git diff --stat");
            tool(root, "Bash", json!({ "command": command }))
        },
    },
    Case {
        name: "hook: denied edit",
        targets: TOOL_CALL,
        expected: "Pathrule denied",
        call: |corpus, root| {
            let new = format!("{}\nlegacy_10 = 1", corpus.words(60));
            tool(
                root,
                "Edit",
                json!({ "file_path": root.join(corpus.file()), "old_string": "a", "new_string": new }),
            )
        },
    },
    Case {
        name: "hook: denied command",
        targets: TOOL_CALL,
        expected: "Pathrule denied",
        call: |corpus, root| {
            tool(
                root,
                "Bash",
                json!({ "command": format!("cd {} && legacy_20 push --force", corpus.folder()) }),
            )
        },
    },
    Case {
        name: "hook: nothing to send",
        targets: TOOL_CALL,
        expected: "",
        call: |_, root| tool(root, "Read", json!({ "file_path": "/usr/share/elsewhere.txt" })),
    },
    Case {
        name: "hook: start",
        targets: NONE,
        expected: CONTEXT,
        call: |_, root| hook(root, json!({ "hook_event_name": "SessionStart", "source": "startup" })),
    },
    Case {
        name: "hook: prompt, 8 words",
        targets: PROMPT,
        expected: CONTEXT,
        call: |corpus, root| prompt(root, corpus.prompt()),
    },
    Case {
        name: "hook: prompt, 2,000 words",
        targets: NONE,
        expected: CONTEXT,
        call: |corpus, root| prompt(root, format!("{}\n{}", corpus.words(2_000), corpus.prompt())),
    },
    Case {
        name: "search",
        targets: COMMAND,
        expected: "TITLE",
        call: |corpus, _| command(&["search", &corpus.prompt()]),
    },
    Case {
        name: "explain PATH",
        targets: COMMAND,
        expected: "in this order",
        call: |corpus, _| command(&["explain", &corpus.file()]),
    },
    Case {
        name: "explain --prompt",
        targets: COMMAND,
        expected: "in full",
        call: |corpus, _| command(&["explain", "--prompt", &corpus.prompt()]),
    },
    Case {
        name: "memory add",
        targets: COMMAND,
        expected: "Added",
        call: |corpus, _| {
            command(&[
                "memory",
                "add",
                &corpus.words(5),
                "--body",
                &corpus.words(60),
                "--path",
                &corpus.folder(),
            ])
        },
    },
    Case {
        name: "activity",
        targets: NONE,
        expected: "items",
        call: |_, _| command(&["activity", "--json"]),
    },
    Case { name: "status", targets: NONE, expected: "rules", call: |_, _| command(&["status"]) },
];

fn command(arguments: &[&str]) -> Call {
    Call { arguments: arguments.iter().map(|word| (*word).to_owned()).collect(), input: String::new() }
}

pub fn tool(root: &Path, name: &str, input: Value) -> Call {
    hook(root, json!({ "hook_event_name": "PreToolUse", "tool_name": name, "tool_input": input }))
}

pub fn prompt(root: &Path, text: String) -> Call {
    hook(root, json!({ "hook_event_name": "UserPromptSubmit", "prompt": text }))
}

/// Every call is a new agent's, so that it has the most to send and to record.
fn hook(root: &Path, mut event: Value) -> Call {
    event["session_id"] = format!("{:032x}", fastrand::u128(..)).into();
    event["cwd"] = json!(root);
    Call { arguments: Vec::new(), input: event.to_string() }
}
