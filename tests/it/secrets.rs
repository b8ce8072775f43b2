//! No credential gets into the store.

use serde_json::json;

use crate::support::*;

#[test]
fn case_26_a_planted_key_reaches_no_file_and_no_message_by_any_route() {
    let machine = Machine::with(&[memory("a", "/"), strict("s", "/", json!({ "protect": true }))]);
    let (key, mut said) = (fake_key(), String::new());
    let text = format!("Deploy:\n\nuse {key} there");
    for (arguments, place) in [
        (&["memory", "add", "T", "--body", &text][..], "line 3 of the body"),
        (&["memory", "edit", "a", "--title", &key], "line 1 of the title"),
        (&["skill", "add", "T", "-b", "b", "--description", &key], "the description"),
        (&["rule", "add", "T", "-b", "b", "--require-run", &key], "a check"),
    ] {
        let ran = machine.run(arguments, "");
        said += &ran.stderr;
        ran.fails(1, &[place, "a GitHub token", "--allow-secret"]);
    }
    let mut mcp = machine.mcp();
    for (tool, arguments) in [
        ("write_memory", json!({ "title": "T", "content": text })),
        ("write_rule", json!({ "name": "T", "content": "b", "priority": key })),
        ("update", json!({ "id": "s", "content": text })),
        ("delete", json!({ "id": "s", "reason": text })),
        ("log_activity", json!({ "summary": text })),
    ] {
        said += &mcp.error(tool, arguments);
    }
    mcp.text("get_context", json!({ "user_intent": text }));
    machine.agent().prompt(&text);

    machine.write("AGENTS.md", format!("# Ops\n{text}\n"));
    machine.write("items.jsonl", lines(&[with(memory("b", "/"), json!({ "body": text }))]));
    let ran = machine.run(&["import", "AGENTS.md", "items.jsonl"], "");
    has(&ran.stderr, &["AGENTS.md, line 4: a GitHub token", "items.jsonl, line 1: a GitHub token on line 3"]);
    said += &(ran.stderr.clone() + &ran.ok());
    assert_eq!(machine.ok(&["export"]).matches("use [redacted] there").count(), 2);

    lacks(&said, &[&key[4..12]]);
    assert_eq!(run(machine.program("grep").args(["-rl", &key[4..]]).arg(&machine.home), "").code, Some(1));
}

#[test]
fn a_person_can_allow_a_dummy_and_it_does_not_block_later_edits() {
    let machine = Machine::new();
    let add = ["memory", "add", "T", "--body", &fake_key(), "--allow-secret"];
    run(machine.command(&add).env("CLAUDECODE", "1"), "").fails(1, &["an agent may not"]);
    let id = machine.json(&add)["id"].as_str().unwrap().to_owned();
    machine.mcp().call("update", json!({ "id": id, "content": format!("The dummy is {}", fake_key()) }));
    machine.run(&["memory", "edit", &id, "--body", &(fake_key() + "9")], "").fails(1, &["GitHub token"]);
    let exported = machine.ok(&["export"]);
    assert_eq!(machine.run(&["import", "-", "--json"], &exported).json()["unchanged"], 1);
    let other = Machine::new();
    other.run(&["import", "-", "--allow-secret"], &exported).ok();
    assert_eq!(other.ok(&["export"]), exported);
    other.write("AGENTS.md", fake_key());
    other.ok(&["import", "AGENTS.md", "--allow-secret"]);
    assert_eq!(other.json(&["import", "AGENTS.md"])["unchanged"], 1);
}
