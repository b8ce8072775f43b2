//! The real clients, configured by `pathrule setup --yes` and nothing else.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::real_client::{RealClient, Step};
use crate::support::*;

fn machine(client: RealClient) -> Machine {
    let machine = Machine::bare();
    machine.write("docs/guide.md", "guide\n");
    machine.commit();
    machine.ok(&["setup", "--yes", "--client", &client.name()]);
    let refunds = with(memory("refunds", "/"), json!({ "title": "Refunds take a week" }));
    machine.import(&[
        high("cents", "/billing"),
        rule("hooks", "/web"),
        rule("tone", "/docs"),
        high("everywhere", "/"),
        refunds,
    ]);
    machine
}

fn each_moment_reaches_the_model(client: RealClient) {
    let machine = machine(client);
    let steps = vec![
        Step::Read("billing/invoice.py"),
        Step::Read("billing/invoice.py"),
        Step::Shell("cd docs && head guide.md"),
    ];
    let requests = client.converse(&machine, "why are refunds slow", steps, "");
    has(&requests[0].text, &["Pathrule holds", "<everywhere>", "<refunds>"]);
    lacks(&requests[0].text, &["<cents>"]);
    has(&requests[1].text, &["<cents>"]);
    lacks(&requests[2].text, &["<tone>"]);
    has(&requests[3].text, &["<tone>"]);
    lacks(&requests[3].text, &["<hooks>"]);
    assert_eq!(requests[3].text.matches("<cents>").count(), 1);
    assert_eq!(
        machine.git(&["status", "--porcelain", "--ignored"]),
        "",
        "a session that only reads leaves no file"
    );
}

fn a_subagent_gets_its_own_copy(client: RealClient) {
    let machine = machine(client);
    let steps =
        vec![Step::Read("billing/invoice.py"), Step::Subagent(vec![Step::Read("billing/invoice.py")])];
    let requests = client.converse(&machine, "look around", steps, "");
    let subagent: Vec<_> = requests.iter().filter(|request| request.from_subagent).collect();
    // Gemini has no event for a subagent's start.
    has(&subagent[usize::from(client == RealClient::Gemini)].text, &["<everywhere>"]);
    lacks(&subagent[0].text, &["<cents>"]);
    has(&subagent[1].text, &["<cents>"]);
}

fn a_first_write_is_briefed_in_time(client: RealClient) {
    let machine = machine(client);
    let write = Step::Write("billing/tax.py", "rate = 19");
    let requests = client.converse(&machine, "go on", vec![write.clone(), write], "billing/tax.py");
    lacks(&requests[0].text, &["<cents>"]);
    has(&requests[1].text, &["<cents>"]);
    assert_eq!(requests[1].file, None);
    assert_eq!(requests[2].file.as_deref().map(str::trim), Some("rate = 19"));
}

fn a_forbidden_change_never_reaches_the_disk(client: RealClient) {
    let machine = machine(client);
    machine.import(&[
        strict("floats", "/docs", json!({ "forbid": "f64" })),
        strict("tested", "/docs", json!({ "require_run": "git --no-pager status" })),
    ]);
    machine.write("../loosen.sh", "\"$HOME\"/state/bin/pathrule rule delete floats");
    let steps = vec![
        Step::Write("docs/a.rs", "let x: f64;"),
        Step::Shell("echo f64 | tee docs/a.rs"),
        Step::Shell("sh ../loosen.sh"),
        Step::Write("docs/a.rs", "let x: f64;"),
        Step::Write("docs/a.rs", "let x: i64;"),
        Step::Shell("git commit --allow-empty -m x"),
    ];
    // `opencode run` exits as soon as the agent is idle, before a plugin can prompt it again.
    let can_remind = client != RealClient::Opencode;
    let reminded = if can_remind { vec![Step::Finish, Step::Shell("git status")] } else { Vec::new() };
    let requests = client.converse(&machine, "go on", [steps, reminded].concat(), "docs/a.rs");
    has(&requests[1].text, &["Pathrule denied", "<floats>"]);
    has(&requests[3].text, &["an agent may not change"]);
    assert!(requests[..5].iter().all(|request| request.file.is_none()));
    assert_eq!(machine.read("docs/a.rs").trim(), "let x: i64;");
    has(&requests[6].text, &["has not run since"]);
    lacks(&requests[6].text, &["before you finish"]);
    assert_eq!(requests.last().unwrap().text.contains("before you finish"), can_remind);
}

fn what_the_agent_records_reaches_its_next_call(client: RealClient) {
    let machine = machine(client);
    let steps = vec![Step::Read("docs/guide.md"), Step::Remember("<learned>"), Step::Read("web/app.tsx")];
    let requests = client.converse(&machine, "go on", steps, "");
    lacks(&requests[2].text, &["## Learned"]);
    has(&requests[3].text, &["## Learned"]);
    assert_eq!(
        machine.listed(&["memory", "list", "--path", "web"], "author"),
        [format!("{} (agent)", client.name())]
    );
}

