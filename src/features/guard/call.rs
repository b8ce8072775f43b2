//! The verdict on one tool call of an agent, and on its wish to finish.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{Examiner, Finding, tamper};
use crate::core::action::{Access, Action, Command, CommandKind, shell};
use crate::core::guard::debts::{self, Debt, MAX_REMINDERS};
use crate::core::guard::wording::{self, SHOWN_BODY_CHARACTERS, SHOWN_OFFENCES, SHOWN_RULES};
use crate::core::knowledge::{Check, Item, ItemNum, Status, VersionNum, WorkspaceNum};
use crate::core::text::summary;
use crate::features::call::Call;
use crate::features::home::Home;
use crate::features::locate::locations;
use crate::store::activity::Reason;
use crate::store::{Store, Workspace};

#[derive(Default)]
pub struct Verdict {
    pub is_denied: bool,
    /// For the model: why the call is denied, or else what it is warned of.
    pub text: String,
    pub rules: Vec<Cited>,
    /// For the user.
    pub notice: Option<String>,
    /// What the conversation owes if the call goes ahead, where that differs from before.
    pub debts: Option<Vec<Debt>>,
}

/// A rule that objected.
pub struct Cited {
    pub workspace: WorkspaceNum,
    pub version: VersionNum,
    pub reason: Reason,
    /// Whether the verdict's text holds all of its body.
    pub is_quoted_whole: bool,
}

/// One rule's objections.
struct Objection {
    item: Item,
    workspace: WorkspaceNum,
    reason: Reason,
    lines: Vec<String>,
    advice: Vec<&'static str>,
}

pub struct Guard<'a> {
    pub store: &'a Store,
    pub home: &'a Home,
    pub workspaces: &'a [Workspace],
    /// Debts belong to the whole conversation: a parent commits what its subagent changed.
    pub session: Option<&'a str>,
}

impl Guard<'_> {
    pub fn call(&self, call: &Call) -> Result<Verdict> {
        if let Some(what) = tamper::attempt(self, call)? {
            return Ok(Verdict { is_denied: true, text: wording::tampering(&what), ..Verdict::default() });
        }
        let mut examiner = Examiner::new(self.store, SHOWN_OFFENCES);
        let mut findings: Vec<(usize, Finding)> = Vec::new();
        for touched in call.touched.iter().filter(|touched| touched.access.is_change()) {
            let found =
                examiner.change(touched.workspace, &touched.path, touched.access, Some(&touched.on_disk))?;
            findings.extend(found.into_iter().map(|finding| (touched.index, finding)));
        }
        let (incurred, mut findings): (Vec<_>, Vec<_>) =
            findings.into_iter().partition(|(_, found)| matches!(found.armed().check, Check::RequireRun(_)));

        let commands = self.by_workspace(call);
        for (workspace, commands) in &commands {
            findings.extend(examiner.commands(*workspace, commands)?.into_iter().map(|finding| (0, finding)));
        }
        let (debts, unpaid_at_commit) = self.settle(call.action, &commands, incurred)?;

        let mut objections = self.objections_to(unpaid_at_commit.iter())?;
        for (_, finding) in findings {
            let Some(item) = self.store.item(finding.armed().item)? else { continue };
            let (check, path) = (&finding.armed().check, finding.path.as_ref().map(ToString::to_string));
            let what = wording::offence(check, finding.access, finding.offence.as_ref());
            let line = format!(
                "{} {what}",
                path.as_deref().map_or("The call".to_owned(), |path| format!("{}:", summary(path, 200)))
            );
            let reason = Reason { path, scope: finding.scope().map(str::to_owned) };
            add(
                &mut objections,
                Objection {
                    item,
                    workspace: finding.workspace,
                    reason,
                    lines: vec![line],
                    advice: vec![wording::advice(check, finding.access)],
                },
            );
        }
        let is_denied = objections.iter().any(|objection| objection.item.content().is_strict());
        objections.retain(|objection| objection.item.content().is_strict() == is_denied);
        let opening = wording::opening(is_denied, objections.len());
        Ok(Verdict { is_denied, debts, notice: self.unchecked(call)?, ..cite(&opening, objections) })
    }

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

    /// A command belongs to the workspace that it runs in, or else to the one that the agent is in.
    fn by_workspace<'a>(&self, call: &Call<'a>) -> BTreeMap<WorkspaceNum, Vec<&'a Command>> {
        let (mut commands, mut known) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
        let mut workspace_at = |folder| {
            *known.entry(folder).or_insert_with(|| {
                locations(self.workspaces, folder).first().map(|found| found.workspace.num)
            })
        };
        for command in &call.action.commands {
            let workspace = match command.folder.as_deref().and_then(&mut workspace_at) {
                None if debts::is_commit(command) && command.folder.is_some() => None,
                found => found.or_else(|| workspace_at(call.folder)),
            };
            if let Some(workspace) = workspace {
                commands.entry(workspace).or_default().push(command);
            }
        }
        commands
    }

    /// Goes through the call in order, since `edit && test && commit` owes nothing. Returns the
    /// debts after it if they differ, and those that a commit in it would leave unpaid.
    fn settle(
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
        // Saving a test run's output in a file must not call for another run.
        incurred
            .retain(|(_, finding)| !finding.access.is_some_and(is_captured_output) || !pays(action, finding));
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
            debts::pay(&mut debts, command);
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

    fn objections_to<'a>(&self, debts: impl Iterator<Item = &'a Debt>) -> Result<Vec<Objection>> {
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

    /// Tells the user when part of a call that strict rules may cover could not be read.
    fn unchecked(&self, call: &Call) -> Result<Option<String>> {
        let Some(cause) = call.unreadable() else { return Ok(None) };
        let here = locations(self.workspaces, call.folder).into_iter().map(|found| found.workspace.num);
        for workspace in here.chain(call.touched.first().map(|touched| touched.workspace)) {
            if self.store.has_strict_rules(workspace)? {
                return Ok(Some(format!(
                    "Pathrule could not check all of this call against the strict rules: {cause}. `pathrule check --base HEAD` checks the result."
                )));
            }
        }
        Ok(None)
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
        path,
        reminders: 0,
    }
}

