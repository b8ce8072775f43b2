//! A workspace as seen from one folder, where a user types paths and ids.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::disk::resolve;
use super::home::Home;
use super::locate::{Location, Repository, locate, locations};
use super::semantic::Seeker;
use crate::core::knowledge::record::Record;
use crate::core::knowledge::{Item, Kind, Scope, WorkspacePath};
use crate::core::text::summary;
use crate::store::{Author, Store, Workspace};

pub struct Project {
    pub store: Store,
    pub place: Place,
    /// Whose daemon knows the meaning of its items.
    home: Option<Home>,
}

/// A folder within a workspace.
pub struct Place {
    pub workspace: Workspace,
    /// The folder, with symlinks resolved.
    folder: PathBuf,
    here: WorkspacePath,
}

#[derive(Debug)]
pub struct NotAttached {
    folder: PathBuf,
    hint: Option<String>,
}

impl std::fmt::Display for NotAttached {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            formatter,
            "{} is not attached; run `pathrule init` in your repository",
            self.folder.display()
        )?;
        self.hint.iter().try_for_each(|hint| write!(formatter, ", or {hint}"))
    }
}

impl std::error::Error for NotAttached {}

impl Project {
    pub fn open(home: &Home, folder: &Path) -> Result<Self> {
        let not_attached = |hint| NotAttached { folder: folder.to_owned(), hint };
        let store = home.existing_store()?.ok_or_else(|| not_attached(None))?;
        let Some(place) = Place::of(&store.workspaces()?, folder) else {
            bail!(not_attached(super::workspaces::moved_hint(&store)?));
        };
        Ok(Self { store, place, home: Some(home.clone()) })
    }

    /// A project in memory that holds only `rules`. It lies where `like` does, or else is the
    /// repository around `folder`.
    pub fn scratch(
        like: Option<&Workspace>,
        folder: &Path,
        author: &Author,
        rules: Vec<Record>,
    ) -> Result<Self> {
        let (store, folder) = (Store::in_memory()?, &resolve(folder).real);
        let around = || {
            folder
                .ancestors()
                .find_map(Repository::at)
                .unwrap_or(Repository { root: folder.clone(), git_dir: folder.join(".git") })
        };
        let Repository { root, git_dir } = like.map_or_else(around, |like| Repository {
            root: like.root.clone(),
            git_dir: like.git_dir.clone(),
        });
        let workspace = store.add_workspace(&root, &git_dir)?;
        store.write(workspace.num, &Author { allows_secrets: true, ..author.clone() }, |writer| {
            rules.into_iter().try_for_each(|rule| writer.create(rule.id, rule.content).map(drop))
        })?;
        let place = Place::of(&[workspace], folder)
            .with_context(|| format!("{} is outside {}", folder.display(), root.display()))?;
        Ok(Self { store, place, home: None })
    }

    pub fn seeker(&self) -> Seeker<'_> {
        Seeker::new(self.home.as_ref())
    }

    pub fn workspace(&self) -> &Workspace {
        &self.place.workspace
    }

    /// The item, of this kind if one is given, whose id is or starts with `typed`.
    pub fn find(&self, typed: &str, kind: Option<Kind>) -> Result<Item> {
        let typed = typed.trim();
        ensure!(!typed.is_empty(), "the id is empty");
        let search = |text: &str, kind| self.store.items_by_prefix(self.workspace().num, text, kind);
        let mut found = search(typed, kind)?;
        if found.is_empty() {
            found = search(&typed.to_lowercase(), kind)?;
        }
        // `sec-1` is an id of its own, not the start of `sec-12`.
        let cuts_a_number = |item: &Item| {
            let rest = item.id.as_str().get(typed.len()..).unwrap_or_default();
            item.id.short() == item.id.as_str()
                && typed.ends_with(|c: char| c.is_ascii_digit())
                && !rest.is_empty()
                && rest.bytes().all(|byte| byte.is_ascii_digit())
        };
        found.retain(|item| !cuts_a_number(item));
        let noun = kind.map_or("item", Kind::as_str);
        match &found[..] {
            [first, rest @ ..] if rest.is_empty() || first.id.as_str() == typed => Ok(found.swap_remove(0)),
            [] => match &search(typed, None)?[..] {
                [other] if kind.is_some_and(|kind| kind != other.content().kind) => {
                    bail!("{typed} is a {0}, not a {noun}; use `pathrule {0}`", other.content().kind)
                }
                _ => {
                    bail!("no {noun} has an id that starts with {:?}; a search finds ids", summary(typed, 64))
                }
            },
            several => {
                let lines: String =
                    several.iter().map(|item| format!("\n  {}  {}", item.id, item.content().title)).collect();
                bail!("more than one {noun} has an id that starts with {typed:?}; type more of it:{lines}")
            }
        }
    }
}

