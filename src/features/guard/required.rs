//! `require_run` in a conversation: what a call comes to owe, and whether the agent may finish.

use std::collections::BTreeMap;

use anyhow::Result;

use super::verdict::{Objection, Verdict, add, cite};
use super::{Finding, Guard};
use crate::core::action::{Access, Action, Command, CommandKind};
use crate::core::guard::debts::{self, Debt, MAX_REMINDERS};
use crate::core::guard::wording;
use crate::core::knowledge::{Check, Item, ItemNum, Status, WorkspaceNum};
use crate::core::text::summary;
use crate::features::disk::DERIVED_FOLDERS;
use crate::features::locate::locations;
use crate::store::activity::Reason;

impl Guard<'_> {
    /// `again` if the client says that a hook has just kept this agent from finishing.
    pub fn finish(&self, again: bool) -> Result<Verdict> {
        let before = self.debts()?;
        let mut debts = Vec::new();
        for debt in &before {
            debts.extend(self.rule_of(debt)?.filter(|rule| rule.content().is_strict()).map(|_| debt.clone()));
        }
        let is_due = |debt: &&mut Debt| debt.reminders < MAX_REMINDERS;
        let mut verdict = Verdict::default();
        if !again && debts.iter_mut().any(|debt| is_due(&debt)) {
            debts.iter_mut().filter(is_due).for_each(|debt| debt.reminders += 1);
            verdict =
                Verdict { is_denied: true, ..cite(wording::unfinished(), self.objections_to(debts.iter())?) };
        } else if let Some(debt) = debts.iter_mut().find(|debt| debt.reminders <= MAX_REMINDERS) {
            // One more than the most marks that the user has been told for the last time.
            debt.reminders += u8::from(debt.reminders == MAX_REMINDERS);
            let (command, path) = (summary(&debt.required, 100), summary(&debt.path, 100));
            verdict.notice = Some(format!(
                "Pathrule: the agent finished without running `{command}`, which a strict rule requires after the change to {path}."
            ));
        }
        let others = before
            .iter()
            .filter(|old| !debts.iter().any(|debt| (debt.item, &debt.required) == (old.item, &old.required)));
        let after: Vec<Debt> = debts.iter().chain(others).cloned().collect();
        Ok(Verdict { debts: (after != before).then_some(after), ..verdict })
    }

    /// Goes through the call in order, since `edit && test && commit` owes nothing. Returns the
    /// debts after it if they differ, and those that a commit in it would leave unpaid.
    pub(super) fn settle(
        &self,
        action: &Action,
        commands: &BTreeMap<WorkspaceNum, Vec<&Command>>,
        mut incurred: Vec<(usize, Finding)>,
    ) -> Result<(Option<Vec<Debt>>, Vec<Debt>)> {
        if commands.is_empty() && incurred.is_empty() {
            return Ok((None, Vec::new()));
        }
        let before = self.debts()?;
        let (mut debts, mut unpaid) = (before.clone(), Vec::new());
        incurred.retain(|(index, finding)| {
            !is_work_of_required(action, *index, finding) && !is_cleaning(finding)
        });
        incurred.sort_by_key(|(index, _)| *index);
        let mut incurred = incurred.into_iter().peekable();
        for command in action.commands.iter().map(Some).chain([None]) {
            while let Some((_, finding)) =
                incurred.next_if(|(index, _)| command.is_none_or(|command| *index < command.after_touches))
            {
                debts::incur(&mut debts, debt(&finding));
            }
            let Some(command) = command.filter(|command| command.kind != CommandKind::Pipeline) else {
                continue;
            };
            debts::pay(&mut debts, command, |debt| {
                let is_within = |folder| {
                    locations(self.workspaces, folder)
                        .iter()
                        .any(|found| found.workspace.num.0 == debt.workspace)
                };
                debt.required.contains("cd ")
                    || debt.required.contains("-C ")
                    || command.folder.as_deref().is_none_or(is_within)
            });
            if debts::is_commit(command) {
                let is_here = |debt: &&Debt| {
                    commands.get(&WorkspaceNum(debt.workspace)).is_some_and(|here| here.contains(&command))
                };
                unpaid.extend(debts.iter().filter(is_here).cloned());
            }
        }
        Ok(((debts != before).then_some(debts), unpaid))
    }

    fn debts(&self) -> Result<Vec<Debt>> {
        self.session.map_or(Ok(Vec::new()), |session| self.store.debts(session))
    }

    /// `None` if the rule no longer asks for the command.
    fn rule_of(&self, debt: &Debt) -> Result<Option<Item>> {
        let check = Check::RequireRun(debt.required.clone());
        Ok(self
            .store
            .item(ItemNum(debt.item))?
            .filter(|item| item.status() == Status::Active && item.content().checks.contains(&check)))
    }

    pub(super) fn objections_to<'a>(&self, debts: impl Iterator<Item = &'a Debt>) -> Result<Vec<Objection>> {
        let mut objections = Vec::new();
        for debt in debts {
            let Some(item) = self.rule_of(debt)? else { continue };
            let check = Check::RequireRun(debt.required.clone());
            let (lines, advice) = (
                vec![format!("{} {}", summary(&debt.path, 200), wording::offence(&check, None, None))],
                vec![wording::advice(&check, None)],
            );
            let reason = Reason { path: Some(debt.path.clone()), scope: None };
            add(
                &mut objections,
                Objection { item, workspace: WorkspaceNum(debt.workspace), reason, lines, advice },
            );
        }
        Ok(objections)
    }
}

fn debt(finding: &Finding) -> Debt {
    let required =
        if let Check::RequireRun(command) = &finding.armed().check { command.clone() } else { String::new() };
    let path = finding.path.as_ref().map(ToString::to_string).unwrap_or_default();
    Debt {
        workspace: finding.workspace.0,
        item: finding.armed().item.0,
        required,
        unpaid: Vec::new(),
        only_reads: false,
        path,
        reminders: 0,
    }
}

/// What a required formatter rewrites, or the log of a test run, must not call for another run.
fn is_work_of_required(action: &Action, touch: usize, finding: &Finding) -> bool {
    let Check::RequireRun(required) = &finding.armed().check else { return false };
    let is_own = |command: &&Command| {
        matches!(command.kind, CommandKind::Program | CommandKind::Reader)
            && !command.line.starts_with("tee ")
    };
    let maker = action.commands.iter().filter(is_own).rfind(|command| command.after_touches <= touch);
    maker.is_some_and(|command| debts::is_part_of(command, required))
}

fn is_cleaning(finding: &Finding) -> bool {
    let name = finding.path.as_ref().and_then(|path| path.names().last());
    finding.access == Some(&Access::Remove) && name.is_some_and(|name| DERIVED_FOLDERS.contains(&name))
}
