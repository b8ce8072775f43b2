//! The copy of a server's incidents that the hook reads.

use anyhow::Result;
use rusqlite::params;

use super::Store;
use crate::core::knowledge::WorkspaceNum;
use crate::core::signals::Incident;

impl Store {
    pub fn replace_incidents(&self, workspace: WorkspaceNum, incidents: &[Incident]) -> Result<()> {
        self.connection.execute("DELETE FROM incidents WHERE workspace = ?", [workspace])?;
        let mut insert =
            self.connection.prepare_cached("INSERT OR REPLACE INTO incidents VALUES (?, ?, ?, ?, ?)")?;
        incidents.iter().try_for_each(|incident| {
            Ok(insert
                .execute(params![workspace, incident.path, incident.count, incident.id, incident])
                .map(drop)?)
        })
    }

    pub fn has_incidents(&self) -> Result<bool> {
        Ok(self.connection.prepare_cached("SELECT 1 FROM incidents")?.exists([])?)
    }

    /// The most frequent, and more than one conversation is told of.
    pub fn incidents_at(&self, workspace: WorkspaceNum, path: &str) -> Result<Vec<Incident>> {
        let mut statement = self.connection.prepare_cached(
            "SELECT incident FROM incidents WHERE workspace = ? AND path = ? ORDER BY count DESC LIMIT 20",
        )?;
        Ok(statement.query_map(params![workspace, path], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }
}
