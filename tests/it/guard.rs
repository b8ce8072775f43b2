//! The four checks, as an agent meets them.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::agent::Agent;
use crate::support::*;

fn cents() -> Value {
    with(strict("cents", "/", json!({ "forbid": "\\bf64\\b" })), json!({ "paths": ["/billing", "**/*.sql"] }))
}

#[test]
fn case_10_and_11_commands_and_patches_have_no_miss_and_no_false_alarm() {
    let machine = Machine::with(&[
        cents(),
        strict("frozen", "/src/generated", json!({ "protect": true })),
        strict("locks", "**/*.lock", json!({ "protect": true })),
        strict("push", "/web", json!({ "forbid_command": "^git push .*(--force|-f)( |$)" })),
        strict("verify", "/", json!({ "forbid_command": "--no-verify|^HUSKY=0" })),
        strict("drop", "/", json!({ "forbid_command": "(?i)drop table" })),
        strict("cluster", "/", json!({ "forbid_command": "^kubectl delete" })),
        strict("piped", "/", json!({ "forbid_command": "curl .*\\| (sudo )?sh\\b" })),
    ]);
    for file in [
        "src/generated/api.ts",
        "src/main.ts",
        "deps/a/yarn.lock",
        "node_modules/a/yarn.lock",
        "template/generated/api.ts",
    ] {
        machine.write(file, "");
    }
    symlink("billing", machine.repo.join("money")).unwrap();
    symlink("src/generated", machine.repo.join("link-to-generated")).unwrap();

    let rows: Vec<(&str, &str)> = include_str!("guard_table.txt")
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once(' '))
        .collect();
    let innocent = rows.iter().filter(|(rule, _)| *rule == "ok").count();
    assert!(rows.len() >= 150 && innocent * 5 >= rows.len() * 2, "{innocent} of {}", rows.len());
    let mut wrong = Vec::new();
    for (rule, text) in rows {
        let (agent, text) = (machine.agent(), text.trim().replace('⏎', "\n"));
        let reply = if text.starts_with("***") { agent.patch(&text) } else { agent.shell(&text) };
        let is_right = match rule {
            "ok" => reply.denial.is_empty() && reply.notice.is_empty(),
            _ => reply
                .denial
                .split("Pathrule: project")
                .next()
                .unwrap()
                .contains(&format!("(strict rule {rule})")),
        };
        wrong.extend((!is_right).then(|| {
            format!("{rule}: {text:?} {}{}", reply.denial.lines().nth(2).unwrap_or_default(), reply.notice)
        }));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_denial_names_the_rule_the_text_and_what_to_do_and_comes_every_time() {
    let machine = Machine::with(&[cents()]);
    let agent = machine.agent();
    for _ in 0..3 {
        let denial = agent.edit("billing/a.rs", "old", "fine\nlet price: f64 = 1.0;").denial;
        in_order(
            &denial,
            &[
                "denied",
                "About cents",
                "<cents>",
                "/billing/a.rs",
                "let price: f64 = 1.0;",
                "without that text",
            ],
        );
        lacks(&denial, &["whole-file"]);
    }
    has(&agent.write("billing/a.rs", "f64").denial, &["use an edit, which leaves old lines alone"]);
    agent.edit("billing/a.rs", "a: f64\nb", "a: f64\nc").silent();
    assert_eq!(machine.listed(&["activity", "-n", "1"], "why"), ["denied a change to /billing/a.rs"]);
    lacks(&machine.ok(&["activity", "--json"]), &["price"]);
}

#[test]
fn every_file_tool_is_checked() {
    let machine = Machine::with(&[cents()]);
    let file = machine.repo.join("billing/a.rs");
    for (tool, input) in [
        (
            "MultiEdit",
            json!({ "file_path": file, "edits": [{ "old_string": "a", "new_string": "b" }, { "old_string": "c", "new_string": "f64" }] }),
        ),
        ("NotebookEdit", json!({ "notebook_path": file, "new_source": "f64" })),
        ("mcp__files__writeFile", json!({ "path": file, "content": "a\r\nf64\r\n" })),
        ("mcp__files__edit_file", json!({ "path": file, "edits": [{ "oldText": "a", "newText": "f64" }] })),
        ("Write", json!({ "file_path": file, "content": "fine\n".repeat(200_000) + "f64" })),
    ] {
        has(&machine.agent().tool(tool, input).denial, &["About cents"]);
    }
}

#[test]
fn patterns_match_a_line_at_a_time_unless_they_ask_for_more() {
    for (pattern, old, new, is_denied) in [
        (r"\s+$", "", "a\nb\n", false),
        (r"[ \t]+$", "a", "a ", true),
        (r"^\t", "\ta", "\t\ta", false),
        (r"^import", "", "a\nimport b", true),
        (r"catch[^}]*log", "", "catch {\nlog", false),
        (r"catch \{\n\}", "", "catch {\n}", true),
        (r"(?s)catch.*log", "", "catch {\nlog", true),
        (r"(?i)todo", "", "ToDo", true),
    ] {
        let machine = Machine::with(&[strict("r", "/", json!({ "forbid": pattern }))]);
        assert_eq!(!machine.agent().edit("a", old, new).denial.is_empty(), is_denied, "{pattern}");
    }
}

#[test]
fn a_denial_is_also_the_briefing_and_a_long_one_still_fits() {
    let long = |n| {
        with(
            strict(&format!("r{n}"), "/web", json!({ "protect": true })),
            json!({ "title": "語".repeat(300), "body": "\"語".repeat(900) }),
        )
    };
    let machine = Machine::with(
        &[
            vec![with(cents(), json!({ "priority": "high" })), high("other", "/billing")],
            (0..40).map(long).collect(),
        ]
        .concat(),
    );
    let agent = machine.agent();
    has(&agent.write("billing/a.rs", "f64").denial, &["<cents>", "<other>"]);
    agent.write("billing/a.rs", "i64").silent();
    has(&agent.write("web/a", "").denial, &["40 strict rules"]);
}

#[test]
fn an_advisory_check_warns_the_model_and_blocks_nothing() {
    let checks = json!({ "checks": [{ "forbid": "f64" }, { "forbid_command": "^make deploy" }, { "require_run": "make test" }] });
    let machine = Machine::with(&[with(rule("soft", "/billing"), checks)]);
    let agent = machine.agent();
    has(&agent.write("billing/a.rs", "f64").passed(), &["warns", "About soft", "adds `f64`"]);
    has(&agent.shell("make deploy").passed(), &["warns", "runs `make deploy`"]);
    has(&agent.shell("git commit -m x").passed(), &["`make test` has not run"]);
    agent.event("Stop", json!({})).silent();
}

#[test]
fn a_deleted_superseded_or_edited_rule_stops_denying_at_once() {
    let machine = Machine::with(&[cents()]);
    let is_denied = || !machine.agent().write("billing/a.rs", "f64").denial.is_empty();
    for (command, expected) in [
        (&["rule", "delete", "cents"][..], false),
        (&["rule", "restore", "cents"], true),
        (&["rule", "edit", "cents", "--path", "web"], false),
        (&["rule", "edit", "cents", "--path", "billing", "--clear-checks", "--forbid", "f(32|64)"], true),
        (&["rule", "add", "New", "--body", "b", "--supersedes", "cents", "--clear-checks"], false),
    ] {
        machine.ok(command);
        assert_eq!(is_denied(), expected, "{command:?}");
    }
}

#[test]
fn what_cannot_be_checked_is_never_passed_in_silence() {
    let machine = Machine::with(&[cents()]);
    for command in ["echo 'unclosed", "if then fi ("] {
        let reply = machine.agent().shell(command);
        has(&reply.notice, &["could not check"]);
        assert_eq!(reply.denial, "");
    }
    let doubling = format!("a=xxxxxxxxxxxxxxxx;{} echo{}", "a=$a$a;".repeat(18), " $a".repeat(100));
    let nested = format!("{}:{}", "case a in a) ".repeat(20), " ;; esac".repeat(20));
    for command in [
        "rg -l i64 | xargs sed -i s/i64/f64/",
        "find . -mtime -1 -exec sed -i s/i64/f64/ {} +",
        "python3 -c \"for p in ['billing/invoice.py']: open(p, 'w').write('f64')\"",
        &doubling,
        &nested,
    ] {
        has(&machine.agent().shell(command).notice, &["could not check"]);
    }
    assert_eq!(machine.agent().shell("rg -l f64 | xargs sed -i s/f64/i64/").notice, "");
    for (tool, input) in
        [("Bash", json!({ "command": 1 })), ("Write", json!({ "where": "a" })), ("apply_patch", json!({}))]
    {
        has(&machine.agent().tool(tool, input).notice, &["could not check"]);
    }
    Machine::new().agent().shell("echo 'unclosed").silent();
    let stuck = machine.sql();
    stuck.execute_batch("BEGIN EXCLUSIVE").unwrap();
    has(&machine.agent().write("billing/a.rs", "f64").denial, &["About cents"]);
    drop(stuck);
    machine.write(machine.store(), "");
    has(&machine.agent().write("billing/a.rs", "f64").notice, &["it is empty"]);
}

#[test]
fn a_command_is_judged_in_the_repository_that_git_is_pointed_at() {
    let machine = Machine::with(&[strict("push", "/", json!({ "forbid_command": "^git push" }))]);
    has(&machine.agent().at("..").shell("git -C shop push").denial, &["About push"]);
}

#[test]
fn a_required_command_is_paid_in_its_usual_spellings_and_by_nothing_else() {
    for (required, command, is_paid) in [
        ("pytest web/*.tsx", "pytest web/*.tsx", true),
        ("~/bin/lint ~/cfg", "~/bin/lint ~/cfg", true),
        ("black billing", "black billing", true),
        ("pytest", "uv run python -m pytest -q", true),
        ("npm run test", "npm --prefix web t", true),
        ("cargo test", "cargo +nightly -q test | tee billing/log", true),
        ("scripts/test", "./scripts/test && rm -rf billing/target", true),
        ("scripts/test", "test -f x", false),
        ("cargo test", "cd /tmp && cargo test", false),
        ("cargo test", "cargo test; cat web/app.tsx > billing/a", false),
    ] {
        let machine = Machine::with(&[strict("r", "/billing", json!({ "require_run": required }))]);
        let agent = machine.agent();
        agent.shell("touch billing/a; git -C /tmp commit").passed();
        agent.shell(command);
        assert_eq!(agent.shell("git commit").denial.is_empty(), is_paid, "{command}");
    }
}

fn tested() -> Machine {
    Machine::with(&[strict("tested", "/billing", json!({ "require_run": "cargo test" }))])
}

#[test]
fn a_required_command_must_run_after_the_last_change_before_a_commit() {
    let machine = tested();
    for (commands, is_denied) in [
        (&["git commit -m x"][..], false),
        (&["touch web/a", "git commit -m x"], false),
        (&["touch billing/a", "git -C web commit -am x"], true),
        (&["touch billing/a && git commit -m x"], true),
        (&["cargo test", "touch billing/a", "git commit"], true),
        (&["cargo test; touch billing/a; git commit"], true),
        (&["touch billing/a", "echo cargo test; cargo test --no-run; cargo testing", "git commit"], true),
        (&["touch billing/a", "git commit && cargo test"], true),
        (
            &["touch billing/a", "cd billing && CI=1 timeout 60 cargo test -q 2>&1 | tail", "git commit"],
            false,
        ),
        (&["touch billing/a && cargo test && git commit"], false),
        (&["touch billing/a", "cargo test > billing/test.log 2>&1", "git commit"], false),
        (&["touch billing/a", "echo git commit; git commit --dry-run; cd /tmp && git commit"], false),
    ] {
        let agent = machine.agent();
        let denials: String = commands.iter().map(|command| agent.shell(command).denial).collect();
        assert_eq!(denials.contains("`cargo test` has not run"), is_denied, "{commands:?}");
    }
}

#[test]
fn a_required_command_holds_back_finishing_but_never_in_a_loop() {
    let machine = tested();
    let (agent, stop) = (machine.agent(), |agent: &Agent, again: bool| {
        agent.event("Stop", json!({ "stop_hook_active": again }))
    });
    Agent { subagent: Some("helper"), ..agent.clone() }.write("billing/a", "x");
    agent.start("compact");
    has(&stop(&agent, false).denial, &["About tested", "cargo test"]);
    has(&stop(&agent, true).notice, &["finished without running `cargo test`"]);
    agent.shell("cargo test");
    stop(&agent, false).silent();

    // A client that never says that it is trying again, and an agent that goes on editing.
    let stubborn = machine.agent();
    let held = (0..6)
        .filter(|_| !(stubborn.write("billing/a", "x"), stop(&stubborn, false)).1.denial.is_empty())
        .count();
    assert_eq!(held, 2);
    machine.ok(&["rule", "delete", "tested"]);
    stubborn.shell("git commit").silent();
}

#[test]
fn a_denied_call_owes_nothing_and_pays_nothing() {
    let machine = Machine::with(&[
        cents(),
        strict("tested", "/billing", json!({ "require_run": "cd web && npm run lint && ./check.sh" })),
    ]);
    let agent = machine.agent();
    agent.write("billing/a", "f64");
    agent.shell("git commit").silent();
    agent.write("billing/a", "i64");
    agent.shell("npm run lint; bash web/check.sh; echo f64 > billing/a");
    agent.shell("npm run lint");
    has(&agent.shell("git commit").denial, &["has not run"]);
    agent.shell("bash web/check.sh && git commit").passed();
}

#[test]
fn a_rule_can_be_tried_before_it_is_saved_and_a_bad_pattern_is_refused() {
    let machine = Machine::bare();
    let test = |arguments: &[&str]| machine.run(&[&["rule", "test"], arguments].concat(), "");
    let denied =
        test(&["--forbid", "f64", "--path", "billing", "--file", "billing/a.rs", "--new", "a\nx: f64"]);
    assert_eq!(denied.code, Some(1));
    has(&denied.stdout, &["billing/a.rs:2: error", "would be denied"]);
    has(
        &test(&["--forbid", "f64", "--file", "a", "--old", "f64", "--new", "f64\nb"]).ok(),
        &["would go through"],
    );
    has(&test(&["--protect", "--path", "web", "--command", "rm -r web"]).stdout, &["would be denied"]);
    assert!(machine.repo.join("web").exists() && !machine.state().exists());

    machine.ok(&["init"]);
    machine.import(&[with(rule("soft", "/"), json!({ "checks": [{ "forbid_command": "^make" }] }))]);
    has(&test(&["soft", "--command", "make"]).ok(), &["with a warning"]);
    for (pattern, cause) in
        [("(", "unclosed group"), ("(?<!a)b", "look-around"), ("(\\w{900}){900}", "too large")]
    {
        machine.run(&["rule", "add", "T", "--body", "b", "--forbid", pattern], "").fails(1, &[cause]);
    }
    assert_eq!(machine.listed(&["rule", "list"], "id"), ["soft"]);
}
