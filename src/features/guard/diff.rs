//! `check`: the rules against a diff.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};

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
    let (store, changes, top) = (&project.store, diff::read(diff)?, project.place.repository_top());
    store.reading(|| {
        let (mut examiner, mut reports) = (Examiner::new(store, MAX_LINES_REPORTED), Vec::new());
        let mut required = std::collections::HashSet::new();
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
            for finding in &findings {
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

/// What is staged, or with `base` all that has changed since the branch left it.
pub fn from_git(folder: &Path, base: Option<&str>) -> Result<String> {
    // Each option overrides a setting or an attribute that would hide or reshape a change.
    let mut git = Command::new("git");
    git.current_dir(folder).args([
        "diff",
        "--no-color",
        "--no-ext-diff",
        "--no-textconv",
        "--no-relative",
        "--text",
        "--find-renames",
    ]);
    git.args([
        "--unified=0",
        "--submodule=short",
        "--ignore-submodules=dirty",
        "--src-prefix=a/",
        "--dst-prefix=b/",
    ]);
    match base {
        Some(base) => git.args(["--merge-base", "--end-of-options", base, "--"]),
        None => git.arg("--cached"),
    };
    ensure!(
        folder.ancestors().any(|folder| folder.join(".git").exists()),
        "{} is not in a git repository",
        folder.display()
    );
    let output = git.stdin(Stdio::null()).output().context("cannot run git")?;
    let error = String::from_utf8_lossy(&output.stderr);
    let hint = if base.is_some() { "\nIn CI, fetch the base branch with its history first." } else { "" };
    ensure!(output.status.success(), "git diff failed: {}{hint}", error.lines().next().unwrap_or_default());
    read(&output.stdout[..])
}
