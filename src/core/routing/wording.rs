//! The words that an agent reads.

use std::fmt::Write;

use super::route::Heading;
use crate::core::knowledge::{Check, Content, Id, Kind, Priority, Scope};
use crate::core::text::summary;

const SHOWN_SCOPES: usize = 6;
const SHOWN_CHECKS: usize = 6;
const SHOWN_PATHS: usize = 3;

/// How the agent can look things up.
#[derive(Clone, Copy)]
pub enum Lookup<'a> {
    /// With this command.
    Shell(&'a str),
    Tools,
}

impl Lookup<'_> {
    fn search(self) -> String {
        self.either("search WORDS", "pathrule_search")
    }

    fn explain(self) -> String {
        self.either("explain PATH", "pathrule_list")
    }

    fn show(self, id: &str) -> String {
        self.either(&format!("show {id}"), "pathrule_read")
    }

    fn either(self, arguments: &str, tool: &str) -> String {
        match self {
            Self::Shell(program) => format!("`{program} {arguments}`"),
            Self::Tools => format!("`{tool}`"),
        }
    }
}

pub fn introduction(lookup: Lookup) -> String {
    format!(
        "Pathrule holds this project's rules, memories (facts) and skills (procedures), attached to paths. \
         Those that apply arrive by themselves as you work. Follow the rules.\n\
         To look something up: {}, {}, {}.\n",
        lookup.search(),
        lookup.explain(),
        lookup.show("ID")
    )
}

pub fn for_prompt() -> String {
    "Pathrule: project knowledge that may bear on this request.\n".to_owned()
}

pub fn for_paths(paths: &[&str]) -> String {
    format!("Pathrule: project knowledge for {}.\n", some_of(paths, SHOWN_PATHS))
}

pub fn for_held_write(paths: &[&str]) -> String {
    format!(
        "Pathrule held this call once, because you had not seen the high-priority rules for {}. \
         Nothing was changed. Read them all, adjust the change if it breaks one, and make the call again.\n",
        some_of(paths, SHOWN_PATHS)
    )
}

/// Empty if no path is missing.
pub fn missing(paths: &[&str]) -> String {
    let verb = if paths.len() == 1 { "does" } else { "do" };
    if paths.is_empty() {
        String::new()
    } else {
        format!("[Possibly stale: {} {verb} not exist in this checkout.]\n", some_of(paths, SHOWN_PATHS))
    }
}

pub fn whole(id: &Id, content: &Content, caveat: &str) -> String {
    let description = content.description.as_ref().map_or(String::new(), |text| format!("{text}\n\n"));
    let checks: String =
        content.checks.iter().take(SHOWN_CHECKS).map(|check| summary(&checked(check), 200) + "\n").collect();
    format!("{}{caveat}{description}{}\n{checks}", head(id, content), content.body.trim_end())
}

fn checked(check: &Check) -> String {
    match check {
        Check::Forbid(pattern) => format!("Checked: add no text that matches `{pattern}`."),
        Check::Protect(_) => "Checked: change nothing under its paths.".to_owned(),
        Check::ForbidCommand(pattern) => format!("Checked: run no command that matches `{pattern}`."),
        Check::RequireRun(command) => {
            format!("Checked: after a change, run `{command}` before you commit or finish.")
        }
    }
}

pub fn description(id: &Id, content: &Content, caveat: &str, lookup: Lookup) -> String {
    format!(
        "{}{caveat}{}\nFor the steps: {}\n",
        head(id, content),
        content.purpose(),
        lookup.show(id.as_str())
    )
}

pub fn excerpt_end(id: &Id, lookup: Lookup) -> String {
    format!("\n[Excerpt. For the rest: {}]\n", lookup.show(id.as_str()))
}

pub fn names_start(lookup: Lookup) -> String {
    format!("\nAlso relevant, by title only. To read one: {}\n", lookup.show("ID"))
}

pub fn name(heading: &Heading) -> String {
    format!("- {} ({} {})\n", heading.title, heading.standing.kind, heading.id)
}

pub fn more_unnamed(lookup: Lookup) -> String {
    format!("More apply than fit here. To list them: {}\n", lookup.explain())
}

fn head(id: &Id, content: &Content) -> String {
    let mut head = format!("\n## {}\n(", content.title);
    if content.is_strict() {
        head.push_str("strict ");
    }
    if let Some(priority @ (Priority::High | Priority::Low)) = content.priority {
        let _ = write!(head, "{priority}-priority ");
    }
    let _ = write!(head, "{} {id}", content.kind);
    let scopes: Vec<&str> = content.scopes.iter().map(Scope::as_str).collect();
    if !scopes.is_empty() {
        let _ = write!(head, ", for {}", some_of(&scopes, SHOWN_SCOPES));
    }
    if let Some(old) = &content.supersedes {
        let _ = write!(head, "; replaces {old}");
    }
    // A skill's steps name files beside it.
    if let Some(file) =
        content.origin.iter().flat_map(|origin| &origin.files).next().filter(|_| content.kind == Kind::Skill)
    {
        let _ = write!(head, "; from {}", summary(&file.path, 200));
    }
    if content.personal {
        head.push_str("; personal, so the team's rules win where they differ");
    }
    head + ")\n"
}

fn some_of(paths: &[&str], limit: usize) -> String {
    let shown: Vec<String> = paths.iter().take(limit).map(|path| summary(path, 100)).collect();
    match paths.len().saturating_sub(limit) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
