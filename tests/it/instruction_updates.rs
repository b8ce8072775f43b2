//! Importing again, and who is sent what was imported.

use serde_json::json;

use crate::support::agent::Agent;
use crate::support::*;

/// Long enough to be split.
fn write(machine: &Machine, file: &str, sections: &[(&str, &str)]) {
    let padding = format!("## Padding\n{}\n", "word ".repeat(700));
    machine.write(
        file,
        sections.iter().map(|(title, body)| format!("## {title}\n{body}\n")).collect::<String>() + &padding,
    );
    machine.git(&["add", "-A"]);
}

/// The actions other than `unchanged`, each with the last word of its title.
fn import(machine: &Machine, paths: &[&str]) -> Vec<String> {
    let items = &machine.json(&[&["import"], paths].concat())["items"];
    let changes = column(items, "action")
        .into_iter()
        .zip(column(items, "title"))
        .filter(|(action, _)| action != "unchanged");
    changes.map(|(action, title)| format!("{action} {}", title.rsplit(' ').next().unwrap())).collect()
}

fn id(machine: &Machine, word: &str) -> String {
    machine.listed(&["search", word], "id").remove(0)
}

#[test]
fn importing_again_updates_what_changed_and_keeps_what_was_edited() {
    let machine = Machine::new();
    let first = [
        ("Plain", "one"),
        ("Edited", "a\nb\nc\nd"),
        ("Clash", "old"),
        ("Dropped", "mine to delete"),
        ("Leaves", "goes"),
        ("Heading", "moves"),
    ];
    write(&machine, "web/AGENTS.md", &first);
    assert_eq!(import(&machine, &[]).len(), 7);
    assert_eq!(import(&machine, &[]), [""; 0]);
    let [edited, clash, dropped, moved] =
        ["edited", "clash", "dropped", "heading"].map(|word| id(&machine, word));
    machine.ok(&["rule", "edit", &edited, "--body", "A\nb\nc\nd", "--add-path", "billing"]);
    machine.ok(&["rule", "edit", &clash, "--body", "mine"]);
    machine.ok(&["rule", "delete", &dropped]);

    write(
        &machine,
        "web/AGENTS.md",
        &[
            ("New", "new"),
            ("Plain", "two"),
            ("Edited", "a\nb\nc\nD"),
            ("Clash", "theirs"),
            ("Dropped", "changed"),
            ("Renamed", "moves"),
        ],
    );
    let expected = [
        "added New",
        "updated Plain",
        "updated Edited",
        "conflict Clash",
        "kept Dropped",
        "updated Renamed",
        "deleted Leaves",
    ];
    assert_eq!(import(&machine, &[]), expected);
    assert_eq!(import(&machine, &[]), ["kept Edited", "kept Clash", "kept Dropped"]);
    let shown = machine.json(&["show", &edited]);
    assert_eq!((&shown["body"], &shown["paths"]), (&json!("A\nb\nc\nD"), &json!(["/web", "/billing"])));
    assert_eq!((id(&machine, "renamed"), &machine.json(&["show", &clash])["body"]), (moved, &json!("mine")));
    assert_eq!(machine.json(&["accept", &machine.listed(&["suggestions"], "id")[0]])["body"], "theirs");

    write(&machine, "web/AGENTS.md", &first);
    assert!(import(&machine, &[]).contains(&"added Leaves".to_owned()));
    machine.git(&["rm", "-qf", "web/AGENTS.md"]);
    assert_eq!(import(&machine, &[]), [""; 0]);
    assert_eq!(machine.listed(&["rule", "list"], "id").len(), 6);
}

