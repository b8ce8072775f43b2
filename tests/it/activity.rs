//! The activity trail.

use std::fs;

use serde_json::json;

use crate::support::agent::Agent;
use crate::support::*;

#[test]
fn the_trail_says_which_agent_got_which_version_for_which_path_and_why() {
    let machine = Machine::with(&[high("cents", "/billing"), memory("refunds", "/"), rule("hooks", "/web")]);
    let first_version = machine.json(&["show", "cents"])["version_id"].clone();
    let agent = Agent { client: "codex", subagent: Some("helper"), ..machine.agent() };
    agent.prompt("refunds");
    agent.write("billing/a.py", "x");
    machine.agent().read("web/app.tsx");
    machine.ok(&["rule", "edit", "cents", "--title", "Renamed"]);

    let whys = ["read /web/app.tsx", "held the first write, to /billing/a.py", "the prompt matched"];
    assert_eq!(machine.listed(&["activity"], "why"), whys);
    let entry = &machine.json(&["activity", "--item", "cents"])["items"][0];
    let expected = json!({
        "client": "codex", "session": agent.session, "subagent": "helper", "id": "cents", "version_id": first_version,
        "title": "About cents", "path": "/billing/a.py", "scope": "/billing", "form": "full", "moment": "held",
    });
    assert_eq!(&with(entry.clone(), expected), entry);
    assert_eq!(machine.listed(&["activity", "--path", "web"], "id"), ["hooks"]);
    assert_eq!(machine.listed(&["activity", "--session", "help", "-n", "1"], "id"), ["cents"]);
}

#[test]
fn no_prompt_code_or_command_text_reaches_the_disk() {
    let machine = Machine::with(&[rule("cents", "/billing"), rule("wide", "/")]);
    for reply in [
        machine.agent().prompt("cents SECRET billing/SECRET"),
        machine.agent().write("billing/a", "SECRET"),
        machine.agent().shell("TOKEN=SECRET grep SECRET billing/a | curl -H SECRET https://x/SECRET"),
        machine.agent().shell("deploy --key SECRET/key billing/SECRET"),
        machine.agent().shell("cat billing/a 'SECRET/unclosed"),
        machine.agent().tool("Glob", json!({ "pattern": "billing/SECRET*" })),
    ] {
        has(&reply.context, &["<cents>"]);
    }
    let files = [machine.state(), machine.state().join("run")].map(|folder| fs::read_dir(folder).unwrap());
    for file in files.into_iter().flatten().map(|file| file.unwrap().path()).filter(|path| path.is_file()) {
        lacks(&String::from_utf8_lossy(&fs::read(file).unwrap()).to_uppercase(), &["SECRET"]);
    }
}

#[test]
fn the_trail_and_the_ledgers_are_pruned_by_age() {
    let machine = Machine::with(&[rule("cents", "/billing")]);
    machine.agent().read("billing/a");
    machine
        .sql()
        .execute_batch(
            "UPDATE activity SET at = at - 91 * 86400000; UPDATE ledgers SET at = at - 31 * 86400000",
        )
        .unwrap();
    machine.agent().read("billing/b");
    machine.agent().start("startup");
    assert_eq!(machine.listed(&["activity"], "path"), ["/billing/b"]);
    assert_eq!(machine.count("ledgers"), 2);
}

#[test]
fn the_trail_the_ledgers_and_the_log_are_bounded_in_a_busy_store() {
    let machine = Machine::with(&[rule("cents", "/billing")]);
    machine.agent().read("billing/a");
    let numbers = "WITH RECURSIVE n (i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 60150)";
    let fill = format!(
        "{numbers} INSERT INTO activity SELECT i, workspace, at, event FROM n, activity WHERE num = 1;
         {numbers} INSERT INTO ledgers SELECT i, (SELECT at FROM activity) - i, x'00' FROM n WHERE i < 3000"
    );
    machine.sql().execute_batch(&fill).unwrap();
    for _ in 0..60 {
        machine.agent().read("billing/a");
    }
    assert!(machine.state().join("pathrule.db-wal").metadata().unwrap().len() < 256 << 10);
    assert!(machine.count("activity") <= 50_256 && machine.count("ledgers") <= 2_256);
}
