//! Each client's wire format and files, and `doctor`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;

const ALL: [&str; 7] = ["claude", "codex", "gemini", "copilot", "opencode", "cursor", "windsurf"];

fn machine() -> Machine {
    Machine::with(&[
        strict("cents", "/billing", json!({ "forbid": "f64" })),
        rule("hooks", "/web"),
        high("wide", "/other"),
    ])
}

fn set_up(machine: &Machine, clients: &[&str]) -> String {
    machine
        .ok(&[vec!["setup", "--yes"], clients.iter().flat_map(|name| ["--client", name]).collect()].concat())
}

fn ask(machine: &Machine, arguments: &[&str], event: &Value) -> Value {
    let output = machine.run(&[&["hook"], arguments].concat(), event.to_string()).ok();
    serde_json::from_str(&output).unwrap_or_default()
}

#[test]
fn every_captured_change_is_denied_and_no_captured_read_is() {
    for (folder, client) in [
        ("claude", "claude"),
        ("codex", "codex"),
        ("gemini", "gemini"),
        ("copilot", "copilot"),
        ("copilot-claude-format", "claude"),
        ("opencode", "opencode"),
    ] {
        let machine = Machine::with(&[strict("frozen", "/", json!({ "protect": true }))]);
        let mut denied = 0;
        for file in fs::read_dir(Path::new(PROJECT).join("tests/payloads").join(folder))
            .unwrap()
            .map(|file| file.unwrap().path())
        {
            let name = file.file_stem().unwrap().to_str().unwrap();
            let text = machine.read(&file).replace("/home/dev/shop", machine.repo.to_str().unwrap());
            let output = machine.run(&["hook", client, name.split('-').next().unwrap()], text).ok();
            let is = |words: &[&str]| words.iter().any(|word| name.to_lowercase().contains(word));
            let changes =
                is(&["pretool", "before"]) && is(&["edit", "write", "create", "replace", "patch", "heredoc"]);
            assert_eq!(output.contains("Pathrule denied"), changes, "{folder}/{name}: {output}");
            denied += usize::from(changes);
        }
        assert!(denied >= 2, "{folder}");
    }
}

#[test]
fn gemini_gets_context_after_a_tool_unless_it_would_be_lost_and_its_subagent_counts_for_itself() {
    let machine = machine();
    let call = |name: &str, tool: &str, response: Value| {
        let event = json!({ "session_id": "s", "hook_event_name": name, "tool_name": tool, "tool_input": { "file_path": "web/a" }, "tool_response": response });
        ask(&machine, &["gemini"], &event)["hookSpecificOutput"]["additionalContext"]
            .to_string()
            .contains("<hooks>")
    };
    assert!(!call("BeforeTool", "read_file", json!(null)));
    assert!(!call("AfterTool", "read_file", json!({ "error": { "type": "file_not_found" } })));
    assert!(!call("AfterTool", "read_file", json!({ "llmContent": "x".repeat(70_000) })));
    assert_eq!([(); 2].map(|()| call("AfterTool", "read_file", json!({}))), [true, false]);
    for _ in 0..2 {
        call("BeforeTool", "invoke_agent", json!(null));
        assert_eq!([(); 2].map(|()| call("AfterTool", "read_file", json!({}))), [true, false]);
        call("AfterTool", "invoke_agent", json!({}));
    }
    assert!(!call("AfterTool", "read_file", json!({})));
    let prompt = json!({ "session_id": "t", "hook_event_name": "BeforeAgent", "prompt": "<hook_context>cents</hook_context>\n\nhello" });
    assert_eq!(ask(&machine, &["gemini"], &prompt), json!(null));
}

#[test]
fn case_18_a_client_that_runs_two_hook_files_is_answered_once_in_its_own_format() {
    let machine = machine();
    let copilot = json!({ "session_id": "a", "timestamp": "now", "hook_event_name": "UserPromptSubmit", "prompt": "about hooks" });
    let first = ask(&machine, &["claude"], &copilot);
    has(first["additionalContext"].as_str().unwrap(), &["<hooks>"]);
    assert_eq!(first["additionalContext"], first["hookSpecificOutput"]["additionalContext"]);
    assert_eq!(
        ask(
            &machine,
            &["copilot", "userPromptSubmitted"],
            &json!({ "sessionId": "a", "prompt": "about hooks" })
        ),
        json!(null)
    );

    let cursor = json!({
        "conversation_id": "b", "cursor_version": "3", "hook_event_name": "preToolUse", "cwd": "", "workspace_roots": [machine.repo],
        "tool_name": "Read", "tool_input": { "path": "web/a" },
    });
    has(ask(&machine, &["claude"], &cursor)["additional_context"].as_str().unwrap(), &["<hooks>"]);
    assert_eq!(ask(&machine, &["cursor"], &cursor), json!({ "permission": "allow" }));
}

