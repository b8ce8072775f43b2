//! Turns text into the terms that the index and a query share.
//!
//! The store keeps these terms. A change to what `each_term` yields needs a migration that
//! rebuilds the index.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Longer words are hashes and encoded data.
const MAX_WORD_BYTES: usize = 64;

/// Words that say nothing about a topic. They are neither indexed nor searched for.
static FILLER: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("filler_words.txt").split_ascii_whitespace().collect());

/// Words of any conversation, file endings, and grammar words of other languages that may also be
/// names. A store of a few hundred items is too small to show that they are common.
static EVERYDAY: LazyLock<HashSet<Cow<str>>> =
    LazyLock::new(|| include_str!("everyday_words.txt").split_ascii_whitespace().map(stem).collect());

/// Calls `emit` with each term of the text, in order. An identifier gives its parts and then the
/// whole, so `parseInvoice`, `parse_invoice` and `parse invoice` all meet.
pub fn each_term(text: &str, mut emit: impl FnMut(&str)) {
    let mut text = without_accents(text);
    for (name, spelled) in [("C++", "cpp "), ("c++", "cpp "), ("C#", "csharp "), ("c#", "csharp ")] {
        if text.contains(name) {
            text = text.replace(name, spelled).into();
        }
    }
    let in_word = |c: char| c.is_alphanumeric() || c == '_' || (!c.is_ascii() && is_combining_mark(c));
    for mut run in text.split(|c| !in_word(c)) {
        while let Some(first) = run.chars().next() {
            let end = run.find(|c| is_unspaced(c) != is_unspaced(first)).unwrap_or(run.len());
            if is_unspaced(first) {
                character_pairs(&run[..end], &mut emit);
            } else if end <= 4 * MAX_WORD_BYTES {
                identifier(&run[..end], &mut emit);
            }
            run = &run[end..];
        }
    }
}

/// Whether a match on this term is weak evidence of a shared topic.
pub fn is_everyday(term: &str) -> bool {
    let is_hiragana = |c| matches!(c, '\u{3040}'..='\u{309f}');
    term.chars().all(char::is_numeric)
        || term.chars().count() == 1
        || term.contains(is_hiragana)
        || EVERYDAY.contains(term)
}

/// Whether the term is a pair of characters that may well straddle two words.
pub fn is_fragment(term: &str) -> bool {
    term.starts_with(is_unspaced)
}

fn identifier(word: &str, emit: &mut impl FnMut(&str)) {
    let parts = parts(word);
    let whole = (parts.len() > 1).then(|| parts.concat());
    for part in parts.iter().copied().chain(whole.as_deref()) {
        let lower = part.to_lowercase();
        if (2..=MAX_WORD_BYTES).contains(&lower.len()) && !FILLER.contains(lower.as_str()) {
            emit(&stem(&lower));
        }
    }
}

/// Splits at `_` and at changes of case: `parseHTTPReply` gives `parse`, `HTTP`, `Reply`.
fn parts(word: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for piece in word.split('_').filter(|piece| !piece.is_empty()) {
        let (mut start, mut after_capital) = (0, false);
        for (at, character) in piece.char_indices() {
            if at > 0 && character.is_uppercase() {
                let rest = &piece[at + character.len_utf8()..];
                // The `s` of `URLs` starts no word.
                if !after_capital || (rest.starts_with(char::is_lowercase) && rest != "s") {
                    parts.push(&piece[start..at]);
                    start = at;
                }
            }
            after_capital = character.is_uppercase();
        }
        parts.push(&piece[start..]);
    }
    parts
}

/// The script is all that tells the language of a single word.
fn stem(word: &str) -> Cow<'_, str> {
    let algorithm = match word.chars().next() {
        Some('\u{370}'..='\u{3ff}') => Algorithm::Greek,
        Some('\u{400}'..='\u{4ff}') => Algorithm::Russian,
        Some('\u{600}'..='\u{6ff}') => Algorithm::Arabic,
        _ => Algorithm::English,
    };
    Stemmer::create(algorithm).stem(word)
}

/// Without a dictionary, overlapping pairs are the best stand-in for words. A Han character or a
/// Hangul syllable can be a word alone.
fn character_pairs(run: &str, emit: &mut impl FnMut(&str)) {
    let mut previous = None;
    for (at, character) in run.char_indices() {
        let end = at + character.len_utf8();
        if let Some(start) = previous.replace(at) {
            emit(&run[start..end]);
        }
        if character >= '\u{3400}' {
            emit(&run[at..end]);
        }
    }
}

/// Thai, Lao, Myanmar, Khmer, kana and Han; and Hangul, which joins particles to its words.
pub fn is_unspaced(character: char) -> bool {
    matches!(character,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3005}'
        | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}'
        | '\u{20000}'..='\u{323af}')
}

/// Drops the marks that people leave out when they type, and unifies full-width forms.
fn without_accents(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let optional =
        |c: &char| matches!(c, '\u{300}'..='\u{36f}' | '\u{5b0}'..='\u{5bd}' | '\u{64b}'..='\u{652}');
    let mut plain = String::with_capacity(text.len());
    // The breve of Cyrillic й makes another letter, which the stemmer needs.
    for piece in text.split_inclusive('й') {
        let (piece, short_i) = piece.strip_suffix('й').map_or((piece, ""), |piece| (piece, "й"));
        for character in piece.nfkd().filter(|c| !optional(c)).nfc() {
            match character {
                'ß' => plain.push_str("ss"),
                'æ' => plain.push_str("ae"),
                'œ' => plain.push_str("oe"),
                'Æ' => plain.push_str("Ae"),
                'Œ' => plain.push_str("Oe"),
                'ø' => plain.push('o'),
                'Ø' => plain.push('O'),
                'ł' => plain.push('l'),
                'Ł' => plain.push('L'),
                'đ' => plain.push('d'),
                'Đ' => plain.push('D'),
                'ı' => plain.push('i'),
                _ => plain.push(character),
            }
        }
        plain.push_str(short_i);
    }
    plain.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms(text: &str) -> Vec<String> {
        let mut terms = Vec::new();
        each_term(text, |term| terms.push(term.to_owned()));
        terms
    }

    #[test]
    fn spellings_of_one_thing_give_the_same_terms() {
        for (one, other) in [
            ("parseInvoice", "parse_invoice"),
            ("PARSE_INVOICE", "ParseInvoices"),
            ("retrying the migrations", "retry migration"),
            ("Crème brûlée", "creme BRULEE"),
            ("cafe\u{301}", "café"),
            ("Straße Łódź", "strasse lodz"),
            ("ＡＰＩ", "api"),
            ("URLs", "url"),
            ("C++ and C#", "cpp csharp"),
            ("платежей", "платежи"),
            ("ｶﾞｰﾄﾞ", "ガード"),
        ] {
            assert!(!terms(one).is_empty());
            assert_eq!(terms(one), terms(other), "{one} and {other}");
        }
    }

    #[test]
    fn identifiers_give_their_parts_and_the_whole() {
        assert_eq!(terms("readHTTPBody"), ["read", "http", "bodi", "readhttpbodi"]);
    }

    #[test]
    fn text_without_spaces_gives_pairs() {
        assert_eq!(terms("請求書API"), ["請", "請求", "求", "求書", "書", "api"]);
        assert_eq!(terms("ภาษี"), ["ภา", "าษ", "ษี"]);
    }

    #[test]
    fn query_syntax_is_only_text() {
        assert_eq!(terms(r#""tax" AND (NOT rate*) OR title:vat^2 --"#), ["tax", "rate", "titl", "vat"]);
    }
}
