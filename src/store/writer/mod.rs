//! The one way to change items. It adds a version, and keeps all that is derived from it in step.

mod superseding;

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};

use super::columns::Millis;
use super::postings::IndexChanges;
use super::{ItemFilter, Store, new_id};
use crate::core::knowledge::{
    Change, Content, Id, Item, ItemNum, Status, TRASH_DAYS, Version, VersionNum, WorkspaceNum, secrets,
};

pub const ASK_A_PERSON: &str = "ask the user to do it in their own terminal";

#[derive(Clone)]
pub struct Author {
    pub name: String,
    pub now: Timestamp,
    /// An agent may add rules, but not change a strict one.
    pub is_agent: bool,
    /// A person has said that what looks like a credential is a dummy.
    pub allows_secrets: bool,
}

/// An agent's write would have changed the strict rule with this title.
#[derive(Debug)]
pub struct StrictRule(pub String);

impl std::fmt::Display for StrictRule {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:?} is a strict rule, which an agent may not change; {ASK_A_PERSON}", self.0)
    }
}

impl std::error::Error for StrictRule {}

pub struct Writer<'a> {
    store: &'a Store,
    workspace: WorkspaceNum,
    author: &'a Author,
    index: IndexChanges,
    /// Items whose `supersedes` has to be linked. An import may name an item of a later line.
    unlinked: BTreeSet<ItemNum>,
    /// Items that may have gained or lost a successor.
    unsettled: BTreeSet<ItemNum>,
}

impl Store {
    /// Runs `write` in one transaction.
    pub fn write<T>(
        &self,
        workspace: WorkspaceNum,
        author: &Author,
        write: impl FnOnce(&mut Writer) -> Result<T>,
    ) -> Result<T> {
        self.writing(|| {
            self.purge_trash(author.now)?;
            let index = IndexChanges::new(workspace);
            let mut writer = Writer {
                store: self,
                workspace,
                author,
                index,
                unlinked: BTreeSet::new(),
                unsettled: BTreeSet::new(),
            };
            let result = write(&mut writer)?;
            writer.apply_superseding()?;
            writer.index.flush(self)?;
            Ok(result)
        })
    }

    /// Moves every item of `from`, with its history and its trail, into `into`, and removes `from`.
    pub fn merge_workspaces(&self, from: WorkspaceNum, into: WorkspaceNum) -> Result<()> {
        self.writing(|| {
            let sql = "SELECT id FROM items a WHERE workspace = ? AND EXISTS (SELECT 1 FROM items WHERE workspace = ? AND id = a.id)";
            let shared: Option<Id> = self.connection.query_row(sql, [from, into], |row| row.get(0)).optional()?;
            ensure!(shared.is_none(), "both workspaces have an item with the id {}", shared.map(|id| id.to_string()).unwrap_or_default());
            let mut index = IndexChanges::new(into);
            self.each_item(from, ItemFilter { kind: None, statuses: &[Status::Active] }, |item| {
                index.replace(self, item.num, None, Some(item.content())).map(ControlFlow::Continue)
            })?;
            index.flush(self)?;
            for table in ["items", "routes", "checks", "activity", "preloaded", "imports", "suggestions"] {
                self.connection.execute(&format!("UPDATE OR REPLACE {table} SET workspace = ? WHERE workspace = ?"), [into, from])?;
            }
            self.connection.execute("DELETE FROM postings WHERE workspace = ?", [from])?;
            self.connection.execute("DELETE FROM workspaces WHERE num = ?", [from])?;
            Ok(())
        })
    }

    pub fn purge_trash(&self, now: Timestamp) -> Result<()> {
        let sql = "UPDATE items INDEXED BY items_in_trash SET purged = 1 \
                   WHERE deleted_at IS NOT NULL AND NOT purged AND deleted_at < ? RETURNING num, head";
        let mut statement = self.connection.prepare_cached(sql)?;
        let expired = statement
            .query_map([Millis::days_before(now, TRASH_DAYS)], |row| Ok((row.get(0)?, row.get(1)?)))?;
        for (item, head) in expired.collect::<Result<Vec<(ItemNum, VersionNum)>, _>>()? {
            self.connection
                .prepare_cached("DELETE FROM versions WHERE item = ? AND num != ?")?
                .execute(params![item, head])?;
            self.connection
                .prepare_cached("UPDATE versions SET content = NULL, fingerprint = NULL WHERE num = ?")?
                .execute([head])?;
            self.connection.prepare_cached("DELETE FROM vectors WHERE item = ?")?.execute([item])?;
        }
        Ok(())
    }
}

