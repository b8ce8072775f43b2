//! The pages for signing in, taking up an invitation and approving a device.

use anyhow::Result;
use askama::Template;
use axum::Router;
use axum::body::Body;
use axum::extract::{FromRequestParts, RawQuery};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use serde::Deserialize;

use super::App;
use super::request::{self, Failure, form};
use crate::core::team::Refusal;
use crate::core::team::api::{SignOut, WhoAmI};
use crate::features::server::accounts::{self, Invited};
use crate::features::server::{Call, Handle};

const SESSION_SECONDS: u32 = 12 * 60 * 60;

#[derive(Template)]
#[template(path = "page.html", config = "src/roles/server/pages/askama.toml")]
struct Page {
    title: &'static str,
    view: View,
    problem: Option<String>,
}

enum View {
    SignIn { email: String, user_code: String },
    Join { invited: Invited, email: String, org: String },
    Account { email: String, url: String },
    Code { user_code: String },
    Approve { email: String, device: String, user_code: String },
    Reset,
    Words(&'static str),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    email: String,
    password: String,
    again: Option<String>,
    org: String,
    user_code: String,
    decision: String,
}

/// A call with the cookie's token, which no other site has posted.
struct Browser(Call);

/// A failure, as a page.
struct Sorry(anyhow::Error);

type Answer = Result<Response, Sorry>;

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route("/", get(account))
        .route("/login", get(show_sign_in).post(sign_in))
        .route("/logout", post(sign_out))
        .route("/join/{invitation}", get(show_join).post(join))
        .route("/reset/{link}", get(|| async { View::Reset.page("Set a new password", None) }).post(reset))
        .route("/device", get(show_device).post(decide))
        .route(
            "/style.css",
            get(|| async { ([(header::CONTENT_TYPE, "text/css")], include_str!("style.css")) }),
        )
}

impl View {
    fn page(self, title: &'static str, error: Option<anyhow::Error>) -> Response {
        let (status, refusal) = error.map(|error| Failure(error).public()).unzip();
        let page = Page { title, view: self, problem: refusal.map(|refusal| refusal.message) };
        (status.unwrap_or(StatusCode::OK), Html(page.to_string())).into_response()
    }
}

impl Fields {
    fn new_password(&self) -> Result<&str> {
        let is_same = self.again.as_ref().is_none_or(|again| *again == self.password);
        if is_same { Ok(&self.password) } else { Err(Refusal::of("invalid", "the two passwords differ")) }
    }
}

