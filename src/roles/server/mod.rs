//! `pathrule serve`: HTTP in front of the server's use cases.
//!
//! Invariants: it keeps no state that another server on the same database would need; it logs no
//! token, password, address or content.

mod api;
mod console;
mod ingest;
mod mcp;
mod oauth;
mod observe;
pub mod openapi;
mod request;

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::http::request::Parts;
use axum::response::IntoResponse;
use axum::routing::get;
use axum_server::tls_rustls::RustlsConfig;
use hyper_util::rt::TokioTimer;
use serde_json::json;

use crate::core::team::Refusal;
use crate::features::server::Server;
use crate::features::server::log::{fault, log};
use crate::platform;
use crate::roles::web;
use observe::Metrics;
use request::Failure;

const GRACE: Duration = Duration::from_secs(10);
const HEADER_PATIENCE: Duration = Duration::from_secs(60);
const BETWEEN_RECONNECTS: Duration = Duration::from_millis(500);
const BETWEEN_TIDYINGS: Duration = Duration::from_secs(15 * 60);

pub struct Options {
    pub listener: TcpListener,
    /// The files of the certificate and its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    pub is_behind_proxy: bool,
}

#[derive(Clone)]
struct App {
    server: Arc<Server>,
    metrics: Arc<Metrics>,
    is_behind_proxy: bool,
}

/// Returns after a signal, once the requests under way are answered. `ready` is called when it serves.
pub fn serve(server: Server, options: Options, ready: impl FnOnce() -> Result<()>) -> Result<()> {
    platform::allow_many_connections();
    let Options { listener, tls, is_behind_proxy } = options;
    tokio::runtime::Builder::new_multi_thread().enable_all().build()?.block_on(async {
        let server = Arc::new(server);
        let app = App { server: Arc::clone(&server), metrics: Arc::default(), is_behind_proxy };
        let service = router(app).into_make_service_with_connect_info::<SocketAddr>();
        let (handle, stop) = (axum_server::Handle::new(), platform::stop_signal()?);
        tokio::spawn(listen(Arc::clone(&server)));
        tokio::spawn(tidy(Arc::clone(&server)));
        listener.set_nonblocking(true)?;
        let mut http = axum_server::from_tcp(listener)?
            .handle(handle.clone())
            .acceptor(axum_server::accept::NoDelayAcceptor);
        http.http_builder().http1().timer(TokioTimer::new()).header_read_timeout(HEADER_PATIENCE);
        tokio::spawn(async move {
            stop.await;
            log("info", "stopping", json!({}));
            server.wakes.close();
            handle.graceful_shutdown(Some(GRACE));
        });
        let Some((certificate, key)) = tls else {
            ready()?;
            return Ok(http.serve(service).await?);
        };
        let read = || RustlsConfig::from_pem_file(certificate.clone(), key.clone());
        let config = read()
            .await
            .with_context(|| format!("cannot use {} and {}", certificate.display(), key.display()))?;
        let (renewed, acceptor) = (config.clone(), axum_server::tls_rustls::RustlsAcceptor::new(config));
        // So that a renewed certificate needs no restart.
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(BETWEEN_TIDYINGS).await;
                if let Err(error) = renewed.reload_from_pem_file(&certificate, &key).await {
                    fault("cannot read the certificate again", &error.into());
                }
            }
        });
        ready()?;
        Ok(http.map(|plain| acceptor.acceptor(plain)).serve(service).await?)
    })
}

fn router(app: App) -> Router {
    let refuse = |code, message| {
        move |parts: Parts| async move {
            let error = Refusal::of(code, message);
            let is_browser = request::header(&parts, "accept").contains("text/html");
            if is_browser { console::Sorry(error).into_response() } else { Failure(error).into_response() }
        }
    };
    (api::routes()
        .router
        .merge(oauth::routes())
        .merge(mcp::routes())
        .merge(ingest::routes())
        .merge(console::routes())
        .merge(web::routes()))
    .route("/healthz", get(|| async { "ok\n" }))
    .route("/readyz", get(observe::readiness))
    .route("/metrics", get(observe::metrics))
    .route("/api/v1/openapi.json", get(|| async { axum::Json(openapi::document()) }))
    .fallback(refuse("not_found", "there is nothing at this address"))
    .method_not_allowed_fallback(refuse("method_not_allowed", "this path does not take that method"))
    .layer(axum::middleware::from_fn_with_state(app.clone(), observe::around))
    .with_state(app)
}

/// All are woken when it connects, since a notification may have been missed.
async fn listen(server: Arc<Server>) {
    loop {
        let _ = server.database.listen(|bucket| server.wakes.wake(bucket)).await;
        tokio::time::sleep(BETWEEN_RECONNECTS).await;
    }
}

async fn tidy(server: Arc<Server>) {
    loop {
        match server.database.value(None, "auth.tidy()", &[]).await {
            Ok(true) => continue,
            Ok(false) => {}
            Err(error) => fault("cannot remove what has expired", &error),
        }
        tokio::task::block_in_place(|| server.replicas.trim());
        tokio::time::sleep(BETWEEN_TIDYINGS).await;
    }
}
