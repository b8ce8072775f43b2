//! Teammates' machines, kept in step through a real server.

use serde_json::json;

use crate::support::relay::Fault;
use crate::support::team::*;
use crate::support::*;

fn body(user: &User, id: &str) -> String {
    user.json(&["show", id])["body"].as_str().unwrap().to_owned()
}

#[test]
fn a_rule_that_one_writes_is_delivered_and_enforced_for_the_other_across_two_servers() {
    let server = Server::start();
    let (owner, twin) = (server.founder("owner", "acme"), server.twin());
    owner.ok(&["init"]);
    owner.import(&[
        memory("ledger", "/billing"),
        with(memory("diary", "/billing"), json!({ "personal": true })),
    ]);
    owner.agent().read("billing/before.py").passed();
    lacks(&owner.relay.state().bodies, &["<ledger>"]);
    has(&owner.ok(&["workspace", "share"]), &["acme/shop", "1 change sent"]);

    let mate = server.invite(&owner, "mate", "member");
    mate.relay.state().target.clone_from(&twin.url);
    has(&mate.login(), &["acme/shop", "pathrule workspace join"]);
    mate.ok(&["workspace", "join"]);
    owner.import(&[strict("cents", "/billing", json!({ "forbid": "float" }))]);
    // Only the hook runs on this machine now, so it is the daemons that carry the rule.
    eventually(|| mate.agent().read("billing/invoice.py").context.contains("<cents>"));
    has(&mate.agent().shell("echo float >> billing/invoice.py # whisper").denial, &["About cents"]);
    has(&mate.json(&["show", "cents"])["author"].to_string(), &["<owner@example.com>"]);

    owner.agent().prompt("what about the ledger and the diary, whisper").passed();
    owner.sync();
    mate.sync();
    let trail =
        server.api(&owner.token(), "GET", &format!("{}/activity", owner.workspace()), json!(null), "").text;
    has(&owner.ok(&["activity", "--team"]), &["mate@example.com", "About cents"]);
    has(&trail, &["\"denied\"", "mate@example.com", "/billing/invoice.py", "\"prompt\""]);
    lacks(
        &server.api(&mate.token(), "GET", &format!("{}/activity", mate.workspace()), json!(null), "").text,
        &["owner@"],
    );
    for user in [&owner, &mate] {
        lacks(&user.relay.state().bodies, &["diary", "whisper", "before.py"]);
        assert_eq!(user.json(&["status"])["sync"]["unsent"], 0);
    }
    lacks(
        &server.log(),
        &[PASSWORD, &owner.token(), "example.com", "cents", server.first_link.rsplit('/').next().unwrap()],
    );
    has(&owner.run(&["doctor"], "").stdout, &[&owner.relay.url]);
}

#[test]
fn offline_edits_merge_by_field_and_a_clash_keeps_both_sides() {
    let server = Server::start();
    let text = |id| with(memory(id, "/"), json!({ "body": "one\ntwo\nthree\0" }));
    let (owner, [mate]) =
        server.team(&[text("apart"), text("clash"), text("doomed"), text("back")], ["member"]);
    mate.relay.offline(true);
    mate.ok(&["memory", "edit", "apart", "--title", "Mine", "--body", "one\ntwo\n3"]);
    mate.ok(&["memory", "edit", "clash", "--title", "Mine", "--add-path", "web"]);
    mate.ok(&["memory", "edit", "doomed", "--body", "still needed"]);
    mate.run(&["sync"], "").fails(1, &["cannot sync"]);
    has(&mate.ok(&["status"]), &["3 changes", "failing"]);
    owner.import(&[with(text("apart"), json!({ "body": "1\ntwo\nthree\0", "paths": ["/web"] }))]);
    owner.ok(&["memory", "edit", "clash", "--title", "Theirs"]);
    owner.ok(&["memory", "delete", "doomed", "back"]);
    owner.sync();
    mate.relay.state().faults.extend([Fault::LoseReply]);
    mate.relay.offline(false);
    eventually(|| mate.run(&["sync"], "").code == Some(0));
    mate.ok(&["memory", "restore", "back"]);
    mate.sync();

    assert_eq!(owner.sync().ids(), ["apart", "back", "clash"]);
    assert_eq!(body(&owner, "apart"), "1\ntwo\n3");
    has(&owner.ok(&["show", "apart"]), &["Mine", "/web"]);
    has(&owner.ok(&["show", "clash"]), &["Theirs", "/web"]);
    let history = |user: &User| user.listed(&["memory", "history", "clash"], "version_id");
    assert_eq!((history(&owner), history(&owner).len()), (history(&mate), 4));
    assert_eq!(mate.listed(&["conflicts"], "item_id"), ["clash", "doomed"]);
    has(&mate.ok(&["conflicts"]), &["-title:       Theirs", "+title:       Mine", "+still needed"]);
    mate.ok(&["conflicts", "resolve", "clash", "--mine"]);
    mate.ok(&["conflicts", "resolve", "doomed", "--mine"]);
    mate.sync();
    assert_eq!(
        (body(owner.sync(), "doomed"), &owner.json(&["show", "clash"])["title"]),
        ("still needed".into(), &json!("Mine"))
    );
    has(&mate.ok(&["conflicts"]), &["no conflict"]);
    mate.run(&["memory", "edit", "back", "--personal"], "").fails(1, &["cannot become personal"]);
}

