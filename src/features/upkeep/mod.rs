//! Runs the detectors, and keeps what they find as suggestions.
//!
//! Invariants: it opens no file of the project, changes no item, and asks no model.

mod checkout;
mod churn;
mod paths;
mod usage;

use std::collections::{BTreeMap, HashSet};
use std::ops::ControlFlow;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::home::Home;
use super::project::Project;
use crate::core::knowledge::suggestion::{Detector, Suggestion};
use crate::core::knowledge::{Id, Item, Status};
use crate::core::upkeep::{self, Found, contradictions, dates, duplicates};
use crate::store::ItemFilter;
use checkout::Checkout;

/// More than anyone works through at once. The rest come as these are settled.
const FINDINGS_A_DETECTOR: usize = 1_000;

pub fn active_items(project: &Project) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    project.store.each_item(
        project.workspace().num,
        ItemFilter { kind: None, statuses: &[Status::Active] },
        |item| {
            items.push(item);
            Ok(ControlFlow::Continue(()))
        },
    )?;
    Ok(items)
}

/// Gives what it could not do.
pub fn run(project: &Project, home: &Home, now: Timestamp) -> Result<Vec<String>> {
    let (items, mut notes) = (&active_items(project)?, Vec::new());
    let mut found = std::thread::scope(|scope| {
        let alike = scope.spawn(|| duplicates::find(items));
        let mut found = contradictions::find(items);
        let today = TimeZone::system().to_datetime(now).date();
        found.extend(
            items.iter().flat_map(|item| dates::find(item, today).into_iter().chain(upkeep::oversized(item))),
        );
        found.extend(usage::find(project, home, items, now, &mut notes)?);
        match by_repository(project, items, now) {
            Ok(more) => found.extend(more),
            Err(error) => notes.push(format!("paths were not checked: {error:#}")),
        }
        found.extend(alike.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        anyhow::Ok(found)
    })?;

    let (mut settled, mut counts) =
        (project.store.dismissed_findings(project.workspace().num)?, BTreeMap::new());
    found.sort_by_key(|found| found.detector);
    found.retain(|found| {
        settled.insert(found.id.clone()) && {
            let count = counts.entry(found.detector).or_insert(0);
            *count += 1;
            *count <= FINDINGS_A_DETECTOR
        }
    });
    let cut = counts.into_iter().filter(|(_, count)| *count > FINDINGS_A_DETECTOR);
    notes.extend(cut.map(|(detector, count)| {
        format!("{detector} found {count}; the first {FINDINGS_A_DETECTOR} are listed")
    }));
    let findings: Vec<_> = found.into_iter().map(|found| (found.id.clone(), found.proposal())).collect();
    project.store.replace_findings(project.workspace().num, &findings, now).map(|()| notes)
}

fn by_repository<'a>(project: &Project, items: &'a [Item], now: Timestamp) -> Result<Vec<Found<'a>>> {
    let checkout = Checkout::read(&project.place, now)?;
    let mut found = paths::find(&checkout, items)?;
    found.extend(churn::changed(&checkout.history, items));
    found.extend(churn::busy(&checkout.history, items, now));
    Ok(found)
}

/// A finding about a path may be of an earlier state of the repository, so it is made again before it is accepted.
pub fn ensure_paths_still_hold(project: &Project, suggestions: &[Suggestion], now: Timestamp) -> Result<()> {
    let is_doubted = |Suggestion { proposal, .. }: &&Suggestion| {
        matches!(proposal.detector(), Some(Detector::Renamed | Detector::MissingPath)) && proposal.has_patch()
    };
    let doubted: Vec<&Suggestion> = suggestions.iter().filter(is_doubted).collect();
    let targets = doubted
        .iter()
        .flat_map(|one| &one.proposal.target)
        .filter_map(|(id, _)| project.store.item_by_id(project.workspace().num, id).transpose());
    let items = targets.collect::<Result<Vec<Item>>>()?;
    if items.is_empty() {
        return Ok(());
    }
    let holding: HashSet<Id> = paths::find(&Checkout::read(&project.place, now)?, &items)?
        .into_iter()
        .map(|found| found.id)
        .collect();
    doubted.iter().try_for_each(|one| {
        ensure!(
            holding.contains(&one.id),
            "{} no longer holds; run `pathrule suggestions` again",
            one.id.short()
        );
        Ok(())
    })
}
