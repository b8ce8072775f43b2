//! The team server's use cases. They shape input and call SQL; Postgres decides who may do what.

pub mod accounts;
pub mod backup;
mod changes;
pub mod cluster;
mod passwords;
mod teams;
pub mod wakes;

use std::sync::Arc;

use anyhow::Result;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::core::team::api::{List, Listed, MAX_PAGE, Page};
use crate::core::team::{Done, Endpoint, Refusal};
use crate::platform;
use crate::store::postgres::{Database, Parameters};
use wakes::Wakes;

const DEFAULT_PAGE: u32 = 100;

pub struct Server {
    pub database: Database,
    /// Where users reach it, without a `/` at the end.
    pub url: String,
    pub wakes: Wakes,
}

/// One request.
pub struct Call {
    pub server: Arc<Server>,
    pub token: String,
    pub grant: String,
    /// The caller's network, by which guesses are counted.
    pub source: String,
    /// What stood for the placeholders of the path.
    pub ids: Vec<String>,
}

pub trait Handle: Endpoint {
    fn handle(self, call: &Call) -> impl Future<Output = Result<Self::Reply>> + Send;
}

/// The query of a listing, in a fixed order. `$1` is the id in its path, if that has one.
pub trait Query: Listed {
    const SQL: &str;
}

impl<T: Query> Handle for List<T> {
    async fn handle(self, call: &Call) -> Result<Page<T>> {
        let (id, limit) = (call.id(0), self.limit.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE));
        let sql = format!(
            "ARRAY(SELECT to_json(r) FROM ({} OFFSET $2 LIMIT $3) r WHERE $1::uuid IS NOT NULL)",
            T::SQL
        );
        let mut items: Vec<T> =
            call.value(&sql, &[&id, &i64::from(self.offset), &i64::from(limit + 1)]).await?;
        let next = (items.len() > limit as usize).then(|| self.offset.saturating_add(limit));
        items.truncate(limit as usize);
        Ok(Page { items, next })
    }
}

impl Call {
    /// What is not an id names nothing, like any id that is unknown.
    fn id(&self, index: usize) -> Uuid {
        self.ids.get(index).and_then(|id| id.parse().ok()).unwrap_or_default()
    }

    async fn value<T: DeserializeOwned>(&self, sql: &str, parameters: Parameters<'_>) -> Result<T> {
        self.server.database.value(Some(&self.token), sql, parameters).await
    }

    async fn perform(&self, function: &str, parameters: Parameters<'_>) -> Result<Done> {
        self.server
            .database
            .run(Some(&self.token), &format!("SELECT {function}"), parameters)
            .await
            .map(|_| Done {})
    }

    pub async fn authenticate(&self) -> Result<()> {
        self.perform("1", &[]).await.map(drop)
    }
}

/// 256 random bits. The prefix says what it is, to a person and to a scanner.
pub fn new_secret(prefix: &str) -> Result<String> {
    Ok(format!("{prefix}{}", hex::encode(platform::random_bytes::<32>()?)))
}

fn valid<T>(checked: Result<T>) -> Result<T> {
    checked.map_err(|error| Refusal::of("invalid", error))
}
