//! Optional help from a model. Nothing here runs unless a user asks for it by name.
//!
//! Invariant: an answer becomes a suggestion, and never a change.

pub mod provider;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::home::Home;
use super::project::Project;
use super::suggestions;
use super::team::{Remote, conflicts};
use crate::core::assist::wire::Model;
use crate::core::assist::{Answer, Answered, Job, Task, Text, Verdict};
use crate::core::knowledge::merge::merge;
use crate::core::knowledge::suggestion::{Advice, Proposal, Suggestion};
use crate::core::knowledge::{Change, Content, Id, Item, Status, secrets};
use crate::core::team::{API, Endpoint};
use crate::core::text::summary;
use crate::store::{Link, Setting};

const MAX_REASON_CHARACTERS: usize = 500;

/// The provider that the user has chosen on this machine.
#[derive(Serialize, Deserialize)]
pub struct Choice(pub Model);

impl Setting for Choice {
    const NAME: &str = "assist";
}

pub struct Request {
    task: Task,
    /// `None` for a draft.
    target: Option<Item>,
    /// What the answer's title and body go into.
    start: Content,
    settles: Option<Id>,
    has_personal: bool,
}

pub enum Route {
    Own(Model),
    Team(Box<Link>),
}

pub enum Outcome {
    Suggested(Box<Suggestion>),
    /// With the model's reason.
    Unchanged(String),
}

impl Request {
    fn about(job: Job, item: Item) -> Result<Self> {
        ensure!(item.status() != Status::Deleted, "{} is deleted", item.id.short());
        let start = item.content().clone();
        let task = Task { job, items: vec![Text::of("the item", &start)], notes: Vec::new() };
        Ok(Self { task, has_personal: start.personal, start, target: Some(item), settles: None })
    }

    fn with(&mut self, role: &str, content: &Content) {
        self.task.items.push(Text::of(role, content));
        self.has_personal |= content.personal;
    }

    /// A finding about two items quotes both.
    fn with_grounds(&mut self, project: &Project, proposal: &Proposal) -> Result<()> {
        let grounds = [&proposal.reason].into_iter().chain(proposal.evidence());
        self.task.notes.extend(grounds.filter(|line| !line.is_empty()).cloned());
        if let Some((id, _)) = proposal.other()
            && let Some(other) = project.store.item_by_id(project.workspace().num, id)?
        {
            self.with("the other item, which stays as it is", other.content());
        }
        Ok(())
    }

    pub fn tidy(item: Item) -> Result<Self> {
        Self::about(Job::Tidy, item)
    }

    /// `start` has the new item's kind and paths.
    pub fn draft(start: Content, notes: String) -> Result<Self> {
        ensure!(!notes.trim().is_empty(), "say what the item should be about");
        let task =
            Task { job: Job::Draft, items: vec![Text::of("the item to write", &start)], notes: vec![notes] };
        Ok(Self { task, has_personal: start.personal, start, target: None, settles: None })
    }

    pub fn repair(project: &Project, typed: &str) -> Result<Self> {
        let Suggestion { proposal, .. } = suggestions::find(project, typed)?;
        let (item, _) = suggestions::target(project, &proposal)?
            .context("that suggestion is about no item; `pathrule assist draft` writes a new one")?;
        let mut request = Self::about(Job::Repair, item)?;
        request.with_grounds(project, &proposal)?;
        if proposal.change == Change::Edited {
            request.with("a suggested version of the item", &proposal.content);
        }
        Ok(request)
    }

    /// It goes by the open findings, so run the detectors first.
    pub fn judge(project: &Project, item: Item, now: Timestamp) -> Result<Self> {
        let (id, mut request) = (item.id.clone(), Self::about(Job::Judge, item.clone())?);
        request.task.notes.push(format!(
            "Today is {}. It was last written or confirmed on {}.",
            now.strftime("%F"),
            item.head.at.strftime("%F")
        ));
        for Suggestion { proposal, .. } in
            project.store.suggestions(project.workspace().num, false, 0, u32::MAX)?
        {
            if proposal.finding.is_some() && proposal.target.as_ref().is_some_and(|(target, _)| *target == id)
            {
                request.with_grounds(project, &proposal)?;
            }
        }
        Ok(request)
    }

