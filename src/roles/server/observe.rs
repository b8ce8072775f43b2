//! What happens around every request: a deadline, safe headers, a log line and metrics.

use std::time::{Duration, Instant};

use axum::extract::{MatchedPath, Request, State};
use axum::http::header;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use serde_json::json;

use super::App;
use super::request::Failure;
use crate::core::team::Refusal;
use crate::features::server::log::log;
use crate::roles::web;

/// Enough for the largest push on a slow line.
const DEADLINE: Duration = Duration::from_secs(300);
const READINESS_PATIENCE: Duration = Duration::from_secs(2);
type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels, Counter>,
    seconds: Family<Labels, Histogram>,
    under_way: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        let (mut registry, requests, under_way) =
            (Registry::with_prefix("pathrule"), Family::default(), Gauge::default());
        let seconds: Family<Labels, Histogram> =
            Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 8)));
        registry.register("requests", "Requests answered", requests.clone());
        registry.register("request_seconds", "Time to answer", seconds.clone());
        registry.register(
            "requests_under_way",
            "Requests not yet answered, with those that wait for a change",
            under_way.clone(),
        );
        Self { registry, requests, seconds, under_way }
    }
}

/// Counts down also when the client leaves before its answer.
struct UnderWay<'a>(&'a Gauge);

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        self.0.dec();
    }
}

pub(super) async fn around(State(app): State<App>, request: Request, next: Next) -> Response {
    // The route and not the path, which can hold an invitation or an address.
    let route = request.extensions().get::<MatchedPath>().map_or("unknown", MatchedPath::as_str).to_owned();
    let (started, method, metrics) = (Instant::now(), request.method().clone(), &app.metrics);
    metrics.under_way.inc();
    let _under_way = UnderWay(&metrics.under_way);
    let timed_out = |_| Failure(Refusal::of("timeout", "the request took too long")).into_response();
    let mut response = tokio::time::timeout(DEADLINE, next.run(request)).await.unwrap_or_else(timed_out);
    web::add_safe_headers(response.headers_mut(), app.server.is_https());

    let (status, seconds) = (response.status().as_u16(), started.elapsed().as_secs_f64());
    metrics.seconds.get_or_create(&vec![("route", route.clone())]).observe(seconds);
    metrics.requests.get_or_create(&vec![("route", route.clone()), ("status", status.to_string())]).inc();
    // Probes and waits that went well would drown the rest.
    if ![200, 204].contains(&status)
        || !["/ingest", "/healthz", "/readyz", "/metrics", "/watch"]
            .iter()
            .any(|quiet| route.ends_with(quiet))
    {
        log(
            "info",
            "request",
            json!({ "method": method.as_str(), "route": route, "status": status, "ms": (seconds * 1e4).round() / 10.0 }),
        );
    }
    response
}

pub(super) async fn readiness(State(app): State<App>) -> Result<&'static str, Failure> {
    let asked = tokio::time::timeout(READINESS_PATIENCE, app.server.database.run(None, "SELECT", &[])).await;
    asked.map_err(|_| Refusal::of("unavailable", "the database does not answer"))??;
    Ok("ready\n")
}

pub(super) async fn metrics(State(app): State<App>) -> Result<impl IntoResponse, Failure> {
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &app.metrics.registry)?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}
