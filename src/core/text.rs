//! Small text helpers that several layers share.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

/// Equal for equal values in every process of one build. Another build may differ, so it is no id.
pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// `1 item`, `2 items`, `2 memories`.
pub fn count(number: usize, noun: &str) -> String {
    match (number, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) if !stem.ends_with(['a', 'e', 'o']) => format!("{number} {stem}ies"),
        _ => format!("{number} {noun}s"),
    }
}

/// The text on one line, cut with an ellipsis if it has more than `limit` characters.
pub fn summary(text: &str, limit: usize) -> String {
    let words = text.split_whitespace().flat_map(|word| [" ", word]).skip(1);
    let mut characters = words.flat_map(str::chars);
    let mut line: String = characters.by_ref().take(limit).collect();
    if characters.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// The text as a terminal may show it: characters that would move the cursor, recolour the screen
/// or reorder a line are spelled out. Line breaks and tabs stay.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (character.is_control() && !matches!(character, '\n' | '\t')) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_agree_with_their_noun() {
        let counted = [count(1, "memory"), count(2, "memory"), count(0, "rule"), count(30, "day")];
        assert_eq!(counted, ["1 memory", "2 memories", "0 rules", "30 days"]);
    }

    #[test]
    fn a_summary_is_one_bounded_line() {
        assert_eq!(summary(" a\n b ", 3), "a b");
        assert_eq!(summary("éé éé", 3), "éé…");
    }

    #[test]
    fn escape_sequences_are_spelled_out() {
        assert_eq!(printable("a\x1b[2J\rb\u{202e}\r\n\tc"), "a\\u{1b}[2J\\rb\\u{202e}\n\tc");
    }
}
