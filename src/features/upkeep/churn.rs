//! Where the work is: scopes that have changed under their items, and busy folders that have none.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::core::knowledge::suggestion::Detector;
use crate::core::knowledge::{Item, Scope, WorkspacePath};
use crate::core::text::count;
use crate::core::upkeep::history::History;
use crate::core::upkeep::reach::{ancestors, anchor};
use crate::core::upkeep::{Found, Patch, Subject};

const MANY_COMMITS: usize = 10;
/// One in this many of a scope's files must have changed, since a wide scope always has commits.
const FILES_IN: usize = 4;
const BUSY_DAYS: i64 = 90;
const MAX_BUSY_FOLDERS: usize = 5;

/// Each list of times is in order.
struct Churn {
    commits: Vec<Timestamp>,
    /// When each file that is still there last changed.
    last_changes: Vec<Timestamp>,
    files: usize,
}

impl Churn {
    fn of(history: &History, scope: &Scope) -> Self {
        // What applies everywhere is about no code in particular.
        let patterns: Vec<String> =
            scope.patterns().into_iter().filter(|pattern| !anchor(pattern).is_empty()).collect();
        let changes: Vec<_> = patterns.iter().flat_map(|pattern| history.changes(pattern)).collect();
        let times = |commits: &mut dyn Iterator<Item = &usize>| {
            let mut times: Vec<Timestamp> = commits.map(|commit| history.commits[*commit].at).collect();
            times.sort_unstable();
            times
        };
        Self {
            commits: times(
                &mut changes.iter().flat_map(|(_, commits)| *commits).collect::<HashSet<_>>().into_iter(),
            ),
            last_changes: times(
                &mut changes
                    .iter()
                    .filter(|(path, _)| history.files.contains(*path))
                    .map(|(_, commits)| &commits[0]),
            ),
            files: patterns.iter().flat_map(|pattern| history.files_of(pattern)).count(),
        }
    }
}

/// It counts from an item's last version, so being delivered or read makes none fresh.
pub fn changed<'a>(history: &History, items: &'a [Item]) -> Vec<Found<'a>> {
    let mut known: HashMap<&Scope, Churn> = HashMap::new();
    let find = |item: &'a Item| {
        let since = |times: &[Timestamp]| times.len() - times.partition_point(|time| *time <= item.head.at);
        let lines = item.content().scopes.iter().filter_map(|scope| {
            let Churn { commits, last_changes, files } =
                known.entry(scope).or_insert_with(|| Churn::of(history, scope));
            let (commits, changed) = (since(commits), since(last_changes));
            (commits >= MANY_COMMITS && changed > 0 && changed * FILES_IN >= *files).then(|| {
                format!(
                    "Since then, {commits} commits have changed {changed} of {} in {scope}.",
                    count(*files, "file")
                )
            })
        });
        let lines: Vec<String> = lines.collect();
        (!lines.is_empty()).then(|| {
            let day = TimeZone::UTC.to_datetime(item.head.at).date();
            let reason = format!("Its code has changed a lot since it was last written or confirmed, on {day}. Accept if it is still true.");
            Found::about(item, Detector::ScopeChanged, &item.head.id, reason).because(lines).patched(Patch::Confirm)
        })
    };
    items.iter().filter_map(find).collect()
}

/// The topmost folders that have nothing attached at, above or below them. The root's items do not count.
pub fn busy(history: &History, items: &[Item], now: Timestamp) -> Vec<Found<'static>> {
    let patterns: HashSet<String> =
        items.iter().flat_map(|item| &item.content().scopes).flat_map(Scope::patterns).collect();
    let attached: HashSet<&str> =
        patterns.iter().map(|pattern| anchor(pattern)).filter(|folder| !folder.is_empty()).collect();
    let on_the_way: HashSet<&str> = attached.iter().flat_map(|folder| ancestors(folder)).collect();
    let is_recent = |commit: &&usize| {
        now.duration_since(history.commits[**commit].at) <= SignedDuration::from_hours(24 * BUSY_DAYS)
    };
    let mut folders: BTreeMap<&str, (BTreeSet<usize>, usize)> = BTreeMap::new();
    for (path, commits) in
        history.changes("").filter(|(path, commits)| is_recent(&&commits[0]) && history.files.contains(*path))
    {
        let bare = ancestors(path)
            .skip(1)
            .take_while(|folder| !attached.contains(folder))
            .find(|folder| !on_the_way.contains(folder));
        if let Some(folder) = bare.filter(|folder| folder != path && !folder.contains("/.")) {
            let (all, files) = folders.entry(folder).or_default();
            all.extend(commits.iter().filter(is_recent));
            *files += 1;
        }
    }
    let mut folders: Vec<_> =
        folders.into_iter().filter(|(_, (commits, _))| commits.len() >= MANY_COMMITS).collect();
    folders.sort_by_key(|(_, (commits, _))| std::cmp::Reverse(commits.len()));
    let report = |(folder, (commits, files)): (&str, (BTreeSet<usize>, usize))| {
        let subject = Subject::Folder(Scope::parse(folder, &WorkspacePath::root()).ok()?);
        let found = Found::new(
            Detector::BusyFolder,
            folder,
            subject,
            format!("{folder} is busy, and has no knowledge. Write down what a newcomer there gets wrong."),
        );
        Some(found.because([format!(
            "{} commits changed {} there in the last {BUSY_DAYS} days.",
            commits.len(),
            count(files, "file")
        )]))
    };
    folders.into_iter().take(MAX_BUSY_FOLDERS).filter_map(report).collect()
}
