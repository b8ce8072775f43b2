//! `pathrule activity`.

use anyhow::Result;

use super::output::{DIM, ID, PLAIN};
use super::table::Table;
use super::{Context, view};
use crate::core::knowledge::Id;
use crate::core::routing::reply::Form;
use crate::features::trail::{self, Filter};

/// Some clients start an id with the time, so its end is what tells two apart.
const SHOWN_ID_CHARACTERS: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// Only this item: its id, or the start of it
    #[arg(long, value_name = "ID")]
    item: Option<String>,
    /// Only what was sent for this path or below it
    #[arg(long, short, value_hint = clap::ValueHint::AnyPath)]
    path: Option<String>,
    /// Only this session or subagent: any part of its id
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// List what the team's server has: everyone's for an admin, and else your own
    #[arg(long, conflicts_with_all = ["item", "path", "session"])]
    team: bool,
    /// How many to list, newest first; 0 is no limit
    #[arg(long, short = 'n', default_value_t = 50, value_name = "N")]
    limit: usize,
}

pub fn run(context: &mut Context, args: Args) -> Result<()> {
    if args.team {
        return super::team::activity::run(context, super::limit(args.limit));
    }
    let (project, out) = (context.project()?, &mut context.out);
    let filter = Filter {
        item: args.item.map(|typed| project.find(&typed, None)).transpose()?,
        under: args.path.map(|typed| project.place.scope(&typed)).transpose()?,
        session: args.session,
    };
    let entries = trail::entries(&project, &filter, super::limit(args.limit))?;
    if out.json {
        return out.value(&view::Listing { items: entries });
    }
    if entries.is_empty() {
        return out.line("No activity. `pathrule status` shows which agents have the hook.");
    }
    // On a narrow terminal the title and the reason matter more than the version and the date.
    let is_narrow = out.width().is_some_and(|width| width < 120);
    let mut table = Table::new([
        ("WHEN", DIM),
        ("AGENT", PLAIN),
        ("ID", ID),
        ("VERSION", DIM),
        ("TITLE", PLAIN),
        ("SENT", PLAIN),
        ("WHY", PLAIN),
    ]);
    for entry in &entries {
        let subagent = entry.subagent.as_deref().map_or(String::new(), |id| format!("/{}", ending(id)));
        let agent = format!("{} {}{subagent}", entry.client, ending(&entry.session));
        let [id, version] = [&entry.id, &entry.version_id].map(|id| id.as_ref().map_or("-", Id::short));
        let time = view::time(entry.at);
        let title = entry.title.as_deref().unwrap_or("(deleted for good)");
        table.row([
            if is_narrow { &time["YYYY-".len()..] } else { &time },
            &agent,
            id,
            if is_narrow { "" } else { version },
            title,
            entry.form.map_or("", Form::as_str),
            &entry.why,
        ]);
    }
    table.print(out)
}

fn ending(id: &str) -> &str {
    &id[id.floor_char_boundary(id.len().saturating_sub(SHOWN_ID_CHARACTERS))..]
}
