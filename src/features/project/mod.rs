//! A workspace as seen from one folder, where a user types paths and ids.

pub mod far;
mod place;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::disk::resolve;
use super::home::Home;
use super::locate::Repository;
use super::semantic::Seeker;
use crate::core::knowledge::record::Record;
use crate::core::knowledge::{Item, Kind, WorkspacePath};
use crate::core::text::summary;
use crate::store::{Author, Store, Workspace};
pub use place::Place;

pub struct Project {
    pub store: Store,
    pub place: Place,
    /// Whose daemon knows the meaning of its items.
    home: Option<Home>,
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

    /// A project in an empty store, whose files are on another machine.
    pub fn without_disk(store: Store) -> Result<Self> {
        let workspace = store.add_workspace(Path::new("/"), Path::new("/"))?;
        Ok(Self {
            store,
            place: Place::without_disk(workspace, Default::default(), WorkspacePath::root()),
            home: None,
        })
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
