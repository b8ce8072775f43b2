//! The word index: for each term, the items that hold it, in chunks of a few hundred bytes.
//!
//! A posting carries all that ranking needs, so a query reads one run of pages for each term and
//! never visits the items themselves.

use std::collections::HashMap;

use integer_encoding::VarInt;

use super::words::each_term;
use crate::core::knowledge::{Content, ItemNum, Kind};

/// Keeps a chunk within the 1,000 bytes that SQLite stores without an overflow page.
pub const CHUNK_POSTINGS: usize = 180;
/// A word of the title counts as this many words of the body.
const TITLE_WEIGHT: u8 = 3;
/// One byte holds whether the term is in the title, the item's kind, and how often the term occurs.
const IN_TITLE: u8 = 0x80;
const KIND_SHIFT: u8 = 5;
const COUNT: u8 = (1 << KIND_SHIFT) - 1;
/// Lengths are kept in one byte, on a logarithmic scale with this many steps to a doubling.
const LENGTH_STEPS: f32 = 12.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Posting {
    pub item: ItemNum,
    pub weight: Weight,
}

/// How much a term matters in one item.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Weight {
    packed: u8,
    pub length_class: u8,
}

impl Weight {
    pub fn count(self) -> f32 {
        f32::from(self.packed & COUNT)
    }

    pub fn is_of(self, kind: Kind) -> bool {
        (self.packed & !IN_TITLE) >> KIND_SHIFT == kind as u8
    }

    pub fn in_title(self) -> bool {
        self.packed & IN_TITLE != 0
    }
}

pub fn length_of_class(class: u8) -> f32 {
    (f32::from(class) / LENGTH_STEPS).exp2()
}

/// The terms of an item's title, body, description and scopes, and its length in terms.
pub fn weigh(content: &Content) -> (HashMap<String, Weight>, u32) {
    let mut terms: HashMap<String, Weight> = HashMap::new();
    let mut length = 0;
    let scopes = content.scopes.iter().map(|scope| scope.as_str());
    let plain = scopes.chain(content.description.as_deref()).chain([content.body.as_str()]);
    for (text, count, flag) in
        plain.map(|text| (text, 1, 0)).chain([(&*content.title, TITLE_WEIGHT, IN_TITLE)])
    {
        each_term(text, |term| {
            length += u32::from(count);
            let weight = terms.entry(term.to_owned()).or_default();
            weight.packed =
                ((weight.packed & COUNT) + count).min(COUNT) | flag | (content.kind as u8) << KIND_SHIFT;
        });
    }
    let length_class = ((length.max(1) as f32).log2() * LENGTH_STEPS).round() as u8;
    terms.values_mut().for_each(|weight| weight.length_class = length_class);
    (terms, length)
}

/// Encodes at most `CHUNK_POSTINGS` postings, which are in item order.
pub fn encode(postings: &[Posting]) -> Vec<u8> {
    let mut bytes = vec![postings.len() as u8];
    let (mut previous, mut gap) = (0, [0; 5]);
    for Posting { item, weight } in postings {
        let size = (item.0 - previous).encode_var(&mut gap);
        bytes.extend(&gap[..size]);
        bytes.extend([weight.packed, weight.length_class]);
        previous = item.0;
    }
    bytes
}

pub fn decode(chunk: &[u8]) -> impl Iterator<Item = Posting> {
    let (mut rest, mut item) = (chunk.get(1..).unwrap_or_default(), 0u32);
    std::iter::from_fn(move || {
        let (gap, size) = u32::decode_var(rest)?;
        let (&[packed, length_class], after) = rest[size..].split_first_chunk()?;
        (rest, item) = (after, item.checked_add(gap)?);
        Some(Posting { item: ItemNum(item), weight: Weight { packed, length_class } })
    })
}

/// All the postings of one term, still encoded.
#[derive(Default)]
pub struct PostingList {
    chunks: Vec<Box<[u8]>>,
    items: usize,
}

impl PostingList {
    /// Chunks must come in item order.
    pub fn push(&mut self, chunk: &[u8]) {
        self.items += usize::from(chunk.first().copied().unwrap_or_default());
        self.chunks.push(chunk.into());
    }

    /// How many items hold the term.
    pub fn items(&self) -> usize {
        self.items
    }

    pub fn postings(&self) -> impl Iterator<Item = Posting> {
        self.chunks.iter().flat_map(|chunk| decode(chunk))
    }

    pub fn weight_in(&self, item: ItemNum) -> Option<Weight> {
        let after =
            self.chunks.partition_point(|chunk| decode(chunk).next().is_some_and(|first| first.item <= item));
        let posting = decode(self.chunks.get(after.checked_sub(1)?)?).find(|posting| posting.item >= item)?;
        (posting.item == item).then_some(posting.weight)
    }
}
