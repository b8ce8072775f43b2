//! The team server's database. Its schema, policies and functions are in `sql/server`.

mod address;
pub mod dump;
mod pool;
pub mod schema;

pub use address::Address;
pub use pool::{Database, Parameters, Pass};

pub const SERVING_ROLE: &str = "pathrule_app";
/// For signing in on evidence that Postgres cannot check.
pub const OUTSIDE_ROLE: &str = "pathrule_outside";
