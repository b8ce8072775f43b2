//! Changes that wait for a person.

use std::collections::HashSet;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Params, params};

use super::Store;
use super::columns::Millis;
use crate::core::knowledge::suggestion::{Proposal, State, Suggestion};
use crate::core::knowledge::{Id, TRASH_DAYS, WorkspaceNum};

impl Store {
    /// One that was dismissed stays so, and the state says that.
    pub fn suggest(&self, workspace: WorkspaceNum, proposal: &Proposal, now: Timestamp) -> Result<State> {
        let sql = "INSERT INTO suggestions VALUES (NULL, ?, ?, 'open', ?, ?, 1, 0, 0, NULL) ON CONFLICT DO UPDATE \
                   SET state = iif(state = 'dismissed', state, 'open'), at = iif(state = 'accepted', excluded.at, at), \
                   unsent = unsent OR state = 'accepted', proposal = excluded.proposal RETURNING state";
        let values = params![workspace, proposal.id(), Millis(now), proposal];
        Ok(self.connection.query_row(sql, values, |row| row.get(0))?)
    }

    /// The findings that are not to be listed, with those that a teammate has dismissed.
    pub fn dismissed_findings(&self, workspace: WorkspaceNum) -> Result<HashSet<Id>> {
        let mut statement = self
            .connection
            .prepare("SELECT id FROM suggestions WHERE workspace = ? AND state = 'dismissed'")?;
        Ok(statement.query_map([workspace], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// These become the open findings. One that comes back keeps its time and its snooze.
    pub fn replace_findings(
        &self,
        workspace: WorkspaceNum,
        findings: &[(Id, Proposal)],
        now: Timestamp,
    ) -> Result<()> {
        let sql = "INSERT INTO suggestions VALUES (NULL, ?, ?, 'open', ?, ?, 0, 0, 1, NULL) ON CONFLICT DO UPDATE \
                   SET proposal = excluded.proposal, state = 'open', at = iif(state = 'open', at, excluded.at) WHERE state != 'dismissed'";
        self.writing(|| {
            self.connection.execute("UPDATE suggestions SET proposal = NULL WHERE workspace = ? AND found AND state = 'open'", [workspace])?;
            for (id, proposal) in findings {
                self.connection.prepare_cached(sql)?.execute(params![workspace, id, Millis(now), proposal])?;
            }
            let gone = "DELETE FROM suggestions WHERE found AND state = 'open' AND proposal IS NULL AND coalesce(snoozed, 0) < ?";
            Ok(self.connection.execute(gone, [Millis(now)]).map(drop)?)
        })
    }

    pub fn snooze_suggestion(&self, num: u32, until: Timestamp) -> Result<()> {
        Ok(self
            .connection
            .execute("UPDATE suggestions SET snoozed = ? WHERE num = ?", params![Millis(until), num])
            .map(drop)?)
    }

    pub fn settle_suggestion(&self, num: u32, state: State, now: Timestamp) -> Result<()> {
        self.connection.execute(
            "UPDATE suggestions SET state = ?1, at = ?2, unsent = NOT found OR ?1 = 'dismissed', snoozed = NULL WHERE num = ?3",
            params![state, Millis(now), num],
        )?;
        let sql = "UPDATE suggestions SET proposal = NULL WHERE state != 'open' AND at < ? AND proposal IS NOT NULL";
        self.connection.execute(sql, [Millis::days_before(now, TRASH_DAYS)])?;
        Ok(())
    }

    /// Oldest first, from the one after the number `after`. `settled_too` also brings those that are snoozed.
    pub fn suggestions(
        &self,
        workspace: WorkspaceNum,
        settled_too: bool,
        after: u32,
        limit: u32,
    ) -> Result<Vec<Suggestion>> {
        let condition = "+workspace = ? AND (? OR state = 'open' AND coalesce(snoozed, 0) <= ?) AND num > ? ORDER BY num LIMIT ?";
        self.suggestions_where(
            condition,
            params![workspace, settled_too, Millis(Timestamp::now()), after, limit],
        )
    }

    /// Two at most, which is enough to tell whether the prefix is unique.
    pub fn suggestions_by_prefix(&self, workspace: WorkspaceNum, prefix: &str) -> Result<Vec<Suggestion>> {
        self.suggestions_where(
            "workspace = ?1 AND id >= ?2 AND id < ?2 || x'7f' LIMIT 2",
            params![workspace, prefix],
        )
    }

    fn suggestions_where(&self, condition: &str, parameters: impl Params) -> Result<Vec<Suggestion>> {
        let sql = format!(
            "SELECT num, id, state, at, proposal, snoozed FROM suggestions WHERE proposal IS NOT NULL AND {condition}"
        );
        let mut statement = self.connection.prepare_cached(&sql)?;
        let rows = statement.query_map(parameters, |row| {
            let (id, Millis(at)): (Id, _) = (row.get(1)?, row.get(3)?);
            let snoozed_until = row.get::<_, Option<Millis>>(5)?.map(|until| until.0);
            Ok(Suggestion {
                num: row.get(0)?,
                id,
                state: row.get(2)?,
                at,
                proposal: row.get(4)?,
                snoozed_until,
            })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }
}
