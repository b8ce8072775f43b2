//! `pathrule search`.

use anyhow::Result;
use serde_json::json;

use super::output::{ID, Output, PATH, PLAIN};
use super::table::Table;
use super::{Context, keyword, view};
use crate::core::knowledge::Kind;
use crate::features::relevance::{self, Match};
use crate::features::semantic::Seeker;

#[derive(clap::Args)]
pub struct Args {
    /// Words to look for in titles, bodies and paths; they are never query syntax
    #[arg(required = true)]
    words: Vec<String>,
    /// Only items of this kind
    #[arg(long, short, ignore_case = true, value_parser = keyword::<Kind>(Kind::WORDS))]
    kind: Option<Kind>,
    /// How many to list; 0 is no limit
    #[arg(long, short = 'n', default_value_t = 10, value_name = "N")]
    limit: usize,
}

pub fn run(context: &mut Context, args: Args) -> Result<()> {
    let (project, out) = (context.project()?, &mut context.out);
    let (store, text) = (&project.store, args.words.join(" "));
    let seeker = project.seeker();
    let found =
        store.reading(|| relevance::search(&project, &seeker, &text, args.kind, super::limit(args.limit)))?;
    note_words_alone(out, &seeker);
    if out.json {
        let items = found
            .iter()
            .map(|Match { item, hit, .. }| view::item(item, json!({ "score": rounded(hit.score()) })));
        return out.value(&view::Listing { items: items.collect() });
    }
    if found.is_empty() {
        return out.line("Nothing matches.");
    }
    let mut table = Table::new([("ID", ID), ("KIND", PLAIN), ("TITLE", PLAIN), ("PATHS", PATH)]);
    for Match { item, .. } in &found {
        table.row([
            item.id.short(),
            &view::kind(item.content()),
            &item.content().title,
            &view::scopes(item.content()),
        ]);
    }
    table.print(out)
}

pub fn rounded(score: f32) -> f64 {
    (f64::from(score) * 1000.0).round() / 1000.0
}

pub fn note_words_alone(out: &mut Output, seeker: &Seeker) {
    seeker.problem().inspect(|problem| out.note(&format!("this is by words alone: {problem:#}")));
}
