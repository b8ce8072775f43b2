//! Sums of this machine's trail.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::project::Project;
use crate::core::knowledge::{Id, Kind, Status, VersionNum};
use crate::core::routing::reply::Form;
use crate::core::routing::wording;
use crate::store::ItemFilter;
use crate::store::activity::Moment;

/// An item that was only named was not delivered.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Tally {
    pub deliveries: usize,
    pub denials: usize,
}

#[derive(Serialize)]
pub struct OfItem {
    pub id: Id,
    pub kind: Kind,
    pub title: String,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Serialize)]
pub struct OfPath {
    /// `None` for what came at the start, by a prompt's words, or for a command.
    pub path: Option<String>,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Default, Serialize)]
pub struct Stats {
    /// The time of the first reply that is counted.
    pub since: Option<Timestamp>,
    /// Each subagent counts, since it has a context of its own.
    pub conversations: usize,
    #[serde(flatten)]
    pub tally: Tally,
    /// Of every reply, with its framing.
    pub bytes_sent: usize,
    /// Of all active items, as an agent would get them, once for each conversation.
    pub bytes_if_all_loaded: usize,
    pub items: Vec<OfItem>,
    pub paths: Vec<OfPath>,
}

impl Tally {
    fn add(&mut self, more: Self) {
        (self.deliveries, self.denials) = (self.deliveries + more.deliveries, self.denials + more.denials);
    }

    fn rank(self) -> Reverse<usize> {
        Reverse(self.deliveries + self.denials)
    }
}

pub fn since(project: &Project, start: Timestamp) -> Result<Stats> {
    let (store, workspace, mut stats) = (&project.store, project.workspace().num, Stats::default());
    let (mut agents, mut by_version, mut by_path) =
        (HashSet::new(), HashMap::<u32, Tally>::new(), HashMap::<_, Tally>::new());
    store.each_event(workspace, |at, event| {
        if at < start {
            return Ok(ControlFlow::Break(()));
        }
        for group in event.groups.iter().filter(|group| group.form != Form::Title) {
            let is_denial = usize::from(group.moment == Moment::Denied);
            let one = Tally { deliveries: 1 - is_denial, denials: is_denial };
            for version in &group.versions {
                stats.tally.add(one);
                by_version.entry(*version).or_default().add(one);
                by_path.entry(group.reason.path.clone()).or_default().add(one);
            }
        }
        if event.note.is_none() {
            (stats.since, stats.bytes_sent) = (Some(at), stats.bytes_sent + event.bytes);
            agents.insert((event.client, event.session, event.subagent));
        }
        Ok(ControlFlow::Continue(()))
    })?;
    stats.conversations = agents.len();
    store.each_item(workspace, ItemFilter { kind: None, statuses: &[Status::Active] }, |item| {
        stats.bytes_if_all_loaded += wording::whole(&item.id, item.content(), "").len() * agents.len();
        Ok(ControlFlow::Continue(()))
    })?;

    let (mut versions, mut by_item) = (Vec::from_iter(by_version), HashMap::new());
    // So that an item has the title of the latest version that was sent.
    versions.sort_unstable_by_key(|(version, _)| Reverse(*version));
    for (version, tally) in versions {
        let Some((id, version)) = store.version(VersionNum(version))? else { continue };
        let new = OfItem {
            id: id.clone(),
            kind: version.content.kind,
            title: version.content.title,
            tally: Tally::default(),
        };
        by_item.entry(id).or_insert(new).tally.add(tally);
    }
    stats.items = by_item.into_values().collect();
    stats.items.sort_by_cached_key(|item| (item.tally.rank(), item.title.clone()));
    stats.paths = by_path.into_iter().map(|(path, tally)| OfPath { path, tally }).collect();
    stats.paths.sort_by_cached_key(|path| (path.tally.rank(), path.path.clone()));
    Ok(stats)
}
