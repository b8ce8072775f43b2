//! What waits to be sent to a workspace's server. Nothing personal gets in.

use std::collections::HashMap;

use anyhow::Result;
use rusqlite::{OptionalExtension, params};

use super::Store;
use super::columns::Millis;
use crate::core::knowledge::suggestion::{Proposal, State};
use crate::core::knowledge::{Id, ItemNum, VersionNum, WorkspaceNum};
use crate::core::team::feed::{BATCH_BYTES, SharedSuggestion, SharedVersion};

/// The version that is the item's latest on the server, as far as is known here.
pub(super) struct SharedHead {
    pub num: VersionNum,
    pub id: Id,
    pub position: i64,
}

pub struct Outgoing {
    pub item: ItemNum,
    pub num: VersionNum,
    pub version: SharedVersion,
}

impl Store {
    /// Queues the history of each live item that has never been shared, from when it was last personal.
    pub fn queue_all(&self, workspace: WorkspaceNum) -> Result<()> {
        self.for_workspace(workspace, &[
            "INSERT OR IGNORE INTO outbox SELECT ?1, v.num, v.item, 0 FROM items i JOIN versions v ON v.item = i.num \
             WHERE i.workspace = ?1 AND i.deleted_at IS NULL AND v.content IS NOT NULL AND NOT EXISTS \
             (SELECT 1 FROM versions o WHERE o.item = i.num AND (o.position OR o.num >= v.num AND o.content ->> 'personal'))",
            "UPDATE suggestions SET unsent = state = iif(found, 'dismissed', 'open') WHERE workspace = ?1 AND NOT shared",
        ])
    }

    /// For a server that may have lost some of what it had. What its feed still has leaves the queue again.
    pub fn queue_again(&self, workspace: WorkspaceNum) -> Result<()> {
        self.for_workspace(workspace, &[
            "INSERT OR IGNORE INTO outbox SELECT ?1, v.num, v.item, 0 FROM items i JOIN versions v ON v.item = i.num \
             WHERE i.workspace = ?1 AND v.position AND v.content IS NOT NULL",
            "UPDATE versions SET position = NULL WHERE item IN (SELECT num FROM items WHERE workspace = ?1)",
            "DELETE FROM unseen WHERE workspace = ?1",
            "UPDATE suggestions SET unsent = 1 WHERE workspace = ?1 AND shared",
        ])
    }

    /// For a feed that is read afresh. What it no longer has is swept out at its end.
    pub fn doubt_all(&self, workspace: WorkspaceNum) -> Result<()> {
        self.for_workspace(workspace, &[
            "INSERT OR IGNORE INTO unseen SELECT ?1, v.num FROM items i JOIN versions v ON v.item = i.num \
             WHERE i.workspace = ?1 AND v.position",
            "DELETE FROM suggestions WHERE workspace = ?1 AND shared AND NOT unsent",
            // A finding may quote an item that is now hidden.
            "UPDATE suggestions SET proposal = NULL WHERE workspace = ?1 AND found AND NOT unsent",
        ])
    }

    pub fn keep_suggestions_local(&self, workspace: WorkspaceNum) -> Result<()> {
        self.for_workspace(workspace, &["UPDATE suggestions SET unsent = 0 WHERE workspace = ?1"])
    }

    /// Versions and suggestions, counted up to `limit` of each.
    pub fn count_unsent(&self, workspace: WorkspaceNum, limit: u32) -> Result<u32> {
        let sql = "SELECT (SELECT count(*) FROM (SELECT 1 FROM outbox WHERE workspace = ?1 LIMIT ?2)) \
                   + (SELECT count(*) FROM (SELECT 1 FROM suggestions WHERE workspace = ?1 AND unsent LIMIT ?2))";
        Ok(self.connection.prepare_cached(sql)?.query_row(params![workspace, limit], |row| row.get(0))?)
    }

    pub(super) fn shared_head(&self, item: ItemNum) -> Result<Option<SharedHead>> {
        let sql = "SELECT num, id, position FROM versions WHERE item = ? AND position AND NOT side ORDER BY position DESC LIMIT 1";
        let mut statement = self.connection.prepare_cached(sql)?;
        Ok(statement
            .query_row([item], |row| {
                Ok(SharedHead { num: row.get(0)?, id: row.get(1)?, position: row.get(2)? })
            })
            .optional()?)
    }

