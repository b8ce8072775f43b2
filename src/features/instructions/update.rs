//! Brings the store in line with the files, keeping what was edited in Pathrule.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use serde::Serialize;

use super::sources;
use crate::core::instructions::Entry;
use crate::core::knowledge::merge::merge;
use crate::core::knowledge::suggestion::Proposal;
use crate::core::knowledge::{Change, Content, Id, Item, Kind, Scope, Status, WorkspacePath};
use crate::core::routing::likeness::Vocabulary;
use crate::features::project::Project;
use crate::store::{Author, Imported, Writer};

/// Each is compared with every new entry.
const MAX_ORPHANS: usize = 500;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Added,
    Updated,
    Unchanged,
    /// Its section has left the file.
    Deleted,
    /// It was edited or deleted in Pathrule, and stays so.
    Kept,
    /// Both were edited, or it is strict. The item keeps its text, and the file's is a suggestion.
    Conflict,
}

#[derive(Serialize)]
pub struct Outcome {
    pub action: Action,
    pub id: Id,
    pub kind: Kind,
    pub title: String,
    pub paths: Vec<Scope>,
    pub files: Vec<String>,
}

impl Outcome {
    fn new(action: Action, id: Id, content: Content) -> Self {
        let mut files: Vec<String> =
            content.origin.into_iter().flat_map(|origin| origin.files).map(|file| file.path).collect();
        files.dedup();
        Self { action, id, kind: content.kind, title: content.title, paths: content.scopes, files }
    }
}

pub struct Update<'a, 'w> {
    pub project: &'a Project,
    pub author: &'a Author,
    pub writer: &'a mut Writer<'w>,
}

impl Update<'_, '_> {
    /// `whole` are the files from which a missing section is really gone.
    pub fn apply(
        mut self,
        entries: Vec<Entry>,
        known: Vec<(Id, Imported)>,
        whole: &HashSet<WorkspacePath>,
    ) -> Result<Vec<Outcome>> {
        let (store, workspace) = (&self.project.store, self.project.workspace().num);
        let (partners, mut outcomes) = (
            pair(&entries, &known, |imported| {
                sources(&imported.content).all(|file| !self.project.place.exists(&file))
            }),
            Vec::new(),
        );
        let mut taken: HashSet<Id> = known.iter().map(|(id, _)| id.clone()).collect();
        for (Entry { content, keys }, partner) in entries.into_iter().zip(&partners) {
            let before = partner.map(|index| &known[index]);
            // Teammates who import the same file get the same ids.
            let mut fresh = (0u32..).map(|attempt| Id::of(&(&keys[0], attempt)));
            let id = before.map(|(id, _)| id.clone()).or_else(|| fresh.find(|id| taken.insert(id.clone())));
            let (id, before) = (id.context("no id is free")?, before.map(|(_, imported)| imported));
            let action = self.entry(&id, &content, before).with_context(|| format!("{:?}", content.title))?;
            let imported = Imported { keys, content, removed_as: None };
            if before != Some(&imported) {
                store.save_import(workspace, &id, &imported)?;
            }
            outcomes.push(Outcome::new(action, id, imported.content));
        }
        let paired: HashSet<usize> = partners.into_iter().flatten().collect();
        for (_, (id, imported)) in known.into_iter().enumerate().filter(|(index, _)| !paired.contains(index))
        {
            // A file that was deleted is one that the team has moved into Pathrule.
            let has_left =
                imported.removed_as.is_none() && sources(&imported.content).all(|file| whole.contains(&file));
            let item =
                store.item_by_id(workspace, &id)?.filter(|item| has_left && item.status() != Status::Deleted);
            let Some(item) = item else { continue };
            let is_untouched = *item.content() == imported.content;
            let (action, version) = match is_untouched {
                true => (
                    Action::Deleted,
                    self.writer.revise(&item, Change::Deleted, imported.content.clone())?.head.id,
                ),
                false if item.content().is_strict() => (Action::Kept, item.head.id.clone()),
                false => (Action::Kept, self.disown(&item)?.head.id),
            };
            store.save_import(workspace, &id, &Imported { removed_as: Some(version), ..imported })?;
            outcomes.push(Outcome::new(action, id, item.head.content));
        }
        Ok(outcomes)
    }

