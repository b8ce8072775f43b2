//! Answers one event of one agent, and records the answer.
//!
//! Planning only reads. The write lock is taken when there is something to record, and the plan is
//! made again if a parallel call got there first. If nothing can be recorded, knowledge is still
//! sent and strict rules still deny. But no write is held and no agent is kept from finishing,
//! since its next try would meet the same answer.

pub mod incidents;
mod knowledge;
mod plan;
mod preloaded;

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;

use super::clients::{Event, Happening, Response};
use super::daemon::TOLD_MARKER;
use super::home::Home;
use super::project::Project;
use super::semantic::Seeker;
use super::team;
use crate::core::knowledge::{WorkspaceNum, WorkspacePath};
use crate::core::routing::ledger::Ledger;
use crate::core::routing::wording::Lookup;
use crate::core::text::hash;
use crate::core::text::summary;
use crate::store::{Store, activity, is_busy};
use knowledge::{Selector, Sent};
use plan::{Plan, Planner};

pub fn respond(store: &Store, home: &Home, event: &Event, now: Timestamp) -> Result<Response> {
    let seeker = Seeker::for_hook(home);
    let mut response = plan_and_record(store, home, event, &seeker, now)?;
    if let Some(problem) = seeker.problem().filter(|_| response.notice.is_none() && !seeker.is_catching_up())
    {
        let notice = format!(
            "Pathrule matched this prompt by words alone: {}.",
            summary(&format!("{problem:#}"), 120)
        );
        response.notice = home.is_news(TOLD_MARKER, &notice).then(|| notice + " See `pathrule doctor`.");
    }
    // Not on a tool call, which has no time to spare.
    if response.notice.is_none()
        && matches!(event.happening, Happening::Started { .. } | Happening::Prompted(_))
    {
        response.notice =
            team::notice(home, store, now, !matches!(event.happening, Happening::Started { .. }))
                .unwrap_or_default();
    }
    Ok(response)
}

fn plan_and_record(
    store: &Store,
    home: &Home,
    event: &Event,
    seeker: &Seeker,
    now: Timestamp,
) -> Result<Response> {
    // A compaction that could not be recorded is left as a marker, or its rules would never return.
    let marker = format!("forgot-{:x}", hash(event.agent()));
    let is_marked = home.marker(&marker).exists();
    let forgets =
        is_marked || matches!(event.happening, Happening::Forgot | Happening::Started { fresh: true });
    let program = &home.command();
    let planner =
        Planner { store, home, program, seeker, event, now, forgets, can_record: event.session.is_some() };

    let (stamp, mut plan) = store.reading(|| Ok((store.stamp()?, planner.plan()?)))?;
    if planner.can_record && plan.has_records() {
        let recorded = store.writing(|| {
            if store.stamp()? != stamp {
                plan = planner.plan()?;
            }
            record(store, event, &mut plan, now)
        });
        if let Err(error) = recorded {
            if forgets {
                home.set_marker(&marker);
            }
            let mut response = store.reading(|| Planner { can_record: false, ..planner }.plan())?.response;
            let what = if plan.debts.is_some() {
                "which commands are required"
            } else {
                "what it sent, so it may repeat itself"
            };
            let notice = (!is_busy(&error) || plan.debts.is_some())
                .then(|| format!("Pathrule could not record {what}: {error:#}"));
            response.notice = response.notice.or(notice);
            return Ok(response);
        }
    }
    if is_marked {
        let _ = std::fs::remove_file(home.marker(&marker));
    }
    Ok(plan.response)
}

fn record(store: &Store, event: &Event, plan: &mut Plan, now: Timestamp) -> Result<()> {
    let session = event.session.as_deref().unwrap_or_default();
    for (agent, ledger) in &plan.ledgers {
        store.save_ledger(agent, ledger, now)?;
    }
    if let Some(debts) = &plan.debts {
        store.save_debts(session, debts, now)?;
    }
    let Response { context, denial, .. } = &plan.response;
    let reply = (plan.workspace, context.iter().chain(denial).map(String::len).sum());
    record_sent(
        store,
        (event.client, session, plan.subagent.as_deref()),
        std::mem::take(&mut plan.sent),
        reply,
        now,
    )?;
    if matches!(event.happening, Happening::Started { .. }) { store.prune_by_age(now) } else { Ok(()) }
}

/// `agent` is the client, the session and the subagent. A reply with no item counts for `workspace`.
fn record_sent(
    store: &Store,
    agent: (&str, &str, Option<&str>),
    sent: Sent,
    (workspace, mut bytes): (Option<WorkspaceNum>, usize),
    now: Timestamp,
) -> Result<()> {
    let mut by_workspace = BTreeMap::<_, Vec<activity::Group>>::new();
    for (workspace, group) in sent {
        by_workspace.entry(workspace).or_default().push(group);
    }
    by_workspace.extend(
        workspace.filter(|_| bytes > 0 && by_workspace.is_empty()).map(|workspace| (workspace, Vec::new())),
    );
    for (workspace, groups) in by_workspace {
        let (client, session, subagent) =
            (agent.0.to_owned(), agent.1.to_owned(), agent.2.map(str::to_owned));
        store.record(
            workspace,
            &activity::Event {
                client,
                session,
                subagent,
                groups,
                note: None,
                bytes: std::mem::take(&mut bytes),
            },
            now,
        )?;
    }
    Ok(())
}

/// For an agent that asks: what a hook would send for this path and then for this intent. Its
/// conversation is not known, so nothing is left out as seen.
pub fn on_request(
    project: &Project,
    (client, session): (&str, &str),
    intent: &str,
    path: &WorkspacePath,
    now: Timestamp,
) -> Result<String> {
    let (Project { store, place, .. }, mut sent, mut ledger) = (project, Sent::new(), Ledger::default());
    let text = store.reading(|| {
        ledger.preloaded = preloaded::versions(store, place, client)?;
        ledger.recent = vec![path.clone()];
        let for_path = Selector { store, lookup: Lookup::Tools, ledger: &mut ledger, sent: &mut sent }
            .path(place, path)?;
        let for_intent = Selector { store, lookup: Lookup::Tools, ledger: &mut ledger, sent: &mut sent }
            .prompt(place, intent, &project.seeker())?;
        let mut of_app = None;
        incidents::tell(store, [(place.workspace.num, path)].into_iter(), &mut of_app, &mut ledger)?;
        Ok([for_path, for_intent, of_app].into_iter().flatten().collect::<Vec<_>>().join("\n"))
    })?;
    // The answer stands even if the store is locked or read-only.
    let _ =
        store.writing_lightly(|| record_sent(store, (client, session, None), sent, (None, text.len()), now));
    Ok(text)
}
