//! The detectors that need only the items, and the terms in which every detector reports.
//!
//! Invariants: no detector compares all pairs of items; a finding's id depends only on what it is about, so
//! it is the same in every run and on every machine, and a dismissal holds.

mod claims;
pub mod contradictions;
pub mod dates;
pub mod duplicates;
pub mod history;
pub mod mentions;
mod prose;
pub mod reach;

use serde::Serialize;

use crate::core::knowledge::suggestion::{Detector, Finding, Proposal};
use crate::core::knowledge::{Change, Content, Id, Item, Kind, Scope};
use crate::core::routing::reply::REPLY_BYTES;
use crate::core::text::summary;

pub const AUTHOR: &str = "upkeep";
const MAX_EVIDENCE: usize = 6;
const MAX_LINE_CHARACTERS: usize = 300;
/// A skill is read on demand, so it may be longer.
const SKILL_REPLIES: usize = 3;

pub enum Patch {
    Edit(Box<Content>),
    Delete,
    /// The item stays as it is, and counts as fresh.
    Confirm,
}

pub enum Subject<'a> {
    Item(&'a Item),
    Folder(Scope),
}

pub struct Found<'a> {
    pub id: Id,
    pub detector: Detector,
    subject: Subject<'a>,
    reason: String,
    evidence: Vec<String>,
    other: Option<(Id, Id)>,
    patch: Option<Patch>,
}

impl<'a> Found<'a> {
    /// `key` tells it from the detector's other findings.
    pub fn new(detector: Detector, key: impl Serialize, subject: Subject<'a>, reason: String) -> Self {
        Self {
            id: Id::of(&(detector, key)),
            detector,
            subject,
            reason,
            evidence: Vec::new(),
            other: None,
            patch: None,
        }
    }

    /// `key` tells it from the detector's other findings about this item.
    pub fn about(item: &'a Item, detector: Detector, key: impl Serialize, reason: String) -> Self {
        Self::new(detector, (&item.id, key), Subject::Item(item), reason)
    }

    /// The same finding whichever of the two it is about.
    pub fn pair(item: &'a Item, other: &Item, detector: Detector, reason: String) -> Self {
        let mut ids = [item.id.as_str(), other.id.as_str()];
        ids.sort_unstable();
        Self {
            other: Some((other.id.clone(), other.head.id.clone())),
            ..Self::new(detector, ids, Subject::Item(item), reason)
        }
    }

    pub fn because(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(lines.into_iter().take(MAX_EVIDENCE));
        self
    }

    pub fn patched(self, patch: impl Into<Option<Patch>>) -> Self {
        Self { patch: patch.into(), ..self }
    }

    pub fn proposal(self) -> Proposal {
        let (target, content) = match self.subject {
            Subject::Item(item) => (Some((item.id.clone(), item.head.id.clone())), item.content().clone()),
            Subject::Folder(scope) => (
                None,
                Content {
                    scopes: vec![scope],
                    ..Content::new(Kind::Memory, "A folder with no knowledge", "-")
                },
            ),
        };
        let evidence = self.evidence.iter().map(|line| summary(line, MAX_LINE_CHARACTERS)).collect();
        let finding = Some(Finding {
            detector: self.detector,
            evidence,
            other: self.other,
            has_patch: self.patch.is_some(),
        });
        let (change, content) = match self.patch {
            Some(Patch::Edit(edited)) => (Change::Edited, *edited),
            Some(Patch::Delete) => (Change::Deleted, content),
            Some(Patch::Confirm) | None => (Change::Confirmed, content),
        };
        let reason = summary(&self.reason, MAX_LINE_CHARACTERS);
        Proposal {
            change,
            target,
            content,
            reason,
            author: AUTHOR.to_owned(),
            by_agent: false,
            finding,
            advice: None,
        }
    }
}

/// `the rule 1a2b3c4d "Its title"`.
fn named(item: &Item) -> String {
    format!("the {} {} {:?}", item.content().kind, item.id.short(), summary(&item.content().title, 80))
}

pub fn oversized(item: &Item) -> Option<Found<'_>> {
    let Content { kind, body, .. } = item.content();
    let limit = if *kind == Kind::Skill { SKILL_REPLIES * REPLY_BYTES } else { REPLY_BYTES };
    (body.len() > limit).then(|| {
        let reason = "It is too long to be sent whole, so agents get only its start. Shorten it, or split it by topic and path.";
        Found::about(item, Detector::Oversized, (), reason.to_owned()).because([format!("It has {} bytes, and a reply holds {REPLY_BYTES}.", body.len())])
    })
}
