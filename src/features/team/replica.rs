//! A workspace's copy: it reads the feed, sends the outbox, and again until neither has anything new.
//!
//! Invariants: each page is stored together with its cursor, and a version leaves the outbox only
//! when the server is known to have it. So a round can be cut off anywhere, and repeated.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::Serialize;

use super::trail;
use crate::core::knowledge::{Id, ItemNum, VersionNum, WorkspaceNum};
use crate::core::signals::Incident;
use crate::core::team::Refusal;
use crate::core::team::feed::{
    self, FULL, Feed, Outcome, Push, PushActivity, ReadFeed, Receipts, SharedSuggestion, SharedVersion,
};
use crate::core::text::count;
use crate::store::{Link, Store};

const BATCH: u32 = 500;
const PAGES_AT_ONCE: usize = 16;
const BYTES_AT_ONCE: usize = 16 << 20;
/// A pass is repeated when a teammate was quicker with the same item.
const MAX_PASSES: usize = 20;

#[derive(Default, Serialize)]
pub struct Tally {
    pub received: usize,
    pub sent: usize,
}

/// Where a replica's feed comes from, and its changes go.
pub trait Upstream {
    fn read(&self, workspace: &str, page: ReadFeed) -> Result<Feed>;
    fn push(&self, workspace: &str, changes: Push) -> Result<Receipts>;
    fn push_activity(&self, workspace: &str, entries: PushActivity) -> Result<()>;

    /// A replica that tells no agent needs none.
    fn incidents(&self, _workspace: &str) -> Result<Vec<Incident>> {
        Ok(Vec::new())
    }
}

pub struct Replica<'a> {
    pub store: &'a Store,
    pub workspace: WorkspaceNum,
    pub upstream: &'a dyn Upstream,
    pub link: Link,
    pub tally: Tally,
    /// The items that the plan had no room for. They stay in the outbox, and work on this machine.
    held: HashSet<ItemNum>,
}

/// Why the server did not store a change that was not to wait.
#[derive(Debug)]
pub struct TurnedDown(pub Outcome);

impl std::fmt::Display for TurnedDown {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self.0 {
            Outcome::Forbidden => "you may not make this change, so nothing was saved",
            Outcome::Invalid => "this is not a valid item, so nothing was saved",
            Outcome::Circle => "the item would supersede itself, so nothing was saved",
            Outcome::Full => FULL,
            _ => "the workspace kept changing, so nothing was saved; try again",
        })
    }
}

impl std::error::Error for TurnedDown {}

#[derive(Clone, Copy, PartialEq)]
enum OnRefusal {
    Settle,
    Fail,
}

impl<'a> Replica<'a> {
    pub fn new(store: &'a Store, workspace: WorkspaceNum, upstream: &'a dyn Upstream, link: Link) -> Self {
        Self { store, workspace, upstream, link, tally: Tally::default(), held: HashSet::new() }
    }

    /// For a replica that may be gone in a moment: what `write` does is on the server when this returns,
    /// or else is undone here.
    pub fn write_through<T>(&mut self, write: impl FnOnce() -> Result<T>) -> Result<T> {
        self.store.writing(|| {
            let written = write()?;
            let is_stored = self.push(OnRefusal::Fail)?;
            // What the server has stored cannot be undone, so the trail then goes with a later call.
            self.push_trail().or_else(|error| if is_stored { Ok(()) } else { Err(error) }).map(|()| written)
        })
    }

    pub fn push_trail(&mut self) -> Result<()> {
        trail::push(self)
    }

    pub(super) fn exchange(&mut self, mut afresh: bool) -> Result<()> {
        let mut fruitless = 0;
        loop {
            let sent = self.tally.sent;
            self.pull(std::mem::take(&mut afresh))?;
            // What was sent comes back in the next pull, which moves the cursor past it.
            match self.push(OnRefusal::Settle) {
                Ok(false) => return self.push_trail(),
                Ok(true) if self.tally.sent == sent && !self.held.is_empty() => {
                    let waiting = count(self.held.len(), "item");
                    let fix = "delete some, or ask the owner for another plan";
                    self.push_trail()?;
                    return Err(Refusal::of(
                        "over_limit",
                        format!("{FULL}, so this machine alone has {waiting}; {fix}"),
                    ));
                }
                Err(error) if !Refusal::is(&error, "restored") => return Err(error),
                _ => fruitless += usize::from(self.tally.sent == sent),
            }
            ensure!(
                fruitless < MAX_PASSES,
                "the server keeps turning down a change; try `pathrule sync --full`"
            );
        }
    }

