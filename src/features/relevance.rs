//! Finds items by the words and paths of a prompt or a search.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::project::Place;
use super::reach::{self, Reached};
use crate::core::knowledge::{Item, ItemNum, Kind, WorkspacePath};
use crate::core::routing::likeness::Vocabulary;
use crate::core::routing::prompt;
use crate::core::routing::rank::{self, Hit, Term};
use crate::core::routing::route::Tier;
use crate::store::{Store, Take};

/// How many postings one query may read. Its terms share them, so a long prompt in a large store
/// skips its commonest words, which would count for little.
const MAX_POSTINGS: usize = 640_000;
const PROMPT_ITEMS: usize = 10;
/// An item is worth mentioning if it scores this share of the best.
const SHARE_OF_BEST: f32 = 0.35;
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
    pub paths: Vec<WorkspacePath>,
    pub terms: Vec<String>,
    pub evidence: f32,
}

/// The best matches for a prompt. Those that do not fit are included only with `all`.
pub fn for_prompt(store: &Store, place: &Place, text: &str, all: bool) -> Result<Matches> {
    let query = Query::new(store, place, text, prompt::terms(text))?;
    let ranking = rank::rank(place.workspace.corpus, &query.terms, &query.shares, None, PROMPT_ITEMS);
    let floor = ranking.hits.first().map_or(0.0, |best| best.score() * SHARE_OF_BEST);
    let is_on_topic = ranking.evidence >= place.workspace.corpus.enough_evidence();
    let mut items = Vec::new();
    for hit in ranking.hits {
        let fits = hit.score() >= floor && (is_on_topic || hit.path_score > 0.0);
        if fits || all {
            items.extend(query.load(store, hit)?.map(|found| Match { fits, ..found }));
        }
    }
    let terms = query.terms.into_iter().map(|term| term.text).collect();
    Ok(Matches { items, paths: query.paths, terms, evidence: ranking.evidence })
}

/// A search always answers, and takes a word that no item holds as the start of a longer one.
pub fn search(
    store: &Store,
    place: &Place,
    text: &str,
    kind: Option<Kind>,
    limit: usize,
) -> Result<Vec<Match>> {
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
    let hits = rank::rank(place.workspace.corpus, &query.terms, &query.shares, kind, limit).hits;
    hits.into_iter().filter_map(|hit| query.load(store, hit).transpose()).collect()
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
    for hit in rank::rank(workspace.corpus, &terms, &HashMap::new(), None, PROMPT_ITEMS).hits {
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
        Ok(store.item(hit.item)?.map(|item| Match { item, hit, scope, fits: true }))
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
