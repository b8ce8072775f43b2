//! Imports the instruction files that a repository already has. It only ever reads them.

mod find;
mod read;
mod update;

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use serde::Serialize;

pub use find::{Found, is_markdown, named, tracked, untracked};
pub use update::{Action, Outcome};

use super::project::Project;
use crate::core::instructions::Entries;
use crate::core::knowledge::{Content, Id, Status, WorkspacePath};
use crate::store::Author;
use read::Reader;

#[derive(Default, Serialize)]
pub struct Report {
    /// The files that were read.
    pub files: Vec<String>,
    pub items: Vec<Outcome>,
    /// Files that were imported once and no longer exist. Their items stay.
    pub gone: BTreeSet<String>,
    pub redacted: Vec<String>,
    pub warnings: Vec<String>,
    /// Each names a file that could not be read, and the cause.
    pub errors: Vec<String>,
}

pub fn import(project: &Project, author: &Author, files: Vec<WorkspacePath>) -> Result<Report> {
    let (store, workspace) = (&project.store, project.workspace().num);
    let mut files: BTreeSet<WorkspacePath> = files.into_iter().collect();
    store.write(workspace, author, |writer| {
        let known = store.imports(workspace)?;
        let mut touched = Vec::new();
        for (id, imported) in known.iter().filter(|(_, imported)| imported.removed_as.is_none()) {
            let item = store.item_by_id(workspace, id)?.filter(|item| item.status() != Status::Deleted);
            touched.extend(item.is_none_or(|item| *item.content() != imported.content).then_some(imported));
        }
        let is_allowed = |value: &str| {
            author.allows_secrets || known.iter().any(|(_, imported)| imported.content.body.contains(value))
        };
        // A folded item is made of all its files, so those are read too.
        let reader = loop {
            let mut entries = Entries::default();
            touched.iter().for_each(|imported| entries.pin(&imported.keys, &imported.content));
            let reader = Reader::read(&project.place, &files, entries, &is_allowed);
            let bodies: HashSet<&str> =
                reader.entries.list.iter().map(|entry| entry.content.body.as_str()).collect();
            let related = known.iter().map(|(_, imported)| &imported.content).filter(|content| {
                bodies.contains(content.body.as_str()) || sources(content).any(|file| files.contains(&file))
            });
            let more: Vec<_> = related
                .flat_map(sources)
                .filter(|file| !files.contains(file) && project.place.exists(file))
                .collect();
            if more.is_empty() {
                break reader;
            }
            files.extend(more);
        };
        let (entries, mut report, whole) = (reader.entries.list, reader.report, reader.whole);
        report.items = update::Update { project, author, writer }.apply(entries, known, &whole)?;
        let imported: HashSet<&Id> = report.items.iter().map(|item| &item.id).collect();
        for (id, left) in store.imports(workspace)?.iter().filter(|(id, _)| !imported.contains(id)) {
            let is_gone = sources(&left.content).all(|file| !project.place.exists(&file));
            if is_gone && store.item_by_id(workspace, id)?.is_some_and(|item| item.status() == Status::Active)
            {
                report.gone.extend(sources(&left.content).map(|file| file.to_string()));
            }
        }
        Ok(report)
    })
}

/// The files that an import starts from to reach this item.
fn sources(content: &Content) -> impl Iterator<Item = WorkspacePath> {
    content
        .origin
        .iter()
        .flat_map(|origin| &origin.files)
        .filter_map(|file| WorkspacePath::root().join(file.entry()))
}
