//! Which workspaces follow a server, and how far each has got.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::Store;
use crate::core::knowledge::WorkspaceNum;
use crate::core::team::feed::Standing;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub server: String,
    /// The workspace's id there.
    pub id: String,
    /// `organisation/workspace`.
    pub name: String,
    /// Whose copy it is. Only a server's own replicas have it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    /// Empty until the feed is first read.
    pub generation: String,
    /// `None` then too, and once access is lost.
    pub standing: Option<Standing>,
    /// The position up to which the feed is taken in.
    pub cursor: i64,
    /// The number and the time of the last event of the trail that needs no sending.
    pub trail: (i64, Timestamp),
    /// The stamp and the view with which the incidents were last read.
    #[serde(default)]
    pub incidents: Option<(String, String)>,
    pub synced_at: Option<Timestamp>,
    pub trouble: Option<Trouble>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Trouble {
    pub since: Timestamp,
    pub cause: String,
    /// Trying again will not help.
    pub needs_user: bool,
}

impl Link {
    pub fn is_lost(&self) -> bool {
        self.standing.is_none() && !self.generation.is_empty()
    }
}

impl Store {
    pub fn link(&self, workspace: WorkspaceNum) -> Result<Option<Link>> {
        let mut statement = self.connection.prepare_cached("SELECT link FROM links WHERE workspace = ?")?;
        Ok(statement.query_row([workspace], |row| row.get(0)).optional()?)
    }

    pub fn links(&self) -> Result<Vec<(WorkspaceNum, Link)>> {
        let mut statement = self.connection.prepare_cached("SELECT workspace, link FROM links")?;
        Ok(statement.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?)
    }

    pub fn save_link(&self, workspace: WorkspaceNum, link: &Link) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO links VALUES (?, ?)";
        self.writing(|| {
            Ok(self.connection.prepare_cached(sql)?.execute(params![workspace, link]).map(drop)?)
        })
    }

    /// Every item stays, as this machine's own.
    pub fn unlink(&self, workspace: WorkspaceNum) -> Result<()> {
        self.for_workspace(workspace, &[
            "DELETE FROM links WHERE workspace = ?1",
            "DELETE FROM outbox WHERE workspace = ?1",
            "DELETE FROM unseen WHERE workspace = ?1",
            "DELETE FROM incidents WHERE workspace = ?1",
            "UPDATE versions SET position = NULL WHERE item IN (SELECT num FROM items WHERE workspace = ?1)",
            "UPDATE suggestions SET shared = 0 WHERE workspace = ?1",
        ])
    }

    pub(super) fn for_workspace(&self, workspace: WorkspaceNum, statements: &[&str]) -> Result<()> {
        self.writing(|| {
            statements.iter().try_for_each(|sql| Ok(self.connection.execute(sql, [workspace]).map(drop)?))
        })
    }
}
