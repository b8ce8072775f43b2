//! Identifiers that stay the same on every machine.

use std::fmt;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::core::text::summary;

const MAX_LENGTH: usize = 64;
const SHORT_LENGTH: usize = 8;
const RANDOM_BYTES: usize = 10;

/// The global id of an item, a version or a workspace.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Id(String);

impl Id {
    /// Eighty bits do not collide in any team's store, and cost an agent half the tokens of a UUID.
    pub fn from_random(bytes: [u8; RANDOM_BYTES]) -> Self {
        Self(hex::encode(bytes))
    }

    /// The same for equal values, on every machine.
    pub fn of(value: &impl Serialize) -> Self {
        Self(hex::encode(&digest(value)[..RANDOM_BYTES]))
    }

    /// Accepts an id that another tool chose, if it is safe to print and to type in a shell.
    pub fn parse(text: &str) -> Result<Self> {
        let plain = |c: char| c.is_ascii_alphanumeric() || "-_.:/@+".contains(c);
        ensure!(
            text.len() <= MAX_LENGTH && text.starts_with(|c: char| c != '-') && text.chars().all(plain),
            "{:?} is not an id: use 1 to {MAX_LENGTH} letters, digits or `-_.:/@+`, not starting with `-`",
            summary(text, MAX_LENGTH)
        );
        Ok(Self(text.to_owned()))
    }

    /// An id that was checked when it was stored.
    pub fn from_stored(text: String) -> Self {
        Self(text)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The prefix that tables show. Ids from other tools often share a prefix, so they stay whole.
    pub fn short(&self) -> &str {
        let ours = self.0.len() == 2 * RANDOM_BYTES && self.0.bytes().all(|byte| byte.is_ascii_hexdigit());
        if ours { &self.0[..SHORT_LENGTH] } else { &self.0 }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

pub(super) fn digest(value: &impl Serialize) -> Vec<u8> {
    ring::digest::digest(&ring::digest::SHA256, &serde_json::to_vec(value).unwrap_or_default())
        .as_ref()
        .to_vec()
}
