//! Signing in through a real OpenID provider, and mail through a real SMTP server.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::Value;

use crate::support::browser::*;
use crate::support::team::*;
use crate::support::*;

struct Outside {
    process: Child,
    issuer: String,
    server: Server,
}

impl Outside {
    fn start() -> Self {
        let mut host = Machine::bare();
        let mut process = host
            .node("outside.mjs")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let started: Value = serde_json::from_str(
            &BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap(),
        )
        .unwrap();
        let [issuer, smtp] = ["issuer", "smtp"].map(|name| started[name].as_str().unwrap().to_owned());
        host.variables.push(("PATHRULE_OIDC_CLIENT_SECRET", "s3cret+/"));
        let server = Server::with(
            host,
            &[
                "--oidc-issuer",
                &issuer,
                "--oidc-client-id",
                "pathrule",
                "--smtp-url",
                &smtp,
                "--mail-from",
                "pathrule@example.com",
            ],
        );
        http("POST", &format!("{issuer}/callback"), &[], &format!("{}/auth/callback", server.url))
            .is(200, &[]);
        Self { process, issuer, server }
    }

    fn choose(&self, person: &str) {
        http("GET", &format!("{}/as/{person}", self.issuer), &[], "").is(200, &[]);
    }

    fn sign_in(&self, person: &str, next: &str) -> (Browser, Answer) {
        self.choose(person);
        let browser = self.server.browser("");
        let answer = browser.get(&format!("/auth/start?next={}", next.trim_start_matches(&self.server.url)));
        (browser, answer)
    }

    /// The link in each message.
    fn links(&self) -> Vec<String> {
        let mail: Vec<String> =
            serde_json::from_str(&http("GET", &format!("{}/mail", self.issuer), &[], "").text).unwrap();
        mail.iter()
            .map(|text| {
                text.replace("=\r\n", "").lines().find(|line| line.starts_with("http")).unwrap().to_owned()
            })
            .collect()
    }
}

impl Drop for Outside {
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        self.process.wait().unwrap();
    }
}

#[test]
fn an_invited_identity_gets_an_account_and_confirms_by_signing_in_again() {
    let outside = Outside::start();
    let (server, owner) = (&outside.server, outside.server.founder("owner", "acme"));
    outside.sign_in("new", "/").1.is(403, &["There is no account for that address"]);
    let link = owner.json(&["member", "invite", "new@example.com"])["link"].as_str().unwrap().to_owned();
    assert_eq!(outside.links(), [link.as_str()]);
    outside.sign_in("else", &link).1.is(403, &["There is no account for that address"]);
    outside.sign_in("unverified~new", &link).1.is(403, &["has not verified"]);
    outside.sign_in("", &link).1.is(403, &["did not sign you in"]);
    let (browser, answer) = outside.sign_in("new", &link);
    answer.is(200, &["Continue as new@example.com"]);
    browser.post(&link, &[]).is(200, &["acme"]);
    outside.sign_in("impostor~new", "/").1.is(403, &["another identity"]);
    server.browser("").post("/login", &[("email", "new@example.com"), ("password", "")]).is(403, &[]);

    browser.post("/confirm?deed=enrol", &[]).is(403, &["Confirm with"]);
    outside.choose("new");
    browser.get("/auth/start?confirms=1&next=/account");
    let key = browser.post("/confirm?deed=enrol", &[]).between("class=\"copy\">", "<").to_owned();
    browser.post("/account/two-step", &[("code", &code(&key, 0))]).is(200, &["Save your recovery codes"]);
    browser.post("/confirm?deed=turn_off", &[("code", &code(&key, 1))]).is(403, &["confirm again"]);

    let (again, answer) = outside.sign_in("new", "/");
    answer.is(200, &["Enter your code"]);
    assert!(!again.is_signed_in());
    again.post("/login/code", &[("code", &code(&key, 1))]);
    assert!(again.is_signed_in());
}

#[test]
fn a_password_account_is_linked_only_once_a_reset_has_verified_its_address() {
    let outside = Outside::start();
    let (server, squatter) = (&outside.server, outside.server.founder("victim", "acme"));
    let (browser, answer) = outside.sign_in("victim", "/");
    answer.is(403, &["so the two are not linked"]);
    assert!(!browser.is_signed_in());

    let [unknown, known] = ["nobody@example.com", "Victim@example.com"]
        .map(|email| browser.post("/forgot", &[("email", email)]).text);
    assert_eq!(unknown, known);
    eventually(|| outside.links().len() == 1);
    let (link, password) = (&outside.links()[0], [("password", "the victim's own")]);
    browser.post(link, &password).is(200, &["Your password is set"]);
    browser.post(link, &password).is(404, &[]);
    assert!(
        outside.sign_in("victim", "/").0.is_signed_in() && !server.browser(&squatter.cookie).is_signed_in()
    );
    lacks(&server.log(), &["victim", link.rsplit('/').next().unwrap()]);
}

#[test]
fn a_callback_counts_only_in_the_browser_that_started_it() {
    let outside = Outside::start();
    let server = &outside.server;
    let started = server.get("/auth/start");
    let page = started.header("location");
    assert_eq!(parameter(page, "code_challenge_method"), "S256");
    outside.choose("owner");
    let refused = server.browser("").get(page);
    let callback = refused.is(400, &["another browser"]).header("at");
    server.browser(&server.get("/auth/start").cookie).get(callback).is(400, &["not started in this browser"]);
    server
        .browser(&started.cookie)
        .get(&callback.replace("iss=http", "iss=https"))
        .is(403, &["did not sign you in"]);
    server.browser(&started.cookie).get(callback).is(403, &["There is no account"]);
}

#[test]
fn an_existing_database_needs_the_outside_login_and_no_other() {
    let server = Server::start();
    let app = server.database_url("pathrule_app", "postgres");
    let serve = [
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--database-url",
        &app,
        "--smtp-url",
        "smtp://127.0.0.1:1",
        "--mail-from",
        "a@example.com",
    ];
    server.host.run(&serve, "").fails(2, &["--outside-database-url"]);
    server
        .host
        .run(&[&serve[..], &["--outside-database-url", &app]].concat(), "")
        .fails(1, &["must log in as pathrule_outside"]);
    server.browser("").get("/forgot").is(200, &["sends no mail"]);
    server.get("/auth/start").is(404, &["no identity provider"]);
}
