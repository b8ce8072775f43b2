//! `check`: the rules against a diff.

use std::collections::{HashMap, HashSet};
use std::io::Read;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::{Examiner, Finding};
use crate::core::action::diff;
use crate::core::guard::wording;
use crate::core::knowledge::{Check, Id, WorkspacePath};
use crate::features::disk::text_reader;
use crate::features::project::Project;
use crate::store::Store;

const MAX_DIFF_BYTES: u64 = 1 << 30;
/// More lines of one file against one check tell nothing new.
const MAX_LINES_REPORTED: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// A strict rule is broken.
    Error,
    /// An advisory rule is.
    Warning,
    /// A command is required, and a diff cannot show whether it ran.
    Note,
}

#[derive(Serialize)]
pub struct Report {
    pub level: Level,
    /// From the top of the repository. `None` for a command.
    pub file: Option<String>,
    pub line: Option<usize>,
    pub id: Id,
    pub title: String,
    pub check: Check,
    pub text: Option<String>,
    pub message: String,
    #[serde(skip)]
    pub body: String,
}

impl Report {
    pub fn of(store: &Store, finding: &Finding, file: Option<&str>) -> Result<Self> {
        let armed = finding.armed();
        let item = store.item(armed.item)?.context("the store's index names a rule that is gone")?;
        let (level, message) = match &armed.check {
            Check::RequireRun(command) => (Level::Note, format!("calls for `{command}` to be run")),
            check => (
                if armed.strict { Level::Error } else { Level::Warning },
                wording::offence(check, finding.access, finding.offence.as_ref()),
            ),
        };
        Ok(Self {
            level,
            file: file.map(str::to_owned),
            line: finding.offence.as_ref().and_then(|offence| offence.line),
            id: item.id,
            title: item.head.content.title,
            check: armed.check.clone(),
            text: finding.offence.as_ref().map(|offence| offence.text.clone()),
            message,
            body: item.head.content.body,
        })
    }
}

/// The findings in the order of the diff, and how many paths it changes.
pub fn check(project: &Project, diff: &str) -> Result<(Vec<Report>, usize)> {
    check_moved(project, diff, &HashMap::new())
}

/// A file in `old_names` is judged only by the checks that did not cover it under that name.
pub(super) fn check_moved(
    project: &Project,
    diff: &str,
    old_names: &HashMap<&str, &str>,
) -> Result<(Vec<Report>, usize)> {
    let (store, changes, top) = (&project.store, diff::read(diff)?, project.place.repository_top());
    store.reading(|| {
        let (mut examiner, mut reports) = (Examiner::new(store, MAX_LINES_REPORTED), Vec::new());
        let mut required = HashSet::new();
        for (file, access) in &changes {
            let path: WorkspacePath = match file.starts_with('/') {
                true => project.place.path(file)?,
                false => top
                    .join(file)
                    .with_context(|| format!("the diff changes {file}, which is outside the workspace"))?,
            };
            let mut findings = examiner.change(project.workspace().num, &path, access, None)?;
            findings.retain(|found| {
                !matches!(found.armed().check, Check::RequireRun(_))
                    || required.insert((found.armed().item, found.armed().ordinal))
            });
            findings.sort_by_key(|finding| finding.offence.as_ref().map(|offence| offence.line));
            let old_path = old_names.get(file.as_str()).and_then(|old| top.join(old));
            for finding in &findings {
                if old_path
                    .as_ref()
                    .map_or(Ok(false), |old| examiner.covers(finding.workspace, old, finding.armed()))?
                {
                    continue;
                }
                reports.push(Report::of(store, finding, Some(file))?);
            }
        }
        Ok((reports, changes.len()))
    })
}

/// Files may be in any encoding, and one diff holds many, so stray bytes are not an error.
pub fn read(input: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    text_reader(input).take(MAX_DIFF_BYTES + 1).read_to_end(&mut bytes).context("cannot read the diff")?;
    ensure!(bytes.len() as u64 <= MAX_DIFF_BYTES, "the diff is larger than {} GiB", MAX_DIFF_BYTES >> 30);
    Ok(String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}
