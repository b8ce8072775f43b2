//! The docs say what the binary does.

use std::fs;
use std::path::Path;

use clap::CommandFactory;
use pathrule::roles::cli::Cli;

use crate::support::*;

fn reference(command: &mut clap::Command, name: &str, page: &mut String) {
    let help = command.render_long_help().to_string();
    let help: Vec<&str> = help.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    *page += &format!("\n## `{name}`\n\n```text\n{}\n```\n", help.join("\n"));
    for subcommand in command.get_subcommands_mut().filter(|subcommand| subcommand.get_name() != "help") {
        // Memories and skills have the commands of rules, and only `add` shows how they differ.
        if !matches!(name, "pathrule memory" | "pathrule skill") || subcommand.get_name() == "add" {
            reference(subcommand, &format!("{name} {}", subcommand.get_name()), page);
        }
    }
}

#[test]
fn the_cli_reference_is_current() {
    let mut page = "# Command reference\n\nGenerated from the help by `UPDATE_DOCS=1 scripts/test reference`. Exit codes: 0 done, \
                    1 failed, 2 usage.\n`memory` and `skill` have the same commands as `rule`, with the fields that their `add` shows.\n"
        .to_owned();
    let mut command = Cli::command().term_width(100);
    command.build();
    reference(&mut command, "pathrule", &mut page);
    let path = Path::new(PROJECT).join("docs/cli.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "run `UPDATE_DOCS=1 scripts/test reference`");
}

#[test]
fn the_readme_shows_what_the_example_prints() {
    let machine = Machine::bare();
    let transcript = run(machine.program(Path::new(PROJECT).join("scripts/example")).arg(BINARY), "").ok();
    has(&transcript, &["Pathrule: project knowledge", "Pathrule denied"]);
    let without_ids = |text: &str| {
        let is_id = |word: &str| [8, 20].contains(&word.len()) && word.chars().all(|c| c.is_ascii_hexdigit());
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !is_id(word)).collect::<Vec<_>>().join(" ")
    };
    has(&without_ids(&machine.read(Path::new(PROJECT).join("README.md"))), &[&without_ids(&transcript)]);
}

#[test]
fn the_api_reference_is_current_and_each_of_its_references_resolves() {
    let (document, path) =
        (Machine::bare().json(&["serve", "openapi"]), Path::new(PROJECT).join("docs/openapi.json"));
    let page = format!("{document:#}\n");
    for reference in page.split("\"$ref\": \"#").skip(1) {
        assert!(document.pointer(reference.split('"').next().unwrap()).is_some(), "{reference}");
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "run `UPDATE_DOCS=1 scripts/test reference`");
}
