//! Finds the workspace that a path belongs to. Of a repository it reads only git's pointer files.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::disk::resolve;
use crate::core::knowledge::WorkspacePath;
use crate::store::Workspace;

const MAX_POINTER_BYTES: u64 = 8192;

pub struct Location<'a> {
    pub workspace: &'a Workspace,
    pub path: WorkspacePath,
}

/// A repository, as seen from one of its checkouts.
pub struct Repository {
    /// The main checkout, or the git folder itself if there is none.
    pub root: PathBuf,
    /// The git folder that all its worktrees share.
    pub git_dir: PathBuf,
}

impl Repository {
    /// The repository of which `folder` is the top of a checkout.
    pub fn at(folder: &Path) -> Option<Self> {
        let dot_git = folder.join(".git");
        if dot_git.metadata().ok()?.is_dir() {
            return Some(Self { root: folder.to_owned(), git_dir: resolve(&dot_git).real });
        }
        let own = follow_pointer(&dot_git, "gitdir:")?;
        Some(match follow_pointer(&own.join("commondir"), "") {
            // A submodule, or a checkout whose git folder is kept elsewhere.
            None => Self { root: folder.to_owned(), git_dir: own },
            Some(git_dir) => {
                let main = git_dir.parent().filter(|_| git_dir.ends_with(".git"));
                Self { root: main.unwrap_or(&git_dir).to_owned(), git_dir }
            }
        })
    }
}

fn follow_pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    // Opening a named pipe would wait.
    file.metadata().ok().filter(|metadata| metadata.is_file())?;
    let mut text = String::new();
    File::open(file).ok()?.take(MAX_POINTER_BYTES).read_to_string(&mut text).ok()?;
    Some(resolve(&file.parent()?.join(text.strip_prefix(prefix)?.trim())).real)
}

/// The workspace of a path whose symlinks are resolved, attached or not. The nearest one wins, so
/// a worktree that is kept inside its main checkout counts from its own top.
pub fn locate<'a>(workspaces: &'a [Workspace], real: &Path) -> Option<Location<'a>> {
    for folder in real.ancestors() {
        let below = real.strip_prefix(folder).ok()?;
        let within = |workspace| {
            Some(Location { workspace, path: WorkspacePath::root().join(&below.to_string_lossy())? })
        };
        if let Some(workspace) = workspaces.iter().find(|workspace| workspace.root == folder) {
            return within(workspace);
        }
        let Some(repository) = Repository::at(folder) else { continue };
        if let Some(workspace) = workspaces.iter().find(|workspace| workspace.git_dir == repository.git_dir) {
            return within(workspace);
        }
        // A worktree of a repository that lies somewhere within an attached folder.
        let around = workspaces
            .iter()
            .filter(|workspace| repository.root != folder && repository.root.starts_with(&workspace.root));
        if let Some(workspace) = around.max_by_key(|workspace| workspace.root.as_os_str().len()) {
            let path = repository.root.strip_prefix(&workspace.root).ok()?.join(below);
            return Some(Location { workspace, path: WorkspacePath::root().join(&path.to_string_lossy())? });
        }
    }
    None
}

/// Every place in an attached workspace that an absolute path names: where it really is, first,
/// and then where each symlink on the way is.
pub fn locations<'a>(workspaces: &'a [Workspace], path: &Path) -> Vec<Location<'a>> {
    locations_of(workspaces, &resolve(path).names().collect::<Vec<_>>())
}

/// The same, for the names of a path that is already resolved.
pub fn locations_of<'a>(workspaces: &'a [Workspace], names: &[PathBuf]) -> Vec<Location<'a>> {
    let mut found: Vec<Location> = Vec::new();
    for place in names.iter().filter_map(|path| locate(workspaces, path)) {
        let is_new =
            found.iter().all(|other| other.workspace.num != place.workspace.num || other.path != place.path);
        if place.workspace.attached && is_new {
            found.push(place);
        }
    }
    found
}
