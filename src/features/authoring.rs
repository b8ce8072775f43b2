//! Writing items. Each change starts from the item as it is inside the transaction, so two writers
//! never undo each other's work.

use anyhow::{Context, Result, bail, ensure};

use super::project::Project;
use crate::core::knowledge::{Change, Content, Item, Status, TRASH_DAYS, Version};
use crate::store::{Author, Writer};

/// The item after a request, and whether the request changed it.
pub struct Saved {
    pub item: Item,
    pub changed: bool,
}

/// Adding what is already there adds nothing, so a retry is safe.
pub fn add(project: &Project, author: &Author, content: Content) -> Result<Saved> {
    let (content, workspace) = (content.validated()?, project.workspace().num);
    project.store.write(workspace, author, |writer| {
        let twin = project.store.item_with_content(workspace, &content)?;
        Ok(match twin.filter(|twin| twin.status() == Status::Active && *twin.content() == content) {
            Some(item) => Saved { item, changed: false },
            None => Saved { item: writer.create(None, content)?, changed: true },
        })
    })
}

/// `change` is given the latest version, and returns the content that should follow it.
pub fn edit(
    project: &Project,
    author: &Author,
    item: &Item,
    change: impl FnOnce(&Version) -> Result<Content>,
) -> Result<Saved> {
    revise(project, author, item, |writer, item| {
        let kind = item.content().kind;
        ensure!(
            item.status() != Status::Deleted,
            "{0} is deleted; first run `pathrule {kind} restore {0}`",
            item.id.short()
        );
        let content = change(&item.head)?.validated()?;
        (content != *item.content()).then(|| writer.revise(item, Change::Edited, content)).transpose()
    })
}

pub fn delete(project: &Project, author: &Author, item: &Item) -> Result<Saved> {
    revise(project, author, item, |writer, item| {
        (item.status() != Status::Deleted)
            .then(|| writer.revise(item, Change::Deleted, item.content().clone()))
            .transpose()
    })
}

/// Brings back a deleted item, or with `version` the content that the item had then.
pub fn restore(project: &Project, author: &Author, item: &Item, version: Option<&Version>) -> Result<Saved> {
    revise(project, author, item, |writer, item| {
        let content = version.map_or(item.content(), |version| &version.content);
        let differs = item.status() == Status::Deleted || content != item.content();
        differs.then(|| writer.revise(item, Change::Restored, content.clone())).transpose()
    })
}

fn revise(
    project: &Project,
    author: &Author,
    item: &Item,
    write: impl FnOnce(&mut Writer, &Item) -> Result<Option<Item>>,
) -> Result<Saved> {
    project.store.write(project.workspace().num, author, |writer| {
        let expired =
            || format!("{} was deleted more than {TRASH_DAYS} days ago, and is gone", item.id.short());
        let current = project.store.item(item.num)?.with_context(expired)?;
        let revised = write(writer, &current)?;
        Ok(Saved { changed: revised.is_some(), item: revised.unwrap_or(current) })
    })
}

/// The version with this number in the item's history, counted from 1, or else with this id prefix.
pub fn version(project: &Project, item: &Item, typed: &str) -> Result<Version> {
    let mut versions = project.store.versions(item.num)?;
    let number = typed
        .trim_start_matches('v')
        .parse::<usize>()
        .ok()
        .filter(|number| (1..=versions.len()).contains(number));
    if let Some(number) = number {
        return Ok(versions.swap_remove(number - 1));
    }
    // Anything shorter is more likely a mistyped number than an id.
    let matches: Vec<&Version> = versions
        .iter()
        .filter(|version| typed.len() >= 4 && version.id.as_str().starts_with(typed))
        .collect();
    match matches[..] {
        [only] => Ok(only.clone()),
        _ => bail!("{} has no version {typed:?}; its versions are 1 to {}", item.id.short(), versions.len()),
    }
}
