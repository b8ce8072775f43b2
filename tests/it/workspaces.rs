//! Which workspace a path belongs to.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::*;

fn machine() -> Machine {
    let machine = Machine::with(&[rule("cents", "/billing")]);
    machine.commit();
    machine
}

#[test]
fn subfolders_symlinks_and_dots_all_resolve() {
    let machine = machine();
    symlink(&machine.repo, machine.top.join("link")).unwrap();
    symlink("../billing", machine.repo.join("web/money")).unwrap();
    symlink("billing/unborn.py", machine.repo.join("dangling")).unwrap();
    symlink("loop", machine.repo.join("loop")).unwrap();
    for path in [
        "web/../billing/a",
        "./billing//new/deep/a",
        "../link/billing/a",
        "web/money/a",
        "web/money/../billing/a",
        "dangling",
    ] {
        has(&machine.agent().read(path).passed(), &["<cents>"]);
    }
    has(&machine.agent().at("../link/web").shell("cat ../billing/invoice.py").passed(), &["<cents>"]);
    has(&machine.agent().at("..").read("shop/billing/a").passed(), &["<cents>"]);
    for path in ["billing/../web/a", "billing/../../billing/a", "../shop-old/billing/a", "loop/a"] {
        machine.agent().read(path).silent();
    }
}

#[test]
fn a_rule_on_a_link_that_leaves_the_workspace_still_applies() {
    let machine = Machine::new();
    machine.write("../elsewhere/a.rs", "");
    symlink("../elsewhere", machine.repo.join("vendor")).unwrap();
    machine.ok(&["rule", "add", "T", "--body", "<vendor>", "--path", "vendor"]);
    has(&machine.agent().read("vendor/a.rs").passed(), &["<vendor>"]);
}

#[test]
fn a_folder_that_is_not_attached_gets_nothing() {
    let machine = Machine::with(&[high("wide", "/"), rule("cents", "/billing")]);
    machine.write("../other/billing/a", "");
    let agent = machine.agent().at("../other");
    agent.start("startup").silent();
    agent.prompt("cents in billing/a").silent();
    agent.write("billing/a", "x").silent();
    assert_eq!(machine.count("ledgers") + machine.count("activity"), 0);

    let fresh = Machine::bare();
    fresh.agent().start("startup").silent();
    assert!(!fresh.state().exists());
}

#[test]
fn case_28_worktrees_share_knowledge_which_survives_their_removal() {
    let machine = machine();
    for (name, place) in [("beside", "../beside"), ("inside", ".claude/worktrees/inside")] {
        machine.git(&["worktree", "add", "-q", place]);
        has(&machine.agent().at(place).read("billing/invoice.py").passed(), &["<cents>"]);
        has(&machine.run_in(place, &["init"]).ok(), &["shop is already attached"]);
        machine.run_in(format!("{place}/web"), &["memory", "add", name, "--body", name, "--path", "."]).ok();
        machine.git(&["worktree", "remove", place]);
        has(&machine.agent().read("web/app.tsx").passed(), &[name]);
    }
    assert_eq!(machine.listed(&["workspace", "list"], "root").len(), 1);
}

#[test]
fn worktrees_of_a_bare_repository_are_one_workspace() {
    let machine = machine();
    machine.git(&["clone", "-q", "--bare", ".", "../bare.git"]);
    for name in ["../one", "../two"] {
        machine.git(&["-C", "../bare.git", "worktree", "add", "-q", name]);
    }
    machine.run_in("../one", &["init"]).ok();
    machine.run_in("../one", &["rule", "add", "T", "--body", "<shared>", "--path", "billing"]).ok();
    let context = machine.agent().at("../two").read("billing/a").passed();
    has(&context, &["<shared>"]);
    lacks(&context, &["<cents>"]);
}

#[test]
fn a_submodule_is_a_subfolder_and_an_attached_repository_within_is_its_own() {
    let machine = machine();
    machine.git(&["submodule", "add", "-q", machine.repo.to_str().unwrap(), "billing/module"]);
    machine.git(&["init", "-q", "billing/own"]);
    has(&machine.run_in("billing/module", &["init"]).ok(), &["already attached"]);
    has(&machine.agent().read("billing/module/web/a").passed(), &["<cents>"]);
    has(&machine.run_in("billing/own", &["init"]).ok(), &["Attached"]);
    machine.agent().read("billing/own/a").silent();
}

#[test]
fn detaching_and_moving_keep_the_items() {
    let mut machine = machine();
    machine.ok(&["workspace", "detach"]);
    machine.agent().read("billing/a").silent();
    machine.run(&["rule", "list"], "").fails(1, &["not attached"]);
    has(&machine.run_in("web", &["init"]).ok(), &["again, with its items"]);

    let old = std::mem::replace(&mut machine.repo, machine.top.join("renamed"));
    fs::rename(&old, &machine.repo).unwrap();
    assert_eq!(machine.listed(&["workspace", "list"], "status"), ["missing"]);
    has(&machine.run(&["init"], "").stderr, &["pathrule workspace move"]);
    machine.import(&[rule("since", "/web")]);
    machine.ok(&["workspace", "move", "../shop"]);
    assert_eq!(machine.listed(&["search", "cents since web"], "id"), ["cents", "since"]);
    has(&machine.agent().read("billing/a").passed(), &["<cents>"]);
    assert_eq!(machine.listed(&["workspace", "list"], "status"), ["attached"]);
}

#[test]
fn case_20_the_project_stays_clean_and_the_home_is_private() {
    let machine = machine();
    machine.ok(&["setup", "--yes", "--client", "claude", "--client", "codex"]);
    let agent = machine.agent();
    agent.start("startup");
    agent.read("billing/invoice.py");
    assert_eq!(machine.git(&["status", "--porcelain", "--ignored"]), "");
    let mode = |path: std::path::PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(machine.state()), mode(machine.store())], [0o700, 0o600]);
    machine.git(&["init", "-q", machine.home.to_str().unwrap()]);
    machine.run_in(&machine.home, &["init"]).fails(1, &["is not a project"]);
}
