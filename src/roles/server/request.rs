//! Turns a request into a `Call` and its input, and a failure into a response.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use anyhow::Result;
use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::{ConnectInfo, FromRequestParts, RawPathParams};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;

use super::App;
use crate::core::team::{GRANT_HEADER, Refusal};
use crate::core::text::summary;
use crate::features::server::{Call, log};

pub const MAX_FORM_BYTES: usize = 16 << 10;
/// Each error code, and its status. Any other, such as those of OAuth, is a 400.
pub const STATUSES: [(&str, u16); 19] = [
    ("invalid", 400),
    ("unauthenticated", 401),
    ("wrong_password", 403),
    ("code_required", 403),
    ("wrong_code", 403),
    ("reauthentication_required", 403),
    ("forbidden", 403),
    ("over_limit", 403),
    ("not_found", 404),
    ("method_not_allowed", 405),
    ("timeout", 408),
    ("conflict", 409),
    ("restored", 409),
    ("too_large", 413),
    ("rate_limited", 429),
    ("over_quota", 429),
    ("internal", 500),
    ("model_failed", 502),
    ("unavailable", 503),
];

pub struct Failure(pub anyhow::Error);

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl Failure {
    /// `body` is given only what may leave the server.
    pub fn respond<T: IntoResponse>(self, body: impl FnOnce(Refusal) -> T) -> Response {
        let refusal = log::public(self.0);
        let status =
            STATUSES.iter().find(|(code, _)| *code == refusal.code).map_or(400, |(_, status)| *status);
        let mut response =
            (StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST), body(refusal)).into_response();
        let hint = match status {
            401 => Some((header::WWW_AUTHENTICATE, "Bearer")),
            429 => Some((header::RETRY_AFTER, "900")),
            503 => Some((header::RETRY_AFTER, "2")),
            _ => None,
        };
        response.headers_mut().extend(hint.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        self.respond(Json)
    }
}

pub fn header<'a>(parts: &'a Parts, name: &str) -> &'a str {
    parts.headers.get_all(name).iter().next_back().and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// Its token is the bearer token. A cookie counts only where a page puts it in.
impl FromRequestParts<App> for Call {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Failure> {
        let ids = RawPathParams::from_request_parts(parts, app).await.map_err(invalid)?;
        let bearer = header(parts, "authorization")
            .split_once(' ')
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        // The last entry is the one that our own proxy added.
        let forwarded = header(parts, "x-forwarded-for").rsplit(',').next().filter(|_| app.is_behind_proxy);
        let peer = parts.extensions.get::<ConnectInfo<SocketAddr>>().map(|peer| peer.ip());
        let source = match forwarded
            .and_then(|ip| ip.trim().parse().ok())
            .or(peer)
            .map(|ip: IpAddr| ip.to_canonical())
        {
            // One subscriber has a whole /64.
            Some(IpAddr::V6(ip)) => Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).to_string(),
            other => other.map(|ip| ip.to_string()).unwrap_or_default(),
        };
        Ok(Self {
            server: Arc::clone(&app.server),
            token: bearer.map_or("", |(_, token)| token.trim()).to_owned(),
            audience: String::new(),
            user_agent: header(parts, "user-agent").to_owned(),
            grant: header(parts, GRANT_HEADER).to_owned(),
            source,
            ids: ids.iter().map(|(_, id)| id.to_owned()).collect(),
        })
    }
}

pub fn invalid(cause: impl std::fmt::Display) -> anyhow::Error {
    Refusal::of("invalid", summary(&cause.to_string(), 300))
}

pub async fn bytes(body: Body, limit: usize) -> Result<Bytes> {
    let too_large =
        |_| Refusal::of("too_large", format!("the body is cut short, or is over {} KiB", limit >> 10));
    axum::body::to_bytes(body, limit).await.map_err(too_large)
}

pub async fn form<T: DeserializeOwned>(body: Body) -> Result<T> {
    serde_urlencoded::from_bytes(&bytes(body, MAX_FORM_BYTES).await?).map_err(invalid)
}
