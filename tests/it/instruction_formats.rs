//! Finding instruction files, and reading them as their authors meant.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::*;

fn exported(machine: &Machine) -> Vec<Value> {
    machine.ok(&["export"]).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A file, its front matter with `|` for a line break, and its scopes.
const FILES: &[(&str, &str, &str)] = &[
    ("AGENTS.md", "", "/"),
    ("web/CLAUDE.md", "", "/web"),
    ("web/[id]/Gemini.md", "", "/web/[id]"),
    (".claude/CLAUDE.md", "", "/"),
    (".claude/rules/plain.md", "", "/"),
    (".claude/rules/deep/a.md", "paths:|  - src/**/*.ts|  - Makefile # top", "/src/**/*.ts /Makefile"),
    (".claude/rules/bare.md", "Paths:|- *.{ts, tsx}|- \"lib/**\"", "**/*.{ts,tsx} /lib/**"),
    (".claude/skills/ship/SKILL.md", "name: ship|description: Use when: shipping", ""),
    ("web/.agents/skills/build/SKILL.md", "description: >|  Two|  lines", "/web"),
    (".cursorrules", "", "/"),
    (
        ".cursor/rules/colon.mdc",
        "description: Style: strict|globs: *.ts,*.tsx|alwaysApply: false",
        "**/*.ts **/*.tsx",
    ),
    (".cursor/rules/always.mdc", "globs: web/|alwaysApply: True", "/"),
    (".cursor/rules/asked.mdc", "description: Deploys|globs: |alwaysApply: false", ""),
    (".cursor/rules/manual.mdc", "", ""),
    (".cursor/rules/list.mdc", "globs: [*.py, \"Dockerfile\", !*.pyi]", "**/*.py **/Dockerfile"),
    (".cursor/rules/group.mdc", "globs:app/(shop)/*.(ts¦js) {a,b}/*.md", "/app/(shop)/*.{ts,js} /{a,b}/*.md"),
    (".cursor/rules/endings.mdc", "globs: .ts, .env", "**/*.ts **/.env"),
    ("web/AGENTS.md", "NOTE: prose between rules", "/web"),
    (".cursor/rules/strict.mdc", "pathrule: rule|enforcement: strict|globs: a/b", "/a/b"),
    (
        "web/.cursor/rules/nested.mdc",
        "globs: *.css, src/**, web/lib/**",
        "/web/**/*.css /web/src/** /web/lib/**",
    ),
    (".github/copilot-instructions.md", "", "/"),
    (".github/instructions/go.instructions.md", "applyTo: \"**.go, go.mod\"", "**/*.go **/go.mod"),
    (".github/instructions/all.instructions.md", "applyTo: ['*']", "/"),
    (".github/instructions/variable.instructions.md", "applyTo: '**/${input:file}'", ""),
    (".windsurf/rules/glob.md", "trigger: glob|globs: '**/*.rs'", "**/*.rs"),
    (".windsurf/rules/on.md", "trigger: always_on", "/"),
    (".windsurf/rules/manual.md", "trigger: manual|globs: *.rs", ""),
    (".clinerules/on.md", "", "/"),
    ("billing/.clinerules", "", "/billing"),
];

#[test]
fn case_19_each_file_gets_the_scope_that_its_author_meant_however_it_is_saved() {
    let savings: [fn(String) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| format!("\u{feff}\n{text}").replace("---\n", "--- \n").replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    let exports = savings.map(|save| {
        let machine = Machine::new();
        for (file, front, _) in FILES {
            let front = if front.is_empty() {
                String::new()
            } else {
                format!("---\n{}\n---\n", front.replace('|', "\n").replace('¦', "|"))
            };
            machine.write(file, save(format!("{front}Text of <{file}>.\n")));
        }
        machine.write("docs/agents.md", "A page about agents.");
        machine.commit();
        machine.write("billing/AGENTS.md", "Not tracked.");
        let preview = machine.ok(&["import", "--dry-run"]);
        assert_eq!(machine.count("items"), 0);
        let ran = machine.run(&["import"], "");
        has(&ran.stderr, &["editor's variable", "excludes files", "billing/AGENTS.md"]);
        has(&preview, &[ran.ok().trim_end()]);
        assert_eq!(machine.git(&["status", "--porcelain"]), "?? billing/AGENTS.md\n");
        exported(&machine)
    });
    assert_eq!(exports[0].len(), FILES.len());
    for (file, _, scopes) in FILES {
        let item = exports[0]
            .iter()
            .find(|item| item["body"].as_str().unwrap().contains(&format!("<{file}>")))
            .unwrap();
        assert_eq!(item["paths"], json!(scopes.split_whitespace().collect::<Vec<_>>()), "{file}");
        assert_eq!(item["priority"] == "high", *scopes == "/", "{file}");
        assert_eq!(item["kind"] == "skill", file.ends_with("SKILL.md"));
        assert_ne!(item["enforcement"], "strict");
    }
    assert!(exports.iter().all(|export| *export == exports[0]));
}

#[test]
fn a_long_file_is_split_at_its_headings_and_nothing_is_lost() {
    let (machine, filler) =
        (Machine::new(), |word: &str, count| format!("- {word} and more words\n").repeat(count));
    let text = format!(
        "# Shop\nIntro.\n## Testing\n```sh\n# not a heading\n```\n### Unit\n{}### `e2e` runs\n{}\n---\n\nStyle\n-----\n{}## Never use tabs\n",
        filler("unit", 100),
        filler("browser", 100),
        filler("style", 400)
    );
    machine.write("web/AGENTS.md", &text);
    machine.ok(&["import", "web"]);
    let items = Value::from(exported(&machine));
    assert_eq!(
        column(&items, "title"),
        [
            "Shop",
            "Shop > Testing",
            "Shop > Testing > Unit",
            "Shop > Testing > e2e runs",
            "Shop > Style",
            "Shop > Style > part 2",
            "Shop > Never use tabs"
        ]
    );
    let bodies = column(&items, "body").join("\n");
    assert_eq!(bodies.matches("and more words").count(), 600);
    has(&bodies, &["Intro.", "# not a heading"]);
}

#[test]
fn copies_links_and_includes_are_folded_and_nothing_outside_or_unreadable_stops_the_rest() {
    let machine = Machine::new();
    machine.write("../secret.md", "<outside>");
    machine.write("AGENTS.md", "<shared> See @docs/my_style.md, @../secret.md, @billing/invoice.py, `@docs/code.md` and @scope/name.\n");
    machine.write("docs/my_style.md", "<style> @../AGENTS.md\n");
    machine.write("docs/code.md", "<code>");
    symlink("AGENTS.md", machine.repo.join("CLAUDE.md")).unwrap();
    machine.write("GEMINI.md", "AGENTS.md");
    machine.write("web/AGENTS.md", "<copy>\n");
    machine.write("billing/CLAUDE.md", "<copy>\r\n\r\n");
    machine.write("rules/linked.mdc", "---\nglobs: *.go\n---\n<linked>");
    machine.write(".cursor/keep", "");
    symlink("../rules", machine.repo.join(".cursor/rules")).unwrap();
    symlink("../../secret.md", machine.repo.join("web/GEMINI.md")).unwrap();
    machine.write(".cursorrules", b"caf\xe9");
    machine.write(".claude/rules/open.md", "---\npaths: a\n<open>");
    machine.commit();
    machine.run(&["import"], "").fails(
        1,
        &[
            "web/GEMINI.md: it is a link that leads out",
            ".cursorrules: it is not UTF-8",
            "open.md: its front matter is not closed",
            "@../secret.md was not included: it is outside",
            "@billing/invoice.py was not included",
        ],
    );
    let items = Value::from(exported(&machine));
    assert_eq!(column(&items, "paths"), [r#"["**/*.go"]"#, r#"["/"]"#, r#"["/"]"#, r#"["/billing","/web"]"#]);
    lacks(&items.to_string(), &["<outside>", "<code>", "total = 1"]);
}

#[test]
fn setup_offers_the_import_and_yes_alone_does_not_agree_to_it() {
    let machine = Machine::bare();
    machine.write("AGENTS.md", "<wide>");
    machine.commit();
    has(&machine.run(&["setup", "--yes"], "").stderr, &["1 instruction file", "pathrule import"]);
    assert_eq!(machine.count("items"), 0);
    machine.ok(&["setup", "--yes", "--import"]);
    assert_eq!(machine.count("items"), 1);
}
