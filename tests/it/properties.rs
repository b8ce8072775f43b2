//! Seeded property tests of the parsers, the matching and the indexes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use pathrule::core::action::{Action, diff, patch, shell};
use pathrule::core::knowledge::record::{self, Record};
use pathrule::core::knowledge::{
    Change, Content, Id, Item, ItemNum, Kind, Priority, Scope, Status, VersionNum, WorkspacePath,
};
use pathrule::core::routing::ledger::Ledger;
use pathrule::core::routing::reply::{Composer, Form, Occasion, REPLY_BYTES};
use pathrule::core::routing::route::{Heading, Standing};
use pathrule::core::routing::wording::Lookup;
use pathrule::core::routing::{postings, prompt};
use pathrule::features::disk::RealDisk;
use pathrule::features::reach;
use pathrule::store::{Author, Store, Take, Workspace};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

pub fn joined(
    parts: &'static [&'static str],
    separator: &'static str,
    most: usize,
) -> impl Strategy<Value = String> {
    vec(select(parts), 1..=most).prop_map(move |parts| parts.join(separator))
}

fn scope() -> impl Strategy<Value = Scope> {
    let names = &[
        "a",
        "b",
        "a.ts",
        "[id]",
        "*",
        "**",
        "*.ts",
        "*.test.ts",
        "a*",
        "?",
        "{a,b}",
        "*.{ts,rs}",
        "**.rs",
        "[a-b]",
    ];
    joined(names, "/", 3).prop_map(|text| Scope::parse(&text, &WorkspacePath::root()).unwrap())
}

fn path() -> impl Strategy<Value = WorkspacePath> {
    joined(&["a", "b", "ab", "a.ts", "b.test.ts", "b.rs", "[id]"], "/", 4)
        .prop_map(|text| WorkspacePath::root().join(&text).unwrap())
}

fn content() -> impl Strategy<Value = Content> {
    let words = || joined(&["tax", "rate", "invoice", "parseTax", "請求", "\"", "\n"], " ", 6);
    (words(), vec(scope(), 0..3)).prop_map(|(body, scopes)| {
        Content { scopes, ..Content::new(Kind::Rule, "T", body + ".") }.validated().unwrap()
    })
}

pub fn store() -> (tempfile::TempDir, Store, Workspace, Author) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder.path().join("store")).unwrap();
    let workspace = store.add_workspace(Path::new("/repo"), Path::new("/repo/.git")).unwrap();
    (
        folder,
        store,
        workspace,
        Author {
            name: "test".to_owned(),
            now: jiff::Timestamp::now(),
            is_agent: false,
            allows_secrets: false,
        },
    )
}

