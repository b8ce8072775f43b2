//! `pathrule check`.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use serde_json::json;

use super::output::{BOLD, DIM, ERROR, Output, PLAIN, WARNING};
use super::{Context, Reported, Usage, sarif};
use crate::core::knowledge::Kind;
use crate::core::text::{count, summary};
use crate::features::guard::diff::{self, Level, Report};
use crate::features::guard::repository;
use crate::features::project::{NotAttached, Project};
use crate::features::team::{Remote, server_url, sharing};
use crate::features::transfer::Batch;

#[derive(clap::Args)]
pub struct Args {
    /// Check what is staged for the next commit
    #[arg(long, alias = "cached", conflicts_with = "base")]
    staged: bool,
    /// Check all that has changed in tracked files since this branch left REF
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Take the rules from an export, so that no home is needed
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// Only warn of this strict rule, for a change that a person has approved; repeat for more
    #[arg(long, value_name = "ID")]
    allow: Vec<String>,
    /// Print SARIF 2.1.0, for code scanning
    #[arg(long, conflicts_with = "json")]
    sarif: bool,
}

pub fn run(context: &mut Context, args: Args) -> Result<()> {
    let folder = context.folder()?;
    let project = match &args.rules {
        None => match std::env::var("PATHRULE_TOKEN").ok().filter(|token| !token.is_empty()) {
            None if std::env::var_os("PATHRULE_SERVER").is_some() => context.project().map_err(|error| {
                if error.is::<NotAttached>() {
                    anyhow::anyhow!("PATHRULE_SERVER is set, but PATHRULE_TOKEN is not")
                } else {
                    error
                }
            })?,
            None => context.project()?,
            Some(token) => {
                let server =
                    std::env::var("PATHRULE_SERVER").ok().context("PATHRULE_TOKEN needs PATHRULE_SERVER")?;
                sharing::borrow(
                    &Remote::with_token(&server_url(&server)?, &token),
                    &folder,
                    &context.author(),
                )?
            }
        },
        Some(path) => {
            let mut batch = Batch::default();
            batch.read(
                &path.to_string_lossy(),
                File::open(path).with_context(|| format!("cannot read {}", path.display()))?,
            )?;
            let rules = batch.into_checked_rules();
            if rules.is_empty() {
                context
                    .out
                    .warn(&format!("{} has no rule with a check, so nothing can fail", path.display()));
            }
            Project::scratch(None, &folder, &context.author(), rules)?
        }
    };
    let (mut reports, files) = match (args.staged, &args.base) {
        (true, _) => repository::staged(&project, &folder)?,
        (_, Some(base)) => repository::since(&project, &folder, base)?,
        _ if io::stdin().is_terminal() => {
            return Err(Usage("pipe a diff in, or give --staged or --base REF").into());
        }
        _ => diff::check(&project, &diff::read(io::stdin())?)?,
    };
    for typed in &args.allow {
        let id = project.find(typed, Some(Kind::Rule))?.id;
        reports
            .iter_mut()
            .filter(|report| report.id == id && report.level == Level::Error)
            .for_each(|report| report.level = Level::Warning);
    }
    if args.sarif {
        return Reported::unless(errors(&reports) == 0).and(context.out.value(&sarif::log(&reports)));
    }
    let (errors, warnings) =
        (errors(&reports), reports.iter().filter(|report| report.level == Level::Warning).count());
    print(
        &mut context.out,
        &reports,
        &format!(
            "{}, {} in {}.",
            count(errors, "violation"),
            count(warnings, "warning"),
            count(files, "changed path")
        ),
    )
}

/// Prints the findings and then `conclusion`, and fails if a strict rule is broken.
pub fn print(out: &mut Output, reports: &[Report], conclusion: &str) -> Result<()> {
    // The verdict goes first, since output that nobody reads is no failure.
    Reported::unless(errors(reports) == 0).and(describe(out, reports, conclusion))
}

fn describe(out: &mut Output, reports: &[Report], conclusion: &str) -> Result<()> {
    if out.json {
        return out.value(&json!({ "ok": errors(reports) == 0, "findings": reports }));
    }
    let mut explained = std::collections::HashSet::new();
    for Report { level, file, line, id, title, message, body, .. } in reports {
        let place = file.as_deref().unwrap_or("command").to_owned()
            + &line.map_or(String::new(), |line| format!(":{line}"));
        let label = match level {
            Level::Error => (ERROR, "error"),
            Level::Warning => (WARNING, "warning"),
            Level::Note => (BOLD, "note"),
        };
        out.styled(&[
            (BOLD, &format!("{}: ", place.replace('\n', "\\n"))),
            label,
            (PLAIN, &format!(": {title}: {message}")),
            (DIM, &format!(" [{}]", id.short())),
        ])?;
        if explained.insert(id) {
            out.styled(&[(DIM, &format!("    {}", summary(body, 300)))])?;
        }
    }
    out.line(conclusion)
}

fn errors(reports: &[Report]) -> usize {
    reports.iter().filter(|report| report.level == Level::Error).count()
}
