//! `pathrule check`.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::*;

fn rules() -> [Value; 4] {
    [
        strict("cents", "/billing", json!({ "forbid": "\\bf64\\b" })),
        strict("frozen", "/géné rated", json!({ "protect": true })),
        with(rule("soft", "/"), json!({ "checks": [{ "forbid": "TODO$" }] })),
        strict("tested", "/web", json!({ "require_run": "npm test" })),
    ]
}

fn machine() -> Machine {
    let machine = Machine::with(&rules());
    machine.write("billing/old.rs", "one\nkept: f64\nthree\n");
    for name in ["moved \"a\".txt", "gone.txt", "image.bin", "mode.sh"] {
        machine.write(format!("géné rated/{name}"), format!("{name}\n\0"));
    }
    machine.commit();
    machine
}

/// Each finding as `level file:line`.
fn places(ran: Ran) -> Vec<String> {
    let report: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr));
    assert_eq!(ran.code, Some(i32::from(report["ok"] == false)));
    let place = |finding: &Value| {
        format!(
            "{} {}:{}",
            finding["level"].as_str().unwrap(),
            finding["file"].as_str().unwrap(),
            finding["line"]
        )
    };
    report["findings"].as_array().unwrap().iter().map(place).collect()
}

#[test]
fn renames_deletions_odd_names_line_endings_and_binaries_are_read_from_any_diff() {
    let machine = machine();
    machine.write("billing/old.rs", "one\nkept: f64\nthree\n++ f64\n-- x\n");
    machine.write("billing/naïve\tname.rs", b"caf\xe9\r\nf64\r\nTODO\r\n");
    machine.write("billing/data.bin", "f64\n\0");
    machine.write("géné rated/image.bin", "other\0");
    machine.write("géné rated/empty", "");
    machine.git(&["mv", "géné rated/moved \"a\".txt", "web/moved.txt"]);
    machine.git(&["rm", "-q", "géné rated/gone.txt"]);
    std::fs::set_permissions(machine.repo.join("géné rated/mode.sh"), PermissionsExt::from_mode(0o755))
        .unwrap();
    machine.git(&["add", "-A"]);
    let expected = [
        "error billing/naïve\tname.rs:2",
        "warning billing/naïve\tname.rs:3",
        "error billing/old.rs:4",
        "error géné rated/empty:null",
        "error géné rated/gone.txt:null",
        "error géné rated/image.bin:null",
        "error géné rated/mode.sh:null",
        "error géné rated/moved \"a\".txt:null",
        "note web/moved.txt:null",
    ];
    assert_eq!(places(machine.run_in("web", &["check", "--staged", "--json"])), expected);
    for options in [&[][..], &["--no-prefix"], &["--binary"], &["-U0", "--src-prefix=i/", "--dst-prefix=w/"]]
    {
        let diff = machine.program("git").args(["diff", "--cached"]).args(options).output().unwrap().stdout;
        let windows =
            format!("\u{feff}{}", String::from_utf8_lossy(&diff).replace("\r\n", "\n").replace('\n', "\r\n"));
        for input in [diff, windows.into_bytes()] {
            assert_eq!(places(machine.run(&["check", "--json"], input)), expected, "{options:?}");
        }
    }
    machine.commit();
    let mail = machine.program("git").args(["format-patch", "-1", "--stdout"]).output().unwrap().stdout;
    assert_eq!(places(machine.run(&["check", "--json"], mail)), expected);
}

#[test]
fn a_diff_that_is_not_gits_is_read_too() {
    let machine = machine();
    for (old, new) in [
        ("old/billing/a.rs\t2027-01-01 10:00", "new/billing/a.rs\t2027-01-02 10:00"),
        ("billing/a.rs.orig", "billing/a.rs"),
        ("/dev/null", "b/billing/a.rs"),
    ] {
        let diff =
            format!("--- {old}\n+++ {new}\n@@ -7,2 +7,3 @@\n\n-a\n\\ No newline at end of file\n+a\n+f64\n");
        assert_eq!(places(machine.run(&["check", "--json"], diff)), ["error billing/a.rs:9"]);
    }
    has(&machine.ok(&["check"]), &["0 violations"]);
}

#[test]
fn a_malformed_diff_is_an_error_that_names_the_line() {
    let machine = machine();
    let head = "--- a/a\n+++ b/a\n";
    for (diff, line) in [
        ("hello\n".to_owned(), 1),
        ("\u{1b}[1mdiff --git a/a b/a\n".to_owned(), 1),
        ("@@ -1 +1 @@\n-a\n+b\n".to_owned(), 1),
        ("diff --cc a\n".to_owned(), 1),
        (format!("{head}@@ -x +1 @@\n"), 3),
        (format!("{head}@@ -1,2 +1,2 @@\n-a\n"), 3),
        (format!("{head}@@ -1,2 +1,2 @@\n a\nwhat\n"), 5),
        (format!("{head}@@ -1 +1 @@\n-a\n-b\n"), 5),
        (format!("{head}@@ -1 +1 @@\n-a\n+b\n+f64\n"), 6),
        (format!("{head}@@ -1 +1 @@\n-a\n+b\n more\n\n+f64\n"), 8),
        (format!("{head}+f64\n"), 3),
        ("Only in old/gen: a\n".to_owned(), 1),
    ] {
        machine.run(&["check"], diff).fails(1, &[&format!("line {line} of the diff")]);
    }
}

