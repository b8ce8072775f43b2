//! The organisations that someone is in, and the settings of one.

use askama::Template;

use super::frame::{InOrg, SignedIn};
use super::{Answer, go};
use crate::core::team::api::{CreateOrg, Member, RenameOrg};
use crate::core::team::oversight::{Allowance, Plan, ReadPlan};
use crate::roles::web::Shown;

#[derive(Template)]
#[template(path = "orgs.html", config = "src/askama.toml")]
struct Orgs<'a> {
    who: &'a SignedIn,
}

#[derive(Template)]
#[template(path = "settings.html", config = "src/askama.toml")]
struct Settings<'a> {
    at: &'a InOrg,
    allowance: Allowance,
    /// Who could become the owner.
    heirs: Vec<Member>,
}

impl Settings<'_> {
    fn is_current(&self, plan: &Plan) -> bool {
        self.allowance.plan.as_ref().is_some_and(|own| own.name == plan.name)
    }

    /// What is counted, how much of it there is, and its limit.
    fn meters(&self) -> [(&'static str, i64, Option<i64>); 3] {
        let Allowance { plan, used, .. } = &self.allowance;
        let [seats, workspaces, items] =
            plan.as_ref().map_or([None; 3], |plan| [plan.seats, plan.workspaces, plan.items]);
        [
            ("Seats", used.seats, seats),
            ("Workspaces", used.workspaces, workspaces),
            ("Items", used.items, items),
        ]
    }
}

fn limit(limit: &Option<i64>) -> String {
    limit.map_or("No limit".to_owned(), |limit| limit.shown())
}

pub async fn home(who: SignedIn) -> Answer {
    Ok(go(&match &who.viewer.orgs[..] {
        [only] => format!("/orgs/{}", only.id),
        _ => "/orgs".to_owned(),
    }))
}

pub async fn list(who: SignedIn) -> Answer {
    let act = async {
        let created = who.call.ask(&[], CreateOrg { name: who.field("name").to_owned() }).await?;
        Ok(go(&format!("/orgs/{}", created.id)))
    };
    who.answer(act, who.page("Organisations", Orgs { who: &who })).await
}

pub async fn settings(at: InOrg) -> Answer {
    let org = &[at.org.id.as_str()];
    let act = async {
        at.call.ask(org, RenameOrg { name: at.field("name").to_owned() }).await.map(|_| at.done("saved"))
    };
    let show = async {
        let mut heirs = if at.is_owner() { at.call.list::<Member>(org).await? } else { Vec::new() };
        heirs.retain(|member| member.invited_until.is_none() && member.email != at.viewer.email);
        at.page(
            "Plan and settings",
            Settings { at: &at, allowance: at.call.ask(org, ReadPlan {}).await?, heirs },
        )
        .await
    };
    at.answer(act, show).await
}
