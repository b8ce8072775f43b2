//! The endpoints of OAuth that programs call. The pages on which a person agrees are the console's.

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::App;
use super::request::{self, Failure, MAX_FORM_BYTES, form};
use crate::core::team::{DEVICE_GRANT, DeviceCodes, Done, Permission, Refusal, Tokens};
use crate::features::server::{Call, authorization, oauth_clients, tokens};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    client_id: String,
    device_name: Option<String>,
    grant_type: String,
    device_code: String,
    code: String,
    code_verifier: String,
    redirect_uri: Option<String>,
    resource: String,
    refresh_token: String,
    next_secret: Option<String>,
    token: String,
}

/// A failure with its message also under the name that OAuth has for it.
struct Refused(anyhow::Error);

impl From<anyhow::Error> for Refused {
    fn from(error: anyhow::Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        Failure(self.0).respond(|Refusal { code, message }| {
            let code = if code == "invalid" { "invalid_request" } else { &code };
            Json(json!({ "error": code, "error_description": message, "message": message }))
        })
    }
}

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route("/.well-known/oauth-authorization-server", get(metadata))
        .route("/oauth/device_authorization", post(start))
        .route("/oauth/register", post(register))
        .route("/oauth/token", post(token))
        .route("/oauth/revoke", post(revoke))
}

/// RFC 8414.
async fn metadata(call: Call) -> Json<Value> {
    let url = &call.server.url;
    Json(json!({
        "issuer": url,
        "authorization_endpoint": format!("{url}/oauth/authorize"),
        "device_authorization_endpoint": format!("{url}/oauth/device_authorization"),
        "registration_endpoint": format!("{url}/oauth/register"),
        "token_endpoint": format!("{url}/oauth/token"),
        "revocation_endpoint": format!("{url}/oauth/revoke"),
        "scopes_supported": Permission::WORDS,
        "grant_types_supported": ["authorization_code", DEVICE_GRANT, "refresh_token"],
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["none"],
        "revocation_endpoint_auth_methods_supported": ["none"],
        "client_id_metadata_document_supported": true,
        "authorization_response_iss_parameter_supported": true,
    }))
}

async fn start(call: Call, body: Body) -> Result<Json<DeviceCodes>, Refused> {
    let Fields { client_id, device_name, .. } = form(body).await?;
    Ok(Json(tokens::start_device(&call, &device_name.unwrap_or(client_id)).await?))
}

/// RFC 7591 lets a server replace what a client asked for, so one that wanted a secret is told that it has none.
async fn register(call: Call, body: Body) -> Result<(StatusCode, Json<Value>), Refused> {
    let mut client =
        json!(oauth_clients::register(&call, &request::bytes(body, MAX_FORM_BYTES).await?).await?);
    client["token_endpoint_auth_method"] = "none".into();
    client["grant_types"] = json!(["authorization_code", "refresh_token"]);
    client["response_types"] = json!(["code"]);
    Ok((StatusCode::CREATED, Json(client)))
}

async fn token(call: Call, body: Body) -> Result<Json<Tokens>, Refused> {
    let Fields {
        grant_type,
        client_id,
        code,
        code_verifier,
        redirect_uri,
        resource,
        device_code,
        refresh_token,
        next_secret,
        ..
    } = form(body).await?;
    authorization::ensure_resource(&call.server, &resource)?;
    Ok(Json(match grant_type.as_str() {
        "authorization_code" => {
            authorization::redeem(&call, &code, &client_id, redirect_uri.as_deref(), &code_verifier).await
        }
        "refresh_token" => {
            authorization::with_scope(
                &call,
                tokens::refresh(&call, &refresh_token, &client_id, next_secret).await?,
            )
            .await
        }
        DEVICE_GRANT => tokens::redeem_device(&call, &device_code).await,
        _ => Err(Refusal::of(
            "unsupported_grant_type",
            "the grant type is none of those in the server's metadata",
        )),
    }?))
}

async fn revoke(call: Call, body: Body) -> Result<Json<Done>, Refused> {
    tokens::revoke(&call, &form::<Fields>(body).await?.token).await?;
    Ok(Json(Done {}))
}
