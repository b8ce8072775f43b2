//! What a prompt asks about: its terms, and the words in it that may be paths.

use std::collections::HashSet;

use super::words::{each_term, is_everyday, is_unspaced};

/// A long prompt is mostly a pasted log. The request stands before or after it.
const END_BYTES: usize = 4096;
const MAX_TERMS: usize = 128;
const MAX_SMALL_TALK_TERMS: usize = 2;
const MAX_PATHS: usize = 16;

/// The distinct terms of a prompt. Past the limit, those nearest to either end.
pub fn terms(prompt: &str) -> Vec<String> {
    let mut all = Vec::new();
    for end in ends(prompt) {
        each_term(end, |term| all.push(term.to_owned()));
    }
    from_both_ends(all, MAX_TERMS)
}

/// A few everyday words, such as "thanks, go on", are close in meaning to some item in any store.
pub fn has_topic(terms: &[String]) -> bool {
    terms.len() > MAX_SMALL_TALK_TERMS || !terms.iter().all(|term| is_everyday(term))
}

/// Words with a `/` or a file extension, without the punctuation and line numbers around them.
pub fn path_words(prompt: &str) -> Vec<String> {
    let separates = |c: char| c.is_whitespace() || "\"'`<>,;|=“”‘’、。，「」（）".contains(c);
    let words = ends(prompt).into_iter().flat_map(|end| end.split(separates));
    let mut paths = Vec::new();
    for word in words.filter(|word| word.contains(['/', '.']) && !word.contains("://")) {
        let word = word.rsplit("](").next().unwrap_or(word);
        // Text without spaces runs right up to a path, which may also be named in that script.
        for word in [word, word.trim_matches(is_unspaced)] {
            let word = bare(word);
            if word.contains(['/', '.']) && word.contains(char::is_alphanumeric) {
                paths.push(word.to_owned());
            }
        }
    }
    from_both_ends(paths, MAX_PATHS)
}

fn bare(word: &str) -> &str {
    let mut word = word.split([':', '#']).next().unwrap_or(word).trim_start_matches('@');
    word = word.trim_end_matches(['.', '!', '?']);
    for (open, close) in [('(', ')'), ('[', ']')] {
        // Brackets within a path come in pairs: `app/(shop)/[id]`.
        let (opened, closed) = (word.matches(open).count(), word.matches(close).count());
        if opened > closed {
            word = word.split_once(open).map_or(word, |(_, inside)| inside);
        } else if closed > opened {
            word = word.strip_suffix(close).unwrap_or(word);
        } else if word.starts_with(open) && word.ends_with(close) {
            word = &word[1..word.len() - 1];
        }
    }
    word
}

pub fn ends(prompt: &str) -> [&str; 2] {
    if prompt.len() <= 2 * END_BYTES {
        return [prompt, ""];
    }
    [
        &prompt[..prompt.floor_char_boundary(END_BYTES)],
        &prompt[prompt.ceil_char_boundary(prompt.len() - END_BYTES)..],
    ]
}

fn from_both_ends(words: Vec<String>, limit: usize) -> Vec<String> {
    let inward =
        (0..words.len()).map(|step| if step % 2 == 0 { step / 2 } else { words.len() - 1 - step / 2 });
    let mut seen = HashSet::new();
    let mut kept: Vec<usize> = inward.filter(|&index| seen.insert(&words[index])).take(limit).collect();
    kept.sort_unstable();
    kept.into_iter().map(|index| words[index].clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_lose_the_punctuation_around_them() {
        for (prompt, path) in [
            ("fix `billing/tax.py`.", "billing/tax.py"),
            ("see @billing/tax.py:12:3, please", "billing/tax.py"),
            ("the tax (billing/tax.py) is off", "billing/tax.py"),
            ("at total(billing/tax.py:4)", "billing/tax.py"),
            ("read [this](docs/a.md#top)", "docs/a.md"),
            ("what is in app/(shop)/[id]?", "app/(shop)/[id]"),
            ("not https://example.com/a but /billing", "/billing"),
        ] {
            assert_eq!(path_words(prompt), [path], "{prompt}");
        }
        assert!(path_words("billing/tax.pyを直して").contains(&"billing/tax.py".to_owned()));
    }

    #[test]
    fn the_request_survives_a_long_log() {
        let log: String = (0..50_000).map(|line| format!("frame{line} é ")).collect();
        let terms = terms(&format!("refund {log} webhook"));
        assert_eq!(terms.len(), MAX_TERMS);
        assert_eq!((terms[0].as_str(), terms[MAX_TERMS - 1].as_str()), ("refund", "webhook"));
    }
}
