//! `setup` and `uninstall`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::agent::Reply;
use crate::support::*;

const BOTH: &[&str] = &["setup", "--yes", "--client", "claude", "--client", "codex"];

fn files(machine: &Machine) -> [PathBuf; 3] {
    [".claude/settings.json", ".codex/hooks.json", ".codex/config.toml"].map(|name| machine.home.join(name))
}

fn parsed(machine: &Machine, path: &PathBuf) -> Value {
    serde_json::from_str(&machine.read(path)).unwrap()
}

#[test]
fn case_15_a_file_that_does_not_parse_stays_byte_identical_and_the_message_says_where() {
    for (file, text, place) in [
        (0, "{\n  \"model\": \"x\",\n}\n", "line 2"),
        (0, "{\"hooks\": []}", "`hooks` is not an object"),
        (0, "[]", "not an object"),
        (1, "{\n\"hooks\": {\n", "line "),
        (2, "model = \"x\"\n[broken\n", "line 2"),
        (2, "hooks = 1\n", "not a table"),
    ] {
        let machine = Machine::bare();
        let path = machine.write(&files(&machine)[file], text);
        machine.run(BOTH, "").fails(1, &[path.to_str().unwrap(), place, "Nothing was changed"]);
        assert_eq!(machine.read(&path), text);
        assert_eq!(fs::read_dir(&machine.home).unwrap().count(), 1);
    }
}

#[test]
fn case_16_install_then_uninstall_restores_the_original_bytes() {
    let hooks = r#"{"hooks":{"PreToolUse":[{"matcher":"Bash","hooks":[{"type":"command","command":"mine"}]}],"Stop":[]}}"#;
    for texts in [
        [
            "{\n\t// keep me\n\t\"z\": 1.50,\n\t\"a\":   [ ]\n}",
            hooks,
            "# top\nz  = 'x' # why\n\n[b]\nk = 1\n\n[a]\n# end",
        ],
        ["\u{feff}{\r\n    \"z\": \"\\u00e9\"\r\n}\r\n", "{}", "\u{feff}# top\r\nz = 1\r\n"],
        ["", "\n", "hooks = { state = { other = { trusted_hash = 'x' } } }\n"],
    ] {
        let machine = Machine::bare();
        let paths = files(&machine);
        paths.iter().zip(texts).for_each(|(path, text)| drop(machine.write(path, text)));
        machine.ok(BOTH);
        let installed = paths.clone().map(|path| machine.read(path));
        for ((before, after), ours) in
            texts.iter().zip(&installed).zip(["pathrule-hook", "pathrule-hook", "sha256:"])
        {
            has(after, &[ours]);
            let mut rest = after.chars();
            assert!(
                before.chars().all(|kept| rest.any(|found| found == kept)),
                "{before:?} did not survive in {after:?}"
            );
            assert_eq!(after.contains("\r\n"), before.contains("\r\n"));
        }
        has(&machine.ok(BOTH), &["already set up"]);
        assert_eq!(paths.clone().map(|path| machine.read(path)), installed);
        machine.ok(&["uninstall", "--yes"]);
        assert_eq!(paths.map(|path| machine.read(path)), texts);
    }
}

#[test]
fn case_17_the_command_runs_in_each_shell_from_a_home_with_a_space_and_survives_a_missing_binary() {
    let machine = Machine::bare();
    machine.ok(BOTH);
    machine.import(&[high("wide", "/")]);
    let call = |file: usize, shell: &str| {
        let settings = parsed(&machine, &files(&machine)[file]);
        let command = settings["hooks"]["SessionStart"][0]["hooks"][0]["command"].as_str().unwrap();
        let event = machine.agent().payload("SessionStart", json!({}));
        Reply::parse(
            &run(machine.program(shell).env_remove("PATHRULE_HOME").args(["-c", command]), event).ok(),
        )
    };
    let context = call(0, "sh").passed();
    has(&context, &["<wide>"]);
    has(&call(1, "bash").passed(), &["<wide>"]);

    let advised = context.split('`').find(|part| part.ends_with("show ID")).unwrap().replace("ID", "wide");
    has(&run(machine.program("sh").env_remove("PATHRULE_HOME").args(["-c", &advised]), "").ok(), &["<wide>"]);
    fs::remove_dir_all(machine.state().join("bin")).unwrap();
    call(0, "sh").silent();
}

