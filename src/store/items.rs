//! Reading items and their versions.

use std::ops::ControlFlow;

use anyhow::Result;
use rusqlite::{OptionalExtension, Params, Row, params};

use super::Store;
use super::columns::Millis;
use crate::core::knowledge::{Content, Id, Item, ItemNum, Kind, Status, Version, VersionNum, WorkspaceNum};

const VERSION_COLUMNS: &str = "v.num, v.id, v.parent, v.change, v.author, v.at, v.content";
const STATUS: &str = "CASE WHEN i.deleted_at IS NOT NULL THEN 'deleted' WHEN i.superseded_by IS NOT NULL THEN 'superseded' ELSE 'active' END";

#[derive(Clone, Copy)]
pub struct ItemFilter<'a> {
    pub kind: Option<Kind>,
    pub statuses: &'a [Status],
}

/// The first three count active items.
#[derive(Default, serde::Serialize)]
pub struct Counts {
    pub rules: usize,
    pub memories: usize,
    pub skills: usize,
    pub superseded: usize,
    pub deleted: usize,
}

impl Store {
    /// Purged items are invisible to every query here.
    pub fn item(&self, num: ItemNum) -> Result<Option<Item>> {
        Ok(self.items_where("i.num = ?", [num])?.pop())
    }

    pub fn is_active(&self, num: ItemNum) -> Result<bool> {
        let sql = "SELECT 1 FROM items WHERE num = ? AND deleted_at IS NULL AND superseded_by IS NULL";
        Ok(self.connection.prepare_cached(sql)?.exists([num])?)
    }

    pub fn item_by_id(&self, workspace: WorkspaceNum, id: &Id) -> Result<Option<Item>> {
        Ok(self.items_where("i.workspace = ? AND i.id = ?", params![workspace, id])?.pop())
    }

    /// A few of the items whose id starts with `prefix`, in the order of their ids.
    pub fn items_by_prefix(
        &self,
        workspace: WorkspaceNum,
        prefix: &str,
        kind: Option<Kind>,
    ) -> Result<Vec<Item>> {
        let condition = "i.workspace = ?1 AND i.id >= ?2 AND i.id < ?2 || x'7f' AND (?3 IS NULL OR i.kind = ?3) \
                         ORDER BY i.id LIMIT 6";
        self.items_where(condition, params![workspace, prefix, kind.map(Kind::as_str)])
    }

    /// An item that has, or once had, exactly this content. One that has it now comes first.
    pub fn item_with_content(&self, workspace: WorkspaceNum, content: &Content) -> Result<Option<Item>> {
        let sql = "SELECT v.item, v.content FROM versions v CROSS JOIN items i ON i.num = v.item \
                   WHERE v.fingerprint = ? AND i.workspace = ? ORDER BY i.deleted_at IS NOT NULL, i.head != v.num";
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut rows = statement.query(params![content.fingerprint(), workspace])?;
        while let Some(row) = rows.next()? {
            if row.get::<_, Content>(1)? == *content {
                return self.item(row.get(0)?);
            }
        }
        Ok(None)
    }

