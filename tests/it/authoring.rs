//! Writing items from the command line.

use serde_json::json;

use crate::support::*;

#[test]
fn every_edit_is_a_version_with_a_parent_and_can_be_gone_back_to() {
    let machine = Machine::new();
    let added = machine.json(&[
        "rule",
        "add",
        "Cents",
        "--body",
        "one\nsame",
        "--path",
        "billing",
        "--priority",
        "HIGH",
    ]);
    let id = &added["id"].as_str().unwrap()[..5];
    machine.ok(&["rule", "edit", id, "--body", "two\nsame", "--add-path", "*.sql"]);
    has(&machine.ok(&["rule", "edit", id, "--title", "Cents"]), &["Nothing changed"]);
    in_order(
        &machine.ok(&["rule", "history", id]),
        &["Version 2", "+paths:       /billing, **/*.sql", "-one", "+two", " same", "Version 1"],
    );

    let restored = machine.json(&["rule", "restore", id, "--version", "1"]);
    assert_eq!(
        (&restored["body"], &restored["paths"], &restored["priority"]),
        (&json!("one\nsame"), &json!(["/billing"]), &json!("high"))
    );
    let history = &machine.json(&["rule", "history", id])["items"];
    assert_eq!(column(history, "change"), ["restored", "edited", "created"]);
    assert_eq!(column(history, "parent_version_id")[..2], column(history, "version_id")[1..]);
    has(&machine.ok(&["show", id, "--version", "2"]), &["two"]);
    machine.run(&["rule", "restore", id, "--version", "9"], "").fails(1, &["its versions are 1 to 3"]);
}

#[test]
fn a_delete_leaves_routing_at_once_and_is_restorable_for_thirty_days() {
    let machine = Machine::with(&[rule("cents", "/billing")]);
    let age = |days: i64| {
        machine.sql().execute("UPDATE items SET deleted_at = deleted_at - ?", [days * 86_400_000]).unwrap()
    };
    machine.ok(&["rule", "delete", "cents"]);
    machine.agent().read("billing/a").silent();
    machine.agent().prompt("cents").silent();
    machine.run(&["rule", "edit", "cents", "--body", "x"], "").fails(1, &["pathrule rule restore cents"]);
    assert_eq!(machine.listed(&["rule", "list", "--deleted"], "id"), ["cents"]);
    age(29);
    machine.ok(&["rule", "restore", "cents"]);
    has(&machine.agent().read("billing/a").passed(), &["<cents>"]);

    machine.ok(&["rule", "delete", "cents"]);
    age(31);
    machine.run(&["rule", "restore", "cents"], "").fails(1, &["more than 30 days ago"]);
    machine.ok(&["memory", "add", "Other", "--body", "x"]);
    assert_eq!(machine.count("versions WHERE content LIKE '%cents%'"), 0);
    lacks(&String::from_utf8_lossy(&std::fs::read(machine.store()).unwrap()), &["<cents>"]);
    has(&machine.ok(&["activity"]), &["deleted for good"]);
    assert_eq!(machine.import(&[rule("cents", "/billing")])["added"], 1);
}

