//! The detectors that go by a repository's history or by the trail, and what becomes of a finding.

use serde_json::{Value, json};

use crate::support::team::*;
use crate::support::*;

/// Each finding as `detector item change`, in order.
pub fn found(machine: &Machine) -> Vec<String> {
    let line = |one: &Value| {
        ["detector", "item_id", "change"].map(|name| one[name].as_str().unwrap_or("-")).join(" ")
    };
    let ran = machine.run(&["suggestions", "--json"], "");
    assert_eq!(ran.stderr, "");
    let mut lines: Vec<String> = ran.json()["items"].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

pub fn finding(machine: &Machine, detector: &str) -> Value {
    machine.json(&["suggestions", "--detector", detector])["items"][0].clone()
}

fn id(machine: &Machine, detector: &str) -> String {
    finding(machine, detector)["id"].as_str().unwrap().to_owned()
}

fn age(machine: &Machine, table: &str, days: i64) {
    machine.sql().execute(&format!("UPDATE {table} SET at = at - ?"), [days * 86_400_000]).unwrap();
}

fn saying(name: &str, path: &str, body: &str) -> Value {
    with(memory(name, path), json!({ "body": body }))
}

/// This project's own, with as much of its history as this checkout has.
fn cloned() -> Machine {
    let machine = Machine::bare();
    std::fs::remove_dir_all(&machine.repo).unwrap();
    std::fs::create_dir(&machine.repo).unwrap();
    machine.write(machine.home.join(".gitconfig"), "[safe]\ndirectory = *\n");
    if std::path::Path::new(PROJECT).join(".git").exists() {
        machine.git(&["clone", "-q", PROJECT, "."]);
        machine.git(&["remote", "remove", "origin"]);
    } else {
        run(
            machine
                .program("cp")
                .arg("-r")
                .args(["src", "sql", "docs"].map(|name| format!("{PROJECT}/{name}")))
                .arg("."),
            "",
        )
        .ok();
        machine.git(&["init", "-q"]);
        machine.commit();
    }
    machine.git(&["checkout", "-qB", "main"]);
    machine.ok(&["init"]);
    machine
}

#[test]
fn renames_and_deletions_in_a_real_repository_are_found_and_mended() {
    let machine = cloned();
    machine.import(&[
        rule("folder", "/src/store"),
        rule("glob", "/src/store/writer/*.rs"),
        rule("braces", "/src/{store,core}/**/*.rs"),
        saying(
            "file",
            "/docs/guide.md",
            "See `src/store/schema.rs:12` and [the guide](docs/guide.md), not `src/lib.rs`.",
        ),
        saying("relative", "/src", "Migrations are in `store/schema.rs`."),
        rule("deleted", "/sql/server"),
        with(rule("one-of-two", "/docs"), json!({ "paths": ["/docs", "/sql/server"] })),
        saying("names-deleted", "/src", "Roles come from sql/server/prepare.sql."),
        saying(
            "knows",
            "/src",
            "We removed sql/server/prepare.sql. Use and/or, TCP/IP, Node.js and a/b.txt freely.",
        ),
        rule("typo", "/src/stor"),
        strict("guards", "/secrets", json!({ "protect": true })),
        rule("ignored", "/built/out"),
    ]);
    machine.write(".gitignore", "built/\n*.cache\n");
    machine.write("src/store/left.cache", "");
    machine.git(&["mv", "src/store/", "src/storage"]);
    machine.git(&["mv", "docs/guide.md", "docs/manual.md"]);
    machine.write("docs/manual.md", machine.read("docs/manual.md") + "One more line.\n");
    machine.commit();
    machine.git(&["mv", "src/storage", "src/disk"]);
    machine.git(&["rm", "-rq", "sql/server"]);
    machine.commit();
    machine.write("src/store/left.cache", "");

    let of_items =
        || Vec::from_iter(found(&machine).into_iter().filter(|line| !line.starts_with("busy_folder")));
    let missing = [
        "missing_path deleted delete",
        "missing_path names-deleted -",
        "missing_path one-of-two edit",
        "missing_path typo -",
    ];
    let renamed = ["braces", "file", "folder", "glob", "relative"].map(|name| format!("renamed {name} edit"));
    assert_eq!(of_items(), [&missing.map(String::from)[..], &renamed].concat());
    has(
        &machine.ok(&["suggestions"]),
        &[
            "/src/store became /src/disk in commit",
            "-paths:       /src/store\n",
            "/sql/server was removed in commit",
        ],
    );

    has(&machine.ok(&["accept", "--renames"]), &["5 items"]);
    let field = |id, name: &str| machine.json(&["show", id])[name].clone();
    assert_eq!(
        [field("glob", "paths"), field("braces", "paths")],
        [json!(["/src/disk/writer/*.rs"]), json!(["/src/disk/**/*.rs", "/src/core/**/*.rs"])]
    );
    assert_eq!(
        field("file", "body"),
        "See `src/disk/schema.rs:12` and [the guide](docs/manual.md), not `src/lib.rs`."
    );
    assert_eq!(field("relative", "body"), "Migrations are in `disk/schema.rs`.");
    assert_eq!(of_items(), missing);
    assert_eq!(machine.git(&["status", "--porcelain"]), "");
}

#[test]
fn no_patch_drops_what_lives_on_or_widens_a_rule() {
    let protect = |name, path| strict(name, path, json!({ "protect": true }));
    let machine = Machine::with(&[
        rule("up", "/src/store"),
        protect("merged", "/src/legacy"),
        protect("env", "**/.env"),
        rule("linked", "/modules/a"),
        rule("out", "/out/x"),
    ]);
    for file in ["src/store/a.rs", "src/legacy/b.rs", "src/core/c.rs", "src/core/d.rs", ".env"] {
        machine.write(file, file);
    }
    machine.write(".gitignore", "modules\nout\n");
    std::os::unix::fs::symlink(&machine.home, machine.repo.join("modules")).unwrap();
    machine.commit();
    machine.git(&["mv", "src/store/a.rs", "src"]);
    machine.git(&["mv", "src/legacy/b.rs", "src/core"]);
    machine.git(&["rm", "-q", ".env"]);
    machine.commit();
    assert_eq!(found(&machine), ["missing_path env -", "missing_path merged -", "missing_path up -"]);
    has(&machine.ok(&["suggestions"]), &["one of its files is now /src/a.rs"]);
}

#[test]
fn the_detectors_open_no_source_file_and_no_connection() {
    let machine = Machine::with(&[
        saying("a", "/billing", "See billing/invoice.py and web/app.tsx."),
        rule("b", "/gone"),
    ]);
    machine.commit();
    machine.write("billing/invoice.py", "edited\n");
    let trace = machine.top.join("trace");
    run(
        machine
            .program("strace")
            .args(["-f", "-e", "trace=open,openat,socket", "-o"])
            .arg(&trace)
            .args([BINARY, "suggestions"]),
        "",
    )
    .ok();
    has(&machine.read(&trace), &[".git/index"]);
    lacks(&machine.read(&trace), &["invoice.py", "app.tsx", "AF_INET"]);
}

#[test]
fn switching_branch_condemns_nothing() {
    let machine = Machine::with(&[rule("old", "/billing"), rule("new", "/search"), rule("later", "/mail")]);
    machine.git(&["checkout", "-qB", "main"]);
    machine.commit();
    machine.git(&["checkout", "-qb", "feature"]);
    machine.git(&["mv", "billing", "payments"]);
    machine.write("search/index.py", "index\n");
    machine.commit();
    machine.git(&["checkout", "-q", "main"]);
    machine.git(&["branch", "release"]);
    machine.write("mail/send.py", "send\n");
    machine.commit();
    for place in ["main", "feature", "release", "main~1"] {
        machine.git(&["checkout", "-q", place]);
        assert_eq!(found(&machine), [""; 0], "{place}");
    }
    // An old branch does not keep alive what the default branch has moved.
    machine.git(&["checkout", "-q", "main"]);
    machine.git(&["merge", "-q", "--no-edit", "feature"]);
    assert_eq!(found(&machine), ["renamed old edit"]);
    std::fs::remove_dir_all(machine.repo.join("mail")).unwrap();
    assert_eq!(found(&machine), ["missing_path later -", "renamed old edit"]);
    machine.git(&["mv", "payments", "billing"]);
    machine.run(&["accept", "--renames"], "").fails(1, &["no longer holds"]);
}

#[test]
fn a_changed_scope_is_fresh_again_only_by_a_persons_word() {
    let machine = Machine::with(&[memory("fact", "/billing"), memory("everywhere", "/")]);
    age(&machine, "versions", 1);
    for number in 0..10 {
        assert_eq!(found(&machine), [""; 0]);
        machine.write("billing/invoice.py", format!("{number}\n"));
        machine.write("web/deep/page.tsx", format!("{number}\n"));
        machine.commit();
    }
    machine.agent().read("billing/invoice.py").passed();
    machine.mcp().call("read", json!({ "id": "fact" }));
    assert_eq!(found(&machine), ["busy_folder - -", "scope_changed fact confirm"]);
    has(&machine.ok(&["suggestions"]), &["10 commits have changed 1 of 1 file in /billing", "look at /web"]);
    machine.run(&["accept", &id(&machine, "busy_folder")], "").fails(1, &["no change to accept"]);
    run(machine.command(&["confirm", "fact"]).env("CLAUDECODE", "1"), "").fails(1, &["only a person"]);
    has(&machine.ok(&["accept", &id(&machine, "scope_changed")]), &["Confirmed"]);
    machine.import(&[memory("deep", "/web/deep")]);
    assert_eq!(found(&machine), [""; 0]);
}

#[test]
fn the_trail_shows_what_is_unused_and_what_is_denied_again_and_again() {
    let machine = Machine::with(&[
        memory("used", "/billing"),
        memory("idle", "/web"),
        strict("floats", "/billing", json!({ "forbid": "float" })),
        strict("silent", "/web", json!({ "forbid": "eval" })),
    ]);
    age(&machine, "versions", 100);
    machine.agent().read("billing/invoice.py").passed();
    assert_eq!(found(&machine), [""; 0], "a young trail says nothing");
    machine.agent().read("web/app.tsx").passed();
    age(&machine, "activity", 61);
    assert_eq!(found(&machine), [""; 0], "nor does a holiday");
    for _ in 0..5 {
        has(&machine.agent().write("billing/tax.py", "float").denial, &["floats"]);
    }
    assert_eq!(found(&machine), ["often_denied floats edit", "unused idle delete"]);
    assert_eq!(finding(&machine, "often_denied")["proposed"]["priority"], "high");

    let stats = machine.json(&["stats"]);
    assert_eq!(
        json!([stats["conversations"], stats["denials"], stats["items"][0]["id"], stats["paths"][0]["path"]]),
        json!([5, 5, "floats", "/billing/tax.py"])
    );
    let told = machine.agent().read("web/app.tsx").passed().len() as u64;
    assert_eq!(machine.json(&["stats"])["bytes_sent"], stats["bytes_sent"].as_u64().unwrap() + told);
    assert_eq!(machine.json(&["stats", "--days", "90"])["conversations"], 8);
}

#[test]
fn a_dismissed_finding_stays_away_and_a_snoozed_one_comes_back() {
    let machine = Machine::with(&[
        rule("gone", "/nowhere"),
        saying("dated", "/", "Use the old host until 2020-01-31."),
    ]);
    let (missing, dated) = (id(&machine, "missing_path"), id(&machine, "date_passed"));
    run(machine.command(&["dismiss", &missing]).env("CLAUDECODE", "1"), "").fails(1, &["only its own"]);
    has(&machine.mcp().call("list_suggestions", json!({})).to_string(), &["date_passed", "old host"]);
    machine.ok(&["dismiss", &missing]);
    machine.ok(&["snooze", &dated, "--days", "7"]);
    machine.ok(&["rule", "edit", "gone", "--body", "Reworded."]);
    age(&machine, "suggestions", 400);
    assert_eq!(found(&machine), [""; 0]);
    machine.sql().execute("UPDATE suggestions SET snoozed = 1", []).unwrap();
    assert_eq!(found(&machine), ["date_passed dated -"]);
    machine.ok(&["memory", "edit", "dated", "--body", "Use the new host."]);
    assert_eq!(found(&machine), [""; 0]);
}

#[test]
fn a_delivered_item_says_that_its_path_is_gone() {
    let machine = Machine::with(&[
        saying("fact", "/billing", "Refunds settle overnight."),
        with(rule("two", "/"), json!({ "paths": ["/web", "/mail/*.py"] })),
    ]);
    lacks(&machine.agent().prompt("when do refunds settle overnight").passed(), &["stale"]);
    std::fs::remove_dir_all(machine.repo.join("billing")).unwrap();
    let note = "[Possibly stale: /billing does not exist in this checkout.]";
    has(&machine.agent().prompt("when do refunds settle overnight").passed(), &[note]);
    has(&machine.agent().read("billing/invoice.py").passed(), &[note]);
    has(&machine.agent().read("web/app.tsx").passed(), &["stale: /mail/*.py does"]);
    lacks(&machine.agent().write("billing/new.py", "x").passed(), &["stale"]);
}

#[test]
fn a_team_shares_dismissals_and_use_but_no_finding() {
    let server = Server::start();
    let (owner, [mate]) = server
        .team(&[rule("gone", "/nowhere"), memory("theirs", "/web"), memory("idle", "/billing")], ["member"]);
    owner.import(&[with(saying("mine", "/", "Private plan until 2020-01-31."), json!({ "personal": true }))]);
    let shared = || {
        server
            .sql("pathrule_admin")
            .query("SELECT proposal FROM team.suggestions", &[])
            .unwrap()
            .iter()
            .map(|row| row.get(0))
            .collect::<Vec<String>>()
    };
    assert_eq!(found(&owner).len(), 2);
    owner.sync();
    assert_eq!(shared(), [""; 0]);
    for detector in ["missing_path", "date_passed"] {
        owner.ok(&["dismiss", &id(&owner, detector)]);
    }
    owner.sync();
    assert_eq!((shared().len(), found(mate.sync()).len()), (1, 0));
    lacks(&shared().concat(), &["Private", "checkout"]);

    mate.agent().read("nowhere/a").passed();
    mate.sync();
    server.admin("UPDATE team.activity SET at = at - interval '61 days'");
    mate.agent().read("web/app.tsx").passed();
    mate.sync();
    age(&owner, "versions", 100);
    assert_eq!(found(&owner), ["unused gone delete", "unused idle delete"]);
    owner.ok(&["confirm", "idle"]);
    owner.sync();
    assert_eq!(mate.sync().listed(&["memory", "history", "idle"], "change")[0], "confirmed");
}
