//! `pathrule semantic`.

use anyhow::{Context as _, Result};
use clap::Subcommand;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::{Context, view};
use crate::core::text::count;
use crate::features::daemon::client;
use crate::features::daemon::protocol::Readiness;
use crate::features::semantic::{self, Choice, DEFAULT_MODEL, Step};

#[derive(Subcommand)]
pub enum Command {
    /// Fetch a model, embed every item and start the daemon
    ///
    /// Returns when all of that is done. HF_HOME, HF_ENDPOINT and HF_TOKEN are honoured.
    Enable {
        #[arg(long, short, value_name = "NAME|FOLDER", help = format!("A BERT model on Hugging Face or in a folder [default: the last one used, else {DEFAULT_MODEL}]"))]
        model: Option<String>,
    },
    /// Match prompts by words alone; the model stays on the disk
    Disable,
    /// Show the model, and how far the items are embedded
    Status,
}

pub fn run(context: &mut Context, command: Command) -> Result<()> {
    match command {
        Command::Enable { model } => enable(context, model.as_deref())?,
        Command::Disable => {
            context.home.existing_store()?.map_or(Ok(()), |store| semantic::disable(&context.home, &store))?
        }
        Command::Status => {}
    }
    status(context)
}

pub fn enable(context: &mut Context, model: Option<&str>) -> Result<()> {
    let store = context.home.create_store().context("cannot turn on routing by meaning")?;
    let downloading = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}")?;
    let indexing = ProgressStyle::with_template("{msg} {wide_bar} {percent}% {eta}")?;
    context.out.flush()?;
    let bar = ProgressBar::no_length();
    let result = semantic::enable(&context.home, &store, model, &|step, done, all| {
        let (style, message) = match step {
            Step::Download(file) => (&downloading, format!("Downloading {file}")),
            Step::Index => (&indexing, "Embedding items".to_owned()),
        };
        if bar.message() != message {
            bar.reset();
            bar.set_style(style.clone());
            bar.set_message(message);
        }
        bar.set_length(all);
        bar.set_position(done);
    });
    bar.finish_and_clear();
    result.map(drop)
}

pub fn status(context: &mut Context) -> Result<()> {
    let (home, out) = (&context.home, &mut context.out);
    let store = home.existing_store()?;
    let choice = store.as_ref().map(|store| store.setting::<Choice>()).transpose()?.flatten();
    let Some((store, Choice { name, folder, .. })) = store.zip(choice) else {
        return match out.json {
            true => out.value(&json!({ "enabled": false })),
            false => out.line("Routing by meaning is off. `pathrule semantic enable` turns it on."),
        };
    };
    let (indexed, embedded, pending) = match client::status(home).map(|status| status.meaning) {
        Ok(Readiness::Ready { through, items, embedded, .. }) => {
            (items, embedded, Some(store.latest_version()?.0.saturating_sub(through.0)))
        }
        _ => (0, 0, None),
    };
    let problem = pending.map_or_else(|| semantic::problem(home), |_| None);
    if out.json {
        return out.value(&json!({
            "enabled": true, "model": name, "folder": folder, "indexed": indexed, "embedded_since_start": embedded,
            "pending": pending, "problem": problem.map(|(cause, _)| cause),
        }));
    }
    out.line("Routing by meaning is on.")?;
    out.line(view::field("model", &name))?;
    out.line(view::field("folder", &folder.to_string_lossy()))?;
    out.line(match (problem, pending) {
        (Some((cause, fix)), _) => view::field("problem", &format!("{cause}. {fix}")),
        (_, None) => view::field("indexed", "the daemon is loading the model"),
        (_, Some(0)) => view::field("indexed", &count(indexed, "item")),
        (_, Some(left)) => view::field(
            "indexed",
            &format!("{}; {} to go", count(indexed, "item"), count(left as usize, "change")),
        ),
    })
}
