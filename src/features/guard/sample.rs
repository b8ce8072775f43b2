//! `rule test`: one rule against a sample edit or command, with nothing saved.

use anyhow::Result;

use super::Examiner;
use super::diff::Report;
use crate::core::action::Action;
use crate::features::call::Call;
use crate::features::project::Project;

const MAX_LINES_REPORTED: usize = 20;

/// `project` is a scratch one that holds only the rule.
pub fn test(project: &Project, action: &Action) -> Result<Vec<Report>> {
    let (store, workspace) = (&project.store, project.workspace());
    let call = Call::locate(std::slice::from_ref(workspace), action, &workspace.root);
    let mut examiner = Examiner::new(store, MAX_LINES_REPORTED);
    let mut findings = examiner.commands(workspace.num, &action.commands.iter().collect::<Vec<_>>())?;
    for touched in call.touched.iter().filter(|touched| touched.access.is_change()) {
        findings.extend(examiner.change(
            workspace.num,
            &touched.path,
            touched.access,
            Some(&touched.on_disk),
        )?);
    }
    findings
        .iter()
        .map(|finding| {
            Report::of(
                store,
                finding,
                finding.path.as_ref().map(|path| path.as_str().trim_start_matches('/')),
            )
        })
        .collect()
}
