//! The index from paths to items.

use std::rc::Rc;

use anyhow::Result;
use rusqlite::{Row, params};

use super::Store;
use crate::core::knowledge::{Item, Status, VersionNum, WorkspaceNum, WorkspacePath};
use crate::core::routing::route::{Filing, Heading, Route, Standing, Tier};

/// Stepping over this many unwanted rows costs about as much as seeking past them.
const ROWS_BEFORE_SEEK: usize = 8;

/// What to do with one row of a scope. Rows come in the order of their standing.
pub enum Take {
    Yes,
    No,
    NoMore,
}

impl Store {
    /// The routes filed under `key`, each with what `covers` returned for its scope. `take` is asked
    /// for each row of a scope that covers, with how many rows of that scope are already taken.
    pub fn routes<T: Copy>(
        &self,
        workspace: WorkspaceNum,
        key: &str,
        mut covers: impl FnMut(&Filing) -> Option<T>,
        mut take: impl FnMut(VersionNum, Standing, usize) -> Take,
    ) -> Result<Vec<(Route, T)>> {
        let sql = "SELECT glob, standing, version, item, id, title FROM routes WHERE workspace = ? AND key = ? AND glob >= ?";
        let mut statement = self.connection.prepare_cached(sql)?;
        let (mut routes, mut from) = (Vec::new(), String::new());
        'seek: loop {
            let mut rows = statement.query(params![workspace, key, from])?;
            let mut scope: Option<Rc<Filing>> = None;
            let (mut wanted, mut taken, mut unwanted) = (None, 0, 0);
            while let Some(row) = rows.next()? {
                let glob = row.get_ref(0)?.as_str()?;
                let filing = match scope.take().filter(|filing| filing.glob == glob) {
                    Some(same) => scope.insert(same),
                    None => {
                        let filing = Filing { key: key.to_owned(), glob: glob.to_owned() };
                        (wanted, taken, unwanted) = (covers(&filing), 0, 0);
                        scope.insert(Rc::new(filing))
                    }
                };
                if let Some(covered) = wanted {
                    match take(row.get(2)?, row.get(1)?, taken) {
                        Take::Yes => {
                            routes
                                .push((Route { heading: heading(row)?, filing: Rc::clone(filing) }, covered));
                            taken += 1;
                        }
                        Take::No => {}
                        Take::NoMore => wanted = None,
                    }
                } else if unwanted == ROWS_BEFORE_SEEK {
                    // No glob holds a control character, so this sorts just after it.
                    from = format!("{glob}\u{1}");
                    continue 'seek;
                } else {
                    unwanted += 1;
                }
            }
            return Ok(routes);
        }
    }

    /// The strict and high-priority rules that are attached below `path`.
    pub fn urgent_routes_below(&self, workspace: WorkspaceNum, path: &WorkspacePath) -> Result<Vec<Route>> {
        let sql = "SELECT glob, standing, version, item, id, title, key FROM routes \
                   WHERE workspace = ? AND key BETWEEN ? AND ? AND standing / 1000 <= ?";
        let (first, last) = Filing::keys_below(path);
        let mut statement = self.connection.prepare_cached(sql)?;
        let routes = statement.query_map(params![workspace, first, last, Tier::High as u32], |row| {
            Ok(Route {
                heading: heading(row)?,
                filing: Rc::new(Filing { key: row.get(6)?, glob: row.get(0)? }),
            })
        })?;
        Ok(routes.collect::<Result<_, _>>()?)
    }

    pub(super) fn replace_routes(
        &self,
        workspace: WorkspaceNum,
        old: Option<&Item>,
        new: &Item,
    ) -> Result<()> {
        for (Filing { key, glob }, standing) in old.into_iter().flat_map(filings) {
            let sql = "DELETE FROM routes WHERE workspace = ? AND key = ? AND glob = ? AND standing = ? AND item = ?";
            self.connection.prepare_cached(sql)?.execute(params![workspace, key, glob, standing, new.num])?;
        }
        for (Filing { key, glob }, standing) in filings(new) {
            // Two scopes of one item can come to the same filing: `/a` and `/a/**`.
            (self
                .connection
                .prepare_cached("INSERT OR IGNORE INTO routes VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?)
            .execute(params![
                workspace,
                key,
                glob,
                standing,
                new.num,
                new.head.num,
                new.id,
                new.content().title
            ])?;
        }
        Ok(())
    }
}

fn heading(row: &Row) -> rusqlite::Result<Heading> {
    Ok(Heading {
        standing: row.get(1)?,
        version: row.get(2)?,
        item: row.get(3)?,
        id: row.get(4)?,
        title: row.get(5)?,
    })
}

fn filings(item: &Item) -> impl Iterator<Item = (Filing, Standing)> {
    let scopes = item.content().scopes.iter().filter(|_| item.status() != Status::Deleted);
    scopes.flat_map(|scope| scope.patterns()).map(|pattern| {
        let filing = Filing::of(&pattern);
        let standing = Standing::at(item.content(), &filing, item.superseded_by.is_some());
        (filing, standing)
    })
}
