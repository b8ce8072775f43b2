//! The one way to change items. It adds a version, and keeps all that is derived from it in step.

mod replica;
mod sharing;
mod superseding;
mod withdrawal;

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};

use super::columns::Millis;
use super::postings::IndexChanges;
use super::{ItemFilter, Link, Store, new_id};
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

/// Why an agent's write was not made.
#[derive(Debug)]
pub enum NeedsPerson {
    /// It would have changed the strict rule with this title.
    StrictRule(String),
    Review,
}

impl NeedsPerson {
    pub fn cause(&self) -> String {
        match self {
            Self::StrictRule(title) => format!("{title:?} is a strict rule, which an agent may not change"),
            Self::Review => "This team reviews such changes by agents".to_owned(),
        }
    }
}

impl std::fmt::Display for NeedsPerson {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}; {ASK_A_PERSON}", self.cause())
    }
}

impl std::error::Error for NeedsPerson {}

pub struct Writer<'a> {
    store: &'a Store,
    workspace: WorkspaceNum,
    author: &'a Author,
    /// Set if what is written has to go to a server.
    link: Option<Link>,
    /// What a server has let in cannot be refused here.
    is_replicating: bool,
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
                link: self.link(workspace)?,
                is_replicating: false,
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
            ensure!(self.link(from)?.is_none(), "it is shared; first run `pathrule workspace leave` there");
            ensure!(
                self.link(into)?.is_none() || !self.connection.prepare("SELECT 1 FROM items WHERE workspace = ?")?.exists([from])?,
                "its items would be shared unasked; run `pathrule workspace leave` in the shared one, and join again afterwards"
            );
            let sql = "SELECT id FROM items a WHERE workspace = ? AND EXISTS (SELECT 1 FROM items WHERE workspace = ? AND id = a.id)";
            let shared: Option<Id> = self.connection.query_row(sql, [from, into], |row| row.get(0)).optional()?;
            ensure!(shared.is_none(), "both workspaces have an item with the id {}", shared.map(|id| id.to_string()).unwrap_or_default());
            let mut index = IndexChanges::new(into);
            self.each_item(from, ItemFilter { kind: None, statuses: &[Status::Active] }, |item| {
                index.replace(self, item.num, None, Some(item.content())).map(ControlFlow::Continue)
            })?;
            index.flush(self)?;
            for table in ["items", "routes", "checks", "activity", "preloaded", "imports", "suggestions", "conflicts"] {
                self.connection.execute(&format!("UPDATE OR REPLACE {table} SET workspace = ? WHERE workspace = ?"), [into, from])?;
            }
            self.connection.execute("DELETE FROM postings WHERE workspace = ?", [from])?;
            self.connection.execute("DELETE FROM workspaces WHERE num = ?", [from])?;
            Ok(())
        })
    }

    /// An item stays while one of its versions is unsent.
    pub fn purge_trash(&self, now: Timestamp) -> Result<()> {
        let sql = "SELECT num, head FROM items i INDEXED BY items_in_trash WHERE deleted_at IS NOT NULL AND NOT purged \
                   AND deleted_at < ? AND NOT EXISTS (SELECT 1 FROM versions v CROSS JOIN outbox o \
                   WHERE v.item = i.num AND o.workspace = i.workspace AND o.version = v.num)";
        let mut statement = self.connection.prepare_cached(sql)?;
        let expired = statement
            .query_map([Millis::days_before(now, TRASH_DAYS)], |row| Ok((row.get(0)?, row.get(1)?)))?;
        expired
            .collect::<Result<Vec<_>, _>>()?
            .into_iter()
            .try_for_each(|(item, head)| self.purge(item, head))
    }

    fn purge(&self, item: ItemNum, head: VersionNum) -> Result<()> {
        [
            "UPDATE items SET purged = 1 WHERE num = ?1 AND head = ?2",
            "DELETE FROM versions WHERE item = ?1 AND num != ?2",
            "UPDATE versions SET content = NULL, fingerprint = NULL WHERE item = ?1 AND num = ?2",
            "DELETE FROM vectors WHERE item = ?1 AND version <= ?2",
        ]
        .iter()
        .try_for_each(|sql| {
            Ok(self.connection.prepare_cached(sql)?.execute(params![item, head]).map(drop)?)
        })
    }
}