impl Place {
    pub fn of(workspaces: &[Workspace], folder: &Path) -> Option<Self> {
        let folder = resolve(folder).real;
        let Location { workspace, path } =
            locate(workspaces, &folder).filter(|found| found.workspace.attached)?;
        Some(Self { workspace: workspace.clone(), folder, here: path })
    }

    /// The places that a typed path names, the real one first. A relative path starts from this
    /// folder. One with a leading `/` starts from the workspace's root, unless it is the full path
    /// of something in the workspace.
    pub fn paths(&self, typed: &str) -> Result<Vec<WorkspacePath>> {
        let typed = typed.trim().replace('\\', "/");
        let on_disk = |path: &Path| -> Vec<WorkspacePath> {
            locations(std::slice::from_ref(&self.workspace), path)
                .into_iter()
                .map(|found| found.path)
                .collect()
        };
        let spelled = self.here.join(&typed);
        let exists = spelled.as_ref().is_some_and(|path| self.exists(path));
        if spelled.is_none() || (typed.starts_with('/') && !exists) {
            let found = on_disk(&self.folder.join(&typed));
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
        let spelled = spelled.filter(|path| !is_elsewhere(path));
        let spelled = spelled
            .with_context(|| format!("{typed} is outside the workspace {}", self.workspace.root.display()))?;
        let found = on_disk(&self.on_disk(&spelled));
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
        let (scope, typed) = (self.scope(typed)?, typed.trim());
        let path = self.here.join(scope.as_str()).unwrap_or_else(WorkspacePath::root);
        let top = path.lineage().nth(1).and_then(|top| path.join(top));
        let is_on_machine = |top: WorkspacePath| {
            typed.starts_with(top.as_str()) && !self.exists(&top) && Path::new(top.as_str()).exists()
        };
        let is_in_a_home_or_drive = typed.starts_with("~/")
            || typed == "~"
            || matches!(typed.as_bytes(), [_, b':', b'/' | b'\\', ..]);
        let leads_out = self.within(&self.on_disk(&path)).is_none();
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
        self.within(&self.on_disk(&spelled)).unwrap_or(spelled)
    }

    /// The top of the repository that this folder is in, from which a diff's paths start.
    pub fn repository_top(&self) -> WorkspacePath {
        let mut folders = self.here.lineage().filter_map(|folder| self.here.join(folder)).collect::<Vec<_>>();
        folders.retain(|folder| self.on_disk(folder).join(".git").exists());
        folders.pop().unwrap_or_else(WorkspacePath::root)
    }

    pub fn exists(&self, path: &WorkspacePath) -> bool {
        self.on_disk(path).symlink_metadata().is_ok()
    }

    /// The path in the checkout that this folder is in, which may be a worktree.
    pub fn on_disk(&self, path: &WorkspacePath) -> PathBuf {
        let top = self.folder.ancestors().nth(self.here.names().count()).unwrap_or(&self.workspace.root);
        top.join(&path.as_str()[1..])
    }
}
