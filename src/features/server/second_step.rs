//! Two-step sign-in by an authenticator app (RFC 6238) or a recovery code. Postgres checks the codes.

use anyhow::{Context, Result};
use data_encoding::BASE32_NOPAD;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Call, ensure_ok, new_secret};
use crate::platform;

const RECOVERY_CODES: usize = 10;

/// A secret that waits for its first code.
pub struct Enrolment {
    /// For typing into an app.
    pub key: String,
    /// For a QR code.
    pub uri: String,
}

/// People type codes in groups, and in either case.
pub(super) fn plain(typed: &str) -> String {
    typed.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

fn grouped(text: &str, separator: &str) -> String {
    text.as_bytes().chunks(4).map(String::from_utf8_lossy).collect::<Vec<_>>().join(separator)
}

/// As they are shown, and as they are checked. With 80 bits each, a fast hash is enough to store them.
fn recovery_codes() -> Result<(Vec<String>, Vec<String>)> {
    let code = |_| {
        Ok(plain(&BASE32_NOPAD.encode(&platform::random_bytes::<10>()?)))
            .map(|code| (grouped(&code, "-"), code))
    };
    (0..RECOVERY_CODES).map(code).collect()
}

/// Gives the browser's token.
pub async fn answer(call: &Call, challenge: &str, code: &str) -> Result<String> {
    let token = new_secret("prw_")?;
    call.prove("auth.answer_challenge($1, $2, $3)", &[&challenge, &plain(code), &token]).await.map(|()| token)
}

pub async fn begin(call: &Call) -> Result<()> {
    call.perform("auth.begin_enrolment($1, $2)", &[&call.grant, &platform::random_bytes::<20>()?.to_vec()])
        .await
        .map(drop)
}

pub async fn enrolment(call: &Call, email: &str) -> Result<Option<Enrolment>> {
    let rows = call.server.database.run(Some(call.pass()), "SELECT auth.enrolment()", &[]).await?;
    let secret: Option<&[u8]> = rows.first().context("no row")?.try_get(0)?;
    Ok(secret.map(|secret| BASE32_NOPAD.encode(secret)).map(|key| Enrolment {
        uri: format!(
            "otpauth://totp/Pathrule:{}?secret={key}&issuer=Pathrule",
            utf8_percent_encode(email, NON_ALPHANUMERIC)
        ),
        key: grouped(&key, " "),
    }))
}

/// Gives the recovery codes.
pub async fn finish(call: &Call, code: &str) -> Result<Vec<String>> {
    let (shown, checked) = recovery_codes()?;
    ensure_ok(&call.value::<String>("auth.finish_enrolment($1, $2)", &[&plain(code), &checked]).await?)
        .map(|()| shown)
}

pub async fn renew_recovery_codes(call: &Call) -> Result<Vec<String>> {
    let (shown, checked) = recovery_codes()?;
    call.perform("auth.renew_recovery_codes($1, $2)", &[&call.grant, &checked]).await.map(|_| shown)
}

pub async fn turn_off(call: &Call) -> Result<()> {
    call.perform("auth.remove_authenticator($1)", &[&call.grant]).await.map(drop)
}