/// Whether the call runs all of the command that this finding calls for.
fn pays(action: &Action, finding: &Finding) -> bool {
    let mut debts = Vec::new();
    debts::incur(&mut debts, debt(finding));
    action.commands.iter().for_each(|command| debts::pay(&mut debts, command));
    debts.is_empty()
}

fn is_captured_output(access: &Access) -> bool {
    matches!(access, Access::Edit(added) | Access::Overwrite(added) if added.texts().eq([&format!("{}\n", shell::UNKNOWN)]))
}

fn add(objections: &mut Vec<Objection>, new: Objection) {
    let Some(known) = objections.iter_mut().find(|known| known.item.num == new.item.num) else {
        return objections.push(new);
    };
    known.lines.extend(new.lines.into_iter().filter(|line| !known.lines.contains(line)).collect::<Vec<_>>());
    known
        .advice
        .extend(new.advice.into_iter().filter(|advice| !known.advice.contains(advice)).collect::<Vec<_>>());
}

fn cite(opening: &str, objections: Vec<Objection>) -> Verdict {
    let mut verdict = Verdict {
        text: if objections.is_empty() { String::new() } else { opening.to_owned() },
        ..Verdict::default()
    };
    for (index, Objection { item, workspace, reason, lines, advice }) in objections.into_iter().enumerate() {
        let is_shown = index < SHOWN_RULES;
        if is_shown {
            verdict.text += &wording::rule(&item.id, item.content());
            verdict.text.extend(lines.iter().take(SHOWN_OFFENCES).map(|line| format!("- {line}\n")));
            verdict.text += &(advice.join(" ") + "\n");
        } else if index < 4 * SHOWN_RULES {
            verdict.text += &format!("\nAlso: {} (rule {})\n", summary(&item.content().title, 80), item.id);
        }
        let is_quoted_whole = is_shown && item.content().body.chars().count() <= SHOWN_BODY_CHARACTERS;
        verdict.rules.push(Cited { workspace, version: item.head.num, reason, is_quoted_whole });
    }
    verdict
}
