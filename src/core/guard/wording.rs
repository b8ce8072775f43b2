//! What an agent reads when a check objects: the rule, the offending text, and what to do.

use super::Offence;
use crate::core::action::Access;
use crate::core::knowledge::{Check, Content, Id};
use crate::core::text::{count, summary};

/// With these, the text for one call stays under half of a reply.
pub const SHOWN_RULES: usize = 3;
pub const SHOWN_OFFENCES: usize = 3;
pub const SHOWN_BODY_CHARACTERS: usize = 500;
const SHOWN_CHARACTERS: usize = 120;

pub fn opening(is_denied: bool, rules: usize) -> String {
    match is_denied {
        true => format!(
            "Pathrule denied this call, because it breaks {}. Nothing was changed.\n",
            count(rules, "strict rule")
        ),
        false => format!(
            "Pathrule warns that this call goes against {}. It was not stopped.\n",
            count(rules, "advisory rule")
        ),
    }
}

pub fn rule(id: &Id, content: &Content) -> String {
    let kind = if content.is_strict() { "strict rule" } else { "advisory rule" };
    format!("\n## {}\n({kind} {id})\n{}\n", content.title, summary(&content.body, SHOWN_BODY_CHARACTERS))
}

/// What is wrong, in words that suit an agent and a person alike.
pub fn offence(check: &Check, access: Option<&Access>, found: Option<&Offence>) -> String {
    let text = found.map_or("", |found| &found.text);
    match check {
        Check::Forbid(pattern) => format!(
            "adds `{text}`, which matches the forbidden pattern `{}`",
            summary(pattern, SHOWN_CHARACTERS)
        ),
        Check::ForbidCommand(pattern) => format!(
            "runs `{text}`, which matches the forbidden command `{}`",
            summary(pattern, SHOWN_CHARACTERS)
        ),
        Check::Protect(_) if access == Some(&Access::Remove) => {
            "removes, moves or reverts what is protected".to_owned()
        }
        Check::Protect(_) => "changes what is protected".to_owned(),
        Check::RequireRun(command) => {
            format!("changed, and `{}` has not run since", summary(command, 4 * SHOWN_CHARACTERS))
        }
    }
}

pub fn advice(check: &Check, access: Option<&Access>) -> &'static str {
    match (check, access) {
        (Check::Forbid(_), Some(Access::Overwrite(_))) => {
            "Make the change without that text. A whole-file write counts as all new: if the file already has the line, \
             use an edit, which leaves old lines alone."
        }
        (Check::Forbid(_), _) => "Make the change without that text.",
        (Check::Protect(_), _) => {
            "Leave those files as they are. If the task needs them changed, ask the user to do it."
        }
        (Check::ForbidCommand(_), _) => {
            "Do not run it in any other form either. If the task needs it, ask the user to run it."
        }
        (Check::RequireRun(_), _) => {
            "Run it, mend what it reports, and then go on. If it cannot run here, tell the user."
        }
    }
}

pub fn unfinished() -> &'static str {
    "Pathrule: a strict rule requires a command to run before you finish.\n"
}

pub fn tampering(what: &str) -> String {
    format!(
        "Pathrule denied this call, because it {what}, and an agent may not loosen the strict rules that it works under. \
         Nothing was changed. If this is needed, tell the user why, and ask them to do it in their own terminal.\n"
    )
}
