//! Seeded property tests of front matter, instruction files, the Markdown format and merging.

use pathrule::core::instructions::{self, Entries, Role};
use pathrule::core::knowledge::merge::merge;
use pathrule::core::knowledge::record::Record;
use pathrule::core::knowledge::{
    Content, Id, Kind, OriginFile, Scope, WorkspacePath, front_matter, markdown, secrets,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::properties::{joined, seeded};

const AWKWARD: &[&str] = &[
    "a", "é", ": ", "#", " ", "\n", "\r\n", "---", "'", "\"", "*", "- ", "|", "true", "1", "{", "[", "(",
    ")", ",", "\\", "@", "globs:", "\u{85}",
];

fn content() -> impl Strategy<Value = Content> {
    let scopes = vec(select(&["/", "*.ts", "/a b", "/#x", "/{a,b}: c"][..]), 0..3);
    let text = || joined(AWKWARD, "", 6);
    (
        select(&[Kind::Rule, Kind::Memory, Kind::Skill][..]),
        text(),
        text(),
        proptest::option::of(text()),
        scopes,
        any::<bool>(),
    )
        .prop_filter_map("empty", |(kind, title, body, description, scopes, personal)| {
            let scopes =
                scopes.iter().map(|scope| Scope::parse(scope, &WorkspacePath::root()).unwrap()).collect();
            Content { scopes, description, personal, ..Content::new(kind, title, body) }.validated().ok()
        })
}

fn entries(text: &str) -> anyhow::Result<Entries> {
    let (path, mut entries) = (".cursor/rules/a.mdc", Entries::default());
    let role = Role::of(&WorkspacePath::root().join(path).unwrap()).unwrap();
    let file = OriginFile { path: path.to_owned(), via: None, loaded_by: Vec::new() };
    entries.add(&role, &role.reach(&front_matter::split(text)?.0), &file, text, false)?;
    Ok(entries)
}

proptest! {
    #![proptest_config(seeded(1_000))]

    #[test]
    fn an_item_reads_back_from_markdown_as_written(content in content(), id in select(&["a", "1", "true", "0x1f"][..])) {
        let record = Record { id: Some(Id::parse(id).unwrap()), content };
        prop_assert_eq!(markdown::read(&markdown::write(&record, "name").unwrap()).unwrap(), Some(record));
    }

    #[test]
    fn any_front_matter_and_text_import_or_are_said_to_be_unclosed(front in joined(AWKWARD, "", 10), body in joined(AWKWARD, "", 10)) {
        let mut text = format!("---\nglobs:{front}\n---\n{body}");
        instructions::includes(&text);
        prop_assert_eq!(secrets::redact(&mut text), []);
        prop_assert!(entries(&text).is_ok(), "{:?}", entries(&text).err());
    }

    #[test]
    fn splitting_keeps_every_word_and_each_item_fits_a_reply(parts in vec((select(&["# ", "## ", "### ", "- ", "", "> ", "```\n", "\n"][..]), select(&[1, 3, 200, 900][..])), 1..12)) {
        let mut words = (0..).map(|number| format!("w{number}é"));
        let text: String = parts.iter().map(|(start, count)| format!("{start}{}\n", words.by_ref().take(*count).collect::<Vec<_>>().join(" "))).collect();
        let list = entries(&text).unwrap().list;
        let kept: String = list.iter().map(|entry| format!("{} {} ", entry.keys[0], entry.content.body)).collect();
        let kept: std::collections::HashSet<&str> = kept.split_whitespace().collect();
        prop_assert!(text.split_whitespace().filter(|word| word.starts_with('w')).all(|word| kept.contains(word)));
        prop_assert!(list.iter().all(|entry| entry.content.body.len() <= 6_000));
    }

    #[test]
    fn a_merge_takes_a_lone_change_and_finds_the_same_conflicts_either_way(base in content(), ours in content(), theirs in content()) {
        prop_assert_eq!(merge(&base, &base, &theirs), (theirs.clone(), vec![]));
        prop_assert_eq!(merge(&base, &ours, &base), (ours.clone(), vec![]));
        prop_assert_eq!(merge(&base, &ours, &ours), (ours.clone(), vec![]));
        prop_assert_eq!(merge(&base, &ours, &theirs).1, merge(&base, &theirs, &ours).1);
    }
}
