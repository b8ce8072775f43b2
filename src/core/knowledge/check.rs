//! The machine-readable part of a rule.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::core::guard::pattern::Pattern;

const MAX_TEXT_BYTES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    Forbid(String),
    Protect(bool),
    ForbidCommand(String),
    RequireRun(String),
}

impl Check {
    pub fn validate(&self) -> Result<()> {
        let (Self::Forbid(text) | Self::ForbidCommand(text) | Self::RequireRun(text)) = self else {
            return Ok(());
        };
        ensure!(!text.trim_matches(' ').is_empty(), "a check is empty");
        ensure!(
            text.len() <= MAX_TEXT_BYTES,
            "a check has {} bytes; the limit is {MAX_TEXT_BYTES}",
            text.len()
        );
        self.pattern().map_or(Ok(()), Pattern::validate)
    }

    pub fn pattern(&self) -> Option<&str> {
        match self {
            Self::Forbid(pattern) | Self::ForbidCommand(pattern) => Some(pattern),
            Self::Protect(_) | Self::RequireRun(_) => None,
        }
    }
}

impl std::fmt::Display for Check {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Forbid(pattern) => write!(formatter, "forbid {pattern}"),
            Self::Protect(_) => write!(formatter, "protect"),
            Self::ForbidCommand(pattern) => write!(formatter, "forbid_command {pattern}"),
            Self::RequireRun(command) => write!(formatter, "require_run {command}"),
        }
    }
}
