//! Reads the activity trail, one entry for each item that an agent was sent.

use std::collections::HashSet;
use std::ops::ControlFlow;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::project::Project;
use crate::core::knowledge::{Id, Item, Kind, Scope, VersionNum, WorkspacePath};
use crate::core::routing::reply::Form;
use crate::store::activity::{Event, Group, Moment};

#[derive(Default)]
pub struct Filter {
    pub item: Option<Item>,
    pub under: Option<Scope>,
    /// Any part of a session's or a subagent's id.
    pub session: Option<String>,
}

/// What is known of the item is `None` once it has been purged.
#[derive(Serialize)]
pub struct Entry {
    pub at: Timestamp,
    pub client: String,
    pub session: String,
    pub subagent: Option<String>,
    pub moment: Moment,
    pub id: Option<Id>,
    pub version_id: Option<Id>,
    pub kind: Option<Kind>,
    pub title: Option<String>,
    pub form: Form,
    pub path: Option<String>,
    pub scope: Option<String>,
    pub why: String,
}

/// Newest first.
pub fn entries(project: &Project, filter: &Filter, limit: usize) -> Result<Vec<Entry>> {
    let store = &project.store;
    store.reading(|| {
        let versions = filter.item.as_ref().map(|item| store.versions(item.num)).transpose()?;
        let versions: Option<HashSet<u32>> =
            versions.map(|versions| versions.iter().map(|version| version.num.0).collect());
        let mut entries = Vec::new();
        store.each_event(project.workspace().num, |at, event| {
            let groups = event.groups.iter().filter(|group| filter.admits(&event, group));
            let sent = groups.flat_map(|group| group.versions.iter().map(move |version| (group, *version)));
            let wanted = sent
                .filter(|(_, version)| versions.as_ref().is_none_or(|versions| versions.contains(version)));
            for (group, version) in wanted.take(limit - entries.len()) {
                let (id, version) = store.version(VersionNum(version))?.unzip();
                entries.push(Entry {
                    at,
                    client: event.client.clone(),
                    session: event.session.clone(),
                    subagent: event.subagent.clone(),
                    moment: group.moment,
                    id,
                    version_id: version.as_ref().map(|version| version.id.clone()),
                    kind: version.as_ref().map(|version| version.content.kind),
                    title: version.map(|version| version.content.title),
                    form: group.form,
                    path: group.reason.path.clone(),
                    scope: group.reason.scope.clone(),
                    why: why(group),
                });
            }
            Ok(if entries.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(entries)
    })
}

impl Filter {
    fn admits(&self, event: &Event, group: &Group) -> bool {
        let mut agents = event.subagent.iter().chain([&event.session]);
        let path = || WorkspacePath::root().join(group.reason.path.as_ref().or(group.reason.scope.as_ref())?);
        self.session.as_ref().is_none_or(|part| agents.any(|id| id.contains(part)))
            && self.under.as_ref().is_none_or(|scope| path().is_some_and(|path| scope.covers(&path)))
    }
}

fn why(group: &Group) -> String {
    let scope = group.reason.scope.as_deref().unwrap_or("/");
    let path = group.reason.path.clone().unwrap_or_else(|| format!("a path under {scope}"));
    match group.moment {
        Moment::Start => "the agent started".to_owned(),
        Moment::Prompt if group.reason.scope.is_none() => "words of the prompt matched".to_owned(),
        Moment::Prompt => format!("the prompt named {path}"),
        Moment::Read => format!("read {path}"),
        Moment::Write => format!("went to change {path}"),
        Moment::Denied if group.reason.path.is_none() => "denied a command".to_owned(),
        Moment::Warned if group.reason.path.is_none() => "warned of a command".to_owned(),
        Moment::Denied if group.reason.scope.is_none() => format!("denied a commit after a change to {path}"),
        Moment::Denied => format!("denied a change to {path}"),
        Moment::Warned => format!("warned of a change to {path}"),
        Moment::Reminded => format!("required a command after a change to {path}"),
        Moment::Held => format!("held the first write, to {path}"),
    }
}
