//! Writing items. Each change starts from the item as it is inside the transaction, so two writers
//! never undo each other's work.

use anyhow::{Context, Result, bail, ensure};

use super::project::Project;
use crate::core::knowledge::suggestion::{Proposal, State};
use crate::core::knowledge::{Change, Content, Id, Item, Status, TRASH_DAYS, Version};
use crate::store::{ASK_A_PERSON, Author, NeedsPerson};

/// The item after a request, and whether the request changed it.
pub struct Saved {
    pub item: Item,
    pub changed: bool,
}

/// The error for a change that was not made, but kept for a person to decide.
#[derive(Debug)]
pub struct Suggested {
    pub id: Id,
    pub state: State,
    why: NeedsPerson,
}

impl std::fmt::Display for Suggested {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let id = self.id.short();
        let effect = if matches!(self.why, NeedsPerson::Review) {
            "nothing has changed yet"
        } else {
            "it still applies"
        };
        write!(formatter, "{}, so {effect}. ", self.why.cause())?;
        match self.state {
            State::Dismissed => write!(formatter, "This change was suggested before, and dismissed."),
            _ => write!(
                formatter,
                "The change is kept as a suggestion; the user can run `pathrule accept {id}` in their own terminal, or accept it in their team's console."
            ),
        }
    }
}

impl std::error::Error for Suggested {}

pub struct Editor<'a> {
    pub project: &'a Project,
    pub author: &'a Author,
    /// Why, for the person who decides if the change becomes a suggestion.
    pub reason: &'a str,
}

impl<'a> Editor<'a> {
    pub fn new(project: &'a Project, author: &'a Author) -> Self {
        Self { project, author, reason: "" }
    }

    /// Adding what is already there adds nothing, so a retry is safe.
    pub fn add(&self, content: Content) -> Result<Saved> {
        self.add_as(None, content)
    }

    /// With this id, unless an item has it.
    pub fn add_as(&self, id: Option<Id>, content: Content) -> Result<Saved> {
        let (content, store) = (content.validated()?, &self.project.store);
        store
            .writing(|| {
                let twin = store.item_with_content(self.project.workspace().num, &content)?;
                match twin.filter(|twin| twin.status() == Status::Active && *twin.content() == content) {
                    Some(item) => Ok(Ok(Saved { item, changed: false })),
                    None => {
                        let is_taken = id
                            .as_ref()
                            .map(|id| store.item_by_id(self.project.workspace().num, id))
                            .transpose()?
                            .flatten()
                            .is_some();
                        self.save(None, id.filter(|_| !is_taken), Change::Created, content)
                    }
                }
            })?
            .map_err(Into::into)
    }

    /// `change` is given the latest version, and returns the content that should follow it.
    pub fn edit(&self, item: &Item, change: impl FnOnce(&Version) -> Result<Content>) -> Result<Saved> {
        self.revise(item, |item| {
            let kind = item.content().kind;
            ensure!(
                item.status() != Status::Deleted,
                "{0} is deleted; first run `pathrule {kind} restore {0}`",
                item.id.short()
            );
            let content = change(&item.head)?.validated()?;
            Ok((content != *item.content()).then_some((Change::Edited, content)))
        })
    }

    /// `check` is given the latest version, and may refuse.
    pub fn delete(&self, item: &Item, check: impl FnOnce(&Version) -> Result<()>) -> Result<Saved> {
        self.revise(item, |item| match item.status() {
            Status::Deleted => Ok(None),
            _ => check(&item.head).map(|()| Some((Change::Deleted, item.content().clone()))),
        })
    }

    /// Records that the item is still true, which the detectors count from. `check` is given the latest version.
    pub fn confirm(&self, item: &Item, check: impl FnOnce(&Version) -> Result<()>) -> Result<Saved> {
        ensure!(!self.author.is_agent, "only a person can confirm an item; {ASK_A_PERSON}");
        self.revise(item, |item| {
            ensure!(item.status() != Status::Deleted, "{} is deleted", item.id.short());
            check(&item.head).map(|()| Some((Change::Confirmed, item.content().clone())))
        })
    }

    /// Brings back a deleted item, or with `content` what the item once said.
    pub fn restore(&self, item: &Item, content: Option<&Content>) -> Result<Saved> {
        self.revise(item, |item| {
            // Going back must not share what has become personal, nor the other way round.
            let content =
                Content { personal: item.content().personal, ..content.unwrap_or(item.content()).clone() };
            let differs = item.status() == Status::Deleted || content != *item.content();
            Ok(differs.then_some((Change::Restored, content)))
        })
    }

    fn revise(
        &self,
        item: &Item,
        decide: impl FnOnce(&Item) -> Result<Option<(Change, Content)>>,
    ) -> Result<Saved> {
        let store = &self.project.store;
        store
            .writing(|| {
                store.purge_trash(self.author.now)?;
                let expired = || {
                    format!("{} was deleted more than {TRASH_DAYS} days ago, and is gone", item.id.short())
                };
                let item = store.item(item.num)?.with_context(expired)?;
                match decide(&item)? {
                    Some((change, content)) => self.save(Some(&item), None, change, content),
                    None => Ok(Ok(Saved { item, changed: false })),
                }
            })?
            .map_err(Into::into)
    }

    /// A suggestion is the inner error, since the transaction has to commit it.
    fn save(
        &self,
        old: Option<&Item>,
        id: Option<Id>,
        change: Change,
        content: Content,
    ) -> Result<Result<Saved, Suggested>> {
        let (store, workspace, author) = (&self.project.store, self.project.workspace().num, self.author);
        let written = store.write(workspace, author, |writer| match old {
            Some(old) => writer.revise(old, change, content.clone()),
            None => writer.create(id, content.clone()),
        });
        let why: NeedsPerson = match written {
            Ok(item) => return Ok(Ok(Saved { item, changed: true })),
            Err(error) => error.downcast()?,
        };
        let target = old.map(|old| (old.id.clone(), old.head.id.clone()));
        let (reason, by_agent) = (self.reason.to_owned(), author.is_agent);
        let proposal = Proposal {
            change,
            target,
            content,
            reason,
            author: author.name.clone(),
            by_agent,
            finding: None,
            advice: None,
        };
        Ok(Err(Suggested { id: proposal.id(), state: store.suggest(workspace, &proposal, author.now)?, why }))
    }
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
