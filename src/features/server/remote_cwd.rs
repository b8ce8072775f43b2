//! Which workspace a remote agent means by `cwd`, and where in it that is.

use anyhow::{Result, bail, ensure};
use unicode_normalization::UnicodeNormalization;

use crate::core::knowledge::WorkspacePath;
use crate::core::team::api::Workspace;
use crate::core::team::names;
use crate::core::text::summary;
use crate::features::project::far::{self, Far, MACHINE_FOLDERS};
use crate::features::project::{Place, Project};
use crate::features::team::sharing::full_name;

const MAX_NAMED: usize = 50;

pub struct Cwd(String);

/// What a checkout's folder may be called.
fn folder_names(workspace: &Workspace) -> Vec<String> {
    let repository = workspace.remote.as_deref().and_then(|remote| remote.rsplit('/').next());
    [workspace.name.as_str()]
        .into_iter()
        .chain(repository)
        .map(|name| name.nfc().collect::<String>().to_lowercase())
        .collect()
}

impl Cwd {
    pub fn of(typed: &str) -> Self {
        Self(far::spelled(typed))
    }

    fn names(&self, own: &Workspace) -> bool {
        let is_named =
            |name: &&String| name.nfc().collect::<String>().to_lowercase() == self.0.to_lowercase();
        [&own.id, &own.name, &full_name(own)].iter().any(is_named)
            || own.remote == Some(names::remote(&self.0))
    }

    pub fn choose<'a>(&self, workspaces: &'a [Workspace]) -> Result<&'a Workspace> {
        let mut found: Vec<_> = workspaces.iter().filter(|own| self.names(own)).collect();
        if found.is_empty() && self.0.starts_with('/') {
            found.extend(
                workspaces.iter().filter(|own| far::tops(&self.0, &folder_names(own)).next().is_some()),
            );
        }
        // A folder's name may say nothing, but a name or a remote that is not this workspace's means another.
        let (shown, is_open) = (summary(&self.0, 200), self.0.is_empty() || self.0.starts_with(['/', '.']));
        let (problem, choices) = match (&found[..], workspaces) {
            ([one], _) => return Ok(one),
            ([], [only]) if is_open => return Ok(only),
            (_, []) => bail!(
                "the user has no workspace that this client may use; they share one with `pathrule workspace share`"
            ),
            ([], _) if self.0.is_empty() => {
                ("there are several workspaces".to_owned(), workspaces.iter().collect())
            }
            ([], _) => (
                format!("{shown:?} names no workspace that this client may use"),
                workspaces.iter().collect(),
            ),
            _ => (format!("{shown:?} fits several workspaces"), found),
        };
        bail!(
            "{problem}; give one of these as `cwd`: {}",
            choices.into_iter().take(MAX_NAMED).map(full_name).collect::<Vec<_>>().join(", ")
        )
    }

    /// A folder that says nothing of the workspace is taken for its top. It may as well be another
    /// repository, so nothing is written from there.
    pub fn place(&self, project: &Project, own: &Workspace, writes: bool) -> Result<Place> {
        let (store, root) = (&project.store, WorkspacePath::root());
        let workspace = store.workspaces()?.swap_remove(0);
        let has_items = |path: &str| {
            root.join(path).is_some_and(|path| {
                store
                    .page_under(workspace.num, &path, None, &Default::default(), 1)
                    .is_ok_and(|page| !page.items.is_empty())
            })
        };
        let top_has_items = |path: &str| path.split('/').find(|name| !name.is_empty()).is_some_and(has_items);
        let (cwd, names) = (if self.names(own) { "" } else { &self.0 }, folder_names(own));
        // The name can come twice, as in `/home/shop/work/shop` and in a package `shop/shop`.
        let named =
            far::tops(cwd, &names).find(|top| top_has_items(&cwd[*top..])).or(far::tops(cwd, &names).last());
        let top = match named {
            _ if !cwd.starts_with('/') || cwd == "/" => 0,
            Some(top) => top,
            None if has_items(cwd) => 0,
            None => {
                ensure!(
                    !writes,
                    "{:?} may be another repository than {1}; if you mean that one, give {1:?} as `cwd`",
                    summary(cwd, 200),
                    full_name(own)
                );
                cwd.len()
            }
        };
        let foreign = MACHINE_FOLDERS.into_iter().filter(|folder| !has_items(folder)).collect();
        let here = root.join(&cwd[top..]).unwrap_or_else(WorkspacePath::root);
        Ok(Place::without_disk(
            workspace,
            Far { top: cwd[..top].trim_end_matches('/').to_owned(), names, foreign },
            here,
        ))
    }
}
