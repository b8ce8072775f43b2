//! An item is a chain of versions. Deleting and restoring are versions too, so that one mechanism
//! keeps history and carries it between machines.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::content::keyword;
use super::{Content, Id};

/// How long a deleted item can be restored.
pub const TRASH_DAYS: i64 = 30;

/// Row numbers in this machine's store: compact enough for indexes, meaningless elsewhere, and
/// never given out twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ItemNum(pub u32);
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct VersionNum(pub u32);
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WorkspaceNum(pub u32);

keyword!(Change { Created = "created", Edited = "edited", Deleted = "deleted", Restored = "restored",
    /// A person has found it still true. The content is that of the version before.
    Confirmed = "confirmed" });
keyword!(Status { Active = "active", Superseded = "superseded", Deleted = "deleted" });

#[derive(Clone, Debug)]
pub struct Version {
    pub num: VersionNum,
    pub id: Id,
    pub parent: Option<Id>,
    pub change: Change,
    pub author: String,
    pub at: Timestamp,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub num: ItemNum,
    pub id: Id,
    /// The latest version.
    pub head: Version,
    /// The item, not deleted, that took this one's place.
    pub superseded_by: Option<Id>,
}

impl Item {
    pub fn content(&self) -> &Content {
        &self.head.content
    }

    pub fn status(&self) -> Status {
        match (self.head.change, &self.superseded_by) {
            (Change::Deleted, _) => Status::Deleted,
            (_, Some(_)) => Status::Superseded,
            (_, None) => Status::Active,
        }
    }

    /// Until when a deleted item can be restored.
    pub fn restorable_until(&self) -> Option<Timestamp> {
        let keep = SignedDuration::from_hours(TRASH_DAYS * 24);
        (self.status() == Status::Deleted).then(|| self.head.at.checked_add(keep).unwrap_or(Timestamp::MAX))
    }
}
