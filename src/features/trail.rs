//! The activity trail: one entry for each item that an agent was sent, and for each of its notes.

use std::collections::HashSet;
use std::ops::ControlFlow;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::Serialize;

use super::project::Project;
use crate::core::knowledge::{Id, Item, Kind, Scope, VersionNum, WorkspacePath, secrets};
use crate::core::routing::reply::Form;
use crate::store::activity::{Event, Group, Moment, Note};

const MAX_NOTE_CHARACTERS: usize = 1_000;
const MAX_NOTE_PATHS: usize = 100;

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
    /// `None` for a note.
    pub form: Option<Form>,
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
            if let Some(note) = event.note.as_ref().filter(|note| filter.admits_note(&event, note)) {
                let paths = if note.paths.is_empty() {
                    String::new()
                } else {
                    format!(" on {}", note.paths.join(", "))
                };
                entries.push(Entry {
                    title: Some(note.summary.clone()),
                    path: note.paths.first().cloned(),
                    ..Entry::of(at, &event, Moment::Logged, format!("the agent's note{paths}"))
                });
            }
            let groups = event.groups.iter().filter(|group| filter.admits(&event, group));
            let sent = groups.flat_map(|group| group.versions.iter().map(move |version| (group, *version)));
            let wanted = sent
                .filter(|(_, version)| versions.as_ref().is_none_or(|versions| versions.contains(version)));
            for (group, version) in wanted.take(limit - entries.len()) {
                let (id, version) = store.version(VersionNum(version))?.unzip();
                entries.push(Entry {
                    id,
                    version_id: version.as_ref().map(|version| version.id.clone()),
                    kind: version.as_ref().map(|version| version.content.kind),
                    title: version.map(|version| version.content.title),
                    form: Some(group.form),
                    path: group.reason.path.clone(),
                    scope: group.reason.scope.clone(),
                    ..Entry::of(at, &event, group.moment, why(group))
                });
            }
            Ok(if entries.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(entries)
    })
}

/// Keeps an agent's own account of its work.
pub fn log(project: &Project, (client, session): (&str, &str), note: Note, now: Timestamp) -> Result<()> {
    let length = note.summary.chars().count();
    ensure!(
        (1..=MAX_NOTE_CHARACTERS).contains(&length),
        "the summary has {length} characters; give 1 to {MAX_NOTE_CHARACTERS}"
    );
    ensure!(
        note.paths.len() <= MAX_NOTE_PATHS,
        "name at most {MAX_NOTE_PATHS} paths; a folder can stand for its files"
    );
    secrets::ensure_none("the summary", &note.summary)?;
    secrets::ensure_none("the paths", &note.paths.join("\n"))?;
    let event = Event {
        client: client.to_owned(),
        session: session.to_owned(),
        subagent: None,
        groups: Vec::new(),
        note: Some(note),
        bytes: 0,
    };
    project.store.writing(|| project.store.record(project.workspace().num, &event, now))
}

impl Entry {
    fn of(at: Timestamp, event: &Event, moment: Moment, why: String) -> Self {
        let (client, session, subagent) =
            (event.client.clone(), event.session.clone(), event.subagent.clone());
        let (id, version_id, kind, title, form, path, scope) = Default::default();
        Self { at, client, session, subagent, moment, id, version_id, kind, title, form, path, scope, why }
    }
}

impl Filter {
    fn admits(&self, event: &Event, group: &Group) -> bool {
        self.admits_any(event, group.reason.path.as_ref().or(group.reason.scope.as_ref()))
    }

    fn admits_note(&self, event: &Event, note: &Note) -> bool {
        self.item.is_none() && self.admits_any(event, &note.paths)
    }

    fn admits_any<'a>(&self, event: &Event, paths: impl IntoIterator<Item = &'a String>) -> bool {
        let mut agents = event.subagent.iter().chain([&event.session]);
        let mut paths = paths.into_iter().filter_map(|path| WorkspacePath::root().join(path));
        self.session.as_ref().is_none_or(|part| agents.any(|id| id.contains(part)))
            && self.under.as_ref().is_none_or(|scope| paths.any(|path| scope.covers(&path)))
    }
}

fn why(group: &Group) -> String {
    let scope = group.reason.scope.as_deref().unwrap_or("/");
    let path = group.reason.path.clone().unwrap_or_else(|| format!("a path under {scope}"));
    match group.moment {
        Moment::Start => "the agent started".to_owned(),
        Moment::Prompt if group.reason.scope.is_none() => "the prompt matched".to_owned(),
        Moment::Prompt => format!("the prompt named {path}"),
        Moment::Read => format!("read {path}"),
        Moment::Write => format!("went to change {path}"),
        Moment::Denied if group.reason.path.is_none() => "denied a command".to_owned(),
        Moment::Warned if group.reason.path.is_none() => "warned of a command".to_owned(),
        Moment::Denied if group.reason.scope.is_none() => format!("denied a commit after a change to {path}"),
        Moment::Denied => format!("denied a change to {path}"),
        Moment::Warned => format!("warned of a change to {path}"),
        Moment::Reminded => format!("required a command after a change to {path}"),
        Moment::Asked | Moment::Logged => format!("asked about {path}"),
        Moment::Held => format!("held the first write, to {path}"),
    }
}