impl Writer<'_> {
    /// Adds an item. `id` must be unused, or that of a purged item, whose place it takes.
    pub fn create(&mut self, id: Option<Id>, content: Content) -> Result<Item> {
        self.ensure_no_new_secret(&content, None)?;
        self.ensure_team_allows(None, &content)?;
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
            None => (self.add_item(&id)?, None),
        };
        let head = self.add_version(num, parent, Change::Created, content)?;
        let item = Item { num, id, head, superseded_by: None };
        self.refile(None, &item)?;
        Ok(item)
    }

    /// Adds a version to an item that was read in this transaction.
    pub fn revise(&mut self, old: &Item, change: Change, content: Content) -> Result<Item> {
        self.ensure_no_new_secret(&content, Some(old.content()))?;
        self.ensure_team_allows(Some(old), &content)?;
        let head = self.add_version(old.num, Some(old.head.id.clone()), change, content)?;
        let item = Item { head, ..old.clone() };
        self.refile(Some(old), &item)?;
        Ok(item)
    }

    fn ensure_no_new_secret(&self, content: &Content, before: Option<&Content>) -> Result<()> {
        if self.author.allows_secrets { Ok(()) } else { secrets::ensure_none_added(content, before) }
    }

    fn add_item(&self, id: &Id) -> Result<ItemNum> {
        let sql = "INSERT INTO items (workspace, id, head, kind, purged) VALUES (?, ?, 0, '', 0)";
        Ok(ItemNum(
            self.store.connection.prepare_cached(sql)?.insert(params![self.workspace, id])?.try_into()?,
        ))
    }

    fn add_version(
        &mut self,
        item: ItemNum,
        parent: Option<Id>,
        change: Change,
        content: Content,
    ) -> Result<Version> {
        let (author, at) = (self.author.name.clone(), self.author.now);
        let version = Version { num: VersionNum(0), id: new_id()?, parent, change, author, at, content };
        let version = self.insert_version(item, version, None, false)?;
        self.point_at(item, &version)?;
        self.queue(item, &version).map(|()| version)
    }

    /// Gives the version its number.
    fn insert_version(
        &self,
        item: ItemNum,
        version: Version,
        position: Option<i64>,
        is_side: bool,
    ) -> Result<Version> {
        let Version { id, parent, change, author, at, content, .. } = &version;
        let values = params![
            item,
            id,
            parent,
            change,
            author,
            Millis(*at),
            content.fingerprint(),
            position,
            is_side,
            position.is_some(),
            content
        ];
        let mut statement = self
            .store
            .connection
            .prepare_cached("INSERT INTO versions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
        Ok(Version { num: VersionNum(statement.insert(values)?.try_into()?), ..version })
    }

    fn point_at(&self, item: ItemNum, head: &Version) -> Result<()> {
        let deleted_at = (head.change == Change::Deleted).then_some(Millis(head.at));
        let sql = "UPDATE items SET head = ?, kind = ?, deleted_at = ?, purged = 0 WHERE num = ?";
        Ok(self
            .store
            .connection
            .prepare_cached(sql)?
            .execute(params![head.num, head.content.kind, deleted_at, item])
            .map(drop)?)
    }

    /// Moves the item's routes and postings from its old state to its new one.
    fn refile(&mut self, old: Option<&Item>, new: &Item) -> Result<()> {
        let active = |item: &&Item| item.status() == Status::Active;
        // A superseded rule applies again once its successor goes, so it is guarded too.
        if let Some(old) = old.filter(|old| {
            self.author.is_agent && old.content().is_strict() && old.status() != Status::Deleted
        }) {
            let stands = active(&new) || new.status() == old.status();
            ensure!(
                stands && new.content() == old.content(),
                NeedsPerson::StrictRule(old.content().title.clone())
            );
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