    pub fn pull(&mut self, mut afresh: bool) -> Result<()> {
        let (store, workspace) = (self.store, self.workspace);
        store.expect_large_write()?;
        loop {
            let mut feed = self.read_pages()?;
            let (before, is_first) = (self.link.clone(), self.link.generation.is_empty());
            let is_restored = !is_first
                && (std::mem::take(&mut afresh) && feed.standing.is_some()
                    || feed.generation != before.generation
                    || feed.standing.as_ref().is_some_and(|standing| standing.head < before.cursor));
            // This machine may have the only copy, so it is kept.
            if feed.generation != before.generation && !is_first && feed.standing.is_none() {
                let fix = "run `pathrule workspace leave` and join again, or add --keep and share your copy";
                return Err(Refusal::of(
                    "not_found",
                    format!("the server was restored, and now has no such workspace for you; {fix}"),
                ));
            }
            let view = |link: &Link| link.standing.as_ref().map(|standing| standing.view.clone());
            (self.link.generation, self.link.standing) =
                (std::mem::take(&mut feed.generation), feed.standing.take());
            if is_restored || (!is_first && view(&before) != view(&self.link)) {
                self.link.cursor = 0;
                store.writing(|| {
                    if is_restored { store.queue_again(workspace) } else { store.doubt_all(workspace) }?;
                    store.save_link(workspace, &self.link)
                })?;
                continue;
            }
            let head = self.link.standing.as_ref().map_or(0, |standing| standing.head);
            ensure!(
                feed.through > before.cursor || feed.through >= head,
                "the server's feed does not advance"
            );
            self.link.cursor = feed.through;
            if self.link != before {
                self.take_in(feed)?;
            }
            if self.link.cursor >= head {
                break;
            }
        }
        while store.replicate(workspace, Timestamp::now(), |writer| writer.sweep(BATCH))? {}
        self.pull_incidents()?;
        if self.link.is_lost() {
            store.replicate(workspace, Timestamp::now(), |writer| writer.withdraw_unsent())?;
            return Err(Refusal::of(
                "not_found",
                "the workspace was deleted, or you have lost access to it, so its items were removed; see `pathrule workspace join` and `leave`",
            ));
        }
        Ok(())
    }

    fn pull_incidents(&mut self) -> Result<()> {
        let stamp = self
            .link
            .standing
            .as_ref()
            .and_then(|standing| Some((standing.signals.clone()?, standing.view.clone())));
        if stamp == self.link.incidents {
            return Ok(());
        }
        let mut incidents =
            if stamp.is_some() { self.upstream.incidents(&self.link.id)? } else { Vec::new() };
        incidents.retain(Incident::needs_attention);
        self.link.incidents = stamp;
        self.store.writing(|| {
            self.store
                .replace_incidents(self.workspace, &incidents)
                .and_then(|()| self.store.save_link(self.workspace, &self.link))
        })
    }

    /// Several as one, since the word index is rewritten once for each that is stored.
    fn read_pages(&self) -> Result<Feed> {
        let read = |after| self.upstream.read(&self.link.id, ReadFeed { after, limit: None });
        let view = |feed: &Feed| {
            (feed.generation.clone(), feed.standing.as_ref().map(|standing| standing.view.clone()))
        };
        let size = |version: &SharedVersion| version.content.as_ref().map_or(0, |content| content.body.len());
        let mut feed = read(self.link.cursor)?;
        for _ in 1..PAGES_AT_ONCE {
            let is_last = feed.standing.as_ref().is_none_or(|standing| feed.through >= standing.head);
            if is_last
                || !feed.suggestions.is_empty()
                || feed.versions.iter().map(size).sum::<usize>() > BYTES_AT_ONCE
            {
                break;
            }
            // What has arrived is kept; the next read meets the failure or the change again.
            let Some(mut next) = read(feed.through).ok().filter(|next| view(next) == view(&feed)) else {
                break;
            };
            feed.versions.append(&mut next.versions);
            feed = Feed { versions: feed.versions, ..next };
        }
        Ok(feed)
    }

