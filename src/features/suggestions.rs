//! Accepting, dismissing and snoozing suggestions.

use anyhow::{Context, Result, bail, ensure};

use super::authoring::{Editor, Saved};
use super::project::Project;
use crate::core::knowledge::merge::merge;
use crate::core::knowledge::suggestion::{Proposal, State, Suggestion};
use crate::core::knowledge::{Change, Content, Id, Item, Status, Version};
use crate::core::text::summary;
use crate::store::{ASK_A_PERSON, Author};

/// The item has changed in a way that does not fit the suggestion.
#[derive(Debug)]
pub struct Clash(pub String);

impl std::fmt::Display for Clash {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}; look at it, then add --force or dismiss the suggestion", self.0)
    }
}

impl std::error::Error for Clash {}

pub fn find(project: &Project, typed: &str) -> Result<Suggestion> {
    let prefix = typed.trim().to_lowercase();
    let mut found = project.store.suggestions_by_prefix(project.workspace().num, &prefix)?;
    ensure!(
        found.len() < 2 && !prefix.is_empty(),
        "more than one suggestion has an id that starts with {prefix:?}"
    );
    found.pop().with_context(|| format!("no suggestion has an id that starts with {:?}", summary(typed, 64)))
}

/// The item that a suggestion is about, and what it said when the suggestion was made.
pub fn target(project: &Project, proposal: &Proposal) -> Result<Option<(Item, Content)>> {
    let Some((id, version)) = &proposal.target else { return Ok(None) };
    let Some(item) = project.store.item_by_id(project.workspace().num, id)? else { return Ok(None) };
    let base = project.store.versions(item.num)?.into_iter().find(|known| known.id == *version);
    Ok(base.map(|base| (item, base.content)))
}

/// Edits made since are kept. Where they clash with the suggestion it fails, unless `overrides`.
pub fn accept(project: &Project, author: &Author, typed: &str, overrides: bool) -> Result<Saved> {
    ensure!(
        !author.is_agent,
        "only a person can accept a suggestion; {ASK_A_PERSON}, with `pathrule accept ID`"
    );
    // Its text was checked when it was suggested.
    let author = Author { allows_secrets: true, ..author.clone() };
    project.store.writing(|| {
        let Suggestion { num, id, state, proposal, .. } = find(project, typed)?;
        ensure!(state != State::Accepted, "the suggestion {} is already accepted", id.short());
        ensure!(
            proposal.has_patch(),
            "{} has no change to accept; mend the item yourself, or dismiss or snooze the suggestion",
            id.short()
        );
        if let Some((other, version)) = proposal.other().filter(|_| !overrides) {
            let stands = |other: Item| other.status() == Status::Active && other.head.id == *version;
            let gone = Clash(format!(
                "{}, which it was like, has gone or changed since this was suggested",
                other.short()
            ));
            ensure!(project.store.item_by_id(project.workspace().num, other)?.is_some_and(stands), gone);
        }
        let author = Author { name: format!("{} (suggested by {})", author.name, proposal.author), ..author };
        let editor = Editor::new(project, &author);
        let stale = |what: &str| Clash(format!("{what} since this was suggested"));
        let saved = match (proposal.change, target(project, &proposal)?) {
            // Teammates who accept it at the same time then add one item, not two.
            (Change::Created, _) => editor.add_as(Some(Id::of(&id)), proposal.content),
            (_, None) => bail!("the item that it is about is gone; dismiss the suggestion"),
            (Change::Restored, Some((item, _))) => editor.restore(&item, Some(&proposal.content)),
            (change @ (Change::Deleted | Change::Confirmed), Some((item, base))) => {
                let is_as_it_was = |latest: &Version| {
                    ensure!(
                        overrides || latest.content == base,
                        stale(&format!("{} has changed", item.id.short()))
                    );
                    Ok(())
                };
                if change == Change::Deleted {
                    editor.delete(&item, is_as_it_was)
                } else {
                    editor.confirm(&item, is_as_it_was)
                }
            }
            (Change::Edited, Some((item, base))) => editor.edit(&item, |latest| {
                let (merged, conflicts) = merge(&base, &latest.content, &proposal.content);
                let what = format!("the {} of {} changed", conflicts.join(" and "), item.id.short());
                ensure!(overrides || conflicts.is_empty(), stale(&what));
                Ok(merged)
            }),
        }?;
        proposal
            .advice
            .iter()
            .flat_map(|advice| &advice.settles)
            .try_for_each(|conflict| project.store.drop_conflict(project.workspace().num, conflict))?;
        project.store.settle_suggestion(num, State::Accepted, author.now)?;
        Ok(saved)
    })
}

pub fn dismiss(project: &Project, author: &Author, typed: &str) -> Result<Suggestion> {
    project.store.writing(|| {
        let suggestion = find(project, typed)?;
        ensure!(
            suggestion.state != State::Accepted,
            "the suggestion {} is already accepted",
            suggestion.id.short()
        );
        let (link, proposal) =
            (project.store.link(project.workspace().num)?.unwrap_or_default(), &suggestion.proposal);
        // A server's replica may know the suggestion only from the feed, which adds the sender.
        let is_own = proposal.author == author.name
            || link.account.is_some_and(|email| proposal.author == format!("{} <{email}>", author.name));
        ensure!(
            !author.is_agent || (proposal.by_agent && is_own),
            "an agent can withdraw only its own suggestions; {ASK_A_PERSON}, with `pathrule dismiss ID`"
        );
        let standing = link.standing;
        let content = &suggestion.proposal.content;
        standing
            .iter()
            // The server may refuse a dismissed finding, which then stays away on this machine alone.
            .filter(|_| !content.personal && proposal.finding.is_none() && proposal.advice.is_none())
            .try_for_each(|standing| standing.ensure_can_change(content))?;
        project.store.settle_suggestion(suggestion.num, State::Dismissed, author.now)?;
        Ok(Suggestion { state: State::Dismissed, at: author.now, ..suggestion })
    })
}

/// On this machine only. With no days, it is listed again.
pub fn snooze(project: &Project, author: &Author, typed: &str, days: u16) -> Result<Suggestion> {
    ensure!(!author.is_agent, "only a person can snooze a suggestion; {ASK_A_PERSON}");
    project.store.writing(|| {
        let (suggestion, until) = (
            find(project, typed)?,
            author.now.checked_add(jiff::SignedDuration::from_hours(24 * i64::from(days)))?,
        );
        ensure!(
            suggestion.state == State::Open,
            "the suggestion {} is already {}",
            suggestion.id.short(),
            suggestion.state
        );
        project.store.snooze_suggestion(suggestion.num, until)?;
        Ok(Suggestion { snoozed_until: Some(until), ..suggestion })
    })
}
