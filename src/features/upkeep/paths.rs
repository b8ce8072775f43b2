//! Scopes, and paths in a body, that are gone or have moved.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use anyhow::Result;

use super::checkout::Checkout;
use crate::core::knowledge::suggestion::Detector;
use crate::core::knowledge::{Content, Item, Scope, WorkspacePath};
use crate::core::upkeep::history::Fate;
use crate::core::upkeep::mentions::{self, Mention};
use crate::core::upkeep::reach::{ancestors, anchor, is_under, sample};
use crate::core::upkeep::{Found, Patch};

/// How many of an item's folders a relative path in its body is tried from.
const MAX_BASES: usize = 8;

/// A pattern of an item that matches nothing.
struct Lost {
    pattern: String,
    place: Place,
}

enum Place {
    Scope(usize),
    /// With the folder that it is written from.
    Body(Range<usize>, String),
}

struct Finder<'a> {
    checkout: &'a Checkout,
    /// Whether a pattern is lost. Many items share one.
    known: HashMap<String, bool>,
    /// Every end of every file's and folder's path, such as `api/users.rs`.
    endings: std::cell::OnceCell<HashSet<&'a str>>,
}

pub fn find<'a>(checkout: &Checkout, items: &'a [Item]) -> Result<Vec<Found<'a>>> {
    let mut finder = Finder { checkout, known: HashMap::new(), endings: Default::default() };
    let mut losses: Vec<(&Item, Vec<Lost>)> =
        items.iter().map(|item| (item, finder.lost_of(item.content()))).collect();
    losses.retain(|(_, lost)| !lost.is_empty());
    let patterns: BTreeSet<&str> =
        losses.iter().flat_map(|(_, lost)| lost).map(|lost| lost.pattern.as_str()).collect();
    let samples: Vec<String> = patterns.iter().map(|pattern| sample(pattern)).collect();
    let ignored = checkout.ignored(samples.iter().map(String::as_str))?;
    let fates: HashMap<&str, Option<Fate>> = patterns
        .iter()
        .zip(&samples)
        .filter(|(_, sample)| !ignored.contains(*sample))
        .map(|(pattern, _)| (*pattern, checkout.history.fate(pattern)))
        .collect();

    let (mut certain, mut likely) = (Vec::new(), Vec::new());
    for (item, lost) in &losses {
        let lost = lost.iter().filter_map(|lost| Some((lost, fates.get(lost.pattern.as_str())?.as_ref())));
        // A check may be there to keep a path from ever being made.
        let lost: Vec<_> = lost
            .filter(|(lost, fate)| {
                fate.is_some() || item.content().checks.is_empty() || matches!(lost.place, Place::Body(..))
            })
            .collect();
        let (moved, gone): (Vec<_>, Vec<_>) =
            lost.into_iter().partition(|(_, fate)| fate.is_some_and(|fate| fate.moved_to.is_some()));
        certain.extend(renamed(item, &moved));
        if gone.iter().any(|(_, fate)| fate.is_some()) { &mut certain } else { &mut likely }
            .extend(missing(item, &gone));
    }
    Ok(certain.into_iter().chain(likely).collect())
}

impl<'a> Finder<'a> {
    fn is_lost(&mut self, pattern: &str) -> bool {
        let Checkout { history, is_tracked, .. } = self.checkout;
        *self.known.entry(pattern.to_owned()).or_insert_with(|| {
            let is_plain = anchor(pattern) == pattern;
            pattern != "/"
                && !history.has(pattern)
                && match self.checkout.on_disk(anchor(pattern)) {
                    // After a move, a folder often stays behind with ignored files in it.
                    _ if self.checkout.is_behind_link(anchor(pattern)) => false,
                    Some(there) if is_plain => there.is_dir() && history.fate(pattern).is_some(),
                    Some(_) => *is_tracked,
                    None => true,
                }
        })
    }