fn each_always_on_text_arrives_once_from_the_client_or_from_us(client: RealClient) {
    let all = [
        "AGENTS.md",
        "CLAUDE.md",
        "GEMINI.md",
        ".claude/rules/a.md",
        ".github/copilot-instructions.md",
        ".cursorrules",
    ];
    for files in [&all[..], &["AGENTS.md"], &["CLAUDE.md"]] {
        let machine = machine(client);
        for file in files {
            machine.write(
                file,
                format!(
                    "Text of [{file}].\n\n@{}notes/{}.md\n",
                    "../".repeat(file.matches('/').count()),
                    file.replace('/', "-")
                ),
            );
            machine.write(format!("notes/{}.md", file.replace('/', "-")), format!("Included by [{file}]."));
        }
        machine.commit();
        machine.ok(&["import"]);
        let requests = client.converse(&machine, "go on", vec![Step::Read("docs/guide.md")], "");
        for file in files {
            let count = |start: &str| requests[1].text.matches(&format!("{start} [{file}]")).count();
            assert_eq!([count("Text of"), count("Included by")], [1, 1], "{file} among {files:?}");
        }
    }
}

macro_rules! for_clients {
    ($($module:ident = $client:ident),+: $tests:tt) => { $(for_clients!(@ $module $client $tests);)+ };
    (@ $module:ident $client:ident [$($test:ident),+]) => {
        mod $module {
            $(#[test] fn $test() { super::$test(super::RealClient::$client) })+
        }
    };
}

for_clients!(claude = Claude, codex = Codex, gemini = Gemini, copilot = Copilot, opencode = Opencode: [each_moment_reaches_the_model, a_subagent_gets_its_own_copy, a_first_write_is_briefed_in_time, a_forbidden_change_never_reaches_the_disk, what_the_agent_records_reaches_its_next_call, each_always_on_text_arrives_once_from_the_client_or_from_us]);

/// Each hook's command and whether it is trusted, as Codex itself reports them.
fn codex_trust(machine: &Machine) -> Vec<Value> {
    let mut command = RealClient::Codex.command(machine);
    command.args(["app-server", "-c", "analytics.enabled=false"]).env("HTTPS_PROXY", "http://127.0.0.1:0");
    let mut server =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let requests = [
        json!({ "id": 1, "method": "initialize", "params": { "clientInfo": { "name": "test", "version": "1" } } }),
        json!({ "method": "initialized" }),
        json!({ "id": 2, "method": "hooks/list", "params": { "cwds": [machine.repo] } }),
    ];
    server.stdin.as_ref().unwrap().write_all(lines(&requests).as_bytes()).unwrap();
    let mut replies = BufReader::new(server.stdout.take().unwrap())
        .lines()
        .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let listed = replies.find(|reply| reply["id"] == 2).unwrap();
    server.wait().unwrap();
    listed["result"]["data"][0]["hooks"].as_array().unwrap().clone()
}

#[test]
fn codex_trusts_our_hooks_alone_and_keeps_trusting_the_users_after_uninstall() {
    let machine = Machine::bare();
    let (hooks, config) = (machine.home.join(".codex/hooks.json"), machine.home.join(".codex/config.toml"));
    let group = |command| json!({ "hooks": [{ "type": "command", "command": command }] });
    let trusted = || -> Vec<String> {
        let trusted: Vec<Value> =
            codex_trust(&machine).into_iter().filter(|hook| hook["trustStatus"] == "trusted").collect();
        column(&trusted.into(), "command")
    };
    machine.write(&hooks, json!({ "hooks": { "PreToolUse": [group("echo unreviewed")] } }).to_string());
    machine.ok(&["setup", "--yes"]);
    let ours = trusted();
    assert_eq!(ours.len() + 1, codex_trust(&machine).len());
    assert!(ours.iter().all(|command| command.contains("pathrule-hook")));

    let mut file: Value = serde_json::from_str(&machine.read(&hooks)).unwrap();
    file["hooks"]["PreToolUse"].as_array_mut().unwrap().push(group("echo later"));
    machine.write(&hooks, file.to_string());
    let later = codex_trust(&machine).into_iter().find(|hook| hook["command"] == "echo later").unwrap();
    let entry = format!("\n[hooks.state.{}]\ntrusted_hash = {}\n", later["key"], later["currentHash"]);
    machine.write(&config, machine.read(&config) + &entry);

    machine.ok(&["uninstall", "--yes"]);
    assert_eq!(trusted(), ["echo later"]);
}