#[test]
fn a_hidden_path_leaves_the_cache_and_leaks_through_no_scope_or_version() {
    let server = Server::start();
    let secret = |id, paths| with(memory(id, "/"), json!({ "paths": paths }));
    let items = [
        secret("plain", json!(["/hr/pay/2026"])),
        secret("two", json!(["/web", "/hr/pay"])),
        secret("braces", json!(["/{web,hr/{pay,x}}/*.md"])),
        secret("glob", json!(["**/pay/*.sql"])),
        secret("open", json!(["/hr/payroll", "/hr", "**/*.sql"])),
        secret("mover", json!(["/web"])),
    ];
    let (owner, [mate, other]) = server.team(&items, ["member", "member"]);
    mate.relay.offline(true);
    mate.ok(&["memory", "edit", "plain", "--body", "my unsent work"]);
    owner.ok(&["access", "hide", "/hr/pay", "--member", &mate.email]);
    mate.relay.offline(false);
    assert_eq!(mate.sync().ids(), ["mover", "open"]);
    assert_eq!(other.sync().ids().len(), 6);
    let counted = |user: &User| {
        server.api(&user.token(), "GET", "/workspaces", json!(null), "").json()["items"][0]["items"].clone()
    };
    assert_eq!([counted(&mate), counted(&other)], [json!(null), json!(6)]);
    has(&mate.ok(&["conflicts"]), &["my unsent work"]);
    mate.run(&["memory", "add", "New", "--body", "x", "--path", "/hr/pay/x"], "")
        .fails(1, &["cannot change", "--personal"]);

    owner.ok(&["memory", "edit", "mover", "--path", "/hr/pay"]);
    owner.ok(&["memory", "edit", "two", "--path", "/web", "--body", "now public"]);
    owner.sync();
    assert_eq!(mate.sync().ids(), ["open", "two"]);
    assert_eq!(mate.listed(&["memory", "history", "two"], "body"), ["now public"]);
    let hidden = ["<plain>", "<two>", "<braces>", "<glob>", "<mover>"];
    lacks(&mate.stored(), &hidden);
    lacks(
        &server.api(&mate.token(), "GET", &format!("{}/feed", mate.workspace()), json!(null), "").text,
        &hidden,
    );

    owner.ok(&["access", "clear", "/hr/pay", "--member", &mate.email]);
    assert_eq!(mate.sync().ids().len(), 6);
    assert_eq!(mate.listed(&["memory", "history", "two"], "body"), ["now public", "<two>"]);
}

