//! Creates and upgrades the schema. A file that is newer or is not ours is refused untouched.

use anyhow::{Result, ensure};
use rusqlite::Connection;

/// `PRAGMA user_version` counts how many of these have run. A released one is never edited.
const MIGRATIONS: [&str; 1] = [include_str!("../../sql/local/001_knowledge.sql")];

/// How many migrations the file has had.
pub fn version(connection: &Connection) -> Result<usize> {
    let version: u32 = connection.query_row("PRAGMA user_version", [], |row| row.get(0))?;
    ensure!(
        version as usize <= MIGRATIONS.len(),
        "it was written by a newer release of Pathrule (format {version}; this release reads up to {}). \
         Upgrade Pathrule; the file was not changed",
        MIGRATIONS.len()
    );
    Ok(version as usize)
}

pub fn is_current(version: usize) -> bool {
    version == MIGRATIONS.len()
}

pub fn ensure_ours(connection: &Connection) -> Result<()> {
    let sql = "SELECT user_version = 0 AND EXISTS (SELECT 1 FROM sqlite_schema) FROM pragma_user_version";
    let foreign: bool = connection.query_row(sql, [], |row| row.get(0))?;
    ensure!(!foreign, "it is another program's database; the file was not changed");
    Ok(())
}

/// Call within a write transaction: another process may have migrated since the caller looked.
pub fn migrate(connection: &Connection) -> Result<()> {
    for migration in &MIGRATIONS[version(connection)?..] {
        connection.execute_batch(migration)?;
    }
    Ok(connection.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?)
}