impl Writer<'_> {
    /// Adds an item. `id` must be unused, or that of a purged item, whose place it takes.
    pub fn create(&mut self, id: Option<Id>, content: Content) -> Result<Item> {
        self.ensure_no_new_secret(&content, None)?;
        id.iter().try_for_each(|id| secrets::ensure_none("the id", id.as_str()))?;
        let id = id.map_or_else(new_id, Ok)?;
        let connection = &self.store.connection;
        let sql = "SELECT i.num, v.id FROM items i JOIN versions v ON v.num = i.head WHERE workspace = ? AND i.id = ? AND purged";
        let tombstone = (connection.prepare_cached(sql)?)
            .query_row(params![self.workspace, id], |row| Ok((row.get(0)?, row.get(1)?)))
            .optional()?;
        let (num, parent) = match tombstone {
            Some((num, parent)) => {
                self.unlinked.insert(num);
                self.unsettled.insert(num);
                (num, Some(parent))
            }
            None => {
                let sql = "INSERT INTO items (workspace, id, head, kind, purged) VALUES (?, ?, 0, '', 0)";
                (
                    ItemNum(connection.prepare_cached(sql)?.insert(params![self.workspace, id])?.try_into()?),
                    None,
                )
            }
        };
        let head = self.add_version(num, parent, Change::Created, content)?;
        let item = Item { num, id, head, superseded_by: None };
        self.refile(None, &item)?;
        Ok(item)
    }

    /// Adds a version to an item that was read in this transaction.
    pub fn revise(&mut self, old: &Item, change: Change, content: Content) -> Result<Item> {
        self.ensure_no_new_secret(&content, Some(old.content()))?;
        let head = self.add_version(old.num, Some(old.head.id.clone()), change, content)?;
        let item = Item { head, ..old.clone() };
        self.refile(Some(old), &item)?;
        Ok(item)
    }

    fn ensure_no_new_secret(&self, content: &Content, before: Option<&Content>) -> Result<()> {
        if self.author.allows_secrets { Ok(()) } else { secrets::ensure_none_added(content, before) }
    }

    fn add_version(
        &mut self,
        item: ItemNum,
        parent: Option<Id>,
        change: Change,
        content: Content,
    ) -> Result<Version> {
        let (id, Author { name, now, .. }, connection) = (new_id()?, self.author, &self.store.connection);
        let num = (connection
            .prepare_cached("INSERT INTO versions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)")?)
        .insert(params![item, id, parent, change, name, Millis(*now), content.fingerprint(), content])?;
        let deleted_at = (change == Change::Deleted).then_some(Millis(*now));
        (connection.prepare_cached(
            "UPDATE items SET head = ?, kind = ?, deleted_at = ?, purged = 0 WHERE num = ?",
        )?)
        .execute(params![num, content.kind.as_str(), deleted_at, item])?;
        Ok(Version {
            num: VersionNum(num.try_into()?),
            id,
            parent,
            change,
            author: name.clone(),
            at: *now,
            content,
        })
    }

    /// Moves the item's routes and postings from its old state to its new one.
    fn refile(&mut self, old: Option<&Item>, new: &Item) -> Result<()> {
        let active = |item: &&Item| item.status() == Status::Active;
        // A superseded rule applies again once its successor goes, so it is guarded too.
        if let Some(old) = old.filter(|old| {
            self.author.is_agent && old.content().is_strict() && old.status() != Status::Deleted
        }) {
            let stands = active(&new) || new.status() == old.status();
            ensure!(stands && new.content() == old.content(), StrictRule(old.content().title.clone()));
        }
        self.store.replace_routes(self.workspace, old, new)?;
        self.store.replace_checks(self.workspace, old, new)?;
        self.store.replace_preloaded(self.workspace, old, new)?;
        self.index.replace(
            self.store,
            new.num,
            old.filter(active).map(Item::content),
            Some(new).filter(active).map(Item::content),
        )?;
        let is_new_version = old.is_none_or(|old| old.head.num != new.head.num);
        if is_new_version && new.superseded_by.is_some() {
            self.unsettled.insert(new.num);
        }
        if is_new_version && old.into_iter().chain([new]).any(|item| item.content().supersedes.is_some()) {
            self.unlinked.insert(new.num);
        }
        Ok(())
    }
}
