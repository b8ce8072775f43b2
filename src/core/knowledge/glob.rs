//! Glob matching, one name at a time. Nothing is compiled to a regular expression, which would cost
//! the hook more than the rest of its work.
//!
//! Web frameworks name real folders `[id]`, so brackets always match themselves. They are also a
//! character class in a name that has `*` or `?`, or when they hold only ranges, as `[0-9]` does.

use anyhow::{Result, ensure};
use glob::Pattern;

use super::WorkspacePath;

const MAX_ALTERNATIVES: usize = 128;

/// Expands `{a,b}`. Braces without a comma are part of a name.
pub fn alternatives(pattern: &str) -> Result<Vec<String>> {
    let (mut done, mut pending) = (Vec::new(), vec![pattern.to_owned()]);
    while let Some(text) = pending.pop() {
        match first_choice(&text) {
            None => done.push(text),
            Some(marks) => {
                let (before, after) = (&text[..marks[0]], &text[marks[marks.len() - 1] + 1..]);
                let choices = marks.windows(2).rev().map(|pair| &text[pair[0] + 1..pair[1]]);
                pending.extend(choices.map(|choice| format!("{before}{choice}{after}")));
            }
        }
        ensure!(
            done.len() + pending.len() <= MAX_ALTERNATIVES,
            "its braces give more than {MAX_ALTERNATIVES} alternatives"
        );
    }
    Ok(done)
}

/// The positions of the braces and commas of the first outermost `{a,b}`.
fn first_choice(text: &str) -> Option<Vec<usize>> {
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut found: Option<Vec<usize>> = None;
    for (at, byte) in text.bytes().enumerate() {
        match (byte, open.last_mut()) {
            (b'{', _) => open.push(vec![at]),
            (b',', Some(marks)) => marks.push(at),
            (b'}', Some(marks)) => {
                marks.push(at);
                let closed = open.pop().filter(|marks| marks.len() > 2);
                found = [found, closed].into_iter().flatten().min_by_key(|marks| marks[0]);
            }
            _ => {}
        }
    }
    found
}

/// Whether one name of a pattern can match anything but itself.
pub fn is_wild(name: &str) -> bool {
    let only_ranges = |class: &str| {
        !class.is_empty() && class.as_bytes().chunks(3).all(|range| range.len() == 3 && range[1] == b'-')
    };
    name.contains(['*', '?'])
        || name
            .split('[')
            .skip(1)
            .any(|rest| rest.split_once(']').is_some_and(|(class, _)| only_ranges(class)))
}

/// Whether a brace-free pattern matches the path or one of its folders.
pub fn covers(pattern: &str, path: &WorkspacePath) -> bool {
    let names: Vec<&str> = path.names().collect();
    // `reached[n]`: the pattern so far can match exactly the first n names.
    let mut reached = vec![false; names.len() + 1];
    reached[0] = true;
    for part in pattern.split('/').filter(|part| !part.is_empty()) {
        let Some(first) = reached.iter().position(|reached| *reached) else { return false };
        if part.starts_with("**") {
            reached[first..].fill(true);
        }
        if part != "**" {
            for index in (first..names.len()).rev() {
                reached[index + 1] = reached[index] && name_matches(part, names[index]);
            }
            reached[first] = false;
        }
    }
    reached.contains(&true)
}

fn name_matches(part: &str, name: &str) -> bool {
    if part == name || !is_wild(part) {
        return part == name;
    }
    // Most names fail on their plain beginning or end, before any pattern is built.
    let head = part.split(['*', '?', '[']).next().unwrap_or_default();
    if !name.starts_with(head) || !name.ends_with(plain_ending(part)) {
        return false;
    }
    let mut part = part.to_owned();
    while part.contains("**") {
        part = part.replace("**", "*");
    }
    let matches = |part: &str| Pattern::new(part).is_ok_and(|pattern| pattern.matches(name));
    matches(&part) || (part.contains('[') && matches(&part.replace('[', "[[]")))
}

/// What follows the last wildcard of a name: `.test.ts` in `*.test.ts`.
pub fn plain_ending(part: &str) -> &str {
    part.rsplit(['*', '?', ']']).next().unwrap_or_default()
}
