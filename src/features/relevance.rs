//! Finds items by the words, the meaning and the paths of a prompt or a search.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::project::{Place, Project};
use super::reach::{self, Reached};
use super::semantic::Seeker;
use crate::core::knowledge::{Item, ItemNum, Kind, Status, WorkspacePath};
use crate::core::routing::likeness::Vocabulary;
use crate::core::routing::rank::{self, Hit, NEARBY_ITEMS, Ranking, Term};
use crate::core::routing::reply::Bodies;
use crate::core::routing::route::Tier;
use crate::core::routing::{prompt, recent};
use crate::store::{Store, Take, Workspace};

/// How many postings one query may read. Its terms share them, so a long prompt in a large store
/// skips its commonest words, which would count for little.
const MAX_POSTINGS: usize = 640_000;
/// What the agent has been working on can lift an item from this far down.
const RANKED_ITEMS: usize = 24;
const WORTH_OF_RECENT_PATH: f32 = 0.2;
/// Below this, a search does not list an item that has none of its words.
const LEAST_CLOSENESS: f32 = 0.2;

/// How many items a prompt may bring, and what share of the best score each needs.
struct Allowance {
    bodies: (usize, f32),
    names: (usize, f32),
    body_bytes: usize,
}

const BY_WORDS: Allowance = Allowance { bodies: (5, 0.35), names: (10, 0.35), body_bytes: 3_800 };
/// Unrelated items score above zero by meaning, so the shares are higher.
const WITH_MEANING: Allowance = Allowance { bodies: (8, 0.7), names: (12, 0.45), body_bytes: 4_400 };
const ITEMS_PER_SCOPE: usize = 200;
const MIN_PREFIX_BYTES: usize = 3;
/// A duplicate shares the rare words too, so a few of those find it in a store of any size.
const DUPLICATE_TERMS: usize = 48;
const DUPLICATE_POSTINGS: usize = 2_000;
const SHOWN_DUPLICATES: usize = 3;

pub struct Match {
    pub item: Item,
    pub hit: Hit,
    /// The scope that covers a path named in the text.
    pub scope: Option<String>,
    /// Whether a prompt brings it.
    pub fits: bool,
}

pub struct Matches {
    /// Best first.
    pub items: Vec<Match>,
    /// How many of those that fit are worth their whole body.
    pub bodies: Bodies,
    pub paths: Vec<WorkspacePath>,
    pub terms: Vec<String>,
    pub evidence: f32,
    pub closeness: Option<f32>,
    pub is_on_topic: bool,
}

pub struct Prompt<'a> {
    pub text: &'a str,
    pub seeker: &'a Seeker<'a>,
    /// The paths that the agent has touched, latest first.
    pub recent: &'a [WorkspacePath],
}

/// The best matches for a prompt, whether or not they fit.
pub fn for_prompt(store: &Store, place: &Place, Prompt { text, seeker, recent }: &Prompt) -> Result<Matches> {
    let (terms, Workspace { num, corpus, .. }) = (prompt::terms(text), &place.workspace);
    let nearby = prompt::has_topic(&terms).then(|| seeker.nearby(store, *num, None, text)).flatten();
    let (query, allowance) =
        (Query::new(store, place, text, terms)?, if nearby.is_some() { WITH_MEANING } else { BY_WORDS });
    let ranked = if recent.is_empty() && nearby.is_none() { allowance.names.0 } else { RANKED_ITEMS };
    let Ranking { hits, evidence, closeness } =
        rank::rank(*corpus, &query.terms, nearby, &query.shares, None, ranked);
    let is_on_topic =
        evidence >= corpus.enough_evidence() || closeness.is_some_and(|close| close >= corpus.close_enough());

    let loaded = hits.into_iter().filter_map(|hit| query.load(store, hit).transpose());
    let mut items = loaded
        .take(if recent.is_empty() { allowance.names.0 } else { ranked })
        .collect::<Result<Vec<_>>>()?;
    for Match { item, hit, .. } in &mut items {
        hit.recent_score =
            hit.score() * WORTH_OF_RECENT_PATH * recent::nearness(&item.content().scopes, recent);
    }
    items.sort_by(|a, b| b.hit.score().total_cmp(&a.hit.score()));
    items.truncate(allowance.names.0);
    // When words or a path made the prompt fit, being the least unrelated in meaning is not enough.
    let least_best = if closeness.is_some() { corpus.close_enough() } else { 0.0 };
    let best = items.first().map_or(0.0, |best| best.hit.score()).max(least_best);
    for Match { hit, fits, .. } in &mut items {
        *fits = hit.score() >= best * allowance.names.1 && (is_on_topic || hit.path_score > 0.0);
    }
    let bodies =
        items.iter().filter(|found| found.fits && found.hit.score() >= best * allowance.bodies.1).count();
    let terms = query.terms.into_iter().map(|term| term.text).collect();
    Ok(Matches {
        items,
        bodies: Bodies { count: bodies.clamp(1, allowance.bodies.0), bytes: allowance.body_bytes },
        paths: query.paths,
        terms,
        evidence,
        closeness,
        is_on_topic,
    })
}