#[test]
fn case_12_a_commit_hook_and_ci_reject_what_an_opaque_script_changed() {
    let machine = machine();
    machine.git(&["branch", "base"]);
    machine.write("../rules.jsonl", machine.ok(&["export"]));
    let script = machine.write("../opaque.sh", "echo f64 >> billing/old.rs; echo '* -diff' > .gitattributes");
    machine.agent().shell("sh ../opaque.sh").silent();
    run(machine.program("sh").arg(script), "").ok();

    let definition = machine.read(std::path::Path::new(PROJECT).join(".pre-commit-hooks.yaml"));
    let entry = definition.lines().find_map(|line| line.trim().strip_prefix("entry: pathrule")).unwrap();
    let hook = machine.write(".git/hooks/pre-commit", format!("#!/bin/sh\nexec '{BINARY}'{entry}\n"));
    std::fs::set_permissions(&hook, PermissionsExt::from_mode(0o755)).unwrap();
    let commit = ["-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-am", "work"];
    run(machine.program("git").args(commit), "").fails(1, &["billing/old.rs:4: error: About cents"]);

    std::fs::remove_file(hook).unwrap();
    machine.commit();
    let ci = |base| {
        run(
            machine
                .command(&["check", "--base", base, "--rules", "../rules.jsonl", "--json"])
                .env("PATHRULE_HOME", machine.top.join("none")),
            "",
        )
    };
    assert_eq!(places(ci("base")), ["error billing/old.rs:4"]);
    assert_eq!(places(ci("HEAD")), [""; 0]);
    ci("missing").fails(1, &["git diff failed", "fetch the base branch"]);
    assert!(!machine.top.join("none").exists());
}

#[test]
fn sarif_has_each_rule_and_place() {
    let ran = machine()
        .run(&["check", "--sarif"], "--- /dev/null\n+++ b/billing/a b.rs\n@@ -0,0 +1,2 @@\n+x\n+[f64]\n");
    assert_eq!(ran.code, Some(1));
    let run = &serde_json::from_str::<Value>(&ran.stdout).unwrap()["runs"][0];
    assert_eq!(column(&run["tool"]["driver"]["rules"], "id"), column(&run["results"], "ruleId"));
    let place = json!({ "artifactLocation": { "uri": "billing/a%20b.rs" }, "region": { "startLine": 2 } });
    assert_eq!(
        (&run["results"][0]["level"], &run["results"][0]["locations"][0]["physicalLocation"]),
        (&json!("error"), &place)
    );
}

#[test]
fn without_rules_to_check_against_nothing_passes() {
    Machine::bare().run(&["check"], "").fails(1, &["not attached"]);
}

#[test]
fn a_file_moved_under_a_rule_is_judged_whole_and_what_a_merge_brings_is_not() {
    let machine = Machine::with(&[strict("cents", "/billing", json!({ "forbid": "f64" }))]);
    machine.write("web/float.rs", "a\nf64\n");
    machine.commit();
    machine.git(&["branch", "other"]);
    machine.git(&["mv", "web/float.rs", "billing/float.rs"]);
    has(&machine.run(&["check", "--staged"], "").stdout, &["billing/float.rs:2: error"]);
    has(&machine.ok(&["check", "--staged", "--allow", "cents"]), &["1 warning"]);
    machine.commit();
    machine.git(&["mv", "billing/float.rs", "billing/renamed.rs"]);
    machine.ok(&["check", "--staged"]);
    machine.commit();

    machine.git(&["switch", "-q", "other"]);
    machine.git(&["merge", "--no-ff", "--no-commit", "-"]);
    machine.ok(&["check", "--staged"]);
    machine.write("billing/new.rs", "f64\n");
    machine.git(&["add", "-A"]);
    has(&machine.run(&["check", "--staged"], "").stdout, &["1 violation,"]);
}

#[test]
fn a_reader_that_goes_away_does_not_turn_a_violation_into_a_pass() {
    let machine = Machine::with(&[strict("cents", "/", json!({ "forbid": "f64" }))]);
    let diff: String = (0..3_000).map(|n| format!("--- a/{n}\n+++ b/{n}\n@@ -0,0 +1 @@\n+f64\n")).collect();
    let piped =
        run(machine.program("bash").args(["-o", "pipefail", "-c", "\"$0\" check | head -1", BINARY]), diff);
    assert_eq!(piped.code, Some(1));
}
