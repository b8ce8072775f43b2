//! The pages of one's own account: how it proves itself, and what can act for it.

use anyhow::Result;
use askama::Template;
use axum::response::IntoResponse;
use qrcode::QrCode;
use qrcode::render::svg;

use super::consent::meaning;
use super::frame::SignedIn;
use super::{Answer, go};
use crate::core::team::account::{RevokeSession, Session, SessionKind};
use crate::features::server::accounts::{self, Security};
use crate::features::server::second_step;
use crate::roles::web::Shown;
use crate::roles::web::page::Page;

#[derive(Template)]
#[template(path = "account.html", config = "src/askama.toml")]
struct Account<'a> {
    who: &'a SignedIn,
    security: Security,
}

#[derive(Template)]
#[template(path = "enrol.html", config = "src/askama.toml")]
struct Enrol {
    key: String,
    uri: String,
    qr: String,
}

#[derive(Template)]
#[template(path = "recovery_codes.html", config = "src/askama.toml")]
struct RecoveryCodes {
    codes: Vec<String>,
}

#[derive(Template)]
#[template(path = "devices.html", config = "src/askama.toml")]
struct Devices<'a> {
    who: &'a SignedIn,
    devices: Vec<Session>,
    clients: Vec<Session>,
}

pub async fn page(who: SignedIn) -> Answer {
    let security = accounts::security(&who.call).await?;
    Ok(who.show(who.page("Account", Account { who: &who, security }).await?).into_response())
}

pub async fn enrol(who: SignedIn) -> Answer {
    let Some(second_step::Enrolment { key, uri }) =
        second_step::enrolment(&who.call, &who.viewer.email).await?
    else {
        // The form may have been sent twice.
        let is_on = accounts::security(&who.call).await?.has_second_step;
        return Ok(go(if is_on { "/account?done=two-step-on" } else { "/confirm?deed=enrol" }));
    };
    let act = async {
        Ok(recovery_codes(second_step::finish(&who.call, who.field("code")).await?).into_response())
    };
    who.answer(act, async { Ok(Page::new("Set up two-step sign-in", Enrol { qr: qr(&uri)?, key, uri })) })
        .await
}

/// An `svg` element, without the prologue of a file.
fn qr(text: &str) -> Result<String> {
    let image = QrCode::new(text)?.render::<svg::Color>().build();
    Ok(image[image.find("<svg").unwrap_or(0)..].to_owned())
}

pub fn recovery_codes(codes: Vec<String>) -> Page {
    Page::new("Save your recovery codes", RecoveryCodes { codes })
}

pub async fn devices(who: SignedIn) -> Answer {
    let act =
        async { who.call.ask(&[who.field("session")], RevokeSession {}).await.map(|_| who.done("revoked")) };
    let show = async {
        let (clients, devices) = who
            .call
            .list::<Session>(&[])
            .await?
            .into_iter()
            .partition(|session| session.kind == SessionKind::Client);
        who.page("Devices and clients", Devices { who: &who, devices, clients }).await
    };
    who.answer(act, show).await
}
