//! Which files are instruction files, and where each one's author meant it to apply.

use super::globs;
use crate::core::knowledge::front_matter::FrontMatter;
use crate::core::knowledge::{Scope, WorkspacePath};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `AGENTS.md`, `CLAUDE.md` and `GEMINI.md`, which may include other files.
    Agents,
    /// A client's one file for a whole project, such as `.cursorrules`.
    Single,
    Claude,
    Cline,
    Cursor,
    Copilot,
    Windsurf,
    Skill,
    /// Any other Markdown file that the user names.
    Other,
}

/// The folders of rule files, and the endings of the files in them.
const FOLDERS: [(&str, &[&str], Format); 6] = [
    ("/.claude/rules/", &[".md"], Format::Claude),
    ("/.clinerules/", &[".md", ".txt"], Format::Cline),
    ("/.cursor/rules/", &[".mdc", ".md"], Format::Cursor),
    ("/.cursor/", &[".mdc"], Format::Cursor),
    ("/.github/instructions/", &[".instructions.md"], Format::Copilot),
    ("/.windsurf/rules/", &[".md"], Format::Windsurf),
];
const SINGLE_FILES: [&str; 4] =
    ["/.cursorrules", "/.windsurfrules", "/.clinerules", "/.github/copilot-instructions.md"];
const AGENTS_FILES: [&str; 5] =
    ["AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md"];
/// What is in these is about the folder above.
const SETTINGS_FOLDERS: [&str; 4] = ["/.claude", "/.gemini", "/.agents", "/.codex"];

pub struct Role {
    pub format: Format,
    /// The folder that the file is about, and that its globs start from.
    pub base: WorkspacePath,
}

/// Where a file applies.
pub struct Reach {
    pub scopes: Vec<Scope>,
    /// Whether its own client loads it without waiting for a path to be touched.
    pub is_unconditional: bool,
    pub warnings: Vec<String>,
}

impl Reach {
    pub fn is_everywhere(&self) -> bool {
        self.scopes == [Scope::everything()]
    }
}

impl Role {
    /// `None` unless a client would look for a file at this path.
    pub fn of(path: &WorkspacePath) -> Option<Self> {
        let (path, lower) = (path.as_str(), path.as_str().to_ascii_lowercase());
        let (folder, name) = path.rsplit_once('/')?;
        let role = |format, base: &str| Some(Self { format, base: WorkspacePath::root().join(base)? });
        if name == "SKILL.md" || (name.eq_ignore_ascii_case("SKILL.md") && lower.contains("/skills/")) {
            return role(Format::Skill, folder.find("/.").map_or("", |at| &folder[..at]));
        }
        if let Some(rest) = SINGLE_FILES.iter().find_map(|file| lower.strip_suffix(file)) {
            return role(Format::Single, &path[..rest.len()]);
        }
        for (marker, endings, format) in FOLDERS {
            if let Some(at) = lower.rfind(marker).filter(|_| endings.iter().any(|end| lower.ends_with(end))) {
                let is_workflow = format == Format::Cline && lower[at..].contains("/workflows/");
                return role(if is_workflow { Format::Skill } else { format }, &path[..at]);
            }
        }
        let base = SETTINGS_FOLDERS.iter().find_map(|own| folder.strip_suffix(own)).unwrap_or(folder);
        // `docs/agents.md` is usually a page about agents.
        let is_meant = |known: &&str| {
            name.eq_ignore_ascii_case(known) && (base.is_empty() || name.starts_with(char::is_uppercase))
        };
        AGENTS_FILES.iter().any(is_meant).then(|| role(Format::Agents, base))?
    }

    /// For a file that the user named, wherever it is.
    pub fn of_named(path: &WorkspacePath) -> Self {
        Self::of(path).unwrap_or_else(|| {
            let format = if path.as_str().ends_with(".mdc") { Format::Cursor } else { Format::Other };
            Self { format, base: WorkspacePath::root() }
        })
    }

    pub fn reach(&self, front: &FrontMatter) -> Reach {
        // Files are copied between clients with their keys, so each format takes all of them.
        let keys: &[&str] = match self.format {
            Format::Claude | Format::Cline | Format::Skill => &["paths", "globs", "applyto"],
            Format::Copilot | Format::Single => &["applyto", "globs", "paths"],
            Format::Agents => &[],
            _ => &["globs", "applyto", "paths"],
        };
        let patterns =
            keys.iter().map(|key| front.list(key)).find(|list| !list.is_empty()).unwrap_or_default();
        let trigger = front.text("trigger").unwrap_or_default().to_lowercase().replace('-', "_");
        let is_unconditional = match self.format {
            Format::Agents => true,
            Format::Skill => false,
            Format::Claude | Format::Single => patterns.is_empty(),
            Format::Cline => patterns.is_empty() && !front.has("paths"),
            Format::Windsurf if trigger.is_empty() => patterns.is_empty() || front.is_true("alwaysapply"),
            _ => front.is_true("alwaysapply") || trigger == "always_on",
        };
        let is_nested_skill =
            self.format == Format::Skill && patterns.is_empty() && self.base != WorkspacePath::root();
        let mut reach = Reach { scopes: Vec::new(), is_unconditional, warnings: Vec::new() };
        if is_unconditional || is_nested_skill {
            reach.scopes.extend(Scope::parse(self.base.as_str(), &self.base));
        } else if !matches!(trigger.as_str(), "manual" | "model_decision") {
            let names_match_anywhere = !matches!(self.format, Format::Claude | Format::Cline);
            (reach.scopes, reach.warnings) = globs::scopes(&patterns, &self.base, names_match_anywhere);
        }
        reach
    }
}
