//! `pathrule import`.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use super::output::{self, DIM, ERROR, ID, Output, PATH, PLAIN};
use super::table::Table;
use super::{AllowSecret, Context, Reported, view};
use crate::core::text::{count, printable};
use crate::features::instructions::{self, Action, Found};
use crate::features::project::Project;
use crate::features::transfer::{self, Batch};

/// A smaller import is over before a bar could be read.
const ITEMS_WORTH_A_BAR: usize = 2_000;
const SHOWN_NAMES: usize = 5;

#[derive(clap::Args, Default)]
pub struct Args {
    /// An instruction file, a folder of them, a Markdown export, or JSON Lines; `-` reads JSON Lines from stdin
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Show what would change, and change nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
    #[command(flatten)]
    secrets: AllowSecret,
}

pub fn run(context: &mut Context, args: Args) -> Result<()> {
    let (project, mut author) = (context.project()?, context.author_allowing(&args.secrets)?);
    author.name += " (import)";
    let (batch, found) = gather(&project, &args.paths)?;
    let items = batch.items();
    let bar = if items < ITEMS_WORTH_A_BAR { ProgressBar::hidden() } else { ProgressBar::new(items as u64) };
    bar.set_style(ProgressStyle::with_template("Importing {wide_bar} {human_pos}/{human_len}")?);
    let import = || {
        Ok((
            batch.import(&project, &author, || bar.inc(1))?,
            instructions::import(&project, &author, found.instructions)?,
        ))
    };
    let reports = if args.dry_run { project.store.rehearsing(import) } else { import() };
    bar.finish_and_clear();

    let (records, mut files) = reports?;
    files.errors.extend(found.errors);
    files.redacted.extend(records.redacted.iter().cloned());
    let totals = totals(&records, &files);
    let out = &mut context.out;
    if out.json {
        let mut report = json!(records);
        let more = json!(files).as_object().cloned().into_iter().flatten();
        for (key, value) in more.chain(totals.map(|(name, total)| (name.to_owned(), Value::from(total)))) {
            report[key] = value;
        }
        report["dry_run"] = args.dry_run.into();
        out.value(&report)?;
    } else {
        print_changes(out, &files)?;
        let totals: Vec<String> = totals
            .iter()
            .enumerate()
            .filter(|(index, (_, total))| *index < 4 || *total > 0)
            .map(|(_, (name, total))| format!("{total} {name}"))
            .collect();
        let from = if files.files.is_empty() {
            String::new()
        } else {
            format!(" from {}", count(files.files.len(), "instruction file"))
        };
        let read =
            count(items + files.items.iter().filter(|item| item.action != Action::Deleted).count(), "item");
        let ending = if args.dry_run { " This was a dry run, so nothing was saved." } else { "" };
        out.line(format!("Read {read}{from}: {}.{ending}", totals.join(", ")))?;
        print_notes(out, &records, &files);
    }
    if !found.skipped.is_empty() {
        out.note(&format!(
            "these are no instruction files or exported items, so name them to import them: {}",
            some_of(&found.skipped)
        ));
    }
    if args.paths.is_empty() {
        note_others(out, &project, items + files.files.len() + files.errors.len());
    }
    out.flush()?;
    files.errors.iter().for_each(|error| output::report(ERROR, "error", &printable(error)));
    Reported::unless(files.errors.is_empty())
}

fn gather(project: &Project, paths: &[PathBuf]) -> Result<(Batch, Found)> {
    let (mut batch, mut found) = (Batch::default(), Found::default());
    if paths.is_empty() {
        found = instructions::tracked(project)?;
    }
    for path in paths {
        if path == Path::new("-") {
            batch.read("stdin", io::stdin())?;
        } else if path.is_dir() || instructions::is_markdown(path) {
            instructions::named(project, path, &mut found);
        } else {
            let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
            batch.read(&path.to_string_lossy(), file)?;
        }
    }
    for (record, name) in std::mem::take(&mut found.exported) {
        found.errors.extend(batch.push(record, name.clone()).err().map(|error| format!("{name}: {error}")));
    }
    Ok((batch, found))
}

fn totals(records: &transfer::Report, files: &instructions::Report) -> [(&'static str, usize); 7] {
    let total = |action| files.items.iter().filter(|item| item.action == action).count();
    [
        ("added", records.added + total(Action::Added)),
        ("updated", records.updated + total(Action::Updated)),
        ("restored", records.restored),
        ("unchanged", records.unchanged + total(Action::Unchanged)),
        ("deleted", total(Action::Deleted)),
        ("kept", total(Action::Kept)),
        ("conflicting", total(Action::Conflict)),
    ]
}

fn print_changes(out: &mut Output, files: &instructions::Report) -> Result<()> {
    let mut changed = files.items.iter().filter(|item| item.action != Action::Unchanged).peekable();
    if changed.peek().is_none() {
        return Ok(());
    }
    let mut table =
        Table::new([("CHANGE", PLAIN), ("ID", ID), ("TITLE", PLAIN), ("PATHS", PATH), ("FROM", DIM)]);
    for item in changed {
        let action = json!(item.action);
        table.row([
            action.as_str().unwrap_or_default(),
            item.id.short(),
            &item.title,
            &view::paths(&item.paths),
            &item.files.join(", "),
        ]);
    }
    table.print(out)
}

fn print_notes(out: &mut Output, records: &transfer::Report, files: &instructions::Report) {
    if !records.updated_ids.is_empty() {
        let ids: Vec<&str> = records.updated_ids.iter().map(|id| id.short()).collect();
        out.note(&format!(
            "the file's version replaces these, and `history` keeps the earlier one: {}",
            ids.join(", ")
        ));
    }
    if !records.ignored_keys.is_empty() {
        out.note(&format!(
            "these keys were ignored: {}",
            Vec::from_iter(records.ignored_keys.iter().cloned()).join(", ")
        ));
    }
    if files.items.iter().any(|item| item.action == Action::Conflict) {
        out.note("in a conflict the item stays as it is, and the file's change becomes one of `pathrule suggestions`");
    }
    if !files.gone.is_empty() {
        out.note(&format!(
            "these files are gone, and their items stay until you delete them: {}",
            some_of(&Vec::from_iter(files.gone.clone()))
        ));
    }
    records
        .changed_strict
        .iter()
        .for_each(|title| out.warn(&format!("this changes the strict rule {title:?}")));
    files.warnings.iter().for_each(|warning| out.warn(warning));
    for place in &files.redacted {
        out.warn(&format!("redacted: {place}; --allow-secret keeps a known dummy"));
    }
}

fn note_others(out: &mut Output, project: &Project, found: usize) {
    let untracked = instructions::untracked(&project.place);
    if !untracked.is_empty() {
        out.note(&format!("git does not track these, so name them to import them: {}", some_of(&untracked)));
    } else if found == 0 {
        out.note("git tracks no instruction file here that is new. Name a file, or give `-` for JSON Lines on stdin");
    }
}

fn some_of(names: &[String]) -> String {
    names[..names.len().min(SHOWN_NAMES)].join(", ") + if names.len() > SHOWN_NAMES { ", …" } else { "" }
}
