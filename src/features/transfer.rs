//! Import and export as JSON Lines.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{BufRead, BufReader, Read, Write};
use std::ops::ControlFlow;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::disk::text_reader;
use super::project::Project;
use crate::core::knowledge::record::{self, Record};
use crate::core::knowledge::{Change, Content, Id, Item, MAX_BODY_BYTES, Scope, Status};
use crate::store::{Author, ItemFilter, Writer};

/// Room for the largest body with every character escaped.
const MAX_LINE_BYTES: usize = 8 * MAX_BODY_BYTES;
const MAX_REPORTED_ERRORS: usize = 10;
const MAX_REPORTED_IDS: usize = 20;
const MAX_REPORTED_KEYS: usize = 20;

/// Items that are read and checked, but not yet stored. The store is locked only after all input
/// is in, so a slow pipe holds up no one.
#[derive(Default)]
pub struct Batch {
    records: Vec<Record>,
    /// For each id, its record and where that was read.
    ids: HashMap<Id, (usize, String)>,
    /// Each id that an item supersedes, and where that item was read.
    superseded: Vec<(Id, String)>,
    ignored_keys: BTreeSet<String>,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub added: usize,
    pub updated: usize,
    /// The first few of those that were updated, since an old file can undo newer edits.
    pub updated_ids: Vec<Id>,
    pub restored: usize,
    pub unchanged: usize,
    pub ignored_keys: BTreeSet<String>,
}

impl Batch {
    /// Fails, naming each bad line, unless all of `input` is good.
    pub fn read(&mut self, name: &str, input: impl Read) -> Result<()> {
        let mut input = BufReader::new(text_reader(input));
        let (mut line, mut errors) = (Vec::new(), Vec::new());
        for number in 1.. {
            line.clear();
            let size = input.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line);
            if size.with_context(|| format!("cannot read {name}"))? == 0 {
                break;
            }
            let place = || format!("{name}, line {number}");
            if let Err(error) = self.read_line(&line, place) {
                errors.push(format!("{}: {error:#}", place()));
            }
            if errors.len() == MAX_REPORTED_ERRORS || line.len() > MAX_LINE_BYTES {
                break;
            }
        }
        ensure!(errors.is_empty(), "{}\nNothing was imported.", errors.join("\n"));
        Ok(())
    }

    fn read_line(&mut self, line: &[u8], place: impl Fn() -> String) -> Result<()> {
        ensure!(line.len() <= MAX_LINE_BYTES, "the line is longer than {MAX_LINE_BYTES} bytes");
        let line = std::str::from_utf8(line).ok().context("not valid UTF-8; save the file as UTF-8")?;
        // Files that were joined with `cat` have a byte order mark where each began.
        let line = line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if line.is_empty() {
            return Ok(());
        }
        ensure!(
            !line.contains("}\r{"),
            "its lines end in a carriage return alone; save the file with LF or CRLF"
        );
        let (record, ignored) = record::parse(line)?;
        if let Some(id) = &record.id {
            let (first, first_place) =
                self.ids.entry(id.clone()).or_insert_with(|| (self.records.len(), place()));
            let differs = self.records.get(*first).is_some_and(|first| *first != record);
            ensure!(!differs, "the id {id} already belongs to a different item ({first_place})");
        }
        self.superseded.extend(record.content.supersedes.clone().map(|id| (id, place())));
        self.ignored_keys
            .extend(ignored.into_iter().take(MAX_REPORTED_KEYS.saturating_sub(self.ignored_keys.len())));
        self.records.push(record);
        Ok(())
    }

    /// The rules that have checks and that no other line supersedes, each once.
    pub fn into_checked_rules(self) -> Vec<Record> {
        let mut skipped: HashSet<Id> = self.superseded.into_iter().map(|(id, _)| id).collect();
        let mut rules = self.records;
        rules.retain(|rule| {
            !rule.content.checks.is_empty() && rule.id.clone().is_none_or(|id| skipped.insert(id))
        });
        rules.iter_mut().for_each(|rule| rule.content.supersedes = None);
        rules
    }

    pub fn items(&self) -> usize {
        self.records.len()
    }

    /// Stores every item or none. `progress` is called once for each.
    pub fn import(self, project: &Project, author: &Author, progress: impl Fn()) -> Result<Report> {
        let (store, workspace) = (&project.store, project.workspace().num);
        store.expect_large_write()?;
        let mut report = Report { ignored_keys: self.ignored_keys, ..Report::default() };
        let result = store.write(workspace, author, |writer| {
            for (id, place) in &self.superseded {
                if !self.ids.contains_key(id) && store.item_by_id(workspace, id)?.is_none() {
                    bail!("{place}: `supersedes`: no item has the id {id}");
                }
            }
            self.records.into_iter().try_for_each(|record| {
                import_one(project, writer, record, &mut report).inspect(|()| progress())
            })
        });
        result.map_err(|error| anyhow::anyhow!("{error:#}\nNothing was imported."))?;
        Ok(report)
    }
}

