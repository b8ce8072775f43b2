//! A real server on its private Postgres, and people who use it through a browser and the CLI.

use std::io::{BufRead, BufReader, Read};
use std::ops::Deref;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use super::relay::Relay;
use super::*;

pub const PASSWORD: &str = "correct horse battery";

pub struct Server {
    pub host: Machine,
    process: Child,
    pub url: String,
    pub first_link: String,
    arguments: Vec<String>,
}

pub struct Answer {
    pub status: u16,
    pub text: String,
    pub cookie: String,
    pub headers: ureq::http::HeaderMap,
}

pub struct User {
    machine: Machine,
    pub email: String,
    pub cookie: String,
    /// Between this user's machine and the server.
    pub relay: Relay,
}

pub fn http(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Answer {
    let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None);
    let request = headers
        .iter()
        .fold(ureq::http::Request::builder().method(method).uri(url), |request, (name, value)| {
            request.header(*name, *value)
        });
    let Ok(mut response) = config.build().new_agent().run(request.body(body).unwrap()) else {
        return Answer {
            status: 502,
            text: String::new(),
            cookie: String::new(),
            headers: Default::default(),
        };
    };
    let cookie = response
        .headers()
        .get("set-cookie")
        .map_or("", |value| value.to_str().unwrap())
        .split(';')
        .next()
        .unwrap()
        .to_owned();
    let text = response.body_mut().with_config().limit(u64::MAX).read_to_string().unwrap_or_default();
    Answer { status: response.status().as_u16(), text, cookie, headers: response.headers().clone() }
}

pub fn post(url: &str, cookie: &str, fields: &[(&str, &str)]) -> Answer {
    http("POST", url, &[("cookie", cookie)], &serde_urlencoded::to_string(fields).unwrap())
}

impl Answer {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The text between the two.
    #[track_caller]
    pub fn between(&self, start: &str, end: &str) -> &str {
        let Some((_, rest)) = self.text.split_once(start) else {
            panic!("no {start} in {} {}", self.status, self.text)
        };
        rest.split(end).next().unwrap()
    }

    #[track_caller]
    pub fn is(&self, status: u16, parts: &[&str]) -> &Self {
        assert_eq!(self.status, status, "{}", self.text);
        has(&self.text, parts);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("{} {}", self.status, self.text))
    }

    /// `ok`, or the error's code.
    pub fn code(&self) -> String {
        if self.status == 200 { "ok".to_owned() } else { self.json()["error"].as_str().unwrap().to_owned() }
    }
}

impl Server {
    pub fn start() -> Self {
        Self::with(Machine::bare(), &[])
    }

    pub fn with(host: Machine, arguments: &[&str]) -> Self {
        let (process, started) = Self::spawn(&host, "127.0.0.1:0", arguments);
        let text = |name: &str| started[name].as_str().unwrap_or_default().to_owned();
        let arguments = arguments.iter().map(|word| (*word).to_owned()).collect();
        Self { url: text("listening"), first_link: text("link"), host, process, arguments }
    }

    fn spawn(host: &Machine, listen: &str, arguments: &[&str]) -> (Child, Value) {
        let log = fs::File::options().create(true).append(true).open(host.top.join("log")).unwrap();
        let mut command = host.command(&[&["serve", "--json", "--listen", listen], arguments].concat());
        // Postgres may be anywhere on it.
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        let (mut process, mut line) =
            (command.stdout(Stdio::piped()).stderr(log).spawn().unwrap(), String::new());
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let started = serde_json::from_str(&line);
        if started.is_err() {
            process.wait().unwrap();
        }
        (process, started.unwrap_or_else(|_| panic!("it did not start: {}", host.read(host.top.join("log")))))
    }

    pub fn data(&self) -> PathBuf {
        self.host.state().join("server")
    }

    pub fn log(&self) -> String {
        self.host.read(self.host.top.join("log"))
    }

    pub fn database_url(&self, role: &str, database: &str) -> String {
        let (password, socket) =
            (self.host.read(self.data().join(format!("{role}.password"))), self.data().join("postgres"));
        let socket = percent_encoding::utf8_percent_encode(
            socket.to_str().unwrap(),
            percent_encoding::NON_ALPHANUMERIC,
        );
        format!("postgres://{role}:{password}@{socket}/{database}")
    }

    pub fn sql(&self, role: &str) -> postgres::Client {
        postgres::Client::connect(&self.database_url(role, "postgres"), postgres::NoTls).unwrap()
    }

    pub fn admin(&self, sql: &str) {
        self.sql("pathrule_admin").batch_execute(sql).unwrap();
    }

    /// Another server on the same database.
    pub fn twin(&self) -> Self {
        Self::with(Machine::bare(), &["--database-url", &self.database_url("pathrule_app", "postgres")])
    }

    pub fn id(&self) -> String {
        self.process.id().to_string()
    }

    pub fn postgres(&self) -> String {
        // The file is missing or empty for a moment while Postgres starts again.
        let mut text = String::new();
        eventually(|| {
            text = fs::read_to_string(self.data().join("postgres/data/postmaster.pid")).unwrap_or_default();
            text.contains('\n')
        });
        text.lines().next().unwrap().to_owned()
    }

    pub fn signal(&self, name: &str, process: &str) {
        run(self.host.program("sh").args(["-c", &format!("kill -{name} {process}")]), "").ok();
    }

    pub fn stop(&mut self, signal: &str) -> Option<i32> {
        if self.process.try_wait().unwrap().is_none() {
            self.signal(signal, &self.process.id().to_string());
        }
        self.process.wait().unwrap().code()
    }

