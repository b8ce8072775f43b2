//! The way to the identity provider and back.

use anyhow::Result;
use axum::response::{IntoResponse, Response};
use data_encoding::BASE64URL_NOPAD;

use super::visit::{ATTEMPT, Visit, local};
use super::{Answer, Sorry, go};
use crate::core::team::Refusal;
use crate::features::server::oidc::{self, Attempt};

pub async fn start(visit: Visit) -> Answer {
    let (attempt, page) = oidc::start(&visit.call, visit.has("confirms"), visit.next().to_owned()).await?;
    let kept = serde_json::to_vec(&attempt).map_err(anyhow::Error::from)?;
    Ok(visit.set(&ATTEMPT, &BASE64URL_NOPAD.encode(&kept), go(&page)))
}

pub async fn callback(visit: Visit) -> Response {
    visit.set(&ATTEMPT, "", finish(&visit).await.map_err(Sorry).into_response())
}

async fn finish(visit: &Visit) -> Result<Response> {
    let kept = BASE64URL_NOPAD.decode(visit.cookie(&ATTEMPT).as_bytes()).unwrap_or_default();
    let stale = |_| {
        Refusal::of("invalid", "this sign-in took too long, or was started in another browser; start again")
    };
    let attempt: Attempt = serde_json::from_slice(&kept).map_err(stale)?;
    // The provider's own words are not shown, since anyone can write a link that has some.
    let is_foreign = visit.has("iss")
        && visit.call.server.provider.as_ref().is_none_or(|own| own.issuer() != visit.field("iss"));
    if is_foreign || visit.has("error") {
        return Err(Refusal::of("forbidden", "the identity provider did not sign you in"));
    }
    let invitation = attempt.next.strip_prefix("/join/").unwrap_or_default();
    let entry =
        oidc::finish(&visit.call, &attempt, (visit.field("state"), visit.field("code")), invitation).await?;
    Ok(entry.map_or_else(|| go(local(&attempt.next)), |entry| visit.enter(entry, &attempt.next)))
}
