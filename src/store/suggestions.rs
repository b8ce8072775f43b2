//! Changes that wait for a person.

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
        let sql = "INSERT INTO suggestions VALUES (NULL, ?, ?, 'open', ?, ?, 1, 0) ON CONFLICT DO UPDATE \
                   SET state = iif(state = 'dismissed', state, 'open'), at = iif(state = 'accepted', excluded.at, at), \
                   unsent = unsent OR state = 'accepted', proposal = excluded.proposal RETURNING state";
        let values = params![workspace, proposal.id(), Millis(now), proposal];
        Ok(self.connection.query_row(sql, values, |row| row.get(0))?)
    }

    pub fn settle_suggestion(&self, num: u32, state: State, now: Timestamp) -> Result<()> {
        self.connection.execute(
            "UPDATE suggestions SET state = ?, at = ?, unsent = 1 WHERE num = ?",
            params![state, Millis(now), num],
        )?;
        let sql = "UPDATE suggestions SET proposal = NULL WHERE state != 'open' AND at < ? AND proposal IS NOT NULL";
        self.connection.execute(sql, [Millis::days_before(now, TRASH_DAYS)])?;
        Ok(())
    }

    /// Oldest first, from the one after the number `after`.
    pub fn suggestions(
        &self,
        workspace: WorkspaceNum,
        settled_too: bool,
        after: u32,
        limit: u32,
    ) -> Result<Vec<Suggestion>> {
        let condition = "+workspace = ? AND (? OR state = 'open') AND num > ? ORDER BY num LIMIT ?";
        self.suggestions_where(condition, params![workspace, settled_too, after, limit])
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
            "SELECT num, id, state, at, proposal FROM suggestions WHERE proposal IS NOT NULL AND {condition}"
        );
        let mut statement = self.connection.prepare_cached(&sql)?;
        let rows = statement.query_map(parameters, |row| {
            let (id, Millis(at)): (Id, _) = (row.get(1)?, row.get(3)?);
            Ok(Suggestion { num: row.get(0)?, id, state: row.get(2)?, at, proposal: row.get(4)? })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }
}
