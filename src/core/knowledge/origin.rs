//! Which instruction files an item was imported from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Content, Id};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    pub files: Vec<OriginFile>,
    /// Of the body as those files have it.
    pub digest: Id,
}

/// Paths start from the workspace's root, without a `/`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct OriginFile {
    pub path: String,
    /// The file that includes `path`, or is a link to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
    /// The clients that load it by themselves at every start.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub loaded_by: Vec<String>,
}

impl OriginFile {
    /// The file that a client, or an import, starts from.
    pub fn entry(&self) -> &str {
        self.via.as_ref().unwrap_or(&self.path)
    }
}

impl Content {
    /// The files that say all that the item does. There are none once it was edited or got a check.
    pub fn equal_files(&self) -> &[OriginFile] {
        let is_equal = |origin: &&Origin| {
            !self.is_strict() && self.checks.is_empty() && origin.digest == Id::of(&self.body)
        };
        self.origin.as_ref().filter(is_equal).map_or(&[], |origin| &origin.files)
    }
}
