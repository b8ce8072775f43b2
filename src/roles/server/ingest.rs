//! `/ingest`, where apps report. A key can only write, so a page of any site may send one.

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderName, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::post;

use super::App;
use super::request::{self, Failure, invalid};
use crate::features::server::{Call, signals};

const MAX_BYTES: usize = 512 << 10;
const OPEN: [(HeaderName, &str); 4] = [
    (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
    (header::ACCESS_CONTROL_ALLOW_HEADERS, "authorization, content-type"),
    (header::ACCESS_CONTROL_EXPOSE_HEADERS, "retry-after"),
    (header::ACCESS_CONTROL_MAX_AGE, "86400"),
];

pub(super) fn routes() -> Router<App> {
    Router::new().route("/ingest", post(take).options(|| async { (OPEN, StatusCode::NO_CONTENT) }))
}

async fn take(call: Call, body: Body) -> impl IntoResponse {
    let taken = async {
        signals::ingest(
            &call,
            serde_json::from_slice(&request::bytes(body, MAX_BYTES).await?).map_err(invalid)?,
        )
        .await
    };
    (OPEN, taken.await.map(|()| StatusCode::NO_CONTENT).map_err(Failure))
}
