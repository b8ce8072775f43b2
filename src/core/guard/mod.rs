//! Judges changes and commands by the checks of rules. The hook, `check` and `rule test` all ask
//! the one `Judge`, so they agree.

pub mod debts;
pub mod needles;
pub mod pattern;
pub mod wording;

use std::collections::HashMap;

use anyhow::Result;

use super::action::{Added, Command, CommandKind};
use super::knowledge::{Check, ItemNum, VersionNum};
use pattern::Pattern;

/// One check of an active rule, as the store keeps it ready.
#[derive(Debug)]
pub struct Armed {
    pub item: ItemNum,
    pub version: VersionNum,
    /// Which of the rule's checks it is.
    pub ordinal: u32,
    pub strict: bool,
    pub check: Check,
    /// See `needles`.
    pub needles: String,
}

/// Text that a pattern matched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offence {
    pub line: Option<usize>,
    /// The match, with what is around it on its line.
    pub text: String,
}

/// Compiles a pattern only once some text has all its needles, and then keeps it.
#[derive(Default)]
pub struct Judge {
    compiled: HashMap<String, Pattern>,
}

impl Judge {
    /// At most `limit` of the added lines that match. `folded` is `needles::fold` of the added text.
    pub fn added(
        &mut self,
        pattern: &str,
        needles: &str,
        added: &Added,
        folded: &str,
        limit: usize,
    ) -> Result<Vec<Offence>> {
        if folded.is_empty() || !needles::are_in(needles, folded) {
            return Ok(Vec::new());
        }
        let pattern = self.compiled(pattern, folded.len())?;
        // A line that was only indented offends if the indenting is what is forbidden.
        let respaced =
            added.respaced.iter().filter(|(_, earlier)| pattern.find(earlier).is_none()).map(|(run, _)| run);
        let offences = added.runs.iter().chain(respaced).flat_map(|run| {
            pattern
                .offending_lines(&run.text)
                .map(|(index, text)| Offence { line: Some(run.first_line + index), text })
        });
        Ok(offences.take(limit).collect())
    }

    /// `folded` is `needles::fold` of the command's line.
    pub fn command(
        &mut self,
        pattern: &str,
        needles: &str,
        command: &Command,
        folded: &str,
    ) -> Result<Option<Offence>> {
        // Otherwise `.*` would run on from one command of a pipeline into the next.
        let is_about_pipes = || pattern.contains("\\|") || pattern.contains("[|]");
        if (command.kind == CommandKind::Pipeline && !is_about_pipes()) || !needles::are_in(needles, folded) {
            return Ok(None);
        }
        let found = self
            .compiled(pattern, folded.len())?
            .find(&command.line)
            .filter(|found| found.start < command.own_bytes);
        Ok(found.map(|found| Offence { line: None, text: pattern::around(&command.line, found) }))
    }

    fn compiled(&mut self, pattern: &str, text_bytes: usize) -> Result<&Pattern> {
        if self.compiled.get(pattern).is_none_or(|known| !known.suits(text_bytes)) {
            self.compiled.insert(pattern.to_owned(), Pattern::new(pattern, text_bytes)?);
        }
        Ok(&self.compiled[pattern])
    }
}
