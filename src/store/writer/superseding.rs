//! Works out which items are superseded, once all of a write's versions are in.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, ensure};
use rusqlite::params;

use super::Writer;
use crate::core::knowledge::{Item, ItemNum, Kind, Status};

/// Stands for a target that this machine does not have, or that would close a circle.
const DANGLING: ItemNum = ItemNum(0);

impl Writer<'_> {
    /// Every link is in place before any is judged, since one write may turn a link around.
    pub(super) fn apply_superseding(&mut self) -> Result<()> {
        let linked = std::mem::take(&mut self.unlinked);
        linked.iter().try_for_each(|item| self.link(*item))?;
        self.ensure_no_circle(&linked)?;
        self.settle()
    }

    /// The target may have arrived since.
    pub fn retry_dangling(&mut self) -> Result<()> {
        let sql = "SELECT num FROM items WHERE supersedes = ? AND +workspace = ? AND NOT purged";
        let mut statement = self.store.connection.prepare_cached(sql)?;
        let dangling =
            statement.query_map(params![DANGLING, self.workspace], |row| row.get::<_, ItemNum>(0))?;
        self.unlinked.extend(dangling.collect::<Result<Vec<_>, _>>()?);
        Ok(())
    }

    fn cut(&mut self, num: ItemNum, to: Option<ItemNum>) -> Result<()> {
        self.unsettled.extend(self.predecessor(num)?);
        Ok(self
            .store
            .connection
            .prepare_cached("UPDATE items SET supersedes = ? WHERE num = ?")?
            .execute(params![to, num])
            .map(drop)?)
    }

    fn link(&mut self, num: ItemNum) -> Result<()> {
        let item = self.store.item(num)?.context("an item vanished while it was written")?;
        let (connection, title) = (&self.store.connection, &item.content().title);
        let mut target: Option<ItemNum> = None;
        if let Some(id) = &item.content().supersedes {
            target = self.number_of(id)?;
            let dangled = connection
                .prepare_cached("SELECT 1 FROM items WHERE num = ? AND supersedes = ?")?
                .exists([num, DANGLING])?;
            ensure!(
                target.is_some() || dangled || self.is_replicating,
                "{title:?} supersedes {id}, but no item has that id"
            );
        }
        self.unsettled.extend(target);
        self.cut(num, target.or(item.content().supersedes.as_ref().map(|_| DANGLING)))
    }

    fn ensure_no_circle(&mut self, starts: &BTreeSet<ItemNum>) -> Result<()> {
        // Each item is walked once, and remembers the start that it was first reached from.
        let mut reached_from = HashMap::new();
        for &start in starts {
            let mut next = Some(start);
            while let Some(num) = next {
                if let Some(earlier) = reached_from.insert(num, start) {
                    if earlier == start && self.is_replicating {
                        self.cut(num, Some(DANGLING))?;
                        break;
                    }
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
            self.store.connection.prepare_cached("SELECT nullif(supersedes, 0) FROM items WHERE num = ?")?;
        Ok(statement.query_row([num], |row| row.get(0))?)
    }

    fn ensure_team_rule_stands(&mut self, item: &Item) -> Result<()> {
        let is_team_rule = item.content().kind == Kind::Rule && !item.content().personal;
        let successor = item
            .superseded_by
            .as_ref()
            .filter(|_| is_team_rule)
            .map(|id| self.store.item_by_id(self.workspace, id));
        if let Some(successor) =
            successor.transpose()?.flatten().filter(|successor| successor.content().personal)
        {
            let title = &successor.content().title;
            ensure!(
                self.is_replicating,
                "{title:?} is personal, so it cannot supersede the team's rule {}",
                item.id
            );
            self.cut(successor.num, None)?;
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
