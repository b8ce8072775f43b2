//! Attaching, moving and detaching workspaces. None of these removes knowledge.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::disk::resolve;
use super::home::{quoted, user_folder};
use super::locate::{Repository, locate};
use crate::store::{ASK_A_PERSON, Store, Workspace};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attached {
    Newly,
    Again,
    Already,
}

/// What attaching `folder` would attach: its repository, or outside one the folder itself.
pub fn target(folder: &Path) -> Result<Repository> {
    let folder = resolve(folder).real;
    let user = user_folder().map(|user| resolve(&user).real).ok();
    let is_too_wide = |folder: &Path| folder.parent().is_none() || Some(folder) == user.as_deref();
    // A home folder that is itself a repository of dotfiles must not swallow the projects in it.
    if let Some(repository) = folder.ancestors().filter(|top| !is_too_wide(top)).find_map(Repository::at) {
        return Ok(repository);
    }
    ensure!(!is_too_wide(&folder), "{} is not a project; run this in your repository", folder.display());
    Ok(Repository { git_dir: folder.join(".git"), root: folder })
}

/// Attaches the repository, unless `folder` already belongs to a workspace, as a submodule does.
pub fn attach(store: &Store, folder: &Path, by_agent: bool) -> Result<(Workspace, Attached)> {
    store.writing(|| {
        let workspaces = store.workspaces()?;
        let (target, around) =
            (target(folder)?, locate(&workspaces, &resolve(folder).real).map(|found| found.workspace));
        let same = workspaces
            .iter()
            .find(|workspace| workspace.root == target.root || workspace.git_dir == target.git_dir);
        // A repository of its own within an attached folder is a workspace of its own.
        let is_own_repository = target.root.join(".git").is_dir();
        match same.or(around.filter(|around| around.attached && !is_own_repository)) {
            Some(workspace) if workspace.attached => Ok((workspace.clone(), Attached::Already)),
            _ if by_agent && has_strict_rules_around(store, &workspaces, &target.root)? => {
                bail!("an agent may not take this folder out of a workspace that has strict rules; {ASK_A_PERSON}")
            }
            None => Ok((store.add_workspace(&target.root, &target.git_dir)?, Attached::Newly)),
            Some(workspace) => {
                let workspace = Workspace { attached: true, ..workspace.clone() };
                store.update_workspace(&workspace)?;
                Ok((workspace, Attached::Again))
            }
        }
    })
}

fn has_strict_rules_around(store: &Store, workspaces: &[Workspace], root: &Path) -> Result<bool> {
    let outer =
        root.parent().and_then(|parent| locate(workspaces, parent)).filter(|outer| outer.workspace.attached);
    outer.map_or(Ok(false), |outer| store.has_strict_rules(outer.workspace.num))
}

/// The workspace at a folder, which need not exist any more, or with an id that starts with `typed`.
pub fn find(store: &Store, from: &Path, typed: &str) -> Result<Workspace> {
    let (workspaces, folder) = (store.workspaces()?, resolve(&from.join(typed)).real);
    let at_root = workspaces.iter().find(|workspace| workspace.root == folder);
    let by_id: Vec<_> = workspaces
        .iter()
        .filter(|workspace| !typed.is_empty() && workspace.id.as_str().starts_with(typed))
        .collect();
    let around = || locate(&workspaces, &folder).filter(|_| folder.exists()).map(|found| found.workspace);
    let found = at_root.or(by_id.first().copied().filter(|_| by_id.len() == 1)).or_else(around);
    found.cloned().with_context(|| {
        format!("no workspace is at {} or has that id; see `pathrule workspace list`", folder.display())
    })
}

pub fn detach(store: &Store, workspace: Workspace) -> Result<Workspace> {
    let workspace = Workspace { attached: false, ..workspace };
    store.writing(|| store.update_workspace(&workspace))?;
    Ok(workspace)
}

/// Points a workspace at the folder that its project has moved to, merging any that is there.
pub fn relocate(store: &Store, workspace: Workspace, folder: &Path) -> Result<Workspace> {
    ensure!(folder.is_dir(), "{} is not a folder; move the project first", folder.display());
    let Repository { root, git_dir } = target(folder)?;
    store.writing(|| {
        // Running `init` after the move makes a second workspace, which may have items by now.
        for other in store.workspaces()?.iter().filter(|other| other.num != workspace.num) {
            if other.root == root || other.git_dir == git_dir {
                store
                    .merge_workspaces(other.num, workspace.num)
                    .with_context(|| format!("cannot merge with the workspace at {}", root.display()))?;
            }
        }
        let workspace = Workspace { root, git_dir, attached: true, ..workspace };
        store.update_workspace(&workspace)?;
        Ok(workspace)
    })
}

/// Attached workspaces whose folder is gone. One of them may have been moved or renamed.
pub fn missing(store: &Store) -> Result<Vec<PathBuf>> {
    let workspaces = store.workspaces()?.into_iter().filter(|workspace| workspace.attached);
    Ok(workspaces.map(|workspace| workspace.root).filter(|root| !root.exists()).collect())
}

/// What to do if one of the missing workspaces is the project that the user is in.
pub fn moved_hint(store: &Store) -> Result<Option<String>> {
    Ok(match &missing(store)?[..] {
        [] => None,
        [old] => Some(format!(
            "if this project moved here from {}, `pathrule workspace move {}` brings its items along",
            old.display(),
            quoted(old)
        )),
        _ => Some(
            "if this project moved here, `pathrule workspace move OLD-FOLDER` brings its items along"
                .to_owned(),
        ),
    })
}
