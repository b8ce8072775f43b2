//! What the MCP tools do.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn what_an_agent_writes_reaches_the_next_hook_call_under_its_name() {
    let machine = Machine::new();
    let mut mcp = machine.mcp();
    let rule = json!({ "name": "Cents", "content": "<cents>", "cwd": machine.repo.join("billing"), "node_path": ".", "priority": "HIGH" });
    let written = mcp.call("write_rule", rule.clone());
    assert_eq!((&written["result"], &written["node_paths"]), (&json!("created"), &json!(["/billing"])));
    assert_eq!(mcp.call("write_rule", rule)["result"], "unchanged");
    has(&machine.agent().read("billing/invoice.py").passed(), &["high-priority", "<cents>"]);
    assert_eq!(machine.listed(&["rule", "list"], "author"), ["codex (agent)"]);

    let heir =
        mcp.call("write_rule", json!({ "title": "Heir", "content": "<heir>", "supersedes": written["id"] }));
    assert_eq!((&heir["priority"], &heir["node_paths"]), (&json!("high"), &json!(["/billing"])));
    assert_eq!(mcp.call("delete", json!({ "id": heir["id"] }))["status"], "deleted");
}

#[test]
fn context_has_the_wide_rules_the_paths_items_and_the_matches_and_is_in_the_trail() {
    let refunds = with(memory("refunds", "/"), json!({ "title": "Refunds take a week" }));
    let machine = Machine::with(&[
        high("wide", "/"),
        rule("cents", "/billing"),
        rule("hooks", "/web"),
        item("skill", "tax", "/billing"),
        refunds,
    ]);
    let mut mcp = machine.mcp();
    let context = mcp
        .text("get_context", json!({ "user_intent": "why are refunds slow", "node_path": "billing/a.py" }));
    in_order(&context, &["<wide>", "<cents>", "`pathrule_read`", "<refunds>"]);
    lacks(&context, &["<hooks>", "pathrule show"]);
    has(&mcp.text("get_context", json!({ "cwd": machine.repo.join("web") })), &["<wide>", "<hooks>"]);
    mcp.call("log_activity", json!({ "summary": "Fixed the\ntax", "node_paths": ["billing/a.py"] }));
    assert_eq!(
        machine.listed(&["activity", "--path", "billing", "-n", "2"], "why"),
        ["the agent's note on /billing/a.py", "asked about /billing/a.py"]
    );
    has(&machine.ok(&["activity"]), &["Fixed the tax"]);
}

#[test]
fn a_stale_version_is_refused_with_the_current_text() {
    let machine = Machine::with(&[memory("a", "/")]);
    let mut mcp = machine.mcp();
    let version = mcp.call("read", json!({ "id": "a" }))["version_id"].clone();
    machine.ok(&["memory", "edit", "a", "--body", "newer text"]);
    let current = machine.json(&["show", "a"])["version_id"].as_str().unwrap().to_owned();
    has(
        &mcp.error("update", json!({ "id": "a", "expected_version_id": version, "content": "mine" })),
        &["newer text", &current],
    );
    has(&mcp.error("delete", json!({ "id": "a", "expected_version_id": version })), &["newer text"]);
    assert_eq!(
        mcp.call("update", json!({ "id": "a", "expected_version_id": current, "title": "T" }))["result"],
        "updated"
    );
    assert_eq!(mcp.call("read", json!({ "id": "a" }))["content"], "newer text");
}

#[test]
fn a_near_duplicate_is_pointed_out_with_its_id() {
    let body = "Stripe retries a webhook for three days, so every handler must be idempotent.";
    let machine = Machine::with(&[with(memory("retries", "/"), json!({ "body": body }))]);
    let mut mcp = machine.mcp();
    let mut write =
        |content: &str| mcp.call("write_memory", json!({ "title": "Webhooks", "content": content }));
    assert_eq!(
        write("Stripe signs each webhook, so verify the signature on the raw body.")["near_duplicates"],
        Value::Null
    );
    assert_eq!(
        column(
            &write("Handlers must be idempotent because Stripe retries webhooks for three days.")["near_duplicates"],
            "id"
        ),
        ["retries"]
    );
    has(
        &machine.run(&["memory", "add", "Again", "--body", body], "").stderr,
        &["retries says nearly the same"],
    );
}