    /// The next batch, oldest first. Each version's parent is what the server has to have before it.
    pub fn outgoing(&self, workspace: WorkspaceNum, after: VersionNum, limit: u32) -> Result<Vec<Outgoing>> {
        let sql = "SELECT v.item, v.num, i.id, v.id, v.parent, v.change, v.author, v.at, v.side, o.by_agent, v.content \
                   FROM outbox o CROSS JOIN versions v ON v.num = o.version CROSS JOIN items i ON i.num = v.item \
                   WHERE o.workspace = ? AND o.version > ? ORDER BY o.version LIMIT ?";
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut rows = statement.query(params![workspace, after, limit])?;
        let (mut batch, mut bytes, mut latest) = (Vec::new(), 0, HashMap::new());
        while let Some(row) = rows.next()?.filter(|_| bytes < BATCH_BYTES) {
            let (item, id, is_side): (ItemNum, Id, bool) = (row.get(0)?, row.get(3)?, row.get(8)?);
            let parent = match is_side {
                true => row.get(4)?,
                false => latest.insert(item, id.clone()).or(self.shared_head(item)?.map(|head| head.id)),
            };
            bytes += row.get_ref(10)?.as_bytes()?.len();
            let version = SharedVersion {
                position: 0,
                item: row.get(2)?,
                id,
                parent,
                change: row.get(5)?,
                author: row.get(6)?,
                at: row.get::<_, Millis>(7)?.0,
                is_side,
                by_agent: row.get(9)?,
                content: row.get(10)?,
            };
            batch.push(Outgoing { item, num: row.get(1)?, version });
        }
        Ok(batch)
    }

    /// Says whether it was in the outbox.
    pub fn mark_sent(&self, workspace: WorkspaceNum, version: VersionNum, position: i64) -> Result<bool> {
        self.connection
            .prepare_cached("UPDATE versions SET position = ? WHERE num = ?")?
            .execute(params![position, version])?;
        let sql = "DELETE FROM outbox WHERE workspace = ? AND version = ?";
        Ok(self.connection.prepare_cached(sql)?.execute(params![workspace, version])? > 0)
    }

    /// The next batch. One that must stay on this machine has no proposal.
    pub fn outgoing_suggestions(&self, workspace: WorkspaceNum, limit: u32) -> Result<Vec<SharedSuggestion>> {
        let sql = "SELECT id, state, at, proposal, coalesce(octet_length(proposal), 0) FROM suggestions \
                   WHERE workspace = ? AND unsent ORDER BY num LIMIT ?";
        let mut statement = self.connection.prepare_cached(sql)?;
        let (mut rows, mut batch, mut bytes) = (statement.query(params![workspace, limit])?, Vec::new(), 0);
        while let Some(row) = rows.next()?.filter(|_| bytes < BATCH_BYTES) {
            bytes += row.get::<_, u32>(4)? as usize;
            let proposal: Option<Proposal> = row.get(3)?;
            let target = proposal.as_ref().and_then(|proposal| proposal.target.as_ref());
            let target = target.map(|(item, _)| self.item_by_id(workspace, item)).transpose()?;
            let is_for_team = target.is_none_or(|item| item.is_some_and(|item| !item.content().personal));
            let state = row.get(1)?;
            let proposal = proposal
                .filter(|proposal| is_for_team && !proposal.content.personal)
                .and_then(|proposal| proposal.for_team(state));
            batch.push(SharedSuggestion {
                id: row.get(0)?,
                state,
                at: row.get::<_, Millis>(2)?.0,
                sender: String::new(),
                proposal,
            });
        }
        Ok(batch)
    }

    /// One that was decided in the meantime stays unsent. A decision that the server refuses is undone.
    pub fn mark_suggestion_sent(
        &self,
        workspace: WorkspaceNum,
        id: &Id,
        state: State,
        is_stored: bool,
    ) -> Result<()> {
        let sql = "UPDATE suggestions SET unsent = state != ?1, state = iif(shared AND NOT ?2, 'open', state), shared = shared OR ?2 \
                   WHERE workspace = ?3 AND id = ?4";
        Ok(self
            .connection
            .prepare_cached(sql)?
            .execute(params![state, is_stored, workspace, id])
            .map(drop)?)
    }

    pub fn receive_suggestion(&self, workspace: WorkspaceNum, shared: SharedSuggestion) -> Result<()> {
        let SharedSuggestion { id, state, at, sender, proposal } = shared;
        let proposal = proposal
            .map(|proposal| Proposal { author: format!("{} <{sender}>", proposal.author), ..proposal });
        let sql = "INSERT INTO suggestions VALUES (NULL, ?, ?, ?, ?, ?, 0, 1, ?, NULL) ON CONFLICT DO UPDATE \
                   SET state = excluded.state, at = excluded.at, proposal = coalesce(proposal, excluded.proposal), shared = 1 \
                   WHERE NOT unsent";
        Ok(self
            .connection
            .prepare_cached(sql)?
            .execute(params![
                workspace,
                id,
                state,
                Millis(at),
                proposal,
                proposal.as_ref().is_some_and(|proposal| proposal.finding.is_some())
            ])
            .map(drop)?)
    }
}
