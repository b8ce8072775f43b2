//! Signing in, by password, invitation or device code, and changing an account.

use anyhow::{Context, Result};
use serde::Deserialize;

use super::{Call, Handle, new_secret, passwords, valid};
use crate::core::team::api::{
    Account, ChangePassword, DeleteAccount, Grant, Reauthenticate, SignOut, WhoAmI,
};
use crate::core::team::{DeviceCodes, Done, Refusal, Role, Tokens, names};
use crate::platform;
use crate::store::postgres::Parameters;

/// No vowels, so no word, and nothing that looks like a digit (RFC 8628, section 6.1).
const CODE_LETTERS: &[u8] = b"BCDFGHJKLMNPQRSTVWXZ";
const CODE_SECONDS: u64 = 600;
const TOKEN_SECONDS: u64 = 900;

#[derive(Deserialize)]
pub struct Invited {
    /// Both are `None` for an invitation to found an organisation.
    pub org_name: Option<String>,
    pub email: Option<String>,
    pub role: Role,
}

fn ensure_ok(outcome: &str) -> Result<()> {
    let message = match outcome {
        "ok" => return Ok(()),
        "rate_limited" => "too many attempts; wait 15 minutes",
        "wrong_password" => "the email address or the password is wrong",
        "not_found" => "that code or link is wrong, was used, or has expired",
        "authorization_pending" | "slow_down" => "the sign-in is not approved yet",
        "access_denied" => "the sign-in was denied",
        "expired_token" => "the code has expired",
        _ => "the sign-in has ended",
    };
    Err(Refusal::of(outcome, message))
}

/// Calls a function that is given a proof in place of a token.
async fn prove(call: &Call, function: &str, parameters: Parameters<'_>) -> Result<()> {
    ensure_ok(&call.server.database.value::<String>(None, function, parameters).await?)
}

async fn key(call: &Call, email: &str, password: &str) -> Result<Vec<u8>> {
    let rows = call.server.database.run(None, "SELECT auth.salt($1, $2)", &[&email, &call.source]).await?;
    passwords::key(password, rows.first().context("no salt")?.try_get(0)?).await
}

/// Gives a new salt too.
async fn new_key(call: &Call, password: &str) -> Result<(Vec<u8>, Vec<u8>)> {
    valid(passwords::ensure_usable(password))?;
    // Only to count the hash that follows.
    call.server.database.run(None, "SELECT auth.salt('', $1)", &[&call.source]).await?;
    let salt = platform::random_bytes::<16>()?.to_vec();
    Ok((salt.clone(), passwords::key(password, salt).await?))
}

pub async fn reset_password(call: &Call, secret: &str, password: &str) -> Result<()> {
    let (salt, key) = new_key(call, password).await?;
    prove(call, "auth.reset_password($1, $2, $3)", &[&secret, &salt, &key]).await
}

/// Gives the browser's token.
pub async fn sign_in(call: &Call, email: &str, password: &str) -> Result<String> {
    let (email, token) = (valid(names::email(email))?, new_secret("prw_")?);
    let key = key(call, &email, password).await?;
    prove(call, "auth.sign_in($1, $2, $3, $4)", &[&email, &key, &call.source, &token]).await?;
    Ok(token)
}

pub async fn invitation(call: &Call, secret: &str) -> Result<Invited> {
    let found: Option<Invited> =
        call.server.database.value(None, "(SELECT i FROM auth.invitation($1) i)", &[&secret]).await?;
    found.ok_or_else(|| Refusal::of("not_found", "this invitation was used, was taken back, or has expired"))
}

/// Gives the browser's token.
pub async fn accept_invitation(
    call: &Call,
    secret: &str,
    email: &str,
    password: &str,
    org: &str,
) -> Result<String> {
    let (email, org, token) = (valid(names::email(email))?, valid(names::name(org))?, new_secret("prw_")?);
    valid(passwords::ensure_usable(password))?;
    let key = key(call, &email, password).await?;
    prove(
        call,
        "auth.accept_invitation($1, $2, $3, $4, $5, $6)",
        &[&secret, &email, &key, &org, &call.source, &token],
    )
    .await?;
    Ok(token)
}

pub async fn start_device(call: &Call, name: &str) -> Result<DeviceCodes> {
    let letter = |pair: &[u8]| {
        CODE_LETTERS[usize::from(u16::from_le_bytes([pair[0], pair[1]])) % CODE_LETTERS.len()] as char
    };
    let (code, device_code): (String, _) =
        (platform::random_bytes::<16>()?.chunks(2).map(letter).collect(), new_secret("prd_")?);
    prove(
        call,
        "auth.start_device($1, $2, $3, $4)",
        &[&device_code, &code, &names::label(name, 100), &call.source],
    )
    .await?;
    let (user_code, verification_uri) =
        (format!("{}-{}", &code[..4], &code[4..]), format!("{}/device", call.server.url));
    Ok(DeviceCodes {
        verification_uri_complete: format!("{verification_uri}?user_code={user_code}"),
        device_code,
        user_code,
        verification_uri,
        expires_in: CODE_SECONDS,
        interval: 1,
    })
}

/// Gives the name that the device gave itself. Without a decision, it only looks.
pub async fn decide_device(call: &Call, typed: &str, approves: Option<bool>) -> Result<String> {
    let code = typed.to_uppercase().replace(|c: char| !c.is_ascii_alphabetic(), "");
    let sql = "(SELECT ARRAY[outcome, coalesce(device, '')] FROM auth.decide_device($1, $2))";
    let [outcome, device]: [String; 2] = call.value(sql, &[&code, &approves]).await?;
    ensure_ok(&outcome).map(|()| device)
}

fn tokens(family: &str, rotating: &str) -> Result<Tokens> {
    let (access_token, refresh_token) = (new_secret("pra_")?, format!("{family}.{rotating}"));
    Ok(Tokens { access_token, refresh_token, token_type: "Bearer".to_owned(), expires_in: TOKEN_SECONDS })
}

pub async fn redeem_device(call: &Call, device_code: &str) -> Result<Tokens> {
    let (family, next) = (new_secret("prr_")?, new_secret("")?);
    let tokens = tokens(&family, &next)?;
    prove(call, "auth.redeem_device($1, $2, $3, $4)", &[&device_code, &family, &next, &tokens.access_token])
        .await?;
    Ok(tokens)
}

/// A client that chooses `next` itself can repeat the request at any time, if the reply is lost.
pub async fn refresh(call: &Call, refresh_token: &str, next: Option<String>) -> Result<Tokens> {
    let (family, given) = refresh_token.split_once('.').unwrap_or_default();
    let next = next.filter(|next| next.len() == 64 && next != given).map_or_else(|| new_secret(""), Ok)?;
    let tokens = tokens(family, &next)?;
    prove(call, "auth.refresh($1, $2, $3, $4)", &[&family, &given, &next, &tokens.access_token]).await?;
    Ok(tokens)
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
        let key = key(call, &WhoAmI {}.handle(call).await?.email, &self.password).await?;
        let (grant, action) = (new_secret("prg_")?, self.action.as_str());
        let outcome: String =
            call.value("auth.reauthenticate($1, $2, $3, $4)", &[&key, &call.source, &action, &grant]).await?;
        if outcome == "wrong_password" {
            return Err(Refusal::of(&outcome, "the password is wrong"));
        }
        ensure_ok(&outcome).map(|()| Grant { grant })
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
