//! What only the operator can do, with the database's own role: links that open accounts, and the logins.

use anyhow::{Result, ensure};
use postgres::Client;

use super::new_secret;
use crate::core::team::names;
use crate::store::postgres::schema::{self, as_owner};
use crate::store::postgres::{OUTSIDE_ROLE, SERVING_ROLE};

pub fn founding_link(client: &mut Client, url: &str) -> Result<String> {
    let secret = new_secret("")?;
    as_owner(client, "INSERT INTO auth.foundings VALUES (auth.hash($1))", &[&secret])?;
    Ok(format!("{url}/join/{secret}"))
}

/// `None` once there is an account. Only the latest such link works.
pub fn first_link(client: &mut Client, url: impl FnOnce() -> String) -> Result<Option<String>> {
    if as_owner(client, "SELECT FROM team.users LIMIT 1", &[])?.is_empty() {
        as_owner(client, "DELETE FROM auth.foundings", &[])?;
        return founding_link(client, &url()).map(Some);
    }
    Ok(None)
}

/// It voids the account's earlier links.
pub fn reset_link(client: &mut Client, url: &str, email: &str, removes_second_step: bool) -> Result<String> {
    let (email, secret) = (names::email(email)?, new_secret("")?);
    let sql = "WITH me AS (SELECT id FROM team.users WHERE email = $1), \
               earlier AS (DELETE FROM auth.resets USING me WHERE user_id = id), \
               second_step AS (DELETE FROM auth.authenticators USING me WHERE user_id = id AND $3) \
               INSERT INTO auth.resets SELECT id, auth.hash($2) FROM me RETURNING 1";
    ensure!(
        !as_owner(client, sql, &[&email, &secret, &removes_second_step])?.is_empty(),
        "{email} has no account"
    );
    Ok(format!("{url}/reset/{secret}"))
}

/// Runs `change`, which may create the roles, and gives the serving role's password if it had to make one.
pub fn with_passwords(
    client: &mut Client,
    sets_passwords: bool,
    change: impl FnOnce(&mut Client) -> Result<()>,
) -> Result<Option<String>> {
    let is_new = !schema::has_serving_role(client)?;
    change(client)?;
    let [serving, outside] = ["PATHRULE_APP_PASSWORD", "PATHRULE_OUTSIDE_PASSWORD"].map(|variable| {
        std::env::var(variable).ok().filter(|password| sets_passwords && !password.is_empty())
    });
    let made = (sets_passwords && is_new && serving.is_none()).then(|| new_secret("")).transpose()?;
    for (role, password) in [(SERVING_ROLE, serving.or(made.clone())), (OUTSIDE_ROLE, outside)] {
        password.map(|password| schema::set_password(client, role, &password)).transpose()?;
    }
    Ok(made)
}
