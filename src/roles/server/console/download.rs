//! Files to save. They are sent as they are made.

use anyhow::Result;
use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use tokio::sync::mpsc;

use super::Answer;
use super::frame::{InOrg, SignedIn};
use crate::core::team::oversight::ReadTrail;
use crate::features::server::export::{self, Parts};
use crate::features::server::log;

pub async fn trail(at: InOrg) -> Answer {
    let filter: ReadTrail = at.query()?;
    // A filter that is refused gets a page, and not a broken file.
    at.call.ask(&[&at.org.id], ReadTrail { limit: Some(1), ..filter.clone() }).await?;
    Ok(file("pathrule-activity.csv", "text/csv; charset=utf-8", |parts| async move {
        export::trail(&at.call, &at.org.id, filter, &parts).await
    }))
}

pub async fn account(who: SignedIn) -> Response {
    file("pathrule-account.jsonl", "application/jsonl", |parts| async move {
        export::account(&who.call, &parts).await
    })
}

/// A failure breaks the connection, so that a file that is cut short does not pass for a whole one.
fn file<F: Future<Output = Result<()>> + Send + 'static>(
    name: &str,
    kind: &str,
    make: impl FnOnce(Parts) -> F,
) -> Response {
    let (parts, mut made) = mpsc::channel(1);
    let making = make(parts.clone());
    tokio::spawn(async move {
        if let Err(error) = making.await
            && !parts.is_closed()
        {
            let _ = parts.send(Err(log::public(error).into())).await;
        }
    });
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_DISPOSITION, &format!("attachment; filename=\"{name}\"")),
    ];
    (headers, Body::from_stream(futures_util::stream::poll_fn(move |context| made.poll_recv(context))))
        .into_response()
}
