//! `check` on what git says has changed.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Result, anyhow};

use super::diff::{self, Report};
use crate::features::git;
use crate::features::project::Project;

/// Each overrides a setting or an attribute that would hide or reshape a change.
const OPTIONS: &str = "diff --no-color --no-ext-diff --no-textconv --no-relative --text --unified=0 --submodule=short \
                       --ignore-submodules=dirty --src-prefix=a/ --dst-prefix=b/";

pub fn staged(project: &Project, folder: &Path) -> Result<(Vec<Report>, usize)> {
    let (mut reports, files) = against(project, folder, &["--cached"])?;
    // What a merge brings in is other people's work, so only what neither side had counts.
    if !reports.is_empty() && git::output(folder, &["rev-parse", "--verify", "--quiet", "MERGE_HEAD"]).is_ok()
    {
        let new_to_them: HashSet<_> =
            against(project, folder, &["--cached", "MERGE_HEAD", "--"])?.0.iter().map(identity).collect();
        reports.retain(|report| new_to_them.contains(&identity(report)));
    }
    Ok((reports, files))
}

/// All that has changed in tracked files since the branch left `base`.
pub fn since(project: &Project, folder: &Path, base: &str) -> Result<(Vec<Report>, usize)> {
    against(project, folder, &["--merge-base", "--end-of-options", base, "--"])
        .map_err(|error| anyhow!("{error:#}\nIn CI, fetch the base branch with its history first."))
}

fn against(project: &Project, folder: &Path, range: &[&str]) -> Result<(Vec<Report>, usize)> {
    let git = |more: &[&str]| {
        diff::read(
            &git::output(folder, &[&OPTIONS.split_whitespace().collect::<Vec<_>>(), more, range].concat())?[..],
        )
    };
    let text = git(&["--find-renames"])?;
    let (mut reports, files) = diff::check(project, &text)?;
    // All of a file that moves under a rule is new to that rule.
    if text.contains("\nrename to ") {
        let listed = git(&["--find-renames", "--diff-filter=R", "--name-status", "-z"])?;
        let words: Vec<&str> = listed.split_terminator('\0').collect();
        let old_names: HashMap<&str, &str> =
            words.as_chunks::<3>().0.iter().map(|rename| (rename[2], rename[1])).collect();
        let known: HashSet<_> = reports.iter().map(identity).collect();
        let moved = diff::check_moved(project, &git(&["--no-renames", "--diff-filter=A"])?, &old_names)?.0;
        reports.extend(moved.into_iter().filter(|report| !known.contains(&identity(report))));
    }
    Ok((reports, files))
}

fn identity(report: &Report) -> impl std::hash::Hash + Eq + use<> {
    (report.file.clone(), report.id.clone(), report.check.clone(), report.text.clone())
}
