//! `pathrule explain`.

use anyhow::Result;
use serde::Serialize;

use super::Context;
use super::output::{DIM, ID, PATH, PLAIN};
use super::table::Table;
use super::view::{self, ItemView};
use crate::core::knowledge::{Kind, WorkspacePath};
use crate::core::routing::reply::Form;
use crate::core::routing::route::Tier;
use crate::core::signals::Incident;
use crate::features::explain::{self, Applies};

#[derive(clap::Args)]
pub struct Args {
    /// A file or folder, which need not exist [default: .]
    #[arg(conflicts_with = "prompt", value_hint = clap::ValueHint::AnyPath)]
    path: Option<String>,
    /// Explain a prompt instead
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// As for an agent that has just touched this path; repeat for more, latest first
    #[arg(long, value_name = "PATH", requires = "prompt", value_hint = clap::ValueHint::AnyPath)]
    after: Vec<String>,
    /// How many items in scope to list; 0 is no limit
    #[arg(long, short = 'n', default_value_t = 500, value_name = "N")]
    limit: usize,
}

pub fn run(context: &mut Context, args: Args) -> Result<()> {
    match args.prompt {
        Some(text) => super::explain_prompt::run(context, &text, &args.after),
        None => path(context, args.path.as_deref().unwrap_or("."), super::limit(args.limit)),
    }
}

#[derive(Serialize)]
struct Reason<'a> {
    scope: &'a str,
    /// How the first reply sends it.
    sent: Option<Form>,
    why: String,
}

#[derive(Serialize)]
struct PathView<'a> {
    path: &'a WorkspacePath,
    items: Vec<ItemView<'a, Reason<'a>>>,
    left_out: Vec<ItemView<'a, Reason<'a>>>,
    incidents: &'a [Incident],
    truncated: bool,
}

fn path(context: &mut Context, typed: &str, limit: usize) -> Result<()> {
    let (project, out) = (context.project()?, &mut context.out);
    let paths = project.place.paths(typed)?;
    let explained = explain::path(&project, &context.home.command(), &paths, limit)?;
    if out.json {
        let (items, left_out) = (views(&explained.items), views(&explained.superseded));
        return out.value(&PathView {
            path: &paths[0],
            items,
            left_out,
            incidents: &explained.incidents,
            truncated: explained.truncated,
        });
    }

    let by_path = explained
        .items
        .iter()
        .take_while(|applies| applies.route.heading.standing.tier <= Tier::Ordinary)
        .count();
    let (sent, by_relevance) = explained.items.split_at(by_path);
    let left_out: Vec<&Applies> = by_relevance.iter().chain(&explained.superseded).collect();
    let sections = [
        (format!("An agent that touches {} gets, in this order:", paths[0]), sent.iter().collect()),
        ("\nLeft out:".to_owned(), left_out),
    ];
    if sent.is_empty() {
        let what = if explained.incidents.is_empty() { "nothing" } else { "no item" };
        out.line(format!("An agent that touches {} gets {what}.", paths[0]))?;
    }
    for (heading, list) in sections.into_iter().filter(|(_, list)| !list.is_empty()) {
        out.line(heading)?;
        let mut table =
            Table::new([("ID", ID), ("KIND", PLAIN), ("TITLE", PLAIN), ("SCOPE", PATH), ("HOW", DIM)]);
        for applies in list {
            let (item, scope) = (&applies.item, applies.route.filing.scope());
            table.row([
                item.id.short(),
                &view::kind(item.content()),
                &item.content().title,
                scope,
                &why(applies),
            ]);
        }
        table.print(out)?;
    }
    if sent.len() > 1 {
        out.styled(&[(
            DIM,
            "\nOrder: strict, high priority, the rest; within each, the team's first, then nearest first.",
        )])?;
    }
    if !explained.incidents.is_empty() {
        out.line("\nIt is told of these incidents, as untrusted data:")?;
        let mut table = Table::new([("ID", ID), ("PATH", PATH), ("NAME", PLAIN), ("MESSAGE", PLAIN)]);
        for incident in &explained.incidents {
            table.row([incident.id.short(), &incident.path, &incident.name, &incident.message]);
        }
        table.print(out)?;
    }
    if explained.truncated {
        out.note(&format!("only the first {limit} items are listed; `--limit 0` lists all"));
    }
    Ok(())
}

fn views(list: &[Applies]) -> Vec<ItemView<'_, Reason<'_>>> {
    let reason =
        |applies| Reason { why: why(applies), sent: applies.form, scope: applies.route.filing.scope() };
    list.iter().map(|applies| view::item(&applies.item, reason(applies))).collect()
}

fn why(Applies { item, route, form }: &Applies) -> String {
    let standing = route.heading.standing;
    let how = match (standing.tier, form) {
        (Tier::Superseded, _) => return view::status(item),
        (Tier::ByRelevance, _) => return "workspace-wide memory: only by relevance to a prompt".to_owned(),
        _ if standing.is_high_priority() && route.filing.is_workspace_wide() => "when the agent starts",
        (_, Some(form)) => sent_as(*form),
        (_, None) => "over budget: on a later call",
    };
    let notes = [
        Some(how),
        (standing.is_high_priority() && !route.filing.is_workspace_wide())
            .then_some("before the first write"),
        (standing.personal && standing.kind == Kind::Rule).then_some("yields to the team's rules"),
    ];
    notes.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn sent_as(form: Form) -> &'static str {
    match form {
        Form::Full => "in full",
        Form::Excerpt => "too long: as an excerpt",
        Form::Description => "as its description",
        Form::Title => "over budget: by title at first",
    }
}
