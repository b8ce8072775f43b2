//! What `setup` found in each file and what it left, so that `uninstall` can give the same bytes
//! back. It is a file of its own, so that uninstalling works when the store does not.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::edits::{self, Edit};
use crate::features::home::Home;
use crate::platform;

#[derive(Serialize, Deserialize)]
pub struct Receipt {
    /// `None` if there was no file.
    pub original: Option<String>,
    pub written: String,
    /// The folders that were made for the file, innermost first.
    folders: Vec<PathBuf>,
}

pub struct Receipts {
    path: PathBuf,
    files: BTreeMap<PathBuf, Receipt>,
}

impl Receipts {
    /// Without its receipt a file still loses our entries, so damaged receipts count as none.
    pub fn load(home: &Home) -> Result<Self> {
        let path = home.path().join("setup.json");
        let files = edits::read(&path)?.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        Ok(Self { path, files })
    }

    pub fn of(&self, path: &Path) -> Option<&Receipt> {
        self.files.get(path)
    }

    /// `original` is the file as it would be now without our entries.
    pub fn note(&mut self, edit: &Edit, original: &Option<String>) {
        let missing = edit.path.ancestors().skip(1).take_while(|folder| !folder.exists()).map(Path::to_owned);
        let folders =
            self.files.remove(&edit.path).map_or_else(|| missing.collect(), |receipt| receipt.folders);
        let receipt =
            Receipt { original: original.clone(), written: edit.after.clone().unwrap_or_default(), folders };
        self.files.insert(edit.path.clone(), receipt);
    }

    /// Forgets these files, and removes the folders made for them that are empty again.
    pub fn settle(&mut self, paths: &[PathBuf]) -> Result<()> {
        let receipts: Vec<Receipt> = paths.iter().filter_map(|path| self.files.remove(path)).collect();
        for folder in receipts.iter().flat_map(|receipt| &receipt.folders) {
            let _ = fs::remove_dir(folder);
        }
        if receipts.is_empty() { Ok(()) } else { self.save() }
    }

    pub fn save(&self) -> Result<()> {
        platform::replace_file(&self.path, &serde_json::to_vec_pretty(&self.files)?, false)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}
