//! One round of sync on this machine, and the record of how it went.

use std::fs::File;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::Remote;
use super::replica::{Replica, Tally};
use crate::core::knowledge::WorkspaceNum;
use crate::core::team::Refusal;
use crate::core::text::summary;
use crate::features::home::Home;
use crate::platform;
use crate::store::{Link, Store, Trouble};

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
    let mut replica = Replica::new(store, workspace, remote, link);
    let result = replica.exchange(afresh);

    let (saved, now) = (store.link(workspace)?.unwrap_or(replica.link), Timestamp::now());
    let link = match &result {
        Ok(()) => Link { synced_at: Some(now), trouble: None, ..saved.clone() },
        Err(error) => {
            let needs_user =
                ["unauthenticated", "not_found", "over_limit"].iter().any(|code| Refusal::is(error, code));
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