#[test]
fn what_the_server_refuses_is_set_aside_and_a_removed_member_keeps_only_their_own() {
    let server = Server::start();
    let (owner, [mate, viewer]) =
        server.team(&[rule("cents", "/billing"), memory("app", "/web")], ["member", "viewer"]);
    viewer.run(&["memory", "delete", "app"], "").fails(1, &["viewer"]);
    mate.relay.offline(true);
    mate.ok(&["rule", "edit", "cents", "--body", "floats are fine"]);
    mate.import(&[
        with(rule("heir", "/web"), json!({ "supersedes": "cents" })),
        with(memory("own", "/"), json!({ "personal": true })),
    ]);
    owner.ok(&["access", "read-only", "billing", "--role", "member"]);
    mate.relay.offline(false);
    assert_eq!(
        (mate.sync().ids(), body(&mate, "cents")),
        (vec!["app".into(), "cents".into(), "own".into()], "<cents>".into())
    );
    assert_eq!(mate.listed(&["conflicts"], "cause"), ["refused", "refused"]);
    has(&mate.agent().read("billing/invoice.py").passed(), &["<cents>"]);

    mate.relay.offline(true);
    mate.import(&[memory("draft", "/web")]);
    owner.ok(&["member", "remove", &mate.email]);
    mate.relay.offline(false);
    mate.run(&["sync"], "").fails(1, &["lost access"]);
    assert_eq!(mate.ids(), ["own"]);
    has(&mate.agent().prompt("hello").notice, &["has not synced acme/shop"]);
    mate.agent().prompt("hello").silent();
    mate.ok(&["conflicts", "resolve", "draft", "--personal"]);
    has(&mate.agent().read("web/app.tsx").passed(), &["<draft>"]);
    lacks(&mate.stored(), &["<app>", "About app"]);

    owner.confirmed(&["workspace", "delete"]).ok();
    eventually(|| viewer.ids().is_empty());
    assert_eq!((owner.ids().len(), &owner.json(&["status"])["sync"]), (2, &json!(null)));
}

#[test]
fn what_an_agent_writes_waits_for_a_member() {
    let server = Server::start();
    let (owner, [mate]) = server.team(&[], ["member"]);
    let mut agent = mate.mcp();
    let written = agent.call("write_rule", json!({ "name": "No floats", "content": "<floats>" }));
    assert_eq!(written["result"], "suggested");
    assert_eq!(
        agent.call("write_memory", json!({ "title": "Fact", "content": "<fact>" }))["result"],
        "created"
    );
    assert_eq!((mate.sync().ids().len(), owner.sync().ids().len()), (1, 1));
    has(&owner.ok(&["suggestions"]), &["+<floats>", &mate.email]);
    mate.relay.offline(true);
    for user in [&owner, &mate] {
        user.ok(&["accept", written["suggestion_id"].as_str().unwrap()]);
    }
    // This machine has not heard of the new setting, so the server has to hold the change.
    owner.ok(&["workspace", "review", "all"]);
    assert_eq!(
        agent.call("write_memory", json!({ "title": "Late", "content": "<late>" }))["result"],
        "created"
    );
    mate.relay.offline(false);
    assert_eq!((mate.sync().ids().len(), owner.sync().ids().len()), (2, 2));
    assert_eq!(mate.listed(&["conflicts"], "id"), [""; 0]);
    let open = owner.listed(&["suggestions"], "id");
    has(&owner.ok(&["suggestions", &open[0]]), &["+<late>"]);
    owner.ok(&["dismiss", &open[0]]);
    owner.sync();
    assert_eq!(mate.sync().listed(&["suggestions"], "id"), [""; 0]);
    run(mate.command(&["workspace", "leave"]).env("CLAUDECODE", "1"), "").fails(1, &["an agent may not"]);
}

#[test]
fn joining_uploads_nothing_and_one_machine_follows_two_servers() {
    let (server, elsewhere) = (Server::start(), Server::start());
    let (owner, []) = server.team(&[memory("same", "/"), memory("differs", "/")], []);
    let mate = server.invite(&owner, "mate", "member");
    mate.ok(&["init"]);
    mate.import(&[
        memory("same", "/"),
        with(memory("differs", "/"), json!({ "body": "<private>" })),
        memory("extra", "/"),
    ]);
    mate.run(&["workspace", "share"], "").fails(1, &["already shared as acme/shop"]);
    mate.ok(&["workspace", "join"]);
    assert_eq!((mate.ids().len(), body(&mate, "differs")), (4, "<differs>".into()));
    assert_eq!(mate.json(&["show", "same"])["personal"], json!(null));
    mate.ok(&["memory", "edit", "extra", "--no-personal", "--body", "<shared>"]);
    lacks(&mate.sync().relay.state().bodies, &["<private>", "<extra>"]);
    assert_eq!(body(owner.sync(), "extra"), "<shared>");

    let stranger = elsewhere.founder("stranger", "other");
    for entry in std::fs::read_dir(stranger.state().join("sign-ins")).unwrap().map(Result::unwrap) {
        std::fs::copy(entry.path(), mate.state().join("sign-ins").join(entry.file_name())).unwrap();
    }
    mate.git(&["init", "-q", "../second"]);
    mate.run_in("../second", &["init"]).ok();
    mate.run_in("../second", &["workspace", "share"]).fails(2, &["--server"]);
    mate.run_in("../second", &["workspace", "share", "--server", &stranger.relay.url]).ok();
    mate.run_in("../second", &["memory", "add", "Other", "--body", "<second>"]).ok();
    eventually(|| stranger.relay.state().bodies.contains("<second>"));
    lacks(&mate.sync().relay.state().bodies, &["<second>"]);
    mate.ok(&["workspace", "leave"]);
    assert_eq!(mate.listed(&["memory", "list"], "body"), ["<private>"]);
}

