//! What is said on the daemon's socket: one line of JSON each way, and then it closes.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::core::knowledge::{Id, ItemNum, Kind, VersionNum, WorkspaceNum};

/// Each question is sent with this. `Status` and `Stop` are answered whatever it is, and must keep
/// their form, so that any release can replace any other.
pub const PROTOCOL: u32 = 1;
pub const MAX_MESSAGE_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub enum Question {
    Status,
    Stop,
    /// With `waits`, a daemon that is starting answers once it is ready.
    Nearest {
        workspace: WorkspaceNum,
        kind: Option<Kind>,
        text: String,
        model: Id,
        waits: bool,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Status(Status),
    Stopping,
    /// Versions after `through` are not embedded yet.
    Nearest {
        items: Vec<(ItemNum, f32)>,
        through: VersionNum,
    },
    NotReady,
    Refused(String),
}

#[derive(Serialize, Deserialize)]
pub struct Status {
    pub process: u32,
    pub build: Build,
    pub meaning: Readiness,
}

/// Orders binaries: by release, and within one by the time of the file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Build {
    pub release: [u32; 3],
    pub modified: Option<SystemTime>,
}

impl Build {
    pub fn own() -> Self {
        let release = [
            env!("CARGO_PKG_VERSION_MAJOR"),
            env!("CARGO_PKG_VERSION_MINOR"),
            env!("CARGO_PKG_VERSION_PATCH"),
        ];
        let modified = std::env::current_exe().and_then(|path| path.metadata()?.modified()).ok();
        Self { release: release.map(|number| number.parse().unwrap_or_default()), modified }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Readiness {
    Off,
    Loading,
    /// `embedded` counts the items that this process had to run the model on.
    Ready {
        model: Id,
        through: VersionNum,
        items: usize,
        embedded: u64,
    },
    Failed(String),
}
