//! Settling the work that sync has set aside.

use anyhow::{Result, bail};

use crate::core::knowledge::merge::merge;
use crate::core::knowledge::{Change, Content, Status};
use crate::core::team::reconcile::Conflict;
use crate::core::text::summary;
use crate::features::authoring::{Editor, Saved};
use crate::features::project::Project;
use crate::store::Author;

#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    Mine,
    /// The item stays as it now is.
    Theirs,
    /// So it does, and mine becomes a personal item.
    Personal,
}

/// By the start of its own id or of its item's.
pub fn find(project: &Project, typed: &str) -> Result<Conflict> {
    let (prefix, mut found) = (typed.trim(), project.store.conflicts(project.workspace().num)?);
    found.retain(|conflict| {
        !prefix.is_empty() && [&conflict.id, &conflict.item].iter().any(|id| id.as_str().starts_with(prefix))
    });
    match found.len() {
        1 => Ok(found.remove(0)),
        0 => bail!("no conflict has an id that starts with {:?}", summary(typed, 64)),
        _ => bail!(
            "more than one conflict fits {:?}; `pathrule conflicts` shows their ids",
            summary(typed, 64)
        ),
    }
}

/// Gives the item that it changed or added, if any.
pub fn resolve(project: &Project, author: &Author, typed: &str, choice: Choice) -> Result<Option<Saved>> {
    // Its text was checked when it was first written.
    let (store, workspace, author) =
        (&project.store, project.workspace().num, Author { allows_secrets: true, ..author.clone() });
    store.writing(|| {
        let (Conflict { id, item, base, mine, .. }, editor) =
            (find(project, typed)?, Editor::new(project, &author));
        let saved = match (choice, store.item_by_id(workspace, &item)?, mine.change) {
            (Choice::Theirs, ..) | (Choice::Mine, None, Change::Deleted) => None,
            (Choice::Personal, ..) => {
                Some(editor.add(Content { personal: true, supersedes: None, ..mine.content })?)
            }
            (Choice::Mine, None, _) => Some(editor.add(mine.content)?),
            (Choice::Mine, Some(item), Change::Deleted) => Some(editor.delete(&item, |_| Ok(()))?),
            (Choice::Mine, Some(item), _) => {
                // What the team changed elsewhere in the item stays.
                let merged =
                    base.and_then(|base| merge(&base, item.content(), &mine.content).0.validated().ok());
                let content = merged.unwrap_or(mine.content);
                Some(match item.status() {
                    Status::Deleted => editor.restore(&item, Some(&content))?,
                    _ => editor.edit(&item, |_| Ok(content))?,
                })
            }
        };
        store.drop_conflict(workspace, &id).map(|()| saved)
    })
}
