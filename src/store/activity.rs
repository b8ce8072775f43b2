//! The trail of what agents were told. The hook puts no prompt, code or command in it.

use std::ops::ControlFlow;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::Store;
use super::columns::Millis;
use crate::core::knowledge::{WorkspaceNum, keyword};
use crate::core::routing::reply::Form;

const KEEP_DAYS: i64 = 90;
const KEEP_EVENTS: i64 = 50_000;
/// Pruning by count sorts every ledger, so it is done only now and then.
const EVENTS_BETWEEN_PRUNINGS: i64 = 256;

/// One reply to an agent, or one note from it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Event {
    pub client: String,
    pub session: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subagent: Option<String>,
    pub groups: Vec<Group>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<Note>,
    /// The size of the reply.
    #[serde(default)]
    pub bytes: usize,
}

/// What an agent chose to say about its own work.
#[derive(Debug, Serialize, Deserialize)]
pub struct Note {
    pub summary: String,
    pub paths: Vec<String>,
}

keyword!(Moment {
    Start = "start",
    Prompt = "prompt",
    Read = "read",
    Write = "write",
    /// A first write that was denied, so that the agent read the rules in time.
    Held = "held",
    /// A call that broke a strict rule.
    Denied = "denied",
    /// A call that went against an advisory rule's check.
    Warned = "warned",
    /// An agent was kept from finishing until it ran a required command.
    Reminded = "reminded",
    /// An agent asked what applies to a path.
    Asked = "asked",
    /// An agent left a note.
    Logged = "logged"
});

/// Items that were sent in one form for one reason.
#[derive(Debug, Serialize, Deserialize)]
pub struct Group {
    pub moment: Moment,
    #[serde(flatten)]
    pub reason: Reason,
    pub form: Form,
    pub versions: Vec<u32>,
}

/// With neither field, the words of a prompt matched.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reason {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
}

impl Store {
    pub fn record(&self, workspace: WorkspaceNum, event: &Event, now: Timestamp) -> Result<()> {
        let mut statement = self.connection.prepare_cached("INSERT INTO activity VALUES (NULL, ?, ?, ?)")?;
        let num = statement.insert(params![workspace, Millis(now), serde_json::to_string(event)?])?;
        if num % EVENTS_BETWEEN_PRUNINGS != 0 {
            return Ok(());
        }
        self.connection.execute("DELETE FROM activity WHERE num <= ?", [num - KEEP_EVENTS])?;
        self.prune_by_age(now)?;
        self.prune_ledgers_by_count()
    }

    /// Drops old events and ledgers. Events are in time order, so it reads only those that it drops.
    pub fn prune_by_age(&self, now: Timestamp) -> Result<()> {
        let sql = "DELETE FROM activity WHERE num < \
                   coalesce((SELECT num FROM activity WHERE at >= ? ORDER BY num LIMIT 1), 1 << 62)";
        self.connection.execute(sql, [Millis::days_before(now, KEEP_DAYS)])?;
        self.prune_ledgers_by_age(now)
    }

    /// The events after the one with this number and time, oldest first. Numbers start again once the
    /// trail has been empty, so if that event is gone, its time decides.
    pub fn events_after(
        &self,
        workspace: WorkspaceNum,
        (num, at): (i64, Timestamp),
        limit: u32,
    ) -> Result<Vec<(i64, Timestamp, Event)>> {
        let is_there = self
            .connection
            .prepare_cached("SELECT 1 FROM activity WHERE num = ? AND at = ?")?
            .exists(params![num, Millis(at)])?;
        let (num, since) = if is_there { (num, 0) } else { (0, at.as_millisecond()) };
        let sql = "SELECT num, at, event FROM activity WHERE num > ? AND at >= ? AND workspace = ? ORDER BY num LIMIT ?";
        let mut statement = self.connection.prepare_cached(sql)?;
        let events = statement.query_and_then(params![num, since, workspace, limit], |row| {
            Ok((row.get(0)?, row.get::<_, Millis>(1)?.0, serde_json::from_str(row.get_ref(2)?.as_str()?)?))
        })?;
        events.collect()
    }

    /// The number and the time of the last event of any workspace.
    pub fn end_of_trail(&self) -> Result<(i64, Timestamp)> {
        let sql = "SELECT coalesce(max(num), 0), coalesce(at, 0) FROM activity";
        Ok(self.connection.query_row(sql, [], |row| Ok((row.get(0)?, row.get::<_, Millis>(1)?.0)))?)
    }

    /// Visits a workspace's events, newest first.
    pub fn each_event(
        &self,
        workspace: WorkspaceNum,
        mut visit: impl FnMut(Timestamp, Event) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut statement = self
            .connection
            .prepare("SELECT at, event FROM activity WHERE workspace = ? ORDER BY num DESC")?;
        let mut rows = statement.query([workspace])?;
        while let Some(row) = rows.next()? {
            if visit(row.get::<_, Millis>(0)?.0, serde_json::from_str(row.get_ref(1)?.as_str()?)?)?.is_break()
            {
                break;
            }
        }
        Ok(())
    }
}