#[test]
fn copies_fold_and_part_whichever_file_is_named() {
    let machine = Machine::new();
    machine.write("web/AGENTS.md", "# Style\nsame");
    machine.write("billing/AGENTS.md", "# Style\nsame");
    assert_eq!(import(&machine, &["web/AGENTS.md"]), ["added Style"]);
    assert_eq!(import(&machine, &["billing/AGENTS.md"]), ["updated Style"]);
    machine.write("web/AGENTS.md", "# Style\nother");
    assert_eq!(import(&machine, &["web/AGENTS.md"]), ["updated Style", "added Style"]);
    assert_eq!(machine.listed(&["rule", "list"], "paths"), [r#"["/billing"]"#, r#"["/web"]"#]);
}

#[test]
fn case_1_to_3_a_client_is_spared_only_what_it_loads_at_the_start() {
    let machine = Machine::new();
    machine.write("CLAUDE.md", "# Claude\n<claude> and a few more words\n@docs/style.md");
    machine.write("docs/style.md", "# Zebra\n<style>");
    machine.write("AGENTS.md", "# Agents\n<agents>");
    machine.write("billing/CLAUDE.md", "<nested>");
    machine.write(".claude/rules/py.md", "---\npaths: '*.py'\n---\n<scoped>");
    machine.commit();
    machine.ok(&["import"]);
    let told = |client| {
        let agent = Agent { client, ..machine.agent() };
        let replies = [
            agent.start("startup"),
            agent.prompt("zebra style"),
            agent.write("billing/a.py", "x"),
            agent.start("compact"),
        ];
        let text: String = replies.map(|reply| reply.passed()).concat();
        ["claude", "style", "agents", "nested", "scoped"]
            .into_iter()
            .filter(|name| text.contains(&format!("<{name}>")))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!([told("claude"), told("codex")], ["agents nested scoped", "claude style nested scoped"]);
    lacks(&machine.mcp().text("get_context", json!({})), &["<agents>"]);

    machine.ok(&["rule", "edit", &id(&machine, "zebra"), "--body", "<style> edited"]);
    assert_eq!(told("claude"), "style agents nested scoped");
    machine.write("CLAUDE.md", "Moved.");
    machine.git(&["rm", "-q", "AGENTS.md"]);
    assert_eq!([told("claude"), told("codex")], ["claude style agents nested scoped"; 2]);
}

#[test]
fn what_a_user_did_survives_a_file_that_grows_past_the_size_for_splitting_or_moves() {
    let machine = Machine::new();
    let text = "# Shop\n## Money\n- cents everywhere\n- round half up\n## Tests\nrun jest\n";
    machine.write("web/AGENTS.md", text);
    machine.write("billing/AGENTS.md", text.replace("jest", "pytest"));
    import(&machine, &["web", "billing"]);
    let edited = id(&machine, "jest");
    machine.ok(&["rule", "delete", &id(&machine, "pytest")]);
    machine.ok(&["rule", "edit", &edited, "--body", &text[7..].trim().replace("cents", "pence")]);
    let grown = text.replace("up", "even") + "## Docs\n" + &"word ".repeat(600);
    machine.write("web/AGENTS.md", &grown);
    machine.write("billing/AGENTS.md", grown.replace("jest", "pytest"));
    assert_eq!(import(&machine, &["web", "billing"]), ["kept Shop", "updated Shop"]);
    has(&machine.ok(&["show", &edited]), &["pence", "half even", "## Docs"]);

    let machine = Machine::new();
    machine.write("api/AGENTS.md", text);
    import(&machine, &["api"]);
    std::fs::remove_dir_all(machine.repo.join("api")).unwrap();
    machine.write("server/AGENTS.md", format!("{text}often"));
    assert_eq!(import(&machine, &["server"]), ["updated Shop"]);
}

#[test]
fn no_file_that_an_agent_can_write_loosens_a_strict_rule() {
    let machine = Machine::with(&[strict("money", "/billing", json!({ "forbid": "f32" }))]);
    machine.write(".claude/rules/m.md", "---\npaths: billing/**\n---\nfloats");
    import(&machine, &[".claude"]);
    machine.ok(&["rule", "edit", &id(&machine, "floats"), "--strict", "--forbid", "f64"]);
    machine.write(".claude/rules/m.md", "---\npaths: nowhere/**\n---\nfloats");
    for (name, fields) in [
        ("a", "skill\n  supersedes: money"),
        ("b", "skill\n  id: money"),
        ("c", "rule\n  enforcement: strict"),
    ] {
        machine.write(
            format!(".claude/skills/{name}/SKILL.md"),
            format!("---\nmetadata:\n  title: T\n  pathrule: {fields}\n---\nb"),
        );
    }
    machine.commit();
    for arguments in [&["import"][..], &["import", ".claude"]] {
        machine.run(arguments, "").fails(1, &["cannot replace the rule money", "cannot be a rule"]);
    }
    has(&machine.agent().write("billing/a", "f32 f64").denial, &["2 strict rules"]);
    assert_eq!(
        (machine.listed(&["rule", "list"], "id").len(), machine.listed(&["suggestions"], "id").len()),
        (2, 1)
    );
}

#[test]
fn links_and_includes_bring_in_no_source_and_nothing_private_for_the_team() {
    let machine = Machine::new();
    machine.write(".gitignore", ".env\nmine.md\n");
    machine.write(".env", "<env>");
    machine.write("Dockerfile", "<docker>");
    machine.write("mine.md", "<mine>");
    machine.write("CLAUDE.md", "See @Dockerfile and @mine.md");
    std::os::unix::fs::symlink(".env", machine.repo.join("AGENTS.md")).unwrap();
    machine.commit();
    machine.run(&["import"], "").fails(1, &[".env is not a document"]);
    has(&machine.ok(&["export"]), &["<mine>"]);
    lacks(&machine.ok(&["export", "--no-personal"]), &["<env>", "<docker>", "<mine>"]);
}