fn import_one(
    project: &Project,
    writer: &mut Writer,
    Record { id, content }: Record,
    report: &mut Report,
) -> Result<()> {
    let (workspace, root) = (project.workspace().num, project.workspace().root.to_string_lossy());
    // A full path means what it does on the command line.
    let within = |scope: Scope| {
        if scope.as_str().starts_with(&*root) { project.place.scope(scope.as_str()) } else { Ok(scope) }
    };
    let content =
        Content { scopes: content.scopes.iter().cloned().map(within).collect::<Result<_>>()?, ..content };
    let known = match &id {
        Some(id) => project.store.item_by_id(workspace, id)?,
        None => project.store.item_with_content(workspace, &content)?,
    };
    let Some(item) = known else {
        report.added += 1;
        return writer.create(id, content).map(drop);
    };
    // A line without an id is some version of the item, and must not undo the edits made since.
    let is_as_exported = id.is_some() && content == exported(project, &item, true)?;
    let content = if id.is_some() && !is_as_exported { content } else { item.content().clone() };
    if content != *item.content() && report.updated_ids.len() < MAX_REPORTED_IDS {
        report.updated_ids.push(item.id.clone());
    }
    let (tally, change) = match item.status() {
        Status::Deleted => (&mut report.restored, Some(Change::Restored)),
        _ if content != *item.content() => (&mut report.updated, Some(Change::Edited)),
        _ => (&mut report.unchanged, None),
    };
    *tally += 1;
    change.map_or(Ok(()), |change| writer.revise(&item, change, content).map(drop))
}

/// Writes every item that is not deleted, oldest first.
pub fn export(project: &Project, with_personal: bool, output: &mut impl Write) -> Result<()> {
    let (store, filter) =
        (&project.store, ItemFilter { kind: None, statuses: &[Status::Active, Status::Superseded] });
    store.reading(|| {
        store.each_item(project.workspace().num, filter, |item| {
            if with_personal || !item.content().personal {
                let record = Record { content: exported(project, &item, with_personal)?, id: Some(item.id) };
                writeln!(output, "{}", serde_json::to_string(&record)?)?;
            }
            Ok(ControlFlow::Continue(()))
        })
    })
}

/// An export has to stand alone, so an item in it supersedes the nearest one that is in it too.
fn exported(project: &Project, item: &Item, with_personal: bool) -> Result<Content> {
    let mut old =
        item.content().supersedes.as_ref().map_or(Ok(None), |_| project.store.live_predecessor(item.num))?;
    while let Some(left_out) = old.as_ref().filter(|old| !with_personal && old.content().personal) {
        old = project.store.live_predecessor(left_out.num)?;
    }
    Ok(Content { supersedes: old.map(|old| old.id), ..item.content().clone() })
}
