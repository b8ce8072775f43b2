//! A browser's request: its cookies and its form, which no other site has sent.

use std::str::FromStr;

use anyhow::Result;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;

use super::{Answer, Sorry, address, go, with_problem};
use crate::core::team::Refusal;
use crate::features::server::Call;
use crate::features::server::accounts::Entry;
use crate::roles::server::App;
use crate::roles::server::request::{self, invalid};
use crate::roles::web::page::Page;

/// Its name, and for how many seconds it is kept.
pub struct Cookie(&'static str, u32);

pub const SESSION: Cookie = Cookie("pathrule", 12 * 60 * 60);
pub const CHALLENGE: Cookie = Cookie("pathrule-challenge", 10 * 60);
pub const ATTEMPT: Cookie = Cookie("pathrule-attempt", 10 * 60);

/// What a page says after a redirect. The address has only the key, so no link can put words on a page.
const NOTICES: [(&str, &str); 13] = [
    ("saved", "Saved."),
    ("unmatched", "Saved, but no item lies at that path yet. Check its spelling and letter case."),
    ("two-step-on", "Two-step sign-in is on. If you have not saved its recovery codes, make new ones."),
    ("removed", "Removed."),
    ("deleted", "Deleted."),
    ("revoked", "Revoked. It has no access from now on."),
    ("accepted", "Accepted. The team's agents have the change in a moment."),
    ("dismissed", "Dismissed."),
    ("role", "The role is changed."),
    ("reset", "Your password is set. Sign in with it."),
    ("password", "Your password is changed. Your other sign-ins have ended."),
    ("two-step-off", "Two-step sign-in is off."),
    ("farewell", "Your account is deleted."),
];

pub struct Visit {
    /// With the cookie's token.
    pub call: Call,
    pub parts: Parts,
    /// Of the form if one was sent, and else of the query. Never of both: a link chooses the query, and a
    /// form is sent back to the address that it came from.
    fields: Vec<(String, String)>,
}

impl FromRequest<App> for Visit {
    type Rejection = Sorry;

    async fn from_request(request: Request, app: &App) -> Result<Self, Sorry> {
        let (mut parts, body) = request.into_parts();
        let call = Call::from_request_parts(&mut parts, app).await.map_err(|failure| failure.0)?;
        let mut visit = Self { call, parts, fields: Vec::new() };
        visit.fields = match visit.parts.method.is_safe() {
            true => visit.query()?,
            false => visit.ensure_own_form().map(|()| request::form(body))?.await?,
        };
        visit.call.token = visit.cookie(&SESSION).to_owned();
        Ok(visit)
    }
}

impl Visit {
    /// Every browser sends one of the two headers with a form, and a page cannot forge them.
    fn ensure_own_form(&self) -> Result<()> {
        let is_own =
            match (request::header(&self.parts, "sec-fetch-site"), request::header(&self.parts, "origin")) {
                ("", "") => true,
                ("", origin) => origin == self.call.server.url,
                (site, _) => site == "same-origin" || site == "none",
            };
        if is_own { Ok(()) } else { Err(Refusal::of("forbidden", "this form was sent from another site")) }
    }

    pub fn query<T: DeserializeOwned>(&self) -> Result<T> {
        serde_urlencoded::from_str(self.parts.uri.query().unwrap_or_default()).map_err(invalid)
    }

    pub fn has(&self, name: &str) -> bool {
        self.fields.iter().any(|(own, _)| own == name)
    }

    pub fn field(&self, name: &str) -> &str {
        self.fields.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value)
    }

    pub fn choice<T: FromStr<Err = anyhow::Error>>(&self, name: &str) -> Result<T> {
        self.field(name).parse().map_err(invalid)
    }

    /// What is typed unseen is typed twice.
    pub fn new_password(&self, name: &str) -> Result<&str> {
        let is_same = !self.has("again") || self.field("again") == self.field(name);
        if is_same { Ok(self.field(name)) } else { Err(Refusal::of("invalid", "the two passwords differ")) }
    }

    pub fn path(&self) -> &str {
        self.parts.uri.path()
    }

    /// With its query.
    pub fn here(&self) -> &str {
        self.parts.uri.path_and_query().map_or("/", |here| here.as_str())
    }

    /// Where to go after signing in.
    pub fn next(&self) -> &str {
        local(self.field("next"))
    }

    pub fn to_sign_in(&self) -> Response {
        go(&address("/login", &[("next", self.here())]))
    }

    pub fn done(&self, notice: &str) -> Response {
        go(&address(self.path(), &[("done", notice)]))
    }

    pub fn show(&self, mut page: Page) -> Page {
        page.notice = NOTICES.iter().find(|(key, _)| *key == self.field("done")).map(|(_, notice)| *notice);
        page
    }

    /// Runs `act` if the form was sent, and `show` unless that went through.
    pub async fn answer(
        &self,
        act: impl Future<Output = Result<Response>>,
        show: impl Future<Output = Result<Page>>,
    ) -> Answer {
        if self.parts.method.is_safe() {
            return Ok(self.show(show.await?).into_response());
        }
        match act.await {
            Ok(response) => Ok(response),
            Err(error) => Ok(with_problem(show.await?, error)),
        }
    }

    /// With the prefix, a neighbouring subdomain cannot set it.
    fn name(&self, Cookie(name, _): &Cookie) -> String {
        format!("{}{name}", if self.call.server.is_https() { "__Host-" } else { "" })
    }

    pub fn cookie(&self, cookie: &Cookie) -> &str {
        let (start, headers) = (self.name(cookie) + "=", self.parts.headers.get_all(header::COOKIE));
        // Another site's cookie on this host may have any bytes.
        let mut all = headers
            .into_iter()
            .flat_map(|value| value.as_bytes().split(|byte| *byte == b';'))
            .flat_map(str::from_utf8);
        all.find_map(|pair| pair.trim().strip_prefix(&start)).unwrap_or_default()
    }

    /// An empty value removes it.
    pub fn set(&self, cookie: &Cookie, value: &str, mut response: Response) -> Response {
        let (name, seconds) = (self.name(cookie), if value.is_empty() { 0 } else { cookie.1 });
        let secure = if self.call.server.is_https() { "; Secure" } else { "" };
        if let Ok(line) = HeaderValue::try_from(format!(
            "{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"
        )) {
            response.headers_mut().append(header::SET_COOKIE, line);
        }
        response
    }

    pub fn enter(&self, entry: Entry, next: &str) -> Response {
        match entry {
            Entry::Session(token) => self.set(&SESSION, &token, go(local(next))),
            Entry::Challenge(token) => {
                self.set(&CHALLENGE, &token, go(&address("/login/code", &[("next", next)])))
            }
        }
    }
}

/// `/` in place of anything that a browser could take for another site.
pub fn local(address: &str) -> &str {
    let is_plain = address.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let path = address.split(['?', '#']).next().unwrap_or_default();
    if is_plain && path.starts_with('/') && !path.contains("//") { address } else { "/" }
}

#[test]
fn signing_in_leads_only_to_this_site() {
    for other in [
        "",
        "https://a.example",
        "//a.example",
        "/\\a.example",
        "/\t/a.example",
        "/.//a.example",
        "a.example",
        "/\r\nSet-Cookie: a",
    ] {
        assert_eq!(local(other), "/", "{other}");
    }
    assert_eq!(
        local("/oauth/authorize?redirect_uri=https://a.example"),
        "/oauth/authorize?redirect_uri=https://a.example"
    );
}