#[test]
fn bad_arguments_and_paths_outside_are_errors_that_say_what_to_do() {
    let machine = Machine::new();
    std::os::unix::fs::symlink(&machine.home, machine.repo.join("out")).unwrap();
    let mut mcp = machine.mcp();
    for path in [
        "../x",
        "/etc/passwd",
        "/tmp/no/such",
        "~/notes",
        "C:\\code",
        "out/a",
        "billing/../../x",
        machine.home.to_str().unwrap(),
    ] {
        has(
            &mcp.error("write_memory", json!({ "title": "T", "content": "b", "node_path": path })),
            &["outside the workspace"],
        );
    }
    for (tool, arguments, cause) in [
        ("write_memory", json!({ "title": "T" }), "missing field `content`"),
        ("write_memory", json!({ "title": "T", "content": "b", "path": "/web" }), "`node_path`"),
        ("write_memory", json!({ "title": 1, "content": "b" }), "title: invalid type"),
        ("write_rule", json!({ "name": "T", "content": "b", "priority": "urgent" }), "`high`"),
        (
            "write_rule",
            json!({ "name": "T", "content": "b", "checks": [{ "forbid": "(" }] }),
            "unclosed group",
        ),
        ("read", json!({ "id": "gone" }), "search"),
        ("list", json!({ "cursor": "zz" }), "leave it out"),
        ("list", json!({ "limit": 0 }), "from 1 to 100"),
        ("list", json!({ "cwd": machine.top }), "`pathrule_setup`"),
        ("setup", json!({ "cwd": machine.home }), "not a project"),
    ] {
        has(&mcp.error(tool, arguments), &[cause]);
    }
    assert_eq!(machine.count("items"), 0);
    let written = mcp.call(
        "write_skill",
        json!({ "name": "T", "content": "b", "node_paths": [machine.repo.join("web"), "/new/*.ts"] }),
    );
    assert_eq!(written["node_paths"], json!(["/web", "/new/*.ts"]));
}

#[test]
fn pages_hold_every_item_once_and_a_long_body_comes_in_parts() {
    let kinds = ["rule", "memory", "skill"];
    let paths = [json!(["/web", "/web/a", "/web/*.ts"]), json!(["/web-old"]), json!([]), json!(["/web/b"])];
    let items: Vec<Value> = (0..60)
        .map(|n| {
            with(
                item(kinds[n % 3], &format!("i{n}"), "/"),
                json!({ "paths": paths[n % 4], "body": "shared" }),
            )
        })
        .collect();
    let machine = Machine::with(&items);
    machine.ok(&["rule", "delete", "i0"]);
    let mut mcp = machine.mcp();
    for (tool, arguments, expected) in [
        ("list", json!({}), 59),
        ("list", json!({ "kind": "skill" }), 20),
        ("list", json!({ "node_path": "web" }), 29),
        ("list", json!({ "node_path": "web", "kind": "rule" }), 9),
        ("search", json!({ "query": "shared" }), 59),
        ("search", json!({ "query": "shared", "kind": "memory" }), 20),
    ] {
        let (mut ids, mut cursor) = (Vec::new(), json!(""));
        while !cursor.is_null() {
            let page = mcp.call(tool, with(arguments.clone(), json!({ "limit": 7, "cursor": cursor })));
            ids.extend(column(&page["items"], "id"));
            cursor = page["next_cursor"].clone();
        }
        assert_eq!(
            (ids.len(), std::collections::BTreeSet::from_iter(&ids).len()),
            (expected, expected),
            "{arguments}"
        );
    }
    machine.import(&[with(memory("long", "/"), json!({ "body": "é".repeat(20_000) + "end" }))]);
    let offset = mcp.call("read", json!({ "id": "long" }))["next_offset"].clone();
    assert_eq!(mcp.call("read", json!({ "id": "long", "offset": offset }))["content"], "end");
}
