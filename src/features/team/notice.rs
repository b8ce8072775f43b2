//! Tells the user, through the hook, that sync is not working.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use crate::core::text::summary;
use crate::features::daemon;
use crate::features::home::Home;
use crate::store::{Store, Trouble};

/// Shorter failures are a train's tunnel.
const LONG_FAILURE: SignedDuration = SignedDuration::from_hours(1);
const TOLD_MARKER: &str = "told-of-sync";

/// Once for each spell of failure.
pub fn notice(home: &Home, store: &Store, now: Timestamp, may_miss_daemon: bool) -> Result<Option<String>> {
    let links = store.links()?;
    let troubled =
        links.iter().filter_map(|(workspace, link)| Some((workspace, &link.name, link.trouble.as_ref()?)));
    for (workspace, name, Trouble { since, cause, needs_user }) in troubled {
        if (*needs_user || now.duration_since(*since) > LONG_FAILURE)
            && home.is_news(&format!("{TOLD_MARKER}-{}", workspace.0), &since.to_string())
        {
            let since = since.strftime("%Y-%m-%d %H:%M UTC");
            return Ok(Some(format!(
                "Pathrule has not synced {} since {since}: {}",
                summary(name, 60),
                summary(cause, 160)
            )));
        }
    }
    let absent = "Pathrule is not syncing, since its daemon is not running. Run `pathrule daemon start`.";
    // At a start, the MCP server is about to bring it back.
    let is_absent = may_miss_daemon && !links.is_empty() && daemon::holder(home).is_none();
    Ok((is_absent && !home.marker(daemon::TOLD_MARKER).exists() && home.is_news(daemon::TOLD_MARKER, absent))
        .then(|| absent.to_owned()))
}
