//! Items that say nearly the same. MinHash brings up the pairs that are worth comparing.

use std::collections::HashSet;

use super::{Found, Patch, claims, contradictions, named, reach};
use crate::core::knowledge::suggestion::Detector;
use crate::core::knowledge::{Content, Item, describe};
use crate::core::routing::likeness::{SHARED, Vocabulary};
use crate::core::routing::words::each_term;
use crate::core::text::{hash, summary};

/// With these, a pair at the threshold comes up 99 times in 100.
const BANDS: u64 = 28;
const ROWS: u64 = 3;
/// How many of those before it in a bucket an item is compared with.
const NEIGHBOURS: usize = 6;
/// Where two items never meet, each may be needed though they are much alike.
const SHARED_APART: f32 = 0.95;

/// An item is offered for deletion if at most one in this many of its terms is its own.
const TERMS_TO_ONE_LOST: usize = 5;
const SHORT_WORDS: usize = 30;
/// One of these in place of another word leaves the subject as it is.
const PLAIN_WORDS: [&str; 14] = [
    "use", "keep", "store", "save", "put", "need", "require", "run", "execute", "make", "ensure", "check",
    "verify", "prefer",
];
const OPPOSITES: [[&str; 2]; 10] = [
    ["before", "after"],
    ["above", "below"],
    ["over", "under"],
    ["more", "less"],
    ["most", "least"],
    ["first", "last"],
    ["on", "off"],
    ["true", "false"],
    ["enabled", "disabled"],
    ["enable", "disable"],
];

pub fn find(items: &[Item]) -> Vec<Found<'_>> {
    let vocabularies: Vec<Vocabulary> = items.iter().map(|item| Vocabulary::of(item.content())).collect();
    let (mut found, mut tried, mut is_spare) = (Vec::new(), HashSet::new(), vec![false; items.len()]);
    for band in 0..BANDS {
        let seeds: [u64; ROWS as usize] = std::array::from_fn(|row| hash((band, row)) | 1);
        // The same body under a new title counts too, so some bands leave the title out.
        let key = |words: &Vocabulary| {
            let terms = if band % 2 == 0 { &words.all } else { &words.body };
            hash(seeds.map(|seed| terms.iter().map(|term| term.wrapping_mul(seed)).min()))
        };
        let mut keys: Vec<(u64, usize)> = vocabularies.iter().map(key).zip(0..).collect();
        keys.sort_unstable();
        for bucket in keys.chunk_by(|one, other| one.0 == other.0) {
            let mut kept: Vec<usize> = Vec::new();
            for &(_, item) in bucket {
                for &other in kept.iter().rev().take(NEIGHBOURS) {
                    let share = if is_spare[item] || is_spare[other] {
                        0.0
                    } else {
                        vocabularies[item].share(&vocabularies[other])
                    };
                    if share >= SHARED
                        && tried.insert((other, item))
                        && repeat(&items[item], &items[other], share)
                    {
                        let (spare, keeper) = if worth(&items[item]) > worth(&items[other]) {
                            (other, item)
                        } else {
                            (item, other)
                        };
                        is_spare[spare] = true;
                        found.push(report(&items[spare], &items[keeper], share));
                    }
                }
                kept.extend((!is_spare[item]).then_some(item));
            }
        }
    }
    found
}

fn words(content: &Content) -> impl Iterator<Item = (&str, &str)> {
    content.body.split_whitespace().map(|raw| (raw, raw.trim_matches(|c: char| !c.is_alphanumeric())))
}

/// The numbers, paths and names in a text. Two texts from one template differ in just these.
fn specifics(content: &Content) -> HashSet<String> {
    let mut starts_sentence = true;
    let is_specific = |(raw, word): &(&str, &str)| {
        let is_first = std::mem::replace(
            &mut starts_sentence,
            word.is_empty() || raw.trim_end_matches('*').ends_with(['.', ':', '!', '?']),
        );
        let is_name = word.contains(char::is_lowercase)
            && word.chars().skip(usize::from(is_first)).any(char::is_uppercase);
        is_name
            || claims::is_number(word)
            || raw.contains('`')
            || word.contains(|c: char| c.is_ascii_digit() || "/_.".contains(c))
    };
    words(content).filter(is_specific).map(|(_, word)| word.to_lowercase()).collect()
}

/// Whether `one` has a number, path or name that `other` lacks.
fn has_more(one: &Content, other: &Content) -> bool {
    let known: HashSet<String> = words(other).map(|(_, word)| word.to_lowercase()).collect();
    !specifics(one).is_subset(&known)
}

/// Small words that are no terms, and yet turn a sentence around.
fn turn_apart(one: &Content, other: &Content) -> bool {
    let [one, other] = [one, other].map(|content| {
        words(content).map(|(_, word)| word.to_lowercase().replace('’', "'")).collect::<HashSet<_>>()
    });
    let has_only =
        |words: &HashSet<String>, own: &str, opposite: &str| words.contains(own) && !words.contains(opposite);
    let is_swapped = |[a, b]: [&str; 2]| {
        has_only(&one, a, b) && has_only(&other, b, a) || has_only(&one, b, a) && has_only(&other, a, b)
    };
    let denies = |words: &HashSet<String>| {
        words
            .iter()
            .any(|word| claims::negates(word) || ["instead", "rather", "without"].contains(&word.as_str()))
    };
    OPPOSITES.into_iter().any(is_swapped) || denies(&one) != denies(&other)
}