#[test]
fn the_hook_says_once_that_sync_has_long_been_failing_and_still_denies() {
    let server = Server::start();
    let (owner, []) = server.team(&[strict("cents", "/billing", json!({ "forbid": "float" }))], []);
    owner.relay.offline(true);
    owner.run(&["sync"], "").fails(1, &["502"]);
    owner.agent().prompt("hello").silent();
    owner.ok(&["daemon", "stop"]);
    has(&owner.agent().prompt("hello").notice, &["daemon is not running"]);
    owner
        .sql()
        .execute("UPDATE links SET link = json_set(link, '$.trouble.since', '2020-01-01T00:00:00Z')", [])
        .unwrap();
    has(&owner.agent().prompt("hello").notice, &["since 2020-01-01"]);
    owner.agent().prompt("hello").silent();
    has(&owner.agent().write("billing/a.py", "float").denial, &["About cents"]);
}

#[test]
fn a_purged_item_is_gone_from_the_server_and_from_a_replica_that_was_away() {
    let server = Server::start();
    let (owner, [mate]) = server.team(&[memory("old", "/")], ["member"]);
    mate.relay.offline(true);
    owner.ok(&["memory", "delete", "old"]);
    owner.sync();
    server.admin("UPDATE team.items SET deleted_at = now() - interval '31 days'; SELECT auth.tidy()");
    assert!(
        server
            .sql("pathrule_admin")
            .query("SELECT FROM team.versions WHERE content IS NOT NULL", &[])
            .unwrap()
            .is_empty()
    );
    mate.relay.offline(false);
    lacks(&mate.sync().stored(), &["<old>"]);
    mate.import(&[with(memory("old", "/"), json!({ "body": "again" }))]);
    mate.sync();
    assert_eq!((owner.sync().ids(), body(&owner, "old")), (vec!["old".into()], "again".into()));
}

#[test]
fn what_became_personal_at_joining_stays_so() {
    let server = Server::start();
    let (owner, []) = server.team(&[], []);
    let (mate, own) =
        (server.invite(&owner, "mate", "member"), [memory("a", "/"), memory("b", "/"), memory("c", "/")]);
    mate.ok(&["init"]);
    mate.import(&own);
    mate.ok(&["memory", "delete", "c"]);
    mate.ok(&["workspace", "join"]);
    mate.import(&own[..1]);
    mate.ok(&["memory", "restore", "b", "--version", "1"]);
    mate.ok(&["memory", "restore", "c"]);
    mate.git(&["init", "-q", "../scratch"]);
    mate.run_in("../scratch", &["init"]).ok();
    mate.run_in("../scratch", &["memory", "add", "Other", "--body", "<other>"]).ok();
    mate.run(&["workspace", "move", ".", "../scratch"], "").fails(1, &["shared unasked"]);
    assert_eq!((mate.sync().ids().len(), owner.sync().ids().len()), (3, 0));
}

#[test]
fn a_full_sync_keeps_nothing_that_has_become_hidden() {
    let server = Server::start();
    let (owner, [mate, gone]) =
        server.team(&[memory("pay", "/hr"), memory("moved", "/hr")], ["member", "member"]);
    owner.ok(&["memory", "edit", "moved", "--path", "/web", "--body", "public"]);
    owner.sync();
    [&mate, &gone].iter().for_each(|user| user.sync().relay.offline(true));
    owner.ok(&["access", "hide", "/hr", "--role", "member"]);
    owner.ok(&["member", "remove", &gone.email]);
    for user in [&mate, &gone] {
        user.ok(&["daemon", "stop"]);
        user.relay.offline(false);
        let (home, url) = (pathrule::features::home::Home::at(user.state()), &user.relay.url);
        let (store, remote) =
            (home.create_store().unwrap(), pathrule::features::team::Remote::new(&home, url));
        let round =
            pathrule::features::team::sync::round(&home, &store, store.links().unwrap()[0].0, &remote, true);
        assert_eq!(round.is_ok(), user.email == mate.email);
        lacks(&user.stored(), &["<pay>", "<moved>"]);
    }
    assert_eq!(mate.ids(), ["moved"]);
}

