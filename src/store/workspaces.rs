//! The folders that are, or once were, attached.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rusqlite::params;

use super::{Store, new_id};
use crate::core::knowledge::{Id, WorkspaceNum};
use crate::core::routing::rank::Corpus;

#[derive(Clone)]
pub struct Workspace {
    pub num: WorkspaceNum,
    pub id: Id,
    /// Absolute, with symlinks resolved. So is `git_dir`.
    pub root: PathBuf,
    pub git_dir: PathBuf,
    pub attached: bool,
    pub corpus: Corpus,
}

impl Store {
    pub fn workspaces(&self) -> Result<Vec<Workspace>> {
        let sql = "SELECT num, id, root, git_dir, attached, indexed_items, indexed_length FROM workspaces";
        let mut statement = self.connection.prepare_cached(sql)?;
        let rows = statement.query_map([], |row| {
            Ok(Workspace {
                num: row.get(0)?,
                id: row.get(1)?,
                root: row.get::<_, String>(2)?.into(),
                git_dir: row.get::<_, String>(3)?.into(),
                attached: row.get(4)?,
                corpus: Corpus { items: row.get(5)?, length: row.get(6)? },
            })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    pub fn add_workspace(&self, root: &Path, git_dir: &Path) -> Result<Workspace> {
        let id = new_id()?;
        let sql = "INSERT INTO workspaces VALUES (NULL, ?, ?, ?, 1, 0, 0) RETURNING num";
        let num =
            self.connection.query_row(sql, params![id, text(root)?, text(git_dir)?], |row| row.get(0))?;
        Ok(Workspace {
            num,
            id,
            root: root.into(),
            git_dir: git_dir.into(),
            attached: true,
            corpus: Corpus::default(),
        })
    }

    /// Stores where the workspace is and whether it is attached.
    pub fn update_workspace(&self, workspace: &Workspace) -> Result<()> {
        let Workspace { num, root, git_dir, attached, .. } = workspace;
        let sql = "UPDATE workspaces SET root = ?, git_dir = ?, attached = ? WHERE num = ?";
        self.connection.execute(sql, params![text(root)?, text(git_dir)?, attached, num])?;
        Ok(())
    }
}

fn text(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("the folder name {} is not valid UTF-8", path.display()))
}
