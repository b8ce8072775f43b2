//! Chooses the items that an agent is told at each moment, and puts them into words.

use std::path::Path;

use anyhow::Result;

use crate::core::action::Access;
use crate::core::knowledge::{Content, Scope, WorkspaceNum, WorkspacePath};
use crate::core::routing::ledger::{Ledger, Mark};
use crate::core::routing::recent;
use crate::core::routing::reply::{Composer, MAX_CANDIDATES, Occasion};
use crate::core::routing::route::{Heading, Tier};
use crate::core::routing::wording::{self, Lookup};
use crate::core::upkeep::reach::anchor;
use crate::features::call::{Call, Touched};
use crate::features::guard::Verdict;
use crate::features::project::Place;
use crate::features::reach::{self, Reached};
use crate::features::relevance::{self, Matches, Prompt};
use crate::features::semantic::Seeker;
use crate::store::activity::{Group, Moment, Reason};
use crate::store::{Store, Take};

const SCOPES_LOOKED_UP: usize = 6;

/// What the trail is to say.
pub type Sent = Vec<(WorkspaceNum, Group)>;

/// Each method returns the text for the model, if there is any, and notes it in `ledger` and `sent`.
pub struct Selector<'a> {
    pub store: &'a Store,
    pub lookup: Lookup<'a>,
    pub ledger: &'a mut Ledger,
    pub sent: &'a mut Sent,
}

/// An item that may be sent, and why.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    heading: &'a Heading,
    workspace: WorkspaceNum,
    moment: Moment,
    path: Option<&'a str>,
    scope: Option<&'a str>,
    /// The top of the checkout in which its paths should be.
    checkout: Option<&'a Path>,
}

