//! An agent's change to a strict rule waits for a person.

use serde_json::json;

use crate::support::*;

fn machine() -> Machine {
    Machine::with(&[strict("cents", "/billing", json!({ "forbid": "f64" }))])
}

fn denies(machine: &Machine) -> bool {
    !machine.agent().write("billing/a.rs", "f64").denial.is_empty()
}

#[test]
fn each_way_of_loosening_is_a_suggestion_that_only_a_person_can_accept() {
    for (tool, arguments) in [
        ("update", json!({ "id": "cents", "enforcement": "advisory", "reason": "Too noisy" })),
        ("update", json!({ "id": "cents", "checks": [] })),
        ("update", json!({ "id": "cents", "node_path": "/web" })),
        ("delete", json!({ "id": "cents" })),
        ("write_memory", json!({ "title": "Floats are fine", "content": "b", "supersedes": "cents" })),
    ] {
        let machine = machine();
        let mut mcp = machine.mcp();
        let result = mcp.call(tool, arguments.clone());
        let id = result["suggestion_id"].as_str().unwrap();
        assert_eq!(mcp.call(tool, arguments), result);
        assert_eq!(column(&mcp.call("list_suggestions", json!({}))["items"], "id"), [id]);
        has(&mcp.error("resolve_suggestion", json!({ "id": id, "action": "accept" })), &["only a person"]);
        run(machine.command(&["accept", id]).env("CLAUDECODE", "1"), "").fails(1, &["only a person"]);
        assert!(denies(&machine));
        assert_eq!(machine.count("versions"), 1);

        has(&machine.ok(&["suggestions"]), &[&id[..8], "codex (agent)"]);
        machine.ok(&["accept", &id[..6]]);
        assert!(!denies(&machine));
        assert_eq!(machine.listed(&["suggestions"], "id"), [""; 0]);
        machine.run(&["accept", id], "").fails(1, &["already accepted"]);
    }
}

#[test]
fn accepting_keeps_later_edits_and_stops_at_a_clash() {
    let machine = machine();
    let mut mcp = machine.mcp();
    let mut suggest = |change| {
        mcp.call("update", with(json!({ "id": "cents" }), change))["suggestion_id"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let (title, body) = (suggest(json!({ "title": "Theirs" })), suggest(json!({ "content": "theirs" })));
    machine.ok(&["rule", "edit", "cents", "--body", "mine"]);
    let accepted = machine.json(&["accept", &title]);
    assert_eq!(
        [&accepted["title"], &accepted["body"], &accepted["author"]],
        ["Theirs", "mine", "user (suggested by codex (agent))"]
    );
    machine.run(&["accept", &body], "").fails(1, &["the body of cents changed", "--force"]);
    assert_eq!(machine.json(&["accept", &body, "--force"])["body"], "theirs");
}

#[test]
fn a_dismissed_suggestion_stays_away_and_an_agent_withdraws_only_its_own() {
    let machine = machine();
    run(machine.command(&["rule", "delete", "cents"]).env("CLAUDECODE", "1"), "")
        .fails(1, &["pathrule accept"]);
    let (mut mcp, id) = (machine.mcp(), &machine.listed(&["suggestions"], "id")[0]);
    has(&mcp.error("resolve_suggestion", json!({ "id": id, "action": "dismiss" })), &["only its own"]);
    machine.ok(&["dismiss", id]);
    has(&mcp.text("delete", json!({ "id": "cents" })), &["dismissed"]);
    assert_eq!(machine.listed(&["suggestions", "--all"], "state"), ["dismissed"]);
    assert!(denies(&machine));
}

#[test]
fn an_agent_cannot_attach_a_subfolder_away_from_its_strict_rules() {
    let machine = machine();
    machine.git(&["init", "-q", "billing"]);
    has(&machine.mcp().error("setup", json!({ "cwd": machine.repo.join("billing") })), &["an agent may not"]);
    run(machine.command(&["init"]).env("CLAUDECODE", "1").current_dir(machine.repo.join("billing")), "")
        .fails(1, &["an agent may not"]);
    assert!(denies(&machine));
}

#[test]
fn a_superseded_strict_rule_is_guarded_too() {
    let machine = machine();
    machine.import(&[with(rule("heir", "/"), json!({ "supersedes": "cents" }))]);
    assert_eq!(machine.mcp().call("update", json!({ "id": "cents", "checks": [] }))["result"], "suggested");
    machine.ok(&["rule", "delete", "heir"]);
    assert!(denies(&machine));
}
