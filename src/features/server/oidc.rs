//! Signing in through an OpenID Connect provider, by the code flow with PKCE.
//!
//! The browser keeps the `Attempt` in between, so any server can finish it. Its owner can change it,
//! so nothing in it counts as proof.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use openidconnect::core::{
    CoreAuthPrompt, CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreProviderMetadata,
    CoreUserInfoClaims,
};
use openidconnect::{
    AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet,
    EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge,
    PkceCodeVerifier, RedirectUrl, Scope, SyncHttpClient, TokenResponse,
};
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use super::accounts::{Entry, browser_name};
use super::{Call, new_secret};
use crate::core::team::{Refusal, names};
use crate::features::network;
use crate::platform;

const PATIENCE: Duration = Duration::from_secs(10);
/// How long ago someone may have signed in at the provider, for that to confirm an action.
const FRESH_SECONDS: i64 = 120;

static TURNS: Semaphore = Semaphore::const_new(16);

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

pub struct Provider {
    /// As the button calls it.
    pub name: String,
    issuer: IssuerUrl,
    client_id: ClientId,
    secret: Option<ClientSecret>,
    http: ureq::Agent,
}

#[derive(Serialize, Deserialize)]
pub struct Attempt {
    state: String,
    nonce: String,
    verifier: String,
    /// Someone who is signed in shows that it is still them.
    pub confirms: bool,
    /// The page to go on to.
    pub next: String,
}

struct Identity {
    subject: String,
    verified_email: Option<String>,
    is_fresh: bool,
}

fn is_secure(scheme: &str, host: Option<&str>) -> bool {
    scheme == "https" || scheme == "http" && host.is_some_and(platform::is_loopback)
}

impl SyncHttpClient for Provider {
    type Error = ureq::Error;

    fn call(&self, request: HttpRequest) -> Result<HttpResponse, ureq::Error> {
        let (scheme, host) = (request.uri().scheme_str().unwrap_or_default(), request.uri().host());
        if !is_secure(scheme, host) {
            return Err(ureq::Error::RequireHttpsOnly(request.uri().to_string()));
        }
        let is_near = host.is_some_and(platform::is_loopback);
        let request = self.http.configure_request(request);
        let (head, mut body) =
            self.http.run(if is_near { request.proxy(None) } else { request }.build())?.into_parts();
        Ok(HttpResponse::from_parts(head, body.read_to_vec()?))
    }
}

impl Provider {
    pub fn new(
        issuer: &str,
        client_id: String,
        secret: Option<String>,
        name: Option<String>,
    ) -> Result<Self> {
        let issuer = IssuerUrl::new(issuer.trim().to_owned()).context("--oidc-issuer is not an address")?;
        let host = issuer.url().host_str();
        ensure!(
            is_secure(issuer.url().scheme(), host),
            "--oidc-issuer must use https, since it is another machine"
        );
        Ok(Self {
            name: name.unwrap_or_else(|| host.unwrap_or_default().to_owned()),
            client_id: ClientId::new(client_id),
            secret: secret.map(ClientSecret::new),
            http: network::settings().max_redirects(0).timeout_global(Some(PATIENCE)).build().new_agent(),
            issuer,
        })
    }

    pub fn issuer(&self) -> &str {
        &self.issuer
    }

    /// Discovered each time, so that a rotated key needs no restart.
    fn client(&self, server: &str) -> Result<Client> {
        let metadata = CoreProviderMetadata::discover(&self.issuer, self)?;
        let methods = metadata.token_endpoint_auth_methods_supported();
        let takes_basic =
            methods.is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        Ok(CoreClient::from_provider_metadata(metadata, self.client_id.clone(), self.secret.clone())
            .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody })
            .set_redirect_uri(RedirectUrl::new(format!("{server}/auth/callback"))?))
    }

    fn identify(&self, client: &Client, code: String, verifier: String, nonce: String) -> Result<Identity> {
        let exchange = client.exchange_code(AuthorizationCode::new(code))?;
        let tokens = exchange.set_pkce_verifier(PkceCodeVerifier::new(verifier)).request(self)?;
        let claims = tokens
            .id_token()
            .context("no ID token")?
            .claims(&client.id_token_verifier(), &Nonce::new(nonce))?;
        // A provider may keep the address out of the token.
        let (email, is_verified) = match claims.email() {
            None if client.user_info_url().is_some() => {
                let info: CoreUserInfoClaims = client
                    .user_info(tokens.access_token().clone(), Some(claims.subject().clone()))?
                    .request(self)?;
                (info.email().cloned(), info.email_verified())
            }
            email => (email.cloned(), claims.email_verified()),
        };
        Ok(Identity {
            subject: claims.subject().to_string(),
            verified_email: email
                .filter(|_| is_verified == Some(true))
                .and_then(|email| names::email(&email).ok()),
            is_fresh: claims
                .auth_time()
                .is_some_and(|at| jiff::Timestamp::now().as_second() - at.timestamp() < FRESH_SECONDS),
        })
    }
}

