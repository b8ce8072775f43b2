//! The items' vectors, and the feed of changes by which the daemon keeps them current.

use anyhow::Result;
use rusqlite::params;

use super::Store;
use crate::core::knowledge::{Id, ItemNum, Kind, VersionNum, WorkspaceNum};

/// An item's latest version.
pub struct Head {
    pub item: ItemNum,
    pub version: VersionNum,
    pub workspace: WorkspaceNum,
    pub kind: Kind,
    pub is_deleted: bool,
    /// The model's, of this version or an earlier one.
    pub embedded: Option<Embedded>,
}

pub struct Embedded {
    pub version: VersionNum,
    pub digest: Id,
    pub vectors: Vec<u8>,
}

impl Store {
    /// Of those that are an item's head.
    pub fn latest_version(&self) -> Result<VersionNum> {
        Ok(self
            .connection
            .prepare_cached(
                "SELECT coalesce((SELECT v.num FROM versions v CROSS JOIN items i \
                 ON i.num = v.item AND i.head = v.num ORDER BY v.num DESC LIMIT 1), 0)",
            )?
            .query_row([], |row| row.get(0))?)
    }

    /// The items whose latest version comes after `after`, in the order of those versions.
    pub fn heads_after(&self, after: VersionNum, model: &Id, limit: u32) -> Result<Vec<Head>> {
        let sql = "SELECT i.num, i.head, i.workspace, i.kind, i.deleted_at IS NOT NULL, e.version, e.digest, e.vectors \
                   FROM versions v CROSS JOIN items i ON i.num = v.item AND i.head = v.num \
                   LEFT JOIN vectors e ON e.item = i.num AND e.model = ? WHERE v.num > ? ORDER BY v.num LIMIT ?";
        let mut statement = self.connection.prepare_cached(sql)?;
        let heads = statement.query_map(params![model, after, limit], |row| {
            let embedded = |version| {
                Ok::<_, rusqlite::Error>(Embedded { version, digest: row.get(6)?, vectors: row.get(7)? })
            };
            Ok(Head {
                item: row.get(0)?,
                version: row.get(1)?,
                workspace: row.get(2)?,
                kind: row.get(3)?,
                is_deleted: row.get(4)?,
                embedded: row.get::<_, Option<_>>(5)?.map(embedded).transpose()?,
            })
        })?;
        Ok(heads.collect::<Result<_, _>>()?)
    }

    /// At most `limit` of the workspace's items that have a version after `after`.
    pub fn items_changed_after(
        &self,
        workspace: WorkspaceNum,
        after: VersionNum,
        limit: u32,
    ) -> Result<Vec<ItemNum>> {
        let sql = "SELECT v.item FROM versions v CROSS JOIN items i ON i.num = v.item AND i.head = v.num \
                   WHERE v.num > ? AND i.workspace = ? LIMIT ?";
        let mut statement = self.connection.prepare_cached(sql)?;
        Ok(statement
            .query_map(params![after, workspace, limit], |row| row.get(0))?
            .collect::<Result<_, _>>()?)
    }

    pub fn save_vectors(&self, item: ItemNum, model: &Id, embedded: &Embedded) -> Result<()> {
        let mut statement =
            self.connection.prepare_cached("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?, ?, ?)")?;
        Ok(statement
            .execute(params![item, embedded.version, model, embedded.digest, embedded.vectors])
            .map(drop)?)
    }
}
