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
use crate::core::team::{Done, Refusal, Role, names};

/// Below the idle timeout of common proxies.
const WAIT: Duration = Duration::from_secs(25);
const MAX_LABEL_CHARACTERS: usize = 300;
const MAX_TEXT_CHARACTERS: usize = 1_024;

/// A row of a Postgres index holds about 2,700.
const MAX_INDEXED_BYTES: usize = 2_000;

static CHECKERS: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(4);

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
        // Checking a rule compiles its patterns, which is not done for someone who could store nothing.
        let standing: Option<Standing> = call.value("team.standing($1)", &[&call.id(0)]).await?;
        match standing.map(|standing| standing.role) {
            None => {
                return Err(Refusal::of(
                    "not_found",
                    "there is no such workspace, or you have no access to it",
                ));
            }
            Some(Role::Viewer) => {
                let refused = |count| {
                    (0..count).map(|_| Receipt { outcome: Outcome::Forbidden, position: None }).collect()
                };
                return Ok(Receipts {
                    versions: refused(self.versions.len()),
                    suggestions: refused(self.suggestions.len()),
                });
            }
            Some(_) => {}
        }
        let turn = CHECKERS.acquire().await?;
        let (versions, suggestions) =
            valid(tokio::task::spawn_blocking(move || (rows(self), turn).0).await?)?;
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
        // One that is not valid goes on without content, so that it alone is refused.
        let content = version.content.take().and_then(|content| feed::checked(content).ok());
        let mut row =
            json!(SharedVersion { author: names::label(&version.author, MAX_LABEL_CHARACTERS), ..version });
        row["content"] = content.as_ref().map(serde_json::to_string).transpose()?.into();
        Ok(row)
    };
    let suggestion = |SharedSuggestion { id, state, at, proposal, .. }| {
        let proposal: Proposal = proposal.context("a suggestion has no proposal")?;
        proposal
            .target
            .iter()
            .flat_map(|(item, version)| [item, version])
            .try_for_each(|id| Id::parse(id.as_str()).map(drop))?;
        let (author, reason) = (
            names::label(&proposal.author, MAX_LABEL_CHARACTERS),
            names::label(&proposal.reason, MAX_TEXT_CHARACTERS),
        );
        let proposal = feed::checked(proposal.content.clone()).ok().map(|content| Proposal {
            content,
            author,
            reason,
            ..proposal
        });
        let proposal = proposal.as_ref().map(serde_json::to_string).transpose()?;
        Ok(json!({ "id": Id::parse(Id::as_str(&id))?, "state": state, "at": at, "proposal": proposal }))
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
            for text in [&mut *client, session, &mut *moment]
                .into_iter()
                .chain([&mut *item, form, &mut *path, note].into_iter().flatten())
            {
                *text = names::label(text, MAX_TEXT_CHARACTERS);
            }
            for text in [client, moment].into_iter().chain([item, path].into_iter().flatten()) {
                text.truncate(text.floor_char_boundary(MAX_INDEXED_BYTES));
            }
        }
        call.perform(
            "team.push_activity($1, $2::text::json)",
            &[&call.id(0), &serde_json::to_string(&self.entries)?],
        )
        .await
    }
}
