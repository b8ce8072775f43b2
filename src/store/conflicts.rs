//! The user's work that sync has set aside. It stays until they settle it.

use anyhow::Result;
use rusqlite::params;

use super::Store;
use crate::core::knowledge::{Id, WorkspaceNum};
use crate::core::team::reconcile::Conflict;

impl Store {
    pub(super) fn keep_conflict(&self, workspace: WorkspaceNum, conflict: &Conflict) -> Result<()> {
        let mut statement =
            self.connection.prepare_cached("INSERT OR IGNORE INTO conflicts VALUES (?, ?, ?)")?;
        Ok(statement.execute(params![workspace, conflict.id, conflict]).map(drop)?)
    }

    /// Oldest first.
    pub fn conflicts(&self, workspace: WorkspaceNum) -> Result<Vec<Conflict>> {
        let mut statement =
            self.connection.prepare("SELECT conflict FROM conflicts WHERE workspace = ? ORDER BY rowid")?;
        Ok(statement.query_map([workspace], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    pub fn count_conflicts(&self, workspace: WorkspaceNum) -> Result<u32> {
        Ok(self.connection.query_row(
            "SELECT count(*) FROM conflicts WHERE workspace = ?",
            [workspace],
            |row| row.get(0),
        )?)
    }

    pub fn drop_conflict(&self, workspace: WorkspaceNum, id: &Id) -> Result<()> {
        let sql = "DELETE FROM conflicts WHERE workspace = ? AND id = ?";
        Ok(self.connection.execute(sql, params![workspace, id]).map(drop)?)
    }
}
