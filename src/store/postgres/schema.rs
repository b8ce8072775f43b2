//! Creates and upgrades the server's schema, and checks that the serving role is bound by it.

use anyhow::{Context, Result, ensure};
use postgres::{Client, Transaction};

use super::{OUTSIDE_ROLE, SERVING_ROLE};
use crate::core::knowledge::Id;

/// A released one is never edited, and its checksum holds that.
const MIGRATIONS: [&str; 10] = [
    include_str!("../../../sql/server/001_accounts.sql"),
    include_str!("../../../sql/server/002_organisations.sql"),
    include_str!("../../../sql/server/003_workspaces.sql"),
    include_str!("../../../sql/server/004_changes.sql"),
    include_str!("../../../sql/server/005_second_step.sql"),
    include_str!("../../../sql/server/006_outside.sql"),
    include_str!("../../../sql/server/007_clients.sql"),
    include_str!("../../../sql/server/008_plans.sql"),
    include_str!("../../../sql/server/009_usage.sql"),
    include_str!("../../../sql/server/010_signals.sql"),
];
pub const VERSION: usize = MIGRATIONS.len();

/// What would let the role that is connected get around the policies.
const PRIVILEGES: &str = "
    SELECT cause FROM pg_roles r, LATERAL (VALUES
      (rolsuper, 'is a superuser'),
      (rolbypassrls, 'bypasses row-level security'),
      (rolcreaterole OR rolcreatedb OR rolreplication, 'can create roles or databases, or replicate'),
      (EXISTS (SELECT FROM pg_auth_members WHERE member = r.oid), 'is a member of another role'),
      (EXISTS (SELECT FROM pg_shdepend WHERE refobjid = r.oid AND deptype = 'o'), 'owns something'),
      (has_database_privilege(r.oid, current_database(), 'CREATE, TEMP')
        OR EXISTS (SELECT FROM pg_namespace n WHERE has_schema_privilege(r.oid, n.oid, 'CREATE')), 'can create objects'),
      (EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE nspname IN ('auth', 'team') AND relkind = 'r' AND (NOT relrowsecurity OR NOT relforcerowsecurity
          OR has_table_privilege(r.oid, c.oid, 'INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER'))),
        'can reach a table that row-level security does not guard')
    ) AS checks (holds, cause) WHERE rolname IN (session_user, current_user) AND holds";

/// Takes turns with other migrations, and continues as the schema's owner.
pub(super) fn prepare(transaction: &mut Transaction) -> Result<()> {
    transaction.batch_execute("RESET ROLE; SELECT pg_advisory_xact_lock(hashtext('pathrule migrate'))")?;
    let release: i32 =
        transaction.query_one("SELECT current_setting('server_version_num')::int", &[])?.get(0);
    ensure!(release >= 140_000, "Pathrule needs Postgres 14 or newer");
    transaction
        .batch_execute(include_str!("../../../sql/server/prepare.sql"))
        .context("this needs pgcrypto, and a role that owns the database and can create roles")
}

pub(super) fn apply(transaction: &mut Transaction, through: usize) -> Result<()> {
    let applied = transaction.query("SELECT checksum FROM auth.migrations ORDER BY version", &[])?;
    ensure!(applied.len() <= VERSION, "the database is of a newer release of Pathrule; it was not changed");
    for (number, migration) in (1..).zip(&MIGRATIONS[..through]) {
        let checksum = Id::of(migration).to_string();
        if let Some(row) = applied.get(number as usize - 1) {
            ensure!(
                row.get::<_, &str>(0) == checksum,
                "migration {number} was applied with another text; nothing was changed"
            );
        } else {
            transaction.batch_execute(migration).with_context(|| format!("migration {number} failed"))?;
            transaction
                .execute("INSERT INTO auth.migrations VALUES ($1, $2)", &[&number as &i32, &checksum])?;
        }
    }
    Ok(())
}

pub(super) fn seal(transaction: &mut Transaction) -> Result<()> {
    Ok(transaction.batch_execute(include_str!("../../../sql/server/seal.sql"))?)
}

pub fn migrate(client: &mut Client) -> Result<()> {
    let mut transaction = client.transaction()?;
    prepare(&mut transaction)?;
    apply(&mut transaction, VERSION)?;
    seal(&mut transaction)?;
    Ok(transaction.commit()?)
}

pub fn has_serving_role(client: &mut Client) -> Result<bool> {
    Ok(client.query_opt("SELECT FROM pg_roles WHERE rolname = $1", &[&SERVING_ROLE])?.is_some())
}

/// Sent as a SCRAM verifier, so that no log of Postgres can have the password.
pub fn set_password(client: &mut Client, role: &'static str, password: &str) -> Result<()> {
    let verifier = postgres_protocol::password::scram_sha_256(password.as_bytes());
    Ok(client.batch_execute(&format!("ALTER ROLE {role} LOGIN PASSWORD '{verifier}'"))?)
}

/// Runs one statement as the schema's owner.
pub fn as_owner(client: &mut Client, sql: &str, parameters: super::Parameters) -> Result<Vec<postgres::Row>> {
    let mut transaction = client.transaction()?;
    become_owner(&mut transaction)?;
    let rows = transaction.query(sql, parameters)?;
    transaction.commit()?;
    Ok(rows)
}

pub(super) fn become_owner(transaction: &mut Transaction) -> Result<()> {
    transaction
        .batch_execute("SET LOCAL ROLE pathrule_owner; SELECT FROM auth.migrations")
        .context("this needs a migrated database, and the role that ran `pathrule serve migrate`")
}

/// Says whether there are accounts.
pub fn ensure_fit_to_serve(client: &mut Client, role: &str) -> Result<bool> {
    let migrate = "`pathrule serve migrate --database-url URL`";
    if let Some(row) = client.query(PRIVILEGES, &[])?.first() {
        anyhow::bail!(
            "refusing to serve under a privileged database role: it {}. Run {migrate} with this role, \
             then serve as {role}",
            row.get::<_, &str>(0)
        );
    }
    // Each of the two has functions that the other must not.
    let own: String = client.query_one("SELECT current_user::text", &[])?.get(0);
    ensure!(
        own == role || ![SERVING_ROLE, OUTSIDE_ROLE].contains(&own.as_str()),
        "this address must log in as {role}, and not as {own}"
    );
    let row = client.query_one("SELECT auth.schema_version(), auth.has_accounts()", &[]);
    let row = row.with_context(|| format!("the database is not set up for this role; run {migrate}"))?;
    let version = row.get::<_, i32>(0) as usize;
    ensure!(version <= VERSION, "the database is of a newer release of Pathrule; upgrade this server");
    ensure!(version == VERSION, "the database is of an older release; run {migrate}");
    Ok(row.get(1))
}
