//! This machine's side of a team: signing in, calling the server, and sharing workspaces.

pub mod conflicts;
mod credentials;
pub mod login;
mod notice;
mod remote;
pub mod replica;
pub mod sharing;
pub mod sync;
mod trail;

pub use credentials::signed_in_servers;
pub use notice::notice;
pub use remote::{Remote, server_url};
