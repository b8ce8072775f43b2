//! Which files a repository has, and what its history did to them. It holds names, and no file's text.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::reach::{ancestors, anchor, is_under, matches};
use crate::core::knowledge::{WorkspacePath, glob};

/// For `git log`, with `-z --name-status`.
pub const FORMAT: &str = "--format=%x01%h %ct";
const MAX_RENAMES_IN_A_ROW: usize = 20;
/// Files that left a folder longer than this before its last did say nothing of where it went.
const LAST_DAYS: SignedDuration = SignedDuration::from_hours(30 * 24);

pub struct Commit {
    /// Empty for changes that are not committed.
    pub id: String,
    pub at: Timestamp,
}

struct Removal {
    commit: usize,
    renamed_to: Option<String>,
}

#[derive(Default)]
pub struct History {
    /// Newest first.
    pub commits: Vec<Commit>,
    /// The commits that changed each file.
    touched: BTreeMap<String, Vec<usize>>,
    /// The last time that each file went.
    removed: BTreeMap<String, Removal>,
    pub files: BTreeSet<String>,
}

pub struct Fate<'a> {
    pub commit: &'a Commit,
    pub moved_to: Option<String>,
    /// Where one of its files now is, if any lives on.
    pub survivor: Option<&'a str>,
}

impl Commit {
    /// `in commit 1a2b3c4 of 2030-01-31`.
    pub fn when(&self) -> String {
        if self.id.is_empty() {
            "in your working copy, not yet committed".to_owned()
        } else {
            format!("in commit {} of {}", self.id, TimeZone::UTC.to_datetime(self.at).date())
        }
    }
}

/// As git lists it, to our one spelling.
pub fn rooted(name: &str) -> String {
    WorkspacePath::root().join(name).map(|path| path.to_string()).unwrap_or_default()
}

/// The entries at or below a folder.
fn below<'a, T>(
    map: &'a BTreeMap<String, T>,
    folder: &str,
) -> impl Iterator<Item = (&'a String, &'a T)> + use<'a, T> {
    // `0` follows `/`.
    map.get_key_value(folder).into_iter().chain(map.range(format!("{folder}/")..format!("{folder}0")))
}

/// Tells the paths below its anchor that a pattern covers.
fn filter(pattern: &str) -> impl Fn(&str) -> bool {
    let (is_plain, ending) =
        (anchor(pattern) == pattern, glob::plain_ending(pattern.rsplit('/').next().unwrap_or_default()));
    move |path| is_plain || (path.contains(ending) && matches(pattern, path))
}

impl History {
    /// Takes in a log that is older than all that it has.
    pub fn read(&mut self, log: &str) {
        let mut fields = log.split('\0').map(|field| field.trim_start_matches('\n'));
        while let Some(field) = fields.next() {
            if let Some((id, at)) = field.strip_prefix('\x01').and_then(|head| head.split_once(' ')) {
                let at = at
                    .parse()
                    .ok()
                    .and_then(|seconds| Timestamp::from_second(seconds).ok())
                    .unwrap_or_default();
                self.commits.push(Commit { id: id.to_owned(), at });
                continue;
            }
            let Some((commit, path)) = self.commits.len().checked_sub(1).zip(fields.next().map(rooted))
            else {
                continue;
            };
            let renamed_to = field.starts_with('R').then(|| fields.next().map(rooted)).flatten();
            if field == "D" || renamed_to.is_some() {
                self.removed
                    .entry(path.clone())
                    .or_insert(Removal { commit, renamed_to: renamed_to.clone() });
            }
            // Moving a file does not change what is true of it.
            if field != "R100" && !self.commits[commit].id.is_empty() {
                self.touched.entry(renamed_to.unwrap_or(path)).or_default().push(commit);
            }
        }
    }

    /// Counts as there each file that another branch has added since it was last removed here.
    pub fn add_pending(&mut self, branches: Self) {
        for (path, commits) in branches.touched {
            let is_newer = |removal: &Removal| {
                commits.iter().any(|commit| branches.commits[*commit].at > self.commits[removal.commit].at)
            };
            if self.removed.get(&path).is_none_or(is_newer) {
                self.files.insert(path);
            }
        }
    }

    pub fn files_of<'a>(&'a self, pattern: &'a str) -> impl Iterator<Item = &'a String> {
        let (folder, fits) = (anchor(pattern), filter(pattern));
        self.files
            .get(folder)
            .into_iter()
            .chain(self.files.range(format!("{folder}/")..format!("{folder}0")))
            .filter(move |path| fits(path))
    }

    /// What lies in a submodule, a nested repository or behind a link is not known, and so counts as there.
    pub fn has(&self, pattern: &str) -> bool {
        self.files_of(pattern).next().is_some()
            || ancestors(anchor(pattern)).any(|folder| self.files.contains(folder))
    }

    fn follow<'a>(&'a self, mut path: &'a str) -> Option<&'a str> {
        for _ in 0..MAX_RENAMES_IN_A_ROW {
            path = self.removed.get(path)?.renamed_to.as_deref()?;
            if self.files.contains(path) {
                return Some(path);
            }
        }
        None
    }

    /// What became of the files that a pattern once matched. Its anchor has moved if most of them went to one place.
    pub fn fate(&self, pattern: &str) -> Option<Fate<'_>> {
        let (folder, fits) = (anchor(pattern), filter(pattern));
        let mut gone: Vec<_> = below(&self.removed, folder).filter(|(path, _)| fits(path)).collect();
        let commit = &self.commits[gone.iter().map(|(_, removal)| removal.commit).min()?];
        gone.retain(|(_, removal)| commit.at.duration_since(self.commits[removal.commit].at) <= LAST_DAYS);
        let mut votes: HashMap<&str, usize> = HashMap::new();
        for (path, _) in &gone {
            let Some(new) = self.follow(path) else { continue };
            let (rest, depth) = (&path[folder.len()..], path[folder.len()..].matches('/').count());
            let place = new
                .strip_suffix(rest)
                .or_else(|| new.rmatch_indices('/').nth(depth.checked_sub(1)?).map(|(at, _)| &new[..at]));
            *votes.entry(place.unwrap_or_default()).or_default() += 1;
        }
        // A move into a folder that had more of its own would widen the scope.
        let first = gone.iter().map(|(_, removal)| removal.commit).max()?;
        let had = |place: &str| {
            below(&self.touched, place)
                .filter(|(path, commits)| {
                    self.files.contains(*path) && commits.last().is_some_and(|oldest| *oldest > first)
                })
                .count()
        };
        let is_move = |place: &str, votes: usize| {
            2 * votes > gone.len() && !is_under(folder, place) && had(place) < votes
        };
        let moved_to = votes
            .into_iter()
            .find(|(place, votes)| is_move(place, *votes))
            .map(|(place, _)| format!("{place}{}", &pattern[folder.len()..]));
        let survivor = gone.iter().find_map(|(path, _)| self.follow(path));
        Some(Fate { commit, survivor, moved_to: moved_to.filter(|moved| self.has(moved)) })
    }

    /// Each file of a pattern that was ever changed, with the commits that did so, newest first.
    pub fn changes<'a>(&'a self, pattern: &'a str) -> impl Iterator<Item = (&'a String, &'a Vec<usize>)> {
        let fits = filter(pattern);
        below(&self.touched, anchor(pattern)).filter(move |(path, _)| fits(path))
    }
}
