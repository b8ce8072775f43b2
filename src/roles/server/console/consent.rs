//! The pages on which a person lets a device or a remote MCP client act for them.

use askama::Template;
use axum::response::IntoResponse;

use super::frame::SignedIn;
use super::visit::Visit;
use super::{Answer, Words, go, with_problem, words};
use crate::core::team::Permission;
use crate::core::team::api::Workspace;
use crate::features::server::authorization::{Asked, Request};
use crate::features::server::tokens;
use crate::features::team::sharing::full_name;
use crate::roles::web::page::Page;
use crate::roles::web::policy_for_leaving;

#[derive(Template)]
#[template(path = "device.html", config = "src/askama.toml")]
struct Device<'a> {
    who: &'a SignedIn,
    /// Known once the code is right.
    name: Option<String>,
}

#[derive(Template)]
#[template(path = "consent.html", config = "src/askama.toml")]
struct Consent<'a> {
    who: &'a SignedIn,
    asked: &'a Asked,
    workspaces: Vec<Workspace>,
}

/// What it lets a client do, and more about that.
pub fn meaning(permission: &Permission) -> (&'static str, &'static str) {
    match permission {
        Permission::Read => ("Read", "The memories, rules and skills that you can see."),
        Permission::Write => (
            "Write",
            "Add items where your role lets you, and with Read also change and delete them. Your team's review applies.",
        ),
        Permission::Activity => ("Log activity", "Leave notes of its work in the activity trail."),
    }
}

pub async fn device(who: SignedIn) -> Answer {
    let (code, page) =
        (who.field("user_code"), |name| Page::new("Sign in a device", Device { who: &who, name }));
    if code.is_empty() {
        return Ok(page(None).into_response());
    }
    let approves =
        (!who.parts.method.is_safe() && who.has("decision")).then(|| who.field("decision") == "approve");
    Ok(match (tokens::decide_device(&who.call, code, approves).await, approves) {
        (Err(error), _) => with_problem(page(None), error),
        (Ok(name), None) => page(Some(name)).into_response(),
        (Ok(_), Some(true)) => {
            words("Approved", "You can close this page, and go back to your terminal.").into_response()
        }
        (Ok(_), Some(false)) => words("Denied", "The device was not signed in.").into_response(),
    })
}

pub async fn client(visit: Visit) -> Answer {
    let (request, to_sign_in) = (visit.query::<Request>()?, visit.to_sign_in());
    let checked = request.checked(&visit.call.server);
    let Some(who) = SignedIn::of(visit).await? else { return Ok(checked.map(|_| to_sign_in)?) };
    let (call, asked) = (&who.call, Asked::of(&who.call, request).await?);
    // A link and not a redirect: anyone can register an address, so it is followed only by choice.
    if let (Err(error), Some(address)) = (checked, &asked.fault(&call.server)) {
        let label = &format!("Go back to {}", asked.destination());
        return Ok(with_problem(
            Page::new("This client cannot connect", Words { text: "", address, label }),
            error,
        ));
    }
    let act = async {
        if who.field("decision") != "approve" {
            return Ok(go(&asked.deny(&call.server)));
        }
        let workspace = Some(who.field("workspace")).filter(|id| !id.is_empty());
        Ok(go(&asked.approve(call, |permission| who.has(permission.as_str()), workspace).await?))
    };
    let show = async {
        let workspaces = call.list(&[]).await?;
        Ok(Page::new("Connect a client", Consent { who: &who, asked: &asked, workspaces }))
    };
    Ok((policy_for_leaving(), who.answer(act, show).await?).into_response())
}
