//! Every item's vectors in memory, at a byte a number. A query is compared with them all.

use std::collections::HashMap;

use pulp::Arch;

use crate::core::knowledge::{ItemNum, Kind, WorkspaceNum};

const SCALE_BYTES: usize = 4;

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
        let mut found = Vec::with_capacity(self.entries.len());
        Arch::new().dispatch(
            #[inline(always)]
            || {
                for (item, entry) in &self.entries {
                    if entry.workspace == workspace && kind.is_none_or(|kind| kind == entry.kind) {
                        found.push((*item, likeness(&query, &entry.vectors)));
                    }
                }
            },
        );
        let order = |a: &(ItemNum, f32), b: &(ItemNum, f32)| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0));
        if found.len() > limit {
            found.select_nth_unstable_by(limit, order);
            found.truncate(limit);
        }
        found.sort_unstable_by(order);
        found
    }
}

#[inline(always)]
fn likeness(query: &[i16], vectors: &[u8]) -> f32 {
    let (mut whole, mut best) = (0.0, 0.0);
    for (index, vector) in vectors.chunks_exact(SCALE_BYTES + query.len()).enumerate() {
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
