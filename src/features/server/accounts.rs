//! Signing in by password or invitation, and changing an account.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Call, Handle, Query, ensure_ok, new_secret, passwords, second_step, valid};
use crate::core::team::account::*;
use crate::core::team::api::Org;
use crate::core::team::{Action, Done, Refusal, Role, names};
use crate::platform;

/// By the first word that each has. Most also name those after them.
const BROWSERS: [(&str, &str); 5] = [
    ("Edg", "Edge"),
    ("OPR/", "Opera"),
    ("Firefox/", "Firefox"),
    ("Chrome/", "Chrome"),
    ("Safari/", "Safari"),
];
const SYSTEMS: [(&str, &str); 6] = [
    ("Android", "Android"),
    ("iPhone", "iOS"),
    ("iPad", "iOS"),
    ("Mac OS", "macOS"),
    ("Windows", "Windows"),
    ("Linux", "Linux"),
];

/// Where the first step of signing in leads, with the token for the browser to keep.
pub enum Entry {
    Session(String),
    /// The token stands only for the right to give a code.
    Challenge(String),
}

/// Whom a page is for.
#[derive(Deserialize)]
pub struct Viewer {
    pub email: String,
    pub orgs: Vec<Org>,
}

/// How an account can prove itself.
#[derive(Serialize, Deserialize)]
pub struct Security {
    pub has_password: bool,
    pub is_verified: bool,
    /// The identity provider has just confirmed that it is this person.
    pub is_vouched: bool,
    pub providers: Vec<String>,
    pub has_second_step: bool,
    pub recovery_codes: usize,
}

#[derive(Deserialize)]
pub struct Invited {
    /// `None` for an invitation to found an organisation.
    pub org_name: Option<String>,
    pub email: Option<String>,
    pub role: Role,
}

impl Entry {
    pub(super) fn of(outcome: &str, token: String) -> Result<Self> {
        if outcome == "code_required" {
            Ok(Self::Challenge(token))
        } else {
            ensure_ok(outcome).map(|()| Self::Session(token))
        }
    }
}