fn provider(server: &super::Server) -> Result<&Provider> {
    server.provider.as_ref().ok_or_else(|| Refusal::of("not_found", "this server has no identity provider"))
}

async fn with_provider<T: Send + 'static>(
    call: &Call,
    work: impl FnOnce(&Provider, Client) -> Result<T> + Send + 'static,
) -> Result<T> {
    provider(&call.server)?;
    call.throttle().await?;
    let (server, turn) = (Arc::clone(&call.server), TURNS.acquire().await?);
    let run = move || {
        let (provider, _turn) = (provider(&server)?, turn);
        work(provider, provider.client(&server.url)?)
    };
    tokio::task::spawn_blocking(run).await?.context(Refusal {
        code: "unavailable".to_owned(),
        message: "signing in with the identity provider failed; the server's log says why".to_owned(),
    })
}

/// Gives the provider's page too.
pub async fn start(call: &Call, confirms: bool, next: String) -> Result<(Attempt, String)> {
    with_provider(call, move |_, client| {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let request = client.authorize_url(
            CoreAuthenticationFlow::AuthorizationCode,
            CsrfToken::new_random,
            Nonce::new_random,
        );
        let request = request.add_scope(Scope::new("email".to_owned())).set_pkce_challenge(challenge);
        let (url, state, nonce) = if confirms {
            request.add_prompt(CoreAuthPrompt::Login).set_max_age(Duration::ZERO)
        } else {
            request
        }
        .url();
        let attempt = Attempt {
            state: state.into_secret(),
            nonce: nonce.secret().clone(),
            verifier: verifier.into_secret(),
            confirms,
            next,
        };
        Ok((attempt, url.into()))
    })
    .await
}

/// `None` if it confirmed the caller. `invitation` lets someone new have an account.
pub async fn finish(
    call: &Call,
    attempt: &Attempt,
    (state, code): (&str, &str),
    invitation: &str,
) -> Result<Option<Entry>> {
    if state != attempt.state {
        return Err(Refusal::of("invalid", "this sign-in was not started in this browser; start again"));
    }
    let (code, verifier, nonce) = (code.to_owned(), attempt.verifier.clone(), attempt.nonce.clone());
    let identity =
        with_provider(call, move |provider, client| provider.identify(&client, code, verifier, nonce))
            .await?;
    let (issuer, outside, token) =
        (provider(&call.server)?.issuer(), call.server.outside()?, new_secret("prw_")?);
    let outcome: String = match attempt.confirms {
        true if !identity.is_fresh => "stale".to_owned(),
        true => outside.value(Some(call.pass()), "auth.vouch($1, $2)", &[&issuer, &identity.subject]).await?,
        false => {
            let (sql, browser) = ("auth.sign_in_from_outside($1, $2, $3, $4, $5, $6)", browser_name(call));
            outside
                .value(
                    None,
                    sql,
                    &[&issuer, &identity.subject, &identity.verified_email, &invitation, &browser, &token],
                )
                .await?
        }
    };
    let problem = match outcome.as_str() {
        "ok" if attempt.confirms => return Ok(None),
        "stale" => "the identity provider did not have you sign in again, so it cannot confirm this",
        "unverified_identity" => "the identity provider has not verified your email address",
        "not_invited" => {
            "there is no account for that address; open the invitation that was made for it, or ask an admin for one"
        }
        "other_identity" => "this account belongs to another identity at the provider",
        "unverified_account" => {
            "a password account has that address, but has not verified it, so the two are not linked; \
             sign in with the password, or reset it by a link, which verifies the address"
        }
        outcome => return Entry::of(outcome, token).map(Some),
    };
    Err(Refusal::of("forbidden", problem))
}
