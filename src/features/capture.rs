//! Reminds an agent to record what the user has settled, and lists what agents have recorded.
//!
//! Invariant: of the prompt, only the minute of the reminder is kept.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::project::Project;
use super::upkeep::active_items;
use crate::core::knowledge::{Item, WorkspaceNum};
use crate::core::routing::ledger::Ledger;
use crate::core::routing::{capture, reply};
use crate::core::team::Role;
use crate::store::{Setting, Store};

const MINUTES_BETWEEN: u32 = 20;
const MAX_A_CONVERSATION: usize = 3;

/// Present while the user wants no reminders.
#[derive(Serialize, Deserialize)]
pub struct Off {}

impl Setting for Off {
    const NAME: &str = "capture_off";
}

pub fn remind(
    store: &Store,
    workspace: WorkspaceNum,
    prompt: &str,
    reply: &mut Option<String>,
    ledger: &mut Ledger,
    now: Timestamp,
) -> Result<()> {
    let minute = (now.as_second() / 60) as u32;
    let is_due = ledger.reminders.len() < MAX_A_CONVERSATION
        && ledger.reminders.last().is_none_or(|last| minute.abs_diff(*last) >= MINUTES_BETWEEN);
    if !is_due || !capture::is_lasting(prompt) || store.setting::<Off>()?.is_some() {
        return Ok(());
    }
    let can_write = store
        .link(workspace)?
        .is_none_or(|link| link.standing.is_some_and(|standing| standing.role > Role::Viewer));
    if can_write && reply::append(reply, capture::REMINDER, ledger) {
        ledger.reminders.push(minute);
    }
    Ok(())
}

/// The items whose latest version is an agent's, which no person has accepted, edited or confirmed. Newest first.
pub fn unreviewed(project: &Project) -> Result<Vec<Item>> {
    let mut items = active_items(project)?;
    // A server adds the sender's address, and an accepted suggestion ends in a second bracket.
    items.retain(|item| item.head.author.split(" <").next().is_some_and(|name| name.ends_with(" (agent)")));
    items.sort_by_key(|item| std::cmp::Reverse(item.head.at));
    Ok(items)
}