    /// Visits items oldest first, without holding them all in memory.
    pub fn each_item(
        &self,
        workspace: WorkspaceNum,
        filter: ItemFilter,
        mut visit: impl FnMut(Item) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        // The `+` keeps the scan in row order, where the index by id would need a sort.
        let condition = format!(
            "+i.workspace = ?1 AND (?2 IS NULL OR i.kind = ?2) AND instr(?3, {STATUS}) ORDER BY i.num"
        );
        let statuses: String = filter.statuses.iter().map(|status| status.as_str()).collect();
        let mut statement = self.connection.prepare_cached(&select_items(&condition))?;
        for item in
            statement.query_map(params![workspace, filter.kind.map(Kind::as_str), statuses], item_from)?
        {
            if visit(item?)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    pub fn count_items(&self, workspace: WorkspaceNum) -> Result<Counts> {
        let sql = "SELECT total(active AND kind = 'rule'), total(active AND kind = 'memory'), \
                   total(active AND kind = 'skill'), total(NOT active AND NOT deleted), total(deleted) \
                   FROM (SELECT kind, deleted_at IS NOT NULL AS deleted, \
                   coalesce(deleted_at, superseded_by) IS NULL AS active \
                   FROM items WHERE +workspace = ? AND NOT purged)";
        Ok(self.connection.query_row(sql, [workspace], |row| {
            let count = |column| row.get::<_, f64>(column).map(|total| total as usize);
            Ok(Counts {
                rules: count(0)?,
                memories: count(1)?,
                skills: count(2)?,
                superseded: count(3)?,
                deleted: count(4)?,
            })
        })?)
    }

    /// Oldest first, by the server's order where there is one, and the head last.
    pub fn versions(&self, item: ItemNum) -> Result<Vec<Version>> {
        let sql = format!(
            "SELECT {VERSION_COLUMNS} FROM versions v JOIN items i ON i.num = v.item WHERE v.item = ? AND content IS NOT NULL \
             ORDER BY v.num = i.head, EXISTS (SELECT 1 FROM outbox o WHERE o.workspace = i.workspace AND o.version = v.num), position, v.num"
        );
        let mut statement = self.connection.prepare_cached(&sql)?;
        Ok(statement.query_map([item], version_from)?.collect::<Result<_, _>>()?)
    }

    /// A version and its item's id. `None` once the item is purged.
    pub fn version(&self, num: VersionNum) -> Result<Option<(Id, Version)>> {
        let sql = format!(
            "SELECT {VERSION_COLUMNS}, i.id FROM versions v JOIN items i ON i.num = v.item WHERE v.num = ? AND content IS NOT NULL"
        );
        let mut statement = self.connection.prepare_cached(&sql)?;
        Ok(statement.query_row([num], |row| Ok((row.get(7)?, version_from(row)?))).optional()?)
    }

    pub fn content(&self, version: VersionNum) -> Result<Content> {
        let mut statement = self.connection.prepare_cached("SELECT content FROM versions WHERE num = ?")?;
        Ok(statement.query_row([version], |row| row.get(0))?)
    }

    /// The nearest item, not deleted, that `item` supersedes directly or through deleted ones.
    pub fn live_predecessor(&self, item: ItemNum) -> Result<Option<Item>> {
        let sql = "WITH RECURSIVE chain (num) AS (SELECT supersedes FROM items WHERE num = ? \
                   UNION SELECT supersedes FROM items JOIN chain USING (num) WHERE deleted_at IS NOT NULL) \
                   SELECT num FROM items JOIN chain USING (num) WHERE deleted_at IS NULL";
        let found = self.connection.prepare_cached(sql)?.query_row([item], |row| row.get(0)).optional()?;
        found.map_or(Ok(None), |num| self.item(num))
    }

    fn items_where(&self, condition: &str, parameters: impl Params) -> Result<Vec<Item>> {
        let mut statement = self.connection.prepare_cached(&select_items(condition))?;
        Ok(statement.query_map(parameters, item_from)?.collect::<Result<_, _>>()?)
    }
}

fn select_items(condition: &str) -> String {
    format!(
        "SELECT {VERSION_COLUMNS}, i.num, i.id, (SELECT id FROM items WHERE num = i.superseded_by) \
         FROM items i CROSS JOIN versions v ON v.num = i.head WHERE NOT i.purged AND {condition}"
    )
}

fn item_from(row: &Row) -> rusqlite::Result<Item> {
    Ok(Item { head: version_from(row)?, num: row.get(7)?, id: row.get(8)?, superseded_by: row.get(9)? })
}

fn version_from(row: &Row) -> rusqlite::Result<Version> {
    Ok(Version {
        num: row.get(0)?,
        id: row.get(1)?,
        parent: row.get(2)?,
        change: row.get(3)?,
        author: row.get(4)?,
        at: row.get::<_, Millis>(5)?.0,
        content: row.get(6)?,
    })
}
