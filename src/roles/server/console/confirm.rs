//! The page before anything that is sensitive or hard to undo. It says what will happen, and asks for
//! the password again where the database wants a grant.

use anyhow::Result;
use askama::Template;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;

use super::frame::SignedIn;
use super::visit::SESSION;
use super::{Answer, account, go, members};
use crate::core::team::account::{ChangePassword, DeleteAccount};
use crate::core::team::api::*;
use crate::core::team::oversight::{ChangePlan, ReadPlan};
use crate::core::team::{Action, Refusal, Role, names};
use crate::features::server::accounts::{self, Security};
use crate::features::server::{Call, second_step};
use crate::roles::server::request::invalid;
use crate::roles::web::page::Page;

#[derive(Deserialize)]
#[serde(tag = "deed", rename_all = "snake_case")]
enum Deed {
    Role { org: String, email: String, role: Role },
    InviteAdmin { org: String, email: String },
    Remove { org: String, email: String },
    Leave { org: String },
    Transfer { org: String, email: String },
    Plan { org: String, plan: String },
    DeleteOrg { org: String },
    DeleteWorkspace { org: String, workspace: String },
    Password,
    Enrol,
    RecoveryCodes,
    TurnOff,
    DeleteAccount,
}

struct Terms {
    /// Also on the button.
    title: &'static str,
    effect: String,
    action: Option<Action>,
    back: String,
}

#[derive(Template)]
#[template(path = "confirm.html", config = "src/askama.toml")]
struct Confirm<'a> {
    who: &'a SignedIn,
    terms: &'a Terms,
    security: Security,
    is_final: bool,
    sets_password: bool,
}

pub async fn page(who: SignedIn) -> Answer {
    let deed: Deed = who.query()?;
    let (terms, sets_password) = (deed.terms(&who).await?, matches!(deed, Deed::Password));
    let act = async {
        // First, so that a slip does not use up a code.
        if sets_password {
            accounts::ensure_usable(who.new_password("new")?)?;
        }
        let mut call = who.call.clone();
        if let Some(action) = terms.action {
            call.grant = accounts::grant(
                &call,
                action,
                who.has("password").then(|| who.field("password")),
                who.field("code"),
            )
            .await?;
        }
        deed.perform(&who, &call, &terms.back).await
    };
    let show = async {
        let is_final = matches!(
            terms.action,
            None | Some(
                Action::DeleteOrg
                    | Action::DeleteWorkspace
                    | Action::DeleteAccount
                    | Action::TransferOwnership
            )
        );
        Ok(Page::new(
            terms.title,
            Confirm {
                who: &who,
                terms: &terms,
                security: accounts::security(&who.call).await?,
                is_final,
                sets_password,
            },
        ))
    };
    who.answer(act, show).await
}

