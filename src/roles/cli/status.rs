//! `pathrule status`.

use std::ops::ControlFlow;

use anyhow::Result;
use serde_json::json;

use super::{Context, team, view};
use crate::core::text::count;
use crate::features::clients::CLIENTS;
use crate::features::project::Place;
use crate::features::{daemon, setup};
use crate::store::Counts;

pub fn run(context: &mut Context) -> Result<()> {
    let (folder, home, out) = (context.folder()?, &context.home, &mut context.out);
    let store = home.existing_store()?;
    let workspaces = store.as_ref().map(|store| store.workspaces()).transpose()?.unwrap_or_default();
    let workspace = Place::of(&workspaces, &folder).map(|place| place.workspace);
    let (mut counts, mut last_delivery, mut suggestions) = (Counts::default(), None, 0);
    let (mut sync, mut sync_lines) = Default::default();
    if let Some((store, workspace)) = store.as_ref().zip(workspace.as_ref()) {
        daemon::ensure(home, store);
        (sync, sync_lines) = team::sync::status(store, workspace.num)?;
        counts = store.count_items(workspace.num)?;
        suggestions = store.suggestions(workspace.num, false, 0, u32::MAX)?.len();
        store.each_event(workspace.num, |at, event| {
            last_delivery = (!event.groups.is_empty()).then_some(at);
            Ok(if last_delivery.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
    }
    let clients = CLIENTS.map(|client| (client, setup::state(home, client)));

    if out.json {
        let clients = clients.map(|(client, state)| json!({ "name": client.name(), "set_up": state.is_working(home), "problems": state.obstacles }));
        return out.value(&json!({
            "version": env!("CARGO_PKG_VERSION"),
            "home": home.path().to_string_lossy(),
            "workspace": workspace.map(|workspace| json!({ "id": workspace.id, "root": workspace.root })),
            "counts": counts,
            "open_suggestions": suggestions,
            "last_delivery": last_delivery,
            "sync": sync,
            "clients": clients,
        }));
    }
    match workspace {
        None => out.line(view::field(
            "workspace",
            "this folder is not attached; run `pathrule setup` in your repository",
        ))?,
        Some(workspace) => {
            out.line(view::field("workspace", &workspace.root.to_string_lossy()))?;
            let Counts { rules, memories, skills, superseded, deleted } = counts;
            let active = [count(rules, "rule"), count(memories, "memory"), count(skills, "skill")].join(", ");
            out.line(view::field("items", &format!("{active}; {superseded} superseded, {deleted} deleted")))?;
            out.line(view::field("delivered", &last_delivery.map_or("nothing yet".to_owned(), view::time)))?;
        }
    }
    sync_lines.iter().try_for_each(|line| out.line(line))?;
    if suggestions > 0 {
        out.line(view::field(
            "waiting",
            &format!("{}; see `pathrule suggestions`", count(suggestions, "suggestion")),
        ))?;
    }
    out.line(view::field("home", &home.path().to_string_lossy()))?;
    for (client, state) in clients.into_iter().filter(|(client, _)| setup::is_installed(*client)) {
        out.line(view::field(
            client.name(),
            if state.is_working(home) { "set up" } else { "the hook does not run; see `pathrule doctor`" },
        ))?;
        state.obstacles.iter().for_each(|problem| out.warn(problem));
    }
    Ok(())
}
