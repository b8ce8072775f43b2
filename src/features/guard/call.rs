//! The verdict on one tool call of an agent.

use std::collections::BTreeMap;

use anyhow::Result;

use super::verdict::{Objection, Verdict, add, cite};
use super::{Examiner, Finding, tamper};
use crate::core::action::{Access, Command};
use crate::core::guard::debts;
use crate::core::guard::wording::{self, SHOWN_OFFENCES};
use crate::core::knowledge::{Check, WorkspaceNum};
use crate::core::text::summary;
use crate::features::call::Call;
use crate::features::home::Home;
use crate::features::locate::locations;
use crate::store::activity::Reason;
use crate::store::{Store, Workspace};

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

        let doubt = findings.extract_if(.., |(_, found)| matches!(found.access, Some(Access::Perhaps(_))));
        let doubt = doubt.filter(|(_, found)| found.armed().strict).last();
        let doubt = doubt.map(|(_, found)| self.store.item(found.armed().item)).transpose()?.flatten();
        let doubt = doubt.map(|rule| {
            format!("only running it shows whether it breaks {:?}", summary(&rule.content().title, 80))
        });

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
        Ok(Verdict {
            is_denied,
            debts,
            notice: self.unchecked(call, doubt.filter(|_| !is_denied))?,
            ..cite(&opening, objections)
        })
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

    /// Tells the user when part of a call that strict rules may cover could not be read.
    fn unchecked(&self, call: &Call, doubt: Option<String>) -> Result<Option<String>> {
        let Some(cause) = call.unreadable().or(doubt.as_deref()) else { return Ok(None) };
        let here = locations(self.workspaces, call.folder).into_iter().map(|found| found.workspace.num);
        for workspace in here.chain(call.touched.first().map(|touched| touched.workspace)) {
            if self.store.has_strict_rules(workspace)? {
                return Ok(Some(format!(
                    "Pathrule could not check all of this call against the strict rules: {cause}. `pathrule check --staged` checks the result before a commit."
                )));
            }
        }
        Ok(None)
    }
}
