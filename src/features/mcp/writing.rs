//! The tools that change items.

use anyhow::{Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Caller, Effect, view};
use crate::core::knowledge::{Content, Enforcement, Item, Kind, Priority, Scope, Version, record, secrets};
use crate::core::text::summary;
use crate::features::authoring::{Editor, Saved, Suggested};
use crate::features::project::Project;
use crate::features::relevance;

const MAX_REASON_CHARACTERS: usize = 1_000;

/// Record a lasting fact or decision that the code does not show. Never a credential.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WriteMemory {
    /// One line
    #[serde(alias = "name")]
    title: String,
    /// Markdown
    content: String,
    /// The narrowest folder, file or glob that it applies to, such as /src/api or **/*.sql. Default: /
    node_path: Option<String>,
    /// Several, instead of node_path
    node_paths: Option<Vec<String>>,
    /// The id of an item that this one replaces
    supersedes: Option<String>,
}

impl Call for WriteMemory {
    const NAME: &str = "pathrule_write_memory";
    const EFFECT: Effect = Effect::Adds;

    fn run(self, project: &Project, caller: &Caller) -> Result<String> {
        let draft = Draft {
            title: Some(self.title),
            content: Some(self.content),
            node_path: self.node_path,
            node_paths: self.node_paths,
            ..Draft::default()
        };
        draft.add(Kind::Memory, self.supersedes, project, caller)
    }
}

/// Record a constraint that agents must follow.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WriteRule {
    #[serde(alias = "title")]
    name: String,
    content: String,
    /// Folder, file or glob that it applies to. Default: /
    node_path: Option<String>,
    node_paths: Option<Vec<String>>,
    /// The id of an item that this one replaces
    supersedes: Option<String>,
    /// An agent must have seen a high rule before it writes. Default: medium
    priority: Option<Priority>,
    /// Strict makes the checks deny, and only a person can undo it; use it only when asked to
    enforcement: Option<Enforcement>,
    /// Each is {"forbid":REGEX} on added lines, {"protect":true}, {"forbid_command":REGEX} or {"require_run":COMMAND}
    #[schemars(schema_with = "checks_schema")]
    #[serde(default)]
    checks: Option<Vec<Value>>,
}

impl Call for WriteRule {
    const NAME: &str = "pathrule_write_rule";
    const EFFECT: Effect = Effect::Adds;

    fn run(self, project: &Project, caller: &Caller) -> Result<String> {
        let draft = Draft {
            title: Some(self.name),
            content: Some(self.content),
            node_path: self.node_path,
            node_paths: self.node_paths,
            priority: self.priority,
            enforcement: self.enforcement,
            checks: self.checks,
            ..Draft::default()
        };
        draft.add(Kind::Rule, self.supersedes, project, caller)
    }
}

/// Record a procedure, as steps.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WriteSkill {
    #[serde(alias = "title")]
    name: String,
    content: String,
    /// When to use it
    description: Option<String>,
    /// Folder, file or glob that it applies to. Default: /
    node_path: Option<String>,
    node_paths: Option<Vec<String>>,
    /// The id of an item that this one replaces
    supersedes: Option<String>,
}

impl Call for WriteSkill {
    const NAME: &str = "pathrule_write_skill";
    const EFFECT: Effect = Effect::Adds;

    fn run(self, project: &Project, caller: &Caller) -> Result<String> {
        let draft = Draft {
            title: Some(self.name),
            content: Some(self.content),
            node_path: self.node_path,
            node_paths: self.node_paths,
            description: self.description,
            ..Draft::default()
        };
        draft.add(Kind::Skill, self.supersedes, project, caller)
    }
}

/// Change an item. What you leave out stays. A change to a strict rule becomes a suggestion for a person.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Update {
    id: String,
    /// The version_id that you read; the change is refused if there is a newer one
    expected_version_id: Option<String>,
    #[serde(alias = "name")]
    title: Option<String>,
    /// The whole new text
    content: Option<String>,
    node_path: Option<String>,
    node_paths: Option<Vec<String>>,
    description: Option<String>,
    priority: Option<Priority>,
    enforcement: Option<Enforcement>,
    #[schemars(schema_with = "checks_schema")]
    #[serde(default)]
    checks: Option<Vec<Value>>,
    /// Why, for the person who reviews a suggestion
    reason: Option<String>,
}

impl Call for Update {
    const NAME: &str = "pathrule_update";
    const EFFECT: Effect = Effect::Changes;

    fn run(self, project: &Project, caller: &Caller) -> Result<String> {
        let Self {
            id,
            expected_version_id,
            title,
            content,
            node_path,
            node_paths,
            description,
            priority,
            enforcement,
            checks,
            reason,
        } = self;
        let draft =
            Draft { title, content, node_path, node_paths, description, priority, enforcement, checks };
        ensure!(draft != Draft::default(), "name something to change, such as `content`");
        let (item, author, reason) = (project.find(&id, None)?, caller.author(), checked_reason(reason)?);
        let saved = Editor { project, author: &author, reason: &reason }.edit(&item, |latest| {
            ensure_current(&item, latest, expected_version_id.as_deref())?;
            draft.apply(latest.content.clone(), project)
        });
        outcome(project, caller, saved, "updated")
    }
}

