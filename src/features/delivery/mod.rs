//! Answers one event of one agent, and records the answer.
//!
//! Planning only reads. The write lock is taken when there is something to record, and the plan is
//! made again if a parallel call of the same agent got there first. If nothing can be recorded,
//! the knowledge is still sent, but no write is held: its retry would be held as well.

mod plan;

use anyhow::Result;
use jiff::Timestamp;

use super::clients::{Event, Happening, Response};
use super::home::Home;
use super::locate::locations;
use super::project::Place;
use crate::core::knowledge::WorkspaceNum;
use crate::core::routing::ledger::Ledger;
use crate::store::{Store, activity, is_busy};
use plan::{Plan, Planner, Subject, Touched};

/// Further paths of one call bring nothing until a later call names them.
const MAX_PATHS: usize = 1_000;

pub fn respond(store: &Store, home: &Home, event: &Event, now: Timestamp) -> Result<Response> {
    let agent = event.agent();
    let forgets = matches!(event.happening, Happening::Forgot | Happening::Started { fresh: true });
    let (subject, known, mut plan) = store.reading(|| {
        let subject = subject(store, event)?;
        let known = match &agent {
            Some(agent) if forgets || !matches!(subject, Subject::Nothing) => store.ledger(agent)?,
            _ => Ledger::default(),
        };
        let ledger = if forgets { Ledger::default() } else { known.clone() };
        let plan = Planner { store, home, may_hold: agent.is_some() }.plan(&subject, ledger)?;
        Ok((subject, known, plan))
    })?;
    let Some(agent) = agent.filter(|_| plan.ledger != known || !plan.text.is_empty()) else {
        return Ok(plan.response());
    };

    let recorded = store.writing(|| {
        let latest = store.ledger(&agent)?;
        if latest != known && !forgets {
            plan = Planner { store, home, may_hold: true }.plan(&subject, latest)?;
        }
        store.save_ledger(&agent, &plan.ledger, now)?;
        record(store, event, &mut plan, now)?;
        if matches!(subject, Subject::Start(_)) { store.prune_by_age(now) } else { Ok(()) }
    });
    let Err(error) = recorded else { return Ok(plan.response()) };
    if plan.moment == activity::Moment::Held {
        plan = store.reading(|| Planner { store, home, may_hold: false }.plan(&subject, known))?;
    }
    let notice = (!is_busy(&error))
        .then(|| format!("Pathrule could not record what it sent, so it may repeat itself: {error:#}"));
    Ok(Response { notice, ..plan.response() })
}

fn subject<'a>(store: &Store, event: &'a Event) -> Result<Subject<'a>> {
    let workspaces = store.workspaces()?;
    let place = || Place::of(&workspaces, &event.folder);
    Ok(match &event.happening {
        Happening::Forgot => Subject::Nothing,
        Happening::Started { .. } => {
            place().map_or(Subject::Nothing, |place| Subject::Start(place.workspace.num))
        }
        Happening::Prompted(text) => place().map_or(Subject::Nothing, |place| Subject::Prompt(place, text)),
        Happening::Calling(action) => {
            let mut touches: Vec<_> = action.touches.iter().collect();
            touches.sort_by_key(|touch| (!touch.access.is_change(), &touch.path));
            touches.dedup_by_key(|touch| &touch.path);
            let places = touches.into_iter().take(MAX_PATHS).flat_map(|touch| {
                let access = &touch.access;
                locations(&workspaces, &touch.path).into_iter().map(move |found| Touched {
                    workspace: found.workspace.num,
                    path: found.path,
                    access,
                })
            });
            let touched: Vec<Touched> = places.collect();
            if touched.is_empty() { Subject::Nothing } else { Subject::Paths(touched) }
        }
    })
}

fn record(store: &Store, event: &Event, plan: &mut Plan, now: Timestamp) -> Result<()> {
    let mut by_workspace: std::collections::BTreeMap<WorkspaceNum, Vec<activity::Group>> = Default::default();
    for (workspace, group) in plan.sent.drain(..) {
        by_workspace.entry(workspace).or_default().push(group);
    }
    for (workspace, groups) in by_workspace {
        let (session, subagent) = (event.session.clone().unwrap_or_default(), event.subagent.clone());
        let event = activity::Event { client: event.client.to_owned(), session, subagent, groups };
        store.record(workspace, &event, now)?;
    }
    Ok(())
}
