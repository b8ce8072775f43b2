//! Takes the server's versions in.
//!
//! Invariants: an item's head is the server's latest version, unless versions that follow that one
//! are in the outbox; a head's number is higher than that of any head before it; taking in a version
//! twice changes nothing; and no unsent version is dropped without being kept elsewhere.

use anyhow::{Context, Result};
use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};

use super::{Author, Writer};
use crate::core::knowledge::{Id, Item, ItemNum, Version, VersionNum, WorkspaceNum};
use crate::core::team::feed::SharedVersion;
use crate::core::team::reconcile::{Cause, Conflict, is_same, reconcile};
use crate::store::{Store, new_id};

/// A version in the outbox.
pub(super) struct Unsent {
    pub version: Version,
    pub is_side: bool,
    pub by_agent: bool,
    /// It is a teammate's, which a restored server may have lost.
    pub is_received: bool,
}

pub(super) fn own(unsent: &[Unsent]) -> Vec<Version> {
    unsent.iter().filter(|unsent| !unsent.is_received).map(|unsent| unsent.version.clone()).collect()
}

impl Store {
    /// Like `write`, for changes that the server has already let in.
    pub fn replicate<T>(
        &self,
        workspace: WorkspaceNum,
        now: Timestamp,
        write: impl FnOnce(&mut Writer) -> Result<T>,
    ) -> Result<T> {
        self.write(
            workspace,
            &Author { name: String::new(), now, is_agent: false, allows_secrets: true },
            |writer| {
                (writer.is_replicating, writer.link) = (true, None);
                write(writer)
            },
        )
    }
}

