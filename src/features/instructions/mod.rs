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
use crate::core::knowledge::{Content, WorkspacePath};
use crate::store::Author;
use read::Reader;

#[derive(Default, Serialize)]
pub struct Report {
    /// The files that were read.
    pub files: Vec<String>,
    pub items: Vec<Outcome>,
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
        // A folded item is made of all its files, so those are read too.
        let reader = loop {
            let reader = Reader::read(&project.place, &files, author.allows_secrets);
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
        let (entries, mut report) = (reader.entries.list, reader.report);
        report.items = update::Update { project, author, writer }.apply(entries, known, &reader.whole)?;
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
