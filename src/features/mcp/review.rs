//! The tools around the items: the trail, suggestions, and attaching a workspace.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::view::{self, MAX_PAGE};
use super::{Call, Caller, Effect, reading};
use crate::core::knowledge::suggestion::Suggestion;
use crate::core::text::summary;
use crate::features::project::Project;
use crate::features::{suggestions, trail};
use crate::store::activity::Note;

const EXCERPT_CHARACTERS: usize = 600;

/// Note finished work in the team's activity trail. No code, prompts or credentials.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LogActivity {
    /// A sentence or two
    #[serde(alias = "task_summary", alias = "content")]
    summary: String,
    /// The files or folders that you changed
    #[serde(alias = "files_touched")]
    node_paths: Option<Vec<String>>,
    #[schemars(skip)]
    node_path: Option<String>,
}

impl Call for LogActivity {
    const NAME: &str = "pathrule_log_activity";
    const EFFECT: Effect = Effect::Appends;

    fn run(self, project: &Project, caller: &Caller) -> Result<String> {
        let typed = self.node_path.iter().chain(self.node_paths.iter().flatten());
        let paths = typed.filter_map(|typed| reading::path(project, Some(typed)).transpose());
        let paths = paths.map(|path| Ok(path?.to_string())).collect::<Result<_>>()?;
        let note = Note { summary: summary(&self.summary, usize::MAX), paths };
        trail::log(project, (caller.client, caller.session), note, caller.now)?;
        Ok(json!({ "result": "logged" }).to_string())
    }
}

/// Attach the repository at cwd, if another tool says that it is not attached. Changes no file in it.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Setup {}

impl Call for Setup {
    const NAME: &str = "pathrule_setup";
    const EFFECT: Effect = Effect::Attaches;

    fn run(self, project: &Project, _: &Caller) -> Result<String> {
        let workspace = project.workspace();
        let mut result =
            json!({ "result": "attached", "root": workspace.root, "items": workspace.corpus.items });
        if let Some(link) = project.store.link(workspace.num)? {
            result["workspace"] = link.name.into();
        }
        if workspace.corpus.items == 0 {
            result["note"] =
                "The user can bring in AGENTS.md and similar files with `pathrule import`.".into();
        }
        Ok(result.to_string())
    }
}

/// List the suggested changes that wait for a person.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListSuggestions {
    #[schemars(range(min = 1, max = MAX_PAGE))]
    limit: Option<u32>,
    /// The last page's next_cursor
    cursor: Option<String>,
}

impl Call for ListSuggestions {
    const NAME: &str = "pathrule_list_suggestions";
    const EFFECT: Effect = Effect::Reads;

    fn run(self, project: &Project, _: &Caller) -> Result<String> {
        let (after, size) = (view::cursor(self.cursor.as_deref())?, view::page_size(self.limit, 20)?);
        let found = project.store.suggestions(project.workspace().num, false, after, size as u32 + 1)?;
        let items = found.iter().take(size).map(|Suggestion { id, proposal, .. }| {
            let excerpt = json!({ "excerpt": summary(&proposal.content.body, EXCERPT_CHARACTERS) });
            let entry = json!({
                "id": id,
                "change": proposal.has_patch().then(|| proposal.verb()),
                "item_id": proposal.target.as_ref().map(|(item, _)| item),
                "author": proposal.author,
                "reason": proposal.reason,
                "proposed": proposal.has_patch().then(|| view::joined(view::fields(&proposal.content), excerpt)),
            });
            let finding = proposal.finding.iter().map(|finding| json!({ "detector": finding.detector, "evidence": finding.evidence }));
            finding.fold(entry, view::joined)
        });
        view::page(items.collect(), (found.len() > size).then(|| found[size - 1].num))
    }
}

/// Withdraw a suggestion of yours. Only a person can accept one, with `pathrule accept ID`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResolveSuggestion {
    #[serde(alias = "suggestion_id")]
    id: String,
    action: Resolution,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Resolution {
    Dismiss,
    Accept,
}

impl Call for ResolveSuggestion {
    const NAME: &str = "pathrule_resolve_suggestion";
    const EFFECT: Effect = Effect::Changes;

    fn run(self, project: &Project, caller: &Caller) -> Result<String> {
        let id = match self.action {
            Resolution::Accept => suggestions::accept(project, &caller.author(), &self.id, false)?.item.id,
            Resolution::Dismiss => suggestions::dismiss(project, &caller.author(), &self.id)?.id,
        };
        Ok(json!({ "result": "resolved", "id": id }).to_string())
    }
}
