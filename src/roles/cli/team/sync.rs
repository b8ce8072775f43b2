//! `pathrule sync`, and what `status` says of it.

use anyhow::{Context as _, Result};
use serde_json::{Value, json};

use crate::core::knowledge::WorkspaceNum;
use crate::core::text::count;
use crate::features::daemon;
use crate::features::project::Project;
use crate::features::team::{Remote, sync};
use crate::roles::cli::{Context, view};
use crate::store::Store;

#[derive(clap::Args)]
pub struct Args {
    /// Check every item against the server, and send what it lacks
    #[arg(long)]
    full: bool,
}

pub fn run(context: &mut Context, args: Args) -> Result<()> {
    let (project, link, remote) = super::shared(context)?;
    round(context, &project, &remote, args.full, &format!("Synced {}", link.name))
}

pub fn round(
    context: &mut Context,
    project: &Project,
    remote: &Remote,
    afresh: bool,
    done: &str,
) -> Result<()> {
    let (store, workspace) = (&project.store, project.workspace().num);
    let tally = sync::round(&context.home, store, workspace, remote, afresh);
    daemon::ensure(&context.home, store);
    if tally.is_err() {
        note_conflicts(context, project)?;
    }
    let (tally, (state, _)) = (tally.context("cannot sync")?, status(store, workspace)?);
    let text = format!("{done}: {} sent, {} received.", count(tally.sent, "change"), tally.received);
    context.report(json!({ "sent": tally.sent, "received": tally.received, "sync": state }), text)?;
    note_conflicts(context, project)
}

pub fn note_conflicts(context: &mut Context, project: &Project) -> Result<()> {
    match project.store.count_conflicts(project.workspace().num)? as usize {
        0 => {}
        conflicts => {
            context.out.note(&format!("{} to settle; see `pathrule conflicts`", count(conflicts, "conflict")))
        }
    }
    Ok(())
}

/// As JSON, which is null for a workspace that is not shared, and as lines.
pub fn status(store: &Store, workspace: WorkspaceNum) -> Result<(Value, Vec<String>)> {
    let conflicts = store.count_conflicts(workspace)?;
    let settle =
        (conflicts > 0).then(|| view::field("conflicts", &format!("{conflicts}; see `pathrule conflicts`")));
    let Some(link) = store.link(workspace)? else { return Ok((Value::Null, settle.into_iter().collect())) };
    let (unsent, role) =
        (store.count_unsent(workspace, u32::MAX)?, link.standing.as_ref().map(|standing| standing.role));
    let mut lines = vec![
        view::field(
            "shared",
            &format!(
                "{} on {}{}",
                link.name,
                link.server,
                role.map_or(String::new(), |role| format!(", as {role}"))
            ),
        ),
        view::field("last sync", &link.synced_at.map_or("never".to_owned(), view::time)),
        view::field("unsent", &count(unsent as usize, "change")),
    ];
    lines.extend(link.trouble.iter().map(|trouble| {
        view::field("failing", &format!("since {}: {}", view::time(trouble.since), trouble.cause))
    }));
    lines.extend(settle);
    let (failing_since, problem) = link.trouble.map(|trouble| (trouble.since, trouble.cause)).unzip();
    let value = json!({
        "server": link.server, "id": link.id, "name": link.name, "role": role, "unsent": unsent, "conflicts": conflicts,
        "last_sync": link.synced_at, "failing_since": failing_since, "problem": problem,
    });
    Ok((value, lines))
}
