//! `pathrule KIND list`.

use std::io::Write;
use std::ops::ControlFlow;

use anyhow::Result;

use super::output::{DIM, ID, PATH, PLAIN};
use super::table::Table;
use super::{Context, view};
use crate::core::knowledge::{Item, Kind, Status};
use crate::store::ItemFilter;

#[derive(clap::Args)]
pub struct Args {
    /// Only items attached at or below this path
    #[arg(long, short, value_hint = clap::ValueHint::AnyPath)]
    path: Option<String>,
    /// List deleted items instead
    #[arg(long, conflicts_with = "all")]
    deleted: bool,
    /// List superseded and deleted items too
    #[arg(long, short)]
    all: bool,
    /// Stop after this many; 0 is no limit
    #[arg(long, short = 'n', default_value_t = 0, value_name = "N")]
    limit: usize,
}

pub fn run(context: &mut Context, kind: Kind, args: Args) -> Result<()> {
    let (project, out) = (context.project()?, &mut context.out);
    let under = args.path.map(|typed| project.place.path(&typed)).transpose()?;
    let statuses: &[Status] = match (args.all, args.deleted) {
        (true, _) => &[Status::Active, Status::Superseded, Status::Deleted],
        (_, true) => &[Status::Deleted],
        _ => &[Status::Active],
    };
    let is_wanted = |item: &Item| {
        under.as_ref().is_none_or(|path| item.content().scopes.iter().any(|scope| scope.is_within(path)))
    };
    let mut table =
        Table::new([("ID", ID), ("KIND", PLAIN), ("TITLE", PLAIN), ("PATHS", PATH), ("STATUS", DIM)]);
    let (mut listed, now) = (0, jiff::Timestamp::now());
    // JSON is written as it is read, so that its memory does not grow with the store.
    if out.json {
        write!(out.raw(), r#"{{"items":["#)?;
    }
    project.store.each_item(project.workspace().num, ItemFilter { kind: Some(kind), statuses }, |item| {
        if is_wanted(&item) && item.restorable_until().is_none_or(|until| until > now) {
            let content = item.content();
            if out.json {
                write!(
                    out.raw(),
                    "{}{}",
                    if listed > 0 { "," } else { "" },
                    serde_json::to_string(&view::item(&item, ()))?
                )?;
            } else {
                table.row([
                    item.id.short(),
                    &view::kind(content),
                    &content.title,
                    &view::scopes(content),
                    &view::status(&item),
                ]);
            }
            listed += 1;
        }
        Ok(if listed < super::limit(args.limit) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    })?;
    match listed {
        _ if out.json => Ok(writeln!(out.raw(), "]}}")?),
        0 if args.deleted || under.is_some() => out.line(format!("No such {kind}.")),
        0 => out.line(format!("No {kind} yet. Add one with `pathrule {kind} add`.")),
        _ => table.print(out),
    }
}
