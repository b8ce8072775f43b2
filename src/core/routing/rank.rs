//! Ranks items for a query by its words (BM25), its meaning and its paths, and judges whether the
//! best of them fit at all.

use std::collections::HashMap;

use super::postings::{PostingList, length_of_class};
use super::words::{is_everyday, is_fragment};
use crate::core::knowledge::{ItemNum, Kind};

/// BM25's usual constants: how fast repeats of a word stop counting, and how much length does.
const SATURATION: f32 = 1.5;
const LENGTH_EFFECT: f32 = 0.75;
const EVERYDAY_SCORE: f32 = 0.5;

/// The evidence at which a prompt is taken to be about the workspace's knowledge: a little less
/// than one rare word. It rises with the store, in which more words meet by chance.
const EVIDENCE_IN_SMALL_STORE: f32 = 0.7;
const EVIDENCE_IN_LARGE_STORE: f32 = 0.95;
const EVERYDAY_EVIDENCE: f32 = 0.25;
/// However many of them match, everyday words alone are never enough.
const MOST_EVERYDAY_EVIDENCE: f32 = 0.6;
/// A word counts as one whole piece of evidence when it is in one of this many items.
const RARE_ONE_IN: f32 = 300.0;
/// A small store says little about how rare a word is, or what its absence means. Both are judged
/// as if there were this many more items about other things.
const UNSEEN_ITEMS: f32 = 100.0;
const JUDGED_HITS: usize = 5;

/// How many items the daemon names. Any other is taken to be as far off as the last of them.
pub const NEARBY_ITEMS: usize = 200;
/// What one rare word adds to a closeness in meaning, which runs from 0 to 1. Weak matches by words
/// stay weak: scaling them up to the best would drown a paraphrase.
const WORTH_OF_RARE_WORD: f32 = 0.06;
const MOST_FOR_WORDS: f32 = 0.3;
/// The score of meaning and words together from which a prompt is about the workspace's knowledge.
/// It rises slowly with the store, in which more texts are close by chance.
const CLOSE_ENOUGH: f32 = 0.32;
const CLOSER_FOR_TENFOLD_STORE: f32 = 0.03;
/// Beside meaning, a path is worth this share of the best match.
const WORTH_OF_PATH: f32 = 0.4;
/// The best item at a path that the prompt names gets at least this share, whatever else it is about.
const LEAST_FOR_NEAREST: f32 = 0.85;

/// The items nearest in meaning to a query.
pub struct Nearby {
    /// With their closeness, nearest first.
    pub items: Vec<(ItemNum, f32)>,
    /// Those written too recently to be known. Their words stand in for their meaning.
    pub unembedded: Vec<ItemNum>,
}

/// The size of one workspace's index.
#[derive(Clone, Copy, Default)]
pub struct Corpus {
    pub items: u32,
    pub length: i64,
}

impl Corpus {
    /// Near 0 for a few dozen items, which lack most words, and near 1 from a few hundred.
    fn maturity(self) -> f32 {
        let size = (self.items as f32 / UNSEEN_ITEMS).powi(2);
        size / (size + 1.0)
    }

    pub fn close_enough(self) -> f32 {
        CLOSE_ENOUGH + CLOSER_FOR_TENFOLD_STORE * (self.items as f32 / RARE_ONE_IN).log10().max(0.0)
    }

    pub fn enough_evidence(self) -> f32 {
        EVIDENCE_IN_SMALL_STORE + (EVIDENCE_IN_LARGE_STORE - EVIDENCE_IN_SMALL_STORE) * self.maturity()
    }
}

pub struct Term {
    pub text: String,
    /// `None` for a term in so many items that it was not worth reading.
    pub list: Option<PostingList>,
}

#[derive(Clone, Debug)]
pub struct Hit {
    pub item: ItemNum,
    pub word_score: f32,
    pub meaning_score: f32,
    pub path_score: f32,
    /// For lying near where the agent has been working.
    pub recent_score: f32,
    /// The terms of the query that the item holds.
    pub terms: Vec<String>,
    evidence: f32,
}

impl Hit {
    pub fn score(&self) -> f32 {
        self.word_score + self.meaning_score + self.path_score + self.recent_score
    }
}