/// Delete an item; a person can restore it for 30 days. For a strict rule this becomes a suggestion.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Delete {
    id: String,
    expected_version_id: Option<String>,
    reason: Option<String>,
}

impl Call for Delete {
    const NAME: &str = "pathrule_delete";
    const EFFECT: Effect = Effect::Changes;

    fn run(self, project: &Project, caller: &Caller) -> Result<String> {
        let (item, author, reason) =
            (project.find(&self.id, None)?, caller.author(), checked_reason(self.reason)?);
        let editor = Editor { project, author: &author, reason: &reason };
        let saved =
            editor.delete(&item, |latest| ensure_current(&item, latest, self.expected_version_id.as_deref()));
        outcome(project, caller, saved, "deleted")
    }
}

fn checks_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    let text = json!({ "type": "string" });
    let checks = json!({ "forbid": text, "protect": { "type": "boolean" }, "forbid_command": text, "require_run": text });
    schemars::json_schema!({ "type": "array", "items": { "type": "object", "properties": checks } })
}

/// The fields that a call sets.
#[derive(Default, PartialEq)]
struct Draft {
    title: Option<String>,
    content: Option<String>,
    node_path: Option<String>,
    node_paths: Option<Vec<String>>,
    description: Option<String>,
    priority: Option<Priority>,
    enforcement: Option<Enforcement>,
    checks: Option<Vec<Value>>,
}

impl Draft {
    fn add(
        self,
        kind: Kind,
        supersedes: Option<String>,
        project: &Project,
        caller: &Caller,
    ) -> Result<String> {
        let start = match supersedes.filter(|id| !id.is_empty()) {
            Some(_) if !caller.can_read => {
                bail!("to supersede an item, this client must also be allowed to read")
            }
            Some(typed) => project.find(&typed, None).map(|old| old.content().successor(&old.id, kind))?,
            None => Content::new(kind, "", ""),
        };
        let content = self.apply(start, project)?;
        outcome(project, caller, Editor::new(project, &caller.author()).add(content), "created")
    }

    fn apply(self, old: Content, project: &Project) -> Result<Content> {
        ensure!(self.priority.is_none() || old.kind == Kind::Rule, "only a rule has a priority");
        ensure!(self.description.is_none() || old.kind == Kind::Skill, "only a skill has a description");
        let node_path = self.node_path.filter(|path| !path.trim().is_empty());
        let paths = (node_path.is_some() || self.node_paths.is_some()).then(|| {
            node_path
                .iter()
                .chain(self.node_paths.iter().flatten())
                .map(|typed| project.place.scope_within(typed))
                .collect()
        });
        let checks = self
            .checks
            .map(|checks| checks.into_iter().map(record::parse_checks).collect::<Result<Vec<_>>>());
        Ok(Content {
            title: self.title.unwrap_or(old.title),
            body: self.content.unwrap_or(old.body),
            scopes: paths.unwrap_or(Ok(old.scopes))?,
            description: self.description.or(old.description),
            priority: self.priority.or(old.priority),
            enforcement: self.enforcement.or(old.enforcement),
            checks: checks.transpose()?.map_or(old.checks, |checks| checks.concat()),
            ..old
        })
    }
}

fn checked_reason(reason: Option<String>) -> Result<String> {
    let reason = reason.unwrap_or_default();
    secrets::ensure_none("the reason", &reason)?;
    Ok(summary(&reason, MAX_REASON_CHARACTERS))
}

fn ensure_current(item: &Item, latest: &Version, expected: Option<&str>) -> Result<()> {
    if expected
        .map(str::trim)
        .is_none_or(|expected| [latest.id.as_str(), latest.id.short(), ""].contains(&expected))
    {
        return Ok(());
    }
    let current = view::heading(&Item { head: latest.clone(), ..item.clone() });
    bail!(
        "the item has changed since that version, by {}, so nothing was saved. Apply your change to the current \
         text below, and call again with its version_id.\n{}",
        latest.author,
        view::joined(current, view::body(&latest.content.body, 0))
    )
}

fn outcome(project: &Project, caller: &Caller, saved: Result<Saved>, done: &str) -> Result<String> {
    let Saved { item, changed } = match saved {
        Ok(saved) => saved,
        Err(error) => {
            let suggested: Suggested = error.downcast()?;
            let result = json!({ "result": "suggested", "suggestion_id": suggested.id, "note": suggested.to_string() });
            return Ok(result.to_string());
        }
    };
    let mut result =
        view::joined(json!({ "result": if changed { done } else { "unchanged" } }), view::heading(&item));
    if done == "deleted" || !caller.can_read {
        return Ok(result.to_string());
    }
    let is_missing = |scope: &&Scope| {
        !scope.as_str().contains(['*', '?', '{'])
            && project.place.path(scope.as_str()).is_ok_and(|path| project.place.lacks(&path))
    };
    if let Some(scope) = item.content().scopes.iter().find(is_missing) {
        result["warning"] = format!("{scope} does not exist yet; if that is a slip, update the item").into();
    }
    let similar =
        project.store.reading(|| relevance::near_duplicates(&project.store, &project.place, &item))?;
    if !similar.is_empty() {
        result["near_duplicates"] = similar.iter().map(view::heading).collect();
        result["note"] = "It is saved, but nearly duplicates these. If they say the same, keep one: update it, and delete the other.".into();
    }
    Ok(result.to_string())
}
