//! The one way to change items. It adds a version, and keeps all that is derived from it in step.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};

use super::columns::Millis;
use super::postings::IndexChanges;
use super::{ItemFilter, Store, new_id};
use crate::core::knowledge::{
    Change, Content, Id, Item, ItemNum, Kind, Status, TRASH_DAYS, Version, VersionNum, WorkspaceNum,
};

pub const ASK_A_PERSON: &str = "ask the user to do it in their own terminal";

#[derive(Clone)]
pub struct Author {
    pub name: String,
    pub now: Timestamp,
    /// An agent may add rules, but not change a strict one.
    pub is_agent: bool,
}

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
            // Every link is in place before any is judged, since one write may turn a link around.
            let linked = std::mem::take(&mut writer.unlinked);
            linked.iter().try_for_each(|item| writer.link(*item))?;
            writer.ensure_no_circle(&linked)?;
            writer.settle()?;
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
            for table in ["items", "routes", "checks", "activity"] {
                self.connection.execute(&format!("UPDATE {table} SET workspace = ? WHERE workspace = ?"), [into, from])?;
            }
            self.connection.execute("DELETE FROM postings WHERE workspace = ?", [from])?;
            self.connection.execute("DELETE FROM workspaces WHERE num = ?", [from])?;
            Ok(())
        })
    }

    fn purge_trash(&self, now: Timestamp) -> Result<()> {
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
        }
        Ok(())
    }
}

impl Writer<'_> {
    /// Adds an item. `id` must be unused, or that of a purged item, whose place it takes.
    pub fn create(&mut self, id: Option<Id>, content: Content) -> Result<Item> {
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
        let head = self.add_version(old.num, Some(old.head.id.clone()), change, content)?;
        let item = Item { head, ..old.clone() };
        self.refile(Some(old), &item)?;
        Ok(item)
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
        if let Some(rule) =
            old.filter(active).map(Item::content).filter(|old| self.author.is_agent && old.is_strict())
        {
            ensure!(
                active(&new) && new.content() == rule,
                "{:?} is a strict rule, which an agent may not change; {}",
                rule.title,
                ASK_A_PERSON
            );
        }
        self.store.replace_routes(self.workspace, old, new)?;
        self.store.replace_checks(self.workspace, old, new)?;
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

    fn link(&mut self, num: ItemNum) -> Result<()> {
        let item = self.store.item(num)?.context("an item vanished while it was written")?;
        let (connection, title) = (&self.store.connection, &item.content().title);
        let mut target: Option<ItemNum> = None;
        if let Some(id) = &item.content().supersedes {
            let mut statement =
                connection.prepare_cached("SELECT num FROM items WHERE workspace = ? AND id = ?")?;
            target = statement.query_row(params![self.workspace, id], |row| row.get(0)).optional()?;
            ensure!(target.is_some(), "{title:?} supersedes {id}, but no item has that id");
        }
        self.unsettled.extend(self.predecessor(num)?);
        connection
            .prepare_cached("UPDATE items SET supersedes = ? WHERE num = ?")?
            .execute(params![target, num])?;
        self.unsettled.extend(target);
        Ok(())
    }

    fn ensure_no_circle(&self, starts: &BTreeSet<ItemNum>) -> Result<()> {
        // Each item is walked once, and remembers the start that it was first reached from.
        let mut reached_from = HashMap::new();
        for &start in starts {
            let mut next = Some(start);
            while let Some(num) = next {
                if let Some(earlier) = reached_from.insert(num, start) {
                    let title = || {
                        anyhow::Ok(
                            self.store.item(start)?.map(|item| item.head.content.title).unwrap_or_default(),
                        )
                    };
                    ensure!(
                        earlier != start,
                        "{:?} would supersede itself, directly or through other items",
                        title()?
                    );
                    break;
                }
                next = self.predecessor(num)?;
            }
        }
        Ok(())
    }

    fn predecessor(&self, num: ItemNum) -> Result<Option<ItemNum>> {
        let mut statement =
            self.store.connection.prepare_cached("SELECT supersedes FROM items WHERE num = ?")?;
        Ok(statement.query_row([num], |row| row.get(0))?)
    }

    fn ensure_team_rule_stands(&self, item: &Item) -> Result<()> {
        let is_team_rule = item.content().kind == Kind::Rule && !item.content().personal;
        let successor = item
            .superseded_by
            .as_ref()
            .filter(|_| is_team_rule)
            .map(|id| self.store.item_by_id(self.workspace, id));
        if let Some(successor) = successor.transpose()?.flatten() {
            ensure!(
                !successor.content().personal,
                "{:?} is personal, so it cannot supersede the team's rule {}",
                successor.content().title,
                item.id
            );
        }
        Ok(())
    }

    /// An item is superseded while a live item replaces it, directly or through deleted ones.
    /// So deleting the middle of a chain does not bring back its start.
    fn settle(&mut self) -> Result<()> {
        let connection = &self.store.connection;
        while let Some(num) = self.unsettled.pop_last() {
            let old = self.store.item(num)?;
            let sql = "UPDATE items SET superseded_by = (SELECT max(iif(s.deleted_at IS NULL, s.num, s.superseded_by)) \
                       FROM items s WHERE s.supersedes = ?1) WHERE num = ?1";
            connection.prepare_cached(sql)?.execute([num])?;
            match old.zip(self.store.item(num)?) {
                Some((old, new)) if new.status() != Status::Deleted => {
                    self.ensure_team_rule_stands(&new)?;
                    self.refile(Some(&old), &new)?;
                }
                _ => self.unsettled.extend(self.predecessor(num)?),
            }
        }
        Ok(())
    }
}
