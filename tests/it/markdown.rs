//! `export --format markdown`, and reading it back.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::*;

fn items(machine: &Machine) -> BTreeSet<String> {
    machine.ok(&["export"]).lines().map(str::to_owned).collect()
}

#[test]
fn case_19_an_export_is_reviewable_has_standard_skills_and_imports_back_equal() {
    let machine = Machine::with(&[
        with(strict("a/../b", "*.ts", json!({ "forbid": "\\bf64: #" })), json!({ "title": "Money: cents" })),
        with(rule("heir", "/"), json!({ "title": "Money: cents", "supersedes": "m", "paths": [] })),
        with(memory("m", "/app/[id]"), json!({ "title": "請求", "body": "---\nkind: x\n---\r\n \n" })),
        with(
            item("skill", "s", "/"),
            json!({ "title": "Ship It!", "description": "When: ready", "personal": true }),
        ),
        item("skill", "plain", "/web"),
    ]);
    machine.write("AGENTS.md", "# Style\nTabs.\n");
    machine.ok(&["import", "AGENTS.md"]);
    let folder = machine.top.join("out");
    machine.ok(&["export", "--format", "markdown", folder.to_str().unwrap()]);
    has(&machine.read(folder.join("rules/money-cents.md")), &["\n  **/*.ts\n", "enforcement: strict"]);
    assert!(
        machine
            .read(folder.join("skills/ship-it/SKILL.md"))
            .starts_with("---\nname: ship-it\ndescription: 'When: ready'\nmetadata:\n")
    );

    let other = Machine::new();
    assert_eq!(other.json(&["import", folder.to_str().unwrap()])["added"], 6);
    assert_eq!(items(&other), items(&machine));
    let file = folder.join("rules/money-cents.md");
    machine.write(&file, format!("\u{feff}{}", machine.read(&file).replace('\n', "\r\n")));
    assert_eq!(machine.json(&["import", folder.to_str().unwrap()])["unchanged"], 6);
}

#[test]
fn exporting_again_replaces_its_own_files_and_overwrites_nobodys_work() {
    let machine = Machine::with(&[rule("a", "/"), rule("b", "/"), item("skill", "s", "/")]);
    let export = ["export", "--format", "markdown", "out"];
    machine.write("out/skills/about-s/SKILL.md", "mine");
    machine.ok(&export);
    machine.ok(&["rule", "edit", "a", "--title", "Renamed"]);
    machine.ok(&["rule", "delete", "b"]);
    machine.ok(&export);
    assert_eq!(run(machine.program("ls").arg("out/rules"), "").ok(), "renamed.md\n");
    assert_eq!(machine.read("out/skills/about-s/SKILL.md"), "mine");

    machine.write("out/rules/renamed.md", machine.read("out/rules/renamed.md") + "More.\n");
    machine.run(&export, "").fails(1, &["renamed.md has edits that are not imported"]);
    assert_eq!(machine.json(&["import", "out/rules"])["updated"], 1);
    machine.ok(&export);
    machine.write("out/rules/renamed.md", machine.read("out/rules/renamed.md").replace("paths:", "path:"));
    machine.write("out/rules/mine.md", "No front matter.");
    machine.run(&["import", "out/rules"], "").fails(1, &["not known: path", "out/rules/mine.md"]);
}
