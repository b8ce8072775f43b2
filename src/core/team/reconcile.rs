//! Decides what an item becomes when it changed both here and on the server.
//!
//! Where the two clash, the team's side stands, so that one person's late edit never silently
//! changes what everyone's agents obey. The other side is kept as a `Conflict`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::core::knowledge::merge::merge;
use crate::core::knowledge::{Change, Content, Id, Version, keyword};

keyword!(Cause { Clash = "clash", Refused = "refused", Circle = "circle", Gone = "gone" });

/// The user's own work, which the team's item does not have.
#[derive(Clone, Serialize, Deserialize)]
pub struct Conflict {
    pub id: Id,
    pub item: Id,
    pub cause: Cause,
    /// Those that clashed.
    pub fields: Vec<String>,
    /// What both sides started from.
    pub base: Option<Content>,
    pub mine: Edit,
    /// The user's versions before `mine` that were unsent too.
    pub earlier: Vec<Edit>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Edit {
    /// The version's.
    pub id: Id,
    pub change: Change,
    pub at: Timestamp,
    pub content: Content,
}

impl Conflict {
    /// `None` if nothing is unsent.
    pub fn of(item: &Id, cause: Cause, base: Option<&Version>, unsent: &[Version]) -> Option<Self> {
        let edit = |version: &Version| Edit {
            id: version.id.clone(),
            change: version.change,
            at: version.at,
            content: version.content.clone(),
        };
        let (mine, earlier) = unsent.split_last()?;
        Some(Self {
            id: mine.id.clone(),
            item: item.clone(),
            cause,
            fields: Vec::new(),
            base: base.map(|base| base.content.clone()),
            mine: edit(mine),
            earlier: earlier.iter().map(edit).collect(),
        })
    }
}

pub struct Reconciled {
    /// The version that has to follow theirs, if they lack something.
    pub next: Option<(Change, Content)>,
    pub clashes: Vec<&'static str>,
}

/// There is no `base` when two people made an item with one id, as an import does.
pub fn reconcile(base: Option<&Version>, mine: &Version, theirs: &Version) -> Reconciled {
    let is_deleted = |version: &Version| version.change == Change::Deleted;
    let theirs_stands = |clashes| Reconciled { next: None, clashes };
    let Some(base) = base else {
        let is_alike = is_deleted(mine) == is_deleted(theirs) && is_same(&mine.content, &theirs.content);
        return theirs_stands(if is_alike { Vec::new() } else { vec!["item"] });
    };
    let deletes_an_edit = |one: &Version, other: &Version| {
        is_deleted(one) && !is_deleted(base) && !is_deleted(other) && other.content != base.content
    };
    if deletes_an_edit(mine, theirs) || deletes_an_edit(theirs, mine) {
        return theirs_stands(vec!["deletion"]);
    }
    let (merged, mut clashes) = merge(&base.content, &mine.content, &theirs.content);
    let Ok(merged) = merged.validated() else { return theirs_stands(vec!["item"]) };
    let ends_deleted = is_deleted(if is_deleted(mine) == is_deleted(base) { theirs } else { mine });
    clashes.retain(|_| !ends_deleted);
    let change = match (is_deleted(theirs), ends_deleted) {
        (true, true) => None,
        (false, true) => Some(Change::Deleted),
        (true, false) => Some(Change::Restored),
        (false, false) => (merged != theirs.content).then_some(Change::Edited),
    };
    Reconciled { next: change.map(|change| (change, merged)), clashes }
}

/// Whoever it belongs to, and wherever it was imported from.
pub fn is_same(one: &Content, other: &Content) -> bool {
    *one == Content { personal: one.personal, origin: one.origin.clone(), ..other.clone() }
}
