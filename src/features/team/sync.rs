//! One round of sync: read the feed, send the outbox, and again until neither has anything new.
//!
//! Invariants: each page is stored together with its cursor, and a version leaves the outbox only
//! when the server is known to have it. So a round can be cut off anywhere, and repeated.

use std::collections::HashMap;
use std::fs::File;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::Serialize;

use super::{Remote, trail};
use crate::core::knowledge::{Id, VersionNum, WorkspaceNum};
use crate::core::team::Refusal;
use crate::core::team::feed::{self, Feed, Outcome, Push, ReadFeed, SharedVersion};
use crate::core::text::summary;
use crate::features::home::Home;
use crate::platform;
use crate::store::{Link, Store, Trouble};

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

pub struct Replica<'a> {
    pub store: &'a Store,
    pub workspace: WorkspaceNum,
    pub remote: &'a Remote,
    pub link: Link,
    pub tally: Tally,
}

/// Whoever changes a workspace's link holds this.
pub fn lock(home: &Home, workspace: WorkspaceNum) -> Result<File> {
    platform::create_private_folder(&home.marker(""))?;
    let file = File::create(home.marker(&format!("sync-{}.lock", workspace.0)))?;
    Ok(file.lock().map(|()| file)?)
}

/// With `afresh`, it checks everything against the server, as after a restore.
pub fn round(
    home: &Home,
    store: &Store,
    workspace: WorkspaceNum,
    remote: &Remote,
    afresh: bool,
) -> Result<Tally> {
    let _lock = lock(home, workspace)?;
    let link = store
        .link(workspace)?
        .filter(|link| link.server == remote.server)
        .context("the workspace is not shared")?;
    let mut replica = Replica { store, workspace, remote, link, tally: Tally::default() };
    let result = replica.exchange(afresh);

    let (saved, now) = (store.link(workspace)?.unwrap_or(replica.link), Timestamp::now());
    let link = match &result {
        Ok(()) => Link { synced_at: Some(now), trouble: None, ..saved.clone() },
        Err(error) => {
            let needs_user = ["unauthenticated", "not_found"].iter().any(|code| Refusal::is(error, code));
            let since = saved.trouble.as_ref().map_or(now, |trouble| trouble.since);
            Link {
                trouble: Some(Trouble { since, cause: summary(&format!("{error:#}"), 300), needs_user }),
                ..saved.clone()
            }
        }
    };
    if link != saved {
        store.save_link(workspace, &link)?;
    }
    result.map(|()| replica.tally)
}

impl Replica<'_> {
    fn exchange(&mut self, mut afresh: bool) -> Result<()> {
        let mut fruitless = 0;
        loop {
            let sent = self.tally.sent;
            self.pull(std::mem::take(&mut afresh))?;
            // What was sent comes back in the next pull, which moves the cursor past it.
            match self.push() {
                Ok(false) => return trail::push(self),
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
        if self.link.is_lost() {
            store.replicate(workspace, Timestamp::now(), |writer| writer.withdraw_unsent())?;
            return Err(Refusal::of(
                "not_found",
                "the workspace was deleted, or you have lost access to it, so its items were removed; see `pathrule workspace join` and `leave`",
            ));
        }
        Ok(())
    }

    /// Several as one, since the word index is rewritten once for each that is stored.
    fn read_pages(&self) -> Result<Feed> {
        let read = |after| self.remote.call(&[&self.link.id], &ReadFeed { after, limit: None });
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
    fn push(&mut self) -> Result<bool> {
        let (store, workspace, mut after, mut had_any) = (self.store, self.workspace, VersionNum(0), false);
        loop {
            let (outgoing, mut suggestions) = store.reading(|| {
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
            let local: Vec<_> =
                suggestions.extract_if(.., |suggestion| suggestion.proposal.is_none()).collect();
            let (nums, versions): (Vec<_>, _) =
                outgoing.into_iter().map(|one| ((one.item, one.num), one.version)).unzip();
            let push = Push { generation: self.link.generation.clone(), versions, suggestions };
            let receipts = self.remote.call(&[&self.link.id], &push)?;
            ensure!(
                (receipts.versions.len(), receipts.suggestions.len()) == (nums.len(), push.suggestions.len()),
                "the server's reply is incomplete"
            );
            store.replicate(workspace, Timestamp::now(), |writer| {
                let receipts_of_versions = || nums.iter().zip(&receipts.versions);
                for ((_, num), receipt) in receipts_of_versions() {
                    receipt
                        .position
                        .map_or(Ok(false), |position| store.mark_sent(workspace, *num, position))?;
                }
                for ((item, _), receipt) in receipts_of_versions()
                    .filter(|(_, receipt)| !matches!(receipt.outcome, Outcome::Stored | Outcome::Stale))
                {
                    writer.refused(*item, receipt.outcome)?;
                }
                let stored = push
                    .suggestions
                    .iter()
                    .zip(receipts.suggestions.iter().map(|receipt| receipt.outcome == Outcome::Stored));
                for (suggestion, is_stored) in
                    stored.chain(local.iter().map(|suggestion| (suggestion, false)))
                {
                    store.mark_suggestion_sent(workspace, suggestion, is_stored)?;
                }
                Ok(())
            })?;
            self.tally.sent += receipts
                .versions
                .iter()
                .chain(&receipts.suggestions)
                .filter(|receipt| receipt.outcome == Outcome::Stored)
                .count();
        }
    }
}
