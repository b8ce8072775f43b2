//! Plans: the operator defines and assigns them, an owner can choose among those that are offered.

use anyhow::{Context, Result, bail, ensure};
use postgres::Client;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Call, Handle};
use crate::core::team::oversight::{Allowance, ChangePlan, Plan, ReadPlan, Used};
use crate::core::team::{Done, Refusal, names};
use crate::store::postgres::Parameters;
use crate::store::postgres::schema::as_owner;

#[derive(Default, Serialize, Deserialize)]
pub struct Definition {
    #[serde(flatten)]
    pub plan: Plan,
    pub is_offered: bool,
    pub is_default: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Tenant {
    pub id: String,
    pub name: String,
    pub owner: String,
    pub plan: Option<String>,
    pub used: Used,
}

impl Handle for ReadPlan {
    async fn handle(self, call: &Call) -> Result<Allowance> {
        let allowance: Option<_> = call.value("team.allowance($1)", &[&call.id(0)]).await?;
        allowance
            .ok_or_else(|| Refusal::of("not_found", "there is no such organisation, or you are not in it"))
    }
}

impl Handle for ChangePlan {
    async fn handle(self, call: &Call) -> Result<Done> {
        call.perform("team.change_plan($1, $2, $3)", &[&call.id(0), &self.plan, &call.grant]).await
    }
}

fn rows<T: DeserializeOwned>(client: &mut Client, sql: &str, parameters: Parameters) -> Result<Vec<T>> {
    let rows = as_owner(client, &format!("SELECT to_json(r)::text FROM ({sql}) r"), parameters)?;
    rows.iter().map(|row| Ok(serde_json::from_str(row.get(0))?)).collect()
}

pub fn list(client: &mut Client) -> Result<Vec<Definition>> {
    rows(client, "SELECT * FROM auth.plans ORDER BY seats, items, workspaces, name", &[])
}

pub fn tenants(client: &mut Client) -> Result<Vec<Tenant>> {
    let sql = "SELECT o.id, o.name, email AS owner, (auth.plan_of(o.id)).name AS plan, auth.use_of(o.id) AS used FROM team.orgs o \
               JOIN team.members ON org_id = o.id AND role = 'owner' JOIN team.users u ON u.id = user_id ORDER BY o.name, o.id";
    rows(client, sql, &[])
}

/// In any letter case.
pub fn find(client: &mut Client, name: &str) -> Result<Option<Definition>> {
    let name = names::name(name)?.to_lowercase();
    Ok(list(client)?.into_iter().find(|known| known.plan.name.to_lowercase() == name))
}

fn existing(client: &mut Client, name: &str) -> Result<String> {
    Ok(find(client, name)?
        .with_context(|| format!("no plan is named {name:?}; see `pathrule serve plan list`"))?
        .plan
        .name)
}

/// Every client is woken, since it may have items that now have room.
pub fn define(client: &mut Client, Definition { plan, is_offered, is_default }: &Definition) -> Result<()> {
    let sql = "WITH others AS (UPDATE auth.plans SET is_default = false WHERE $6 AND name <> $1) \
               INSERT INTO auth.plans VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (name) \
               DO UPDATE SET (seats, workspaces, items, is_offered, is_default) = ($2, $3, $4, $5, $6) RETURNING pg_notify('pathrule', '')";
    as_owner(client, sql, &[&plan.name, &plan.seats, &plan.workspaces, &plan.items, is_offered, is_default])
        .map(drop)
}

pub fn remove(client: &mut Client, name: &str) -> Result<()> {
    let name = existing(client, name)?;
    let sql = "DELETE FROM auth.plans WHERE name = $1 AND NOT EXISTS (SELECT FROM team.orgs WHERE plan = $1) RETURNING pg_notify('pathrule', '')";
    ensure!(
        !as_owner(client, sql, &[&name])?.is_empty(),
        "an organisation is on {name}; assign it another plan first"
    );
    Ok(())
}

/// Without a plan, the organisation goes back to the default. Gives its name.
pub fn assign(client: &mut Client, org: &str, plan: Option<&str>) -> Result<String> {
    let (plan, typed) = (plan.map(|name| existing(client, name)).transpose()?, org.trim().to_lowercase());
    let mut found = tenants(client)?;
    found.retain(|tenant| tenant.id == typed || tenant.name.to_lowercase() == typed);
    let [tenant] = &found[..] else {
        bail!("{org:?} does not name one organisation; `pathrule serve plan orgs` has their ids")
    };
    as_owner(client, "UPDATE team.orgs SET plan = $2 WHERE id = $1::text::uuid", &[&tenant.id, &plan])?;
    Ok(tenant.name.clone())
}
