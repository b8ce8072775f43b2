//! Which items a set of paths reaches.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use crate::core::knowledge::{VersionNum, WorkspaceNum, WorkspacePath, glob};
use crate::core::routing::route::{Filing, Route, Standing};
use crate::store::{Store, Take};

pub struct Reached {
    pub route: Route,
    /// The first of the given paths that reaches the item.
    pub path: usize,
}

/// Every scope that covers one of the paths, unordered. `take` chooses among each scope's items.
pub fn routes(
    store: &Store,
    paths: &[(WorkspaceNum, &WorkspacePath)],
    mut take: impl FnMut(VersionNum, Standing, usize) -> Take,
) -> Result<Vec<Reached>> {
    let mut by_key: BTreeMap<(WorkspaceNum, String), Vec<usize>> = BTreeMap::new();
    for (index, (workspace, path)) in paths.iter().enumerate() {
        for key in Filing::keys_for(path) {
            by_key.entry((*workspace, key)).or_default().push(index);
        }
    }
    let mut reached = Vec::new();
    for ((workspace, key), indexes) in by_key {
        let covered = |filing: &Filing| {
            indexes
                .iter()
                .copied()
                .find(|&index| filing.glob.is_empty() || glob::covers(&filing.glob, paths[index].1))
        };
        reached.extend(
            store
                .routes(workspace, &key, covered, &mut take)?
                .into_iter()
                .map(|(route, path)| Reached { route, path }),
        );
    }
    Ok(reached)
}

/// Each item once, by its best route, in the order of delivery.
pub fn in_order(mut routes: Vec<Reached>) -> Vec<Reached> {
    routes.sort_by_cached_key(|reached| (reached.route.order(), reached.path));
    let mut places = HashMap::new();
    let mut items: Vec<Reached> = Vec::with_capacity(routes.len());
    for reached in routes {
        let place = *places.entry(reached.route.heading.item).or_insert(items.len());
        match items.get_mut(place) {
            None => items.push(reached),
            // Callers put the paths that matter most first.
            Some(known) if reached.path < known.path => *known = reached,
            Some(_) => {}
        }
    }
    items
}