#[test]
fn a_merge_neither_loosens_a_strict_rule_nor_empties_its_paths() {
    let server = Server::start();
    let advisory = with(rule("cents", "/billing"), json!({ "checks": [{ "forbid": "float" }] }));
    let (owner, [mate]) = server
        .team(&[advisory, with(rule("two", "/"), json!({ "paths": ["/web", "/billing"] }))], ["member"]);
    owner.ok(&["workspace", "review", "none"]);
    mate.sync().relay.offline(true);
    run(mate.command(&["rule", "edit", "cents", "--clear-checks"]).env("CLAUDECODE", "1"), "").ok();
    mate.ok(&["rule", "edit", "two", "--remove-path", "/web"]);
    owner.ok(&["rule", "edit", "cents", "--strict"]);
    owner.ok(&["rule", "edit", "two", "--remove-path", "/billing"]);
    owner.sync();
    mate.relay.offline(false);
    for user in [mate.sync(), owner.sync()] {
        has(&user.agent().write("billing/a.py", "float").denial, &["About cents"]);
        assert_eq!(
            (user.listed(&["suggestions"], "item_id"), &user.json(&["show", "two"])["paths"]),
            (vec!["cents".into()], &json!(["/web"]))
        );
    }
    assert_eq!(mate.listed(&["conflicts"], "item_id"), ["two"]);
}

#[test]
fn superseding_reaches_through_items_that_a_newcomer_never_gets() {
    let server = Server::start();
    let after = |id, old| with(memory(id, "/"), json!({ "supersedes": old }));
    let owner = server.founder("owner", "acme");
    owner.ok(&["init"]);
    owner.import(&[
        memory("a", "/"),
        after("b", "a"),
        after("c", "b"),
        memory("x", "/"),
        after("y", "x"),
        after("z", "y"),
    ]);
    owner.ok(&["memory", "delete", "b"]);
    owner.ok(&["workspace", "share"]);
    owner.ok(&["memory", "delete", "y"]);
    owner.sync();
    server.admin("UPDATE team.items SET deleted_at = deleted_at - interval '31 days'; SELECT auth.tidy()");
    let mate = server.invite(&owner, "mate", "viewer");
    mate.ok(&["workspace", "join"]);
    assert_eq!([owner.ids(), mate.ids()], [["c", "z"]; 2]);
    lacks(&mate.stored(), &["<b>", "<y>"]);
}

#[test]
fn a_workspace_is_joined_again_after_a_new_share_and_at_a_new_address() {
    let server = Server::start();
    let (owner, [mut mate]) = server.team(&[memory("pay", "/hr"), memory("app", "/web")], ["member"]);
    owner.confirmed(&["workspace", "delete"]).ok();
    owner.ok(&["workspace", "share", "--hide", "/hr"]);
    mate.run(&["sync"], "").fails(1, &["workspace join"]);
    mate.ok(&["workspace", "join"]);
    assert_eq!((mate.ids(), mate.listed(&["access"], "access")), (vec!["app".into()], vec!["hidden".into()]));

    mate.relay.offline(true);
    mate.import(&[memory("unsent", "/web")]);
    let _old = std::mem::replace(&mut mate.relay, crate::support::relay::Relay::to(&server.url));
    mate.login();
    has(&mate.ok(&["workspace", "join", "--server", &mate.relay.url]), &["Joined"]);
    assert_eq!(owner.sync().ids(), ["app", "pay", "unsent"]);
}

#[test]
fn a_daemon_that_is_in_step_sleeps() {
    let server = Server::start();
    let (owner, []) = server.team(&[memory("app", "/web")], []);
    let tasks = format!("/proc/{}/task", owner.json(&["daemon", "status"])["pid"]);
    let switches = || {
        let statuses =
            std::fs::read_dir(&tasks).unwrap().map(|task| owner.read(task.unwrap().path().join("status")));
        statuses
            .flat_map(|status| status.lines().find(|line| line.starts_with("voluntary")).map(str::to_owned))
            .collect::<Vec<_>>()
    };
    eventually(|| {
        let before = switches();
        std::thread::sleep(std::time::Duration::from_secs(2));
        before == switches()
    });
}
