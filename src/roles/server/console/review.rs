//! The queue of changes that wait for a person.

use askama::Template;

use super::Answer;
use super::frame::InOrg;
use crate::core::knowledge::{Content, describe};
use crate::core::team::api::List;
use crate::core::team::oversight::{Decide, Waiting};
use crate::core::text::printable;
use crate::features::server::Query;
use crate::roles::web::Shown;

#[derive(Template)]
#[template(path = "review.html", config = "src/askama.toml")]
struct Queue<'a> {
    at: &'a InOrg,
    entries: Vec<Entry>,
    pages: (Option<String>, Option<String>),
}

struct Entry {
    waiting: Waiting,
    lines: Lines,
    later_edits: Lines,
}

/// Each with its tone.
type Lines = Vec<(&'static str, String)>;

/// Characters that would hide or reorder text are spelled out.
fn compared(documents: [String; 2]) -> Lines {
    let [before, after] = documents.map(|document| printable(&document));
    let tone = |line: &str| {
        [('+', "accent"), ('-', "alarm"), ('@', "aside")]
            .into_iter()
            .find(|(mark, _)| line.starts_with(*mark))
    };
    describe::diff(&before, &after)
        .into_iter()
        .map(|line| (tone(&line).map_or("", |(_, tone)| tone), line))
        .collect()
}

impl Entry {
    fn of(waiting: Waiting) -> Self {
        let since = waiting
            .base
            .as_ref()
            .zip(waiting.latest.as_ref())
            .map(|(base, latest)| [base, latest].map(describe::document));
        Self {
            lines: compared(waiting.proposal.documents(waiting.base.as_ref())),
            later_edits: compared(since.unwrap_or_default()),
            waiting,
        }
    }

    /// The item as the reviewer knows it.
    fn item(&self) -> &Content {
        self.waiting.base.as_ref().unwrap_or(&self.waiting.proposal.content)
    }

    fn takes_away(&self) -> Option<&str> {
        let Waiting { base, proposal, supersedes, .. } = &self.waiting;
        supersedes
            .as_deref()
            .filter(|_| base.as_ref().is_none_or(|base| base.supersedes != proposal.content.supersedes))
    }
}

pub async fn page(at: InOrg) -> Answer {
    let act = async {
        let decision = at.field("decision");
        let decide =
            Decide { accepts: decision == "accept" || decision == "force", force: decision == "force" };
        let notice = if decide.accepts { "accepted" } else { "dismissed" };
        at.call.ask(&[at.field("workspace"), at.field("id")], decide).await.map(|_| at.done(notice))
    };
    let show = async {
        let page = at.call.ask(&[&at.org.id], List::<Waiting>::from(at.offset(), Waiting::MAX_PAGE)).await?;
        // Comparing long texts takes a while.
        let entries = tokio::task::spawn_blocking(|| page.items.into_iter().map(Entry::of).collect()).await?;
        at.page("Review", Queue { at: &at, entries, pages: at.pages(page.next) }).await
    };
    at.answer(act, show).await
}