pub struct Ranking {
    /// Best first.
    pub hits: Vec<Hit>,
    /// How strongly the words alone tie the query to the best items. See `enough_evidence`.
    pub evidence: f32,
    /// The same for meaning and words together, if meaning had a part. See `close_enough`.
    pub closeness: Option<f32>,
}

/// `by_path` has a share, up to 1, for each item that a path in the query reaches. Without meaning, a
/// whole share is worth as much as the best match by words. With `kind`, words match no item of another.
pub fn rank(
    corpus: Corpus,
    terms: &[Term],
    nearby: Option<&Nearby>,
    by_path: &HashMap<ItemNum, f32>,
    kind: Option<Kind>,
    limit: usize,
) -> Ranking {
    let mut scores = word_scores(corpus, terms, kind);
    let meaning = nearby.map(|nearby| add_meaning(corpus, nearby, &mut scores));
    let best_match = scores.iter().copied().fold(0.0, f32::max);
    let path_worth =
        if nearby.is_some() { WORTH_OF_PATH * best_match.max(CLOSE_ENOUGH) } else { best_match.max(1.0) };
    for (item, share) in by_path {
        *slot(&mut scores, *item) += share * path_worth;
    }
    let nearest = by_path.iter().filter(|(_, share)| nearby.is_some() && **share == 1.0);
    let nearest = nearest
        .map(|(item, _)| (scores[item.0 as usize], *item))
        .max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let lift = nearest.map(|(score, item)| {
        (item, (LEAST_FOR_NEAREST * best_match.max(corpus.close_enough()) - score).max(0.0))
    });
    lift.inspect(|(item, lift)| *slot(&mut scores, *item) += lift);
    let hits: Vec<Hit> = best(&scores, limit)
        .into_iter()
        .map(|(score, item)| {
            let path_score = by_path.get(&item).map_or(0.0, |share| share * path_worth)
                + lift.filter(|(lifted, _)| *lifted == item).map_or(0.0, |(_, lift)| lift);
            let (terms, evidence) = matches(corpus, terms, item);
            let meaning_score = meaning.as_ref().map_or(0.0, |meaning| meaning.of(item, !terms.is_empty()));
            let word_score = (score - path_score - meaning_score).max(0.0);
            Hit { item, word_score, meaning_score, path_score, recent_score: 0.0, terms, evidence }
        })
        .collect();
    let strongest = hits.iter().take(JUDGED_HITS).map(|hit| hit.evidence).fold(0.0, f32::max);
    Ranking {
        evidence: strongest * familiarity(corpus, terms),
        closeness: meaning.map(|meaning| meaning.closeness),
        hits,
    }
}

struct Meaning {
    by_item: HashMap<ItemNum, f32>,
    /// For an item that is not among the nearest.
    otherwise: f32,
    closeness: f32,
}

impl Meaning {
    fn of(&self, item: ItemNum, has_words: bool) -> f32 {
        self.by_item.get(&item).copied().unwrap_or(if has_words { self.otherwise } else { 0.0 })
    }
}

/// Brings the scores by words to the scale of meaning, and adds that.
fn add_meaning(corpus: Corpus, nearby: &Nearby, scores: &mut Vec<f32>) -> Meaning {
    let best_by_words = scores.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
    let scale =
        (WORTH_OF_RARE_WORD / (corpus.items as f32 + UNSEEN_ITEMS).ln()).min(MOST_FOR_WORDS / best_by_words);
    let words = |item: &ItemNum| scores.get(item.0 as usize).copied().unwrap_or_default();
    let mut by_item: HashMap<ItemNum, f32> =
        nearby.items.iter().map(|(item, close)| (*item, close.max(0.0))).collect();
    by_item.retain(|item, _| !nearby.unembedded.contains(item));
    let closeness = by_item.iter().map(|(item, close)| close + scale * words(item)).fold(0.0, f32::max);
    let nearest = by_item.values().copied().fold(CLOSE_ENOUGH, f32::max);
    by_item.extend(nearby.unembedded.iter().map(|item| (*item, nearest * words(item) / best_by_words)));
    let otherwise = nearby.items.get(NEARBY_ITEMS - 1).map_or(0.0, |(_, last)| last.max(0.0));

    let known: Vec<_> = by_item.iter().map(|(item, close)| (*item, close + scale * words(item))).collect();
    scores.iter_mut().for_each(|score| *score = if *score > 0.0 { *score * scale + otherwise } else { 0.0 });
    known.into_iter().for_each(|(item, score)| *slot(scores, item) = score);
    Meaning { by_item, otherwise, closeness }
}

