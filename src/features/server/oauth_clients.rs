//! What is known of a remote MCP client: what it registered (RFC 7591), or the document at its id.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use url::Url;

use super::{Call, log, new_secret, public_web};
use crate::core::team::{Refusal, names};
use crate::core::text::summary;
use crate::platform;

const MAX_REDIRECTS: usize = 20;
const MAX_ADDRESS_BYTES: usize = 1_000;
const MAX_NAME_CHARACTERS: usize = 60;
/// A browser handles these itself, so they lead to no app.
const BROWSER_SCHEMES: [&str; 11] = [
    "about",
    "blob",
    "data",
    "file",
    "filesystem",
    "ftp",
    "javascript",
    "vbscript",
    "view-source",
    "ws",
    "wss",
];

static TURNS: Semaphore = Semaphore::const_new(8);

#[derive(Serialize, Deserialize)]
pub struct Client {
    #[serde(default)]
    pub client_id: String,
    client_name: Option<String>,
    redirect_uris: Vec<String>,
}

fn is_plain(address: &str) -> bool {
    address.len() <= MAX_ADDRESS_BYTES
        && address.bytes().all(|byte| byte.is_ascii_graphic() && !b"#\\".contains(&byte))
}

fn has_no_user(url: &Url) -> bool {
    url.username().is_empty() && url.password().is_none()
}

/// A code may go to an https page, to a program on the user's machine, or to an app's own scheme.
fn is_safe_redirect(address: &str) -> bool {
    Url::parse(address).ok().filter(|url| is_plain(address) && has_no_user(url)).is_some_and(|url| match url
        .scheme()
    {
        "http" => url.host_str().is_some_and(platform::is_loopback),
        scheme => !BROWSER_SCHEMES.contains(&scheme),
    })
}

/// In its one spelling, so that the host that the user is shown is the one that is asked.
fn document_address(client_id: &str) -> Option<Url> {
    let url = Url::parse(client_id).ok().filter(|url| url.as_str() == client_id && is_plain(client_id))?;
    (url.scheme() == "https" && url.path() != "/" && has_no_user(&url) && url.domain().is_some())
        .then_some(url)
}

impl Client {
    fn parse(json: &[u8]) -> Result<Self> {
        let client: Self = serde_json::from_slice(json)?;
        ensure!(
            (1..=MAX_REDIRECTS).contains(&client.redirect_uris.len()),
            "give 1 to {MAX_REDIRECTS} redirect_uris"
        );
        if let Some(address) = client.redirect_uris.iter().find(|address| !is_safe_redirect(address)) {
            let rule = "it needs https, this machine or an app's own scheme, and no fragment";
            return Err(Refusal::of(
                "invalid_redirect_uri",
                format!("{:?} cannot take a code: {rule}", summary(address, 100)),
            ));
        }
        Ok(client)
    }

    fn described_at(client_id: &str, document: &[u8]) -> Result<Self> {
        let client = Self::parse(document)?;
        ensure!(client.client_id == client_id, "it names another client_id");
        Ok(client)
    }

    /// The client chose it, so it proves nothing.
    pub fn name(&self) -> String {
        let name = names::label(self.client_name.as_deref().unwrap_or_default(), MAX_NAME_CHARACTERS);
        if name.is_empty() { "An unnamed client".to_owned() } else { name }
    }

    /// The host that has published its description.
    pub fn publisher(&self) -> Option<String> {
        document_address(&self.client_id)?.domain().map(str::to_owned)
    }

    /// The address must be one of the client's, letter for letter. Only where that is on the user's machine
    /// and has no port may the request add one, since a program there gets its port by chance (RFC 8252).
    pub fn redirect<'a>(&'a self, asked: &'a str) -> Option<&'a str> {
        if let ("", [only]) = (asked, &self.redirect_uris[..]) {
            return Some(only);
        }
        let portless = Url::parse(asked).ok().filter(|url| url.scheme() == "http").and_then(|url| {
            let start = format!("http://{}", url.host_str()?);
            Some(format!("{start}{}", asked.strip_prefix(&format!("{start}:{}", url.port()?))?))
        });
        self.redirect_uris.iter().any(|own| own == asked || Some(own) == portless.as_ref()).then_some(asked)
    }
}

