//! The workspaces of an organisation, and who may reach what in one.

use anyhow::Result;
use askama::Template;
use axum::response::Response;

use super::frame::InOrg;
use super::{Answer, go};
use crate::core::signals::{ReadSignals, RevokeIngestKey, Signals};
use crate::core::team::api::{
    CiToken, CreateWorkspace, Member, Override, RevokeCiToken, SetReview, Workspace,
};
use crate::core::team::{Access, Refusal, Review, Role};
use crate::features::server::teams;
use crate::roles::server::request::invalid;
use crate::roles::web::Shown;

const REVIEWS: [(Review, &str); 3] = [
    (Review::Nothing, "Only changes to strict rules"),
    (Review::Rules, "Changes to any rule"),
    (Review::All, "Every change"),
];
const SUBJECT_ROLES: [(Role, &str); 2] =
    [(Role::Member, "All members and viewers"), (Role::Viewer, "All viewers")];
const ACCESSES: [(Access, &str); 2] = [(Access::Hidden, "Hidden"), (Access::Read, "Read-only")];

#[derive(Template)]
#[template(path = "workspaces.html", config = "src/askama.toml")]
struct Workspaces<'a> {
    at: &'a InOrg,
    workspaces: Vec<Workspace>,
}

#[derive(Template)]
#[template(path = "workspace.html", config = "src/askama.toml")]
struct One<'a> {
    at: &'a InOrg,
    workspace: &'a Workspace,
    overrides: Vec<Override>,
    /// Those to whom an override can apply.
    members: Vec<Member>,
    tokens: Vec<CiToken>,
    signals: Signals,
}

fn label<T: PartialEq>(choices: &[(T, &'static str)], chosen: Option<&T>) -> &'static str {
    choices.iter().find(|(own, _)| Some(own) == chosen).map_or("", |(_, label)| label)
}

/// An address or a role, as the form has them in one field.
fn subject(entry: &Override) -> &str {
    entry.email.as_deref().or(entry.role.map(Role::as_str)).unwrap_or_default()
}

pub async fn list(at: InOrg) -> Answer {
    let act = async {
        let remote = Some(at.field("remote").trim().to_owned()).filter(|remote| !remote.is_empty());
        let created = at
            .call
            .ask(
                &[],
                CreateWorkspace { org_id: at.org.id.clone(), name: at.field("name").to_owned(), remote },
            )
            .await?;
        Ok(go(&format!("{}/workspaces/{}", at.path(), created.id)))
    };
    at.answer(act, async {
        at.page("Workspaces", Workspaces { at: &at, workspaces: at.workspaces().await? }).await
    })
    .await
}

pub async fn one(at: InOrg) -> Answer {
    let (call, unknown) =
        (&at.call, || Refusal::of("not_found", "there is no such workspace, or you have no access to it"));
    let workspace =
        &at.workspaces().await?.into_iter().find(|own| own.id == call.ids[1]).ok_or_else(unknown)?;
    let show = async {
        let (id, org) = (&[workspace.id.as_str()], &[at.org.id.as_str()]);
        let (overrides, mut members, tokens, signals) = tokio::try_join!(
            call.list(id),
            call.list::<Member>(org),
            call.list(id),
            call.ask(id, ReadSignals {})
        )?;
        members.retain(|member| member.role < Role::Admin);
        at.page(&workspace.name, One { at: &at, workspace, overrides, members, tokens, signals }).await
    };
    at.answer(change(&at, &workspace.id), show).await
}

async fn change(at: &InOrg, id: &str) -> Result<Response> {
    if at.has("review") {
        return at
            .call
            .ask(&[id], SetReview { review: at.choice("review")? })
            .await
            .map(|_| at.done("saved"));
    }
    if at.has("key") {
        return at.call.ask(&[id, at.field("key")], RevokeIngestKey {}).await.map(|_| at.done("revoked"));
    }
    if at.has("token") {
        return at.call.ask(&[id, at.field("token")], RevokeCiToken {}).await.map(|_| at.done("revoked"));
    }
    let (subject, path) = (at.field("subject"), at.field("path").trim().to_owned());
    // It would mean the whole workspace.
    if path.is_empty() {
        return Err(invalid("give a path, or / for the whole workspace"));
    }
    let (email, role) = if subject.contains('@') {
        (Some(subject.to_owned()), None)
    } else {
        (None, Some(at.choice("subject")?))
    };
    let access = if at.has("lift") { None } else { Some(at.choice("access")?) };
    at.call.ask(&[id], Override { path: path.clone(), email, role, access }).await?;
    Ok(at.done(match access {
        None => "removed",
        Some(_) if teams::covers_any_item(&at.call, id, &path).await? => "saved",
        Some(_) => "unmatched",
    }))
}
