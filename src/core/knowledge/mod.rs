//! Items, their scopes and their versions.

mod check;
mod content;
pub mod glob;
mod id;
pub mod record;
mod scope;
mod version;

pub use check::Check;
pub use content::{Content, Enforcement, Kind, MAX_BODY_BYTES, Priority};
pub use id::Id;
pub use scope::{Scope, WorkspacePath};
pub use version::{Change, Item, ItemNum, Status, TRASH_DAYS, Version, VersionNum, WorkspaceNum};
