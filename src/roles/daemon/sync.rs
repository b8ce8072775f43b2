//! Keeps each shared workspace in step with its server. Each has threads of its own, so that a
//! server that hangs holds up no other.

use std::collections::HashMap;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::core::knowledge::WorkspaceNum;
use crate::core::team::feed::Watch;
use crate::features::home::Home;
use crate::features::team::{Remote, sync};
use crate::store::{Link, Store};

/// A write shows in the files before it is committed, so the store is looked at again, ever more slowly.
const FIRST_LOOK: Duration = Duration::from_millis(4);
const LAST_LOOK: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(10);
/// The trail is gathered for this long.
const BETWEEN_TRAILS: Duration = Duration::from_secs(10);
const BETWEEN_ROUNDS: Duration = Duration::from_secs(5 * 60);

enum Change {
    Here,
    There,
}

/// `changed` is told of every change to the store's files. It is closed if they cannot be watched.
pub fn run(home: &Home, changed: &Receiver<()>) {
    let (mut followers, mut look) = (HashMap::<_, Sender<Change>>::new(), FIRST_LOOK);
    loop {
        let links =
            home.existing_store().ok().flatten().and_then(|store| store.links().ok()).unwrap_or_default();
        followers.retain(|_, follower| follower.send(Change::Here).is_ok());
        for (workspace, link) in links {
            followers
                .entry((workspace, link.server.clone(), link.id.clone()))
                .or_insert_with(|| start(home, workspace, link));
        }
        // Some file systems report no changes.
        let idle = if followers.is_empty() { BETWEEN_ROUNDS } else { BETWEEN_TRAILS };
        look = match changed.recv_timeout(if look > LAST_LOOK { idle } else { look }) {
            Ok(()) => FIRST_LOOK,
            Err(RecvTimeoutError::Timeout) => look.saturating_mul(3),
            Err(RecvTimeoutError::Disconnected) => {
                std::thread::sleep(LAST_LOOK);
                look
            }
        };
        // Gathers a burst of writes into one look.
        std::thread::sleep(FIRST_LOOK);
    }
}

fn start(home: &Home, workspace: WorkspaceNum, link: Link) -> Sender<Change> {
    let (tell, told) = mpsc::channel();
    let (follower, listener) =
        ((home.clone(), link.clone()), (Remote::new(home, &link.server), tell.clone()));
    std::thread::spawn(move || listen(&listener.0, &link.id, &listener.1));
    std::thread::spawn(move || {
        follow(&follower.0, workspace, &follower.1, &told)
            .inspect_err(|error| eprintln!("cannot sync: {error:#}"))
    });
    tell
}

/// A failure is passed on too, so that a round records it.
fn listen(remote: &Remote, id: &str, tell: &Sender<Change>) {
    let (mut stamp, mut retry) = (String::new(), FIRST_RETRY);
    loop {
        let now =
            remote.call(&[id], &Watch { stamp: stamp.clone() }).map(|reply| reply.stamp).unwrap_or_default();
        if tell.send(if now == stamp && !now.is_empty() { Change::Here } else { Change::There }).is_err() {
            return;
        }
        retry = if now.is_empty() { (retry * 2).min(LAST_RETRY) } else { FIRST_RETRY };
        if now.is_empty() || now == stamp {
            std::thread::sleep(retry);
        }
        stamp = now;
    }
}

/// Returns when the link is gone.
fn follow(home: &Home, workspace: WorkspaceNum, first: &Link, told: &Receiver<Change>) -> Result<()> {
    let (remote, mut last, mut retry) = (Remote::new(home, &first.server), Instant::now(), None);
    let (mut is_changed_there, mut patience) = (false, BETWEEN_ROUNDS);
    loop {
        is_changed_there |= told
            .recv_timeout(patience)
            .into_iter()
            .chain(told.try_iter())
            .fold(false, |any, change| any | matches!(change, Change::There));
        let Some(store) = home.existing_store()? else { return Ok(()) };
        let Some(link) =
            store.link(workspace)?.filter(|link| (&link.server, &link.id) == (&first.server, &first.id))
        else {
            return Ok(());
        };
        // A failed round writes to the store, which must not bring the next one at once.
        let due = retry.map_or_else(|| due_after(&store, workspace, &link), Ok)?;
        patience = due.saturating_sub(last.elapsed());
        if std::mem::take(&mut is_changed_there) || patience.is_zero() {
            let failed = sync::round(home, &store, workspace, &remote, false).is_err();
            retry = failed.then(|| retry.map_or(FIRST_RETRY, |retry: Duration| (retry * 2).min(LAST_RETRY)));
            (last, patience) = (Instant::now(), retry.unwrap_or(FIRST_RETRY));
        }
    }
}

/// How long after the last round the next is due.
fn due_after(store: &Store, workspace: WorkspaceNum, link: &Link) -> Result<Duration> {
    Ok(match store.count_unsent(workspace, 1)? {
        0 if store.events_after(workspace, link.trail, 1)?.is_empty() => BETWEEN_ROUNDS,
        0 => BETWEEN_TRAILS,
        _ => Duration::ZERO,
    })
}
