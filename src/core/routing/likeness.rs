//! Whether two items say nearly the same, going by their words.

use super::words::each_term;
use crate::core::knowledge::Content;
use crate::core::text::hash;

/// The share of their distinct terms that two texts must have in common.
pub const SHARED: f32 = 0.7;
/// Fewer terms than this are alike by chance.
const MIN_TERMS: usize = 3;

/// The hashes of the distinct terms, in order.
pub struct Vocabulary {
    pub body: Vec<u64>,
    pub all: Vec<u64>,
}

impl Vocabulary {
    pub fn of(content: &Content) -> Self {
        let with = |mut terms: Vec<u64>, text: &str| {
            each_term(text, |term| terms.push(hash(term)));
            terms.sort_unstable();
            terms.dedup();
            terms
        };
        let body = with(Vec::new(), &content.body);
        // The headings above an imported section are those of its neighbours too.
        Self { all: with(body.clone(), content.title.rsplit(" > ").next().unwrap_or_default()), body }
    }

    /// From 0 to 1. The same body under a new title counts too.
    pub fn share(&self, other: &Self) -> f32 {
        let share = |one: &[u64], other: &[u64]| {
            let common = one.iter().filter(|term| other.binary_search(term).is_ok()).count();
            if common < MIN_TERMS { 0.0 } else { 2.0 * common as f32 / (one.len() + other.len()) as f32 }
        };
        share(&self.body, &other.body).max(share(&self.all, &other.all))
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.share(other) >= SHARED
    }
}
