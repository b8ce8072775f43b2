//! Items, their scopes and their versions.

mod check;
mod content;
pub mod describe;
pub mod front_matter;
pub mod glob;
mod id;
pub mod markdown;
pub mod merge;
mod origin;
pub mod record;
mod scope;
pub mod secrets;
pub mod suggestion;
mod version;

pub use check::Check;
pub(crate) use content::keyword;
pub use content::{Content, Enforcement, Kind, MAX_BODY_BYTES, MAX_SCOPES, Priority};
pub use id::Id;
pub use origin::{Origin, OriginFile};
pub use scope::{Scope, WorkspacePath};
pub use version::{Change, Item, ItemNum, Status, TRASH_DAYS, Version, VersionNum, WorkspaceNum};
