//! The authorization code flow of OAuth 2.1, by which a user lets a client use the MCP endpoint.

use anyhow::Result;
use data_encoding::BASE64URL_NOPAD;
use serde::Deserialize;
use url::Url;
use uuid::Uuid;

use super::oauth_clients::{self, Client};
use super::{Call, Server, new_secret, remote_mcp, tokens};
use crate::core::team::{Permission, Refusal, Tokens};

const VERIFIER_BYTES: std::ops::RangeInclusive<usize> = 43..=128;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Request {
    response_type: String,
    client_id: String,
    redirect_uri: String,
    scope: String,
    state: Option<String>,
    code_challenge: String,
    code_challenge_method: String,
    resource: String,
}

/// A request whose client and redirect are known to belong together, so that it can be answered there.
pub struct Asked {
    pub client: Client,
    redirect: Url,
    /// As the client spelled it.
    redirect_uri: String,
    request: Request,
}

/// Tokens are for the MCP endpoint alone. Clients name it with or without its path, and older ones not at all.
pub fn ensure_resource(server: &Server, resource: &str) -> Result<()> {
    let named = resource.trim_end_matches('/');
    if ["", &server.url, &server.mcp_url()].iter().any(|own| own.eq_ignore_ascii_case(named)) {
        return Ok(());
    }
    Err(Refusal::of("invalid_target", format!("the only resource here is {}", server.mcp_url())))
}

impl Request {
    /// Gives the PKCE challenge.
    pub fn checked(&self, server: &Server) -> Result<Vec<u8>> {
        if self.response_type != "code" {
            return Err(Refusal::of("unsupported_response_type", "the client must ask for a code"));
        }
        ensure_resource(server, &self.resource)?;
        let challenge = BASE64URL_NOPAD.decode(self.code_challenge.as_bytes()).ok();
        (challenge.filter(|challenge| challenge.len() == 32 && self.code_challenge_method == "S256"))
            .ok_or_else(|| {
                Refusal::of("invalid_request", "the client must send a PKCE challenge, by the method S256")
            })
    }
}

impl Asked {
    pub async fn of(call: &Call, request: Request) -> Result<Self> {
        let client = oauth_clients::find(call, &request.client_id).await?;
        let foreign = || Refusal::of("invalid", "the address to go back to is not one of this client's");
        let redirect_uri = client.redirect(&request.redirect_uri).ok_or_else(foreign)?.to_owned();
        Ok(Self { redirect: Url::parse(&redirect_uri)?, redirect_uri, client, request })
    }

    /// Where to send the browser, if the request is not one that the user could approve.
    pub fn fault(&self, server: &Server) -> Option<String> {
        let refusal: Refusal = self.request.checked(server).err()?.downcast().ok()?;
        Some(self.answer(server, &[("error", &refusal.code), ("error_description", &refusal.message)]))
    }

    /// Clients add scopes of other servers, such as `offline_access`. With none of ours, the user chooses from all.
    pub fn permissions(&self) -> Vec<Permission> {
        let is_asked =
            |permission: &Permission| self.request.scope.split(' ').any(|word| word == permission.as_str());
        let names_any = Permission::ALL.iter().any(is_asked);
        Permission::ALL.into_iter().filter(|permission| !names_any || is_asked(permission)).collect()
    }

    /// Where the code goes, as a person can judge it.
    pub fn destination(&self) -> String {
        match (self.redirect.scheme(), self.redirect.host_str().unwrap_or_default()) {
            ("https", host) => host.to_owned(),
            ("http", host) => format!("a program on your own machine ({host})"),
            (scheme, _) => format!("the app that opens {scheme}: links"),
        }
    }

    pub fn deny(&self, server: &Server) -> String {
        self.answer(server, &[("error", "access_denied")])
    }

    /// Without a workspace, it is for all that the user can reach.
    pub async fn approve(
        &self,
        call: &Call,
        chosen: impl Fn(Permission) -> bool,
        workspace: Option<&str>,
    ) -> Result<String> {
        let scopes: Vec<&str> = self
            .permissions()
            .into_iter()
            .filter(|permission| chosen(*permission))
            .map(Permission::as_str)
            .collect();
        if scopes.is_empty() {
            return Err(Refusal::of("invalid", "allow at least one thing, or deny the request"));
        }
        let (server, code, client) = (&call.server, new_secret("")?, &self.client);
        let (challenge, workspace) =
            (self.request.checked(server)?, workspace.map(|id| id.parse::<Uuid>().unwrap_or_default()));
        call.perform(
            "auth.authorize($1, $2, $3, $4, $5, $6, $7, $8)",
            &[
                &code,
                &client.client_id,
                &client.name(),
                &self.redirect_uri,
                &challenge,
                &server.mcp_url(),
                &scopes,
                &workspace,
            ],
        )
        .await?;
        Ok(self.answer(server, &[("code", &code)]))
    }

    /// `iss` lets a client tell which server answered (RFC 9207).
    fn answer(&self, server: &Server, fields: &[(&str, &str)]) -> String {
        let (mut url, state) =
            (self.redirect.clone(), self.request.state.iter().map(|state| ("state", state)));
        url.query_pairs_mut().extend_pairs(fields).extend_pairs(state).append_pair("iss", &server.url);
        url.into()
    }
}

pub async fn redeem(
    call: &Call,
    code: &str,
    client_id: &str,
    redirect_uri: Option<&str>,
    verifier: &str,
) -> Result<Tokens> {
    if !VERIFIER_BYTES.contains(&verifier.len()) {
        return Err(Refusal::of("invalid_grant", "the code_verifier must have 43 to 128 characters"));
    }
    let (family, next) = (new_secret("prr_")?, new_secret("")?);
    let tokens = tokens::tokens(&family, &next)?;
    let sql = "auth.redeem_code($1, $2, $3, $4, $5, $6, $7)";
    call.prove(sql, &[&code, &client_id, &redirect_uri, &verifier, &family, &next, &tokens.access_token])
        .await?;
    with_scope(call, tokens).await
}

/// The user may have allowed less than the client asked for. A device's tokens have no scope.
pub async fn with_scope(call: &Call, tokens: Tokens) -> Result<Tokens> {
    let scopes = match remote_mcp::connect(Call { token: tokens.access_token.clone(), ..call.clone() }).await
    {
        Err(error) if Refusal::is(&error, "unauthenticated") => return Ok(tokens),
        connection => connection?.grant.scopes,
    };
    Ok(Tokens { scope: Some(Permission::spaced(&scopes)), ..tokens })
}
