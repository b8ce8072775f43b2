//! Tells an agent, once, of the open incidents at the paths that it touches.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::core::knowledge::{WorkspaceNum, WorkspacePath};
use crate::core::routing::ledger::Ledger;
use crate::core::routing::reply;
use crate::core::signals::{self, Incident};
use crate::store::Store;

const MAX_PATHS: usize = 20;
const MAX_A_REPLY: usize = 3;
/// So that a flood of them cannot fill a context.
const MAX_A_CONVERSATION: usize = 15;

/// The most frequent first. One that has no path is at the root, and comes for none.
pub fn at<'a>(
    store: &Store,
    paths: impl Iterator<Item = (WorkspaceNum, &'a WorkspacePath)>,
) -> Result<Vec<Incident>> {
    let mut incidents = Vec::new();
    if store.has_incidents()? {
        let places: BTreeSet<_> = paths
            .take(MAX_PATHS)
            .flat_map(|(workspace, path)| path.lineage().skip(1).map(move |place| (workspace, place)))
            .collect();
        for (workspace, place) in places {
            incidents.extend(store.incidents_at(workspace, place)?);
        }
    }
    incidents.sort_by_key(|incident| -incident.count);
    Ok(incidents)
}

pub fn tell<'a>(
    store: &Store,
    paths: impl Iterator<Item = (WorkspaceNum, &'a WorkspacePath)>,
    reply: &mut Option<String>,
    ledger: &mut Ledger,
) -> Result<()> {
    let room = MAX_A_CONVERSATION.saturating_sub(ledger.incidents.len()).min(MAX_A_REPLY);
    if room == 0 {
        return Ok(());
    }
    let mut incidents = at(store, paths)?;
    incidents.retain(|incident| !ledger.incidents.contains(&incident.mark()));
    incidents.truncate(room);
    if !incidents.is_empty() && reply::append(reply, &signals::for_agent(&incidents), ledger) {
        ledger.incidents.extend(incidents.iter().map(Incident::mark));
    }
    Ok(())
}
