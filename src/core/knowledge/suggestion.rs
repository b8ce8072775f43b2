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
    /// Set if a detector made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finding: Option<Finding>,
    /// Set if a model made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub advice: Option<Advice>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Advice {
    /// The conflict that accepting it settles.
    pub settles: Option<Id>,
}

keyword!(
    /// In the order in which findings are listed.
    Detector {
        Renamed = "renamed",
        MissingPath = "missing_path",
        Contradiction = "contradiction",
        Duplicate = "duplicate",
        DatePassed = "date_passed",
        OftenDenied = "often_denied",
        ScopeChanged = "scope_changed",
        Oversized = "oversized",
        Unused = "unused",
        BusyFolder = "busy_folder"
    }
);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub detector: Detector,
    pub evidence: Vec<String>,
    /// The second item of a duplicate or a contradiction, and its version at the time.
    pub other: Option<(Id, Id)>,
    /// Without one, there is nothing to accept, and `change` and `content` mean nothing.
    pub has_patch: bool,
}

impl Proposal {
    pub fn detector(&self) -> Option<Detector> {
        self.finding.as_ref().map(|finding| finding.detector)
    }

    /// The second item of a duplicate or a contradiction, and its version at the time.
    pub fn other(&self) -> Option<&(Id, Id)> {
        self.finding.as_ref()?.other.as_ref()
    }

    pub fn evidence(&self) -> &[String] {
        self.finding.as_ref().map_or(&[], |finding| &finding.evidence)
    }

    pub fn has_patch(&self) -> bool {
        self.finding.as_ref().is_none_or(|finding| finding.has_patch)
    }

    /// A finding rests on one machine's branches and trail, and may quote an item that a teammate cannot see.
    /// So the team learns only of its dismissal, and not of its evidence. A model may repeat such an item too.
    pub fn for_team(self, state: State) -> Option<Self> {
        let Some(Finding { detector, .. }) = self.finding else {
            return self.advice.is_none().then_some(self);
        };
        let finding = Some(Finding { detector, evidence: Vec::new(), other: None, has_patch: false });
        let content = Content {
            scopes: self.content.scopes,
            personal: self.content.personal,
            ..Content::new(self.content.kind, "A dismissed finding", "-")
        };
        (state == State::Dismissed).then(|| Self {
            finding,
            content,
            reason: String::new(),
            change: Change::Confirmed,
            ..self
        })
    }

    pub fn verb(&self) -> &'static str {
        match self.change {
            Change::Created => "add",
            Change::Edited => "edit",
            Change::Deleted => "delete",
            Change::Restored => "restore",
            Change::Confirmed => "confirm",
        }
    }

    /// The item before and after, for a person to compare. `base` is the target as it was.
    pub fn documents(&self, base: Option<&Content>) -> [String; 2] {
        if !self.has_patch() || self.change == Change::Confirmed {
            return Default::default();
        }
        let after = (self.change != Change::Deleted).then_some(&self.content);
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
    /// Until then it is not listed on this machine.
    pub snoozed_until: Option<Timestamp>,
}
