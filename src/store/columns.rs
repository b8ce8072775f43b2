//! How the core's types are kept in columns.

use jiff::Timestamp;
use rusqlite::ToSql;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};

use super::{Imported, Link};
use crate::core::knowledge::suggestion::{Proposal, State};
use crate::core::knowledge::{Change, Check, Content, Id, ItemNum, Kind, VersionNum, WorkspaceNum};
use crate::core::routing::route::Standing;
use crate::core::signals::Incident;
use crate::core::team::reconcile::Conflict;

/// A time, as Unix milliseconds.
pub struct Millis(pub Timestamp);

impl Millis {
    pub fn days_before(time: Timestamp, days: i64) -> i64 {
        time.as_millisecond() - days * 24 * 60 * 60 * 1000
    }
}

macro_rules! column {
    ($type:ty, |$this:ident| $to:expr, |$value:ident| $from:expr) => {
        impl ToSql for $type {
            fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
                let $this = self;
                $to.to_sql(column)
            }
        }

        impl FromSql for $type {
            fn column_result($value: ValueRef<'_>) -> FromSqlResult<Self> {
                $from
            }
        }
    };
}

column!(ItemNum, |num| num.0, |value| u32::column_result(value).map(Self));
column!(VersionNum, |num| num.0, |value| u32::column_result(value).map(Self));
column!(WorkspaceNum, |num| num.0, |value| u32::column_result(value).map(Self));
column!(Id, |id| id.as_str(), |value| String::column_result(value).map(Self::from_stored));
column!(Change, |change| change.as_str(), |value| from_word(value));
column!(Kind, |kind| kind.as_str(), |value| from_word(value));
column!(State, |state| state.as_str(), |value| from_word(value));
column!(Standing, |standing| standing.to_number(), |value| {
    Self::from_number(u32::column_result(value)?).ok_or(FromSqlError::InvalidType)
});
column!(Millis, |time| time.0.as_millisecond(), |value| {
    Timestamp::from_millisecond(value.as_i64()?).map(Self).map_err(FromSqlError::other)
});
column!(Content, |content| to_json(content)?, |value| from_json(value));
column!(Check, |check| to_json(check)?, |value| from_json(value));
column!(Proposal, |proposal| to_json(proposal)?, |value| from_json(value));
column!(Link, |link| to_json(link)?, |value| from_json(value));
column!(Conflict, |conflict| to_json(conflict)?, |value| from_json(value));
column!(Incident, |incident| to_json(incident)?, |value| from_json(value));
column!(Imported, |imported| to_json(imported)?, |value| from_json(value));

fn from_word<T: std::str::FromStr>(value: ValueRef) -> FromSqlResult<T> {
    value.as_str()?.parse().map_err(|_| FromSqlError::InvalidType)
}

fn to_json(value: &impl serde::Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

fn from_json<T: serde::de::DeserializeOwned>(value: ValueRef) -> FromSqlResult<T> {
    serde_json::from_str(value.as_str()?).map_err(FromSqlError::other)
}
