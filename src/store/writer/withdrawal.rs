//! Undoes what the server refuses, and removes what it no longer shows. The user's unsent work is
//! set aside first.

use anyhow::Result;
use rusqlite::params;

use super::Writer;
use super::replica::own;
use crate::core::knowledge::suggestion::Proposal;
use crate::core::knowledge::{Change, Item, ItemNum, Status, Version, VersionNum};
use crate::core::team::feed::Outcome;
use crate::core::team::reconcile::{Cause, Conflict};

impl Writer<'_> {
    /// Takes the item back to what the server has.
    pub fn refused(&mut self, num: ItemNum, outcome: Outcome) -> Result<()> {
        let unsent = self.unsent(num)?;
        let Some(item) = self.store.item(num)?.filter(|_| !unsent.is_empty()) else { return Ok(()) };
        let shared = self.store.shared_head(num)?.map(|head| self.store.version(head.num)).transpose()?;
        let base = shared.flatten().map(|(_, base)| base);
        if outcome == Outcome::Review {
            self.suggest(&item, base.as_ref())?;
        } else {
            let cause = if outcome == Outcome::Circle { Cause::Circle } else { Cause::Refused };
            Conflict::of(&item.id, cause, base.as_ref(), &own(&unsent))
                .iter()
                .try_for_each(|conflict| self.store.keep_conflict(self.workspace, conflict))?;
        }
        let Some(base) = base else { return self.erase(&item) };
        self.make_head(num, &item.id, base, false)?;
        unsent.iter().try_for_each(|unsent| self.remove_version(unsent.version.num))
    }

    fn suggest(&self, item: &Item, base: Option<&Version>) -> Result<()> {
        let change = match (base.map(|base| base.change), item.status()) {
            (None | Some(Change::Deleted), Status::Deleted) => return Ok(()),
            (None, _) => Change::Created,
            (Some(Change::Deleted), _) => Change::Restored,
            (_, Status::Deleted) => Change::Deleted,
            _ => Change::Edited,
        };
        let proposal = Proposal {
            change,
            target: base.map(|base| (item.id.clone(), base.id.clone())),
            content: item.content().clone(),
            reason: String::new(),
            author: item.head.author.clone(),
            by_agent: true,
            finding: None,
            advice: None,
        };
        self.store.suggest(self.workspace, &proposal, self.author.now).map(drop)
    }

    /// Removes some of what the feed no longer has, and says whether there was any.
    pub fn sweep(&mut self, limit: u32) -> Result<bool> {
        let connection = &self.store.connection;
        let sql = "SELECT u.version, v.item FROM unseen u LEFT JOIN versions v ON v.num = u.version WHERE u.workspace = ? LIMIT ?";
        let mut statement = connection.prepare_cached(sql)?;
        let unseen =
            statement.query_map(params![self.workspace, limit], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let unseen: Vec<(VersionNum, Option<ItemNum>)> = unseen.collect::<Result<_, _>>()?;
        for (version, item) in &unseen {
            match item.map(|item| self.store.shared_head(item)).transpose()?.flatten().zip(*item) {
                Some((head, item)) if head.num == *version => self.withdraw(item)?,
                _ => self.remove_version(*version)?,
            }
            self.end_doubt(*version)?;
        }
        Ok(!unseen.is_empty())
    }

    /// For when nothing can be sent any more.
    pub fn withdraw_unsent(&mut self) -> Result<()> {
        let mut statement =
            self.store.connection.prepare("SELECT DISTINCT item FROM outbox WHERE workspace = ?")?;
        let items: Vec<ItemNum> =
            statement.query_map([self.workspace], |row| row.get(0))?.collect::<Result<_, _>>()?;
        items.into_iter().try_for_each(|item| self.withdraw(item))
    }

    pub(super) fn withdraw(&mut self, num: ItemNum) -> Result<()> {
        let Some(item) = self.store.item(num)?.filter(|item| !item.content().personal) else {
            return self.forget_positions(num);
        };
        let unsent = own(&self.unsent(num)?);
        // A deletion of what is gone leaves nothing to decide.
        let conflict = Conflict::of(&item.id, Cause::Gone, None, &unsent)
            .filter(|_| unsent.iter().any(|version| version.change != Change::Deleted));
        conflict.iter().try_for_each(|conflict| self.store.keep_conflict(self.workspace, conflict))?;
        self.erase(&item)
    }

    /// Deletes and purges at once.
    fn erase(&mut self, item: &Item) -> Result<()> {
        self.unqueue(item.num)?;
        let head = self.add_version(item.num, None, Change::Deleted, item.content().clone())?;
        let tombstone = head.num;
        self.refile(Some(item), &Item { head, ..item.clone() })?;
        self.apply_superseding()?;
        self.store.purge(item.num, tombstone)
    }
}
