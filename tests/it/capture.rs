//! The reminder to record what the user has settled.

use serde_json::json;

use crate::support::*;

const CORRECTION: &str = "No, we use zanzibar here. From now on always do that.";

#[test]
fn a_correction_brings_one_short_reminder_and_is_not_stored() {
    let machine = Machine::new();
    let agent = machine.agent();
    assert_eq!(agent.prompt("add the endpoint").passed(), "");
    let reminder = agent.prompt(CORRECTION).passed();
    has(&reminder, &["pathrule_write_rule", "narrowest"]);
    assert!(reminder.len() < 300);
    assert_eq!(agent.prompt(CORRECTION).passed(), "");
    has(&machine.agent().prompt(CORRECTION).passed(), &["narrowest"]);
    machine.ok(&["capture", "off"]);
    assert_eq!(machine.agent().prompt(CORRECTION).passed(), "");
    for file in walkdir::WalkDir::new(machine.state())
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file())
    {
        lacks(&String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()), &["zanzibar"]);
    }
}

#[test]
fn what_an_agent_recorded_is_listed_until_a_person_has_seen_to_it() {
    let machine = Machine::with(&[memory("by-hand", "/")]);
    for title in ["First", "Second", "Third"] {
        machine
            .mcp()
            .call("write_memory", json!({ "title": title, "content": title, "node_path": "billing" }));
    }
    let ids = machine.listed(&["capture"], "id");
    assert_eq!(machine.listed(&["capture"], "title"), ["Third", "Second", "First"]);
    machine.ok(&["confirm", &ids[0]]);
    machine.ok(&["memory", "edit", &ids[1], "--body", "Better."]);
    has(&machine.ok(&["capture"]), &["memory at /billing: First", "(agent)"]);
    assert_eq!(machine.listed(&["capture"], "id"), ids[2..]);
}