/// Enough for a person to tell their sign-ins apart.
pub(super) fn browser_name(call: &Call) -> String {
    let find = |known: &[(&str, &'static str)]| {
        known.iter().find(|(word, _)| call.user_agent.contains(word)).map(|(_, name)| *name)
    };
    let browser = find(&BROWSERS).unwrap_or("A browser");
    find(&SYSTEMS).map_or(browser.to_owned(), |system| format!("{browser} on {system}"))
}

pub fn ensure_usable(password: &str) -> Result<()> {
    valid(passwords::ensure_usable(password))
}

async fn key(call: &Call, email: &str, password: &str) -> Result<Vec<u8>> {
    let rows = call.server.database.run(None, "SELECT auth.salt($1, $2)", &[&email, &call.source]).await?;
    passwords::key(password, rows.first().context("no salt")?.try_get(0)?).await
}

/// Gives a new salt too.
async fn new_key(call: &Call, password: &str) -> Result<(Vec<u8>, Vec<u8>)> {
    ensure_usable(password)?;
    call.throttle().await?;
    let salt = platform::random_bytes::<16>()?.to_vec();
    Ok((salt.clone(), passwords::key(password, salt).await?))
}

pub async fn ensure_reset_is_open(call: &Call, secret: &str) -> Result<()> {
    let is_open = call.server.database.value(None, "auth.is_reset($1)", &[&secret]).await?;
    if is_open {
        Ok(())
    } else {
        Err(Refusal::of("not_found", "this link is wrong, was used, or has expired; ask for a new one"))
    }
}

pub async fn reset_password(call: &Call, secret: &str, password: &str) -> Result<()> {
    let (salt, key) = new_key(call, password).await?;
    call.prove("auth.reset_password($1, $2, $3)", &[&secret, &salt, &key]).await
}

pub async fn sign_in(call: &Call, email: &str, password: &str) -> Result<Entry> {
    let (email, token) = (valid(names::email(email))?, new_secret("prw_")?);
    let (key, sql) = (key(call, &email, password).await?, "auth.sign_in($1, $2, $3, $4, $5)");
    let outcome: String = call
        .server
        .database
        .value(None, sql, &[&email, &key, &call.source, &browser_name(call), &token])
        .await?;
    Entry::of(&outcome, token)
}

/// `None` if nobody is signed in.
pub async fn viewer(call: &Call) -> Result<Option<Viewer>> {
    let sql = format!(
        "(SELECT json_build_object('email', email, 'orgs', ARRAY(SELECT to_json(o) FROM ({}) o)) FROM team.users WHERE id = (SELECT auth.uid()))",
        Org::SQL
    );
    match call.value(&sql, &[]).await {
        Err(error) if Refusal::is(&error, "unauthenticated") => Ok(None),
        viewer => viewer,
    }
}

pub async fn security(call: &Call) -> Result<Security> {
    call.value("auth.security()", &[]).await
}

/// Without a password, the identity provider must have vouched for the caller.
pub async fn grant(call: &Call, action: Action, password: Option<&str>, code: &str) -> Result<String> {
    let key = match password {
        Some(password) => Some(key(call, &WhoAmI {}.handle(call).await?.email, password).await?),
        None => None,
    };
    let (grant, code, sql) =
        (new_secret("prg_")?, second_step::plain(code), "auth.reauthenticate($1, $2, $3, $4, $5)");
    let outcome: String = call.value(sql, &[&key, &code, &call.source, &action.as_str(), &grant]).await?;
    if outcome == "wrong_password" {
        return Err(Refusal::of(&outcome, "the password is wrong"));
    }
    ensure_ok(&outcome).map(|()| grant)
}

pub async fn invitation(call: &Call, secret: &str) -> Result<Invited> {
    let found: Option<Invited> =
        call.server.database.value(None, "(SELECT i FROM auth.invitation($1) i)", &[&secret]).await?;
    found.ok_or_else(|| {
        Refusal::of(
            "not_found",
            "this invitation was used, was taken back, or has expired; if you have used it, sign in",
        )
    })
}

/// After a challenge the invitation is still open, for `join`.
pub async fn accept_invitation(
    call: &Call,
    secret: &str,
    email: &str,
    password: &str,
    org: &str,
) -> Result<Entry> {
    let (email, org, token) = (valid(names::email(email))?, valid(names::name(org))?, new_secret("prw_")?);
    ensure_usable(password)?;
    let (key, browser, sql) = (
        key(call, &email, password).await?,
        browser_name(call),
        "auth.accept_invitation($1, $2, $3, $4, $5, $6, $7)",
    );
    let outcome: String = call
        .server
        .database
        .value(None, sql, &[&secret, &email, &key, &org, &call.source, &browser, &token])
        .await?;
    Entry::of(&outcome, token)
}

/// For someone who is signed in. Gives the organisation's id.
pub async fn join(call: &Call, secret: &str, org: &str) -> Result<String> {
    call.value("team.join_org($1, $2)", &[&secret, &valid(names::name(org))?]).await
}

impl Handle for WhoAmI {
    async fn handle(self, call: &Call) -> Result<Account> {
        let account: Option<_> =
            call.value("(SELECT u FROM team.users u WHERE id = (SELECT auth.uid()))", &[]).await?;
        account.ok_or_else(|| Refusal::of("forbidden", "a CI token can only read its workspace"))
    }
}

impl Handle for SignOut {
    async fn handle(self, call: &Call) -> Result<Done> {
        call.perform("auth.sign_out()", &[]).await
    }
}

impl Handle for Reauthenticate {
    async fn handle(self, call: &Call) -> Result<Grant> {
        Ok(Grant { grant: grant(call, self.action, Some(&self.password), &self.code).await? })
    }
}

impl Query for Session {
    const SQL: &str = "SELECT s.*, w.name AS workspace FROM auth.own_sessions() s LEFT JOIN team.workspaces w ON w.id = workspace_id \
                       ORDER BY s.created_at DESC, s.id";
}

impl Handle for RevokeSession {
    async fn handle(self, call: &Call) -> Result<Done> {
        call.perform("auth.revoke_session($1)", &[&call.id(0)]).await
    }
}

impl Handle for ChangePassword {
    async fn handle(self, call: &Call) -> Result<Done> {
        let (salt, key) = new_key(call, &self.password).await?;
        call.perform("auth.change_password($1, $2, $3)", &[&call.grant, &salt, &key]).await
    }
}

impl Handle for DeleteAccount {
    async fn handle(self, call: &Call) -> Result<Done> {
        call.perform("auth.delete_account($1)", &[&call.grant]).await
    }
}
