//! The once-only record: one ledger for each agent, and what each conversation owes.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};

use super::Store;
use super::columns::Millis;
use crate::core::guard::debts::Debt;
use crate::core::routing::ledger::Ledger;

/// An agent that comes back after this long, or after this many others, is told things again.
const KEEP_DAYS: i64 = 30;
const KEEP_AGENTS: u32 = 2_000;

impl Store {
    pub fn ledger(&self, agent: &str) -> Result<Ledger> {
        let mut statement = self.connection.prepare_cached("SELECT ledger FROM ledgers WHERE agent = ?")?;
        let ledger = statement.query_row([agent], |row| Ok(Ledger::decode(row.get_ref(0)?.as_blob()?)));
        Ok(ledger.optional()?.unwrap_or_default())
    }

    pub fn save_ledger(&self, agent: &str, ledger: &Ledger, now: Timestamp) -> Result<()> {
        let mut statement = self.connection.prepare_cached("REPLACE INTO ledgers VALUES (?, ?, ?)")?;
        statement.execute(params![agent, Millis(now), ledger.encode()])?;
        Ok(())
    }

    pub fn debts(&self, session: &str) -> Result<Vec<Debt>> {
        let mut statement = self.connection.prepare_cached("SELECT ledger FROM ledgers WHERE agent = ?")?;
        let json: Option<Vec<u8>> = statement.query_row([session], |row| row.get(0)).optional()?;
        Ok(json.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default())
    }

    pub fn save_debts(&self, session: &str, debts: &[Debt], now: Timestamp) -> Result<()> {
        let mut statement = self.connection.prepare_cached("REPLACE INTO ledgers VALUES (?, ?, ?)")?;
        statement.execute(params![session, Millis(now), serde_json::to_vec(debts)?])?;
        Ok(())
    }

    pub(super) fn prune_ledgers_by_age(&self, now: Timestamp) -> Result<()> {
        self.connection.execute("DELETE FROM ledgers WHERE at < ?", [Millis::days_before(now, KEEP_DAYS)])?;
        Ok(())
    }

    pub(super) fn prune_ledgers_by_count(&self) -> Result<()> {
        let sql = "DELETE FROM ledgers WHERE at < (SELECT at FROM ledgers ORDER BY at DESC LIMIT 1 OFFSET ?)";
        self.connection.execute(sql, [KEEP_AGENTS])?;
        Ok(())
    }
}
