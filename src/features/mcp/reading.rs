//! The tools that look things up.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::view::{self, MAX_PAGE};
use super::{Call, Caller, Effect};
use crate::core::knowledge::{Kind, WorkspacePath};
use crate::core::text::summary;
use crate::features::project::Project;
use crate::features::{delivery, relevance};
use crate::store::Page;

const EXCERPT_CHARACTERS: usize = 240;
/// Results this far down match by chance.
const MAX_RESULTS: usize = 1_000;

/// Get the rules, memories and skills that apply to a task and to a path.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetContext {
    /// What the user wants, in their words
    user_intent: Option<String>,
    /// The file or folder that you will work on. Default: cwd
    node_path: Option<String>,
}

impl Call for GetContext {
    const NAME: &str = "pathrule_get_context";
    const EFFECT: Effect = Effect::Reads;

    fn run(self, project: &Project, caller: &Caller) -> Result<String> {
        let path = path(project, self.node_path.as_deref())?.unwrap_or_else(|| project.place.here().clone());
        let intent = self.user_intent.unwrap_or_default();
        let text =
            delivery::on_request(project, (caller.client, caller.session), &intent, &path, caller.now)?;
        Ok(if text.is_empty() {
            "Pathrule has nothing for this. `pathrule_search` looks more widely.".to_owned()
        } else {
            text
        })
    }
}

/// Find items anywhere in the workspace, best first.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// Plain words
    #[serde(alias = "user_intent")]
    query: String,
    kind: Option<Kind>,
    #[schemars(range(min = 1, max = MAX_PAGE))]
    limit: Option<u32>,
    /// The last page's next_cursor
    cursor: Option<String>,
}

impl Call for Search {
    const NAME: &str = "pathrule_search";
    const EFFECT: Effect = Effect::Reads;

    fn run(self, project: &Project, _: &Caller) -> Result<String> {
        ensure!(
            !self.query.trim().is_empty(),
            "`query` is empty; give words to look for, or use `pathrule_list`"
        );
        let (store, start) =
            (&project.store, view::cursor::<usize>(self.cursor.as_deref())?.min(MAX_RESULTS));
        let end = MAX_RESULTS.min(start + view::page_size(self.limit, 10)?);
        let found = store
            .reading(|| relevance::search(project, &project.seeker(), &self.query, self.kind, end + 1))?;
        let items = found.iter().take(end).skip(start).map(|found| {
            let excerpt = summary(&found.item.content().body, EXCERPT_CHARACTERS);
            view::joined(view::heading(&found.item), json!({ "excerpt": excerpt }))
        });
        view::page(items.collect(), (found.len() > end && end < MAX_RESULTS).then_some(end))
    }
}

/// List items, without their content.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    kind: Option<Kind>,
    /// Only those attached at or below this path
    node_path: Option<String>,
    #[schemars(range(min = 1, max = MAX_PAGE))]
    limit: Option<u32>,
    /// The last page's next_cursor
    cursor: Option<String>,
}

impl Call for List {
    const NAME: &str = "pathrule_list";
    const EFFECT: Effect = Effect::Reads;

    fn run(self, project: &Project, _: &Caller) -> Result<String> {
        let (store, workspace) = (&project.store, project.workspace().num);
        let (after, size) = (view::cursor(self.cursor.as_deref())?, view::page_size(self.limit, 50)?);
        let under = path(project, self.node_path.as_deref())?.filter(|path| *path != WorkspacePath::root());
        let Page { items, next } = store.reading(|| match &under {
            Some(path) => store.page_under(workspace, path, self.kind, &after, size),
            None => store.page(workspace, self.kind, &after, size),
        })?;
        view::page(items.iter().map(view::heading).collect(), next)
    }
}

/// Read one item in full, with its version_id.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    id: String,
    /// The last part's next_offset, for a long item
    offset: Option<u32>,
}

impl Call for Read {
    const NAME: &str = "pathrule_read";
    const EFFECT: Effect = Effect::Reads;

    fn run(self, project: &Project, _: &Caller) -> Result<String> {
        let item = project.find(&self.id, None)?;
        let heading = view::joined(
            view::heading(&item),
            json!({ "author": item.head.author, "updated_at": item.head.at }),
        );
        Ok(view::joined(heading, view::body(&item.content().body, self.offset.unwrap_or(0) as usize))
            .to_string())
    }
}

pub(super) fn path(project: &Project, typed: Option<&str>) -> Result<Option<WorkspacePath>> {
    let Some(typed) = typed.filter(|typed| !typed.trim().is_empty()) else { return Ok(None) };
    project.place.scope_within(typed)?;
    project.place.path(typed).map(Some)
}
