//! A browser without a window: it keeps cookies and follows redirects. And a remote MCP client.

use std::cell::RefCell;
use std::collections::BTreeMap;

use data_encoding::{BASE32_NOPAD, BASE64URL_NOPAD};
use serde_json::{Value, json};
use url::Url;

use super::team::*;
use super::*;

/// Nothing listens there, and nothing is sent there.
pub const REDIRECT: &str = "https://client.example/back";
pub const VERIFIER: &str = "a-verifier-of-at-least-forty-three-characters";

pub struct Browser {
    pub server: String,
    cookies: RefCell<BTreeMap<String, String>>,
}

pub struct Connected {
    server: String,
    pub id: String,
    pub tokens: Value,
}

/// The authenticator's code, this many steps from now.
pub fn code(key: &str, ahead: i64) -> String {
    let key = BASE32_NOPAD.decode(key.replace(' ', "").as_bytes()).unwrap();
    let step = jiff::Timestamp::now().as_second() / 30 + ahead;
    let mac = ring::hmac::sign(
        &ring::hmac::Key::new(ring::hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &key),
        &step.to_be_bytes(),
    );
    let at = usize::from(mac.as_ref()[19] & 15);
    format!(
        "{:06}",
        (u32::from_be_bytes(mac.as_ref()[at..at + 4].try_into().unwrap()) & 0x7fff_ffff) % 1_000_000
    )
}

pub fn parameter(address: &str, name: &str) -> String {
    Url::parse(address)
        .unwrap()
        .query_pairs()
        .find(|(own, _)| own == name)
        .map(|(_, value)| value.into_owned())
        .unwrap_or_default()
}

impl Server {
    pub fn browser(&self, cookie: &str) -> Browser {
        let cookies = cookie.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()));
        Browser { server: self.url.clone(), cookies: RefCell::new(cookies.into_iter().collect()) }
    }
}

impl Browser {
    pub fn get(&self, address: &str) -> Answer {
        self.send("GET", address, "")
    }

    pub fn post(&self, address: &str, fields: &[(&str, &str)]) -> Answer {
        self.send("POST", address, &serde_urlencoded::to_string(fields).unwrap())
    }

    /// Stops before a redirect that leaves this machine. The header `at` says where it ended.
    fn send(&self, method: &str, address: &str, body: &str) -> Answer {
        let url = Url::parse(&self.server).unwrap().join(address).unwrap();
        let cookies: Vec<String> =
            self.cookies.borrow().iter().map(|(name, value)| format!("{name}={value}")).collect();
        let mut answer = http(method, url.as_str(), &[("cookie", &cookies.join("; "))], body);
        for line in answer.headers.get_all("set-cookie") {
            let (name, value) = line.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
            self.cookies.borrow_mut().insert(name.to_owned(), value.to_owned());
        }
        answer.headers.insert("at", url.as_str().parse().unwrap());
        match url.join(answer.header("location")).unwrap() {
            next if (300..400).contains(&answer.status) && next.host_str() == Some("127.0.0.1") => {
                self.get(next.as_str())
            }
            _ => answer,
        }
    }

    pub fn sign_in(&self, email: &str) -> Answer {
        self.post("/login", &[("email", email), ("password", PASSWORD)])
    }

    pub fn is_signed_in(&self) -> bool {
        self.get("/account").text.contains("You are signed in as")
    }

    pub fn confirm(&self, deed: &str, code: &str) -> Answer {
        self.post(&format!("/confirm?deed={deed}"), &[("password", PASSWORD), ("code", code)])
    }

    /// Turns on two-step sign-in. Gives the key and the recovery codes.
    pub fn enrol(&self) -> (String, Vec<String>) {
        let key = self.confirm("enrol", "").between("class=\"copy\">", "<").to_owned();
        let shown = self.post("/account/two-step", &[("code", &code(&key, 0))]);
        (key, shown.between("class=\"copy\">", "<").lines().map(str::to_owned).collect())
    }