/// A search always answers, and takes a word that no item holds as the start of a longer one.
pub fn search(
    Project { store, place, .. }: &Project,
    seeker: &Seeker,
    text: &str,
    kind: Option<Kind>,
    limit: usize,
) -> Result<Vec<Match>> {
    let nearby = seeker.nearby(store, place.workspace.num, kind, text);
    let mut terms = prompt::terms(text);
    for term in terms.clone().iter().filter(|term| term.len() >= MIN_PREFIX_BYTES) {
        if store.postings(place.workspace.num, term, 0)?.is_some() {
            terms.extend(store.terms_starting_with(place.workspace.num, term)?);
        }
    }
    let mut query = Query::new(store, place, text, BTreeSet::from_iter(terms).into_iter().collect())?;
    query
        .shares
        .retain(|item, _| kind.is_none_or(|kind| query.scopes[item].route.heading.standing.kind == kind));
    let hits = rank::rank(
        place.workspace.corpus,
        &query.terms,
        nearby,
        &query.shares,
        kind,
        limit.saturating_add(NEARBY_ITEMS * usize::from(nearby.is_some())),
    )
    .hits;
    let is_match =
        |hit: &Hit| !hit.terms.is_empty() || hit.path_score > 0.0 || hit.meaning_score >= LEAST_CLOSENESS;
    hits.into_iter()
        .filter(is_match)
        .filter_map(|hit| query.load(store, hit).transpose())
        .take(limit)
        .collect()
}

/// The other items that say nearly what this one does, most alike first.
pub fn near_duplicates(store: &Store, place: &Place, item: &Item) -> Result<Vec<Item>> {
    let (content, workspace) = (item.content(), &place.workspace);
    let mut terms = prompt::terms(&format!("{}\n{}", content.title, content.body));
    terms.truncate(DUPLICATE_TERMS);
    let read =
        |text: String| Ok(Term { list: store.postings(workspace.num, &text, DUPLICATE_POSTINGS)?, text });
    let terms = terms.into_iter().map(read).collect::<Result<Vec<_>>>()?;
    let (own, mut found) = (Vocabulary::of(content), Vec::new());
    for hit in rank::rank(workspace.corpus, &terms, None, &HashMap::new(), None, BY_WORDS.names.0).hits {
        let Some(other) = store.item(hit.item)?.filter(|other| other.num != item.num) else { continue };
        found.extend(own.is_like(&Vocabulary::of(other.content())).then_some(other));
    }
    found.truncate(SHOWN_DUPLICATES);
    Ok(found)
}

struct Query {
    terms: Vec<Term>,
    paths: Vec<WorkspacePath>,
    shares: HashMap<ItemNum, f32>,
    scopes: HashMap<ItemNum, Reached>,
}

impl Query {
    fn new(store: &Store, place: &Place, text: &str, terms: Vec<String>) -> Result<Self> {
        let (workspace, limit) = (place.workspace.num, MAX_POSTINGS / terms.len().max(1));
        let read = |text: String| Ok(Term { list: store.postings(workspace, &text, limit)?, text });
        let terms = terms.into_iter().map(read).collect::<Result<_>>()?;
        let paths: Vec<WorkspacePath> =
            prompt::path_words(text).iter().flat_map(|word| named_paths(place, word)).collect();

        // The nearest scope of each path gets a whole share, and each one further out half as much.
        let (mut shares, mut scopes) = (HashMap::new(), HashMap::new());
        for path in &paths {
            let mut routes = reach::routes(store, &[(workspace, path)], |_, standing, taken| {
                if standing.tier <= Tier::Ordinary && taken < ITEMS_PER_SCOPE {
                    Take::Yes
                } else {
                    Take::NoMore
                }
            })?;
            routes.retain(|reached| !reached.route.filing.is_workspace_wide());
            let levels: BTreeSet<usize> =
                routes.iter().map(|reached| reached.route.filing.nearness()).collect();
            for reached in routes {
                let nearer = levels.range(reached.route.filing.nearness() + 1..).count();
                let (item, share) = (reached.route.heading.item, 0.5f32.powi(nearer as i32));
                if shares.get(&item).is_none_or(|known| *known < share) {
                    shares.insert(item, share);
                    scopes.insert(item, reached);
                }
            }
        }
        Ok(Self { terms, paths, shares, scopes })
    }

    fn load(&self, store: &Store, hit: Hit) -> Result<Option<Match>> {
        let scope = self.scopes.get(&hit.item).map(|reached| reached.route.filing.scope().to_owned());
        // The daemon may name an item that has left routing.
        Ok(store.item(hit.item)?.filter(|item| item.status() == Status::Active).map(|item| Match {
            item,
            hit,
            scope,
            fits: true,
        }))
    }
}

/// People write paths from where they stand or from the root. A word without a `/`, such as
/// `Node.js`, is a path only if the file exists.
fn named_paths(place: &Place, word: &str) -> Vec<WorkspacePath> {
    let readings = [word.to_owned(), format!("/{word}")].map(|typed| place.paths(&typed).unwrap_or_default());
    if let Some(existing) = readings.iter().find(|paths| paths.first().is_some_and(|path| place.exists(path)))
    {
        return existing.clone();
    }
    // A file yet to be written is in a folder that exists; a full path from a log is not ours.
    let has_known_top = |path: &WorkspacePath| {
        path.lineage().nth(1).and_then(|top| path.join(top)).is_some_and(|top| place.exists(&top))
    };
    let mut paths: Vec<WorkspacePath> =
        readings.into_iter().rev().flatten().filter(|_| word.contains('/')).collect();
    paths.sort_by_key(|path| !has_known_top(path));
    paths.truncate(1);
    paths
}
