//! The checks of active rules, filed by path as routes are.

use anyhow::Result;
use rusqlite::{Params, params};

use super::Store;
use crate::core::guard::{Armed, needles, pattern};
use crate::core::knowledge::{Check, Item, Status, WorkspaceNum, WorkspacePath};
use crate::core::routing::route::{Filing, Tier};

/// A command has no path, so its checks hold in the whole workspace, under a key of their own.
const COMMANDS: &str = "$";

impl Store {
    pub fn checks(&self, workspace: WorkspaceNum, key: &str) -> Result<Vec<(Filing, Armed)>> {
        self.checks_between(params![workspace, key, key])
    }

    pub fn command_checks(&self, workspace: WorkspaceNum) -> Result<Vec<(Filing, Armed)>> {
        self.checks(workspace, COMMANDS)
    }

    /// The checks whose scope starts with a folder that is below `path`.
    pub fn checks_below(
        &self,
        workspace: WorkspaceNum,
        path: &WorkspacePath,
    ) -> Result<Vec<(Filing, Armed)>> {
        let (first, last) = Filing::keys_below(path);
        self.checks_between(params![workspace, first, last])
    }

    /// The checks whose scope is a glob.
    pub fn checks_on_globs(&self, workspace: WorkspaceNum) -> Result<Vec<(Filing, Armed)>> {
        let mut checks = self.checks_between(params![workspace, "", char::MAX.to_string()])?;
        checks.retain(|(filing, _)| !filing.glob.is_empty());
        Ok(checks)
    }

    fn checks_between(&self, parameters: impl Params) -> Result<Vec<(Filing, Armed)>> {
        let sql = "SELECT key, glob, item, version, ordinal, strict, definition, needles FROM checks \
                   WHERE workspace = ? AND key BETWEEN ? AND ?";
        let mut statement = self.connection.prepare_cached(sql)?;
        let rows = statement.query_map(parameters, |row| {
            let filing = Filing { key: row.get(0)?, glob: row.get(1)? };
            let (item, version, ordinal) = (row.get(2)?, row.get(3)?, row.get(4)?);
            Ok((
                filing,
                Armed {
                    item,
                    version,
                    ordinal,
                    strict: row.get(5)?,
                    check: row.get(6)?,
                    needles: row.get(7)?,
                },
            ))
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Whether the workspace has an active strict rule that any path or command can reach.
    pub fn has_strict_rules(&self, workspace: WorkspaceNum) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM checks WHERE workspace = ?1 AND strict) \
                   OR EXISTS (SELECT 1 FROM routes WHERE workspace = ?1 AND standing / 1000 = ?2)";
        Ok(self
            .connection
            .prepare_cached(sql)?
            .query_row(params![workspace, Tier::Strict as u32], |row| row.get(0))?)
    }

    pub(super) fn replace_checks(
        &self,
        workspace: WorkspaceNum,
        old: Option<&Item>,
        new: &Item,
    ) -> Result<()> {
        for (Filing { key, glob }, ordinal, _) in old.into_iter().flat_map(filings) {
            let sql = "DELETE FROM checks WHERE workspace = ? AND key = ? AND glob = ? AND item = ? AND ordinal = ?";
            self.connection.prepare_cached(sql)?.execute(params![workspace, key, glob, new.num, ordinal])?;
        }
        for (Filing { key, glob }, ordinal, check) in filings(new) {
            let needles = check
                .pattern()
                .map(pattern::parse)
                .transpose()?
                .as_ref()
                .map(needles::of)
                .unwrap_or_default();
            (self
                .connection
                .prepare_cached("INSERT OR IGNORE INTO checks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?)
            .execute(params![
                workspace,
                key,
                glob,
                new.num,
                ordinal,
                new.head.num,
                new.content().is_strict(),
                check,
                needles
            ])?;
        }
        Ok(())
    }
}

fn filings(item: &Item) -> impl Iterator<Item = (Filing, u32, &Check)> {
    let checks = (0..).zip(&item.content().checks).filter(|_| item.status() == Status::Active);
    checks.flat_map(|(ordinal, check)| {
        let filings = match check {
            Check::ForbidCommand(_) => vec![Filing { key: COMMANDS.to_owned(), glob: String::new() }],
            _ => item
                .content()
                .scopes
                .iter()
                .flat_map(|scope| scope.patterns())
                .map(|pattern| Filing::of(&pattern))
                .collect(),
        };
        filings.into_iter().map(move |filing| (filing, ordinal, check))
    })
}