    pub fn merge(project: &Project, typed: &str) -> Result<Self> {
        let conflict = conflicts::find(project, typed)?;
        let item = project
            .store
            .item_by_id(project.workspace().num, &conflict.item)?
            .filter(|item| item.status() != Status::Deleted);
        let Some(item) = item.filter(|_| conflict.mine.change != Change::Deleted) else {
            bail!(
                "one side of that conflict is deleted, so there is nothing to merge; see `pathrule conflicts resolve`"
            );
        };
        let (mut request, mine) = (Self::about(Job::Merge, item)?, &conflict.mine.content);
        "the team's side".clone_into(&mut request.task.items[0].role);
        request.with("the user's side", mine);
        if let Some(base) = &conflict.base {
            request.with("the base that both started from", base);
            request.start = merge(base, mine, &request.start).0;
        }
        Ok(Self { settles: Some(conflict.id), ..request })
    }

    /// This machine's provider, or else that of the workspace's server.
    pub fn route(&self, project: &Project) -> Result<Route> {
        self.task.ensure_small()?;
        self.task.notes.iter().try_for_each(|note| secrets::ensure_none("the notes", note))?;
        let choose = "choose one with `pathrule assist use`";
        match (project.store.setting::<Choice>()?, project.store.link(project.workspace().num)?) {
            (Some(Choice(model)), _) => Ok(Route::Own(model)),
            (None, Some(_)) if self.has_personal => {
                bail!("a personal item goes to no team server, so this needs a model of your own; {choose}")
            }
            (None, Some(link)) => Ok(Route::Team(link.into())),
            (None, None) => bail!("no model is set up, so nothing was sent; {choose}"),
        }
    }

    /// The address and the body, as they would be sent.
    pub fn preview(&self, route: &Route) -> (String, Value) {
        match route {
            Route::Own(model) => (model.url.clone(), model.request(&self.task)),
            Route::Team(link) => (
                format!("{}{API}{}", link.server, Task::PATH.replace("{workspace}", &link.id)),
                json!(self.task),
            ),
        }
    }

    pub fn send(self, project: &Project, home: &Home, route: &Route) -> Result<Outcome> {
        let answered = match route {
            Route::Own(model) => provider::ask(model, &self.task),
            Route::Team(link) => Remote::new(home, &link.server).patient().call(&[&link.id], &self.task),
        };
        let Answered { model, answer: Answer { verdict, reason, title, body } } = answered?;
        let [reason, title, body] = [reason, title, body].map(Option::unwrap_or_default);
        let mut reason = summary(&reason, MAX_REASON_CHARACTERS);
        secrets::redact(&mut reason);
        let (before, title) = (
            self.target.as_ref().map(Item::content),
            if title.trim().is_empty() { self.start.title.clone() } else { title },
        );
        let (change, content) = match verdict {
            Verdict::Keep if self.task.job == Job::Judge => (Change::Confirmed, self.start),
            Verdict::Keep => return Ok(Outcome::Unchanged(reason)),
            Verdict::Delete => (Change::Deleted, self.start),
            Verdict::Change => (
                if before.is_some() { Change::Edited } else { Change::Created },
                Content { title, body, ..self.start },
            ),
        };
        let content = content
            .validated()
            .and_then(|content| secrets::ensure_none_added(&content, before).map(|()| content));
        let content = content.context("the model's text is not fit to be an item")?;
        if change == Change::Edited && before == Some(&content) && self.settles.is_none() {
            return Ok(Outcome::Unchanged(reason));
        }
        let (target, author) =
            (self.target.map(|item| (item.id, item.head.id)), format!("{} (model)", summary(&model, 80)));
        let proposal = Proposal {
            change,
            target,
            content,
            reason,
            author,
            by_agent: true,
            finding: None,
            advice: Some(Advice { settles: self.settles }),
        };
        project
            .store
            .writing(|| project.store.suggest(project.workspace().num, &proposal, Timestamp::now()))?;
        Ok(Outcome::Suggested(suggestions::find(project, proposal.id().as_str())?.into()))
    }
}
