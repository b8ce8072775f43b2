//! The team server's use cases. They shape input and call SQL; Postgres decides who may do what.

pub mod accounts;
mod assist;
pub mod authorization;
pub mod backup;
mod changes;
pub mod cluster;
pub mod export;
pub mod log;
pub mod mail;
pub mod oauth_clients;
pub mod oidc;
pub mod operator;
mod oversight;
mod passwords;
pub mod plans;
mod public_web;
mod remote_cwd;
pub mod remote_mcp;
pub mod replicas;
pub mod review;
pub mod second_step;
pub mod signals;
pub mod teams;
pub mod tokens;
mod upstream;
pub mod wakes;

use std::sync::Arc;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::core::assist::wire::Model;
use crate::core::team::api::{List, Listed, MAX_PAGE, Page};
use crate::core::team::{Done, Endpoint, Refusal};
use crate::platform;
use crate::store::postgres::{Database, Parameters, Pass};
use mail::Mailer;
use oidc::Provider;
use replicas::Replicas;
use wakes::Wakes;

const DEFAULT_PAGE: u32 = 100;

pub struct Server {
    pub database: Database,
    /// Where users reach it, without a `/` at the end.
    pub url: String,
    pub wakes: Wakes,
    pub replicas: Replicas,
    /// As `pathrule_outside`. It is set if either of the next two is.
    pub outside: Option<Database>,
    pub provider: Option<Provider>,
    pub mailer: Option<Mailer>,
    pub model: Option<Model>,
}

/// One request.
#[derive(Clone)]
pub struct Call {
    pub server: Arc<Server>,
    pub token: String,
    /// What the token has to be for. Empty but at the MCP endpoint.
    pub audience: String,
    pub grant: String,
    /// What the caller's program calls itself.
    pub user_agent: String,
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
    const MAX_PAGE: u32 = MAX_PAGE;
}

impl<T: Query> Handle for List<T> {
    async fn handle(self, call: &Call) -> Result<Page<T>> {
        let (id, limit) = (call.id(0), self.limit.unwrap_or(DEFAULT_PAGE).clamp(1, T::MAX_PAGE));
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

impl Server {
    /// The address of the MCP endpoint, which is also the audience of its tokens.
    pub fn mcp_url(&self) -> String {
        format!("{}/mcp", self.url)
    }

    pub fn is_https(&self) -> bool {
        self.url.starts_with("https:")
    }

    fn outside(&self) -> Result<&Database> {
        self.outside.as_ref().context("the server has no login for outside evidence")
    }
}

impl Call {
    /// Runs another of the API's operations as the same caller. `ids` stand for the placeholders of its path.
    pub async fn ask<E: Handle>(&self, ids: &[&str], input: E) -> Result<E::Reply> {
        input.handle(&Self { ids: ids.iter().map(|id| (*id).to_owned()).collect(), ..self.clone() }).await
    }

    /// Every page.
    pub async fn list<T: Query>(&self, ids: &[&str]) -> Result<Vec<T>> {
        let (mut items, mut next) = (Vec::new(), Some(0));
        while let Some(offset) = next {
            let page = self.ask(ids, List::<T>::from(offset, MAX_PAGE)).await?;
            items.extend(page.items);
            next = page.next;
        }
        Ok(items)
    }

    fn pass(&self) -> Pass<'_> {
        Pass { token: &self.token, audience: &self.audience }
    }

    /// Calls a function that is given a proof in place of a token.
    async fn prove(&self, function: &str, parameters: Parameters<'_>) -> Result<()> {
        ensure_ok(&self.server.database.value::<String>(None, function, parameters).await?)
    }

    /// For work that costs the server much and a stranger little. It counts as a password tried.
    async fn throttle(&self) -> Result<()> {
        self.server.database.run(None, "SELECT auth.salt('', $1)", &[&self.source]).await.map(drop)
    }

    /// What is not an id names nothing, like any id that is unknown.
    fn id(&self, index: usize) -> Uuid {
        self.ids.get(index).and_then(|id| id.parse().ok()).unwrap_or_default()
    }

    async fn value<T: DeserializeOwned>(&self, sql: &str, parameters: Parameters<'_>) -> Result<T> {
        self.server.database.value(Some(self.pass()), sql, parameters).await
    }

    async fn perform(&self, function: &str, parameters: Parameters<'_>) -> Result<Done> {
        self.server
            .database
            .run(Some(self.pass()), &format!("SELECT {function}"), parameters)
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

/// Turns the word that a function gives for its outcome into a refusal.
fn ensure_ok(outcome: &str) -> Result<()> {
    let message = match outcome {
        "ok" => return Ok(()),
        "rate_limited" => "too many attempts; wait 15 minutes",
        "wrong_password" => "the email address or the password is wrong",
        "code_required" => "this needs a code from your authenticator",
        "wrong_code" => "the code is wrong, or was used already; wait for the next one",
        "reauthentication_required" => "too much time has passed; confirm again that it is you",
        "not_found" => "that code or link is wrong, was used, or has expired",
        "authorization_pending" | "slow_down" => "the sign-in is not approved yet",
        "access_denied" => "the sign-in was denied",
        "expired_token" => "the code has expired",
        _ => "the sign-in has ended",
    };
    Err(Refusal::of(outcome, message))
}
