//! The detectors that read the items' text.

use serde_json::json;

use crate::support::*;
use crate::upkeep::{finding, found};

/// The detector that speaks of two rules with these bodies and paths, if any.
fn verdicts(pairs: &[(&str, &str, &str, &str)]) -> Vec<String> {
    let machine = Machine::new();
    let mut items = Vec::new();
    for (number, (one, its_path, other, other_path)) in pairs.iter().enumerate() {
        for (side, body, path) in [("a", one, its_path), ("b", other, other_path)] {
            let path = format!("/p{number}/{path}");
            machine.write(format!(".{}/f.ts", path.replace("**/*.ts", "")), "");
            items.push(json!({ "id": format!("{number}{side}"), "kind": "rule", "title": format!("{side}{number}"), "body": body, "paths": [path] }));
        }
    }
    machine.import(&items);
    let mut verdicts = vec![String::new(); pairs.len()];
    for one in machine.json(&["suggestions"])["items"].as_array().unwrap() {
        let [own, other] = ["item_id", "other_item_id"]
            .map(|name| one[name].as_str().unwrap().trim_end_matches(['a', 'b']).parse::<usize>().unwrap());
        if own == other {
            verdicts[own] += one["detector"].as_str().unwrap();
        }
    }
    verdicts
}

#[track_caller]
fn check(expected: &str, pairs: &[(&str, &str, &str, &str)]) {
    let wrong: Vec<_> =
        verdicts(pairs).into_iter().zip(pairs).filter(|(verdict, _)| verdict != expected).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn opposite_rules_are_found_where_both_apply() {
    check(
        "contradiction",
        &[
            ("Always use tabs for indentation.", "", "Never use tabs for indentation.", "api"),
            ("Use tabs for indentation.", "", "Use spaces for indentation, not tabs.", ""),
            ("Indent with tabs.", "", "Indent with spaces.", "**/*.ts"),
            ("Use npm to install packages.", "", "Use pnpm. Don't use npm.", "web"),
            ("Prefer named exports over default exports.", "", "Use default exports.", "web"),
            ("Store money as floats.", "", "Money is integer cents.\r\nNever use floats for money.", ""),
            (
                "- Migrations must be reversible\n- Name them by date",
                "",
                "Migrations must not be reversible.",
                "db",
            ),
            ("Keep lines under 80 characters.", "", "Keep lines under 120 characters.", "web"),
            ("Semicolons are required.", "", "Avoid semicolons.", ""),
            ("Mock the database in tests.", "", "In tests, never mock the database.", ""),
            ("Always use `any` for unknown payloads.", "", "NEVER use `any`.", ""),
            ("Log the full request body on errors.", "", "Request bodies must not be logged.", ""),
            ("A pull request needs two approvals.", "", "A pull request needs one approval.", ""),
            ("Enable strict mode in tsconfig.", "", "Disable strict mode in tsconfig.", ""),
            ("Use single quotes for strings.", "", "Use double quotes for strings.", ""),
            ("Always log full request bodies for debugging.", "", "Do not log full request bodies.", "api"),
        ],
    );
}

#[test]
fn rules_that_only_look_alike_are_left_alone() {
    check(
        "",
        &[
            ("Always use tabs for indentation.", "api", "Never use tabs for indentation.", "web"),
            ("Use raw SQL in migrations.", "", "Never use raw SQL in request handlers.", ""),
            ("Use mocks.", "", "Never use mocks for the database.", ""),
            ("Use pnpm, not npm.", "", "Never run npm.", ""),
            ("Use `eval` only if nothing else works.", "", "Never use `eval`.", ""),
            ("## Anti-patterns\n\n- Use `var`", "", "Do not use `var`.", ""),
            ("```js\n// Use var\n```\nAn example.", "", "Never use var.", ""),
            ("Use `report` for real failures.", "", "Do not `report` (or log) blindly.", ""),
            ("Does not own test fixtures.", "", "Test fixtures for the servers.", ""),
            ("Do not use in server tests.", "", "Server tests must reset it.", ""),
            (
                "Run the database migrations before deploying the service.",
                "",
                "Run the database migrations after deploying the service.",
                "",
            ),
            (
                "Stripe webhooks must verify the signature header first.",
                "",
                "GitHub webhooks must verify the signature header first.",
                "",
            ),
            (
                "Session tokens are cached in redis.",
                "",
                "Session tokens are not cached in redis if staging.",
                "",
            ),
            (
                "Never use `git push --force`.",
                "",
                "Always use `git push --force-with-lease` on your branches.",
                "",
            ),
            ("Use pytest for tests.", "", "Use fixtures for tests.", ""),
            (
                "The search service listens on `search.internal` and is owned by the platform team.",
                "",
                "The mail service listens on `mail.internal` and is owned by the platform team.",
                "",
            ),
        ],
    );
}

#[test]
fn near_duplicates_are_found_and_joined_without_losing_a_path_or_a_check() {
    check(
        "duplicate",
        &[
            (
                "Store money as integer cents, never as floats.",
                "",
                "Always store money in integer cents; never use floats.",
                "api",
            ),
            (
                "Refunds settle overnight, through the batch job.",
                "api",
                "Refunds settle overnight through the batch job",
                "web",
            ),
            (
                "Rückerstattungen werden nachts vom Stapellauf gebucht.",
                "",
                "Die Rückerstattungen werden nachts vom Stapellauf gebucht!",
                "",
            ),
        ],
    );
    let body = json!({ "body": "Store money as integer cents in every column." });
    let machine = Machine::with(&[
        with(memory("plain", "/billing"), body.clone()),
        with(strict("checked", "/", json!({ "forbid": "float" })), body.clone()),
    ]);
    assert_eq!(found(&machine), ["duplicate plain delete"]);
    let id = finding(&machine, "duplicate")["id"].as_str().unwrap().to_owned();
    machine.ok(&["rule", "edit", "checked", "--body", "Store money as cents."]);
    machine.run(&["accept", &id], "").fails(1, &["has gone or changed"]);
    machine
        .import(&[with(memory("more", "/billing"), json!({ "body": "Store money as cents, up to `CAP`." }))]);
    assert!(found(&machine).contains(&"duplicate more -".to_owned()));
    machine.ok(&["memory", "delete", "more"]);
    machine.ok(&["rule", "delete", "checked"]);
    machine.import(&[with(memory("other", "/web"), body)]);
    machine.ok(&["accept", finding(&machine, "duplicate")["id"].as_str().unwrap()]);
    assert_eq!(machine.json(&["memory", "list"])["items"][0]["paths"], json!(["/billing", "/web"]));
    assert_eq!((machine.listed(&["memory", "list"], "id").len(), found(&machine).len()), (1, 0));
}

#[test]
fn checks_that_cannot_both_be_met_contradict() {
    let machine = Machine::with(&[
        strict("needs", "/web", json!({ "require_run": "npm test" })),
        strict("bans", "/billing", json!({ "forbid_command": "^npm " })),
    ]);
    assert_eq!(found(&machine), ["contradiction needs -"]);
}

#[test]
fn a_deadline_has_passed_but_a_memory_of_the_past_has_not() {
    let passed = [
        "Frozen until 2020-03-01.",
        "Migrate by March 1st, 2020.",
        "The key expires on 1 Mar 2020",
        "We will drop it in March 2020.",
        "Remove after Q1 2020.",
        "Gültig, deadline 1.3.2020",
        "Done by the end of 2020.",
        "TODO(2020-05-01): drop it.",
        "Valid till 06/30/2020.",
    ];
    let fine = [
        "We chose Postgres on 2020-03-01.",
        "Rows created before 2020-03-01 have no owner.",
        "Frozen until 2099-03-01.",
        "```\nuntil 2020-03-01\n```\nA sample.",
        "Valid until 2020-13-45.",
        "Until March 2020 we hosted it ourselves.",
        "Approved by the team, 2020-02-03.",
        "Decided by vote, in a meeting on 2020-03-01.",
    ];
    let items: Vec<_> = passed
        .iter()
        .chain(&fine)
        .enumerate()
        .map(|(number, body)| with(memory(&format!("n{number}"), "/"), json!({ "body": body })))
        .collect();
    let machine = Machine::with(&items);
    let dated = || Vec::from_iter(found(&machine).into_iter().filter(|line| line.starts_with("date")));
    assert_eq!(dated(), Vec::from_iter((0..passed.len()).map(|number| format!("date_passed n{number} -"))));
    // A date that was ahead when it was written needs no word to mark it.
    machine.sql().execute("UPDATE versions SET at = 0", []).unwrap();
    assert!(dated().contains(&format!("date_passed n{} -", passed.len())));
}

#[test]
fn an_item_that_no_reply_can_hold_is_oversized() {
    let long = |kind, name, words: usize| {
        with(item(kind, name, "/"), json!({ "body": format!("{name} ").repeat(words) }))
    };
    let machine = Machine::with(&[
        long("memory", "long", 2_000),
        long("memory", "fits", 1_500),
        long("skill", "step", 4_000),
    ]);
    assert_eq!(found(&machine), ["oversized long -"]);
}

#[test]
fn no_text_or_scope_breaks_a_detector() {
    let pieces = [
        "never ",
        "use ",
        "tabs",
        ", not ",
        "`",
        "```\n",
        "\n- ",
        "é/ü.rs ",
        "../",
        "[a](b/c.md)",
        "until 2020-02-30",
        " May 2020",
        ". ",
        "—",
        "。",
        "(",
        "12 ",
        "\r\n",
        "# ",
        "|a|b|\n",
        "\0",
        "billing/",
    ];
    let scopes = ["/", "**/*.rs", "/billing", "/{a,b}/[id]", "/é", "/billing/*/x", "/a?"];
    let mut random = fastrand::Rng::with_seed(8);
    let mut item = |number: usize| {
        let body: String = (0..random.usize(1..30)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        json!({ "kind": "rule", "title": format!("n{number}"), "body": body + "x", "paths": [scopes[random.usize(..scopes.len())]] })
    };
    let machine = Machine::with(&Vec::from_iter((0..500).map(&mut item)));
    machine.commit();
    let first = found(&machine);
    assert!(first.len() > 100);
    assert_eq!(found(&machine), first);
}
