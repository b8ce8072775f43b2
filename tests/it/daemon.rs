//! The daemon's life, and what happens without it.

use std::fs;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::support::*;

fn machine() -> Machine {
    let machine = Machine::with(&[
        with(memory("cents", "/"), json!({ "title": "Money", "body": "<cents> Use integers." })),
        with(memory("thumbs", "/"), json!({ "title": "Photo", "body": "<thumbs> Resize first." })),
    ]);
    machine.enable_tiny_model();
    machine
}

fn process(machine: &Machine) -> String {
    machine.json(&["daemon", "status"])["pid"].to_string()
}

fn signal(machine: &Machine, name: &str, process: &str) {
    run(machine.program("sh").args(["-c", &format!("kill -{name} {process}")]), "").ok();
}

fn is_running(process: &str) -> bool {
    fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

fn is_caught_up(machine: &Machine) -> bool {
    machine.json(&["semantic", "status"])["pending"] == 0
}

#[test]
fn every_interface_ranks_by_meaning_and_explains_each_part() {
    let machine = machine();
    let context = machine.agent().prompt("currency handling").passed();
    has(&context, &["<cents>"]);
    lacks(&context, &["<thumbs>"]);
    machine.agent().prompt("zebra stripes").silent();
    assert_eq!(machine.listed(&["search", "cash"], "id"), ["cents"]);
    assert_eq!(machine.listed(&["search", "cash", "--kind", "rule"], "id"), [""; 0]);
    let mut mcp = machine.mcp();
    assert_eq!(column(&mcp.call("search", json!({ "query": "image" }))["items"], "id"), ["thumbs"]);
    has(&mcp.text("get_context", json!({ "user_intent": "currency handling" })), &["<cents>"]);
    let scores = &machine.json(&["explain", "--prompt", "currency integers"])["items"][0]["scores"];
    assert!(scores["meaning"].as_f64() > Some(0.9) && scores["words"].as_f64() > Some(0.0), "{scores}");

    machine.ok(&["semantic", "disable"]);
    machine.agent().prompt("currency handling").silent();
    assert_eq!(machine.run(&["daemon", "status"], "").code, Some(1));
}

#[test]
fn only_changed_text_is_embedded_again_and_removed_items_leave_at_once() {
    let machine = machine();
    machine.ok(&["daemon", "stop"]);
    machine.ok(&["memory", "edit", "cents", "--path", "billing"]);
    machine.ok(&["memory", "edit", "thumbs", "--title", "Cash"]);
    eventually(|| is_caught_up(&machine));
    assert_eq!(machine.json(&["semantic", "status"])["embedded_since_start"], 1);
    assert_eq!(machine.listed(&["search", "currency"], "id").len(), 2);
    machine.ok(&["memory", "delete", "cents"]);
    machine.import(&[with(memory("heir", "/"), json!({ "supersedes": "thumbs" }))]);
    assert_eq!(machine.listed(&["search", "currency"], "id"), [""; 0]);
}

#[test]
fn it_notices_a_write_by_itself_and_then_sleeps() {
    let machine = machine();
    let process = process(&machine);
    let store = pathrule::store::Store::open(&machine.store()).unwrap();
    let author = pathrule::store::Author {
        name: "test".to_owned(),
        now: jiff::Timestamp::now(),
        is_agent: false,
        allows_secrets: false,
    };
    let content =
        pathrule::core::knowledge::Content::new(pathrule::core::knowledge::Kind::Memory, "River", "b");
    let switches = || -> String {
        let threads = fs::read_dir(format!("/proc/{process}/task")).unwrap().flatten();
        let statuses: String =
            threads.filter_map(|thread| fs::read_to_string(thread.path().join("status")).ok()).collect();
        statuses.lines().filter(|line| line.contains("ctxt_switches")).collect()
    };
    let sleeps = || {
        let before = switches();
        std::thread::sleep(Duration::from_millis(1_200));
        before == switches()
    };
    eventually(sleeps);
    store.write(store.workspaces().unwrap()[0].num, &author, |writer| writer.create(None, content)).unwrap();
    eventually(|| machine.count("vectors") == 3);
    eventually(sleeps);
}

#[test]
fn case_21_a_killed_or_frozen_daemon_leaves_words_and_strict_rules_working_and_the_user_is_told_once() {
    for (name, cause) in [("KILL", "is not running"), ("STOP", "does not answer")] {
        let machine = machine();
        machine.import(&[strict("floats", "/", json!({ "forbid": "f64" }))]);
        let old = process(&machine);
        signal(&machine, name, &old);
        eventually(|| machine.run(&["daemon", "status"], "").code == Some(1));
        let reply = machine.agent().prompt("money as integers");
        has(&reply.context, &["<cents>"]);
        has(&reply.notice, &["by words alone", cause]);
        has(&machine.agent().prompt("money as integers").passed(), &["<cents>"]);
        has(&machine.agent().write("a", "f64").denial, &["About floats"]);
        has(&machine.run(&["doctor"], "").stdout, &[cause, "pathrule daemon start"]);
        machine.ok(&["daemon", "start"]);
        assert!(!is_running(&old));
        assert_eq!(machine.listed(&["search", "cash"], "id"), ["cents"]);
    }
}

#[test]
fn the_mcp_server_and_the_commands_bring_it_back_and_the_hook_never_does() {
    let machine = machine();
    machine.ok(&["daemon", "stop"]);
    machine.agent().prompt("currency handling");
    assert_eq!(machine.run(&["daemon", "status"], "").code, Some(1));
    drop(machine.mcp());
    machine.ok(&["daemon", "status"]);
    machine.ok(&["daemon", "stop"]);
    let started: Vec<String> = std::thread::scope(|scope| {
        let starts: Vec<_> =
            (0..6).map(|_| scope.spawn(|| machine.json(&["daemon", "start"])["pid"].to_string())).collect();
        starts.into_iter().map(|start| start.join().unwrap()).collect()
    });
    assert_eq!(started, vec![process(&machine); 6]);
    has(&machine.ok(&["daemon"]), &["Another daemon"]);
}

#[test]
fn a_newer_binary_replaces_it_and_an_older_one_does_not() {
    let machine = machine();
    let (first, newer) = (process(&machine), machine.top.join("newer"));
    run(machine.program("cp").arg(BINARY).arg(&newer), "").ok();
    fs::File::open(&newer).unwrap().set_modified(SystemTime::now() + Duration::from_secs(60)).unwrap();
    run(machine.program(&newer).args(["search", "cash"]), "").ok();
    let second = process(&machine);
    machine.ok(&["daemon", "start"]);
    assert!(first != second && second == process(&machine));
}

#[test]
fn it_ends_when_idle_unless_it_is_needed_and_with_its_home() {
    let (needed, idle) = (machine(), Machine::new());
    let (stays, goes) = (process(&needed), idle.json(&["daemon", "start"])["pid"].to_string());
    eventually(|| !is_running(&goes));
    assert!(is_running(&stays));
    fs::remove_dir_all(needed.state()).unwrap();
    eventually(|| !is_running(&stays));
}

#[test]
fn a_home_with_a_long_path_has_a_private_socket() {
    let machine = Machine::bare();
    let home = machine.top.join("long".repeat(40));
    let in_home = |arguments: &[&str]| run(machine.command(arguments).env("PATHRULE_HOME", &home), "").ok();
    in_home(&["init"]);
    in_home(&["daemon", "start"]);
    assert_eq!(run(machine.program("stat").args(["-c", "%a"]).arg(home.join("run")), "").ok(), "700\n");
    has(&in_home(&["daemon", "stop"]), &["Stopped"]);
}

#[test]
fn a_damaged_model_leaves_words_working_and_doctor_says_why() {
    let machine = machine();
    machine.ok(&["daemon", "stop"]);
    let mut weights = fs::read(machine.top.join("model/model.safetensors")).unwrap();
    *weights.last_mut().unwrap() ^= 1;
    machine.write("../model/model.safetensors", &weights);
    let ran = machine.run(&["search", "integers"], "");
    has(&ran.stderr, &["by words alone", "damaged"]);
    has(&ran.ok(), &["cents"]);
    has(&machine.run(&["doctor"], "").stdout, &["damaged", "semantic enable"]);
    machine.write("../model/model.safetensors", &weights[..900]);
    machine.run(&["semantic", "enable"], "").fails(1, &["cut short"]);
    machine.enable_tiny_model();
    has(&machine.agent().prompt("currency handling").passed(), &["<cents>"]);
}

#[test]
fn setup_downloads_nothing_and_adds_no_service_unless_asked() {
    let machine = Machine::bare();
    let unit = machine.home.join(".config/systemd/user/pathrule.service");
    has(
        &machine.run(&["setup", "--yes"], "").stderr,
        &["semantic enable", "all-MiniLM-L6-v2 (92 MB) from https://huggingface.co"],
    );
    assert!(!unit.exists() && !machine.state().join("models").exists());
    machine.ok(&["setup", "--yes", "--service"]);
    has(&machine.read(&unit), &["it's home/state/bin/pathrule\" daemon"]);
    machine.ok(&["daemon", "start"]);
    machine.ok(&["uninstall", "--yes"]);
    assert!(!unit.exists());
    assert_eq!(machine.run(&["daemon", "status"], "").code, Some(1));
}

#[test]
fn a_superseded_item_does_not_bring_others_and_a_named_path_brings_its_own() {
    let machine = machine();
    machine.import(&[with(memory("heir", "/billing"), json!({ "supersedes": "thumbs" }))]);
    eventually(|| is_caught_up(&machine));
    machine.agent().prompt("image handling").silent();
    has(&machine.agent().prompt("currency integers in billing/invoice.py").passed(), &["<cents>", "<heir>"]);
}

#[test]
fn a_daemon_that_is_dead_frozen_or_without_its_socket_is_replaced_by_the_next_call() {
    let machine = machine();
    let mut mcp = machine.mcp();
    for harm in ["KILL", "STOP", ""] {
        let old = process(&machine);
        match harm {
            "" => fs::remove_file(machine.state().join("run/daemon.sock")).unwrap(),
            _ => signal(&machine, harm, &old),
        }
        assert_eq!(
            column(&mcp.call("search", json!({ "query": "image" }))["items"], "id"),
            ["thumbs"],
            "{harm}"
        );
        eventually(|| !is_running(&old));
    }
}

#[test]
fn the_daemon_keeps_no_pipe_of_the_command_that_started_it() {
    let machine = machine();
    machine.ok(&["daemon", "stop"]);
    run(machine.program("timeout").args(["20", "sh", "-c", "\"$0\" search cash 3>&1 | cat", BINARY]), "")
        .ok();
}

#[test]
fn a_model_that_changes_under_the_daemon_is_reported_and_taken_up_again_when_mended() {
    let machine = machine();
    let weights = std::path::Path::new(machine.json(&["semantic", "status"])["folder"].as_str().unwrap())
        .join("model.safetensors");
    let sound = fs::read(&weights).unwrap();
    fs::write(&weights, &sound[..sound.len() / 2]).unwrap();
    has(&machine.run(&["doctor"], "").stdout, &["words alone", "model"]);
    machine.import(&[with(memory("notes", "/"), json!({ "title": "Cash" }))]);
    fs::write(&weights, sound).unwrap();
    eventually(|| is_caught_up(&machine));
    assert_eq!(machine.listed(&["search", "currency"], "id").len(), 2);

    machine.ok(&["semantic", "disable"]);
    assert_eq!(machine.json(&["semantic", "enable"])["folder"], json!(weights.parent()));
}