    fn take_in(&mut self, Feed { versions, suggestions, .. }: Feed) -> Result<()> {
        let (store, workspace) = (self.store, self.workspace);
        let (mut items, mut places) = (Vec::<(Id, Vec<SharedVersion>)>::new(), HashMap::new());
        for mut version in versions {
            let content = version.content.take().map(feed::checked).transpose();
            version.content = content
                .with_context(|| format!("cannot take in {}; this release may be too old", version.item))?;
            let place = *places.entry(version.item.clone()).or_insert(items.len());
            items.extend((place == items.len()).then(|| (version.item.clone(), Vec::new())));
            items[place].1.push(version);
        }
        self.tally.received += store.replicate(workspace, Timestamp::now(), |writer| {
            let received = items
                .into_iter()
                .map(|(id, versions)| writer.receive(&id, versions))
                .sum::<Result<usize>>()?;
            suggestions
                .into_iter()
                .try_for_each(|suggestion| store.receive_suggestion(workspace, suggestion))?;
            if self.link.standing.as_ref().is_some_and(|standing| standing.head == self.link.cursor) {
                writer.retry_dangling()?;
            }
            store.save_link(workspace, &self.link).map(|()| received)
        })?;
        Ok(())
    }

    /// Says whether there was anything to send.
    fn push(&mut self, on_refusal: OnRefusal) -> Result<bool> {
        self.held.clear();
        let (store, workspace, mut after, mut had_any) = (self.store, self.workspace, VersionNum(0), false);
        loop {
            let (mut outgoing, mut suggestions) = store.reading(|| {
                let outgoing = store.outgoing(workspace, after, BATCH)?;
                // A suggestion goes after the versions that it is about.
                let suggestions =
                    store.outgoing_suggestions(workspace, if outgoing.is_empty() { BATCH } else { 0 })?;
                Ok((outgoing, suggestions))
            })?;
            if outgoing.is_empty() && suggestions.is_empty() {
                return Ok(had_any);
            }
            (had_any, after) = (true, outgoing.last().map_or(after, |last| last.num));
            // Once the plan is full, further new items need not travel to be refused.
            outgoing.retain(|one| {
                self.held.extend((!self.held.is_empty() && one.version.parent.is_none()).then_some(one.item));
                !self.held.contains(&one.item)
            });
            if outgoing.is_empty() && suggestions.is_empty() {
                continue;
            }
            let state = |suggestion: &SharedSuggestion| (suggestion.id.clone(), suggestion.state);
            let local: Vec<_> =
                suggestions.extract_if(.., |one| one.proposal.is_none()).map(|one| state(&one)).collect();
            let states: Vec<_> = suggestions.iter().map(state).collect();
            let (nums, versions): (Vec<_>, _) =
                outgoing.into_iter().map(|one| ((one.item, one.num), one.version)).unzip();
            let push = Push { generation: self.link.generation.clone(), versions, suggestions };
            let receipts = self.upstream.push(&self.link.id, push)?;
            ensure!(
                (receipts.versions.len(), receipts.suggestions.len()) == (nums.len(), states.len()),
                "the server's reply is incomplete"
            );
            let outcomes =
                receipts.versions.iter().chain(&receipts.suggestions).map(|receipt| receipt.outcome);
            if let Some(outcome) =
                outcomes.clone().find(|outcome| on_refusal == OnRefusal::Fail && *outcome != Outcome::Stored)
            {
                return Err(TurnedDown(outcome).into());
            }
            store.replicate(workspace, Timestamp::now(), |writer| {
                let receipts_of_versions = || nums.iter().zip(&receipts.versions);
                for ((_, num), receipt) in receipts_of_versions() {
                    receipt
                        .position
                        .map_or(Ok(false), |position| store.mark_sent(workspace, *num, position))?;
                }
                for ((item, _), receipt) in receipts_of_versions() {
                    match receipt.outcome {
                        Outcome::Stored | Outcome::Stale => {}
                        Outcome::Full => self.held.extend([*item]),
                        outcome => writer.refused(*item, outcome)?,
                    }
                }
                let stored = receipts.suggestions.iter().map(|receipt| receipt.outcome == Outcome::Stored);
                for ((id, state), is_stored) in
                    states.iter().zip(stored).chain(local.iter().map(|one| (one, false)))
                {
                    store.mark_suggestion_sent(workspace, id, *state, is_stored)?;
                }
                Ok(())
            })?;
            self.tally.sent += outcomes.filter(|outcome| *outcome == Outcome::Stored).count();
        }
    }
}
