//! Works out which items are superseded, once all of a write's versions are in.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, ensure};
use rusqlite::{OptionalExtension, params};

use super::Writer;
use crate::core::knowledge::{Item, ItemNum, Kind, Status};

impl Writer<'_> {
    /// Every link is in place before any is judged, since one write may turn a link around.
    pub(super) fn apply_superseding(&mut self) -> Result<()> {
        let linked = std::mem::take(&mut self.unlinked);
        linked.iter().try_for_each(|item| self.link(*item))?;
        self.ensure_no_circle(&linked)?;
        self.settle()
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
