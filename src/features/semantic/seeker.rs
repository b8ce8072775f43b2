//! Asks the daemon which items are nearest to a text. If it cannot say in time, words alone rank.

use std::cell::OnceCell;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::Choice;
use crate::core::knowledge::{Kind, WorkspaceNum};
use crate::core::routing::prompt;
use crate::core::routing::rank::{NEARBY_ITEMS, Nearby};
use crate::features::daemon::client;
use crate::features::daemon::protocol::{Question, Reply};
use crate::features::home::Home;
use crate::store::Store;

/// With the rest of the hook's work, under a tenth of a second.
const HOOK_PATIENCE: Duration = Duration::from_millis(75);
/// Enough for a daemon that has just been started.
const PATIENCE: Duration = Duration::from_secs(3);
/// With more items than this still to embed, ranking by meaning would favour the others.
const MAX_UNEMBEDDED: u32 = 200;

/// For one text. The answer is kept, since the hook may plan its reply twice.
pub struct Seeker<'a> {
    home: Option<&'a Home>,
    is_for_hook: bool,
    answer: OnceCell<Result<Option<Nearby>>>,
}

impl<'a> Seeker<'a> {
    pub fn new(home: Option<&'a Home>) -> Self {
        Self { home, is_for_hook: false, answer: OnceCell::new() }
    }

    pub fn for_hook(home: &'a Home) -> Self {
        Self { is_for_hook: true, ..Self::new(Some(home)) }
    }

    pub fn nearby(
        &self,
        store: &Store,
        workspace: WorkspaceNum,
        kind: Option<Kind>,
        text: &str,
    ) -> Option<&Nearby> {
        self.answer.get_or_init(|| self.ask(store, workspace, kind, text)).as_ref().ok()?.as_ref()
    }

    /// Why meaning had no part, although it is on.
    pub fn problem(&self) -> Option<&anyhow::Error> {
        self.answer.get()?.as_ref().err()
    }

    fn ask(
        &self,
        store: &Store,
        workspace: WorkspaceNum,
        kind: Option<Kind>,
        text: &str,
    ) -> Result<Option<Nearby>> {
        let Some((home, choice)) = self.home.zip(store.setting::<Choice>()?) else { return Ok(None) };
        let (text, model) = (prompt::ends(text).join("\n"), choice.digest);
        let question = Question::Nearest { workspace, kind, text, model, waits: !self.is_for_hook };
        let (mut items, through) =
            match client::ask(home, &question, if self.is_for_hook { HOOK_PATIENCE } else { PATIENCE })? {
                Reply::Nearest { items, through } => (items, through),
                Reply::Refused(cause) => return Err(anyhow!(cause)),
                _ => return Err(Catching.into()),
            };
        let unembedded = store.items_changed_after(workspace, through, MAX_UNEMBEDDED + 1)?;
        anyhow::ensure!(unembedded.len() <= MAX_UNEMBEDDED as usize, Catching);
        // The daemon knows nothing of superseding. Such an item must not make a prompt seem on topic.
        let farthest = items.get(NEARBY_ITEMS - 1).map_or(0.0, |(_, closeness)| *closeness);
        for (item, closeness) in &mut items {
            *closeness = if store.is_active(*item)? { *closeness } else { farthest };
        }
        Ok(Some(Nearby { items, unembedded }))
    }

    /// Whether the problem is one that passes by itself.
    pub fn is_catching_up(&self) -> bool {
        self.problem().is_some_and(|error| error.is::<Catching>())
    }
}

#[derive(Debug)]
struct Catching;

impl std::fmt::Display for Catching {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("the daemon is still loading the model or embedding items")
    }
}

impl std::error::Error for Catching {}