/// One sentence pattern, filled in for two things: `staging` here and `production` there. That shows in the
/// titles, or in short texts being the same but for those words.
fn are_parallel(one: &Content, other: &Content) -> bool {
    let [own, theirs] = [only_in(one, other), only_in(other, one)];
    let is_respelt = |word: &str, others: &[String]| {
        let stripped = |word: &str| {
            word.to_lowercase().replace(|c: char| !c.is_alphanumeric() || "aeiou".contains(c), "")
        };
        PLAIN_WORDS.contains(&word.to_lowercase().trim_end_matches('s'))
            || others.iter().any(|other| stripped(other) == stripped(word))
    };
    let is_telling = |words: &[String], others: &[String]| words.iter().any(|word| !is_respelt(word, others));
    let is_in_title = |content: &Content, words: &[String]| {
        words.iter().any(|word| content.title.to_lowercase().contains(&word.to_lowercase()))
    };
    let pattern = |content, own: &[String]| {
        Vec::from_iter(
            words(content)
                .map(|(_, word)| word)
                .filter(|word| !own.iter().any(|own| own == word))
                .map(str::to_lowercase),
        )
    };
    let is_short = words(one).count() <= SHORT_WORDS;
    is_telling(&own, &theirs)
        && is_telling(&theirs, &own)
        && (is_in_title(one, &own) && is_in_title(other, &theirs)
            || is_short && pattern(one, &own) == pattern(other, &theirs))
}

fn repeat(one: &Item, other: &Item, share: f32) -> bool {
    let [a, b] = [one, other].map(Item::content);
    let checks_differ = !a.checks.is_empty() && !b.checks.is_empty() && a.checks != b.checks;
    (share >= SHARED_APART || reach::overlap(a, b))
        && !checks_differ
        && !(has_more(a, b) && has_more(b, a))
        && !turn_apart(a, b)
        && !are_parallel(a, b)
        && !contradictions::disagree(one, other)
}

/// The words of `one` that have a term which `other` lacks.
fn only_in(one: &Content, other: &Content) -> Vec<String> {
    let mut known = HashSet::new();
    [&other.title, &other.body]
        .into_iter()
        .for_each(|text| each_term(text, |term| known.extend([term.to_owned()])));
    let is_new = |word: &&str| {
        let mut is_new = false;
        each_term(word, |term| is_new |= known.insert(term.to_owned()));
        is_new
    };
    words(one).map(|(_, word)| word).filter(is_new).map(str::to_owned).collect()
}

/// Of two that are alike, the one with more is kept, and else the older.
fn worth(item: &Item) -> impl Ord {
    let content = item.content();
    (
        !content.personal,
        content.is_strict(),
        content.checks.len(),
        std::cmp::Reverse((content.kind, content.priority)),
        content.body.trim().len(),
    )
}

fn report<'a>(spare: &'a Item, keeper: &'a Item, share: f32) -> Found<'a> {
    let [own, kept] = [spare, keeper].map(Item::content);
    let lost = only_in(own, kept);
    let found = |item, other, advice| {
        let reason = format!("It says nearly the same as {}. {advice}", named(other));
        let places = format!("This one is at {}, and the other at {}.", paths(item), paths(other));
        Found::pair(item, other, Detector::Duplicate, reason)
            .because([format!("They share {:.0}% of their words.", share * 100.0), places])
            .because(
                (!lost.is_empty()).then(|| format!("Only {} has: {}", spare.id.short(), lost.join(", "))),
            )
    };
    let says_little_more =
        lost.len() * TERMS_TO_ONE_LOST <= Vocabulary::of(own).body.len() && !has_more(own, kept);
    let loses_nothing = says_little_more
        && own.checks.iter().all(|check| kept.checks.contains(check))
        && (kept.is_strict() || !own.is_strict());
    // Deleting an item that supersedes another would bring that one back.
    if loses_nothing && own.supersedes.is_none() && reach::covers(kept, own) {
        return found(spare, keeper, "That one applies wherever this does.").patched(Patch::Delete);
    }
    // Widening a rule's paths would widen its checks.
    let scopes = [&kept.scopes[..], &own.scopes].concat();
    let joined = Content { scopes, supersedes: Some(spare.id.clone()), ..kept.clone() }.validated();
    match joined.ok().filter(|_| {
        loses_nothing
            && kept.checks == own.checks
            && kept.supersedes.is_none()
            && kept.personal == own.personal
    }) {
        Some(joined) => found(keeper, spare, "This one can take its paths and its place.")
            .patched(Patch::Edit(joined.into())),
        None => found(spare, keeper, "Merge the two."),
    }
}

fn paths(item: &Item) -> String {
    summary(&describe::scopes(item.content()), 100)
}
