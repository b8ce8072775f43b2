//! `/mcp`: Streamable HTTP without sessions, so that any server can answer any request.

use std::sync::Arc;

use anyhow::Result;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Json, Router};
use rmcp::model::JsonObject;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::{Value, json};

use super::App;
use super::request::{self, Failure};
use crate::core::knowledge::record::MAX_LINE_BYTES;
use crate::core::team::{Permission, Refusal};
use crate::features::server::Call;
use crate::features::server::remote_mcp::{self, Connection};
use crate::roles::mcp::handler::{Handler, Tools};

const METADATA: &str = "/.well-known/oauth-protected-resource";

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route("/mcp", any(answer))
        .route(METADATA, get(metadata))
        .route(&format!("{METADATA}/mcp"), get(metadata))
}

/// RFC 9728.
async fn metadata(call: Call) -> Json<Value> {
    Json(json!({
        "resource": call.server.mcp_url(),
        "resource_name": "Pathrule",
        "authorization_servers": [call.server.url],
        "scopes_supported": Permission::WORDS,
        "bearer_methods_supported": ["header"],
    }))
}

impl Tools for Arc<Connection> {
    const CWD: &str = "The workspace: its name, its git remote, or the folder of your checkout";

    fn permissions(&self) -> &[Permission] {
        &self.grant.scopes
    }

    async fn run(&self, name: String, arguments: JsonObject, _: Option<String>) -> Option<Result<String>> {
        Arc::clone(self).run(name, arguments).await
    }
}

/// Tells the client where to get a token, and what to ask for (RFC 6750).
fn challenge(call: &Call, status: StatusCode, refusal: Refusal, scopes: &[Permission]) -> Response {
    let error = if call.token.is_empty() { String::new() } else { format!("error=\"{}\", ", refusal.code) };
    let (url, scope) = (&call.server.url, Permission::spaced(scopes));
    let value = format!("Bearer {error}resource_metadata=\"{url}{METADATA}/mcp\", scope=\"{scope}\"");
    (status, [(header::WWW_AUTHENTICATE, value)], Json(refusal)).into_response()
}

async fn answer(call: Call, request: Request) -> Result<Response, Failure> {
    let (parts, body) = request.into_parts();
    if !["", &call.server.url].contains(&request::header(&parts, "origin")) {
        return Err(Refusal::of("forbidden", "a page of another site cannot call this").into());
    }
    let connection = match remote_mcp::connect(call.clone()).await {
        Err(error) if Refusal::is(&error, "unauthenticated") => {
            let message = "this needs a token that was issued for the MCP endpoint, and has not expired or been revoked".to_owned();
            return Ok(challenge(
                &call,
                StatusCode::UNAUTHORIZED,
                Refusal { code: "invalid_token".to_owned(), message },
                &Permission::ALL,
            ));
        }
        connection => Arc::new(connection?),
    };
    let bytes = request::bytes(body, MAX_LINE_BYTES).await?;
    // The protocol has a status of its own for this, which a tool's result cannot set.
    let message: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let tool = message["params"]["name"].as_str().filter(|_| message["method"] == "tools/call");
    if let Some((refusal, wanted)) = tool.and_then(|tool| connection.shortfall(tool)) {
        return Ok(challenge(&call, StatusCode::FORBIDDEN, refusal, &wanted));
    }
    // The check of hosts is for servers that take calls without a token.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_max_request_body_bytes(MAX_LINE_BYTES);
    let config = config.with_legacy_session_mode(false).with_json_response(true);
    let service = StreamableHttpService::new(
        move || Ok(Handler(Arc::clone(&connection))),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    Ok(service.handle(Request::from_parts(parts, Body::from(bytes))).await.into_response())
}
