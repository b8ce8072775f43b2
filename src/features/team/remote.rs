//! Calls a team server, and renews the token when the server asks for that.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use ureq::http::{Request, Uri, request};

use super::credentials::{Credentials, Keeper};
use super::replica::Upstream;
use crate::core::signals::Incident;
use crate::core::team::account::Reauthenticate;
use crate::core::team::api::{List, Listed, MAX_PAGE};
use crate::core::team::feed::{Feed, Push, PushActivity, ReadFeed, Receipts};
use crate::core::team::{API, Endpoint, GRANT_HEADER, Refusal, Tokens};
use crate::core::text::summary;
use crate::features::home::Home;
use crate::features::network;
use crate::features::server::new_secret;
use crate::platform;

pub(super) const CLIENT_ID: (&str, &str) = ("client_id", "pathrule");
const MAX_REPLY_BYTES: u64 = 64 << 20;

pub struct Remote {
    pub server: String,
    client: ureq::Agent,
    proof: Proof,
    deadline: Option<Duration>,
}

enum Proof {
    SignIn(Keeper),
    Token(String),
}

fn is_on_this_machine(uri: &Uri) -> bool {
    platform::is_loopback(uri.host().unwrap_or_default())
}

/// A server's address in its one spelling. Passwords go there, so plain HTTP is for this machine only.
pub fn server_url(typed: &str) -> Result<String> {
    let typed = typed.trim().trim_end_matches('/').to_lowercase();
    let (scheme, host) =
        typed.split_once("://").map_or((None, &*typed), |(scheme, host)| (Some(scheme), host));
    let uri = format!("https://{host}").parse::<Uri>().ok().filter(|_| !host.contains(['/', '@', '?', '#']));
    let uri = uri.context("a server's address looks like https://pathrule.example.com, with no path")?;
    match (scheme, is_on_this_machine(&uri)) {
        (Some("http") | None, true) => Ok(format!("http://{}", host.strip_suffix(":80").unwrap_or(host))),
        (Some("https") | None, _) => Ok(format!("https://{}", host.strip_suffix(":443").unwrap_or(host))),
        _ => bail!("{} must use https, since it is another machine", summary(&typed, 100)),
    }
}

impl Remote {
    /// As the user who is signed in there.
    pub fn new(home: &Home, server: &str) -> Self {
        Self::with(server, Proof::SignIn(Keeper::new(home, server)))
    }

    pub fn with_token(server: &str, token: &str) -> Self {
        Self::with(server, Proof::Token(token.trim().to_owned()))
    }

    fn with(server: &str, proof: Proof) -> Self {
        Self { server: server.to_owned(), client: network::client(), proof, deadline: None }
    }

    /// For a call that the user did not ask for, and should not wait for.
    pub fn impatient(self) -> Self {
        Self { deadline: Some(Duration::from_secs(2)), ..self }
    }

    /// For a call that waits for a model.
    pub fn patient(self) -> Self {
        Self {
            client: network::settings().timeout_per_read(Some(Duration::from_secs(300))).build().new_agent(),
            ..self
        }
    }

    /// `ids` stand for the placeholders of the path.
    pub fn call<E: Endpoint>(&self, ids: &[&str], input: &E) -> Result<E::Reply> {
        self.call_with(ids, input, "")
    }

    /// For an operation that needs the password again. `code` is asked for if the account has a second step.
    pub fn call_as_confirmed<E: Endpoint>(
        &self,
        ids: &[&str],
        input: &E,
        password: String,
        code: impl FnOnce() -> Result<String>,
    ) -> Result<E::Reply> {
        let action = E::GRANT.context("this operation takes no grant")?;
        let proof = Reauthenticate { action, password, code: String::new() };
        let granted = match self.call(&[], &proof) {
            Err(error) if Refusal::is(&error, "code_required") => {
                self.call(&[], &Reauthenticate { code: code()?, ..proof })
            }
            granted => granted,
        };
        self.call_with(ids, input, &granted?.grant)
    }

    /// Every page.
    pub fn list<T: Listed>(&self, ids: &[&str]) -> Result<Vec<T>> {
        self.list_first(ids, usize::MAX)
    }

    pub fn list_first<T: Listed>(&self, ids: &[&str], limit: usize) -> Result<Vec<T>> {
        let (mut items, mut next) = (Vec::new(), Some(0));
        while let Some(offset) = next.filter(|_| items.len() < limit) {
            let size = (limit - items.len()).min(MAX_PAGE as usize) as u32;
            let page = self.call(ids, &List::<T>::from(offset, size))?;
            items.extend(page.items);
            next = page.next.filter(|next| *next > offset);
        }
        Ok(items)
    }

