//! A sign-in's tokens, in a private file for each server. They change only under that file's lock, so
//! commands, the MCP server and the daemon never spend one refresh token twice.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::core::knowledge::Id;
use crate::features::home::Home;
use crate::platform;

const FOLDER: &str = "sign-ins";

#[derive(Serialize, Deserialize)]
pub struct Credentials {
    pub server: String,
    pub access_token: String,
    pub refresh_token: String,
    /// Saved before a refresh, which can then be repeated if its reply is lost.
    pub next_secret: Option<String>,
}

pub struct Keeper(PathBuf);

/// The right to change them.
pub struct Locked<'a> {
    keeper: &'a Keeper,
    _lock: File,
}

impl Keeper {
    pub fn new(home: &Home, server: &str) -> Self {
        Self(home.path().join(FOLDER).join(format!("{}.json", Id::of(&server))))
    }

    pub fn read(&self) -> Option<Credentials> {
        serde_json::from_slice(&fs::read(&self.0).ok()?).ok()
    }

    pub fn lock(&self) -> Result<Locked<'_>> {
        let lock = || {
            self.0.parent().map_or(Ok(()), platform::create_private_folder)?;
            let file = File::create(self.0.with_extension("lock"))?;
            file.lock().map(|()| file)
        };
        Ok(Locked {
            keeper: self,
            _lock: lock().with_context(|| format!("cannot lock {}", self.0.display()))?,
        })
    }
}

impl Locked<'_> {
    pub fn save(&self, credentials: &Credentials) -> Result<()> {
        let path = &self.keeper.0;
        platform::replace_file(path, &serde_json::to_vec(credentials)?, false)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn forget(&self) -> Result<()> {
        Ok(fs::remove_file(&self.keeper.0)
            .or_else(|error| if self.keeper.0.exists() { Err(error) } else { Ok(()) })?)
    }
}

pub fn signed_in_servers(home: &Home) -> Vec<String> {
    let files =
        fs::read_dir(home.path().join(FOLDER)).into_iter().flatten().flatten().map(|entry| entry.path());
    let files = files.filter(|path| path.extension().is_some_and(|extension| extension == "json"));
    let mut servers: Vec<String> = files.filter_map(|path| Some(Keeper(path).read()?.server)).collect();
    servers.sort();
    servers
}
