//! Consent to Signals, the keys, the reports that come in, and the incidents.

use anyhow::Result;

use super::{Call, Handle, Query, new_secret};
use crate::core::signals::report::{self, Batch, MAX_REPORTS, Report};
use crate::core::signals::*;
use crate::core::team::{Done, Refusal};

const DAY_SECONDS: u32 = 24 * 60 * 60;
const MAX_WATCH_DAYS: u32 = 60;

impl Query for Incident {
    const SQL: &str = include_str!("../../../sql/server/incidents.sql");
}

impl Handle for EnableSignals {
    async fn handle(self, call: &Call) -> Result<NewKey> {
        let key = new_secret("pri_")?;
        Ok(NewKey {
            id: call.value("team.enable_signals($1, $2, $3)", &[&call.id(0), &self.quota, &key]).await?,
            key,
        })
    }
}

impl Handle for DisableSignals {
    async fn handle(self, call: &Call) -> Result<Done> {
        call.perform("team.disable_signals($1, $2)", &[&call.id(0), &self.deletes]).await
    }
}

impl Handle for ReadSignals {
    async fn handle(self, call: &Call) -> Result<Signals> {
        let sql = "json_build_object('keys', auth.ingest_keys_of($1), 'consent', (SELECT to_json(c) FROM (
            SELECT decided_by, decided_at, quota, used * (day = current_date)::int AS used_today
            FROM team.signal_consents WHERE workspace_id = $1 AND is_on) c))";
        call.value(sql, &[&call.id(0)]).await
    }
}

impl Handle for RevokeIngestKey {
    async fn handle(self, call: &Call) -> Result<Done> {
        call.perform("auth.revoke_ingest_key($1, $2)", &[&call.id(0), &call.id(1)]).await
    }
}

impl Handle for SetIncident {
    async fn handle(self, call: &Call) -> Result<Done> {
        let seconds = self.watch_seconds.unwrap_or(DAY_SECONDS);
        if !(1..=MAX_WATCH_DAYS * DAY_SECONDS).contains(&seconds) {
            return Err(Refusal::of(
                "invalid",
                format!("a watch lasts from a second to {MAX_WATCH_DAYS} days"),
            ));
        }
        let (release, sql) =
            (report::release(self.release.as_deref()), "team.set_incident($1, $2, $3, $4, $5)");
        call.perform(
            sql,
            &[&call.id(0), &call.ids[1], &self.state.as_str(), &release, &seconds.cast_signed()],
        )
        .await
    }
}

/// The call's token is the key.
pub async fn ingest(call: &Call, Batch { release, signals }: Batch) -> Result<()> {
    if signals.len() > MAX_REPORTS {
        return Err(Refusal::of("too_large", format!("a batch holds at most {MAX_REPORTS} signals")));
    }
    // A stranger cannot make the server do the scrubbing.
    store(call, None, "[]").await?;
    let kept = || serde_json::to_string(&signals.into_iter().map(Report::kept).collect::<Vec<_>>());
    store(call, report::release(release.as_deref()), &tokio::task::spawn_blocking(kept).await??).await
}

async fn store(call: &Call, release: Option<String>, reports: &str) -> Result<()> {
    let sql = "team.ingest($1, $2, $3::text::json)";
    match call.server.database.value::<String>(None, sql, &[&call.token, &release, &reports]).await?.as_str()
    {
        "ok" => Ok(()),
        "over_quota" => Err(Refusal::of("over_quota", "the workspace's quota for today is used up")),
        _ => Err(Refusal::of("unauthenticated", "the key is wrong or was revoked, or Signals is off")),
    }
}
