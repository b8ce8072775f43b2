//! The one SQLite file. Its schema is in `sql/local`.
//!
//! Invariants: `routes`, `checks` and `postings` change in the same transaction as the items they are derived
//! from, and only through a `Writer`; a write that returned is on the disk.

pub mod activity;
mod checks;
mod columns;
mod connection;
mod items;
mod ledgers;
mod postings;
mod routes;
mod schema;
mod workspaces;
mod writer;

pub use connection::{Store, is_busy};
pub use items::{Counts, ItemFilter};
pub use routes::Take;
pub use workspaces::Workspace;
pub use writer::{ASK_A_PERSON, Author, Writer};

use crate::core::knowledge::Id;

fn new_id() -> anyhow::Result<Id> {
    Ok(Id::from_random(crate::platform::random_bytes()?))
}