/// The score of every item, indexed by its number.
fn word_scores(corpus: Corpus, terms: &[Term], kind: Option<Kind>) -> Vec<f32> {
    let items = corpus.items as f32;
    let average_length = (corpus.length as f32 / items).max(1.0);
    let damping: [f32; 256] = std::array::from_fn(|class| {
        SATURATION * (1.0 - LENGTH_EFFECT + LENGTH_EFFECT * length_of_class(class as u8) / average_length)
    });
    let mut scores = Vec::new();
    for (text, list) in lists(terms) {
        let holders = list.items() as f32;
        let rarity = (1.0 + (items - holders + 0.5) / (holders + 0.5)).ln();
        let worth = rarity * (SATURATION + 1.0) * if is_everyday(text) { EVERYDAY_SCORE } else { 1.0 };
        list.postings().filter(|posting| kind.is_none_or(|kind| posting.weight.is_of(kind))).for_each(
            |posting| {
                let count = posting.weight.count();
                *slot(&mut scores, posting.item) +=
                    worth * count / (count + damping[usize::from(posting.weight.length_class)]);
            },
        );
    }
    scores
}

fn slot(scores: &mut Vec<f32>, item: ItemNum) -> &mut f32 {
    let index = item.0 as usize;
    if index >= scores.len() {
        scores.resize(index + 1, 0.0);
    }
    &mut scores[index]
}

fn lists(terms: &[Term]) -> impl Iterator<Item = (&str, &PostingList)> {
    terms.iter().filter_map(|term| Some((term.text.as_str(), term.list.as_ref()?)))
}

/// The highest scores, best first. Of equals, the newer item wins.
fn best(scores: &[f32], limit: usize) -> Vec<(f32, ItemNum)> {
    let cut = |kept: &mut Vec<(f32, ItemNum)>| {
        kept.sort_by(|a, b| b.0.total_cmp(&a.0));
        kept.truncate(limit);
    };
    let (mut kept, mut floor) = (Vec::new(), 0.0);
    for (index, &score) in scores.iter().enumerate().rev() {
        if score > floor {
            kept.push((score, ItemNum(index as u32)));
            if kept.len() / 2 > limit {
                cut(&mut kept);
                floor = kept.last().map_or(f32::MAX, |last| last.0);
            }
        }
    }
    cut(&mut kept);
    kept
}

/// The terms that the item holds, and their evidence in rare words.
fn matches(corpus: Corpus, terms: &[Term], item: ItemNum) -> (Vec<String>, f32) {
    let (mut found, mut evidence, mut everyday) = (Vec::new(), 0.0, 0.0);
    for (text, list) in lists(terms) {
        let Some(weight) = list.weight_in(item) else { continue };
        let worth = rarity(corpus, list.items()) * weight.count() * (SATURATION + 1.0)
            / (weight.count() + SATURATION);
        match is_everyday(text) {
            false => evidence += worth,
            // An author who puts an everyday word in a title means it.
            true if weight.in_title() && !is_fragment(text) => evidence += worth * 1.5 * EVERYDAY_EVIDENCE,
            true => everyday += worth * EVERYDAY_EVIDENCE,
        }
        found.push(text.to_owned());
    }
    (found, evidence + f32::min(everyday, MOST_EVERYDAY_EVIDENCE))
}

fn rarity(corpus: Corpus, holders: usize) -> f32 {
    ((corpus.items as f32 + UNSEEN_ITEMS) / holders.max(1) as f32).log(RARE_ONE_IN).min(1.0)
}

/// The share of the query that is in the workspace's vocabulary. An off-topic prompt may meet an
/// item on one word, but most of its other words are in none.
fn familiarity(corpus: Corpus, terms: &[Term]) -> f32 {
    let surprise = corpus.maturity();
    let (mut known, mut unknown) = (0.0, 0.0);
    for (text, list) in lists(terms) {
        let weight = if is_everyday(text) { EVERYDAY_EVIDENCE } else { 1.0 };
        match list.items() {
            0 if is_fragment(text) => unknown += surprise * EVERYDAY_EVIDENCE,
            0 => unknown += surprise * weight,
            holders => known += rarity(corpus, holders) * weight,
        }
    }
    if known > 0.0 { known / (known + unknown) } else { 0.0 }
}