#[test]
fn vs_code_cursor_and_windsurf_are_denied_as_their_documentation_says() {
    let machine = machine();
    let file = machine.repo.join("billing/a.rs");
    for (tool, input) in [
        ("create_file", json!({ "filePath": file, "content": "f64" })),
        ("insert_edit_into_file", json!({ "filePath": file, "code": "f64" })),
        (
            "multi_replace_string_in_file",
            json!({ "replacements": [{ "filePath": "web/a", "newString": "x" }, { "filePath": file, "oldString": "a", "newString": "f64" }] }),
        ),
        (
            "apply_patch",
            json!({ "input": "*** Begin Patch\n*** Add File: billing/a.rs\n+f64\n*** End Patch" }),
        ),
        ("run_in_terminal", json!({ "command": "echo f64 > billing/a.rs" })),
    ] {
        let event = json!({ "hookEventName": "PreToolUse", "tool_name": tool, "tool_input": input });
        assert_eq!(
            ask(&machine, &["copilot"], &event)["hookSpecificOutput"]["permissionDecision"],
            "deny",
            "{tool}"
        );
    }

    let event = json!({ "hook_event_name": "preToolUse", "tool_name": "Shell", "tool_input": { "command": "echo f64 > a.rs", "working_directory": "billing" } });
    let reply = ask(&machine, &["cursor"], &event);
    assert_eq!(reply["permission"], "deny");
    has(reply["agent_message"].as_str().unwrap(), &["About cents"]);
    assert_eq!(machine.run(&["hook", "cursor", "preToolUse"], "{").json()["permission"], "allow");

    let windsurf = |name: &str, info: Value| {
        machine.run(
            &["hook", "windsurf"],
            json!({ "agent_action_name": name, "trajectory_id": "w", "tool_info": info }).to_string(),
        )
    };
    let edit = |path: &Path, text: &str| json!({ "file_path": path, "edits": [{ "old_string": "a", "new_string": text }] });
    windsurf("pre_write_code", edit(&file, "f64")).fails(2, &["About cents"]);
    windsurf(
        "pre_run_command",
        json!({ "command_line": "echo f64 > a.rs", "cwd": machine.repo.join("billing") }),
    )
    .fails(2, &["About cents"]);
    windsurf("pre_write_code", edit(&machine.repo.join("other/a"), "x")).fails(2, &["<wide>"]);
    assert_eq!(windsurf("pre_write_code", edit(&machine.repo.join("other/a"), "x")).ok(), "");
}

#[test]
fn every_client_is_set_up_once_and_uninstalled_without_a_trace() {
    let machine = Machine::bare();
    let theirs = [
        (".gemini/settings.json", "{\n  // mine\n  \"ui\": {}\n}\n"),
        (".cursor/hooks.json", r#"{"version": 1, "hooks": {"stop": [{"command": "mine"}]}}"#),
        (".copilot/hooks/mine.json", "{}"),
    ];
    theirs.iter().for_each(|(name, text)| drop(machine.write(machine.home.join(name), text)));
    set_up(&machine, &ALL);
    has(&set_up(&machine, &ALL), &["already set up"]);
    assert_eq!(column(&machine.json(&["doctor"])["clients"], "registered"), ["true"; 7]);
    lacks(&machine.read(machine.home.join(".codeium/windsurf/hooks.json")), &["|| true"]);
    has(&machine.read(machine.home.join(".gemini/settings.json")), &["// mine", "\"timeout\": 10000"]);

    machine.ok(&["uninstall", "--yes"]);
    theirs.iter().for_each(|(name, text)| assert_eq!(machine.read(machine.home.join(name)), *text));
    assert_eq!(fs::read_dir(&machine.home).unwrap().count(), theirs.len() + 1);
}

#[test]
fn doctor_names_each_problem_and_its_fix() {
    let machine = machine();
    set_up(&machine, &["claude", "codex"]);
    machine.agent().read("nothing/here");
    let healthy = machine.json(&["doctor"]);
    assert_eq!(
        (&healthy["store"], &healthy["network"], &healthy["clients"][1]["trusted"]),
        (&json!("ok"), &json!([]), &json!(true))
    );
    assert!(
        healthy["clients"][0]["last_called"].is_string() && healthy["clients"][1]["last_called"].is_null()
    );

    machine.write(machine.home.join(".codex/config.toml"), "");
    machine.write(machine.home.join(".gemini/settings.json"), "{,");
    fs::remove_file(machine.state().join("bin/pathrule-hook")).unwrap();
    machine
        .sql()
        .execute_batch(
            "PRAGMA writable_schema = ON; DELETE FROM sqlite_schema WHERE name = 'versions_by_item'",
        )
        .unwrap();
    let ran = machine.run(&["doctor"], "");
    assert_eq!(ran.code, Some(1));
    let problems = [
        "store is damaged",
        "from a backup",
        "which is missing",
        "setup --client claude",
        "Codex does not trust",
        "setup --client codex",
        "not valid JSON",
    ];
    in_order(&ran.stdout, &problems);
}

#[test]
fn doctor_finds_a_binary_that_cannot_run_and_a_project_that_turns_hooks_off() {
    let machine = Machine::bare();
    machine.ok(&["setup", "--yes", "--client", "claude"]);
    run(machine.program("chmod").arg("-x").arg(machine.state().join("bin/pathrule")), "").ok();
    machine.write(".claude/settings.local.json", "{\n  \"disableAllHooks\": true\n}");
    has(&machine.run(&["doctor"], "").stdout, &["cannot be run", "settings.local.json turns hooks off"]);
    machine.write(".claude/settings.local.json", "{}");
    machine.ok(&["setup", "--yes"]);
    machine.ok(&["doctor"]);
}
