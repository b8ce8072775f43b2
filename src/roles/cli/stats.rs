//! `pathrule stats`.

use anyhow::Result;
use indicatif::HumanCount;
use jiff::{SignedDuration, Timestamp};

use super::output::{ID, PLAIN};
use super::table::Table;
use super::{Context, view};
use crate::core::text::count;
use crate::features::stats::{self, Stats, Tally};

const SHOWN: usize = 10;
/// The usual rule of thumb for English and code.
const BYTES_A_TOKEN: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    /// Over how many days; the trail keeps 90
    #[arg(long, default_value_t = 30, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=90))]
    days: u8,
    /// How many items and paths to list; 0 is no limit [default: 10, and no limit with --json]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
}

pub fn run(context: &mut Context, args: Args) -> Result<()> {
    let (project, out) = (context.project()?, &mut context.out);
    let start = Timestamp::now().checked_sub(SignedDuration::from_hours(24 * i64::from(args.days)))?;
    let mut stats = project.store.reading(|| stats::since(&project, start))?;
    let limit = super::limit(args.limit.unwrap_or(if out.json { 0 } else { SHOWN }));
    stats.items.truncate(limit);
    stats.paths.truncate(limit);
    if out.json {
        return out.value(&stats);
    }
    let Stats { since: Some(since), conversations, tally, bytes_sent, bytes_if_all_loaded, items, paths } =
        stats
    else {
        return out.line(format!(
            "Nothing was sent in the last {}. `pathrule status` shows which agents have the hook.",
            count(args.days.into(), "day")
        ));
    };
    let size = |bytes: usize| {
        format!(
            "{} bytes, about {} tokens",
            HumanCount(bytes as u64),
            HumanCount((bytes / BYTES_A_TOKEN) as u64)
        )
    };
    let share = (bytes_if_all_loaded > 0).then(|| {
        format!("; {:.1}% of that was sent", 100.0 * bytes_sent as f64 / bytes_if_all_loaded as f64)
    });
    out.line(view::field(
        "since",
        &format!("{}, in {}", view::time(since), count(conversations, "conversation")),
    ))?;
    out.line(view::field("delivered", &format!("{}; denied {}", tally.deliveries, tally.denials)))?;
    out.line(view::field("sent", &size(bytes_sent)))?;
    out.line(view::field(
        "everything",
        &format!("{}{}", size(bytes_if_all_loaded), share.unwrap_or_default()),
    ))?;
    if items.is_empty() {
        return Ok(());
    }
    let numbers = |tally: Tally| [tally.deliveries, tally.denials].map(|number| number.to_string());
    let mut by_item =
        Table::new([("DELIVERED", PLAIN), ("DENIED", PLAIN), ("ID", ID), ("KIND", PLAIN), ("TITLE", PLAIN)]);
    for item in &items {
        let [deliveries, denials] = numbers(item.tally);
        by_item.row([&deliveries, &denials, item.id.short(), item.kind.as_str(), &item.title]);
    }
    let mut by_path = Table::new([("DELIVERED", PLAIN), ("DENIED", PLAIN), ("PATH", PLAIN)]);
    for path in &paths {
        let [deliveries, denials] = numbers(path.tally);
        by_path.row([
            &deliveries,
            &denials,
            path.path.as_deref().unwrap_or("(at the start, on a prompt, or for a command)"),
        ]);
    }
    out.line("")?;
    by_item.print(out)?;
    out.line("")?;
    by_path.print(out)
}
