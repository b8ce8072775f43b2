//! Whether two items say nearly the same, going by their words.

use std::collections::HashSet;

use super::words::each_term;
use crate::core::knowledge::Content;

/// The share of their distinct terms that two texts must have in common.
const SHARED: f32 = 0.7;
/// Fewer terms than this are alike by chance.
const MIN_TERMS: usize = 3;

pub struct Vocabulary {
    body: HashSet<String>,
    all: HashSet<String>,
}

impl Vocabulary {
    pub fn of(content: &Content) -> Self {
        let mut body = HashSet::new();
        each_term(&content.body, |term| body.extend([term.to_owned()]));
        let mut all = body.clone();
        each_term(&content.title, |term| all.extend([term.to_owned()]));
        Self { body, all }
    }

    /// The same body under a new title counts too.
    pub fn is_like(&self, other: &Self) -> bool {
        [(&self.body, &other.body), (&self.all, &other.all)].into_iter().any(|(one, other)| {
            let common = one.intersection(other).count();
            common >= MIN_TERMS && 2.0 * common as f32 >= SHARED * (one.len() + other.len()) as f32
        })
    }
}
