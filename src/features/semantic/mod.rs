//! Routing by meaning: getting a model, embedding items with it, and asking for the nearest.

pub mod hub;
pub mod indexer;
pub mod model;
mod seeker;
mod weights;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

pub use seeker::Seeker;

use super::daemon::{self, protocol::Readiness};
use super::home::Home;
use crate::core::knowledge::Id;
use crate::store::{Setting, Store};
use model::Model;

pub const DEFAULT_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
pub const DEFAULT_MODEL_MEGABYTES: u32 = 92;
const POLL: Duration = Duration::from_millis(20);

/// The model in use.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    /// On the hub, or the folder that the user named.
    pub name: String,
    pub folder: PathBuf,
    /// Of its files when it was chosen.
    pub digest: Id,
    /// Where it was downloaded from.
    pub hub: Option<String>,
}

impl Setting for Choice {
    const NAME: &str = "semantic";
}

/// The name of the model that was in use when it was turned off.
#[derive(Serialize, Deserialize)]
struct Earlier(String);

impl Setting for Earlier {
    const NAME: &str = "earlier-model";
}

/// What is under way, how much of it is done, and how much there is.
pub type Progress<'a> = &'a dyn Fn(Step, u64, u64);

#[derive(Clone, Copy, PartialEq)]
pub enum Step<'a> {
    Download(&'a str),
    Index,
}

/// Returns once every item is embedded and the daemon answers. Without a name, it keeps the model in use.
pub fn enable(home: &Home, store: &Store, name: Option<&str>, progress: Progress) -> Result<Choice> {
    let earlier =
        store.setting::<Choice>()?.map(|choice| choice.name).or(store.setting()?.map(|Earlier(name)| name));
    let name = name.or(earlier.as_deref()).unwrap_or(DEFAULT_MODEL);
    let (name, folder, hub) = if Path::new(name).is_dir() {
        let folder = Path::new(name).canonicalize()?;
        (folder.to_str().context("the folder's name is not valid UTF-8")?.to_owned(), folder, None)
    } else {
        let hub = hub::Hub::new(home);
        (name.to_owned(), hub.fetch(name, &model::FILES, progress)?, Some(hub.endpoint))
    };
    let model = Model::load(&name, &folder).with_context(|| format!("cannot use the model {name}"))?;
    let choice = Choice { name, folder, digest: model.digest, hub };
    store.set_setting(Some(&choice))?;
    if daemon::client::status(home).is_ok_and(|status| matches!(status.meaning, Readiness::Failed(_))) {
        daemon::stop(home)?;
    }
    daemon::start(home)?;
    let latest = store.latest_version()?;
    loop {
        let status =
            daemon::client::status(home).with_context(|| format!("see {}", daemon::log(home).display()))?;
        ensure!(store.setting()?.as_ref() == Some(&choice), "another command has changed the model");
        match status.meaning {
            Readiness::Ready { model, through, .. } if model == choice.digest && through >= latest => {
                return Ok(choice);
            }
            Readiness::Ready { through, .. } => progress(Step::Index, through.0.into(), latest.0.into()),
            Readiness::Failed(cause) => bail!("{cause}"),
            Readiness::Off | Readiness::Loading => {}
        }
        std::thread::sleep(POLL);
    }
}

/// The model and the vectors stay, so that turning it on again is quick.
pub fn disable(home: &Home, store: &Store) -> Result<()> {
    if let Some(Choice { name, .. }) = store.setting()? {
        store.set_setting(Some(&Earlier(name)))?;
    }
    store.set_setting::<Choice>(None)?;
    if daemon::is_needed(store)? { Ok(()) } else { daemon::stop(home).map(drop) }
}

/// What keeps routing by meaning from working although it is on, and the fix.
pub fn problem(home: &Home) -> Option<(String, &'static str)> {
    match daemon::client::status(home).map(|status| status.meaning) {
        Ok(Readiness::Failed(cause)) => {
            Some((cause, "Run `pathrule semantic enable`, which checks the model and fetches it again."))
        }
        Ok(_) => None,
        Err(error) => Some((format!("{error:#}"), "Run `pathrule daemon start`.")),
    }
}
