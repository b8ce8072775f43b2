//! The tokens of devices and clients: the device flow, renewing, and revoking.

use anyhow::Result;

use super::{Call, ensure_ok, new_secret};
use crate::core::team::{DeviceCodes, Tokens, names};
use crate::platform;

/// No vowels, so no word, and nothing that looks like a digit (RFC 8628, section 6.1).
const CODE_LETTERS: &[u8] = b"BCDFGHJKLMNPQRSTVWXZ";
const CODE_SECONDS: u64 = 600;
const TOKEN_SECONDS: u64 = 900;

pub async fn start_device(call: &Call, name: &str) -> Result<DeviceCodes> {
    let letter = |pair: &[u8]| {
        CODE_LETTERS[usize::from(u16::from_le_bytes([pair[0], pair[1]])) % CODE_LETTERS.len()] as char
    };
    let (code, device_code): (String, _) =
        (platform::random_bytes::<16>()?.chunks(2).map(letter).collect(), new_secret("prd_")?);
    call.prove(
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

pub(super) fn tokens(family: &str, rotating: &str) -> Result<Tokens> {
    let (access_token, refresh_token) = (new_secret("pra_")?, format!("{family}.{rotating}"));
    Ok(Tokens {
        access_token,
        refresh_token,
        token_type: "Bearer".to_owned(),
        expires_in: TOKEN_SECONDS,
        scope: None,
    })
}

pub async fn redeem_device(call: &Call, device_code: &str) -> Result<Tokens> {
    let (family, next) = (new_secret("prr_")?, new_secret("")?);
    let tokens = tokens(&family, &next)?;
    call.prove("auth.redeem_device($1, $2, $3, $4)", &[&device_code, &family, &next, &tokens.access_token])
        .await?;
    Ok(tokens)
}

/// A client that chooses `next` itself can repeat the request at any time, if the reply is lost.
pub async fn refresh(
    call: &Call,
    refresh_token: &str,
    client_id: &str,
    next: Option<String>,
) -> Result<Tokens> {
    let (family, given) = refresh_token.split_once('.').unwrap_or_default();
    let next = next.filter(|next| next.len() == 64 && next != given).map_or_else(|| new_secret(""), Ok)?;
    let tokens = tokens(family, &next)?;
    call.prove(
        "auth.refresh($1, $2, $3, $4, $5)",
        &[&family, &given, &client_id, &next, &tokens.access_token],
    )
    .await?;
    Ok(tokens)
}

/// Either token of a sign-in ends it. One that is not known is no error (RFC 7009).
pub async fn revoke(call: &Call, token: &str) -> Result<()> {
    let lasting = token.split('.').next().unwrap_or_default();
    call.server.database.run(None, "SELECT auth.revoke_token($1)", &[&lasting]).await.map(drop)
}
