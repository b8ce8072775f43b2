//! The four moments of delivery, the once-only record, and the budgets.

use serde_json::{Value, json};

use crate::support::agent::Agent;
use crate::support::*;

fn long(item: Value, bytes: usize) -> Value {
    let body = format!("{} {}", "word ".repeat(bytes / 5), item["body"].as_str().unwrap());
    with(item, json!({ "body": body }))
}

#[test]
fn a_start_brings_the_introduction_and_only_the_workspace_wide_high_priority_rules() {
    let machine = Machine::with(&[
        high("wide", "/"),
        high("cents", "/billing"),
        rule("plain", "/"),
        memory("fact", "/"),
    ]);
    let agent = machine.agent();
    let context = agent.start("startup").passed();
    has(&context, &["pathrule search", "<wide>"]);
    lacks(&context, &["cents", "About plain", "About fact"]);
    agent.start("resume").silent();
    agent.write("web/new.ts", "x").passed();
}

#[test]
fn a_path_brings_its_own_items_nearest_first_and_urgent_rules_before_all() {
    let machine = Machine::with(&[
        rule("root", "/"),
        memory("glob", "**/*.py"),
        memory("folder-fact", "/billing"),
        rule("folder-rule", "/billing"),
        memory("file", "/billing/invoice.py"),
        high("high", "/"),
        with(rule("strict", "/"), json!({ "enforcement": "strict" })),
        rule("other", "/web"),
        rule("prefix", "/bill"),
        memory("wide", "/"),
        memory("also-wide", "**/*"),
        with(rule("nowhere", "/"), json!({ "paths": [] })),
    ]);
    let context = machine.agent().read("billing/invoice.py").passed();
    in_order(
        &context,
        &["<strict>", "<high>", "<file>", "<folder-rule>", "<folder-fact>", "<glob>", "<root>"],
    );
    lacks(&context, &["other", "prefix", "wide", "nowhere"]);
}

#[test]
fn every_file_tool_names_its_path() {
    let machine = Machine::with(&[rule("cents", "/billing")]);
    let file = machine.repo.join("billing/new.py");
    for (tool, input) in [
        ("Read", json!({ "file_path": "billing/invoice.py" })),
        ("Write", json!({ "file_path": file, "content": "" })),
        ("Edit", json!({ "file_path": file, "old_string": "a", "new_string": "b" })),
        ("MultiEdit", json!({ "file_path": file, "edits": [] })),
        ("NotebookEdit", json!({ "notebook_path": file, "new_source": "1" })),
        ("Grep", json!({ "pattern": "total", "path": "billing" })),
        ("Grep", json!({ "pattern": "total", "glob": "billing/*.py" })),
        ("Glob", json!({ "pattern": "{billing,web}/**" })),
        ("Glob", json!({ "pattern": "billing/**/*.py" })),
        ("Bash", json!({ "command": ["bash", "-lc", "cat billing/invoice.py"] })),
        ("mcp__files__read_file", json!({ "path": file })),
    ] {
        has(&machine.agent().tool(tool, input).passed(), &["<cents>"]);
    }
    machine.agent().tool("Grep", json!({ "pattern": "billing/invoice.py" })).silent();
    machine.agent().tool("mcp__github__get_file", json!({ "path": "billing/invoice.py" })).silent();
}

#[test]
fn every_file_of_a_patch_counts() {
    let machine = Machine::with(&["a", "b", "c", "d", "e"].map(|name| rule(name, name)));
    let patch = "*** Add File: a/x\n+*** Delete File: e/x\n*** Update File: b/x\n*** Move to: c/x\n@@\n *** Delete File: e/x\n-1\n+2\n*** Delete File: d/x";
    let context = machine.agent().patch(patch).passed();
    has(&context, &["<a>", "<b>", "<c>", "<d>"]);
    lacks(&context, &["<e>"]);
}

#[test]
fn case_01_creating_a_file_delivers_its_rule_and_a_high_priority_one_holds_the_write_once() {
    let machine =
        Machine::with(&[rule("plain", "/web"), high("cents", "/billing"), memory("fact", "/billing")]);
    has(&machine.agent().write("web/new/a.ts", "x").passed(), &["<plain>"]);
    let writes: [&dyn Fn(&Agent) -> agent::Reply; 4] = [
        &|agent| agent.write("billing/new.py", "x"),
        &|agent| agent.edit("billing/invoice.py", "1", "2"),
        &|agent| agent.patch("*** Delete File: billing/invoice.py"),
        &|agent| agent.shell("cat billing/invoice.py && echo x >> billing/invoice.py"),
    ];
    for write in writes {
        let agent = machine.agent();
        in_order(&write(&agent).denial, &["make the call again", "<cents>", "<fact>"]);
        write(&agent).silent();
    }
}

