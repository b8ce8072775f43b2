//! The device flow (RFC 8628) and the refreshing of tokens (RFC 6749).

use axum::body::Body;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::App;
use super::request::{Failure, form};
use crate::core::team::{DEVICE_GRANT, DeviceCodes, Refusal, Tokens};
use crate::features::server::{Call, accounts};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    client_id: String,
    device_name: Option<String>,
    grant_type: String,
    device_code: String,
    refresh_token: String,
    next_secret: Option<String>,
}

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route("/.well-known/oauth-authorization-server", get(metadata))
        .route("/oauth/device_authorization", post(start))
        .route("/oauth/token", post(token))
}

async fn metadata(call: Call) -> Json<Value> {
    let url = &call.server.url;
    Json(json!({
        "issuer": url,
        "device_authorization_endpoint": format!("{url}/oauth/device_authorization"),
        "token_endpoint": format!("{url}/oauth/token"),
        "grant_types_supported": [DEVICE_GRANT, "refresh_token"],
        "response_types_supported": [],
        "token_endpoint_auth_methods_supported": ["none"],
    }))
}

async fn start(call: Call, body: Body) -> Result<Json<DeviceCodes>, Failure> {
    let Fields { client_id, device_name, .. } = form(body).await?;
    Ok(Json(accounts::start_device(&call, &device_name.unwrap_or(client_id)).await?))
}

async fn token(call: Call, body: Body) -> Result<Json<Tokens>, Failure> {
    let fields: Fields = form(body).await?;
    Ok(Json(match fields.grant_type.as_str() {
        DEVICE_GRANT => accounts::redeem_device(&call, &fields.device_code).await,
        "refresh_token" => accounts::refresh(&call, &fields.refresh_token, fields.next_secret).await,
        _ => Err(Refusal::of(
            "unsupported_grant_type",
            "the grant type is neither a device code nor a refresh token",
        )),
    }?))
}
