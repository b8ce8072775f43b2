//! `explain` and `tree`.

use serde_json::json;

use crate::support::*;

#[test]
fn case_09_explain_lists_matches_order_overrides_and_omissions() {
    let big = |name| with(memory(name, "/billing"), json!({ "body": "word ".repeat(1200) }));
    let machine = Machine::with(&[
        rule("old", "/billing"),
        with(rule("new", "/billing"), json!({ "supersedes": "old" })),
        with(rule("mine", "/billing"), json!({ "personal": true })),
        high("python", "**/*.py"),
        big("fits"),
        big("waits"),
        memory("wide", "/"),
        rule("other", "/web"),
    ]);
    let explained = machine.json(&["explain", "billing/invoice.py"]);
    assert_eq!(column(&explained["items"], "id"), ["python", "new", "fits", "waits", "mine", "wide"]);
    assert_eq!(column(&explained["items"], "sent"), ["full", "full", "full", "title", "full", "null"]);
    assert_eq!(column(&explained["left_out"], "why"), ["superseded by new"]);
    let text = machine.run_in("billing", &["explain", "invoice.py"]).ok();
    in_order(
        &text,
        &[
            "**/*.py",
            "before the first write",
            "over budget",
            "yields",
            "Left out",
            "by relevance",
            "superseded by new",
        ],
    );
    in_order(
        &machine.agent().read("billing/invoice.py").passed(),
        &["<python>", "<new>", "About fits", "<mine>", "- About waits"],
    );
    assert_eq!(machine.json(&["explain", "billing", "--limit", "2"])["truncated"], true);
}

#[test]
fn explaining_a_prompt_agrees_with_the_hook_and_records_nothing() {
    let machine = Machine::with(&[memory("refunds", "/"), memory("team", "/")]);
    assert_eq!(machine.listed(&["explain", "--prompt", "speed up refunds"], "terms"), [r#"["refund"]"#]);
    let quiet = machine.json(&["explain", "--prompt", "thanks team"]);
    assert_eq!(
        (column(&quiet["items"], "id"), column(&quiet["left_out"], "id")),
        (vec![], vec!["team".to_owned()])
    );
    assert_eq!(machine.count("activity"), 0);
    machine.agent().prompt("thanks team").silent();
}

#[test]
fn the_tree_shows_what_is_attached_where() {
    let nowhere = with(memory("d", "/"), json!({ "paths": [] }));
    let machine =
        Machine::with(&[high("a", "/"), memory("b", "/apps/api/src"), rule("c", "**/*.sql"), nowhere]);
    let expected = "/\n│ a rule (high) About a\n├── (no path)\n│     d memory About d\n├── **/*.sql\n│     c rule About c\n\
                    └── apps/api/src\n      b memory About b\n";
    assert_eq!(machine.ok(&["tree"]), expected);
    assert_eq!(machine.ok(&["tree", "apps", "--depth", "1"]), "/apps\n└── api\n      1 item below\n");
    assert_eq!(machine.json(&["tree", "apps/api"])["children"][0]["path"], "/apps/api/src");
}
