//! Items that say nearly the same. MinHash brings up the pairs that are worth comparing.

use std::collections::HashSet;

use super::{Found, Patch, contradictions, hash, named, reach};
use crate::core::knowledge::suggestion::Detector;
use crate::core::knowledge::{Content, Item, describe};
use crate::core::routing::likeness::{SHARED, Vocabulary};
use crate::core::text::summary;

/// With these, a pair at the threshold comes up 99 times in 100.
const BANDS: u64 = 28;
const ROWS: u64 = 3;
/// How many of those before it in a bucket an item is compared with.
const NEIGHBOURS: usize = 6;
/// Where two items never meet, each may be needed though they are much alike.
const SHARED_APART: f32 = 0.95;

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

/// The numbers, paths and names of code in a text. Two texts from one template differ in just these.
fn specifics(content: &Content) -> HashSet<String> {
    let words = content
        .body
        .split_whitespace()
        .map(|word| (word.contains('`'), word.trim_matches(|c: char| !c.is_alphanumeric())));
    let is_specific = |word: &str| word.contains(|c: char| c.is_ascii_digit() || "/_.".contains(c));
    words
        .filter(|(is_code, word)| *is_code || is_specific(word))
        .map(|(_, word)| word.to_lowercase())
        .collect()
}

fn repeat(one: &Item, other: &Item, share: f32) -> bool {
    let [a, b] = [one, other].map(Item::content);
    let checks_differ = !a.checks.is_empty() && !b.checks.is_empty() && a.checks != b.checks;
    (share >= SHARED_APART || reach::overlap(a, b)) && !checks_differ && {
        let [a, b] = [a, b].map(specifics);
        (a.is_subset(&b) || b.is_subset(&a)) && !contradictions::disagree(one, other)
    }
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
    let found = |item, other, advice| {
        let reason = format!("It says nearly the same as {}. {advice}", named(other));
        let places = format!("This one is at {}, and the other at {}.", paths(item), paths(other));
        Found::pair(item, other, Detector::Duplicate, reason)
            .because([format!("They share {:.0}% of their words.", share * 100.0), places])
    };
    let loses_nothing =
        own.checks.iter().all(|check| kept.checks.contains(check)) && (kept.is_strict() || !own.is_strict());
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
