//! What the guard decides, and how the objections of rules become its text.

use crate::core::guard::debts::Debt;
use crate::core::guard::wording::{self, SHOWN_BODY_CHARACTERS, SHOWN_OFFENCES, SHOWN_RULES};
use crate::core::knowledge::{Item, VersionNum, WorkspaceNum};
use crate::core::text::summary;
use crate::store::activity::Reason;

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
pub(super) struct Objection {
    pub item: Item,
    pub workspace: WorkspaceNum,
    pub reason: Reason,
    pub lines: Vec<String>,
    pub advice: Vec<&'static str>,
}

pub(super) fn add(objections: &mut Vec<Objection>, new: Objection) {
    let Some(known) = objections.iter_mut().find(|known| known.item.num == new.item.num) else {
        return objections.push(new);
    };
    known.lines.extend(new.lines.into_iter().filter(|line| !known.lines.contains(line)).collect::<Vec<_>>());
    known
        .advice
        .extend(new.advice.into_iter().filter(|advice| !known.advice.contains(advice)).collect::<Vec<_>>());
}

pub(super) fn cite(opening: &str, objections: Vec<Objection>) -> Verdict {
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
