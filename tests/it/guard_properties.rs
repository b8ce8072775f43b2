//! Seeded property tests of the checks.

use pathrule::core::guard::needles;
use pathrule::core::guard::pattern::{self, Pattern};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use crate::properties::{joined, seeded};
use crate::support::*;

fn file() -> impl Strategy<Value = String> {
    let lines = &["a", "b", "x: f64", "  x: f64", "y: f64", "buf64", "TODO", "", "é ", "-- f64", "++ a"];
    vec(select(&lines[..]), 1..6).prop_map(|lines| lines.join("\n") + "\n")
}

proptest! {
    #![proptest_config(seeded(3_000))]

    #[test]
    fn needles_never_rule_out_a_match(
        source in joined(&["a", "K", "s", "É", "(?i)", "|", "?", "*", "{2}", "(a|ss)", "[aK]", "[^a]", "\\b", ".", "(k|)", "\\d"], "", 5),
        text in joined(&["a", "A", "k", "K", "\u{212a}", "s", "\u{17f}", "é", "É", " ", "7"], "", 6),
    ) {
        if let Ok(parsed) = pattern::parse(&source) {
            let matches = Pattern::new(&source, 0).unwrap().find(&text).is_some();
            prop_assert!(!matches || needles::are_in(&needles::of(&parsed), &needles::fold(&text)));
        }
    }
}

#[test]
fn the_hook_and_check_agree_on_the_same_edit_or_patch() {
    let machine = Machine::with(&[
        strict("cents", "/billing", json!({ "forbid": "\\bf64\\b" })),
        strict("tidy", "**/*.rs", json!({ "forbid": "^TODO| $" })),
        strict("frozen", "/gen", json!({ "protect": true })),
    ]);
    let verdicts = std::cell::RefCell::new([0; 2]);
    proptest!(seeded(120), |(path in select(&["billing/a.py", "billing/a.rs", "web/a.rs", "web/a.py", "gen/a"][..]), old in file(), new in file())| {
        prop_assume!(old != new);
        let hunks = diffy::create_patch(&old, &new).to_string().split_inclusive('\n').skip(2).collect::<String>();
        let by_check = machine.run(&["check"], format!("--- a/{path}\n+++ b/{path}\n{hunks}"));
        prop_assert_eq!(by_check.stderr, "");
        let by_edit = machine.agent().edit(path, &old, &new).denial;
        let by_patch = machine.agent().patch(&format!("*** Update File: {path}\n{}", hunks.trim_end_matches('\n'))).denial;
        for rule in ["cents", "tidy", "frozen"] {
            let denies = |denial: &str| denial.contains(&format!("(strict rule {rule})"));
            prop_assert_eq!([denies(&by_edit), denies(&by_patch)], [by_check.stdout.contains(rule); 2], "{}", rule);
        }
        verdicts.borrow_mut()[usize::from(by_edit.is_empty())] += 1;
    });
    assert!(verdicts.into_inner().iter().all(|count| *count > 20));
}