    fn call_with<E: Endpoint>(&self, ids: &[&str], input: &E, grant: &str) -> Result<E::Reply> {
        let mut ids = ids.iter().map(|id| utf8_percent_encode(id, NON_ALPHANUMERIC).to_string());
        let fill =
            |part: &str| if part.starts_with('{') { ids.next().unwrap_or_default() } else { part.to_owned() };
        let path = E::PATH.split('/').map(fill).collect::<Vec<_>>().join("/");
        let (query, body) = match E::has_body() {
            true => (String::new(), serde_json::to_vec(input)?),
            false => (format!("?{}", serde_urlencoded::to_string(input)?), Vec::new()),
        };
        let send = |token: &str| {
            let request = Request::builder().method(E::METHOD).uri(format!(
                "{}{API}{path}{}",
                self.server,
                query.trim_end_matches('?')
            ));
            let request =
                request.header("authorization", format!("Bearer {token}")).header(GRANT_HEADER, grant);
            self.exchange(request.header("content-type", "application/json"), &body)
        };
        let keeper = match &self.proof {
            Proof::Token(token) => return send(token),
            Proof::SignIn(keeper) => keeper,
        };
        let token = keeper.read().ok_or_else(|| self.signed_out())?.access_token;
        match send(&token) {
            Err(error) if Refusal::is(&error, "unauthenticated") => send(&self.renew(keeper, &token)?),
            reply => reply,
        }
    }

    fn signed_out(&self) -> anyhow::Error {
        Refusal::of(
            "unauthenticated",
            format!("you are not signed in; run `pathrule login --server {}`", self.server),
        )
    }

    fn renew(&self, keeper: &Keeper, stale: &str) -> Result<String> {
        let locked = keeper.lock()?;
        let mut credentials = keeper.read().ok_or_else(|| self.signed_out())?;
        if credentials.access_token != stale {
            return Ok(credentials.access_token);
        }
        let next = credentials.next_secret.take().map_or_else(|| new_secret(""), Ok)?;
        credentials.next_secret = Some(next.clone());
        locked.save(&credentials)?;
        let fields = [
            CLIENT_ID,
            ("grant_type", "refresh_token"),
            ("refresh_token", &credentials.refresh_token),
            ("next_secret", &next),
        ];
        match self.post_form("/oauth/token", &fields) {
            Err(error) if Refusal::is(&error, "invalid_grant") => locked.forget().and(Err(self.signed_out())),
            tokens => {
                let credentials = self.credentials(tokens?);
                locked.save(&credentials).map(|()| credentials.access_token)
            }
        }
    }

    pub(super) fn credentials(&self, Tokens { access_token, refresh_token, .. }: Tokens) -> Credentials {
        Credentials { server: self.server.clone(), access_token, refresh_token, next_secret: None }
    }

    pub(super) fn post_form<T: DeserializeOwned>(&self, path: &str, fields: &[(&str, &str)]) -> Result<T> {
        let request = Request::post(format!("{}{path}", self.server))
            .header("content-type", "application/x-www-form-urlencoded");
        self.exchange(request, serde_urlencoded::to_string(fields)?.as_bytes())
    }

    fn exchange<T: DeserializeOwned>(&self, request: request::Builder, body: &[u8]) -> Result<T> {
        let (server, request) =
            (&self.server, request.body(body).context("the token has a character that no token has")?);
        let is_near = is_on_this_machine(request.uri());
        // A redirect could take a password elsewhere.
        let request = self.client.configure_request(request).max_redirects(0).timeout_global(self.deadline);
        let request = if is_near { request.proxy(None) } else { request }.build();
        let mut response = self.client.run(request).with_context(|| format!("cannot reach {server}"))?;
        let bytes = response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec();
        let (status, bytes) =
            (response.status(), bytes.with_context(|| format!("the reply of {server} broke off"))?);
        if let Some(Ok(refusal)) = (!status.is_success()).then(|| serde_json::from_slice::<Refusal>(&bytes)) {
            return Err(refusal.into());
        }
        ensure!(status.is_success(), "{server} answered {status}; is a Pathrule server running there?");
        serde_json::from_slice(&bytes)
            .ok()
            .with_context(|| format!("{server} does not answer as a Pathrule server of this release"))
    }
}

impl Upstream for Remote {
    fn incidents(&self, workspace: &str) -> Result<Vec<Incident>> {
        self.list(&[workspace])
    }

    fn read(&self, workspace: &str, page: ReadFeed) -> Result<Feed> {
        self.call(&[workspace], &page)
    }

    fn push(&self, workspace: &str, changes: Push) -> Result<Receipts> {
        self.call(&[workspace], &changes)
    }

    fn push_activity(&self, workspace: &str, entries: PushActivity) -> Result<()> {
        self.call(&[workspace], &entries).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_has_one_spelling_and_plain_http_stays_on_this_machine() {
        for (typed, url) in [
            (" HTTPS://Rules.Example.com:443/ ", "https://rules.example.com"),
            ("rules.example.com:8443", "https://rules.example.com:8443"),
            ("localhost:7878", "http://localhost:7878"),
            ("http://[::1]:7878", "http://[::1]:7878"),
            ("https://127.0.0.1:7878", "https://127.0.0.1:7878"),
        ] {
            assert_eq!(server_url(typed).unwrap(), url);
        }
        for typed in [
            "",
            "http://example.com",
            "http://localhost@example.com",
            "ftp://localhost",
            "https://example.com/x",
        ] {
            assert!(server_url(typed).is_err(), "{typed}");
        }
    }
}
