//! `pathrule init` and `pathrule workspace …`.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::Subcommand;
use serde_json::{Value, json};

use super::output::{DIM, ID, PATH, PLAIN};
use super::table::Table;
use super::team::sharing;
use super::{Context, view};
use crate::features::workspaces::{self, Attached};
use crate::store::{Store, Workspace};

#[derive(Subcommand)]
pub enum Command {
    /// List the folders that are or were attached
    #[command(alias = "ls")]
    List,
    /// Point a workspace at the folder that its project has moved to, merging any that is there
    Move {
        /// The old folder, or the workspace's id
        from: String,
        /// The new folder
        #[arg(default_value = ".")]
        to: PathBuf,
    },
    /// Stop all delivery in a workspace; `init` brings it back with its items
    Detach {
        /// A folder, or the workspace's id
        #[arg(default_value = ".")]
        workspace: String,
    },
    #[command(flatten)]
    Shared(sharing::Command),
}

pub fn init(context: &mut Context) -> Result<()> {
    let folder = context.folder()?;
    workspaces::target(&folder)?;
    let store = context.home.create_store()?;
    let (workspace, how) = workspaces::attach(&store, &folder, context.author().is_agent)?;
    let root = workspace.root.display();
    let text = match how {
        Attached::Newly => format!("Attached {root}"),
        Attached::Again => format!("Attached {root} again, with its items"),
        Attached::Already => format!("{root} is already attached"),
    };
    report(context, &workspace, &text)?;
    if how == Attached::Newly {
        note_missing(context, &store)?;
        sharing::offer_from_any_server(context, true)?;
    }
    Ok(())
}

pub fn note_missing(context: &mut Context, store: &Store) -> Result<()> {
    workspaces::moved_hint(store)?.inspect(|hint| context.out.note(hint));
    Ok(())
}

pub fn run(context: &mut Context, command: Command) -> Result<()> {
    if !matches!(command, Command::List | Command::Shared(_)) {
        context.ensure_not_loosened_by_agent()?;
    }
    let (store, here) = (context.home.existing_store()?, context.folder()?);
    let attached =
        || store.as_ref().context("nothing is attached yet; run `pathrule init` in your repository");
    match command {
        Command::Shared(command) => sharing::run(context, command),
        Command::List => {
            list(context, &store.as_ref().map(Store::workspaces).transpose()?.unwrap_or_default())
        }
        Command::Move { from, to } => {
            let old = workspaces::find(attached()?, &here, &from)?;
            let new = workspaces::relocate(attached()?, old.clone(), &here.join(to))?;
            report(
                context,
                &new,
                &format!("Moved the workspace {} to {}", old.root.display(), new.root.display()),
            )
        }
        Command::Detach { workspace } => {
            let workspace =
                workspaces::detach(attached()?, workspaces::find(attached()?, &here, &workspace)?)?;
            let text = format!(
                "Detached {}. Its items are kept, and `pathrule init` there brings them back.",
                workspace.root.display()
            );
            report(context, &workspace, &text)
        }
    }
}

fn list(context: &mut Context, workspaces: &[Workspace]) -> Result<()> {
    if context.out.json {
        return context.out.value(&view::Listing { items: workspaces.iter().map(as_json).collect() });
    }
    if workspaces.is_empty() {
        return context.out.line("Nothing is attached yet. Run `pathrule setup` in your repository.");
    }
    let mut table = Table::new([("ID", ID), ("FOLDER", PATH), ("ITEMS", PLAIN), ("STATUS", DIM)]);
    for workspace in workspaces {
        table.row([
            workspace.id.short(),
            &workspace.root.to_string_lossy(),
            &workspace.corpus.items.to_string(),
            status(workspace),
        ]);
    }
    table.print(&mut context.out)
}

fn report(context: &mut Context, workspace: &Workspace, text: &str) -> Result<()> {
    context.report(as_json(workspace), text)
}

fn as_json(workspace: &Workspace) -> Value {
    json!({ "id": workspace.id, "root": workspace.root, "status": status(workspace), "active_items": workspace.corpus.items })
}

fn status(workspace: &Workspace) -> &'static str {
    match workspace.attached {
        false => "detached",
        true if workspace.root.exists() => "attached",
        true => "missing",
    }
}
