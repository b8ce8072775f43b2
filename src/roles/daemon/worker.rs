//! The daemon's background work: it sleeps until the store changes, then wakes sync and embeds what is new.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::Result;
use notify::event::ModifyKind;
use notify::{EventKind, RecursiveMode, Watcher};

use super::{Meaning, Shared, sync};
use crate::features::daemon::{self, protocol::Readiness};
use crate::features::home::Home;
use crate::features::semantic::Choice;
use crate::features::semantic::indexer::Indexer;
use crate::platform;
use crate::store::{Store, Workspace};

/// A write shows in the files before it is committed, so the store is looked at once more after this.
const SETTLING: Duration = Duration::from_millis(500);
/// Gathers a burst of writes into one look.
const GATHERING: Duration = Duration::from_millis(20);
const BETWEEN_LOADS: Duration = Duration::from_secs(5);
const IDLE: Duration = Duration::from_secs(30);
const BETWEEN_PRUNINGS: Duration = Duration::from_secs(6 * 60 * 60);
/// After this, commands stop waiting for a first indexing.
const STARTING: Duration = Duration::from_secs(2);

pub enum Wake {
    Changed,
    Asked,
}

/// Returns when there is nothing left to live for.
pub fn run(home: &Home, shared: &Shared, woken: &Receiver<Wake>) -> Result<()> {
    let (wake, (tell_sync, changed), own_home) = (shared.wake.clone(), mpsc::sync_channel(1), home.clone());
    std::thread::spawn(move || sync::run(&own_home, &changed));
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        // Our own reading opens the files, sets the log's owner and touches its index.
        let is_change = |event: notify::Event| {
            !matches!(event.kind, EventKind::Access(_) | EventKind::Modify(ModifyKind::Metadata(_)))
                && !event.paths.iter().any(|path| path.to_string_lossy().ends_with("-shm"))
        };
        if event.map_or(true, is_change) {
            let _ = (wake.try_send(Wake::Changed), tell_sync.try_send(()));
        }
    });
    // Without a watch, as when the system has none left, each question still brings a look.
    if let Err(error) = watcher.as_mut().map_err(|error| error.to_string()).and_then(|watcher| {
        watcher.watch(home.path(), RecursiveMode::NonRecursive).map_err(|error| error.to_string())
    }) {
        eprintln!("cannot watch {}: {error}", home.path().display());
    }
    let socket = platform::file_identity(&daemon::socket(home));
    // A home that is deleted takes its daemon along.
    let is_reachable = || platform::file_identity(&daemon::socket(home)) == socket;
    while let Some(store) = home.existing_store()?.filter(|_| is_reachable()) {
        if follow(&store, shared, woken, &is_reachable)? == Ended::Idle {
            break;
        }
    }
    Ok(())
}

#[derive(PartialEq)]
enum Ended {
    Idle,
    /// What the index was built on has changed.
    Outdated,
}

fn follow(
    store: &Store,
    shared: &Shared,
    woken: &Receiver<Wake>,
    is_reachable: &dyn Fn() -> bool,
) -> Result<Ended> {
    let file = platform::file_identity(store.path());
    let (choice, mut workspaces) = (store.setting::<Choice>()?, Vec::<Workspace>::new());
    let mut is_outdated = || {
        // Merging workspaces moves items without giving them a version.
        let mut has_all = |now: Vec<Workspace>| {
            std::mem::replace(&mut workspaces, now)
                .iter()
                .all(|old| workspaces.iter().any(|new| new.id == old.id))
        };
        anyhow::Ok(
            !is_reachable()
                || platform::file_identity(store.path()) != file
                || store.setting()? != choice
                || !has_all(store.workspaces()?),
        )
    };
    shared.set(Meaning::Without(if choice.is_some() { Readiness::Loading } else { Readiness::Off }));
    let fail = |error: anyhow::Error| shared.set(Meaning::Without(Readiness::Failed(format!("{error:#}"))));
    let (mut indexer, mut loaded) = (None::<Arc<Indexer>>, None::<Instant>);
    let (started, mut pruned, mut is_settling) = (Instant::now(), None::<Instant>, false);
    loop {
        if is_outdated()?
            || indexer
                .as_ref()
                .is_some_and(|indexer| store.latest_version().is_ok_and(|latest| latest < indexer.through()))
        {
            return Ok(Ended::Outdated);
        }
        // A model's folder may be mounted late, or mended.
        if indexer.is_none() && loaded.is_none_or(|last| last.elapsed() >= BETWEEN_LOADS) {
            indexer =
                choice.as_ref().and_then(|choice| Indexer::new(choice).map_err(fail).ok()).map(Arc::new);
            loaded = Some(Instant::now());
        }
        if let Some(current) = indexer.clone() {
            match current.step(store) {
                Ok(is_busy) => {
                    shared.set(Meaning::With {
                        indexer: current,
                        is_starting: is_busy && started.elapsed() < STARTING,
                    });
                    if is_busy {
                        continue;
                    }
                }
                Err(error) => {
                    fail(error);
                    indexer = None;
                }
            }
        }
        if pruned.is_none_or(|last| last.elapsed() >= BETWEEN_PRUNINGS) {
            pruned = Some(Instant::now());
            let now = jiff::Timestamp::now();
            if let Err(error) =
                store.writing(|| store.purge_trash(now).and_then(|()| store.prune_by_age(now)))
            {
                eprintln!("cannot prune: {error:#}");
            }
        }
        let is_needed = daemon::is_needed(store)?;
        let sleep = match is_needed {
            _ if is_settling => SETTLING,
            true => BETWEEN_PRUNINGS,
            false => IDLE.saturating_sub(started.elapsed()),
        };
        if !is_needed && started.elapsed() >= IDLE {
            return Ok(Ended::Idle);
        }
        match woken.recv_timeout(sleep) {
            Err(_) => is_settling = false,
            Ok(wake) => {
                is_settling |= matches!(wake, Wake::Changed);
                std::thread::sleep(GATHERING);
            }
        }
    }
}
