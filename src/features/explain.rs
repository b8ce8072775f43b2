//! Shows what the hook would do, by running its own routing for an agent that has seen nothing.

use anyhow::{Context, Result};

use super::delivery::incidents;
use super::project::Project;
use super::reach;
use super::relevance::{self, Matches, Prompt};
use crate::core::knowledge::{Item, WorkspacePath};
use crate::core::routing::ledger::Ledger;
use crate::core::routing::reply::{Composer, Form, MAX_CANDIDATES, Occasion};
use crate::core::routing::route::{Heading, Route, Tier};
use crate::core::routing::wording::Lookup;
use crate::core::signals::Incident;
use crate::store::Take;

pub struct Applies {
    pub item: Item,
    pub route: Route,
    /// How the first reply sends it, if at all.
    pub form: Option<Form>,
}

pub struct ForPath {
    /// In the order of delivery.
    pub items: Vec<Applies>,
    pub superseded: Vec<Applies>,
    pub incidents: Vec<Incident>,
    /// Whether more than `limit` items are in scope.
    pub truncated: bool,
}

pub fn path(project: &Project, program: &str, paths: &[WorkspacePath], limit: usize) -> Result<ForPath> {
    let store = &project.store;
    store.reading(|| {
        let located: Vec<_> = paths.iter().map(|path| (project.workspace().num, path)).collect();
        let depth = limit.max(MAX_CANDIDATES);
        let routes = reach::routes(
            store,
            &located,
            |_, _, taken| if taken <= depth { Take::Yes } else { Take::NoMore },
        )?;
        let mut routes: Vec<Route> =
            reach::in_order(routes).into_iter().map(|reached| reached.route).collect();
        routes.sort_by_key(|route| route.heading.standing.tier);

        let by_path = routes
            .iter()
            .map(|route| &route.heading)
            .take_while(|heading| heading.standing.tier <= Tier::Ordinary);
        let shown: Vec<&str> = paths.iter().map(WorkspacePath::as_str).collect();
        let mut forms =
            first_reply(project, program, Occasion::Touch(&shown), by_path.collect())?.into_iter();

        let mut explained = ForPath {
            items: Vec::new(),
            superseded: Vec::new(),
            incidents: incidents::at(store, located.iter().copied())?,
            truncated: routes.len() > limit,
        };
        for route in routes.into_iter().take(limit) {
            let item =
                store.item(route.heading.item)?.context("the store's index names an item that is gone")?;
            let list = if route.heading.standing.tier == Tier::Superseded {
                &mut explained.superseded
            } else {
                &mut explained.items
            };
            list.push(Applies { item, route, form: forms.next().flatten() });
        }
        Ok(explained)
    })
}

/// The matches, and how each is sent.
pub fn prompt(project: &Project, program: &str, prompt: &Prompt) -> Result<(Matches, Vec<Option<Form>>)> {
    project.store.reading(|| {
        let matches = relevance::for_prompt(&project.store, &project.place, prompt)?;
        let fitting: Vec<Heading> =
            matches.items.iter().filter(|found| found.fits).map(|found| Heading::of(&found.item)).collect();
        let mut forms =
            first_reply(project, program, Occasion::Prompt(matches.bodies), fitting.iter().collect())?
                .into_iter();
        let forms = matches
            .items
            .iter()
            .map(|found| if found.fits { forms.next().flatten() } else { None })
            .collect();
        Ok((matches, forms))
    })
}

fn first_reply(
    project: &Project,
    program: &str,
    occasion: Occasion,
    headings: Vec<&Heading>,
) -> Result<Vec<Option<Form>>> {
    let composer =
        Composer { occasion, lookup: Lookup::Shell(program), ledger: &mut Ledger::default(), verdict: "" };
    Ok(composer
        .compose(&headings, |index| Ok((project.store.content(headings[index].version)?, String::new())))?
        .forms)
}