proptest! {
    #![proptest_config(seeded(1_000))]

    #[test]
    fn a_scope_is_stable_and_covers_all_below_what_it_covers(scope in scope(), path in path()) {
        prop_assert_eq!(&Scope::parse(scope.as_str(), &WorkspacePath::root()).unwrap(), &scope);
        prop_assert!(!scope.covers(&path) || scope.covers(&path.join("below").unwrap()));
    }

    #[test]
    fn any_scope_that_parses_covers_the_path_of_the_same_name(text in "[a\\[\\]*?!.()é/-]{1,12}") {
        if let Ok(scope) = Scope::parse(&format!("/{text}"), &WorkspacePath::root()) {
            prop_assert!(scope.covers(&WorkspacePath::root().join(&text).unwrap()));
        }
    }

    #[test]
    fn a_record_reads_back_as_written(content in content()) {
        let record = Record { id: None, content };
        prop_assert_eq!(record::parse(&serde_json::to_string(&record).unwrap()).unwrap().0, record);
    }

    #[test]
    fn any_prompt_gives_distinct_terms_and_paths_without_spaces(text in "(\\PC|[/.()_ ]){0,40}") {
        let terms = prompt::terms(&text);
        prop_assert_eq!(BTreeSet::from_iter(&terms).len(), terms.len());
        prop_assert!(prompt::path_words(&text).iter().all(|word| !word.contains(char::is_whitespace)));
    }

    #[test]
    fn the_shell_patch_and_diff_readers_never_panic_and_give_absolute_paths(words in vec(select(&[
        "cat", "cd", "sed -i", "git", "checkout", "mv", "find", "-exec", "xargs", "-I", "bash -c", "env", "printf", "perl", "%", "timeout",
        "a", "é/*", "..", "-", "--", "-é", "-t", "s/é/", "x=", "$x", "${", "}", "{", "$(", "(", ")", "`", "'", "\"", "$'\\x", "\\", "~", "|", "&&",
        ";", "\n", ">", "<", "<<E", "E", "<(", "for x in", "do", "done", "*** Add File:", "*** Move to:", "*** Update File:", "+",
        "python3 -c", "open(", "99999999999999999999999", "Path(", "-name", "-o", "!", "git apply", "diff --git ", "\n--- ", "\n+++ ", "\n@@ -1 +1 @@\n", "\"\\3",
    ][..]), 0..12), separator in select(&[" ", ""][..])) {
        let (text, mut action) = (words.join(separator), Action::default());
        shell::read(&text, Path::new("/no/such/repo"), &RealDisk, &mut action);
        patch::read(&text, Path::new("/no/such/repo"), &mut action);
        let _ = diff::read(&text);
        prop_assert!(action.touches.iter().all(|touch| touch.path.is_absolute()));
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn after_any_edits_the_indexes_say_what_a_scan_says(
        first in vec(content(), 1..500),
        edits in vec(vec((any::<Index>(), proptest::option::of(content())), 1..40), 0..4),
        paths in vec(path(), 20),
    ) {
        let (_folder, store, workspace, author) = store();
        let mut items: Vec<Item> =
            store.write(workspace.num, &author, |writer| first.into_iter().map(|content| writer.create(None, content)).collect()).unwrap();
        for batch in edits {
            store.write(workspace.num, &author, |writer| {
                for (index, content) in batch {
                    let item = index.get_mut(&mut items);
                    let change = if content.is_some() { Change::Edited } else { Change::Deleted };
                    *item = writer.revise(item, change, content.unwrap_or_else(|| item.content().clone()))?;
                }
                Ok(())
            }).unwrap();
        }
        items.retain(|item| item.status() == Status::Active);

        for path in &paths {
            let routes = reach::routes(&store, &[(workspace.num, path)], |_, _, _| Take::Yes).unwrap();
            let found: BTreeSet<VersionNum> = routes.iter().map(|reached| reached.route.heading.version).collect();
            let covering = items.iter().filter(|item| item.content().scopes.iter().any(|scope| scope.covers(path)));
            prop_assert_eq!(found, covering.map(|item| item.head.num).collect::<BTreeSet<_>>(), "{}", path);
        }
        let weighed: Vec<_> = items.iter().map(|item| (item.num, postings::weigh(item.content()).0)).collect();
        for term in ["tax", "rate", "invoic", "請求", "ts"] {
            let list = store.postings(workspace.num, term, usize::MAX).unwrap().unwrap();
            let expected: BTreeMap<_, _> = weighed.iter().filter_map(|(item, terms)| Some((*item, *terms.get(term)?))).collect();
            prop_assert!(list.postings().map(|posting| (posting.item, posting.weight)).eq(expected.clone()), "{}", term);
            prop_assert!(items.iter().all(|item| list.weight_in(item.num) == expected.get(&item.num).copied()));
        }
        prop_assert_eq!(store.workspaces().unwrap()[0].corpus.items as usize, items.len());
    }

    #[test]
    fn replies_fit_and_give_each_urgent_rule_exactly_once(
        sizes in vec((1..300usize, 1..4_000usize, select(&["x", "\"", "語", "\u{1}"][..]), any::<bool>()), 1..40),
    ) {
        let contents: Vec<Content> = sizes.iter().map(|(title, body, filler, high)| Content {
            priority: high.then_some(Priority::High),
            ..Content::new(Kind::Rule, filler.repeat(*title), filler.repeat(*body))
        }).collect();
        let mut headings: Vec<Heading> = (0..).zip(&contents).map(|(number, content)| Heading {
            item: ItemNum(number),
            version: VersionNum(number),
            id: Id::from_random([number as u8; 10]),
            title: content.title.clone(),
            standing: Standing::of(content),
        }).collect();
        headings.sort_by_key(|heading| heading.standing);

        let (mut ledger, mut given) = (Ledger::default(), vec![0; headings.len()]);
        for _ in 0..=headings.len() {
            let composer = Composer { occasion: Occasion::Touch(&["/a"]), lookup: Lookup::Shell("pathrule"), ledger: &mut ledger, verdict: "" };
            let reply = composer.compose(&headings.iter().collect::<Vec<_>>(), |index| Ok((contents[headings[index].version.0 as usize].clone(), String::new()))).unwrap();
            prop_assert!(serde_json::to_string(&reply.text).unwrap().len() <= REPLY_BYTES + 2);
            given.iter_mut().zip(reply.forms).for_each(|(times, form)| *times += usize::from(form.is_some_and(|form| form != Form::Title)));
            prop_assert_eq!(&Ledger::decode(&ledger.encode()), &ledger);
        }
        prop_assert!(headings.iter().zip(given).all(|(heading, times)| times == 1 || (times == 0 && !heading.standing.is_urgent())));
    }
}