#[test]
fn a_rule_that_was_read_or_is_only_being_read_holds_nothing() {
    let machine = Machine::with(&[high("cents", "/billing")]);
    let agent = machine.agent();
    has(&agent.shell("cp billing/invoice.py web/copy.py").passed(), &["<cents>"]);
    agent.write("billing/new.py", "x").silent();
    machine.ok(&["rule", "edit", "cents", "--body", "<changed>"]);
    has(&agent.write("billing/new.py", "x").denial, &["<changed>"]);
}

#[test]
fn the_retry_goes_through_even_if_the_rules_did_not_fit_in_the_denial() {
    let machine =
        Machine::with(&(0..300).map(|n| long(high(&format!("r{n}"), "/billing"), 500)).collect::<Vec<_>>());
    let agent = machine.agent();
    has(&agent.write("billing/a.py", "x").denial, &["<r0>"]);
    for _ in 0..3 {
        has(&agent.write("billing/a.py", "x").passed(), &["<r"]);
    }
}

#[test]
fn case_02_shell_reads_deliver_what_read_delivers() {
    let machine = Machine::with(&[rule("cents", "/billing"), memory("python", "**/*.py")]);
    let expected = machine.agent().read("billing/invoice.py").passed();
    for command in
        ["cat billing/invoice.py", "head -n 5 billing/invoice.py", "cd billing; sed -n 1,5p invoice.py"]
    {
        let context = machine.agent().shell(command).passed();
        assert_eq!(context.split_once('\n').unwrap().1, expected.split_once('\n').unwrap().1, "{command}");
    }
}

#[test]
fn case_03_deeper_rules_arrive_during_the_work() {
    let machine = Machine::with(&[rule("a", "/pkg/a"), rule("b", "/pkg/b")]);
    let agent = Agent { client: "codex", ..machine.agent() };
    lacks(&agent.start("startup").passed(), &["<a>", "<b>"]);
    let context = agent.shell("cat pkg/a/src/lib.rs").passed();
    has(&context, &["<a>"]);
    lacks(&context, &["<b>"]);
}

#[test]
fn case_04_compaction_makes_everything_new_again() {
    let machine = Machine::with(&[rule("cents", "/billing"), high("wide", "/")]);
    for (client, events) in [
        ("claude", &["PreCompact", "SessionStart", "PostCompact"][..]),
        ("claude", &["SessionStart"]),
        ("claude", &["PreCompact"]),
        ("codex", &["PreCompact", "PostCompact", "SessionStart"]),
    ] {
        let agent = Agent { client, ..machine.agent() };
        has(&agent.read("billing/invoice.py").passed(), &["<cents>", "<wide>"]);
        let mut after: String =
            events.iter().map(|name| agent.event(name, json!({ "source": "compact" })).passed()).collect();
        after += &agent.read("billing/invoice.py").passed();
        assert_eq!(["<cents>", "<wide>"].map(|body| after.matches(body).count()), [1, 1], "{events:?}");
    }
}

#[test]
fn case_05_each_subagent_is_told_for_itself() {
    let machine = Machine::with(&[rule("cents", "/billing"), high("wide", "/")]);
    let parent = machine.agent();
    has(&parent.read("billing/invoice.py").passed(), &["<cents>"]);
    for subagent in [Some("one"), Some("two")] {
        let agent = Agent { subagent, ..parent.clone() };
        has(&agent.event("SubagentStart", json!({})).passed(), &["<wide>"]);
        has(&agent.read("billing/invoice.py").passed(), &["<cents>"]);
        agent.event("PreCompact", json!({})).silent();
    }
    parent.read("billing/invoice.py").silent();
}

#[test]
fn case_06_thirty_calls_deliver_once_and_an_edit_delivers_again() {
    let machine = Machine::with(&[with(rule("cents", "/"), json!({ "paths": ["/billing", "**/*.py"] }))]);
    let agent = machine.agent();
    let all: String = (0..30).map(|n| agent.read(format!("billing/{n}.py")).passed()).collect();
    assert_eq!(all.matches("<cents>").count(), 1);
    agent.prompt("tell me about cents").silent();
    machine.ok(&["rule", "edit", "cents", "--body", "<changed>"]);
    has(&agent.read("billing/0.py").passed(), &["<changed>"]);
}

#[test]
fn case_07_fifty_kilobytes_fit_with_strict_rules_first_and_the_rest_follows() {
    let mut items: Vec<Value> =
        (0..50).map(|n| long(memory(&format!("m{n}"), "/billing/invoice.py"), 1000)).collect();
    items.push(with(rule("strict", "/"), json!({ "enforcement": "strict" })));
    let machine = Machine::with(&items);
    let agent = machine.agent();
    let first = agent.read("billing/invoice.py").passed();
    in_order(&first, &["<strict>", "<m0>", "About m49 (memory m49)"]);
    let all = first.clone() + &(0..10).map(|_| agent.read("billing/invoice.py").passed()).collect::<String>();
    for n in 0..50 {
        has(&first, &[&format!("(memory m{n}")]);
        assert_eq!(all.matches(&format!("<m{n}>")).count(), 1, "m{n}");
    }
    agent.read("billing/invoice.py").silent();
}