impl Deed {
    /// Anyone can write a link to this page, so it repeats only names that it has checked.
    async fn terms(&self, who: &SignedIn) -> Result<Terms> {
        use Action::*;
        let name = |org: &str| who.org(org).map(|org| &org.name);
        let person = |email: &str| names::email(email).map_err(invalid);
        let unknown = |what| Refusal::of("not_found", format!("there is no such {what}"));
        let (title, action, effect) = match self {
            Self::Role { org, email, role } => (
                "Change the role",
                Some(ChangeRole),
                format!("{} gets the role {role} in {}.", person(email)?, name(org)?),
            ),
            Self::InviteAdmin { org, email } => (
                "Invite an admin",
                Some(ChangeRole),
                format!("{} can join {} as an admin.", person(email)?, name(org)?),
            ),
            Self::Remove { org, email } => (
                "Remove the member",
                None,
                format!("{} loses access to {} at once. What they wrote stays.", person(email)?, name(org)?),
            ),
            Self::Leave { org } => (
                "Leave the organisation",
                None,
                format!("You lose access to {}, until someone invites you again.", name(org)?),
            ),
            Self::Transfer { org, email } => (
                "Transfer the organisation",
                Some(TransferOwnership),
                format!("{} becomes the owner of {}, and you an admin.", person(email)?, name(org)?),
            ),
            Self::Plan { org, plan } => {
                let offered = who.call.ask(&[org], ReadPlan {}).await?.offered;
                let plan = offered.iter().find(|own| own.name == *plan).ok_or_else(|| unknown("plan"))?;
                (
                    "Change the plan",
                    Some(ChangePlan),
                    format!(
                        "{} moves to the plan {}. Whatever is over its limits stays.",
                        name(org)?,
                        plan.name
                    ),
                )
            }
            Self::DeleteOrg { org } => (
                "Delete the organisation",
                Some(DeleteOrg),
                format!(
                    "{} is deleted for everyone, with all its workspaces. This cannot be undone.",
                    name(org)?
                ),
            ),
            Self::DeleteWorkspace { org, workspace } => {
                let all = who.call.list::<Workspace>(&[]).await?;
                let own = all
                    .iter()
                    .find(|own| own.id == *workspace && own.org_id == *org)
                    .ok_or_else(|| unknown("workspace"))?;
                let effect = format!(
                    "{} is deleted for everyone in {}, with its items and its trail. This cannot be undone.",
                    own.name, own.org
                );
                ("Delete the workspace", Some(DeleteWorkspace), effect)
            }
            Self::Password => (
                "Change your password",
                Some(ChangePassword),
                "This ends your other sign-ins, connected clients and CI tokens.".into(),
            ),
            Self::Enrol => (
                "Set up two-step sign-in",
                Some(ChangeSecondStep),
                "The next page has a QR code for your authenticator app.".into(),
            ),
            Self::RecoveryCodes => (
                "Make new recovery codes",
                Some(ChangeSecondStep),
                "Your present recovery codes stop working.".into(),
            ),
            Self::TurnOff => (
                "Turn off two-step sign-in",
                Some(ChangeSecondStep),
                "Signing in will no longer ask for a code.".into(),
            ),
            Self::DeleteAccount => {
                let effect = "Your account is deleted, with each organisation that has nobody else. What you wrote for a team stays. This cannot be undone.";
                ("Delete your account", Some(DeleteAccount), effect.into())
            }
        };
        let back = match self {
            Self::Role { org, .. } | Self::InviteAdmin { org, .. } | Self::Remove { org, .. } => {
                format!("/orgs/{org}/members")
            }
            Self::Leave { org }
            | Self::Transfer { org, .. }
            | Self::Plan { org, .. }
            | Self::DeleteOrg { org } => format!("/orgs/{org}/settings"),
            Self::DeleteWorkspace { org, .. } => format!("/orgs/{org}"),
            _ => "/account".to_owned(),
        };
        Ok(Terms { title, effect, action, back })
    }

    async fn perform(&self, who: &SignedIn, call: &Call, back: &str) -> Result<Response> {
        let done = |notice: &str| go(&format!("{back}?done={notice}"));
        match self {
            Self::Role { org, email, role } => {
                call.ask(&[org, email], SetRole { role: *role }).await.map(|_| done("role"))
            }
            Self::InviteAdmin { org, email } => {
                members::invite(who, call, org, Invite { email: email.clone(), role: Role::Admin }).await
            }
            Self::Remove { org, email } => {
                call.ask(&[org, email], RemoveMember {}).await.map(|_| done("removed"))
            }
            Self::Leave { org } => {
                call.ask(&[org, &who.viewer.email], RemoveMember {}).await.map(|_| go("/orgs"))
            }
            Self::Transfer { org, email } => {
                call.ask(&[org], Transfer { email: email.clone() }).await.map(|_| done("saved"))
            }
            Self::Plan { org, plan } => {
                call.ask(&[org], ChangePlan { plan: plan.clone() }).await.map(|_| done("saved"))
            }
            Self::DeleteOrg { org } => call.ask(&[org], DeleteOrg {}).await.map(|_| go("/orgs?done=deleted")),
            Self::DeleteWorkspace { workspace, .. } => {
                call.ask(&[workspace], DeleteWorkspace {}).await.map(|_| done("deleted"))
            }
            Self::Password => call
                .ask(&[], ChangePassword { password: who.field("new").to_owned() })
                .await
                .map(|_| done("password")),
            Self::Enrol => second_step::begin(call).await.map(|()| go("/account/two-step")),
            Self::RecoveryCodes => second_step::renew_recovery_codes(call)
                .await
                .map(|codes| account::recovery_codes(codes).into_response()),
            Self::TurnOff => second_step::turn_off(call).await.map(|()| done("two-step-off")),
            Self::DeleteAccount => call
                .ask(&[], DeleteAccount {})
                .await
                .map(|_| who.set(&SESSION, "", go("/login?done=farewell"))),
        }
    }
}
