//! A folder within a workspace, from which typed paths are understood.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::far::Far;
use crate::core::knowledge::{Scope, WorkspacePath};
use crate::core::text::summary;
use crate::features::disk::resolve;
use crate::features::locate::{Location, locate, locations};
use crate::store::Workspace;

pub struct Place {
    pub workspace: Workspace,
    /// The folder, with symlinks resolved. `None` if it is on another machine: this one's disk is then
    /// never looked at.
    folder: Option<PathBuf>,
    far: Far,
    here: WorkspacePath,
}

impl Place {
    pub fn of(workspaces: &[Workspace], folder: &Path) -> Option<Self> {
        let folder = resolve(folder).real;
        let Location { workspace, path } =
            locate(workspaces, &folder).filter(|found| found.workspace.attached)?;
        Some(Self { workspace: workspace.clone(), folder: Some(folder), far: Far::default(), here: path })
    }

    pub fn without_disk(workspace: Workspace, far: Far, here: WorkspacePath) -> Self {
        Self {
            workspace: Workspace {
                root: format!("/{}", far.top.trim_start_matches('/')).into(),
                ..workspace
            },
            folder: None,
            far,
            here,
        }
    }

    /// The places that a typed path names, the real one first. A relative path starts from this
    /// folder. One with a leading `/` starts from the workspace's root, unless it is the full path
    /// of something in the workspace.
    pub fn paths(&self, typed: &str) -> Result<Vec<WorkspacePath>> {
        let typed = typed.trim().replace('\\', "/");
        let outside = || format!("{typed} is outside the workspace {}", self.workspace.root.display());
        let Some(folder) = &self.folder else {
            return Ok(vec![self.here.join(&self.far.inside(&typed)?).with_context(outside)?]);
        };
        let on_disk = |path: &Path| -> Vec<WorkspacePath> {
            locations(std::slice::from_ref(&self.workspace), path)
                .into_iter()
                .map(|found| found.path)
                .collect()
        };
        let spelled = self.here.join(&typed);
        let exists = spelled.as_ref().is_some_and(|path| self.exists(path));
        if spelled.is_none() || (typed.starts_with('/') && !exists) {
            let found = on_disk(&folder.join(&typed));
            if !found.is_empty() {
                return Ok(found);
            }
        }
        let is_elsewhere = |path: &WorkspacePath| {
            let top = path.lineage().nth(1).and_then(|top| self.here.join(top));
            typed.starts_with('/')
                && path.names().count() > 1
                && Path::new(&typed).exists()
                && !top.is_some_and(|top| self.exists(&top))
        };
        let spelled = spelled.filter(|path| !is_elsewhere(path)).with_context(outside)?;
        let found = self.on_this_disk(&spelled).map(|path| on_disk(&path)).unwrap_or_default();
        Ok(if found.is_empty() { vec![spelled] } else { found })
    }

    pub fn path(&self, typed: &str) -> Result<WorkspacePath> {
        Ok(self.paths(typed)?.swap_remove(0))
    }

    /// A typed scope. It is stored under its real path, which an agent reaches by either name.
    pub fn scope(&self, typed: &str) -> Result<Scope> {
        let spelled = Scope::parse(typed, &self.here);
        let path = match &spelled {
            Ok(scope) if scope.as_str().starts_with("**") => return spelled,
            Ok(scope) if !typed.trim().starts_with('/') => self.real(scope.as_str()),
            Ok(scope) => self.path(scope.as_str())?,
            // `../shop/billing` leaves the workspace and comes back.
            Err(_) if typed.starts_with("..") => self.path(typed)?,
            Err(_) => return spelled,
        };
        Scope::parse(path.as_str(), &self.here)
    }

    /// A scope from an agent, which often sends the full path of something elsewhere.
    pub fn scope_within(&self, typed: &str) -> Result<Scope> {
        if self.folder.is_none() {
            return Scope::parse(&self.far.inside(typed)?, &self.here);
        }
        let (scope, typed) = (self.scope(typed)?, typed.trim());
        let path = self.here.join(scope.as_str()).unwrap_or_else(WorkspacePath::root);
        let top = path.lineage().nth(1).and_then(|top| path.join(top));
        let is_on_machine = |top: WorkspacePath| {
            typed.starts_with(top.as_str()) && self.lacks(&top) && Path::new(top.as_str()).exists()
        };
        let is_in_a_home_or_drive = typed.starts_with("~/")
            || typed == "~"
            || matches!(typed.as_bytes(), [_, b':', b'/' | b'\\', ..]);
        let leads_out = self.on_this_disk(&path).is_some_and(|path| self.within(&path).is_none());
        ensure!(
            !(is_in_a_home_or_drive || leads_out || top.is_some_and(is_on_machine)),
            "{} is outside the workspace {}; give a path within it, such as `src/api`",
            summary(typed, 200),
            self.workspace.root.display()
        );
        Ok(scope)
    }

    /// Where a path on the disk really is, if that is in the workspace.
    pub fn within(&self, path: &Path) -> Option<WorkspacePath> {
        locate(std::slice::from_ref(&self.workspace), &resolve(path).real).map(|found| found.path)
    }

    pub fn here(&self) -> &WorkspacePath {
        &self.here
    }

    fn real(&self, rooted: &str) -> WorkspacePath {
        let spelled = self.here.join(rooted).unwrap_or_else(WorkspacePath::root);
        self.on_this_disk(&spelled).and_then(|path| self.within(&path)).unwrap_or(spelled)
    }

    /// The top of the repository that this folder is in, from which a diff's paths start.
    pub fn repository_top(&self) -> WorkspacePath {
        let mut folders = self.here.lineage().filter_map(|folder| self.here.join(folder)).collect::<Vec<_>>();
        folders.retain(|folder| self.on_this_disk(folder).is_some_and(|folder| folder.join(".git").exists()));
        folders.pop().unwrap_or_else(WorkspacePath::root)
    }

    pub fn exists(&self, path: &WorkspacePath) -> bool {
        self.on_this_disk(path).is_some_and(|path| path.symlink_metadata().is_ok())
    }

    /// Whether the path is known not to exist.
    pub fn lacks(&self, path: &WorkspacePath) -> bool {
        self.folder.is_some() && !self.exists(path)
    }

    /// `None` if the folder is on another machine.
    pub fn on_this_disk(&self, path: &WorkspacePath) -> Option<PathBuf> {
        self.folder.as_ref().map(|_| self.on_disk(path))
    }

    /// The path in the checkout that this folder is in, which may be a worktree.
    pub fn on_disk(&self, path: &WorkspacePath) -> PathBuf {
        let top = self.folder.as_ref().and_then(|folder| folder.ancestors().nth(self.here.names().count()));
        top.unwrap_or(&self.workspace.root).join(&path.as_str()[1..])
    }
}