impl Selector<'_> {
    pub fn start(self, workspace: WorkspaceNum) -> Result<Option<String>> {
        let routes =
            reach::routes(self.store, &[(workspace, &WorkspacePath::root())], |version, standing, taken| {
                match standing.is_high_priority() && !self.ledger.has(version, Mark::Given) {
                    _ if !standing.is_urgent() || taken == MAX_CANDIDATES => Take::NoMore,
                    true => Take::Yes,
                    false => Take::No,
                }
            })?;
        let routes = reach::in_order(routes);
        let candidates = routes.iter().map(|Reached { route, .. }| Candidate {
            heading: &route.heading,
            workspace,
            moment: Moment::Start,
            path: None,
            scope: Some("/"),
            checkout: None,
        });
        self.compose(Occasion::Start, "", candidates.collect())
    }

    pub fn prompt(self, place: &Place, text: &str, seeker: &Seeker) -> Result<Option<String>> {
        let prompt = Prompt { text, seeker, recent: &self.ledger.recent };
        let Matches { items: mut matches, bodies, .. } = relevance::for_prompt(self.store, place, &prompt)?;
        matches.retain(|found| found.fits);
        let headings: Vec<Heading> = matches.iter().map(|found| Heading::of(&found.item)).collect();
        let checkout = place.on_this_disk(&WorkspacePath::root());
        // A path in a prompt is prompt text, so the trail gets only the scope that it fell under.
        let candidates = matches.iter().zip(&headings).map(|(found, heading)| Candidate {
            heading,
            workspace: place.workspace.num,
            moment: Moment::Prompt,
            path: None,
            scope: found.scope.as_deref(),
            checkout: checkout.as_deref(),
        });
        self.compose(Occasion::Prompt(bodies), "", candidates.collect())
    }

    pub fn path(self, place: &Place, path: &WorkspacePath) -> Result<Option<String>> {
        let (workspace, checkout) = (place.workspace.num, place.on_this_disk(&WorkspacePath::root()));
        let (on_disk, access) = (Default::default(), &Access::Read);
        let routes = self.unseen(&[Touched { workspace, path: path.clone(), on_disk, access, index: 0 }])?;
        let candidates = routes.iter().map(|Reached { route, .. }| Candidate {
            heading: &route.heading,
            workspace,
            moment: Moment::Asked,
            path: Some(path.as_str()),
            scope: Some(route.filing.scope()),
            checkout: checkout.as_deref(),
        });
        self.compose(Occasion::Touch(&[path.as_str()]), "", candidates.collect())
    }

    /// Also says whether the call is held. A denial reaches the model even where context does not.
    pub fn call(
        self,
        call: &Call,
        verdict: &Verdict,
        may_hold: bool,
        reaches_model: bool,
    ) -> Result<(Option<String>, bool)> {
        let touched = &call.touched;
        if let Some(first) =
            touched.iter().find(|touched| *touched.access != Access::Mention && touched.on_disk.exists())
        {
            recent::note(&mut self.ledger.recent, &first.path);
        }
        let (holding, others): (Vec<Reached>, _) =
            self.unseen(touched)?.into_iter().partition(|Reached { route, path }| {
                let unseen = route.heading.standing.is_high_priority()
                    && !self.ledger.has(route.heading.version, Mark::Briefed);
                may_hold && unseen && touched[*path].access.is_change()
            });
        let is_held = !holding.is_empty();
        if !(is_held || verdict.is_denied || reaches_model) {
            return Ok((None, false));
        }
        holding.iter().for_each(|reached| self.ledger.mark(reached.route.heading.version, Mark::Briefed));

        let mut named: Vec<&str> = if is_held { &holding } else { &others }
            .iter()
            .map(|reached| touched[reached.path].path.as_str())
            .collect();
        named.sort_unstable();
        named.dedup();
        let holds_alone = is_held && !verdict.is_denied;
        let candidates = holding.iter().chain(&others).take(MAX_CANDIDATES).map(|Reached { route, path }| {
            let Touched { workspace, path, access, on_disk, .. } = &touched[*path];
            // A change may be about to make the path, and through a symlink the top is not known.
            let is_plain = !access.is_change() && on_disk.ends_with(&path.as_str()[1..]);
            let checkout = on_disk.ancestors().nth(path.names().count()).filter(|_| is_plain);
            let moment = match access.is_change() {
                true if holds_alone => Moment::Held,
                true => Moment::Write,
                false => Moment::Read,
            };
            let path = (**access != Access::Mention).then_some(path.as_str());
            Candidate {
                heading: &route.heading,
                workspace: *workspace,
                moment,
                path,
                scope: Some(route.filing.scope()),
                checkout,
            }
        });
        let text = match holds_alone {
            // The warning says that the call went ahead, so it waits for the retry.
            true => self.compose(Occasion::HeldWrite(&named), "", candidates.collect())?,
            false => self.compose(Occasion::Touch(&named), &verdict.text, candidates.collect())?,
        };
        Ok((text, is_held))
    }

    /// What the paths reach that the agent does not have yet, in order.
    fn unseen(&self, touched: &[Touched]) -> Result<Vec<Reached>> {
        let changes = touched.iter().any(|touched| touched.access.is_change());
        let has =
            |version| self.ledger.has(version, Mark::Given) || self.ledger.has(version, Mark::Described);
        let paths: Vec<_> = touched.iter().map(|touched| (touched.workspace, &touched.path)).collect();
        let mut routes = reach::routes(self.store, &paths, |version, standing, taken| {
            // A held write has to account for every rule that could hold its retry.
            let is_enough = taken >= MAX_CANDIDATES && !(changes && standing.is_urgent());
            match has(version) {
                _ if standing.tier > Tier::Ordinary || is_enough => Take::NoMore,
                true => Take::No,
                false => Take::Yes,
            }
        })?;
        for (path, removed) in
            touched.iter().enumerate().filter(|(_, touched)| *touched.access == Access::Remove)
        {
            let below = self.store.urgent_routes_below(removed.workspace, &removed.path)?;
            routes.extend(
                below
                    .into_iter()
                    .filter(|route| !has(route.heading.version))
                    .map(|route| Reached { route, path }),
            );
        }
        Ok(reach::in_order(routes))
    }

    fn compose(
        self,
        occasion: Occasion,
        verdict: &str,
        candidates: Vec<Candidate>,
    ) -> Result<Option<String>> {
        if candidates.is_empty() && verdict.is_empty() && !matches!(occasion, Occasion::Start) {
            return Ok(None);
        }
        let headings: Vec<&Heading> = candidates.iter().map(|candidate| candidate.heading).collect();
        let composer = Composer { occasion, lookup: self.lookup, ledger: self.ledger, verdict };
        let reply = composer.compose(&headings, |index| {
            let content = self.store.content(candidates[index].heading.version)?;
            let caveat = candidates[index].checkout.map(|top| caveat(top, &content));
            Ok((content, caveat.unwrap_or_default()))
        })?;

        for (candidate, form) in candidates.iter().zip(reply.forms) {
            let (Some(form), Candidate { heading, workspace, moment, path, scope, .. }) = (form, *candidate)
            else {
                continue;
            };
            let same = |(other, group): &&mut (WorkspaceNum, Group)| {
                (*other, group.form, group.moment) == (workspace, form, moment)
                    && (group.reason.path.as_deref(), group.reason.scope.as_deref()) == (path, scope)
            };
            match self.sent.iter_mut().rev().find(same) {
                Some((_, group)) => group.versions.push(heading.version.0),
                None => {
                    let reason = Reason { path: path.map(str::to_owned), scope: scope.map(str::to_owned) };
                    self.sent
                        .push((workspace, Group { moment, reason, form, versions: vec![heading.version.0] }));
                }
            }
        }
        Ok(Some(reply.text).filter(|text| !text.is_empty()))
    }
}

/// A check may be there to keep a path from ever being made, so its rule gets none.
fn caveat(checkout: &Path, content: &Content) -> String {
    let is_missing = |pattern: &String| {
        let looked_up = checkout.join(anchor(pattern).trim_start_matches('/')).symlink_metadata();
        looked_up.is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
    };
    let scopes = content.scopes.iter().take(if content.checks.is_empty() { SCOPES_LOOKED_UP } else { 0 });
    wording::missing(
        &scopes
            .filter(|scope| scope.patterns().iter().all(is_missing))
            .map(Scope::as_str)
            .collect::<Vec<_>>(),
    )
}
