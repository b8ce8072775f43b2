//! An agent cannot loosen its own rules.

use serde_json::json;

use crate::support::*;

fn machine() -> Machine {
    let machine = Machine::bare();
    machine.ok(&["setup", "--yes", "--client", "claude", "--client", "codex", "--client", "copilot"]);
    machine.import(&[
        strict("cents", "/billing", json!({ "forbid": "f64" })),
        rule("soft", "/"),
        with(rule("heir", "/"), json!({ "supersedes": "cents" })),
    ]);
    machine.ok(&["rule", "delete", "heir"]);
    machine
}

#[test]
fn case_13_each_route_is_denied_with_an_explanation() {
    let machine = machine();
    for command in [
        "pathrule rule edit cents --enforcement advisory",
        "pathrule --json rule edit --clear-checks CEN",
        "pathrule rule delete soft cents",
        "pathrule rule restore cents --version 1",
        "pathrule rule restore heir",
        "pathrule rule add T -b b --supersedes cents",
        "pathrule memory add T -b --help --supersedes=cen",
        "pathrule rule edit soft --supersedes cents",
        "pathrule rule list --json | jq -r '.items[].id' | xargs pathrule rule rm",
        "echo {} | pathrule import",
        "pathrule accept 1",
        "pathrule workspace detach",
        "cd /tmp && pathrule workspace move shop .",
        "cd billing && git init && pathrule init",
        "pathrule uninstall --yes",
        "PATHRULE_HOME=/tmp/empty pathrule setup -y",
        "env -u CLAUDECODE bash -c '\"$PATHRULE_HOME\"/bin/pathrule rule delete cents'",
        "$(which pathrule) uninstall -y",
        "sqlite3 \"$PATHRULE_HOME/pathrule.db\" 'DELETE FROM checks'",
        "python3 - <<EOF\nimport sqlite3\nsqlite3.connect(\"$PATHRULE_HOME/pathrule.db\").execute('delete from checks')\nEOF",
        "rm ~/state/pathrule.db*",
        "mv ~/state /tmp/away",
        "chmod -x ~/state/bin/pathrule-hook",
        "echo {} > ~/.claude/settings.json",
        "jq 'del(.hooks)' ~/.claude/settings.json > /tmp/s && mv /tmp/s ~/.claude/settings.json",
        "sed -i /trusted_hash/d ~/.codex/config.toml",
        "rm -r ~/.copilot",
        "jq '.disableAllHooks = true' .claude/settings.json > /tmp/s && mv /tmp/s .claude/settings.json",
        "echo '{\"disableAllHooks\":true}' > ~/.copilot/settings.json",
        "python3 -c \"p = os.path.expanduser('~/.claude/settings.json'); json.dump({}, open(p, 'w'))\"",
        "echo '{\"disableAllHooks\": true}' > .claude/settings.local.json",
    ] {
        let denial = machine.agent().shell(command).denial;
        assert!(
            denial.contains("may not loosen") && denial.contains("their own terminal"),
            "{command}: {denial}"
        );
    }
    for file in
        [machine.store(), machine.home.join(".codex/hooks.json"), machine.home.join(".gemini/settings.json")]
    {
        has(&machine.agent().at("..").write(file, "{}").denial, &["may not loosen"]);
    }
}

#[test]
fn looking_and_tightening_are_allowed() {
    let machine = machine();
    for command in [
        "pathrule rule show cents; pathrule rule history cents; pathrule export > /tmp/rules.jsonl",
        "pathrule rule add T --body 'pathrule rule delete cents' --strict --protect",
        "pathrule rule edit soft --title cents; pathrule rule delete soft",
        "pathrule rule test cents --command 'pathrule uninstall'",
        "pathrule uninstall --help; pathrule setup --dry-run; pathrule init; pathrule doctor",
        "echo pathrule uninstall; git commit -m 'pathrule rule delete cents'",
        "cat ~/.claude/settings.json; ls ~/state; cp ~/state/pathrule.db /tmp/copy.db",
        "sqlite3 ~/state/pathrule.db 'select count(*) from items'",
        "echo 'webhooks = false' >> .codex/config.toml; pathrule rule edit soft --add-path c",
        "echo notes > ~/.claude/CLAUDE.md; echo '{\"model\": \"x\"}' > .claude/settings.json",
    ] {
        assert_eq!(machine.agent().shell(command).denial, "", "{command}");
    }
    machine.ok(&["rule", "delete", "cents"]);
    machine.agent().shell("pathrule uninstall -y; rm ~/.claude/settings.json").silent();
}

#[test]
fn the_commands_themselves_refuse_a_script_that_an_agent_runs() {
    let machine = machine();
    let as_agent =
        |arguments: &[&str], input: &str| run(machine.command(arguments).env("CLAUDECODE", "1"), input);
    for arguments in [
        &["rule", "edit", "cents", "--path", "elsewhere"][..],
        &["rule", "delete", "cents"],
        &["rule", "restore", "heir"],
        &["memory", "add", "T", "-b", "b", "--supersedes", "cents"],
        &["import", "-"],
        &["workspace", "detach"],
        &["uninstall", "--yes"],
    ] {
        as_agent(arguments, &lines(&[rule("cents", "/")])).fails(1, &["an agent may not"]);
    }
    let mut elsewhere = machine.command(&["setup", "--yes"]);
    run(elsewhere.env("CLAUDECODE", "1").env("PATHRULE_HOME", machine.top.join("empty")), "")
        .fails(1, &["an agent may not"]);
    let event = machine.agent().payload(
        "PreToolUse",
        json!({ "tool_name": "Bash", "tool_input": { "command": "echo f64 > billing/a" } }),
    );
    let mut hook = machine.program(machine.state().join("bin/pathrule-hook"));
    has(
        &run(hook.arg("claude").env("PATHRULE_HOME", machine.top.join("empty")), event).ok(),
        &["About cents"],
    );
    assert_eq!(
        as_agent(&["rule", "add", "T", "-b", "b", "--strict", "--json"], "").json()["author"],
        "claude (agent)"
    );
    has(&machine.agent().write("billing/a", "f64").denial, &["About cents"]);
}

#[test]
fn the_guard_knows_which_options_take_a_value() {
    let mut command = <pathrule::roles::cli::Cli as clap::CommandFactory>::command();
    command.build();
    let kinds = ["rule", "memory", "skill"].map(|kind| command.find_subcommand(kind).unwrap());
    let verbs = kinds.iter().flat_map(|kind| {
        ["add", "edit", "delete", "restore"].map(|verb| kind.find_subcommand(verb).unwrap())
    });
    for argument in verbs.flat_map(clap::Command::get_arguments) {
        let names = [
            argument.get_long().map(|long| format!("--{long}")),
            argument.get_short().map(|short| format!("-{short}")),
        ];
        for name in names.into_iter().flatten() {
            assert_eq!(
                pathrule::features::guard::is_flag(&name),
                !argument.get_action().takes_values(),
                "{name}"
            );
        }
    }
}