impl Writer<'_> {
    /// `versions` are of one item, in the feed's order. Says how many were new.
    pub fn receive(&mut self, id: &Id, versions: Vec<SharedVersion>) -> Result<usize> {
        self.make_way(id, &versions)?;
        let (mut item, mut new) = (self.number_of(id)?, Vec::new());
        for shared in versions {
            if item.map_or(Ok(false), |item| self.confirm(item, &shared))? {
                continue;
            }
            let SharedVersion {
                position, id: version_id, parent, change, author, at, is_side, content, ..
            } = shared;
            let head = item.map(|item| self.store.shared_head(item)).transpose()?.flatten();
            let is_past = is_side || head.is_some_and(|head| head.position > position);
            let Some(content) = content else {
                item.filter(|_| !is_past).map_or(Ok(()), |item| self.withdraw(item))?;
                continue;
            };
            // History needs an item to belong to.
            if is_past
                && new.is_empty()
                && item.map(|item| self.store.item(item)).transpose()?.flatten().is_none()
            {
                continue;
            }
            let num = *item.insert(item.map_or_else(|| self.add_item(id), Ok)?);
            let version = Version { num: VersionNum(0), id: version_id, parent, change, author, at, content };
            new.push(self.insert_version(num, version, Some(position), is_past)?.num);
        }
        item.map_or(Ok(()), |item| self.settle_head(item, id, new.first().copied())).map(|()| new.len())
    }

    pub(super) fn number_of(&self, id: &Id) -> Result<Option<ItemNum>> {
        let mut statement =
            self.store.connection.prepare_cached("SELECT num FROM items WHERE workspace = ? AND id = ?")?;
        Ok(statement.query_row(params![self.workspace, id], |row| row.get(0)).optional()?)
    }

    /// A personal item with the id of the team's gets another, unless it says the same.
    fn make_way(&mut self, id: &Id, versions: &[SharedVersion]) -> Result<()> {
        let Some(own) = self.store.item_by_id(self.workspace, id)?.filter(|own| own.content().personal)
        else {
            return Ok(());
        };
        self.forget_positions(own.num)?;
        let is_copy = |shared: &SharedVersion| {
            !shared.is_side && shared.content.as_ref().is_some_and(|content| is_same(content, own.content()))
        };
        if versions.iter().any(is_copy) {
            return Ok(());
        }
        let moved = Item { id: new_id()?, ..own.clone() };
        self.store
            .connection
            .execute("UPDATE items SET id = ? WHERE num = ?", params![moved.id, moved.num])?;
        self.refile(Some(&own), &moved)
    }

    /// Says whether the version is already here. If so the server has it.
    fn confirm(&self, item: ItemNum, shared: &SharedVersion) -> Result<bool> {
        let connection = &self.store.connection;
        let mut statement =
            connection.prepare_cached("SELECT num, side FROM versions WHERE item = ? AND id = ?")?;
        let known =
            statement.query_row(params![item, shared.id], |row| Ok((row.get(0)?, row.get(1)?))).optional()?;
        let Some((num, was_side)): Option<(VersionNum, bool)> = known else { return Ok(false) };
        connection
            .prepare_cached("UPDATE versions SET side = ? WHERE num = ?")?
            .execute(params![shared.is_side, num])?;
        if self.store.mark_sent(self.workspace, num, shared.position)? && !was_side && !shared.is_side {
            // The feed has passed over these, so they are hidden or purged.
            for passed in
                self.unsent(item)?.iter().filter(|unsent| !unsent.is_side && unsent.version.num < num)
            {
                self.remove_version(passed.version.num)?;
            }
        }
        self.end_doubt(num)?;
        Ok(true)
    }

    pub(super) fn end_doubt(&self, version: VersionNum) -> Result<()> {
        let sql = "DELETE FROM unseen WHERE workspace = ? AND version = ?";
        Ok(self.store.connection.prepare_cached(sql)?.execute(params![self.workspace, version]).map(drop)?)
    }

    /// For a personal item, whose versions have no place in the feed.
    pub(super) fn forget_positions(&self, item: ItemNum) -> Result<()> {
        let sql = "UPDATE versions SET position = NULL WHERE item = ?";
        Ok(self.store.connection.prepare_cached(sql)?.execute([item]).map(drop)?)
    }

    /// Oldest first.
    pub(super) fn unsent(&self, item: ItemNum) -> Result<Vec<Unsent>> {
        let sql = "SELECT v.num, v.side, o.by_agent, v.received FROM versions v CROSS JOIN outbox o ON o.workspace = ? AND o.version = v.num \
                   WHERE v.item = ? ORDER BY v.num";
        let mut statement = self.store.connection.prepare_cached(sql)?;
        let rows = statement.query_and_then(params![self.workspace, item], |row| {
            let (_, version) =
                self.store.version(row.get(0)?)?.context("an unsent version has no content")?;
            Ok(Unsent { version, is_side: row.get(1)?, by_agent: row.get(2)?, is_received: row.get(3)? })
        })?;
        rows.collect()
    }

    fn settle_head(&mut self, item: ItemNum, id: &Id, first_new: Option<VersionNum>) -> Result<()> {
        let Some(shared) = self.store.shared_head(item)? else { return Ok(()) };
        let Some((_, theirs)) = self.store.version(shared.num)? else { return Ok(()) };
        let (old, mut unsent) = (self.store.item(item)?, self.unsent(item)?);
        unsent.retain(|unsent| !unsent.is_side);
        let first_new = first_new.filter(|first| *first <= theirs.num);
        let (Some(mine), Some(first_new)) = (unsent.last(), first_new) else {
            let stands = !unsent.is_empty() || old.as_ref().is_some_and(|old| old.head.num == theirs.num);
            return if stands { Ok(()) } else { self.make_head(item, id, theirs, first_new.is_some()) };
        };

        let sql = "SELECT num FROM versions WHERE item = ? AND position AND NOT side AND num < ? ORDER BY position DESC LIMIT 1";
        let base =
            self.store.connection.query_row(sql, params![item, first_new], |row| row.get(0)).optional()?;
        let base = base.map(|num| self.store.version(num)).transpose()?.flatten().map(|(_, base)| base);
        let reconciled = reconcile(base.as_ref(), &mine.version, &theirs);
        let versions: Vec<Version> = unsent.iter().map(|unsent| unsent.version.clone()).collect();
        if let Some(conflict) = Conflict::of(id, Cause::Clash, base.as_ref(), &own(&unsent))
            .filter(|_| !reconciled.clashes.is_empty())
        {
            let fields = reconciled.clashes.iter().map(|field| (*field).to_owned()).collect();
            self.store.keep_conflict(self.workspace, &Conflict { fields, ..conflict })?;
        }
        let sql = "UPDATE versions SET side = 1 WHERE num = ?";
        versions
            .iter()
            .try_for_each(|version| self.store.connection.execute(sql, [version.num]).map(drop))?;
        let Some((change, content)) = reconciled.next else {
            // Both imported one file, or accepted one suggestion.
            let is_repeat = base.is_none()
                && matches!(&versions[..], [only] if only.change == theirs.change && is_same(&only.content, &theirs.content));
            self.make_head(item, id, theirs, true)?;
            return if is_repeat { self.remove_version(versions[0].num) } else { Ok(()) };
        };
        let merged = Version {
            id: new_id()?,
            parent: Some(theirs.id),
            change,
            at: self.author.now,
            content,
            ..mine.version.clone()
        };
        let merged = self.insert_version(item, merged, None, false)?;
        self.queue_as(item, &merged, unsent.iter().any(|unsent| unsent.by_agent))?;
        self.make_head(item, id, merged, true)
    }

    pub(super) fn make_head(
        &mut self,
        item: ItemNum,
        id: &Id,
        mut head: Version,
        is_new: bool,
    ) -> Result<()> {
        let old = self.store.item(item)?;
        if !is_new {
            // Agents and the daemon know a change by its higher number.
            let sql =
                "UPDATE versions SET num = (SELECT max(num) + 1 FROM versions) WHERE num = ? RETURNING num";
            let earlier = head.num;
            head.num = self.store.connection.query_row(sql, [earlier], |row| row.get(0))?;
            self.store.connection.execute(
                "UPDATE unseen SET version = ? WHERE workspace = ? AND version = ?",
                params![head.num, self.workspace, earlier],
            )?;
        }
        // A purged item that returns has the links of its earlier life.
        if old.is_none()
            && self
                .store
                .connection
                .prepare_cached("SELECT 1 FROM items WHERE num = ? AND purged")?
                .exists([item])?
        {
            self.unlinked.insert(item);
            self.unsettled.insert(item);
        }
        self.point_at(item, &head)?;
        let superseded_by = old.as_ref().and_then(|old| old.superseded_by.clone());
        self.refile(old.as_ref(), &Item { num: item, id: id.clone(), head, superseded_by })
    }

    pub(super) fn remove_version(&self, num: VersionNum) -> Result<()> {
        let connection = &self.store.connection;
        connection
            .prepare_cached("DELETE FROM outbox WHERE workspace = ? AND version = ?")?
            .execute(params![self.workspace, num])?;
        Ok(connection.prepare_cached("DELETE FROM versions WHERE num = ?")?.execute([num]).map(drop)?)
    }
}