#[test]
fn a_chain_of_replacements_leaves_only_its_live_end_in_routing() {
    let replacing = |name, old: &str| with(memory(name, "/billing"), json!({ "supersedes": old }));
    let machine = Machine::with(&[replacing("c", "b"), replacing("b", "a"), memory("a", "/billing")]);
    let active = || machine.listed(&["explain", "billing"], "id");
    assert_eq!(active(), ["c"]);
    machine.run(&["memory", "edit", "a", "--supersedes", "c"], "").fails(1, &["would supersede itself"]);
    machine.run(&["memory", "edit", "a", "--supersedes", "a"], "").fails(1, &["would supersede itself"]);
    machine.ok(&["memory", "delete", "b"]);
    assert_eq!(active(), ["c"]);
    has(&machine.ok(&["export"]), &[r#""supersedes":"a""#]);
    has(&machine.run(&["memory", "delete", "c"], "").stderr, &["applies again"]);
    assert_eq!(active(), ["a"]);
    machine.ok(&["memory", "restore", "c"]);
    machine.ok(&["memory", "edit", "c", "--no-supersedes"]);
    assert_eq!(active(), ["c", "a"]);
}

#[test]
fn the_body_is_the_same_from_a_flag_a_file_stdin_or_an_editor() {
    let machine = Machine::new();
    let utf16: Vec<u8> = "\u{feff}- é\r\n- b\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    machine.write("notepad.md", "\u{feff}\r\n- é\r\n- b\r\n\r\n");
    machine.write("powershell.md", utf16);
    machine.ok(&["memory", "add", "flag", "--body", "- é\n- b"]);
    machine.ok(&["memory", "add", "bom", "--body-file", "notepad.md"]);
    machine.ok(&["memory", "add", "utf16", "--body-file", "powershell.md"]);
    machine.run(&["memory", "add", "--title", "stdin"], "- é\n- b\n").ok();
    run(
        machine.command(&["memory", "add", "editor", "--editor"]).env("EDITOR", "printf -- '- é\\n- b' >>"),
        "",
    )
    .ok();
    assert_eq!(machine.listed(&["memory", "list"], "body"), ["- é\n- b"; 5]);
    machine.run(&["memory", "add", "none"], "").fails(2, &["the body is missing"]);
    machine.run(&["memory", "add", "latin"], b"caf\xe9").fails(1, &["not UTF-8"]);
    machine.run(&["memory", "add", "huge"], "x".repeat((1 << 20) + 1)).fails(1, &["the limit is 1048576"]);
}

#[test]
fn an_editor_cannot_overwrite_a_change_made_meanwhile_and_its_text_is_kept() {
    let machine = Machine::with(&[memory("a", "/")]);
    let editor = format!("'{BINARY}' memory edit a --body theirs; echo mine >>");
    let ran = run(machine.command(&["memory", "edit", "a", "--editor"]).env("VISUAL", editor), "");
    has(&machine.read(ran.stderr.trim().rsplit("kept in ").next().unwrap()), &["mine"]);
    ran.fails(1, &["while your editor was open"]);
    assert_eq!(machine.json(&["show", "a"])["body"], "theirs");
}

#[test]
fn paths_typed_in_a_subfolder_mean_what_the_user_meant() {
    let machine = Machine::new();
    std::os::unix::fs::symlink("billing", machine.repo.join("money")).unwrap();
    let (full, full_glob) =
        (format!("{}/web", machine.repo.display()), format!("{}/web/*.tsx", machine.repo.display()));
    for (typed, stored) in [
        (".", "/billing"),
        ("invoice.py", "/billing/invoice.py"),
        ("../web/", "/web"),
        ("/web", "/web"),
        ("/", "/"),
        ("/lib/new", "/lib/new"),
        ("*.py", "/billing/**/*.py"),
        ("/**/*.py", "**/*.py"),
        ("../../shop/web", "/web"),
        ("/money/invoice.py", "/billing/invoice.py"),
        (&full, "/web"),
        (&full_glob, "/web/*.tsx"),
    ] {
        let added =
            machine.run_in("billing", &["rule", "add", "T", "--body", "b", "--path", typed, "--json"]).json();
        assert_eq!(added["paths"], json!([stored]), "{typed}");
    }
    for outside in ["../..", "/etc/passwd"] {
        machine
            .run_in("billing", &["rule", "add", "T", "--body", "b", "--path", outside])
            .fails(1, &["outside the workspace"]);
    }
    has(
        &machine.run_in("billing", &["rule", "add", "T", "-b", "b", "-p", "web"]).stderr,
        &["/billing/web does not exist", "meant /web"],
    );
}

#[test]
fn an_id_prefix_must_name_one_item_of_that_kind() {
    let machine = Machine::with(&[rule("ab", "/"), rule("abc", "/"), rule("abd", "/"), memory("m", "/")]);
    assert_eq!(machine.json(&["rule", "show", "ab"])["id"], "ab");
    machine.run(&["rule", "show", "a"], "").fails(1, &["more than one", "About abd"]);
    machine.run(&["rule", "delete", "abc", "m"], "").fails(1, &["is a memory"]);
    machine.run(&["show", "%"], "").fails(1, &["no item"]);
    assert_eq!(machine.listed(&["rule", "list"], "id").len(), 3);
}

#[test]
fn users_text_cannot_drive_the_terminal_and_tables_align() {
    let titled = |name, title: &str| {
        with(memory(name, "/x"), json!({ "title": title, "body": "\u{1b}]0;title\u{7}" }))
    };
    let machine = Machine::with(&[titled("a", "請求書"), titled("b", "\u{1b}[2J")]);
    for command in
        [&["memory", "list"][..], &["show", "b"], &["tree"], &["memory", "history", "b"], &["explain", "x"]]
    {
        lacks(&machine.ok(command), &["\u{1b}", "\u{7}"]);
    }
    assert_eq!(
        machine.ok(&["memory", "list"]),
        "ID  KIND    TITLE      PATHS\na   memory  請求書     /x\nb   memory  \\u{1b}[2J  /x\n"
    );
    has(&run(machine.command(&["memory", "list"]).env("CLICOLOR_FORCE", "1"), "").ok(), &["\u{1b}[33ma"]);
}

#[test]
fn a_store_from_a_newer_release_is_refused_and_not_changed() {
    let machine = Machine::with(&[rule("cents", "/billing")]);
    machine.sql().pragma_update(None, "user_version", 999).unwrap();
    let before = std::fs::read(machine.store()).unwrap();
    for command in
        [&["init"][..], &["rule", "list"], &["rule", "add", "T", "-b", "b"], &["status"], &["setup", "--yes"]]
    {
        machine.run(command, "").fails(1, &["newer release"]);
    }
    has(&machine.agent().read("billing/a").notice, &["newer release"]);
    assert!(before == std::fs::read(machine.store()).unwrap());
}

#[test]
fn completions_and_exit_codes() {
    let machine = Machine::bare();
    for shell in ["bash", "zsh", "fish"] {
        has(&machine.ok(&["completions", shell]), &["supersedes"]);
    }
    machine.run(&["rule", "add", "T", "--priority", "urgent"], "").fails(2, &["high, medium, low"]);
    machine.run(&["rule", "list"], "").fails(1, &["pathrule init"]);
    assert_eq!(machine.json(&["status"])["workspace"], json!(null));
    assert!(!machine.state().exists());
}

#[test]
fn a_replacement_takes_over_the_settings_and_a_personal_one_never_hides_a_team_rule() {
    let settings = json!({ "enforcement": "strict", "checks": [{ "protect": true }], "personal": true });
    let machine = Machine::with(&[with(high("old", "/billing"), settings.clone())]);
    let new = machine.json(&["rule", "add", "New", "--body", "b", "--supersedes", "old"]);
    assert_eq!(with(with(new.clone(), settings), json!({ "priority": "high", "paths": ["/billing"] })), new);
    machine
        .run(&["rule", "edit", "old", "--no-personal"], "")
        .fails(1, &["cannot supersede the team's rule"]);
}

#[test]
fn a_numbered_id_is_not_the_start_of_another() {
    let machine = Machine::with(&[rule("sec-12", "/")]);
    machine.run(&["rule", "delete", "sec-1"], "").fails(1, &["no rule"]);
    assert_eq!(machine.json(&["show", "sec"])["id"], "sec-12");
}
