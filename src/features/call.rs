//! A tool call, with its paths resolved to workspaces.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::disk::resolve;
use super::locate::locations_of;
use crate::core::action::{Access, Action};
use crate::core::knowledge::{WorkspaceNum, WorkspacePath};
use crate::store::Workspace;

/// Further paths of one call bring nothing until a later call names them.
const MAX_READS: usize = 1_000;
/// Past this the user is told that the call was not fully checked.
const MAX_CHANGES: usize = 6_000;

pub struct Call<'a> {
    pub action: &'a Action,
    /// Where the agent is.
    pub folder: &'a Path,
    /// The places in attached workspaces that it touches, changes first.
    pub touched: Vec<Touched<'a>>,
    /// Every path that it changes, in a workspace or not, under each of its names.
    pub changed: Vec<(PathBuf, &'a Access)>,
    is_cut_short: bool,
}

pub struct Touched<'a> {
    pub workspace: WorkspaceNum,
    pub path: WorkspacePath,
    pub on_disk: PathBuf,
    pub access: &'a Access,
    /// Which of the action's touches it is.
    pub index: usize,
}

impl<'a> Call<'a> {
    pub fn locate(workspaces: &[Workspace], action: &'a Action, folder: &'a Path) -> Self {
        let (changes, mut reads): (Vec<_>, Vec<_>) =
            action.touches.iter().enumerate().partition(|(_, touch)| touch.access.is_change());
        let mut seen: HashSet<&Path> = changes.iter().map(|(_, touch)| touch.path.as_path()).collect();
        reads.retain(|(_, touch)| seen.insert(&touch.path));

        let mut call = Self {
            action,
            folder,
            touched: Vec::new(),
            changed: Vec::new(),
            is_cut_short: changes.len() > MAX_CHANGES,
        };
        for (index, touch) in changes.into_iter().take(MAX_CHANGES).chain(reads.into_iter().take(MAX_READS)) {
            let access = &touch.access;
            let names = match (access, touch.path.parent().zip(touch.path.file_name())) {
                // Removing a symlink removes the link, and nothing where it leads.
                (Access::Remove, Some((parent, name))) if touch.path.is_symlink() => {
                    resolve(parent).names().map(|parent| parent.join(name)).collect()
                }
                _ => resolve(&touch.path).names().collect::<Vec<_>>(),
            };
            for found in locations_of(workspaces, &names) {
                call.touched.push(Touched {
                    workspace: found.workspace.num,
                    path: found.path,
                    on_disk: names[0].clone(),
                    access,
                    index,
                });
            }
            if access.is_change() {
                // A removed folder takes with it the workspaces that lie in it.
                let within = workspaces.iter().filter(|workspace| {
                    *access == Access::Remove
                        && workspace.attached
                        && workspace.root != names[0]
                        && workspace.root.starts_with(&names[0])
                });
                call.touched.extend(within.map(|workspace| Touched {
                    workspace: workspace.num,
                    path: WorkspacePath::root(),
                    on_disk: workspace.root.clone(),
                    access,
                    index,
                }));
                call.changed.extend(names.into_iter().map(|name| (name, access)));
            }
        }
        call
    }

    /// Why part of the call is not known.
    pub fn unreadable(&self) -> Option<&str> {
        self.action.unreadable.as_deref().or(self.is_cut_short.then_some("it changes too many files"))
    }
}
