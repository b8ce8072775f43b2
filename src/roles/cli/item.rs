//! `pathrule rule|memory|skill …`: the same commands for each kind.

use anyhow::Result;
use clap::Subcommand;

use super::write::{self, AddArgs, EditArgs, KindFields};
use super::{Context, history, list, show, view};
use crate::core::knowledge::{Kind, Status, TRASH_DAYS};
use crate::features::authoring::{self, Editor, Saved};
use crate::store::Author;

#[derive(Subcommand)]
pub enum Command<Fields: KindFields> {
    /// Add an item
    ///
    /// The body comes from --body or --body-file, else from stdin if that is piped, else from your
    /// editor.
    Add(AddArgs<Fields>),
    /// List items, oldest first
    #[command(alias = "ls")]
    List(list::Args),
    /// Print an item
    Show(show::Args),
    /// Change an item, as a new version
    ///
    /// What you do not name stays as it is. With nothing named, the new body comes from stdin if
    /// that is piped, else your editor opens.
    Edit(EditArgs<Fields>),
    /// Take items out of routing; they can be restored for 30 days
    #[command(alias = "rm")]
    Delete {
        /// An id, or the start of one
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Bring back a deleted item, or go back to an earlier version
    Restore {
        /// An id, or the start of one
        id: String,
        /// The version to go back to: its number or id in `history`
        #[arg(long)]
        version: Option<String>,
    },
    /// Show an item's versions as diffs, newest first
    History(history::Args),
}

pub fn run<Fields: KindFields>(context: &mut Context, kind: Kind, command: Command<Fields>) -> Result<()> {
    match command {
        Command::Add(args) => write::add(context, kind, args),
        Command::List(args) => list::run(context, kind, args),
        Command::Show(args) => show::run(context, Some(kind), args),
        Command::Edit(args) => write::edit(context, kind, args),
        Command::Delete { ids } => delete(context, kind, &ids),
        Command::Restore { id, version } => restore(context, kind, &id, version.as_deref()),
        Command::History(args) => history::run(context, kind, args),
    }
}

fn delete(context: &mut Context, kind: Kind, ids: &[String]) -> Result<()> {
    let (project, author) = (context.project()?, context.author());
    let items = ids.iter().map(|id| project.find(id, Some(kind))).collect::<Result<Vec<_>>>()?;
    let editor = Editor::new(&project, &author);
    let deleted = items.iter().map(|item| editor.delete(item, |_| Ok(()))).collect::<Result<Vec<_>>>()?;
    if context.out.json {
        return context.out.value(&view::Listing {
            items: deleted.iter().map(|saved| view::item(&saved.item, ())).collect(),
        });
    }
    for Saved { item, changed } in &deleted {
        let (id, title) = (item.id.short(), &item.content().title);
        context.out.line(format!(
            "{} {kind} {id}: {title}",
            if *changed { "Deleted" } else { "Already deleted:" }
        ))?;
        if let Some(old) =
            project.store.live_predecessor(item.num)?.filter(|old| old.status() == Status::Active)
        {
            context.out.note(&format!(
                "{} ({}), which it superseded, applies again",
                old.id.short(),
                old.content().title
            ));
        }
    }
    let id = if let [only] = &items[..] { only.id.short() } else { "ID" };
    context.out.line(format!("To undo within {TRASH_DAYS} days: pathrule {kind} restore {id}"))
}

fn restore(context: &mut Context, kind: Kind, id: &str, version: Option<&str>) -> Result<()> {
    let project = context.project()?;
    let item = project.find(id, Some(kind))?;
    let version = version.map(|typed| authoring::version(&project, &item, typed)).transpose()?;
    // Whatever the item once held was let in then.
    let author = Author { allows_secrets: true, ..context.author() };
    let saved =
        Editor::new(&project, &author).restore(&item, version.as_ref().map(|version| &version.content))?;
    write::report(context, &saved, "Restored", "Nothing to restore in")?;
    if !saved.changed && version.is_none() {
        context.out.note("it is not deleted; to go back to an earlier version, add --version");
    }
    Ok(())
}
