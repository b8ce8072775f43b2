//! The trail and the usage of an organisation. Neither takes longer as it grows.

use anyhow::Result;
use jiff::civil::Date;
use tokio_postgres::types::ToSql;
use uuid::Uuid;

use super::{Call, DEFAULT_PAGE, Handle};
use crate::core::knowledge::WorkspacePath;
use crate::core::team::Refusal;
use crate::core::team::api::MAX_PAGE;
use crate::core::team::oversight::{
    ReadTrail, ReadUnused, ReadUsage, Trail, TrailEntry, UNUSED_DAYS, Unused, Usage,
};
use crate::core::text::summary;
use crate::features::clients;

const DEFAULT_DAYS: u16 = 30;
const TRAIL_DAYS: u16 = 90;
const ITEMS_A_LIST: i32 = 10;

fn given(typed: Option<String>) -> Option<String> {
    typed.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn workspace(typed: Option<String>) -> Option<Uuid> {
    given(typed).map(|id| id.parse().unwrap_or_default())
}

fn day(typed: Option<String>) -> Result<Option<String>> {
    let invalid = |text: &str| {
        Refusal::of("invalid", format!("{:?} is not a day, such as 2030-01-31", summary(text, 40)))
    };
    given(typed)
        .map(|text| text.parse::<Date>().map(|day| day.to_string()).map_err(|_| invalid(&text)))
        .transpose()
}

impl ReadTrail {
    /// Each condition that applies, with `?` for its value. Only those are in the query, so that it gets their index.
    fn conditions(self) -> Result<Vec<(&'static str, String)>> {
        let outside = || Refusal::of("invalid", "the path leads out of the workspace");
        let path = given(self.path)
            .map(|path| WorkspacePath::root().join(&path.replace('\\', "/")).ok_or_else(outside))
            .transpose()?;
        let lower = |typed| given(typed).map(|text| text.to_lowercase());
        let conditions = [
            ("user_id = (SELECT id FROM team.users WHERE email = ?)", lower(self.email)),
            ("moment = ?", lower(self.moment)),
            (
                "client = ?",
                given(self.client).map(|name| {
                    clients::named(&name.to_lowercase()).map_or(name, |known| known.name().to_owned())
                }),
            ),
            ("item = ?", self.item),
            // `0` follows `/`.
            (
                "path >= ? AND path < ? || '0' AND (path = ? OR path >= ? || '/')",
                path.map(|path| path.to_string()).filter(|path| path != "/"),
            ),
            ("at >= ?::date::timestamptz", day(self.since)?),
            ("at < (?::date + 1)::timestamptz", day(self.until)?),
            (
                r#"(at, a.id) < (split_part(?, '_', 1)::timestamptz, substr(?, strpos(?, '_') + 1) COLLATE "C")"#,
                given(self.before),
            ),
        ];
        Ok(conditions.into_iter().filter_map(|(sql, value)| Some((sql, value?))).collect())
    }
}

/// The id that starts with `typed`. The trail's query needs it as a value, or Postgres cannot tell a much used item
/// from a rare one, and sorts all its rows. A purged item is still found by its whole id.
async fn whole_id(call: &Call, workspace: Option<Uuid>, typed: String) -> Result<String> {
    let start = if typed.bytes().all(|byte| byte.is_ascii_hexdigit()) { typed.to_lowercase() } else { typed };
    let sql = "ARRAY(SELECT DISTINCT i.id FROM team.workspaces w,
                 LATERAL (SELECT id FROM team.items WHERE workspace_id = w.id AND id >= $2::text AND id < $2::text || chr(127)
                          ORDER BY id LIMIT 2) i
               WHERE w.org_id = $1 AND w.id = coalesce($3, w.id) ORDER BY 1 LIMIT 2)";
    match call.value::<Vec<String>>(sql, &[&call.id(0), &start, &workspace]).await?.as_slice() {
        [only] => Ok(only.clone()),
        [first, _] if *first != start => Err(Refusal::of(
            "invalid",
            format!(
                "the ids of several items start with {:?}: give more of it, or choose a workspace",
                summary(&start, 40)
            ),
        )),
        _ => Ok(start),
    }
}

impl Handle for ReadTrail {
    async fn handle(mut self, call: &Call) -> Result<Trail> {
        let (org, workspace, limit) = (
            call.id(0),
            workspace(self.workspace.clone()),
            self.limit.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE),
        );
        if let Some(typed) = given(self.item.take()) {
            self.item = Some(whole_id(call, workspace, typed).await?);
        }
        let mut conditions = self.conditions()?;
        // The policy does this too, but by reading past everyone else's rows.
        let (is_admin, me): (bool, Option<String>) =
            call.value("json_build_array($1 = ANY (auth.orgs('admin')), auth.uid())", &[&org]).await?;
        conditions.extend(me.filter(|_| !is_admin).map(|me| ("user_id = ?::uuid", me)));
        let filter: String = (3..)
            .zip(&conditions)
            .map(|(number, (sql, _))| format!(" AND {}", sql.replace('?', &format!("${number}::text"))))
            .collect();
        let newest = format!("ORDER BY at DESC, id DESC LIMIT {}", limit + 1);
        let sql = format!(
            "ARRAY(SELECT to_json(r) FROM (
               SELECT workspace, id, at, client, session, moment, item, form, path, note,
                 (SELECT email FROM team.users WHERE id = user_id),
                 (SELECT nullif(title, '') AS title FROM team.items i WHERE (i.workspace_id, i.id) = (page.workspace_id, item))
               FROM (SELECT w.name AS workspace, a.* FROM team.workspaces w,
                       LATERAL (SELECT * FROM team.activity a WHERE workspace_id = w.id{filter} {newest}) a
                     WHERE w.org_id = $1 AND w.id = coalesce($2, w.id) {newest}) page
               {newest}) r)"
        );
        let mut values: Vec<&(dyn ToSql + Sync)> = vec![&org, &workspace];
        values.extend(conditions.iter().map(|(_, value)| value as &(dyn ToSql + Sync)));
        let mut items: Vec<TrailEntry> = call.server.database.search(call.pass(), &sql, &values).await?;
        let has_more = items.len() > limit as usize;
        items.truncate(limit as usize);
        let next = items
            .last()
            .filter(|_| has_more)
            .map(|last| format!("{}_{}", last.activity.at, last.activity.id));
        Ok(Trail { items, next })
    }
}

impl Handle for ReadUsage {
    async fn handle(self, call: &Call) -> Result<Usage> {
        let days = i32::from(self.days.unwrap_or(DEFAULT_DAYS).clamp(1, TRAIL_DAYS));
        // Empty sums would pass for no use.
        if !call.value::<bool>("$1 = ANY (auth.orgs('admin'))", &[&call.id(0)]).await? {
            return Err(Refusal::of("forbidden", "only an admin of an organisation sees its usage"));
        }
        call.value(
            include_str!("../../../sql/server/usage.sql"),
            &[&call.id(0), &workspace(self.workspace), &days, &ITEMS_A_LIST],
        )
        .await
    }
}

impl Handle for ReadUnused {
    async fn handle(self, call: &Call) -> Result<Unused> {
        Ok(Unused { items: call.value("team.unused($1, $2)", &[&call.id(0), &(UNUSED_DAYS as i32)]).await? })
    }
}
