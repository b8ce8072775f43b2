//! Decides the whole answer to an event, and what must be recorded of it. It changes nothing.

use anyhow::Result;
use jiff::Timestamp;

use super::knowledge::{Selector, Sent};
use super::{incidents, preloaded};
use crate::core::action::Action;
use crate::core::guard::debts::Debt;
use crate::core::knowledge::WorkspaceNum;
use crate::core::routing::ledger::{Ledger, Mark};
use crate::core::routing::reply::Form;
use crate::core::routing::wording::Lookup;
use crate::features::call::Call;
use crate::features::capture;
use crate::features::clients::{Advice, Event, Happening, Response};
use crate::features::guard::{Guard, Verdict};
use crate::features::home::Home;
use crate::features::project::Place;
use crate::features::semantic::Seeker;
use crate::store::activity::{Group, Moment};
use crate::store::{Store, Workspace};

/// Stands in for the id of a subagent whose client gives it none.
const UNNAMED_SUBAGENT: &str = "subagent";

#[derive(Default)]
pub struct Plan {
    pub response: Response,
    pub subagent: Option<String>,
    /// The one that the agent works in.
    pub workspace: Option<WorkspaceNum>,
    /// The ledgers that change, by agent.
    pub ledgers: Vec<(String, Ledger)>,
    pub debts: Option<Vec<Debt>>,
    pub sent: Sent,
}

impl Plan {
    pub fn has_records(&self) -> bool {
        !self.ledgers.is_empty() || self.debts.is_some() || !self.sent.is_empty()
    }

    fn cite(&mut self, verdict: &Verdict, moment: Moment) {
        self.sent.extend(verdict.rules.iter().map(|rule| {
            let form = if rule.is_quoted_whole { Form::Full } else { Form::Excerpt };
            (
                rule.workspace,
                Group { moment, reason: rule.reason.clone(), form, versions: vec![rule.version.0] },
            )
        }));
    }
}

#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub store: &'a Store,
    pub home: &'a Home,
    /// How the agent can run Pathrule in its shell.
    pub program: &'a str,
    pub seeker: &'a Seeker<'a>,
    pub event: &'a Event,
    pub now: Timestamp,
    /// Whether the agent's context is gone.
    pub forgets: bool,
    pub can_record: bool,
}

impl Planner<'_> {
    pub fn plan(&self) -> Result<Plan> {
        let Event { happening, folder, subagent, .. } = self.event;
        let mut plan = Plan { subagent: subagent.clone(), ..Plan::default() };
        let mut agent = self.event.agent();
        let mut known = agent.as_deref().map_or(Ok(Ledger::default()), |agent| self.store.ledger(agent))?;
        let unnamed = agent.as_ref().map(|parent| format!("{parent}{UNNAMED_SUBAGENT}"));
        if known.delegating && matches!(happening, Happening::Calling(..) | Happening::Called(_)) {
            (agent, plan.subagent) = (unnamed.clone(), Some(UNNAMED_SUBAGENT.to_owned()));
            known = self.store.ledger(agent.as_deref().unwrap_or_default())?;
        }
        let workspaces = self.store.workspaces()?;
        let place = Place::of(&workspaces, folder);
        if let Some(place) = &place {
            plan.workspace = Some(place.workspace.num);
            known.preloaded = preloaded::versions(self.store, place, self.event.client)?;
        }
        let mut ledger = if self.forgets { known.forgotten() } else { known.clone() };
        ledger.delegating = matches!(happening, Happening::Delegating);

        let selector = Selector {
            store: self.store,
            lookup: Lookup::Shell(self.program),
            ledger: &mut ledger,
            sent: &mut plan.sent,
        };
        match happening {
            Happening::Forgot | Happening::Returned => {}
            Happening::Delegating => plan.ledgers.extend(unnamed.map(|agent| (agent, Ledger::default()))),
            Happening::Started { .. } => {
                plan.response.context = place.map_or(Ok(None), |place| selector.start(place.workspace.num))?
            }
            Happening::Prompted(text) => {
                plan.response.context =
                    place.map_or(Ok(None), |place| selector.prompt(&place, text, self.seeker))?;
                // A subagent's prompt is its parent's words, and without a ledger it would come each time.
                if let Some(workspace) = plan.workspace.filter(|_| self.can_record && subagent.is_none()) {
                    capture::remind(
                        self.store,
                        workspace,
                        text,
                        &mut plan.response.context,
                        &mut ledger,
                        self.now,
                    )?;
                }
            }
            Happening::Calling(action, advice) => {
                self.call(&workspaces, action, Some(*advice), &mut ledger, &mut plan)?
            }
            Happening::Called(action) => self.call(&workspaces, action, None, &mut ledger, &mut plan)?,
            Happening::Finishing { again } => {
                let verdict = self.guard(&workspaces).finish(*again || !self.can_record)?;
                plan.cite(&verdict, Moment::Reminded);
                plan.response = Response {
                    context: None,
                    denial: verdict.is_denied.then_some(verdict.text),
                    notice: verdict.notice,
                };
                plan.debts = verdict.debts;
            }
        }
        plan.ledgers.extend(agent.filter(|_| ledger != known).map(|agent| (agent, ledger)));
        Ok(plan)
    }

    /// `before` is `None` once the tool has run, when there is nothing left to stop.
    fn call(
        &self,
        workspaces: &[Workspace],
        action: &Action,
        before: Option<Advice>,
        ledger: &mut Ledger,
        plan: &mut Plan,
    ) -> Result<()> {
        let call = Call::locate(workspaces, action, &self.event.folder);
        let mut verdict = self.guard(workspaces).call(&call)?;
        let reaches_model = matches!(before, None | Some(Advice::Now));
        if before.is_none() {
            verdict = Verdict {
                notice: None,
                debts: None,
                ..if verdict.is_denied { Verdict::default() } else { verdict }
            };
        } else if !reaches_model && !verdict.is_denied {
            let warning = (before == Some(Advice::Never) && !verdict.text.is_empty()).then_some(verdict.text);
            verdict =
                Verdict { notice: verdict.notice.or(warning), debts: verdict.debts, ..Verdict::default() };
        }
        for rule in verdict.rules.iter().filter(|rule| rule.is_quoted_whole && verdict.is_denied) {
            ledger.mark(rule.version, Mark::Given);
        }

        let selector =
            Selector { store: self.store, lookup: Lookup::Shell(self.program), ledger, sent: &mut plan.sent };
        let (text, is_held) =
            selector.call(&call, &verdict, before.is_some() && self.can_record, reaches_model)?;
        if verdict.is_denied || !is_held {
            plan.cite(&verdict, if verdict.is_denied { Moment::Denied } else { Moment::Warned });
        }
        plan.response.notice = verdict.notice;
        if verdict.is_denied || is_held {
            plan.response.denial = text;
        } else {
            (plan.response.context, plan.debts) = (text, verdict.debts);
            let paths = call
                .touched
                .iter()
                .filter(|_| reaches_model)
                .map(|touched| (touched.workspace, &touched.path));
            incidents::tell(self.store, paths, &mut plan.response.context, ledger)?;
        }
        Ok(())
    }

    fn guard<'g>(&'g self, workspaces: &'g [Workspace]) -> Guard<'g> {
        Guard { store: self.store, home: self.home, workspaces, session: self.event.session.as_deref() }
    }
}
