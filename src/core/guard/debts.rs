//! What `require_run` leaves a conversation owing: commands to run before it commits or finishes.
//!
//! A debt is paid by starting the command, whatever comes of it, and it holds back finishing only
//! a few times. So no agent is trapped by a command that fails, or that it cannot run.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::core::action::{Action, Command, CommandKind, Disk, shell};

pub const MAX_REMINDERS: u8 = 2;
/// With one of these a command does not do its work.
const IDLE_OPTIONS: [&str; 7] =
    ["-h", "--help", "--version", "--dry-run", "--no-run", "--list", "--collect-only"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Debt {
    pub workspace: u32,
    pub item: u32,
    /// As the rule has it.
    pub required: String,
    /// The programs of `required` that have not run since the last change.
    pub unpaid: Vec<String>,
    /// Whether they only read. Otherwise `test -f x` would pay for `scripts/test`.
    #[serde(default)]
    pub only_reads: bool,
    /// The last path that changed.
    pub path: String,
    pub reminders: u8,
}

/// Adds a debt, or renews the one that is there. Its reminders stay spent, but the user is told again.
pub fn incur(debts: &mut Vec<Debt>, mut debt: Debt) {
    (debt.unpaid, debt.only_reads) = programs(&debt.required);
    if debt.unpaid.is_empty() {
        return;
    }
    match debts.iter_mut().find(|known| (known.item, &known.required) == (debt.item, &debt.required)) {
        Some(known) => *known = Debt { reminders: known.reminders.min(MAX_REMINDERS), ..debt },
        None => debts.push(debt),
    }
}

/// Settles what the command pays for, of the debts that `counts` for.
pub fn pay(debts: &mut Vec<Debt>, command: &Command, counts: impl Fn(&Debt) -> bool) {
    for debt in debts
        .iter_mut()
        .filter(|debt| (debt.only_reads || command.kind != CommandKind::Reader) && counts(debt))
    {
        debt.unpaid.retain(|program| !runs(command, program));
    }
    debts.retain(|debt| !debt.unpaid.is_empty());
}

pub fn is_part_of(command: &Command, required: &str) -> bool {
    programs(required).0.iter().any(|program| runs(command, program))
}

pub fn is_commit(command: &Command) -> bool {
    runs(command, "git commit")
}

/// Further arguments are fine: `cargo test -q` runs `cargo test`.
fn runs(command: &Command, program: &str) -> bool {
    let more = command.line.strip_prefix(program).filter(|more| more.is_empty() || more.starts_with(' '));
    command.kind != CommandKind::Pipeline
        && more.is_some_and(|more| !more.split(' ').any(|word| IDLE_OPTIONS.contains(&word)))
}

/// The programs that do the work of a command line, without its wrappers, `cd` or `echo`.
/// Each ends before its first word that expands, which may come out differently each time.
fn programs(required: &str) -> (Vec<String>, bool) {
    let mut action = Action::default();
    shell::read(required, Path::new("/"), &NoDisk, &mut action);
    let of_kind = |kind| {
        action
            .commands
            .iter()
            .filter(|command| command.kind == kind)
            .map(|command| {
                let is_fixed =
                    |word: &&str| !word.contains(['*', '?', '[']) && !word.contains(shell::UNKNOWN);
                command.line.split(' ').take_while(is_fixed).collect::<Vec<_>>().join(" ")
            })
            .filter(|line| !line.is_empty())
            .collect()
    };
    let programs: Vec<String> = of_kind(CommandKind::Program);
    if programs.is_empty() { (of_kind(CommandKind::Reader), true) } else { (programs, false) }
}

struct NoDisk;

impl Disk for NoDisk {
    fn folder_variable(&self, _: &str) -> Option<PathBuf> {
        None
    }

    fn exists(&self, _: &Path) -> bool {
        false
    }

    fn is_folder(&self, _: &Path) -> bool {
        false
    }

    fn names(&self, _: &Path, _: usize) -> Vec<String> {
        Vec::new()
    }

    fn within(&self, _: &Path) -> Box<dyn Iterator<Item = PathBuf>> {
        Box::new(std::iter::empty())
    }
}
