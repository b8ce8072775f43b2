//! All rows as text, in Postgres's COPY format. It needs no `pg_dump` of the right version, and loads
//! into any later release of Pathrule or of Postgres.

use std::io::{self, BufRead, Write};

use anyhow::{Context, Result, bail, ensure};
use postgres::{Client, IsolationLevel, Transaction};

use super::schema;

const HEADER: &str = "-- Pathrule backup, schema ";
const END_OF_TABLE: &str = "\\.\n";

fn tables(transaction: &mut Transaction) -> Result<Vec<String>> {
    let sql = "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r' AND relname <> 'migrations' \
               AND relnamespace IN ('auth'::regnamespace, 'team'::regnamespace) ORDER BY 1";
    Ok(transaction.query(sql, &[])?.iter().map(|row| row.get(0)).collect())
}

/// One snapshot, taken while the server goes on.
pub fn write(client: &mut Client, out: &mut impl Write) -> Result<()> {
    let mut transaction =
        client.build_transaction().isolation_level(IsolationLevel::RepeatableRead).start()?;
    schema::become_owner(&mut transaction)?;
    transaction.batch_execute("SET LOCAL search_path = pg_catalog; SET LOCAL DateStyle = ISO")?;
    writeln!(
        out,
        "{HEADER}{}",
        transaction.query_one("SELECT auth.schema_version()", &[])?.get::<_, i32>(0)
    )?;
    for table in tables(&mut transaction)? {
        writeln!(out, "COPY {table} FROM stdin;")?;
        io::copy(&mut transaction.copy_out(&format!("COPY {table} TO stdout"))?, out)?;
        out.write_all(END_OF_TABLE.as_bytes())?;
    }
    Ok(())
}

/// Replaces all that the database has, or on an error nothing.
pub fn load(client: &mut Client, mut input: impl BufRead, replaces: bool) -> Result<()> {
    let mut next_line = |line: &mut String| {
        line.clear();
        input.read_line(line).map(|size| size > 0).context("the backup is damaged")
    };
    let mut line = String::new();
    next_line(&mut line)?;
    let version = line.strip_prefix(HEADER).and_then(|number| number.trim().parse().ok());
    let version: usize = version.context("it is not a backup of a Pathrule server")?;
    ensure!(version <= schema::VERSION, "the backup is of a newer release of Pathrule");

    let mut transaction = client.transaction()?;
    schema::prepare(&mut transaction)?;
    schema::apply(&mut transaction, schema::VERSION)?;
    let is_used: bool = transaction.query_one("SELECT auth.has_accounts()", &[])?.get(0);
    ensure!(replaces || !is_used, "the database has accounts; add --replace to replace all that is in it");
    transaction.batch_execute("DROP SCHEMA auth, team CASCADE")?;
    schema::prepare(&mut transaction)?;
    schema::apply(&mut transaction, version)?;

    // Without foreign keys the order of the tables does not matter. Adding them again checks every row.
    transaction.batch_execute("SET LOCAL search_path = pg_catalog; DELETE FROM auth.server")?;
    let sql = "SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname), \
               format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid)) \
               FROM pg_constraint WHERE contype = 'f' AND connamespace IN ('auth'::regnamespace, 'team'::regnamespace)";
    let (keys, tables) = (transaction.query(sql, &[])?, tables(&mut transaction)?);
    keys.iter().try_for_each(|key| transaction.batch_execute(key.get(0)))?;
    // What the triggers derive is in the backup too.
    let switch_triggers = |transaction: &mut Transaction, word: &str| {
        tables.iter().try_for_each(|table| {
            transaction.batch_execute(&format!("ALTER TABLE {table} {word} TRIGGER USER"))
        })
    };
    switch_triggers(&mut transaction, "DISABLE")?;
    while next_line(&mut line)? {
        let Some(table) = tables.iter().find(|table| line == format!("COPY {table} FROM stdin;\n")) else {
            bail!("the backup has something other than Pathrule's tables");
        };
        let mut rows = transaction.copy_in(&format!("COPY {table} FROM stdin"))?;
        loop {
            ensure!(next_line(&mut line)?, "the backup is cut short");
            if line == END_OF_TABLE {
                break;
            }
            rows.write_all(line.as_bytes())?;
        }
        rows.finish()?;
    }
    switch_triggers(&mut transaction, "ENABLE")?;
    keys.iter().try_for_each(|key| transaction.batch_execute(key.get(1)))?;
    schema::apply(&mut transaction, schema::VERSION)?;
    transaction.batch_execute(include_str!("../../../sql/server/restored.sql"))?;
    schema::seal(&mut transaction)?;
    Ok(transaction.commit()?)
}
