//! `pathrule suggestions`, `accept`, `dismiss`, `snooze` and `confirm`.

use anyhow::Result;
use serde_json::{Value, json};

use super::output::{BOLD, DIM, ID, Output, PLAIN, WARNING};
use super::{Context, keyword, view, write};
use crate::core::knowledge::suggestion::{Detector, State, Suggestion};
use crate::core::knowledge::{Change, Content};
use crate::core::text::count;
use crate::features::authoring::{Editor, Saved};
use crate::features::project::Project;
use crate::features::{suggestions, upkeep};

const SHOWN: usize = 30;
/// In a list. One suggestion by itself is shown whole.
const DELETED_LINES: usize = 12;

#[derive(clap::Args)]
pub struct ListArgs {
    /// Only this one: its id, or the start of it
    id: Option<String>,
    /// Only what this detector found
    #[arg(long, short, value_name = "NAME", ignore_case = true, value_parser = keyword::<Detector>(Detector::WORDS))]
    detector: Option<Detector>,
    /// List those that are snoozed, or were accepted or dismissed in the last 30 days, too
    #[arg(long, short)]
    all: bool,
    /// How many to list; 0 is no limit [default: 30, and no limit with --json]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
}

#[derive(clap::Args)]
pub struct AcceptArgs {
    /// A suggestion's id, or the start of it
    #[arg(required_unless_present = "renames")]
    id: Option<String>,
    /// Accept every listed move of a renamed path
    #[arg(long, conflicts_with = "id")]
    renames: bool,
    /// Where the item was edited since in a way that clashes, take the suggestion
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub struct DismissArgs {
    /// A suggestion's id, or the start of it
    id: String,
}

#[derive(clap::Args)]
pub struct SnoozeArgs {
    /// A suggestion's id, or the start of it
    id: String,
    /// For how long; 0 lists it again
    #[arg(long, default_value_t = 30, value_name = "N")]
    days: u16,
}

#[derive(clap::Args)]
pub struct ConfirmArgs {
    /// An item's id, or the start of it
    id: String,
}

pub fn list(context: &mut Context, args: ListArgs) -> Result<()> {
    let (project, out) = (context.project()?, &mut context.out);
    let mut found = match &args.id {
        Some(typed) => vec![suggestions::find(&project, typed)?],
        None => {
            // A sandboxed agent cannot write, and still gets what was found before.
            let notes = upkeep::run(&project, &context.home, jiff::Timestamp::now());
            notes
                .unwrap_or_else(|error| vec![format!("the detectors did not run: {error:#}")])
                .iter()
                .for_each(|note| out.warn(note));
            project.store.suggestions(project.workspace().num, args.all, 0, u32::MAX)?
        }
    };
    found.retain(|one| args.detector.is_none_or(|wanted| one.proposal.detector() == Some(wanted)));
    found.sort_by_key(|one| one.proposal.detector());
    let total = found.len();
    found.truncate(super::limit(args.limit.unwrap_or(if out.json { 0 } else { SHOWN })));
    if out.json {
        return out.value(&view::Listing {
            items: found.iter().map(|one| as_json(&project, one)).collect::<Result<_>>()?,
        });
    }
    found.iter().try_for_each(|one| show(out, &project, one, args.id.is_some()))?;
    if total > found.len() {
        out.line(format!(
            "There are {} more; narrow them with --detector, or list all with -n 0.",
            total - found.len()
        ))?;
    }
    match found.iter().any(|suggestion| suggestion.state == State::Open) {
        true => out.line("Decide with `pathrule accept ID`, `pathrule dismiss ID` or `pathrule snooze ID`."),
        false => out.line("No suggestion is open."),
    }
}

pub fn show(out: &mut Output, project: &Project, suggestion: &Suggestion, is_whole: bool) -> Result<()> {
    let Suggestion { id, state, at, proposal, snoozed_until, .. } = suggestion;
    let target = suggestions::target(project, proposal)?;
    let before = target.as_ref().map(|(_, base)| base);
    let content @ Content { kind, title, .. } = before.unwrap_or(&proposal.content);
    let subject = match (&proposal.target, proposal.detector()) {
        (None, Some(_)) => view::scopes(content),
        (None, None) => format!("{kind}: {title}"),
        (Some((item, _)), _) => format!("{kind} {}: {title}", item.short()),
    };
    let verb = if proposal.has_patch() { proposal.verb() } else { "look at" };
    out.styled(&[(ID, id.short()), (BOLD, &format!("  {verb} {subject}"))])?;
    let source = proposal
        .detector()
        .map_or(format!("from {}", proposal.author), |detector| format!("found by {detector}"));
    let snooze = snoozed_until
        .filter(|until| *until > jiff::Timestamp::now())
        .map(|until| format!("; snoozed until {}", view::time(until)));
    out.styled(&[(
        DIM,
        &format!("{state} since {}; {source}{}", view::time(*at), snooze.unwrap_or_default()),
    )])?;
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
    for line in proposal.evidence() {
        out.styled(&[(DIM, "evidence: "), (PLAIN, line)])?;
    }
    let [mut before, after] = proposal.documents(before);
    if let Some((at, _)) =
        before.match_indices('\n').nth(DELETED_LINES).filter(|_| after.is_empty() && !is_whole)
    {
        before.replace_range(at.., "\n…\n");
    }
    out.diff(&before, &after)?;
    out.line("")
}

pub fn accept(context: &mut Context, args: AcceptArgs) -> Result<()> {
    let (project, author) = (context.project()?, context.author());
    if let Some(id) = &args.id {
        upkeep::ensure_paths_still_hold(&project, &[suggestions::find(&project, id)?], author.now)?;
        return report(context, &suggestions::accept(&project, &author, id, args.force)?);
    }
    let mut moves = project.store.suggestions(project.workspace().num, false, 0, u32::MAX)?;
    moves.retain(|one| one.proposal.detector() == Some(Detector::Renamed) && one.proposal.has_patch());
    upkeep::ensure_paths_still_hold(&project, &moves, author.now)?;
    let accept = |one: &Suggestion| suggestions::accept(&project, &author, one.id.as_str(), args.force);
    let saved: Vec<Saved> = project.store.writing(|| moves.iter().map(accept).collect())?;
    let items = saved.iter().map(|saved| view::item(&saved.item, ())).collect();
    context.report(json!(view::Listing { items }), format!("Updated {}.", count(saved.len(), "item")))
}

fn report(context: &mut Context, saved: &Saved) -> Result<()> {
    let done = match saved.item.head.change {
        Change::Created => "Added",
        Change::Edited => "Updated",
        Change::Deleted => "Deleted",
        Change::Restored => "Restored",
        Change::Confirmed => "Confirmed",
    };
    write::report(context, saved, done, "Nothing was left to change in")
}

pub fn dismiss(context: &mut Context, args: DismissArgs) -> Result<()> {
    let project = context.project()?;
    let suggestion = suggestions::dismiss(&project, &context.author(), &args.id)?;
    context.report(as_json(&project, &suggestion)?, format!("Dismissed {}.", suggestion.id.short()))
}

pub fn snooze(context: &mut Context, args: SnoozeArgs) -> Result<()> {
    let project = context.project()?;
    let suggestion = suggestions::snooze(&project, &context.author(), &args.id, args.days)?;
    let text = format!("Snoozed {} for {}.", suggestion.id.short(), count(args.days.into(), "day"));
    context.report(as_json(&project, &suggestion)?, text)
}

pub fn confirm(context: &mut Context, args: ConfirmArgs) -> Result<()> {
    let (project, author) = (context.project()?, context.author());
    report(context, &Editor::new(&project, &author).confirm(&project.find(&args.id, None)?, |_| Ok(()))?)
}

pub fn as_json(project: &Project, suggestion: &Suggestion) -> Result<Value> {
    let Suggestion { id, state, at, proposal, snoozed_until, .. } = suggestion;
    let (item, version) = proposal.target.clone().unzip();
    let target = suggestions::target(project, proposal)?;
    let content = target.as_ref().map_or(&proposal.content, |(_, base)| base);
    Ok(json!({
        "id": id,
        "state": state,
        "at": at,
        "snoozed_until": snoozed_until,
        "detector": proposal.detector(),
        "change": proposal.has_patch().then(|| proposal.verb()),
        "item_id": item,
        "other_item_id": proposal.other().map(|(item, _)| item),
        "base_version_id": version,
        "title": content.title,
        "paths": content.scopes,
        "author": proposal.author,
        "reason": proposal.reason,
        "evidence": proposal.evidence(),
        "proposed": proposal.has_patch().then_some(&proposal.content),
    }))
}