impl From<anyhow::Error> for Sorry {
    fn from(error: anyhow::Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Sorry {
    fn into_response(self) -> Response {
        View::Words("Nothing was changed.").page("That did not work", Some(self.0))
    }
}

impl FromRequestParts<App> for Browser {
    type Rejection = Sorry;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Sorry> {
        let call = Call::from_request_parts(parts, app).await.map_err(|failure| failure.0)?;
        // Every browser sends one of the two with a form, and a page cannot forge them.
        let is_own = match (request::header(parts, "sec-fetch-site"), request::header(parts, "origin")) {
            ("", "") => true,
            ("", origin) => origin == call.server.url,
            (site, _) => site == "same-origin" || site == "none",
        };
        if !is_own && !parts.method.is_safe() {
            return Err(Refusal::of("forbidden", "this form was sent from another site").into());
        }
        let cookies = parts
            .headers
            .get_all(header::COOKIE)
            .iter()
            .flat_map(|value| value.to_str())
            .flat_map(|value| value.split(';'));
        let token = cookies
            .filter_map(|cookie| cookie.trim().split_once('='))
            .find(|(name, _)| *name == cookie_name(&call));
        Ok(Self(Call { token: token.map_or("", |(_, token)| token).to_owned(), ..call }))
    }
}

/// With the prefix, a neighbouring subdomain cannot set it.
fn cookie_name(call: &Call) -> &'static str {
    if call.server.url.starts_with("https:") { "__Host-pathrule" } else { "pathrule" }
}

fn with_cookie(call: &Call, token: &str, to: &str) -> Response {
    let (name, seconds) = (cookie_name(call), if token.is_empty() { 0 } else { SESSION_SECONDS });
    let secure = if name.starts_with("__Host-") { "; Secure" } else { "" };
    let cookie = format!("{name}={token}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    ([(header::SET_COOKIE, cookie)], Redirect::to(to)).into_response()
}

/// Only a code is carried through signing in, so no link can send the user elsewhere.
fn with_code(path: &str, user_code: &str) -> String {
    format!("{path}?{}", serde_urlencoded::to_string([("user_code", user_code)]).unwrap_or_default())
}

fn code_in(query: RawQuery) -> String {
    serde_urlencoded::from_str::<Fields>(&query.0.unwrap_or_default()).unwrap_or_default().user_code
}

/// `None` if nobody is signed in.
async fn email(call: &Call) -> Result<Option<String>> {
    match (WhoAmI {}).handle(call).await {
        Err(error) if Refusal::is(&error, "unauthenticated") => Ok(None),
        account => Ok(Some(account?.email)),
    }
}

async fn account(Browser(call): Browser) -> Answer {
    let Some(email) = email(&call).await? else { return Ok(Redirect::to("/login").into_response()) };
    Ok(View::Account { email, url: call.server.url.clone() }.page("Welcome", None))
}

async fn show_sign_in(query: RawQuery) -> Response {
    View::SignIn { email: String::new(), user_code: code_in(query) }.page("Sign in", None)
}

async fn sign_in(Browser(call): Browser, body: Body) -> Answer {
    let Fields { email, password, user_code, .. } = form(body).await?;
    Ok(match accounts::sign_in(&call, &email, &password).await {
        Ok(token) if user_code.is_empty() => with_cookie(&call, &token, "/"),
        Ok(token) => with_cookie(&call, &token, &with_code("/device", &user_code)),
        Err(error) => View::SignIn { email, user_code }.page("Sign in", Some(error)),
    })
}

async fn sign_out(Browser(call): Browser) -> Answer {
    if email(&call).await?.is_some() {
        SignOut {}.handle(&call).await?;
    }
    Ok(with_cookie(&call, "", "/login"))
}

fn join_page(invited: Invited, typed: Fields, error: Option<anyhow::Error>) -> Response {
    let title = if invited.org_name.is_some() { "Join your team" } else { "Set up your organisation" };
    View::Join { email: invited.email.clone().unwrap_or(typed.email), org: typed.org, invited }
        .page(title, error)
}

async fn show_join(Browser(call): Browser) -> Answer {
    Ok(join_page(accounts::invitation(&call, &call.ids[0]).await?, Fields::default(), None))
}

async fn join(Browser(call): Browser, body: Body) -> Answer {
    let (typed, invited): (Fields, _) = (form(body).await?, accounts::invitation(&call, &call.ids[0]).await?);
    let (email, org) =
        (invited.email.as_ref().unwrap_or(&typed.email), invited.org_name.as_ref().unwrap_or(&typed.org));
    let accepted =
        async { accounts::accept_invitation(&call, &call.ids[0], email, typed.new_password()?, org).await };
    Ok(match accepted.await {
        Ok(token) => with_cookie(&call, &token, "/"),
        Err(error) => join_page(invited, typed, Some(error)),
    })
}

async fn reset(Browser(call): Browser, body: Body) -> Answer {
    let typed: Fields = form(body).await?;
    Ok(match async { accounts::reset_password(&call, &call.ids[0], typed.new_password()?).await }.await {
        Ok(()) => with_cookie(&call, "", "/login"),
        Err(error) => View::Reset.page("Set a new password", Some(error)),
    })
}

async fn show_device(Browser(call): Browser, query: RawQuery) -> Answer {
    device(&call, code_in(query), None).await
}

async fn decide(Browser(call): Browser, body: Body) -> Answer {
    let Fields { user_code, decision, .. } = form(body).await?;
    device(&call, user_code, ["approve", "deny"].contains(&decision.as_str()).then(|| decision == "approve"))
        .await
}

async fn device(call: &Call, user_code: String, approves: Option<bool>) -> Answer {
    if user_code.is_empty() {
        return Ok(View::Code { user_code }.page("Sign in a device", None));
    }
    let Some(email) = email(call).await? else {
        return Ok(Redirect::to(&with_code("/login", &user_code)).into_response());
    };
    Ok(match (accounts::decide_device(call, &user_code, approves).await, approves) {
        (Err(error), _) => View::Code { user_code }.page("Sign in a device", Some(error)),
        (Ok(device), None) => View::Approve { email, device, user_code }.page("Sign in this device?", None),
        (Ok(_), Some(true)) => {
            View::Words("You can close this page, and go back to your terminal.").page("Approved", None)
        }
        (Ok(_), Some(false)) => View::Words("The device was not signed in.").page("Denied", None),
    })
}
