//! JSON Lines in and out.

use serde_json::json;

use crate::support::*;

#[test]
fn an_export_imports_back_equal_on_another_machine() {
    let machine = Machine::with(&[
        json!({ "kind": "memory", "title": "Defaults", "body": " kept\r\nas is \n" }),
        with(
            high("r", "app/[id]"),
            json!({ "enforcement": "strict", "checks": [{ "forbid": "\\bf64\\b" }, { "protect": true }] }),
        ),
        with(item("skill", "s", "/"), json!({ "description": "When", "personal": true, "paths": [] })),
        with(rule("new", "**/*.sql"), json!({ "supersedes": "r" })),
    ]);
    let exported = machine.ok(&["export"]);
    has(&exported, &[r#""body":" kept\r\nas is \n","paths":["/"]"#, r#""paths":[]"#, r#"{"protect":true}"#]);
    let other = Machine::new();
    other.run(&["import", "-"], &exported).ok();
    assert_eq!(other.ok(&["export"]), exported);
    assert_eq!(machine.ok(&["export", "--no-personal"]).lines().count(), 3);
}

#[test]
fn an_item_is_the_same_by_its_id_or_its_whole_content_and_never_by_its_title() {
    let plain = |body: &str, path: &str| json!({ "kind": "memory", "title": "Pitfalls", "body": body, "paths": [path] });
    let items = [plain("a", "/x"), plain("b", "/x"), plain("a", "/y"), plain("a", "x/"), rule("r", "/")];
    let machine = Machine::new();
    assert_eq!(machine.import(&items)["added"], 4);
    assert_eq!(machine.import(&items)["unchanged"], 5);

    let id = &machine.listed(&["memory", "list"], "id")[0];
    machine.ok(&["memory", "edit", id, "--body", "edited"]);
    assert_eq!(machine.import(&items)["unchanged"], 5);
    assert_eq!(machine.json(&["show", id])["body"], "edited");
    assert_eq!(machine.import(&[rule("r", "/moved")])["updated"], 1);
    machine.ok(&["rule", "delete", "r"]);
    assert_eq!(machine.import(&items)["restored"], 1);
}

#[test]
fn a_malformed_import_names_each_line_and_cause_and_imports_nothing() {
    let machine = Machine::new();
    let good = lines(&[rule("good", "/")]);
    machine.write("good.jsonl", &good);
    for (bad, cause) in [
        (b"{\"kind\":\"rule\",".to_vec(), "not valid JSON"),
        (b"{\"title\":\"caf\xe9\"}".to_vec(), "not valid UTF-8"),
        ("[".repeat(100_000).into(), "recursion limit"),
        ("x".repeat(9 << 20).into(), "longer than"),
        (
            rule("good", "/other").to_string().into(),
            "already belongs to a different item (good.jsonl, line 1)",
        ),
        (with(rule("a", "/"), json!({ "supersedes": "gone" })).to_string().into(), "no item has the id gone"),
        (
            with(rule("a", "/"), json!({ "paths": (0..257).map(|n| n.to_string()).collect::<Vec<_>>() }))
                .to_string()
                .into(),
            "the limit is 256",
        ),
    ] {
        machine.write("bad.jsonl", [good.as_bytes(), b"\n", &bad].concat());
        machine
            .run(&["import", "good.jsonl", "bad.jsonl"], "")
            .fails(1, &["bad.jsonl, line 3: ", cause, "Nothing was imported"]);
    }
    let circle = [
        with(rule("a", "/"), json!({ "supersedes": "b" })),
        with(rule("b", "/"), json!({ "supersedes": "a" })),
    ];
    machine
        .run(&["import", "-"], lines(&circle))
        .fails(1, &["would supersede itself", "Nothing was imported"]);
    assert_eq!(machine.count("items"), 0);
}

#[test]
fn a_file_as_windows_saves_it_imports_like_a_clean_one() {
    let machine = Machine::with(&[rule("a", "/café"), memory("b", "/")]);
    let clean = machine.ok(&["export"]);
    let windows = format!("\u{feff}\r\n{}", clean.replace('\n', "\r\n\r\n\u{feff}"));
    for bytes in [
        windows.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        clean.trim().into(),
    ] {
        assert_eq!(machine.run(&["import", "-", "--json"], bytes).json()["unchanged"], 2);
    }
}

#[test]
fn superseding_survives_export_and_can_be_turned_around() {
    let after = |name, old: &str| with(memory(name, "/"), json!({ "supersedes": old }));
    let machine = Machine::with(&[
        memory("a", "/"),
        with(after("b", "a"), json!({ "personal": true })),
        after("c", "b"),
    ]);
    has(&machine.ok(&["export", "--no-personal"]), &[r#""body":"<c>","paths":["/"],"supersedes":"a""#]);
    machine.ok(&["memory", "delete", "a"]);
    assert_eq!(machine.run(&["import", "-", "--json"], machine.ok(&["export"])).json()["updated"], 0);
    machine.import(&[after("b", "c"), memory("c", "/")]);
    assert_eq!(machine.listed(&["memory", "list"], "id"), ["b"]);
}

#[test]
fn a_full_path_in_an_import_is_taken_from_the_root() {
    let machine = Machine::new();
    machine.import(&[rule("a", machine.repo.join("billing").to_str().unwrap())]);
    assert_eq!(machine.json(&["show", "a"])["paths"], json!(["/billing"]));
}
