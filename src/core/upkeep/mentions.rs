//! The words of a body that may be paths.

use std::ops::Range;

/// A line with one of these knows that the path is gone.
const KNOWING: [&str; 11] = [
    "no longer",
    "removed",
    "deleted",
    "formerly",
    "used to",
    "renamed",
    "moved",
    "previously",
    "replaced",
    "not exist",
    "n't exist",
];
/// A line with one of these may name a path that was never meant to exist.
const SUPPOSING: [&str; 14] = [
    "e.g", "example", "such as", "creat", "add ", "new ", "generat", "never", "not ", "n't", "like ", "if ",
    "foo", "my",
];

pub struct Mention<'a> {
    pub at: Range<usize>,
    pub text: &'a str,
    /// It is surely meant as a file that exists.
    pub is_plain_claim: bool,
}

fn has_extension(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, ending)| {
        (1..=8).contains(&ending.len()) && ending.starts_with(|c: char| c.is_ascii_lowercase())
    })
}

pub fn find(body: &str) -> Vec<Mention<'_>> {
    let (mut found, mut is_code) = (Vec::new(), false);
    let start_of = |part: &str| part.as_ptr() as usize - body.as_ptr() as usize;
    for line in body.lines() {
        is_code ^= line.trim_start().starts_with("```");
        let lower = std::cell::LazyCell::new(|| line.to_lowercase());
        let says = |words: &[&str]| words.iter().any(|word| lower.contains(word));
        let (knows, supposes) =
            (std::cell::LazyCell::new(|| says(&KNOWING)), std::cell::LazyCell::new(|| says(&SUPPOSING)));
        let words = line
            .split(|c: char| c.is_whitespace() || "`'\",;|=".contains(c))
            .flat_map(|word| word.split("]("));
        for word in words.filter(|word| word.contains(['/', '.'])) {
            let word = word
                .trim_start_matches(['(', '[', '*'])
                .trim_end_matches(['.', ':', ')', ']', '*', '!', '?']);
            // A line number or an anchor is no part of the path.
            let text = word.split([':', '#']).next().unwrap_or_default();
            let is_path = !word.contains("://")
                && !text.starts_with(['@', '~'])
                && !text.contains(['*', '<', '>', '{', '$', '…'])
                && !text.contains("...");
            let is_file = has_extension(text.rsplit('/').next().unwrap_or_default());
            if is_path && text.contains(char::is_alphabetic) && (is_file || text.contains('/')) && !*knows {
                let is_plain_claim = is_file && text.contains('/') && !is_code && !*supposes;
                found.push(Mention { at: start_of(text)..start_of(text) + text.len(), text, is_plain_claim });
            }
        }
    }
    found
}

#[test]
fn paths_are_found_as_people_write_them() {
    let body = "See `src/a.rs:12`, [the guide](docs/b.md#top) and **lib/**.\r\nNot https://x.example/c.js, @scope/pkg or src/*.ts.\nWe removed old/d.py.";
    assert_eq!(
        find(body).iter().map(|found| &body[found.at.clone()]).collect::<Vec<_>>(),
        ["src/a.rs", "docs/b.md", "lib/"]
    );
}
