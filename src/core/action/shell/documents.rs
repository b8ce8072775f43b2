//! Gets a here-document within `$(…)` past the parser, which pairs the quotes and brackets in its
//! text as if they were code. Agents write most commit messages this way. The same trick keeps long
//! numbers from it, on which it panics.

use std::borrow::Cow;

const PAIRED: &str = "'\"`()\\#{}$";
const MAX_DIGITS: usize = 9;
/// Each hidden character is moved this far up, into a private use area.
const SHIFT: u32 = 0x10_ff00;

/// The script with those characters hidden in each such document. `reveal` gives them back.
pub fn hide(script: &str) -> Cow<'_, str> {
    if !script.contains("<<") || !script.contains("$(") {
        return script.into();
    }
    let (mut hidden, mut end, mut follows_opening) = (String::with_capacity(script.len()), None, false);
    for line in script.split_inclusive('\n') {
        if end.is_some_and(|end| line.trim_start_matches('\t').trim_end_matches(['\n', '\r']) != end) {
            hidden.extend(line.chars().map(|c| if PAIRED.contains(c) { shifted(c) } else { c }));
            continue;
        }
        hidden += line;
        end = delimiter(line, follows_opening);
        follows_opening = line.trim_end().ends_with("$(");
    }
    if end.is_some() { script.into() } else { hidden.into() }
}

pub fn hide_long_numbers(script: &str) -> Cow<'_, str> {
    if script.split(|c: char| !c.is_ascii_digit()).all(|digits| digits.len() <= MAX_DIGITS) {
        return script.into();
    }
    let mut digits = 0;
    let hide = |c: char| {
        digits = if c.is_ascii_digit() { digits + 1 } else { 0 };
        if digits > MAX_DIGITS { shifted(c) } else { c }
    };
    script.chars().map(hide).collect()
}

fn shifted(c: char) -> char {
    char::from_u32(c as u32 + SHIFT).unwrap_or(c)
}

pub fn reveal(text: &str) -> Cow<'_, str> {
    let original = |c: char| char::from_u32((c as u32).checked_sub(SHIFT)?).filter(char::is_ascii);
    if text.is_ascii() { text.into() } else { text.chars().map(|c| original(c).unwrap_or(c)).collect() }
}

/// The word that ends the document which this line opens within a substitution.
fn delimiter(line: &str, follows_opening: bool) -> Option<&str> {
    let (before, after) = line.rsplit_once("<<").filter(|(before, _)| !before.ends_with('<'))?;
    let is_within = match before.rsplit_once("$(") {
        Some((outer, inner)) => {
            !inner.contains(')') && !inner.starts_with('(') && !is_in_single_quotes(outer)
        }
        None => follows_opening,
    };
    let word = after.trim_start_matches(['-', ' ', '\'', '"', '\\']);
    let word = word.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).next()?;
    (is_within && !word.is_empty()).then_some(word)
}

fn is_in_single_quotes(start: &str) -> bool {
    let toggle = |open: Option<char>, c| if open == Some(c) { None } else { open.or(Some(c)) };
    start.chars().filter(|c| "'\"".contains(*c)).fold(None, toggle) == Some('\'')
}
