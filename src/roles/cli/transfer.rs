//! `pathrule import` and `pathrule export`.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use indicatif::{ProgressBar, ProgressStyle};

use super::{Context, Usage};
use crate::core::text::count;
use crate::features::transfer::{self, Batch, Report};

/// A smaller import is over before a bar could be read.
const ITEMS_WORTH_A_BAR: usize = 2_000;

#[derive(clap::Args)]
pub struct ImportArgs {
    /// Files with one JSON item a line; `-` or none reads stdin
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub struct ExportArgs {
    /// Leave out personal items, for a file that others will get
    #[arg(long)]
    no_personal: bool,
}

pub fn import(context: &mut Context, mut args: ImportArgs) -> Result<()> {
    let project = context.project()?;
    if args.files.is_empty() {
        if io::stdin().is_terminal() {
            return Err(Usage("name a JSON Lines file, or pipe one in").into());
        }
        args.files.push("-".into());
    }
    let mut batch = Batch::default();
    for path in &args.files {
        match path == Path::new("-") {
            true => batch.read("stdin", io::stdin())?,
            false => batch.read(
                &path.to_string_lossy(),
                File::open(path).with_context(|| format!("cannot read {}", path.display()))?,
            )?,
        }
    }
    let (items, mut author) = (batch.items(), context.author());
    author.name += " (import)";
    let bar = if items < ITEMS_WORTH_A_BAR { ProgressBar::hidden() } else { ProgressBar::new(items as u64) };
    bar.set_style(ProgressStyle::with_template("Importing {wide_bar} {human_pos}/{human_len}")?);
    let report = batch.import(&project, &author, || bar.inc(1));
    bar.finish_and_clear();

    let (report, out) = (report?, &mut context.out);
    if out.json {
        return out.value(&report);
    }
    let Report { added, updated, updated_ids, restored, unchanged, ignored_keys } = report;
    out.line(format!(
        "Read {}: {added} added, {updated} updated, {restored} restored, {unchanged} unchanged.",
        count(items, "item")
    ))?;
    if !updated_ids.is_empty() {
        let ids: Vec<&str> = updated_ids.iter().map(|id| id.short()).collect();
        out.note(&format!(
            "replaced by the file's version, with the earlier one in `history`: {}",
            ids.join(", ")
        ));
    }
    if !ignored_keys.is_empty() {
        out.note(&format!("these keys were ignored: {}", Vec::from_iter(ignored_keys).join(", ")));
    }
    Ok(())
}

pub fn export(context: &mut Context, args: ExportArgs) -> Result<()> {
    transfer::export(&context.project()?, !args.no_personal, context.out.raw())
}
