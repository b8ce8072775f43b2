//! A change that waits for a person.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::content::keyword;
use super::{Change, Content, Id, describe};

keyword!(State { Open = "open", Accepted = "accepted", Dismissed = "dismissed" });

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Proposal {
    pub change: Change,
    /// The item, and its version at the time. `None` for a new item.
    pub target: Option<(Id, Id)>,
    pub content: Content,
    pub reason: String,
    pub author: String,
    pub by_agent: bool,
}

impl Proposal {
    pub fn verb(&self) -> &'static str {
        match self.change {
            Change::Created => "add",
            Change::Edited => "edit",
            Change::Deleted => "delete",
            Change::Restored => "restore",
        }
    }

    /// The item before and after, for a person to compare. `base` is the target as it was.
    pub fn documents(&self, base: Option<&Content>) -> [String; 2] {
        let after = Some(&self.content).filter(|_| self.change != Change::Deleted);
        [base.filter(|base| Some(*base) != after), after]
            .map(|content| content.map(describe::document).unwrap_or_default())
    }

    /// The same change of the same version is one suggestion, whoever makes it and however often.
    pub fn id(&self) -> Id {
        Id::of(&(self.change, &self.target, &self.content))
    }
}

pub struct Suggestion {
    pub num: u32,
    pub id: Id,
    pub state: State,
    /// When it came to that state.
    pub at: Timestamp,
    pub proposal: Proposal,
}
