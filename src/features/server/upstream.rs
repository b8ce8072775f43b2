//! The feed for the server's own replicas: the API's operations, under the caller's token.

use anyhow::Result;

use super::{Call, Handle, log};
use crate::core::signals::Incident;
use crate::core::team::feed::{Feed, Outcome, Push, PushActivity, ReadFeed, Receipts};
use crate::features::team::replica::{TurnedDown, Upstream};

const ATTEMPTS: usize = 8;

impl Call {
    /// For a blocking thread. A failure may reach an agent, so it has only its public words.
    pub(super) fn wait_for<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::runtime::Handle::current().block_on(work).map_err(|error| log::public(error).into())
    }

    fn at<E: Handle>(&self, workspace: &str, input: E) -> Result<E::Reply> {
        self.wait_for(self.ask(&[workspace], input))
    }
}

impl Upstream for Call {
    fn incidents(&self, workspace: &str) -> Result<Vec<Incident>> {
        self.wait_for(self.list(&[workspace]))
    }

    fn read(&self, workspace: &str, page: ReadFeed) -> Result<Feed> {
        self.at(workspace, page)
    }

    fn push(&self, workspace: &str, changes: Push) -> Result<Receipts> {
        self.at(workspace, changes)
    }

    fn push_activity(&self, workspace: &str, entries: PushActivity) -> Result<()> {
        self.at(workspace, entries).map(drop)
    }
}

/// Runs `attempt`, which reads the feed and then writes, again if the workspace changed in between.
pub(super) fn until_current<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    for _ in 1..ATTEMPTS {
        match attempt() {
            Err(error)
                if matches!(error.downcast_ref(), Some(TurnedDown(Outcome::Stale | Outcome::Review))) => {}
            result => return result,
        }
    }
    attempt()
}
