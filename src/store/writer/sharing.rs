//! What a write in a shared workspace has to respect, and how it gets into the outbox.

use anyhow::{Result, anyhow, ensure};
use rusqlite::params;

use super::{NeedsPerson, Writer};
use crate::core::knowledge::{Content, Item, ItemNum, Status, Version};
use crate::core::team::feed::FULL;

impl Writer<'_> {
    pub(super) fn ensure_team_allows(&self, old: Option<&Item>, new: &Content) -> Result<()> {
        let Some(link) = &self.link else { return Ok(()) };
        let is_shared = old.map(|old| self.store.shared_head(old.num)).transpose()?.flatten().is_some();
        if new.personal {
            ensure!(
                !is_shared,
                "the team has this item, so it cannot become personal; add a personal one instead"
            );
            return Ok(());
        }
        ensure!(
            !link.is_lost(),
            "you have no access to {}; `pathrule workspace leave` lets you go on alone",
            link.name
        );
        let Some(standing) = &link.standing else { return Ok(()) };
        let adds = old.is_none_or(|old| old.status() == Status::Deleted || old.content().personal);
        ensure!(
            !(adds && standing.is_full),
            "{FULL}; delete one that is not needed, or ask the owner for another plan"
        );
        let old = old.map(Item::content).filter(|old| !old.personal);
        let superseded = old.into_iter().chain([new]).filter_map(|content| content.supersedes.as_ref());
        let superseded = superseded
            .filter_map(|id| self.store.item_by_id(self.workspace, id).transpose())
            .collect::<Result<Vec<_>>>()?;
        let mut touched = old
            .into_iter()
            .chain([new])
            .chain(superseded.iter().map(Item::content).filter(|content| !content.personal));
        let is_advised = old.is_none() && !self.author.is_agent;
        let hint = |error| {
            if is_advised {
                anyhow!("{error}; an item added with --personal stays on this machine")
            } else {
                error
            }
        };
        touched.clone().try_for_each(|content| standing.ensure_can_change(content).map_err(hint))?;
        ensure!(
            !(self.author.is_agent && touched.any(|content| standing.reviews(content.kind))),
            NeedsPerson::Review
        );
        Ok(())
    }

    pub(super) fn queue(&self, item: ItemNum, version: &Version) -> Result<()> {
        match &self.link {
            None => Ok(()),
            Some(_) if version.content.personal => self.unqueue(item),
            Some(_) => self.queue_as(item, version, self.author.is_agent),
        }
    }

    pub(super) fn queue_as(&self, item: ItemNum, version: &Version, by_agent: bool) -> Result<()> {
        let mut statement = self.store.connection.prepare_cached("INSERT INTO outbox VALUES (?, ?, ?, ?)")?;
        Ok(statement.execute(params![self.workspace, version.num, item, by_agent]).map(drop)?)
    }

    pub(super) fn unqueue(&self, item: ItemNum) -> Result<()> {
        let sql =
            "DELETE FROM outbox WHERE workspace = ? AND version IN (SELECT num FROM versions WHERE item = ?)";
        Ok(self.store.connection.prepare_cached(sql)?.execute(params![self.workspace, item]).map(drop)?)
    }
}
