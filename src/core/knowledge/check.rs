//! The machine-readable part of a rule.

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

const MAX_TEXT_BYTES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
        ensure!(!text.trim().is_empty(), "a check is empty");
        ensure!(
            text.len() <= MAX_TEXT_BYTES,
            "a check has {} bytes; the limit is {MAX_TEXT_BYTES}",
            text.len()
        );
        if !matches!(self, Self::RequireRun(_)) {
            regex_syntax::parse(text)
                .map_err(|error| anyhow!("the pattern of a check is not valid: {error}"))?;
        }
        Ok(())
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
