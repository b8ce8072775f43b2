//! Finds the checks that a change or a command falls under, and what they object to.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;

use crate::core::action::{Access, Command, Disk};
use crate::core::guard::{Armed, Judge, Offence, needles};
use crate::core::knowledge::{Check, WorkspaceNum, WorkspacePath, glob};
use crate::core::routing::route::Filing;
use crate::features::disk::RealDisk;
use crate::store::Store;

type Filed = Rc<(Filing, Armed)>;

/// An objection, or for `require_run` a change that calls for the command.
pub struct Finding<'a> {
    filed: Filed,
    pub workspace: WorkspaceNum,
    /// `None` for a command.
    pub path: Option<WorkspacePath>,
    pub access: Option<&'a Access>,
    pub offence: Option<Offence>,
}

impl Finding<'_> {
    pub fn armed(&self) -> &Armed {
        &self.filed.1
    }

    pub fn scope(&self) -> Option<&str> {
        self.path.as_ref().map(|_| self.filed.0.scope())
    }
}

pub struct Examiner<'a> {
    store: &'a Store,
    judge: Judge,
    /// How many offending lines to find for each check and file.
    limit: usize,
    by_key: HashMap<(WorkspaceNum, String), Vec<Filed>>,
}

impl<'s> Examiner<'s> {
    pub fn new(store: &'s Store, limit: usize) -> Self {
        Self { store, judge: Judge::default(), limit, by_key: HashMap::new() }
    }

    /// `on_disk` is where the path is, if a removal there may take other files with it.
    pub fn change<'a>(
        &mut self,
        workspace: WorkspaceNum,
        path: &WorkspacePath,
        access: &'a Access,
        on_disk: Option<&Path>,
    ) -> Result<Vec<Finding<'a>>> {
        let mut applying = self.covering(workspace, path)?;
        if let Some(folder) = on_disk.filter(|_| matches!(access, Access::Remove | Access::Perhaps(_))) {
            applying.extend(self.store.checks_below(workspace, path)?.into_iter().map(Rc::new));
            applying.extend(self.covering_contents(workspace, path, folder, access)?);
        }
        let mut seen = HashSet::new();
        applying.retain(|filed| seen.insert((filed.1.item, filed.1.ordinal)));

        let (mut findings, mut folded) = (Vec::new(), None);
        for filed in applying {
            let offences = match (&filed.1.check, access.added()) {
                (Check::Protect(_) | Check::RequireRun(_), _) => vec![None],
                (Check::Forbid(pattern), Some(added)) => {
                    let folded =
                        folded.get_or_insert_with(|| added.texts().map(needles::fold).collect::<String>());
                    self.judge
                        .added(pattern, &filed.1.needles, added, folded, self.limit)?
                        .into_iter()
                        .map(Some)
                        .collect()
                }
                _ => continue,
            };
            let finding = |offence| Finding {
                filed: Rc::clone(&filed),
                workspace,
                path: Some(path.clone()),
                access: Some(access),
                offence,
            };
            findings.extend(offences.into_iter().map(finding));
        }
        Ok(findings)
    }

    /// For each check, the first of the commands that it forbids.
    pub fn commands<'a>(
        &mut self,
        workspace: WorkspaceNum,
        commands: &[&Command],
    ) -> Result<Vec<Finding<'a>>> {
        let folded: Vec<String> = commands.iter().map(|command| needles::fold(&command.line)).collect();
        let mut findings = Vec::new();
        for (filing, armed) in self.store.command_checks(workspace)? {
            let pattern = armed.check.pattern().unwrap_or_default();
            let mut verdicts = commands
                .iter()
                .zip(&folded)
                .map(|(command, folded)| self.judge.command(pattern, &armed.needles, command, folded));
            if let Some(offence) = verdicts.find_map(Result::transpose).transpose()? {
                findings.push(Finding {
                    filed: Rc::new((filing, armed)),
                    workspace,
                    path: None,
                    access: None,
                    offence: Some(offence),
                });
            }
        }
        Ok(findings)
    }

    pub fn covers(&mut self, workspace: WorkspaceNum, path: &WorkspacePath, check: &Armed) -> Result<bool> {
        Ok(self
            .covering(workspace, path)?
            .iter()
            .any(|filed| (filed.1.item, filed.1.ordinal) == (check.item, check.ordinal)))
    }

    fn covering(&mut self, workspace: WorkspaceNum, path: &WorkspacePath) -> Result<Vec<Filed>> {
        let mut covering = Vec::new();
        for key in Filing::keys_for(path) {
            for same_scope in self.filed(workspace, key)?.chunk_by(|a, b| a.0 == b.0) {
                if same_scope[0].0.glob.is_empty() || glob::covers(&same_scope[0].0.glob, path) {
                    covering.extend_from_slice(same_scope);
                }
            }
        }
        Ok(covering)
    }

    /// Whether a glob covers anything in a folder can only be told from the names in it.
    fn covering_contents(
        &mut self,
        workspace: WorkspaceNum,
        path: &WorkspacePath,
        folder: &Path,
        access: &Access,
    ) -> Result<Vec<Filed>> {
        // A scope such as `/db/**/*.sql` is about `/db`, whatever that holds today.
        let mut found = self.filed(workspace, path.to_string())?.to_vec();
        if !folder.is_dir() {
            return Ok(found);
        }
        let mut globs = self.store.checks_on_globs(workspace)?;
        globs.retain(|(_, armed)| armed.check.pattern().is_none() || access.added().is_some());
        let mut within = RealDisk.within(folder);
        while let Some(below) = (!globs.is_empty()).then(|| within.next()).flatten() {
            let inner = below.iter().try_fold(path.clone(), |path, name| path.join(name.to_str()?));
            let Some(inner) = inner else { continue };
            found.extend(globs.extract_if(.., |(filing, _)| glob::covers(&filing.glob, &inner)).map(Rc::new));
        }
        Ok(found)
    }

    fn filed(&mut self, workspace: WorkspaceNum, key: String) -> Result<&[Filed]> {
        use std::collections::hash_map::Entry;
        Ok(match self.by_key.entry((workspace, key)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let checks = self.store.checks(workspace, &new.key().1)?;
                new.insert(checks.into_iter().map(Rc::new).collect())
            }
        })
    }
}