#[test]
fn uninstall_keeps_later_edits_even_across_a_second_setup() {
    let machine = Machine::bare();
    let [settings, _, config] = files(&machine);
    machine.write(&settings, r#"{"hooks": {"PreCompact": []}}"#);
    machine.ok(BOTH);
    let mine = json!({ "type": "command", "command": "echo pathrule-hook" });
    let mut edited = parsed(&machine, &settings);
    edited["model"] = "later".into();
    edited["hooks"]["PreToolUse"][0]["hooks"].as_array_mut().unwrap().push(mine.clone());
    edited["hooks"]["SessionStart"][0]["hooks"][0]["command"] = "/old/home/bin/pathrule-hook claude".into();
    machine.write(&settings, edited.to_string());
    machine.write(&config, machine.read(&config) + "\n[later] # mine\n");

    machine.ok(BOTH);
    lacks(&machine.read(&settings), &["/old/home"]);
    machine.ok(&["uninstall", "--yes"]);
    assert_eq!(
        parsed(&machine, &settings),
        json!({ "hooks": { "PreCompact": [], "PreToolUse": [{ "hooks": [mine] }] }, "model": "later" })
    );
    assert_eq!(machine.read(&config).trim(), "[later] # mine");
}

#[test]
fn files_and_folders_that_setup_made_are_removed_and_knowledge_is_not() {
    let machine = Machine::bare();
    machine.ok(BOTH);
    machine.import(&[rule("kept", "/")]);
    assert_eq!(column(&machine.json(&["status"])["clients"], "set_up")[..2], ["true", "true"]);
    machine.ok(&["uninstall", "--yes"]);
    assert_eq!(fs::read_dir(&machine.home).unwrap().count(), 1);
    assert_eq!(machine.listed(&["rule", "list"], "id"), ["kept"]);
    has(&machine.ok(&["uninstall"]), &["nothing to remove"]);
}

#[test]
fn symlinks_and_permissions_survive() {
    let machine = Machine::bare();
    let (link, real) =
        (&files(&machine)[0], machine.write(machine.home.join("dotfiles/claude.json"), "{}\n"));
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(link.parent().unwrap()).unwrap();
    symlink("../dotfiles/claude.json", link).unwrap();
    for (command, is_installed) in [("setup", true), ("uninstall", false)] {
        machine.ok(&[command, "--yes"]);
        assert_eq!(machine.read(&real).contains("pathrule-hook"), is_installed);
        assert!(link.is_symlink());
        assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    }
}

#[test]
fn without_a_terminal_or_consent_the_plan_is_shown_and_nothing_changes() {
    let machine = Machine::bare();
    let ran = machine.run(&["setup", "--client", "codex"], "y\n");
    has(&ran.stdout, &["attach this folder", "hooks.json", "config.toml", "trust Pathrule's own hooks"]);
    ran.fails(2, &["--yes"]);
    has(&machine.ok(&["setup", "--client", "codex", "--dry-run"]), &["+trusted_hash"]);
    assert_eq!(fs::read_dir(&machine.home).unwrap().count(), 0);
}

#[test]
fn setup_says_when_a_client_will_ignore_the_hook() {
    for (file, text, cause) in [
        (0, "{ /* note */ }", "while it has comments"),
        (0, r#"{"disableAllHooks": true}"#, "disableAllHooks"),
        (1, r#"{"version": 1}"#, "top-level key"),
        (2, "[features]\nhooks = false\n", "features.hooks"),
    ] {
        let machine = Machine::bare();
        machine.write(&files(&machine)[file], text);
        has(&machine.run(BOTH, "").stderr, &[cause]);
        has(&machine.run(&["status"], "").stderr, &[cause]);
    }
}

#[test]
fn the_clients_own_variables_say_where_their_files_are() {
    let machine = Machine::bare();
    let (claude, codex) = (machine.top.join("a"), machine.top.join("b"));
    run(machine.command(BOTH).env("CLAUDE_CONFIG_DIR", &claude).env("CODEX_HOME", &codex), "").ok();
    has(&machine.read(claude.join("settings.json")), &["pathrule-hook"]);
    has(&machine.read(codex.join("config.toml")), &["/b/hooks.json:pre_tool_use:0:0"]);
}

#[test]
fn a_users_own_command_and_comment_beside_ours_survive() {
    let machine = Machine::bare();
    let [settings, hooks, config] = files(&machine);
    let group = |command| json!({ "matcher": "Bash", "hooks": [{ "type": "command", "command": command }] });
    machine.write(&settings, json!({ "hooks": { "PreToolUse": [group("pathrule-hook claude"), group("pathrule-hook claude; audit")] } }).to_string());
    machine.ok(BOTH);
    assert_eq!(column(&parsed(&machine, &settings)["hooks"]["PreToolUse"], "matcher"), ["Bash", "null"]);
    machine.write(&config, format!("# mine\n{}", machine.read(&config)));
    fs::remove_file(hooks).unwrap();
    machine.ok(&["uninstall", "--yes"]);
    assert_eq!(
        parsed(&machine, &settings),
        json!({ "hooks": { "PreToolUse": [group("pathrule-hook claude; audit")] } })
    );
    assert_eq!(machine.read(&config).trim(), "# mine");
}

#[test]
fn every_client_gets_the_server_and_loses_only_that() {
    let machine = Machine::bare();
    let theirs = "{\n  \"mcpServers\": { \"other\": { \"command\": \"x\" } }\n}\n";
    let files = [
        (".claude.json", theirs),
        (".codex/config.toml", "[mcp_servers.other]\ncommand = 'x'\n"),
        (".gemini/settings.json", theirs),
        (".copilot/mcp-config.json", theirs),
        (".config/Code/User/mcp.json", "{ \"servers\": {}, }"),
        (".config/opencode/opencode.jsonc", "{ // other\n \"theme\": \"x\", }"),
        (".cursor/mcp.json", theirs),
        (".codeium/windsurf/mcp_config.json", theirs),
    ]
    .map(|(name, text)| (machine.write(machine.home.join(name), text), text));
    machine.ok(&["setup", "--yes", "--client", "claude"]);
    machine.ok(&["setup", "--yes"]);
    files.iter().for_each(|(path, _)| has(&machine.read(path), &["state/bin/pathrule\"", "\"mcp\"]"]));
    assert_eq!(column(&machine.json(&["doctor"])["clients"], "has_mcp_server"), ["true"; 7]);
    has(&machine.ok(&["setup", "--yes"]), &["already set up"]);
    // Claude Code writes to this file all the time.
    machine.write(&files[0].0, machine.read(&files[0].0).replacen('{', "{\"starts\": 2,", 1));
    machine.ok(&["uninstall", "--yes"]);
    assert_eq!(
        parsed(&machine, &files[0].0),
        json!({ "starts": 2, "mcpServers": { "other": { "command": "x" } } })
    );
    files[1..].iter().for_each(|(path, text)| assert_eq!(machine.read(path), *text));

    let taken = machine.write(&files[6].0, theirs.replace("other", "pathrule"));
    has(&machine.run(&["setup", "--yes"], "").stderr, &["another MCP server has the name"]);
    machine.ok(&["uninstall", "--yes"]);
    assert_eq!(machine.read(taken), theirs.replace("other", "pathrule"));
}
