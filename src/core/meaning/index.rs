//! Every item's vectors in memory, at a byte a number. A query is compared with them all.

use std::collections::HashMap;

use pulp::Arch;

use crate::core::knowledge::{ItemNum, Kind, WorkspaceNum};

const SCALE_BYTES: usize = 4;
/// In a larger workspace, only the items that are nearest as a whole have their passages compared.
const MAX_COMPARED_BY_PASSAGE: usize = 10_000;

/// Vectors as they are stored: for each, its scale and then its numbers.
pub fn quantise(vectors: &[Vec<f32>]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for vector in vectors {
        let scale = vector.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs())) / 127.0;
        bytes.extend(scale.to_le_bytes());
        bytes.extend(vector.iter().map(|value| (value / scale).round() as i8 as u8));
    }
    bytes
}

pub struct Entry {
    pub workspace: WorkspaceNum,
    pub kind: Kind,
    /// The whole item's, then its passages'.
    pub vectors: Box<[u8]>,
}

pub struct Index {
    /// Of one vector.
    bytes: usize,
    /// The whole items' vectors, side by side, since a scan that jumps waits for memory at every item.
    wholes: Vec<u8>,
    /// In the same order, with only the passages' vectors.
    entries: Vec<(ItemNum, Entry)>,
    places: HashMap<ItemNum, usize>,
}

impl Index {
    pub fn new(width: usize) -> Self {
        Self { bytes: SCALE_BYTES + width, wholes: Vec::new(), entries: Vec::new(), places: HashMap::new() }
    }

    pub fn items(&self) -> usize {
        self.entries.len()
    }

    pub fn set(&mut self, item: ItemNum, entry: Option<Entry>) {
        if let Some(place) = self.places.remove(&item) {
            self.entries.swap_remove(place);
            let last = self.entries.len() * self.bytes;
            self.wholes.copy_within(last.., place * self.bytes);
            self.wholes.truncate(last);
            self.places.extend(self.entries.get(place).map(|(moved, _)| (*moved, place)));
        }
        if let Some(entry) = entry.filter(|entry| entry.vectors.len() >= self.bytes) {
            let (whole, passages) = entry.vectors.split_at(self.bytes);
            self.wholes.extend(whole);
            self.places.insert(item, self.entries.len());
            self.entries.push((item, Entry { vectors: passages.into(), ..entry }));
        }
    }

    /// Nearest first, by the mean of two cosines: with the whole item, and with its best passage.
    pub fn nearest(
        &self,
        query: &[f32],
        workspace: WorkspaceNum,
        kind: Option<Kind>,
        limit: usize,
    ) -> Vec<(ItemNum, f32)> {
        let query: Vec<i16> = query.iter().map(|value| (value * f32::from(i16::MAX)) as i16).collect();
        let mut found = Vec::with_capacity(self.entries.len());
        Arch::new().dispatch(
            #[inline(always)]
            || {
                for (place, ((item, entry), whole)) in
                    self.entries.iter().zip(self.wholes.chunks_exact(self.bytes)).enumerate()
                {
                    if entry.workspace == workspace && kind.is_none_or(|kind| kind == entry.kind) {
                        found.push((cosine(&query, whole), *item, place));
                    }
                }
                keep_best(&mut found, MAX_COMPARED_BY_PASSAGE);
                for (score, _, place) in &mut found {
                    let mut best = None;
                    for passage in self.entries[*place].1.vectors.chunks_exact(self.bytes) {
                        best = Some(cosine(&query, passage).max(best.unwrap_or(f32::MIN)));
                    }
                    *score = (*score + best.unwrap_or(*score)) / 2.0;
                }
            },
        );
        keep_best(&mut found, limit);
        found.sort_unstable_by(order);
        found.into_iter().map(|(score, item, _)| (item, score)).collect()
    }
}

/// With its place in the index.
type Scored = (f32, ItemNum, usize);

fn order(a: &Scored, b: &Scored) -> std::cmp::Ordering {
    b.0.total_cmp(&a.0).then(b.1.cmp(&a.1))
}

fn keep_best(found: &mut Vec<Scored>, limit: usize) {
    if found.len() > limit {
        found.select_nth_unstable_by(limit, order);
        found.truncate(limit);
    }
}

#[inline(always)]
fn cosine(query: &[i16], vector: &[u8]) -> f32 {
    let Some((scale, numbers)) = vector.split_first_chunk() else { return 0.0 };
    let mut dot = 0i32;
    for (number, other) in numbers.iter().zip(query) {
        dot = dot.wrapping_add(i32::from(*number as i8) * i32::from(*other));
    }
    dot as f32 * f32::from_le_bytes(*scale) / f32::from(i16::MAX)
}
