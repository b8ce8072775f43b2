//! The serving role's connections. Every statement runs in a transaction that carries one token.

use std::time::Duration;

use anyhow::{Context, Result};
use deadpool_postgres::{Manager, Pool, Runtime};
use serde::de::DeserializeOwned;
use tokio_postgres::types::ToSql;
use tokio_postgres::{AsyncMessage, Row};

use super::Address;
use crate::core::team::Refusal;

const CONNECTIONS: usize = 16;
const PATIENCE: Duration = Duration::from_secs(10);
/// A little more than Postgres itself gives a statement.
const DEADLINE: Duration = Duration::from_secs(35);
const SETTINGS: &str =
    "-c statement_timeout=30s -c idle_in_transaction_session_timeout=30s -c TimeZone=UTC -c jit=off";
/// Bound, not written into the text, where the role's other sessions could read it.
const ENTER: &str = "SELECT auth.is_signed_in($2) FROM set_config('app.token', $1, true)";

pub type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

/// A token, and where it was shown. The audience of the API and the pages is empty.
#[derive(Clone, Copy, Default)]
pub struct Pass<'a> {
    pub token: &'a str,
    pub audience: &'a str,
}

#[derive(Clone, Copy)]
enum Planning {
    Once,
    EachTime,
}

pub struct Database {
    address: Address,
    pool: Pool,
}

impl Database {
    pub fn new(mut address: Address) -> Result<Self> {
        address.config.options(format!("{SETTINGS} {}", address.config.get_options().unwrap_or_default()));
        let pool = Pool::builder(Manager::new(address.config.clone(), address.tls.clone()))
            .max_size(CONNECTIONS)
            .runtime(Runtime::Tokio1)
            .wait_timeout(Some(PATIENCE))
            .create_timeout(Some(PATIENCE))
            .build()?;
        Ok(Self { address, pool })
    }

    /// With a token that is not good, it runs nothing. Without one, the statement has to bring its own proof.
    pub async fn run(
        &self,
        pass: Option<Pass<'_>>,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<Row>> {
        self.transact(pass, sql, parameters, Planning::Once).await
    }

    async fn transact(
        &self,
        pass: Option<Pass<'_>>,
        sql: &str,
        parameters: Parameters<'_>,
        planning: Planning,
    ) -> Result<Vec<Row>> {
        let Pass { token, audience } = pass.unwrap_or_default();
        let run = async {
            let mut connection = self.pool.get().await.map_err(unavailable)?;
            let transaction = connection.transaction().await?;
            let entered = transaction
                .query_one(&transaction.prepare_cached(ENTER).await?, &[&token, &audience])
                .await?;
            if pass.is_some() && !entered.get::<_, bool>(0) {
                return Err(Refusal::of(
                    "unauthenticated",
                    "the token is missing, has expired or was revoked",
                ));
            }
            let rows = match planning {
                Planning::Once => {
                    transaction.query(&transaction.prepare_cached(sql).await?, parameters).await?
                }
                Planning::EachTime => transaction.query(sql, parameters).await?,
            };
            transaction.commit().await?;
            Ok(rows)
        };
        tokio::time::timeout(DEADLINE, run).await.map_err(unavailable)?.map_err(explained)
    }

    /// The value of an expression.
    pub async fn value<T: DeserializeOwned>(
        &self,
        pass: Option<Pass<'_>>,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<T> {
        parsed(&self.run(pass, &as_json(sql), parameters).await?)
    }

    /// The same, for a query whose best index depends on its values. A kept statement would settle on one.
    pub async fn search<T: DeserializeOwned>(
        &self,
        pass: Pass<'_>,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<T> {
        parsed(&self.transact(Some(pass), &as_json(sql), parameters, Planning::EachTime).await?)
    }

    /// Calls `hear` with each notification, and with `None` once it listens. Returns when the connection breaks.
    pub async fn listen(&self, hear: impl Fn(Option<&str>)) -> Result<()> {
        let (client, mut connection) = self.address.config.connect(self.address.tls.clone()).await?;
        let listening = async {
            client.batch_execute("LISTEN pathrule").await?;
            hear(None);
            std::future::pending().await
        };
        let hearing = async {
            while let Some(message) = std::future::poll_fn(|context| connection.poll_message(context)).await {
                if let AsyncMessage::Notification(notification) = message? {
                    hear(Some(notification.payload()));
                }
            }
            Ok(())
        };
        tokio::select! { ended = listening => ended, ended = hearing => ended }
    }
}

fn as_json(expression: &str) -> String {
    format!("SELECT to_json({expression})::text")
}

fn parsed<T: DeserializeOwned>(rows: &[Row]) -> Result<T> {
    let json: Option<&str> = rows.first().context("no row")?.try_get(0)?;
    // The parser's own message would quote what it read.
    serde_json::from_str(json.unwrap_or("null")).ok().context("the database gave an unexpected value")
}

fn unavailable(cause: impl Into<anyhow::Error>) -> anyhow::Error {
    cause.into().context(Refusal {
        code: "unavailable".into(),
        message: "the database is not available; try again shortly".into(),
    })
}

fn explained(error: anyhow::Error) -> anyhow::Error {
    let Some(cause) = error.downcast_ref::<tokio_postgres::Error>().filter(|_| !error.is::<Refusal>()) else {
        return error;
    };
    let Some(said) = cause.as_db_error() else { return unavailable(error) };
    match (said.code().code(), &said.code().code()[..2]) {
        ("PR001", _) => Refusal::of(said.detail().unwrap_or_default(), said.message()),
        (_, "22") => Refusal::of("invalid", "a value is out of range or holds a NUL character"),
        (_, "08" | "40" | "53" | "57") => unavailable(anyhow::anyhow!("{}", said.message())),
        // The detail is left out, since it can quote a row.
        (code, _) => anyhow::anyhow!("Postgres error {code}: {}", said.message()),
    }
}