    pub fn start_again(&mut self) {
        let arguments: Vec<&str> = self.arguments.iter().map(String::as_str).collect();
        self.process = Self::spawn(&self.host, self.url.rsplit('/').next().unwrap(), &arguments).0;
    }

    pub fn get(&self, path: &str) -> Answer {
        http("GET", &format!("{}{path}", self.url), &[], "")
    }

    pub fn api(&self, token: &str, method: &str, path: &str, body: Value, grant: &str) -> Answer {
        let headers = [("authorization", &*format!("Bearer {token}")), ("pathrule-grant", grant)];
        http(
            method,
            &format!("{}/api/v1{path}", self.url),
            &headers,
            &if body.is_null() { String::new() } else { body.to_string() },
        )
    }

    /// The owner of a new organisation, signed in on a machine.
    pub fn founder(&self, name: &str, org: &str) -> User {
        let link = match http("GET", &self.first_link, &[], "").status {
            200 => self.first_link.clone(),
            _ => self.host.json(&["serve", "invite", "--public-url", &self.url])["link"]
                .as_str()
                .unwrap()
                .to_owned(),
        };
        self.accept(&link, name, org)
    }

    pub fn invite(&self, by: &User, name: &str, role: &str) -> User {
        let invitation = by
            .confirmed(&["member", "invite", &format!("{name}@example.com"), "--role", role, "--json"])
            .json();
        self.accept(invitation["link"].as_str().unwrap(), name, "")
    }

    fn accept(&self, link: &str, name: &str, org: &str) -> User {
        let email = format!("{name}@example.com");
        let joined = post(link, "", &[("email", &email), ("password", PASSWORD), ("org", org)]);
        assert_eq!(joined.status, 303, "{}", joined.text);
        let user =
            User { machine: Machine::bare(), email, cookie: joined.cookie, relay: Relay::to(&self.url) };
        user.git(&[
            "remote",
            "add",
            "origin",
            &if org.is_empty() {
                "https://example.com/acme/shop".to_owned()
            } else {
                format!("git@example.com:{org}/shop.git")
            },
        ]);
        user.login();
        user
    }

    /// An owner who has shared these items, and a teammate of each role who has joined.
    pub fn team<const N: usize>(&self, items: &[Value], roles: [&str; N]) -> (User, [User; N]) {
        let owner = self.founder("owner", "acme");
        owner.ok(&["init"]);
        owner.import(items);
        owner.ok(&["workspace", "share"]);
        let mates = std::array::from_fn(|index| {
            self.invite(&owner, &format!("{}{index}", roles[index]), roles[index])
        });
        mates.iter().for_each(|mate: &User| drop(mate.ok(&["workspace", "join"])));
        (owner, mates)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop("TERM");
        if std::thread::panicking() {
            eprintln!(
                "{}",
                self.log()
                    .lines()
                    .filter(|line| !line.contains("\"info\""))
                    .take(10)
                    .collect::<Vec<_>>()
                    .join("\n")
            );
        }
    }
}

impl Deref for User {
    type Target = Machine;

    fn deref(&self) -> &Machine {
        &self.machine
    }
}

impl User {
    /// Gives what the command said beside its result.
    pub fn login(&self) -> String {
        let mut command = self.command(&["login", "--server", &self.relay.url, "--json"]);
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let codes: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
        let (url, code) =
            (codes["verification_uri_complete"].as_str().unwrap(), codes["user_code"].as_str().unwrap());
        has(&http("GET", url, &[("cookie", &self.cookie)], "").text, &[code, &self.email]);
        has(&post(url, &self.cookie, &[("user_code", code), ("decision", "approve")]).text, &["Approved"]);
        let mut notes = String::new();
        process.stderr.take().unwrap().read_to_string(&mut notes).unwrap();
        assert!(process.wait().unwrap().success(), "{notes}");
        notes
    }

    pub fn credentials(&self) -> Value {
        let files = fs::read_dir(self.state().join("sign-ins")).unwrap().map(|entry| entry.unwrap().path());
        serde_json::from_str(
            &files
                .filter(|path| path.extension().unwrap() == "json")
                .map(|path| self.read(path))
                .collect::<String>(),
        )
        .unwrap()
    }

    pub fn token(&self) -> String {
        self.credentials()["access_token"].as_str().unwrap().to_owned()
    }

    pub fn grant(&self, server: &Server, action: &str) -> String {
        let answer = server.api(
            &self.token(),
            "POST",
            "/me/grants",
            json!({ "action": action, "password": PASSWORD }),
            "",
        );
        answer.json()["grant"].as_str().unwrap().to_owned()
    }

    /// `/orgs/ID`.
    pub fn org(&self) -> String {
        format!("/orgs/{}", self.listed(&["org"], "id")[0])
    }

    /// `/workspaces/ID`.
    pub fn workspace(&self) -> String {
        format!("/workspaces/{}", self.json(&["status"])["sync"]["id"].as_str().unwrap())
    }

    pub fn sync(&self) -> &Self {
        self.ok(&["sync"]);
        self
    }

    pub fn confirmed(&self, arguments: &[&str]) -> Ran {
        self.run(&[arguments, &["--password-stdin"]].concat(), format!("{PASSWORD}\r\n"))
    }

    pub fn ids(&self) -> Vec<String> {
        let ids = ["rule", "memory"].iter().flat_map(|kind| self.listed(&[kind, "list"], "id"));
        std::collections::BTreeSet::from_iter(ids).into_iter().collect()
    }

    /// Every byte of the store's files.
    pub fn stored(&self) -> String {
        self.ok(&["daemon", "stop"]);
        self.sql().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
        String::from_utf8_lossy(&fs::read(self.store()).unwrap()).into_owned()
    }
}
