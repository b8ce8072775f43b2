//! The console: pages without scripts, over the same use cases as the API.
//!
//! A page with a form is one handler. It acts if the form was sent, and shows itself again with what was
//! typed if that is refused. What a page hides is only for tidiness, since Postgres decides.

mod account;
mod activity;
mod confirm;
mod consent;
mod download;
mod entry;
mod frame;
mod incidents;
mod members;
mod orgs;
mod provider;
mod review;
mod usage;
mod visit;
mod workspaces;

use anyhow::Result;
use askama::Template;
use axum::Router;
use axum::handler::Handler;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get, post};

use super::App;
use super::request::Failure;
use crate::roles::web::page::Page;

/// A failure, as a page.
pub struct Sorry(pub anyhow::Error);

type Answer = Result<Response, Sorry>;

/// A sentence, and the way on.
#[derive(Template)]
#[template(path = "words.html", config = "src/askama.toml")]
struct Words<'a> {
    text: &'a str,
    address: &'a str,
    label: &'a str,
}

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route("/", get(orgs::home))
        .route("/login", form(entry::sign_in))
        .route("/login/code", form(entry::second_step))
        .route("/logout", post(entry::sign_out))
        .route("/forgot", form(entry::forgot))
        .route("/reset/{link}", form(entry::reset))
        .route("/join/{invitation}", form(entry::join))
        .route("/auth/start", get(provider::start))
        .route("/auth/callback", get(provider::callback))
        .route("/device", form(consent::device))
        .route("/oauth/authorize", form(consent::client))
        .route("/confirm", form(confirm::page))
        .route("/account", get(account::page))
        .route("/account/two-step", form(account::enrol))
        .route("/account/devices", form(account::devices))
        .route("/account/export", get(download::account))
        .route("/orgs", form(orgs::list))
        .route("/orgs/{org}", form(workspaces::list))
        .route("/orgs/{org}/workspaces/{workspace}", form(workspaces::one))
        .route("/orgs/{org}/members", form(members::page))
        .route("/orgs/{org}/review", form(review::page))
        .route("/orgs/{org}/incidents", form(incidents::page))
        .route("/orgs/{org}/activity", get(activity::page))
        .route("/orgs/{org}/activity.csv", get(download::trail))
        .route("/orgs/{org}/usage", get(usage::page))
        .route("/orgs/{org}/settings", form(orgs::settings))
}

fn form<T: 'static>(handler: impl Handler<T, App>) -> MethodRouter<App> {
    get(handler.clone()).post(handler)
}

fn go(address: &str) -> Response {
    Redirect::to(address).into_response()
}

/// Fields that are empty are left out.
fn address(path: &str, fields: &[(&str, &str)]) -> String {
    let given: Vec<_> = fields.iter().filter(|(_, value)| !value.is_empty()).collect();
    format!("{path}?{}", serde_urlencoded::to_string(given).unwrap_or_default())
        .trim_end_matches('?')
        .to_owned()
}

fn with_problem(mut page: Page, error: anyhow::Error) -> Response {
    Failure(error).respond(|refusal| {
        page.problem = Some(refusal.message);
        page
    })
}

fn words(title: &str, text: &str) -> Page {
    Page::new(title, Words { text, address: "/", label: "Go to the console" })
}

impl From<anyhow::Error> for Sorry {
    fn from(error: anyhow::Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Sorry {
    fn into_response(self) -> Response {
        with_problem(words("That did not work", ""), self.0)
    }
}
