//! The review queue. A decision runs the same code as `pathrule accept`, on a replica of just the items
//! that the suggestion touches.

use anyhow::Result;
use jiff::Timestamp;

use super::upstream::until_current;
use super::{Call, Handle, Query};
use crate::core::knowledge::Id;
use crate::core::knowledge::suggestion::Proposal;
use crate::core::team::account::WhoAmI;
use crate::core::team::feed::{Feed, Push, PushActivity, ReadFeed, Receipts};
use crate::core::team::oversight::{Decide, Waiting};
use crate::core::team::{Done, Refusal};
use crate::features::project::Project;
use crate::features::suggestions::{self, Clash};
use crate::features::team::replica::{Replica, Upstream};
use crate::store::{Author, Link, Store};

/// `count_waiting` stops here.
pub const MANY: u32 = 100;

impl Query for Waiting {
    // The JSON operators refuse a NUL anywhere in their input.
    const SQL: &str = r"
        SELECT w.id AS workspace_id, w.name AS workspace, s.id, at, sender, proposal::json,
          (SELECT content::json FROM team.versions v WHERE (v.workspace_id, v.item_id) = (w.id, s.item_id)
            AND v.id = replace(proposal, '\u0000', '\u0001')::json #>> '{target,1}') AS base,
          (SELECT content::json FROM team.items i JOIN team.versions v ON (v.workspace_id, v.item_id, v.id) = (w.id, i.id, head)
            WHERE (i.workspace_id, i.id) = (w.id, s.item_id)
            AND head <> replace(proposal, '\u0000', '\u0001')::json #>> '{target,1}') AS latest,
          (SELECT title FROM team.items i WHERE i.workspace_id = w.id
            AND i.id = replace(proposal, '\u0000', '\u0001')::json #>> '{content,supersedes}') AS supersedes
        FROM team.workspaces w, LATERAL (SELECT * FROM team.suggestions WHERE workspace_id = w.id AND state = 'open'
          AND proposal IS NOT NULL ORDER BY at, id LIMIT $2::bigint + $3::bigint) s
        WHERE org_id = $1 ORDER BY at, s.id";
    const MAX_PAGE: u32 = 20;
}

pub async fn count_waiting(call: &Call, org: &str) -> Result<u32> {
    let sql = "(SELECT count(*) FROM (SELECT FROM team.workspaces w JOIN team.suggestions ON workspace_id = w.id \
               WHERE org_id = $1::text::uuid AND state = 'open' AND proposal IS NOT NULL LIMIT $2) open)";
    call.value(sql, &[&org, &i64::from(MANY)]).await
}

struct Excerpt<'a> {
    call: &'a Call,
    proposal: &'a Proposal,
}

impl Upstream for Excerpt<'_> {
    fn read(&self, _: &str, _: ReadFeed) -> Result<Feed> {
        let (call, suggestion) = (self.call, &self.call.ids[1]);
        let added = Id::of(suggestion);
        let (item, base) =
            self.proposal.target.as_ref().map_or((&added, None), |(item, base)| (item, Some(base.as_str())));
        let items: Vec<&str> =
            [item].into_iter().chain(&self.proposal.content.supersedes).map(Id::as_str).collect();
        call.wait_for(call.value(
            include_str!("../../../sql/server/excerpt.sql"),
            &[&call.id(0), suggestion, &items, &base],
        ))
    }

    fn push(&self, workspace: &str, changes: Push) -> Result<Receipts> {
        self.call.push(workspace, changes)
    }

    fn push_activity(&self, workspace: &str, entries: PushActivity) -> Result<()> {
        self.call.push_activity(workspace, entries)
    }
}

impl Handle for Decide {
    async fn handle(self, call: &Call) -> Result<Done> {
        WhoAmI {}.handle(call).await?;
        let sql = "(SELECT proposal::json FROM team.suggestions WHERE workspace_id = $1 AND id = $2 AND state = 'open')";
        let proposal: Option<Proposal> = call.value(sql, &[&call.id(0), &call.ids[1]]).await?;
        let proposal = proposal.ok_or_else(|| {
            Refusal::of("not_found", "there is no such suggestion, or it is decided already")
        })?;
        let call = call.clone();
        let decided = tokio::task::spawn_blocking(move || {
            until_current(|| decide(&Excerpt { call: &call, proposal: &proposal }, &self))
        });
        decided.await?.map(|()| Done {}).map_err(|error| match error.downcast_ref() {
            Some(Clash(what)) => Refusal::of("conflict", what),
            None if error.is::<Refusal>() => error,
            None => Refusal::of("forbidden", error),
        })
    }
}

fn decide(excerpt: &Excerpt, Decide { accepts, force }: &Decide) -> Result<()> {
    let (project, ids) = (Project::without_disk(Store::in_memory()?)?, &excerpt.call.ids);
    let link = Link { id: ids[0].clone(), ..Link::default() };
    let mut replica = Replica::new(&project.store, project.workspace().num, excerpt, link);
    let author =
        Author { name: "console".to_owned(), now: Timestamp::now(), is_agent: false, allows_secrets: false };
    replica.pull(false)?;
    replica.write_through(|| match accepts {
        true => suggestions::accept(&project, &author, &ids[1], *force).map(drop),
        false => suggestions::dismiss(&project, &author, &ids[1]).map(drop),
    })
}