#[test]
fn case_08_advice_is_in_the_field_that_the_model_sees() {
    let machine = Machine::with(&[rule("cents", "/billing")]);
    let event = machine
        .agent()
        .payload("PreToolUse", json!({ "tool_name": "Read", "tool_input": { "file_path": "billing/a" } }));
    let reply = machine.run(&["hook", "codex"], event).json();
    let context = reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap();
    has(context, &["<cents>"]);
    assert_eq!(
        reply,
        json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "additionalContext": context } })
    );
}

#[test]
fn case_27_only_the_replacement_is_delivered_and_history_keeps_both() {
    let machine = Machine::with(&[with(memory("old", "/billing"), json!({ "title": "Gateway" }))]);
    machine.ok(&["memory", "add", "Gateway", "--body", "<new>", "--supersedes", "old"]);
    for context in
        [machine.agent().read("billing/a").passed(), machine.agent().prompt("which gateway?").passed()]
    {
        has(&context, &["<new>"]);
        lacks(&context, &["<old>"]);
    }
    assert_eq!(machine.listed(&["memory", "list", "--all"], "status"), ["superseded", "active"]);
    has(&machine.ok(&["memory", "history", "old"]), &["+<old>"]);
}

#[test]
fn an_item_too_long_for_any_reply_comes_once_as_an_excerpt() {
    for filler in ["long ", "語", "\"\u{1}"] {
        let body = format!("<start>{}<end>", filler.repeat(9_000));
        let machine = Machine::with(&[with(rule("big", "/billing"), json!({ "body": body }))]);
        let agent = machine.agent();
        let context = agent.read("billing/a").passed();
        has(&context, &["<start>", "pathrule show big"]);
        lacks(&context, &["<end>"]);
        agent.read("billing/a").silent();
    }
}

#[test]
fn a_skill_comes_as_its_description_by_path_and_whole_by_prompt() {
    let machine = Machine::with(&[with(
        item("skill", "reconcile", "/billing"),
        json!({ "description": "At month end" }),
    )]);
    let agent = machine.agent();
    let context = agent.read("billing/a").passed();
    has(&context, &["At month end", "pathrule show reconcile"]);
    lacks(&context, &["<reconcile>"]);
    agent.read("billing/a").silent();
    has(&agent.prompt("reconcile the books").passed(), &["<reconcile>"]);
}

#[test]
fn past_the_conversations_budget_only_urgent_rules_come_in_full() {
    let mut items: Vec<Value> =
        (0..12).map(|n| long(memory(&format!("m{n}"), &format!("/d{n}")), 8000)).collect();
    items.extend([high("cents", "/billing"), rule("plain", "/billing")]);
    let machine = Machine::with(&items);
    let agent = machine.agent();
    let spent: usize = (0..12).map(|n| agent.read(format!("d{n}/a")).passed().len()).sum();
    assert!((80_000..90_000).contains(&spent), "{spent}");
    let context = agent.read("billing/a").passed();
    has(&context, &["<cents>", "About plain"]);
    lacks(&context, &["<plain>"]);
    agent.read("billing/a").silent();
    agent.start("compact");
    has(&agent.read("billing/a").passed(), &["<plain>"]);
}

#[test]
fn a_personal_item_yields_to_the_teams_rule() {
    let machine = Machine::with(&[
        with(rule("mine", "/billing/invoice.py"), json!({ "personal": true })),
        rule("team", "/"),
    ]);
    in_order(
        &machine.agent().read("billing/invoice.py").passed(),
        &["<team>", "the team's rules win", "<mine>"],
    );
    machine
        .run(&["rule", "edit", "mine", "--supersedes", "team"], "")
        .fails(1, &["cannot supersede the team's rule"]);
}

#[test]
fn removing_a_parent_is_a_write_under_the_rules_below_it() {
    let machine = Machine::with(&[high("api", "/apps/api"), high("other", "/apps-old")]);
    let denial = machine.agent().shell("rm -rf apps").denial;
    has(&denial, &["<api>"]);
    lacks(&denial, &["<other>"]);
}

#[test]
fn a_compaction_that_meets_the_write_lock_is_not_lost() {
    let machine = Machine::with(&[rule("cents", "/billing")]);
    let (agent, stuck) = (machine.agent(), machine.sql());
    agent.read("billing/a");
    stuck.execute_batch("BEGIN IMMEDIATE").unwrap();
    agent.event("PreCompact", json!({})).silent();
    drop(stuck);
    has(&agent.read("billing/a").passed(), &["<cents>"]);
    agent.read("billing/a").silent();
}

#[test]
fn a_skill_without_a_description_gets_one_from_its_body() {
    for (body, purpose) in [
        ("---\nname: x\ndescription: \"When deploying\"\n---\n1. Go", "When deploying"),
        ("# H\n\nUse at night.\n", "Use at night."),
        ("1. Bump", "About s"),
    ] {
        let machine = Machine::with(&[with(item("skill", "s", "/web"), json!({ "body": body }))]);
        has(&machine.agent().read("web/a").passed(), &[&format!(")\n{purpose}\n")]);
    }
}