pub async fn register(call: &Call, json: &[u8]) -> Result<Client> {
    let refused = |error: anyhow::Error| match error.is::<Refusal>() {
        true => error,
        false => Refusal::of("invalid_client_metadata", summary(&error.to_string(), 300)),
    };
    let client = Client::parse(json).map_err(refused)?;
    let client = Client { client_id: new_secret("")?, client_name: Some(client.name()), ..client };
    call.prove(
        "auth.register_client($1, $2, $3, $4)",
        &[&client.client_id, &client.client_name, &client.redirect_uris, &call.source],
    )
    .await?;
    Ok(client)
}

/// Only for someone who is signed in, so a stranger cannot make the server fetch anything.
pub async fn find(call: &Call, client_id: &str) -> Result<Client> {
    let registered: Option<Client> = call.value("auth.client($1)", &[&client_id]).await?;
    if let Some(client) = registered {
        return Ok(Client { client_id: client_id.to_owned(), ..client });
    }
    let unknown = || {
        Refusal::of(
            "invalid",
            "this client is not registered here; remove the connection in the client, and add it again",
        )
    };
    let url = document_address(client_id).ok_or_else(unknown)?;
    call.throttle().await?;
    let turn = TURNS.acquire().await?;
    let fetched = tokio::task::spawn_blocking(move || (public_web::fetch(url.as_str()), turn).0).await?;
    // How it failed would tell which names exist inside the server's network.
    let fetched = fetched.inspect_err(|error| log::fault("cannot fetch a client's description", error)).ok();
    let client = fetched
        .context("it cannot be fetched from a public address")
        .and_then(|document| Client::described_at(client_id, &document));
    client.map_err(|error| {
        Refusal::of(
            "invalid",
            format!("the client's description is of no use: {}", summary(&error.to_string(), 200)),
        )
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_description_is_at_a_named_https_host_and_names_itself() {
        let id = "https://app.example/client.json";
        assert!(document_address(id).is_some());
        for other in [
            "http://app.example/c",
            "https://app.example",
            "https://app.example/",
            "https://u@app.example/c",
            "https://app.example/a/../c",
            "https://app.example/c#x",
            "https://APP.example/c",
            "https://10.0.0.1/c",
            "https://0x7f.1/c",
            "https://[::1]/c",
            "file:///c",
        ] {
            assert!(document_address(other).is_none(), "{other}");
        }
        let read = |own| {
            Client::described_at(
                id,
                json!({ "client_id": own, "redirect_uris": ["https://app.example/back"] })
                    .to_string()
                    .as_bytes(),
            )
        };
        assert_eq!(read(id).unwrap().publisher().unwrap(), "app.example");
        assert!(read("https://other.example/client.json").is_err());
    }

    #[test]
    fn a_redirect_is_matched_exactly() {
        let own = [
            "https://app.example/back",
            "http://127.0.0.1:8000/back",
            "http://localhost/any",
            "editor://x/back",
        ];
        let client = Client::parse(json!({ "redirect_uris": own }).to_string().as_bytes()).unwrap();
        for asked in own.into_iter().chain(["http://localhost:4711/any"]) {
            assert_eq!(client.redirect(asked), Some(asked));
        }
        for asked in [
            "",
            "https://app.example/back/",
            "https://app.example/back?x",
            "https://app.example:8443/back",
            "https://APP.example/back",
            "https://app.example/x/../back",
            "http://127.0.0.1:8001/back",
            "http://127.0.0.1/back",
            "http://localhost:1/any/more",
            "http://localhost:1@app.example/any",
            "http://localhost.app.example:1/any",
        ] {
            assert_eq!(client.redirect(asked), None, "{asked}");
        }
        for address in [
            "http://app.example/b",
            "javascript:alert(1)",
            "DATA:text/html,x",
            "https://a.example/#x",
            "https://u@a.example/",
            "/b",
            "https://a.example/\r\n",
        ] {
            assert!(!is_safe_redirect(address), "{address}");
        }
    }
}
