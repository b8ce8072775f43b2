//! Decides what an agent is told at each moment. It changes nothing.

use anyhow::Result;

use crate::core::action::Access;
use crate::core::knowledge::{WorkspaceNum, WorkspacePath};
use crate::core::routing::ledger::{Ledger, Mark};
use crate::core::routing::reply::{Composer, MAX_CANDIDATES, Occasion};
use crate::core::routing::route::{Heading, Tier};
use crate::features::clients::Response;
use crate::features::home::Home;
use crate::features::project::Place;
use crate::features::reach::{self, Reached};
use crate::features::relevance;
use crate::store::activity::{Group, Moment, Reason};
use crate::store::{Store, Take};

pub enum Subject<'a> {
    Nothing,
    Start(WorkspaceNum),
    Prompt(Place, &'a str),
    /// Changed paths come first.
    Paths(Vec<Touched<'a>>),
}

pub struct Touched<'a> {
    pub workspace: WorkspaceNum,
    pub path: WorkspacePath,
    pub access: &'a Access,
}

pub struct Plan {
    pub moment: Moment,
    pub text: String,
    /// The agent's ledger once the text is sent.
    pub ledger: Ledger,
    pub sent: Vec<(WorkspaceNum, Group)>,
}

impl Plan {
    pub fn response(self) -> Response {
        let text = Some(self.text).filter(|text| !text.is_empty());
        match self.moment {
            Moment::Held => Response { denial: text, ..Response::default() },
            _ => Response { context: text, ..Response::default() },
        }
    }
}

pub struct Planner<'a> {
    pub store: &'a Store,
    pub home: &'a Home,
    pub may_hold: bool,
}

/// An item that may be sent, and why.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    heading: &'a Heading,
    workspace: WorkspaceNum,
    moment: Moment,
    path: Option<&'a str>,
    scope: Option<&'a str>,
}

impl Planner<'_> {
    pub fn plan(&self, subject: &Subject, ledger: Ledger) -> Result<Plan> {
        match subject {
            Subject::Nothing => {
                Ok(Plan { moment: Moment::Start, text: String::new(), ledger, sent: Vec::new() })
            }
            Subject::Start(workspace) => self.start(*workspace, ledger),
            Subject::Prompt(place, text) => self.prompt(place, text, ledger),
            Subject::Paths(touched) => self.paths(touched, ledger),
        }
    }

    fn start(&self, workspace: WorkspaceNum, ledger: Ledger) -> Result<Plan> {
        let mut routes =
            reach::routes(self.store, &[(workspace, &WorkspacePath::root())], |version, standing, taken| {
                match standing.is_high_priority() && !ledger.has(version, Mark::Given) {
                    _ if !standing.is_urgent() || taken == MAX_CANDIDATES => Take::NoMore,
                    true => Take::Yes,
                    false => Take::No,
                }
            })?;
        routes = reach::in_order(routes);
        let candidates = routes.iter().map(|Reached { route, .. }| Candidate {
            heading: &route.heading,
            workspace,
            moment: Moment::Start,
            path: None,
            scope: Some("/"),
        });
        self.compose(Occasion::Start, Moment::Start, candidates.collect(), ledger)
    }

    fn prompt(&self, place: &Place, text: &str, ledger: Ledger) -> Result<Plan> {
        let matches = relevance::for_prompt(self.store, place, text, false)?.items;
        let headings: Vec<Heading> = matches.iter().map(|found| Heading::of(&found.item)).collect();
        // A path in a prompt is prompt text, so the trail gets only the scope that it fell under.
        let candidates = matches.iter().zip(&headings).map(|(found, heading)| Candidate {
            heading,
            workspace: place.workspace.num,
            moment: Moment::Prompt,
            path: None,
            scope: found.scope.as_deref(),
        });
        self.compose(Occasion::Prompt, Moment::Prompt, candidates.collect(), ledger)
    }

    fn paths(&self, touched: &[Touched], mut ledger: Ledger) -> Result<Plan> {
        let changes = touched.iter().any(|touched| touched.access.is_change());
        let paths: Vec<_> = touched.iter().map(|touched| (touched.workspace, &touched.path)).collect();
        let routes = reach::routes(self.store, &paths, |version, standing, taken| {
            // A held write has to account for every rule that could hold its retry.
            let is_enough = taken >= MAX_CANDIDATES && !(changes && standing.is_urgent());
            match ledger.has(version, Mark::Given) || ledger.has(version, Mark::Described) {
                _ if standing.tier > Tier::Ordinary || is_enough => Take::NoMore,
                true => Take::No,
                false => Take::Yes,
            }
        })?;
        let (holding, others): (Vec<Reached>, _) =
            reach::in_order(routes).into_iter().partition(|Reached { route, path }| {
                let unseen = route.heading.standing.is_high_priority()
                    && !ledger.has(route.heading.version, Mark::Briefed);
                self.may_hold && unseen && touched[*path].access.is_change()
            });
        holding.iter().for_each(|reached| ledger.mark(reached.route.heading.version, Mark::Briefed));

        let mut named: Vec<usize> =
            if holding.is_empty() { &others } else { &holding }.iter().map(|reached| reached.path).collect();
        named.sort_unstable();
        named.dedup();
        let named: Vec<&str> = named.into_iter().map(|index| touched[index].path.as_str()).collect();
        let (occasion, moment) = match changes {
            _ if !holding.is_empty() => (Occasion::HeldWrite(&named), Moment::Held),
            true => (Occasion::Touch(&named), Moment::Write),
            false => (Occasion::Touch(&named), Moment::Read),
        };
        let candidates = holding.iter().chain(&others).take(MAX_CANDIDATES).map(|Reached { route, path }| {
            let Touched { workspace, path, access } = &touched[*path];
            Candidate {
                heading: &route.heading,
                workspace: *workspace,
                moment: if access.is_change() { moment } else { Moment::Read },
                path: (**access != Access::Mention).then_some(path.as_str()),
                scope: Some(route.filing.scope()),
            }
        });
        self.compose(occasion, moment, candidates.collect(), ledger)
    }

    fn compose(
        &self,
        occasion: Occasion,
        moment: Moment,
        candidates: Vec<Candidate>,
        mut ledger: Ledger,
    ) -> Result<Plan> {
        if candidates.is_empty() && moment != Moment::Start {
            return self.plan(&Subject::Nothing, ledger);
        }
        let headings: Vec<&Heading> = candidates.iter().map(|candidate| candidate.heading).collect();
        let composer = Composer { occasion, program: &self.home.command(), ledger: &mut ledger };
        let reply = composer.compose(&headings, |version| self.store.content(version))?;

        let mut sent: Vec<(WorkspaceNum, Group)> = Vec::new();
        for (candidate, form) in candidates.iter().zip(reply.forms) {
            let (Some(form), Candidate { heading, workspace, moment, path, scope }) = (form, *candidate)
            else {
                continue;
            };
            let same = |(other, group): &&mut (WorkspaceNum, Group)| {
                (*other, group.form, group.moment) == (workspace, form, moment)
                    && (group.reason.path.as_deref(), group.reason.scope.as_deref()) == (path, scope)
            };
            match sent.iter_mut().rev().find(same) {
                Some((_, group)) => group.versions.push(heading.version.0),
                None => {
                    let reason = Reason { path: path.map(str::to_owned), scope: scope.map(str::to_owned) };
                    sent.push((workspace, Group { moment, reason, form, versions: vec![heading.version.0] }));
                }
            }
        }
        Ok(Plan { moment, text: reply.text, ledger, sent })
    }
}
