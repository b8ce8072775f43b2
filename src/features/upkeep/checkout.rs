//! Asks git which files there are, and what became of those that are gone.
//!
//! The truth is the default branch. What only the branch at hand has removed is still there, and so is what
//! only another branch has added. So switching branch condemns nothing.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;

use crate::core::knowledge::WorkspacePath;
use crate::core::upkeep::history::{FORMAT, History, rooted};
use crate::core::upkeep::reach::ancestors;
use crate::features::git;
use crate::features::project::Place;

const MAX_COMMITS: &str = "--max-count=10000";
/// A branch that has rested this long was abandoned.
const BRANCHES_SINCE: &str = "--since=1.year";
const USUAL_BRANCHES: [&str; 4] = ["main", "master", "trunk", "develop"];

pub struct Checkout {
    top: PathBuf,
    /// Empty outside a repository.
    pub history: History,
    pub is_tracked: bool,
}

fn text(top: &Path, arguments: &[&str]) -> Result<String> {
    Ok(String::from_utf8_lossy(&git::output(top, arguments)?).into_owned())
}

fn log(top: &Path, options: &[&str]) -> Result<String> {
    text(
        top,
        &[
            &["log", "-z", "--name-status", "--relative", "--no-show-signature", FORMAT, MAX_COMMITS],
            options,
            &["--"],
        ]
        .concat(),
    )
}

/// The default branch, and whether it is the one at hand. `None` before the first commit.
fn mainline(top: &Path) -> Result<Option<(String, bool)>> {
    let refs = text(
        top,
        &["for-each-ref", "--format=%(HEAD)%(refname) %(symref)", "refs/heads", "refs/remotes/origin"],
    )?;
    let refs: Vec<(bool, &str, &str)> = refs
        .lines()
        .filter_map(|line| {
            line[1..].split_once(' ').map(|(name, target)| (line.starts_with('*'), name, target))
        })
        .collect();
    let named = refs.iter().filter_map(|(_, _, target)| target.strip_prefix("refs/remotes/origin/"));
    let mut names = named
        .chain(USUAL_BRANCHES)
        .flat_map(|name| ["refs/heads", "refs/remotes/origin"].map(|kind| format!("{kind}/{name}")));
    let found = names.find_map(|name| {
        refs.iter().find(|(_, own, _)| *own == name).map(|(is_current, ..)| (name, *is_current))
    });
    Ok(found
        .or_else(|| text(top, &["rev-parse", "--verify", "HEAD"]).ok().map(|_| ("HEAD".to_owned(), true))))
}

impl Checkout {
    pub fn read(place: &Place, now: Timestamp) -> Result<Self> {
        let (top, mut history) = (place.on_disk(&WorkspacePath::root()), History::default());
        if !git::is_in_repository(&top) {
            return Ok(Self { top, history, is_tracked: false });
        }
        let deleted = git::files(&top, &["--deleted"])?;
        history.files.extend(
            git::files(&top, &["--cached", "--others", "--exclude-standard"])?
                .iter()
                .map(|name| rooted(name)),
        );
        for name in &deleted {
            history.files.remove(&rooted(name));
        }
        if let Some((branch, is_current)) = mainline(&top)? {
            if is_current {
                let staged = text(
                    &top,
                    &["diff-index", "--cached", "-z", "--name-status", "--relative", "-M100%", "HEAD", "--"],
                )?;
                let unstaged: String = deleted.iter().map(|name| format!("D\0{name}\0")).collect();
                history.read(&format!("\x01 {}\0{staged}{unstaged}", now.as_second()));
            } else {
                history.files.extend(
                    text(&top, &["ls-tree", "-r", "-z", "--name-only", &branch])?
                        .split_terminator('\0')
                        .map(rooted),
                );
            }
            // A partial clone lacks the old files that git compares to tell a rename with edits.
            let with = |renames| log(&top, &["--first-parent", "-m", "-l2000", renames, &branch]);
            history.read(&with("-M").or_else(|_| with("-M100%"))?);
            let mut branches = History::default();
            branches.read(&log(
                &top,
                &[
                    "--no-renames",
                    "--diff-filter=A",
                    BRANCHES_SINCE,
                    "--branches",
                    "--remotes",
                    "HEAD",
                    "--not",
                    &branch,
                ],
            )?);
            history.add_pending(branches);
        }
        Ok(Self { top, history, is_tracked: true })
    }

    pub fn on_disk(&self, path: &str) -> Option<std::fs::Metadata> {
        self.top.join(path.trim_start_matches('/')).symlink_metadata().ok()
    }

    pub fn is_behind_link(&self, path: &str) -> bool {
        ancestors(path).skip(1).map_while(|folder| self.on_disk(folder)).any(|there| there.is_symlink())
    }

    /// Those that git ignores, as a file or as a folder. Such a path comes and goes with builds.
    pub fn ignored<'a>(&self, paths: impl Iterator<Item = &'a str>) -> Result<HashSet<String>> {
        let names: String =
            paths.filter(|_| self.is_tracked).map(|path| format!(".{path}\0.{path}/\0")).collect();
        let ignored = if names.is_empty() { Vec::new() } else { git::ignored(&self.top, &names)? };
        Ok(ignored.iter().map(|name| rooted(name)).collect())
    }
}
