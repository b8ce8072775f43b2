//! The members of an organisation, and its open invitations.

use anyhow::Result;
use askama::Template;
use axum::response::{IntoResponse, Response};

use super::frame::{InOrg, SignedIn};
use super::{Answer, address, go};
use crate::core::team::api::{Invitation, Invite, List, Member, RemoveMember};
use crate::core::team::{Role, names};
use crate::features::server::Call;
use crate::roles::server::request::invalid;
use crate::roles::web::Shown;
use crate::roles::web::page::Page;

const PAGE: u32 = 200;

#[derive(Template)]
#[template(path = "members.html", config = "src/askama.toml")]
struct Members<'a> {
    at: &'a InOrg,
    members: Vec<Member>,
    pages: (Option<String>, Option<String>),
}

#[derive(Template)]
#[template(path = "invitation.html", config = "src/askama.toml")]
struct Made<'a> {
    org: &'a str,
    name: &'a str,
    email: String,
    invitation: Invitation,
    should_be_mailed: bool,
}

impl Members<'_> {
    /// Those that the viewer can give and take.
    fn roles(&self) -> Vec<Role> {
        [Role::Member, Role::Viewer, Role::Admin]
            .into_iter()
            .filter(|role| self.at.is_admin() && *role < self.at.org.role)
            .collect()
    }
}

pub async fn page(at: InOrg) -> Answer {
    let (call, org) = (&at.call, at.org.id.as_str());
    let act = async {
        if at.has("revoke") {
            return call.ask(&[org, at.field("revoke")], RemoveMember {}).await.map(|_| at.done("revoked"));
        }
        match (names::email(at.field("email")).map_err(invalid)?, at.choice("role")?) {
            (email, Role::Admin) => {
                Ok(go(&address("/confirm", &[("deed", "invite_admin"), ("org", org), ("email", &email)])))
            }
            (email, role) => invite(&at, call, org, Invite { email, role }).await,
        }
    };
    let show = async {
        let page = call.ask(&[org], List::<Member>::from(at.offset(), PAGE)).await?;
        at.page("Members", Members { at: &at, members: page.items, pages: at.pages(page.next) }).await
    };
    at.answer(act, show).await
}

/// The link is shown this once, since only its hash is kept.
pub async fn invite(who: &SignedIn, call: &Call, org: &str, invite: Invite) -> Result<Response> {
    let (name, email) = (&who.org(org)?.name, invite.email.clone());
    Ok(Page::new(
        "The invitation is ready",
        Made {
            org,
            name,
            email,
            should_be_mailed: call.server.mailer.is_some(),
            invitation: call.ask(&[org], invite).await?,
        },
    )
    .into_response())
}
