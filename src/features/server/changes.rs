//! The feed of a workspace: reading it, waiting for it, and adding to it.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Call, Handle, Query, valid};
use crate::core::knowledge::Id;
use crate::core::knowledge::suggestion::Proposal;
use crate::core::team::api::MAX_PAGE;
use crate::core::team::feed::{self, *};
use crate::core::team::{Done, names};

/// Below the idle timeout of common proxies.
const WAIT: Duration = Duration::from_secs(25);
const MAX_LABEL_CHARACTERS: usize = 300;
const MAX_TEXT_CHARACTERS: usize = 1_024;

impl Handle for ReadFeed {
    async fn handle(self, call: &Call) -> Result<Feed> {
        let (limit, bytes) =
            (i64::from(self.limit.unwrap_or(MAX_PAGE).clamp(1, MAX_PAGE)), BATCH_BYTES as i64);
        call.value(include_str!("../../../sql/server/feed.sql"), &[&call.id(0), &self.after, &limit, &bytes])
            .await
    }
}

impl Handle for Watch {
    async fn handle(self, call: &Call) -> Result<Stamped> {
        let (workspace, deadline) = (call.id(0), tokio::time::Instant::now() + WAIT);
        // Subscribed before the first look, so no change falls between the two.
        let mut wakes = call.server.wakes.subscribe(workspace);
        loop {
            let sql = "json_build_array(auth.generation(), team.standing($1))";
            let stamp = Id::of(&call.value::<Value>(sql, &[&workspace]).await?).to_string();
            if stamp != self.stamp
                || call.server.wakes.is_closed()
                || tokio::time::timeout_at(deadline, wakes.changed()).await.is_err()
            {
                return Ok(Stamped { stamp });
            }
        }
    }
}

impl Handle for Push {
    async fn handle(self, call: &Call) -> Result<Receipts> {
        let generation = self.generation.parse::<Uuid>().unwrap_or_default();
        // Checking a rule compiles its patterns.
        let (versions, suggestions) = valid(tokio::task::spawn_blocking(|| rows(self)).await?)?;
        let sql = "json_build_object(
            'versions', ARRAY(SELECT to_json(r) FROM team.push_versions($1, $2, $3::text::json) r (outcome, position)),
            'suggestions', ARRAY(SELECT json_build_object('outcome', r) FROM team.push_suggestions($1, $2, $4::text::json) r))";
        call.value(sql, &[&call.id(0), &generation, &versions, &suggestions]).await
    }
}

fn ensure_few(count: usize) -> Result<()> {
    ensure!(count <= MAX_PAGE as usize, "a request holds at most {MAX_PAGE} entries");
    Ok(())
}

/// The versions and the suggestions, checked, as the SQL functions take them.
fn rows(Push { versions, suggestions, .. }: Push) -> Result<(String, String)> {
    ensure_few(versions.len().max(suggestions.len()))?;
    let version = |mut version: SharedVersion| {
        [&version.item, &version.id]
            .into_iter()
            .chain(&version.parent)
            .try_for_each(|id| Id::parse(id.as_str()).map(drop))?;
        let content = version.content.take().context("it is missing").and_then(feed::checked);
        let content = content.with_context(|| format!("the content of {}", version.item))?;
        let mut row =
            json!(SharedVersion { author: names::label(&version.author, MAX_LABEL_CHARACTERS), ..version });
        row["content"] = serde_json::to_string(&content)?.into();
        Ok(row)
    };
    let suggestion = |SharedSuggestion { id, state, at, proposal, .. }| {
        let proposal: Proposal = proposal.context("a suggestion has no proposal")?;
        proposal
            .target
            .iter()
            .flat_map(|(item, version)| [item, version])
            .try_for_each(|id| Id::parse(id.as_str()).map(drop))?;
        let proposal = Proposal {
            content: feed::checked(proposal.content)?,
            author: names::label(&proposal.author, MAX_LABEL_CHARACTERS),
            reason: names::label(&proposal.reason, MAX_TEXT_CHARACTERS),
            ..proposal
        };
        Ok(
            json!({ "id": Id::parse(Id::as_str(&id))?, "state": state, "at": at, "proposal": serde_json::to_string(&proposal)? }),
        )
    };
    let text = |rows: Result<Value>| rows.map(|rows| rows.to_string());
    Ok((
        text(versions.into_iter().map(version).collect())?,
        text(suggestions.into_iter().map(suggestion).collect())?,
    ))
}

impl Query for Activity {
    const SQL: &str = "SELECT a.id, at, email, client, session, moment, item, form, path, note \
                       FROM team.activity a LEFT JOIN team.users u ON u.id = user_id WHERE workspace_id = $1 ORDER BY at DESC, a.id";
}

impl Handle for PushActivity {
    async fn handle(mut self, call: &Call) -> Result<Done> {
        valid(ensure_few(self.entries.len()))?;
        for Activity { id, client, session, moment, item, form, path, note, .. } in &mut self.entries {
            valid(Id::parse(id.as_str()))?;
            for text in
                [client, session, moment].into_iter().chain([item, form, path, note].into_iter().flatten())
            {
                *text = names::label(text, MAX_TEXT_CHARACTERS);
            }
        }
        call.perform(
            "team.push_activity($1, $2::text::json)",
            &[&call.id(0), &serde_json::to_string(&self.entries)?],
        )
        .await
    }
}
