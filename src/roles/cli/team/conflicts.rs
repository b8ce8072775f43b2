//! `pathrule conflicts`.

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;

use crate::core::knowledge::{Change, Status};
use crate::core::team::reconcile::{Cause, Conflict};
use crate::features::team::conflicts::{self, Choice};
use crate::roles::cli::output::{BOLD, DIM, ID};
use crate::roles::cli::{Context, view, write};

#[derive(Subcommand, Default)]
pub enum Command {
    /// Show each as a diff from the team's item to yours
    #[default]
    #[command(alias = "ls")]
    List,
    /// Settle one
    #[command(group = clap::ArgGroup::new("side").required(true))]
    Resolve {
        /// Its id or its item's, or the start of one
        id: String,
        /// Apply your side to the team's item
        #[arg(long, group = "side")]
        mine: bool,
        /// Leave the item as it now is, also after you have edited it
        #[arg(long, group = "side")]
        theirs: bool,
        /// Leave the item, and keep your side as a personal item
        #[arg(long, group = "side")]
        personal: bool,
    },
}

pub fn run(context: &mut Context, command: Command) -> Result<()> {
    let Command::Resolve { id, mine, theirs, .. } = command else { return list(context) };
    context.ensure_person()?;
    let choice = [(mine, Choice::Mine), (theirs, Choice::Theirs)].into_iter().find(|(is_given, _)| *is_given);
    match conflicts::resolve(
        &context.project()?,
        &context.author(),
        &id,
        choice.map_or(Choice::Personal, |(_, choice)| choice),
    )? {
        Some(saved) => write::report(context, &saved, "Settled, with", "Settled, with no change to"),
        None => context.report(json!({ "changed": false }), "Settled, with no change."),
    }
}

fn list(context: &mut Context) -> Result<()> {
    let (project, out, mut values) = (context.project()?, &mut context.out, Vec::new());
    let found = project.store.conflicts(project.workspace().num)?;
    for Conflict { id, item, cause, fields, mine, earlier, .. } in &found {
        let theirs = project.store.item_by_id(project.workspace().num, item)?;
        if out.json {
            let theirs = theirs.as_ref().map(|item| view::item(item, ()));
            values.push(json!({ "id": id, "item_id": item, "cause": cause, "fields": fields, "mine": mine, "earlier": earlier, "theirs": theirs }));
            continue;
        }
        let why = match cause {
            Cause::Clash if fields.iter().any(|field| field == "deletion") => {
                "one of you deleted it while the other edited it".to_owned()
            }
            Cause::Clash => {
                format!("a teammate also changed the {}; its history says who", fields.join(" and "))
            }
            Cause::Refused => "the server refused the change".to_owned(),
            Cause::Circle => "it would have come to supersede itself".to_owned(),
            Cause::Gone => "you no longer have the team's item".to_owned(),
        };
        out.styled(&[
            (ID, id.short()),
            (BOLD, &format!("  {} {}: {}", mine.content.kind, item.short(), mine.content.title)),
        ])?;
        out.styled(&[(DIM, &format!("{} by you on {}, but {why}", mine.change, view::time(mine.at)))])?;
        let theirs =
            theirs.filter(|item| item.status() != Status::Deleted).map(|item| view::document(item.content()));
        let mine = (mine.change != Change::Deleted).then(|| view::document(&mine.content));
        out.diff(&theirs.unwrap_or_default(), &mine.unwrap_or_default())?;
        out.line("")?;
    }
    match (out.json, found.is_empty()) {
        (true, _) => out.value(&view::Listing { items: values }),
        (_, true) => out.line("There is no conflict."),
        _ => out.line("Settle each with `pathrule conflicts resolve ID` and --mine, --theirs or --personal."),
    }
}
