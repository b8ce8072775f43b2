//! The hook exits with 0 and a valid reply, whatever its input and whatever the state of the store.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use serde_json::json;

use crate::support::agent::Reply;
use crate::support::*;

fn read_event(machine: &Machine) -> String {
    machine
        .agent()
        .payload("PreToolUse", json!({ "tool_name": "Read", "tool_input": { "file_path": "billing/a" } }))
}

#[test]
fn payloads_captured_from_the_real_clients_are_understood() {
    for client in ["claude", "codex"] {
        let machine = Machine::with(&[rule("src", "/src")]);
        let mut delivered = 0;
        for file in
            fs::read_dir(Path::new(PROJECT).join("tests/payloads").join(client)).unwrap().map(Result::unwrap)
        {
            let text = machine.read(file.path()).replace("/home/dev/shop", machine.repo.to_str().unwrap());
            let event = with(serde_json::from_str(&text).unwrap(), json!({ "session_id": file.path() }));
            let names_src = event["hook_event_name"] == "PreToolUse"
                && format!("{}{}", event["tool_input"], event["cwd"]).contains("src");
            assert_eq!(
                machine.hook(client, event.to_string()).passed().contains("<src>"),
                names_src,
                "{:?}",
                file.path()
            );
            delivered += usize::from(names_src);
        }
        assert!(delivered >= 6);
    }
}

#[test]
fn case_14_byte_order_marks_change_nothing() {
    let machine = Machine::with(&[rule("cents", "/billing")]);
    for marks in 0..3 {
        has(
            &machine.hook("claude", "\u{feff}".repeat(marks) + &read_event(&machine) + "\r\n").passed(),
            &["<cents>"],
        );
    }
}

#[test]
fn input_that_is_no_event_tells_the_user_and_blocks_nothing() {
    let machine = Machine::with(&[rule("cents", "/billing")]);
    let event = read_event(&machine);
    for input in [
        event[..event.len() / 2].into(),
        b"\xff\x00\xfe".to_vec(),
        b"[]".to_vec(),
        "[".repeat(1 << 20).into(),
        vec![b' '; 50 << 20],
    ] {
        let reply = machine.hook("claude", input);
        has(&reply.notice, &["applied no rules"]);
        assert_eq!(reply.denial, "");
    }
    for input in [
        "",
        "\n",
        "{}",
        r#"{"hook_event_name":"New"}"#,
        r#"{"hook_event_name":"PreToolUse","tool_name":7,"cwd":[]}"#,
    ] {
        machine.hook("claude", input).silent();
    }
    for arguments in [&["hook"][..], &["hook", "unknown"], &["hook", "--bad", "flags"]] {
        assert_eq!(machine.run(arguments, &event).ok(), "");
    }
}

#[test]
fn one_strange_field_does_not_cost_the_others() {
    let machine = Machine::with(&[rule("cents", "/billing")]);
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    for strange in
        [deep.as_str(), r#""half an emoji \ud83d""#, "1e999", &format!("\"{}\"", "x".repeat(6 << 20))]
    {
        let event = read_event(&machine)
            .replace("Read", "Write")
            .replace(r#""file_path""#, &format!(r#""content":{strange},"file_path""#));
        has(&machine.hook("claude", event).passed(), &["<cents>"]);
    }
}

#[test]
fn an_event_without_a_session_is_answered_but_never_held() {
    let machine = Machine::with(&[high("cents", "/billing")]);
    let event = json!({ "tool_name": "Write", "tool_input": { "file_path": "billing/a" } }).to_string();
    for _ in 0..2 {
        has(
            &Reply::parse(&machine.run(&["hook", "claude", "PreToolUse"], &event).ok()).passed(),
            &["<cents>"],
        );
    }
}

#[test]
fn case_21_a_stuck_writer_delays_no_answer_and_traps_no_write() {
    let machine = Machine::with(&[high("cents", "/billing")]);
    let (agent, stuck) = (machine.agent(), machine.sql());
    stuck.execute_batch("BEGIN EXCLUSIVE").unwrap();
    // Had it waited for the lock, its deadline would have left a notice and no rule.
    has(&agent.write("billing/a", "x").passed(), &["<cents>"]);
    drop(stuck);
    has(&agent.write("billing/a", "x").denial, &["<cents>"]);
}

#[test]
fn input_that_never_ends_meets_the_deadline() {
    let machine = Machine::new();
    let mut hook =
        machine.command(&["hook", "claude"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let _open = hook.stdin.take();
    let output = hook.wait_with_output().unwrap();
    assert!(output.status.success());
    has(&Reply::parse(&String::from_utf8(output.stdout).unwrap()).notice, &["ran out of time"]);
}

#[test]
fn a_corrupt_store_is_reported_and_left_as_it_is() {
    let machine = Machine::with(&[rule("cents", "/billing")]);
    let good = fs::read(machine.store()).unwrap();
    for bad in
        [vec![b'x'; 9000], good[..5000].to_vec(), [&good[..4096], &vec![7; good.len() - 4096]].concat()]
    {
        fs::write(machine.store(), &bad).unwrap();
        has(&machine.agent().read("billing/a").notice, &["applied no rules"]);
        machine.run(&["rule", "list"], "").fails(1, &["database"]);
        assert!(fs::read(machine.store()).unwrap() == bad);
    }
}

#[test]
fn a_disk_that_takes_no_more_breaks_no_agent_and_loses_nothing() {
    let machine = Machine::with(&[high("cents", "/billing")]);
    let limited = |arguments: &[&str], input: &str| {
        run(
            machine.program("sh").args(["-c", "ulimit -f 0; exec \"$@\"", "sh", BINARY]).args(arguments),
            input,
        )
    };
    let reply =
        Reply::parse(&limited(&["hook", "claude"], &read_event(&machine).replace("Read", "Write")).ok());
    has(&reply.context, &["<cents>"]);
    has(&reply.notice, &["could not record"]);
    limited(&["rule", "add", "T", "--body", "b"], "").fails(1, &["disk"]);
    assert_eq!(machine.listed(&["rule", "list"], "id"), ["cents"]);
}

#[test]
fn the_hook_opens_no_project_file_starts_no_process_and_uses_no_socket() {
    let machine = Machine::with(&[rule("cents", "/billing")]);
    let event = machine.agent().payload(
        "PreToolUse",
        json!({ "tool_name": "Bash", "tool_input": { "command": "cat $(echo billing/invoice.py)" } }),
    );
    let traced = run(
        machine.program("strace").args([
            "-f",
            "-e",
            "trace=/open,%network,%process",
            BINARY,
            "hook",
            "claude",
        ]),
        event,
    );
    has(&traced.stdout, &["<cents>"]);
    has(&traced.stderr, &["pathrule.db"]);
    lacks(&traced.stderr, &["/shop", "socket", "clone", "fork"]);
}
