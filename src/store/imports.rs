//! What came from instruction files, and which clients load those files by themselves.

use anyhow::Result;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::Store;
use crate::core::knowledge::{Content, Id, Item, Status, VersionNum, WorkspaceNum};

/// An item as the files had it at the last import. Its difference from the item is what was edited.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Imported {
    pub keys: Vec<String>,
    pub content: Content,
    /// The version with which an import deleted the item, when its section had left the file.
    pub removed_as: Option<Id>,
}

/// The items whose text a client loads from one file.
pub struct Preloaded {
    pub entry: String,
    pub file: String,
    pub versions: Vec<VersionNum>,
    pub bytes: u64,
}

impl Store {
    pub fn imports(&self, workspace: WorkspaceNum) -> Result<Vec<(Id, Imported)>> {
        let mut statement =
            self.connection.prepare("SELECT id, imported FROM imports WHERE workspace = ?")?;
        Ok(statement
            .query_map([workspace], |row| Ok((row.get(0)?, row.get(1)?)))?
            .collect::<Result<_, _>>()?)
    }

    pub fn save_import(&self, workspace: WorkspaceNum, id: &Id, imported: &Imported) -> Result<()> {
        let mut statement =
            self.connection.prepare_cached("INSERT OR REPLACE INTO imports VALUES (?, ?, ?)")?;
        Ok(statement.execute(params![workspace, id, imported]).map(drop)?)
    }

    pub fn preloaded(&self, workspace: WorkspaceNum, client: &str) -> Result<Vec<Preloaded>> {
        let sql = "SELECT entry, file, version, bytes FROM preloaded WHERE workspace = ? AND client = ?";
        let mut statement = self.connection.prepare_cached(sql)?;
        let (mut rows, mut files) = (statement.query(params![workspace, client])?, Vec::<Preloaded>::new());
        while let Some(row) = rows.next()? {
            let (entry, file, bytes): (String, String, u32) = (row.get(0)?, row.get(1)?, row.get(3)?);
            match files.last_mut().filter(|last| last.entry == entry && last.file == file) {
                Some(last) => {
                    last.versions.push(row.get(2)?);
                    last.bytes += u64::from(bytes);
                }
                None => {
                    files.push(Preloaded { entry, file, versions: vec![row.get(2)?], bytes: bytes.into() })
                }
            }
        }
        Ok(files)
    }

    pub(super) fn replace_preloaded(
        &self,
        workspace: WorkspaceNum,
        old: Option<&Item>,
        new: &Item,
    ) -> Result<()> {
        let remove = "DELETE FROM preloaded WHERE (workspace, client, entry, file, version, bytes) = (?, ?, ?, ?, ?, ?)";
        let add = "INSERT OR IGNORE INTO preloaded VALUES (?, ?, ?, ?, ?, ?)";
        for (sql, item) in [(remove, old), (add, Some(new))] {
            let Some(item) = item.filter(|item| item.status() == Status::Active) else { continue };
            let (version, bytes) = (item.head.num, item.content().body.len() as u32);
            for file in item.content().equal_files() {
                for client in &file.loaded_by {
                    let values = params![workspace, client, file.entry(), file.path, version, bytes];
                    self.connection.prepare_cached(sql)?.execute(values)?;
                }
            }
        }
        Ok(())
    }
}
