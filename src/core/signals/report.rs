//! A batch of reports as an app sends it, and what is kept of each. Any field that is not named here is dropped.

use serde::{Deserialize, Serialize};

use super::SignalKind;
use super::scrub::scrubbed;
use crate::core::knowledge::{Id, WorkspacePath, secrets};

pub const MAX_REPORTS: usize = 100;
const MAX_COUNT: u64 = 1_000_000;
const MAX_PATH_BYTES: usize = 300;
const MAX_NAME_CHARACTERS: usize = 80;
const MAX_MESSAGE_CHARACTERS: usize = 240;

#[derive(Deserialize)]
pub struct Batch {
    pub release: Option<String>,
    /// With none, it only says that the release is running.
    #[serde(default)]
    pub signals: Vec<Report>,
}

#[derive(Deserialize)]
pub struct Report {
    kind: SignalKind,
    name: Option<String>,
    message: Option<String>,
    path: Option<String>,
    count: Option<u64>,
}

#[derive(Serialize)]
pub struct Kept {
    id: Id,
    overflow_id: Id,
    kind: SignalKind,
    name: String,
    message: String,
    path: String,
    count: u64,
}

/// In its one spelling, which has no room for a sentence.
pub fn release(typed: Option<&str>) -> Option<String> {
    let plain = |c: char| if c.is_ascii_alphanumeric() || "._+/".contains(c) { c } else { '-' };
    Some(typed?.trim().chars().take(64).map(plain).collect::<String>()).filter(|name| !name.is_empty())
}

/// One that is not a plain path in the workspace becomes the root. A path in a home folder has a name in it.
fn path(typed: &str) -> String {
    let typed = typed.trim().replace('\\', "/");
    let is_plain =
        typed.len() <= MAX_PATH_BYTES && !typed.contains(|c: char| c.is_control() || "*?{}<>:\"".contains(c));
    let is_at_home =
        ["/home/", "/Users/"].iter().any(|home| typed.starts_with(home) && typed.matches('/').count() >= 3);
    // As in the path of a request.
    let has_value = |name: &str| {
        name.contains("%40")
            || name.trim_start_matches('@').split_once('@').is_some()
            || name.matches(char::is_numeric).count() > 3 && !name.contains('.')
    };
    let is_plain = is_plain && !typed.split('/').any(has_value) && secrets::ensure_none("", &typed).is_ok();
    WorkspacePath::root()
        .join(&typed)
        .filter(|_| is_plain && !is_at_home)
        .unwrap_or_else(WorkspacePath::root)
        .to_string()
}

impl Report {
    /// Values are taken out before the id is made, so repeats with other values are one incident.
    pub fn kept(self) -> Kept {
        let (name, kind) = (self.name.unwrap_or_default(), self.kind);
        let is_identifier = name.len() <= MAX_NAME_CHARACTERS
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte));
        let name = if is_identifier
            && name.matches(char::is_numeric).count() <= 1
            && secrets::ensure_none("", &name).is_ok()
        {
            name
        } else {
            scrubbed(&name, MAX_NAME_CHARACTERS)
        };
        let (message, path) = (
            scrubbed(&self.message.unwrap_or_default(), MAX_MESSAGE_CHARACTERS),
            path(&self.path.unwrap_or_default()),
        );
        let (id, overflow_id) =
            (Id::of(&(kind, &path, &name, message.to_lowercase())), Id::of(&(kind, &path, &name)));
        Kept {
            id,
            overflow_id,
            kind,
            name,
            message,
            path,
            count: self.count.unwrap_or(1).clamp(1, MAX_COUNT),
        }
    }
}