    /// A scope with braces is lost only if each of its patterns is.
    fn lost_of(&mut self, content: &Content) -> Vec<Lost> {
        let mut lost = Vec::new();
        for (index, patterns) in content.scopes.iter().map(Scope::patterns).enumerate() {
            let are_all_lost = patterns.iter().all(|pattern| self.is_lost(pattern));
            for pattern in patterns {
                let has_moved = |finder: &Self| {
                    finder.checkout.history.fate(&pattern).is_some_and(|fate| fate.moved_to.is_some())
                };
                if are_all_lost || (self.is_lost(&pattern) && has_moved(self)) {
                    lost.push(Lost { pattern, place: Place::Scope(index) });
                }
            }
        }
        let bases = std::cell::LazyCell::new(|| bases(content));
        lost.extend(
            mentions::find(&content.body)
                .into_iter()
                .filter_map(|mention| self.lost_mention(mention, &bases)),
        );
        lost
    }

    fn lost_mention(
        &mut self,
        Mention { at, text, is_plain_claim }: Mention,
        bases: &[WorkspacePath],
    ) -> Option<Lost> {
        let (checkout, history) = (self.checkout, &self.checkout.history);
        let paths: Vec<(String, &WorkspacePath)> =
            bases.iter().filter_map(|base| Some((base.join(text)?.to_string(), base))).collect();
        if !paths.iter().all(|(path, _)| self.is_lost(path)) {
            return None;
        }
        let was_there = paths.iter().find(|(path, _)| history.fate(path).is_some());
        let endings = || {
            let ends = |path: &'a str| path.match_indices('/').map(move |(at, _)| &path[at + 1..]);
            history
                .files
                .iter()
                .flat_map(|path| ancestors(path))
                .collect::<HashSet<_>>()
                .into_iter()
                .flat_map(ends)
                .collect()
        };
        // People leave the start of a path out, so one that fits some file is taken to mean that.
        let is_elsewhere = || {
            self.endings
                .get_or_init(endings)
                .contains(text.trim_start_matches(['.', '/']).trim_end_matches('/'))
        };
        let is_in_a_folder = |(path, base): &&(String, &WorkspacePath)| {
            let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
            is_plain_claim
                && !is_under(base.as_str(), folder)
                && checkout.on_disk(folder).is_some_and(|folder| folder.is_dir())
        };
        let (pattern, base) = match was_there {
            Some(found) if text.trim_end_matches('/').contains('/') => found,
            _ => was_there.or_else(|| paths.iter().find(is_in_a_folder)).filter(|_| !is_elsewhere())?,
        };
        Some(Lost {
            pattern: pattern.clone(),
            place: Place::Body(at, base.as_str().trim_end_matches('/').to_owned()),
        })
    }
}

/// The folders that a path in the body may be written from.
fn bases(content: &Content) -> Vec<WorkspacePath> {
    let files =
        content.origin.iter().flat_map(|origin| &origin.files).map(|file| format!("/{}/..", file.path));
    let scopes = content
        .scopes
        .iter()
        .flat_map(Scope::patterns)
        .flat_map(|pattern| [anchor(&pattern).to_owned(), format!("{}/..", anchor(&pattern))]);
    ["/".to_owned()]
        .into_iter()
        .chain(files)
        .chain(scopes)
        .filter_map(|folder| WorkspacePath::root().join(&folder))
        .take(MAX_BASES)
        .collect()
}

type Losses<'a> = [(&'a Lost, Option<&'a Fate<'a>>)];