    pub fn register(&self, name: &str) -> String {
        let client = json!({ "client_name": name, "redirect_uris": [REDIRECT] }).to_string();
        http("POST", &format!("{}/oauth/register", self.server), &[], &client).is(201, &[]).json()["client_id"].as_str().unwrap().to_owned()
    }

    /// The address of the consent page, with `changes` to a good request.
    pub fn consent_page(&self, client: &str, changes: &[(&str, &str)]) -> String {
        let challenge =
            BASE64URL_NOPAD.encode(ring::digest::digest(&ring::digest::SHA256, VERIFIER.as_bytes()).as_ref());
        let good = [
            ("response_type", "code"),
            ("client_id", client),
            ("redirect_uri", REDIRECT),
            ("state", "a&b"),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ];
        let fields: BTreeMap<_, _> = good.iter().chain(changes).copied().collect();
        format!("/oauth/authorize?{}", serde_urlencoded::to_string(fields).unwrap())
    }

    pub fn approve(&self, client: &str, scopes: &[&str], workspace: &str) -> String {
        let fields: Vec<_> = scopes
            .iter()
            .map(|scope| (*scope, "on"))
            .chain([("decision", "approve"), ("workspace", workspace)])
            .collect();
        parameter(self.post(&self.consent_page(client, &[]), &fields).is(303, &[]).header("location"), "code")
    }

    pub fn redeem(&self, client: &str, code: &str, changes: &[(&str, &str)]) -> Answer {
        let good = [
            ("grant_type", "authorization_code"),
            ("client_id", client),
            ("code", code),
            ("redirect_uri", REDIRECT),
            ("code_verifier", VERIFIER),
        ];
        let fields: BTreeMap<_, _> = good.iter().chain(changes).copied().collect();
        post(&format!("{}/oauth/token", self.server), "", &Vec::from_iter(fields))
    }

    pub fn connect(&self, scopes: &[&str], workspace: &str) -> Connected {
        let id = self.register("Cloud");
        let tokens = self.redeem(&id, &self.approve(&id, scopes, workspace), &[]).is(200, &[]).json();
        Connected { server: self.server.clone(), id, tokens }
    }
}

pub fn rpc(server: &str, token: &str, method: &str, params: Value) -> Answer {
    let bearer = format!("Bearer {token}");
    let headers = [
        ("authorization", &*bearer),
        ("accept", "application/json, text/event-stream"),
        ("content-type", "application/json"),
        ("mcp-protocol-version", "2025-06-18"),
    ];
    http(
        "POST",
        &format!("{server}/mcp"),
        &headers,
        &json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string(),
    )
}

impl Connected {
    pub fn token(&self) -> &str {
        self.tokens["access_token"].as_str().unwrap()
    }

    pub fn send(&self, tool: &str, arguments: Value) -> Answer {
        rpc(
            &self.server,
            self.token(),
            "tools/call",
            json!({ "name": format!("pathrule_{tool}"), "arguments": arguments }),
        )
    }

    #[track_caller]
    fn text(&self, tool: &str, arguments: Value, is_error: bool) -> String {
        let reply = self.send(tool, arguments).is(200, &[]).json();
        assert_eq!(reply["result"]["isError"] == true, is_error, "{reply}");
        reply["result"]["content"][0]["text"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> String {
        self.text(tool, arguments, false)
    }

    #[track_caller]
    pub fn refusal(&self, tool: &str, arguments: Value) -> String {
        self.text(tool, arguments, true)
    }
}

impl Machine {
    /// Runs a script of `tests/clients`.
    pub fn node(&self, script: &str) -> Command {
        let mut node = self.program("node");
        node.env("PATH", std::env::var_os("PATH").unwrap())
            .arg(Path::new(PROJECT).join("tests/clients").join(script));
        node
    }
}
