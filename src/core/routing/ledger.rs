//! What one agent has been told since its context last began.

use std::collections::{BTreeMap, BTreeSet};

use integer_encoding::{VarInt, VarIntReader};

use crate::core::knowledge::{VersionNum, WorkspacePath};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// Listed by title.
    Named = 1,
    /// A skill, sent as its description.
    Described = 2,
    /// Sent whole, or as the one excerpt that it gets.
    Given = 4,
    /// The reason for a held write. It holds no other, whether or not it fitted in the denial.
    Briefed = 8,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ledger {
    /// Bytes of context sent so far.
    pub spent: usize,
    pub introduced: bool,
    /// A subagent is at work whose events look like this agent's own.
    pub delegating: bool,
    /// What the agent's client has loaded from files by itself. It is not stored.
    pub preloaded: BTreeSet<VersionNum>,
    /// See `recent`.
    pub recent: Vec<WorkspacePath>,
    /// When it was reminded to record what the user said, in minutes of Unix time.
    pub reminders: Vec<u32>,
    /// The incidents that it was told of.
    pub incidents: Vec<u32>,
    marks: BTreeMap<VersionNum, u8>,
}

impl Ledger {
    pub fn has(&self, version: VersionNum, mark: Mark) -> bool {
        self.preloaded.contains(&version)
            || self.marks.get(&version).is_some_and(|marks| marks & mark as u8 != 0)
    }

    /// The ledger once the context is gone. A client loads its own files again.
    pub fn forgotten(&self) -> Self {
        Self {
            preloaded: self.preloaded.clone(),
            recent: self.recent.clone(),
            reminders: self.reminders.clone(),
            ..Self::default()
        }
    }

    pub fn mark(&mut self, version: VersionNum, mark: Mark) {
        *self.marks.entry(version).or_default() |= mark as u8;
    }

    /// About two bytes a version, since the hook reads and writes it on every delivery.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = (self.spent << 2 | usize::from(self.delegating) << 1 | usize::from(self.introduced))
            .encode_var_vec();
        let recent = self.recent.iter().map(WorkspacePath::as_str).collect::<Vec<_>>().join("\0");
        bytes.extend(recent.len().encode_var_vec().into_iter().chain(recent.bytes()));
        for list in [&self.reminders, &self.incidents] {
            bytes.extend([list.len() as u32].iter().chain(list).flat_map(|number| number.encode_var_vec()));
        }
        let mut previous = 0;
        for (version, marks) in &self.marks {
            bytes.extend((u64::from(version.0 - previous) << 4 | u64::from(*marks)).encode_var_vec());
            previous = version.0;
        }
        bytes
    }

    pub fn decode(mut bytes: &[u8]) -> Self {
        let [head, length] = [(); 2].map(|()| bytes.read_varint::<u64>().unwrap_or_default());
        let recent = String::from_utf8_lossy(bytes.split_off(..length as usize).unwrap_or_default());
        let [reminders, incidents] = [(); 2].map(|()| {
            (0..bytes.read_varint::<u32>().unwrap_or_default())
                .map_while(|_| bytes.read_varint().ok())
                .collect()
        });
        let numbers = std::iter::from_fn(|| bytes.read_varint::<u64>().ok());
        let marks = numbers.scan(0u32, |version, number| {
            *version = version.checked_add(u32::try_from(number >> 4).ok()?)?;
            Some((VersionNum(*version), (number & 15) as u8))
        });
        Self {
            spent: (head >> 2) as usize,
            delegating: head & 2 != 0,
            introduced: head & 1 != 0,
            recent: recent
                .split_terminator('\0')
                .filter_map(|path| WorkspacePath::root().join(path))
                .collect(),
            reminders,
            incidents,
            preloaded: BTreeSet::new(),
            marks: marks.collect(),
        }
    }
}