/// One finding with every move, so that one step mends the item.
fn renamed<'a>(item: &'a Item, moved: &Losses) -> Option<Found<'a>> {
    let (mut content, mut evidence) = (item.content().clone(), BTreeSet::new());
    let mut scopes: Vec<Option<Vec<String>>> = vec![None; content.scopes.len()];
    for (Lost { pattern, place }, fate) in moved.iter().rev() {
        let (commit, new) = fate.and_then(|fate| Some((fate.commit, fate.moved_to.as_ref()?)))?;
        evidence.insert(format!("{pattern} became {new} {}.", commit.when()));
        match place {
            Place::Scope(index) => {
                let patterns = scopes[*index].get_or_insert_with(|| content.scopes[*index].patterns());
                patterns.iter_mut().filter(|own| *own == pattern).for_each(|own| own.clone_from(new));
            }
            Place::Body(at, base) => {
                let old = &content.body[at.clone()];
                let start = ["./", "/"].into_iter().find(|start| old.starts_with(start));
                let written = match new
                    .strip_prefix(base)
                    .and_then(|rest| rest.strip_prefix('/'))
                    .filter(|_| start != Some("/"))
                {
                    Some(rest) => format!("{}{rest}", start.unwrap_or_default()),
                    None => new.clone(),
                };
                let written = written + if old.ends_with('/') { "/" } else { "" };
                content.title = content
                    .title
                    .split(' ')
                    .map(|word| {
                        if word.trim_matches('`') == old {
                            word.replace(old, &written)
                        } else {
                            word.to_owned()
                        }
                    })
                    .collect::<Vec<_>>()
                    .join(" ");
                content.body.replace_range(at.clone(), &written);
            }
        }
    }
    let parsed = |pattern: &String| Scope::parse(pattern, &WorkspacePath::root()).ok();
    let kept = content.scopes.iter().zip(scopes).flat_map(|(scope, moved)| {
        moved.map_or(vec![Some(scope.clone())], |moved| moved.iter().map(parsed).collect())
    });
    content.scopes = kept.collect::<Option<_>>()?;
    let (olds, first) =
        (moved.iter().map(|(lost, _)| &lost.pattern).collect::<BTreeSet<_>>(), &moved.first()?.0.pattern);
    let found = Found::about(item, Detector::Renamed, olds, format!("It names {first}, which has moved."));
    Some(found.because(evidence).patched(content.validated().ok().map(|content| Patch::Edit(content.into()))))
}

fn missing<'a>(item: &'a Item, gone: &Losses) -> Vec<Found<'a>> {
    let content = item.content();
    let evidence = |(Lost { pattern, .. }, fate): &(&Lost, Option<&Fate>)| match fate {
        Some(Fate { commit, survivor: Some(file), .. }) => {
            format!("{pattern} was broken up {}; one of its files is now {file}.", commit.when())
        }
        Some(fate) => format!("{pattern} was removed {}.", fate.commit.when()),
        None => {
            format!(
                "{pattern} is not in this checkout, on a recent branch or in git's history, of which a shallow clone has little."
            )
        }
    };
    let of_scope = |index: usize| {
        gone.iter().filter(move |(lost, _)| matches!(lost.place, Place::Scope(own) if own == index))
    };
    let is_gone = |index: &usize| of_scope(*index).count() == content.scopes[*index].patterns().len();
    // Code that lives on elsewhere still needs its knowledge, and a check matters most once its path is gone.
    let is_for_good = |index: usize| {
        content.checks.is_empty()
            && of_scope(index).all(|(_, fate)| {
                fate.is_some_and(|fate| !fate.commit.id.is_empty() && fate.survivor.is_none())
            })
    };
    let scopes: Vec<usize> = (0..content.scopes.len()).filter(is_gone).collect();
    if !scopes.is_empty() && scopes.len() == content.scopes.len() {
        let reason =
            format!("Its path {} does not exist, so no work on a file brings it.", content.scopes[0]);
        let found = Found::about(item, Detector::MissingPath, &content.scopes, reason)
            .because(scopes.iter().flat_map(|index| of_scope(*index)).map(evidence));
        // Deleting an item that supersedes another would bring that one back.
        let is_safe = scopes.into_iter().all(is_for_good) && content.supersedes.is_none();
        return vec![found.patched(is_safe.then_some(Patch::Delete))];
    }
    let of_scopes = scopes.into_iter().map(|index| {
        let mut fewer = content.clone();
        let scope = fewer.scopes.remove(index);
        let found =
            Found::about(item, Detector::MissingPath, [&scope], format!("Its path {scope} does not exist."));
        found
            .because(of_scope(index).map(evidence))
            .patched(is_for_good(index).then(|| Patch::Edit(fewer.into())))
    });
    let of_body = gone.iter().filter_map(|loss| {
        let Place::Body(at, _) = &loss.0.place else { return None };
        let reason = format!("Its text names {}, which does not exist.", &content.body[at.clone()]);
        Some(Found::about(item, Detector::MissingPath, &loss.0.pattern, reason).because([evidence(loss)]))
    });
    of_scopes.chain(of_body).collect()
}
