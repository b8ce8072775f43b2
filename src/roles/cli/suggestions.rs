//! `pathrule suggestions`, `accept` and `dismiss`.

use anyhow::Result;
use serde_json::{Value, json};

use super::output::{BOLD, DIM, ID, PLAIN, WARNING};
use super::{Context, view, write};
use crate::core::knowledge::suggestion::{State, Suggestion};
use crate::core::knowledge::{Change, Content};
use crate::features::suggestions;

#[derive(clap::Args)]
pub struct ListArgs {
    /// Only this one: its id, or the start of it
    id: Option<String>,
    /// List those that were accepted or dismissed in the last 30 days too
    #[arg(long, short)]
    all: bool,
}

#[derive(clap::Args)]
pub struct AcceptArgs {
    /// A suggestion's id, or the start of it
    id: String,
    /// Where the item was edited since in a way that clashes, take the suggestion
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub struct DismissArgs {
    /// A suggestion's id, or the start of it
    id: String,
}

pub fn list(context: &mut Context, args: ListArgs) -> Result<()> {
    let (project, out) = (context.project()?, &mut context.out);
    let found = match &args.id {
        Some(typed) => vec![suggestions::find(&project, typed)?],
        None => project.store.suggestions(project.workspace().num, args.all, 0, u32::MAX)?,
    };
    if out.json {
        return out.value(&view::Listing { items: found.iter().map(as_json).collect() });
    }
    for Suggestion { id, state, at, proposal, .. } in &found {
        let target = suggestions::target(&project, proposal)?;
        let before = target.as_ref().map(|(_, base)| base);
        let Content { kind, title, .. } = before.unwrap_or(&proposal.content);
        let item = proposal.target.as_ref().map_or(String::new(), |(item, _)| format!(" {}", item.short()));
        out.styled(&[(ID, id.short()), (BOLD, &format!("  {} {kind}{item}: {title}", proposal.verb()))])?;
        out.styled(&[(DIM, &format!("{state} since {}; from {}", view::time(*at), proposal.author))])?;
        if let Some(id) = proposal
            .content
            .supersedes
            .as_ref()
            .filter(|id| before.is_none_or(|base| base.supersedes.as_ref() != Some(id)))
            && let Some(old) = project.store.item_by_id(project.workspace().num, id)?
        {
            out.styled(&[(
                WARNING,
                &format!("This takes away the {} {:?}.", view::kind(old.content()), old.content().title),
            )])?;
        }
        if !proposal.reason.is_empty() {
            out.styled(&[(DIM, "reason: "), (PLAIN, &proposal.reason)])?;
        }
        let [before, after] = proposal.documents(before);
        out.diff(&before, &after)?;
        out.line("")?;
    }
    match found.iter().any(|suggestion| suggestion.state == State::Open) {
        true => out.line("Decide with `pathrule accept ID` or `pathrule dismiss ID`."),
        false => out.line("No suggestion is open."),
    }
}

pub fn accept(context: &mut Context, args: AcceptArgs) -> Result<()> {
    let saved = suggestions::accept(&context.project()?, &context.author(), &args.id, args.force)?;
    let done = match saved.item.head.change {
        Change::Created => "Added",
        Change::Edited => "Updated",
        Change::Deleted => "Deleted",
        Change::Restored => "Restored",
    };
    write::report(context, &saved, done, "Nothing was left to change in")
}

pub fn dismiss(context: &mut Context, args: DismissArgs) -> Result<()> {
    let suggestion = suggestions::dismiss(&context.project()?, &context.author(), &args.id)?;
    match context.out.json {
        true => context.out.value(&as_json(&suggestion)),
        false => context.out.line(format!("Dismissed {}.", suggestion.id.short())),
    }
}

fn as_json(Suggestion { id, state, at, proposal, .. }: &Suggestion) -> Value {
    let (item, version) = proposal.target.clone().unzip();
    json!({
        "id": id,
        "state": state,
        "at": at,
        "change": proposal.verb(),
        "item_id": item,
        "base_version_id": version,
        "author": proposal.author,
        "reason": proposal.reason,
        "proposed": proposal.content,
    })
}
