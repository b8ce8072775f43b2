//! Imports exported items.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::export::exported;
use crate::core::knowledge::record::{self, MAX_LINE_BYTES, Record};
use crate::core::knowledge::{Change, Check, Content, Id, Scope, Status, secrets};
use crate::features::disk::text_reader;
use crate::features::project::Project;
use crate::store::{Author, Writer};

const MAX_REPORTED_ERRORS: usize = 10;
const MAX_REPORTED_IDS: usize = 20;
const MAX_REPORTED_KEYS: usize = 20;

/// Items that are read and checked, but not yet stored. The store is locked only after all input
/// is in, so a slow pipe holds up no one.
#[derive(Default)]
pub struct Batch {
    /// Each with where it was read.
    records: Vec<(Record, String)>,
    ids: HashMap<Id, usize>,
    ignored_keys: BTreeSet<String>,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub added: usize,
    pub updated: usize,
    /// The first few of those that were updated, since an old file can undo newer edits.
    pub updated_ids: Vec<Id>,
    /// The titles of the strict rules among them.
    pub changed_strict: Vec<String>,
    pub restored: usize,
    pub unchanged: usize,
    pub ignored_keys: BTreeSet<String>,
    /// Where a credential was taken out.
    pub redacted: Vec<String>,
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
        self.ignored_keys
            .extend(ignored.into_iter().take(MAX_REPORTED_KEYS.saturating_sub(self.ignored_keys.len())));
        self.push(record, place())
    }

    pub fn push(&mut self, record: Record, place: String) -> Result<()> {
        if let Some(id) = &record.id
            && let Some((first, place)) =
                self.records.get(*self.ids.entry(id.clone()).or_insert(self.records.len()))
        {
            ensure!(*first == record, "the id {id} already belongs to a different item ({place})");
        }
        self.records.push((record, place));
        Ok(())
    }

    /// The rules that have checks and that no other line supersedes, each once.
    pub fn into_checked_rules(self) -> Vec<Record> {
        let mut rules: Vec<Record> = self.records.into_iter().map(|(record, _)| record).collect();
        let mut skipped: HashSet<Id> =
            rules.iter_mut().filter_map(|rule| rule.content.supersedes.take()).collect();
        rules.retain(|rule| {
            !rule.content.checks.is_empty() && rule.id.clone().is_none_or(|id| skipped.insert(id))
        });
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
            self.records.into_iter().try_for_each(|(record, place)| {
                if let Some(id) = record.content.supersedes.as_ref().filter(|id| !self.ids.contains_key(id)) {
                    ensure!(
                        store.item_by_id(workspace, id)?.is_some(),
                        "{place}: `supersedes`: no item has the id {id}"
                    );
                }
                let record = if author.allows_secrets {
                    record
                } else {
                    redacted(project, record, &place, &mut report)?
                };
                import_one(project, writer, record, &mut report).context(place).inspect(|()| progress())
            })
        });
        result.map_err(|error| anyhow::anyhow!("{error:#}\nNothing was imported."))?;
        Ok(report)
    }
}

/// A dummy that a person has allowed stays, as long as its item is not changed.
fn redacted(project: &Project, record: Record, place: &str, report: &mut Report) -> Result<Record> {
    let (mut clean, mut found) = (record.content.clone(), Vec::new());
    for (field, text) in [("title", &mut clean.title), ("body", &mut clean.body)]
        .into_iter()
        .chain(clean.description.as_mut().map(|text| ("description", text)))
    {
        found.extend(
            secrets::redact(text)
                .into_iter()
                .map(|(line, name)| format!("{place}: {name} on line {line} of the {field}")),
        );
    }
    for check in &mut clean.checks {
        // In a pattern the mark would be a class of letters, so there the writer refuses.
        if let Check::RequireRun(command) = check {
            found.extend(
                secrets::redact(command).into_iter().map(|(_, name)| format!("{place}: {name} in a check")),
            );
        }
    }
    if found.is_empty()
        || project.store.item_with_content(project.workspace().num, &record.content)?.is_some()
    {
        return Ok(record);
    }
    report.redacted.extend(found);
    Ok(Record { content: clean, ..record })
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
    // An old file must not share what has become personal.
    let content = Content { personal: content.personal || item.content().personal, ..content };
    if content != *item.content() && report.updated_ids.len() < MAX_REPORTED_IDS {
        report.updated_ids.push(item.id.clone());
    }
    report.changed_strict.extend(
        (item.content().is_strict() && content != *item.content()).then(|| item.content().title.clone()),
    );
    let (tally, change) = match item.status() {
        Status::Deleted => (&mut report.restored, Some(Change::Restored)),
        _ if content != *item.content() => (&mut report.updated, Some(Change::Edited)),
        _ => (&mut report.unchanged, None),
    };
    *tally += 1;
    change.map_or(Ok(()), |change| writer.revise(&item, change, content).map(drop))
}
