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

#[derive(Default)]
pub struct Index {
    /// In the order of their allocation, which is the fastest to scan.
    entries: Vec<(ItemNum, Entry)>,
    places: HashMap<ItemNum, usize>,
}

impl Index {
    pub fn items(&self) -> usize {
        self.entries.len()
    }

    pub fn set(&mut self, item: ItemNum, entry: Option<Entry>) {
        if let Some(place) = self.places.remove(&item) {
            self.entries.swap_remove(place);
            self.places.extend(self.entries.get(place).map(|(moved, _)| (*moved, place)));
        }
        if let Some(entry) = entry {
            self.places.insert(item, self.entries.len());
            self.entries.push((item, entry));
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
        let wanted = |(_, entry): &&(ItemNum, Entry)| {
            entry.workspace == workspace && kind.is_none_or(|kind| kind == entry.kind)
        };
        let mut found: Vec<_> = self.entries.iter().filter(wanted).map(|entry| (entry, 0.0)).collect();
        if found.len() > MAX_COMPARED_BY_PASSAGE {
            keep_best(&mut found, &query, 1, MAX_COMPARED_BY_PASSAGE);
        }
        keep_best(&mut found, &query, usize::MAX, limit);
        found.sort_unstable_by(order);
        found.into_iter().map(|((item, _), likeness)| (*item, likeness)).collect()
    }
}

type Scored<'a> = (&'a (ItemNum, Entry), f32);

fn order(a: &Scored, b: &Scored) -> std::cmp::Ordering {
    b.1.total_cmp(&a.1).then(b.0.0.cmp(&a.0.0))
}

/// Scores each by its first few `vectors`.
fn keep_best(found: &mut Vec<Scored>, query: &[i16], vectors: usize, limit: usize) {
    Arch::new().dispatch(
        #[inline(always)]
        || {
            for ((_, entry), score) in found.iter_mut() {
                *score = likeness(query, &entry.vectors, vectors);
            }
        },
    );
    if found.len() > limit {
        found.select_nth_unstable_by(limit, order);
        found.truncate(limit);
    }
}

#[inline(always)]
fn likeness(query: &[i16], vectors: &[u8], most: usize) -> f32 {
    let (mut whole, mut best) = (0.0, 0.0);
    for (index, vector) in vectors.chunks_exact(SCALE_BYTES + query.len()).take(most).enumerate() {
        let Some((scale, numbers)) = vector.split_first_chunk() else { continue };
        let mut dot = 0i32;
        for (number, other) in numbers.iter().zip(query) {
            dot = dot.wrapping_add(i32::from(*number as i8) * i32::from(*other));
        }
        let cosine = dot as f32 * f32::from_le_bytes(*scale) / f32::from(i16::MAX);
        whole = if index == 0 { cosine } else { whole };
        best = if index <= 1 { cosine } else { cosine.max(best) };
    }
    (whole + best) / 2.0
}
