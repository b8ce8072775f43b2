//! The ways in: a password, the second step, a reset, an invitation.

use anyhow::Result;
use askama::Template;
use axum::response::IntoResponse;

use super::visit::{CHALLENGE, SESSION, Visit};
use super::{Answer, Words, address, go};
use crate::core::team::Refusal;
use crate::core::team::account::SignOut;
use crate::features::server::accounts::{self, Entry, Invited};
use crate::features::server::{mail, second_step};
use crate::roles::web::page::Page;

#[derive(Template)]
#[template(path = "sign_in.html", config = "src/askama.toml")]
struct SignIn<'a> {
    visit: &'a Visit,
}

#[derive(Template)]
#[template(path = "second_step.html", config = "src/askama.toml")]
struct SecondStep<'a> {
    visit: &'a Visit,
}

#[derive(Template)]
#[template(path = "forgot.html", config = "src/askama.toml")]
struct Forgot<'a> {
    visit: &'a Visit,
}

#[derive(Template)]
#[template(path = "reset.html", config = "src/askama.toml")]
struct Reset;

#[derive(Template)]
#[template(path = "join.html", config = "src/askama.toml")]
struct Join<'a> {
    visit: &'a Visit,
    invited: &'a Invited,
    /// Who is signed in, if they can take up the invitation.
    known: Option<String>,
}

pub async fn sign_in(visit: Visit) -> Answer {
    let act = async {
        Ok(visit.enter(
            accounts::sign_in(&visit.call, visit.field("email"), visit.field("password")).await?,
            visit.next(),
        ))
    };
    visit.answer(act, async { Ok(Page::new("Sign in", SignIn { visit: &visit })) }).await
}

pub async fn second_step(visit: Visit) -> Answer {
    let act = async {
        let token = second_step::answer(&visit.call, visit.cookie(&CHALLENGE), visit.field("code")).await?;
        Ok(visit.set(&CHALLENGE, "", visit.enter(Entry::Session(token), visit.next())))
    };
    visit.answer(act, async { Ok(Page::new("Enter your code", SecondStep { visit: &visit })) }).await
}

pub async fn sign_out(visit: Visit) -> Answer {
    match visit.call.ask(&[], SignOut {}).await {
        Err(error) if !Refusal::is(&error, "unauthenticated") => Err(error.into()),
        _ => Ok(visit.set(&SESSION, "", go(&address("/login", &[("next", visit.field("next"))])))),
    }
}

pub async fn forgot(visit: Visit) -> Answer {
    let act = async {
        mail::request_reset(&visit.call, visit.field("email")).await?;
        let text =
            "If that address has an account with a password, a link is on its way. It works for an hour.";
        Ok(Page::new("Check your mail", Words { text, address: "/login", label: "Back to signing in" })
            .into_response())
    };
    visit.answer(act, async { Ok(Page::new("Reset your password", Forgot { visit: &visit })) }).await
}

pub async fn reset(visit: Visit) -> Answer {
    accounts::ensure_reset_is_open(&visit.call, &visit.call.ids[0]).await?;
    let act = async {
        accounts::reset_password(&visit.call, &visit.call.ids[0], visit.new_password("password")?).await?;
        Ok(visit.set(&SESSION, "", go("/login?done=reset")))
    };
    visit.answer(act, async { Ok(Page::new("Set a new password", Reset)) }).await
}

pub async fn join(visit: Visit) -> Answer {
    let (call, secret) = (&visit.call, &visit.call.ids[0]);
    let invited = accounts::invitation(call, secret).await?;
    let org = invited.org_name.as_deref().unwrap_or(visit.field("org"));
    let act = async {
        if !visit.has("password") {
            return Ok(go(&format!("/orgs/{}", accounts::join(call, secret, org).await?)));
        }
        let email = invited.email.as_deref().unwrap_or(visit.field("email"));
        let entry =
            accounts::accept_invitation(call, secret, email, visit.new_password("password")?, org).await?;
        let next = if matches!(entry, Entry::Challenge(_)) { visit.path() } else { "/" };
        Ok(visit.enter(entry, next))
    };
    visit.answer(act, join_page(&visit, &invited)).await
}

async fn join_page(visit: &Visit, invited: &Invited) -> Result<Page> {
    let known = accounts::viewer(&visit.call).await?.map(|viewer| viewer.email);
    let known = known.filter(|email| invited.email.as_ref().is_none_or(|invitee| invitee == email));
    let title = if invited.org_name.is_some() { "Join your team" } else { "Set up your organisation" };
    Ok(Page::new(title, Join { visit, invited, known }))
}
