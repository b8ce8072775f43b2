//! The one SQLite file. Its schema is in `sql/local`. The server's database is in `postgres`.
//!
//! Invariants: the derived tables change in the same transaction as the items they are derived
//! from, and only through a `Writer`; a write that returned is on the disk.

pub mod activity;
mod checks;
mod columns;
mod conflicts;
mod connection;
mod imports;
mod incidents;
mod items;
mod ledgers;
mod links;
mod outbox;
mod pages;
pub mod postgres;
mod postings;
mod routes;
mod schema;
mod settings;
mod suggestions;
mod vectors;
mod workspaces;
mod writer;

pub use connection::{Store, is_busy};
pub use imports::{Imported, Preloaded};
pub use items::{Counts, ItemFilter};
pub use links::{Link, Trouble};
pub use pages::{Cursor, Page};
pub use routes::Take;
pub use settings::Setting;
pub use vectors::{Embedded, Head};
pub use workspaces::Workspace;
pub use writer::{ASK_A_PERSON, Author, NeedsPerson, Writer};

use crate::core::knowledge::Id;

fn new_id() -> anyhow::Result<Id> {
    Ok(Id::from_random(crate::platform::random_bytes()?))
}
