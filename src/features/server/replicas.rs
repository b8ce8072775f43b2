//! The copies of workspaces that the MCP endpoint answers from, one set for each user.
//!
//! Invariants: a copy is filled only under its user's token, is brought up to date before each use, and
//! holds nothing that Postgres lacks. So dropping one costs only time.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::Call;
use crate::core::team::api::Workspace;
use crate::features::project::Project;
use crate::features::team::replica::Replica;
use crate::features::team::sharing::full_name;
use crate::store::{Link, Store};

const MAX_COPIES: usize = 256;
const MAX_BYTES: u64 = 4 << 30;
const MAX_BYTES_EACH: u64 = 2 << 30;
const MAX_IDLE: Duration = Duration::from_secs(12 * 60 * 60);

/// A user's calls take turns at it.
pub(super) type Shelf = Arc<tokio::sync::Mutex<Copies>>;

#[derive(Default)]
pub struct Replicas(Mutex<HashMap<String, Shelf>>);

/// By the workspace's id.
#[derive(Default)]
pub(super) struct Copies(HashMap<String, Copy>);

struct Copy {
    project: Project,
    bytes: u64,
    used: Instant,
}

impl Replicas {
    pub(super) fn of(&self, user: &str) -> Shelf {
        Arc::clone(self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(user.to_owned()).or_default())
    }

    /// Drops the copies that are idle, and the least recently used of those over the limits. Those of a
    /// user whose call is under way are counted at the end of that call.
    pub fn trim(&self) {
        let mut shelves = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut free: Vec<_> = shelves.values().filter_map(|shelf| shelf.try_lock().ok()).collect();
        let sizes = free.iter().flat_map(|copies| copies.0.values()).map(|copy| (copy.used, copy.bytes));
        let Some(cut) = newest_to_drop(sizes.collect(), Instant::now()) else { return };
        free.iter_mut().for_each(|copies| copies.0.retain(|_, copy| copy.used > cut));
        drop(free);
        shelves.retain(|_, shelf| {
            Arc::strong_count(shelf) > 1 || shelf.try_lock().is_ok_and(|copies| !copies.0.is_empty())
        });
    }
}

fn newest_to_drop(mut copies: Vec<(Instant, u64)>, now: Instant) -> Option<Instant> {
    copies.sort_unstable_by(|a, b| b.cmp(a));
    let mut total = 0;
    copies.into_iter().enumerate().find_map(|(newer, (used, bytes))| {
        total += bytes;
        (newer >= MAX_COPIES || total > MAX_BYTES || now.duration_since(used) > MAX_IDLE).then_some(used)
    })
}

impl Copies {
    /// The copy as the feed now has it, for the user with this address.
    pub fn current(&mut self, call: &Call, email: &str, workspace: &Workspace) -> Result<&mut Project> {
        let is_known = self.0.contains_key(&workspace.id);
        if !is_known {
            // `trim` passes over a user whose calls follow each other without a gap.
            let others = self.0.values().map(|copy| (copy.used, copy.bytes)).collect();
            newest_to_drop(others, Instant::now()).inspect(|cut| self.0.retain(|_, copy| copy.used > *cut));
            let project = Project::without_disk(Store::temporary(MAX_BYTES_EACH)?)?;
            let link = Link {
                id: workspace.id.clone(),
                name: full_name(workspace),
                account: Some(email.to_owned()),
                ..Link::default()
            };
            project.store.save_link(project.workspace().num, &link)?;
            self.0.insert(workspace.id.clone(), Copy { project, bytes: 0, used: Instant::now() });
        }
        let copy = self.0.get_mut(&workspace.id).context("the copy is gone")?;
        let pulled = replica(&copy.project, call)?.pull(false);
        (copy.bytes, copy.used) = (copy.project.store.settle()?, Instant::now());
        // After a restore a replica offers what the server has lost, which a cache must not.
        if is_known && copy.project.store.count_unsent(copy.project.workspace().num, 1)? > 0 {
            self.0.remove(&workspace.id);
            return self.current(call, email, workspace);
        }
        pulled?;
        Ok(&mut self.0.get_mut(&workspace.id).context("the copy is gone")?.project)
    }
}

pub(super) fn replica<'a>(project: &'a Project, call: &'a Call) -> Result<Replica<'a>> {
    let (store, workspace) = (&project.store, project.workspace().num);
    Ok(Replica::new(store, workspace, call, store.link(workspace)?.context("the copy has no link")?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_is_bounded_in_number_size_and_age() {
        let start = Instant::now();
        let at = |second: usize| start + Duration::from_secs(second as u64);
        let copies = |count: usize, bytes| (0..count).map(|second| (at(second), bytes)).collect();
        assert_eq!(newest_to_drop(copies(MAX_COPIES, 1), at(1_000)), None);
        assert_eq!(newest_to_drop(copies(MAX_COPIES + 3, 1), at(1_000)), Some(at(2)));
        assert_eq!(newest_to_drop(copies(5, MAX_BYTES / 2), at(1_000)), Some(at(2)));
        assert_eq!(newest_to_drop(copies(5, 1), at(2) + MAX_IDLE), Some(at(1)));
    }
}