    fn entry(&mut self, id: &Id, new: &Content, before: Option<&Imported>) -> Result<Action> {
        let (store, workspace) = (&self.project.store, self.project.workspace().num);
        let removed_as = before.and_then(|before| before.removed_as.as_ref());
        let item = match store.item_by_id(workspace, id)? {
            None if before.is_some() && removed_as.is_none() => return Ok(Action::Kept),
            None => return self.writer.create(Some(id.clone()), new.clone()).map(|_| Action::Added),
            Some(item) if item.status() != Status::Deleted => item,
            Some(item) if removed_as != Some(&item.head.id) => return Ok(Action::Kept),
            Some(item) => {
                return self.writer.revise(&item, Change::Restored, new.clone()).map(|_| Action::Added);
            }
        };
        // Without a record here, the item came from a teammate's import.
        let base = match before {
            Some(before) => before.content.clone(),
            None => store
                .versions(item.num)?
                .into_iter()
                .map(|version| version.content)
                .rfind(|content| !content.equal_files().is_empty())
                .unwrap_or_else(|| new.clone()),
        };
        let (ours, conflicts) = merge(&base, new, item.content());
        let ours = Content { origin: new.origin.clone(), ..ours }.validated()?;
        // An agent can edit the file, so it has no say over a rule that a person has made strict.
        let (is_strict, mut is_changed) = (item.content().is_strict(), ours != *item.content());
        let is_held =
            is_strict && Content { origin: item.content().origin.clone(), ..ours.clone() } != *item.content();
        is_changed &= !is_strict;
        let proposed = merge(&base, item.content(), new).0;
        let item = if is_changed { self.writer.revise(&item, Change::Edited, ours)? } else { item };
        if conflicts.is_empty() && !is_held {
            let unchanged = if item.content() == new { Action::Unchanged } else { Action::Kept };
            return Ok(if is_changed { Action::Updated } else { unchanged });
        }
        let why = if is_held {
            "it is strict".to_owned()
        } else {
            format!("its {} was edited here too", conflicts.join(" and "))
        };
        let file = new.origin.iter().flat_map(|origin| &origin.files).next().map_or("", |file| &file.path);
        let proposal = Proposal {
            change: Change::Edited,
            target: Some((item.id.clone(), item.head.id.clone())),
            content: proposed,
            reason: format!("It changed in {file}, but {why}."),
            author: self.author.name.clone(),
            by_agent: false,
            finding: None,
            advice: None,
        };
        store.suggest(workspace, &proposal, self.author.now).map(|_| Action::Conflict)
    }

    /// No client gets an edited item from a file that no longer has it.
    fn disown(&mut self, item: &Item) -> Result<Item> {
        self.writer.revise(item, Change::Edited, Content { origin: None, ..item.content().clone() })
    }
}

/// For each entry, the earlier import that it continues: one that has its place and its text, else
/// its text, since headings and files get renamed, else its place, else one like it whose file is gone.
fn pair(
    entries: &[Entry],
    known: &[(Id, Imported)],
    is_orphan: impl Fn(&Imported) -> bool,
) -> Vec<Option<usize>> {
    let (mut partners, mut is_taken) = (vec![None; entries.len()], vec![false; known.len()]);
    for (by_place, by_text) in [(true, true), (false, true), (true, false)] {
        let marks = |keys: &[String], content: &Content| -> Vec<Id> {
            let text = by_text.then_some((content.kind, &content.body));
            keys.iter().map(|key| Id::of(&(by_place.then_some(key), text))).collect()
        };
        let mut index = HashMap::<Id, Vec<usize>>::new();
        for (number, (_, imported)) in known.iter().enumerate().rev().filter(|(number, _)| !is_taken[*number])
        {
            marks(&imported.keys, &imported.content)
                .into_iter()
                .for_each(|mark| index.entry(mark).or_default().push(number));
        }
        for (entry, partner) in entries.iter().zip(&mut partners).filter(|(_, partner)| partner.is_none()) {
            for mark in marks(&entry.keys, &entry.content) {
                while let Some(number) = index.get_mut(&mark).filter(|_| partner.is_none()).and_then(Vec::pop)
                {
                    *partner = (!std::mem::replace(&mut is_taken[number], true)).then_some(number);
                }
            }
        }
    }
    let orphans =
        known.iter().enumerate().filter(|(number, (_, imported))| !is_taken[*number] && is_orphan(imported));
    let mut orphans: Vec<_> = orphans
        .take(MAX_ORPHANS)
        .map(|(number, (_, imported))| (number, Vocabulary::of(&imported.content)))
        .collect();
    for (entry, partner) in entries.iter().zip(&mut partners).filter(|(_, partner)| partner.is_none()) {
        let own = (!orphans.is_empty()).then(|| Vocabulary::of(&entry.content));
        let like = own.and_then(|own| orphans.iter().position(|(_, other)| own.is_like(other)));
        *partner = like.map(|at| orphans.remove(at).0);
    }
    partners
}
