//! Times sync through real servers on a private Postgres, all on this machine.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter};
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use pathrule::features::home::Home;
use pathrule::features::team::login;
use serde_json::Value;

use crate::{MIDDLE_SIZE, SIZES, Workspace, cases, database, process};

const WRITES: usize = 100;

pub struct Server {
    pub host: Workspace,
    pub process: Child,
    pub url: String,
    link: Option<String>,
}

/// A machine that is signed in. Its daemon ends with it.
pub struct Member<'a> {
    pub workspace: Workspace,
    binary: &'a Path,
}

impl Server {
    pub fn start(binary: &Path, database_url: &str) -> Result<Self> {
        let host = Workspace::empty(binary, 0)?;
        let mut command = host.command(binary, ["serve", "--json", "--listen", "127.0.0.1:0"]);
        command.env("PATHRULE_DATABASE_URL", database_url);
        command.envs(std::env::vars().filter(|(name, _)| name == "PATH" || name == "PATHRULE_POSTGRES_BIN"));
        let (mut process, mut line) =
            (command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?, String::new());
        BufReader::new(process.stdout.take().context("no output")?).read_line(&mut line)?;
        let started: Value = serde_json::from_str(&line).context("`pathrule serve` did not start")?;
        let text = |name: &str| started[name].as_str().map(str::to_owned);
        Ok(Self { url: text("url").unwrap_or_default(), link: text("link"), host, process })
    }

    /// Gives the owner's cookie.
    pub fn found(&self) -> Result<String> {
        let owner = [("email", "owner@example.com"), ("password", "only for timing"), ("org", "bench")];
        post(self.link.as_deref().context("no link")?, "", &owner)
    }

    pub fn database_url(&self, role: &str) -> Result<String> {
        let data = self.host.folder.path().join("home/server");
        let password = std::fs::read_to_string(data.join(format!("{role}.password")))?;
        Ok(format!("postgres:///postgres?user={role}&password={password}&host={}/postgres", data.display()))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        pathrule::platform::interrupt(self.process.id());
        let _ = self.process.wait();
    }
}

/// Gives the cookie that the page sets.
fn post(url: &str, cookie: &str, fields: &[(&str, &str)]) -> Result<String> {
    let client = ureq::Agent::config_builder().max_redirects(0).proxy(None).build().new_agent();
    let response = client.post(url).header("cookie", cookie).send_form(fields.iter().copied())?;
    Ok(response.headers().get("set-cookie").map_or(Ok(""), |value| value.to_str())?.to_owned())
}

impl<'a> Member<'a> {
    pub fn new(binary: &'a Path, server: &Server, cookie: &str, items: usize) -> Result<Self> {
        let workspace = Workspace::empty(binary, items)?;
        login::login(&Home::at(workspace.folder.path().join("home")), &server.url, |codes| {
            post(&codes.verification_uri, cookie, &[("user_code", &codes.user_code), ("decision", "approve")])
                .map(drop)
        })?;
        Ok(Self { workspace, binary })
    }

    pub fn run(&self, arguments: &[&str]) -> Result<process::Run> {
        process::run(self.workspace.command(self.binary, arguments), "")
    }

    fn delivers(&self, path: &str, text: &str) -> Result<bool> {
        let call = cases::tool(
            &self.workspace.root,
            "Read",
            serde_json::json!({ "file_path": self.workspace.root.join(path) }),
        );
        Ok(process::run(self.workspace.command(self.binary, ["hook", "claude"]), &call.input)?
            .output
            .contains(text))
    }
}

impl Drop for Member<'_> {
    fn drop(&mut self) {
        let _ = self.run(&["daemon", "stop"]);
    }
}

pub fn run(binary: &Path) -> Result<()> {
    let server = Server::start(binary, "")?;
    let twin = Server::start(binary, &server.database_url("pathrule_app")?)?;
    let cookie = server.found()?;

    println!(
        "\n| First sync, items | Import s | Upload s | Download s | Peak MB, up | Peak MB, down | Server MB |\n|---|---|---|---|---|---|---|"
    );
    let mut delays = String::new();
    for items in [SIZES[0], MIDDLE_SIZE, SIZES[1]] {
        let (mut writer, reader) =
            (Member::new(binary, &server, &cookie, items)?, Member::new(binary, &twin, &cookie, 0)?);
        let (file, name) = (writer.workspace.folder.path().join("items.jsonl"), items.to_string());
        writer.workspace.corpus.write(&mut BufWriter::new(File::create(&file)?))?;
        let import = writer.run(&["import", &file.to_string_lossy()])?;
        let (up, down) = (
            writer.run(&["workspace", "share", "--name", &name])?,
            reader.run(&["workspace", "join", &name])?,
        );
        ensure!(down.output.contains(&format!(" {items} received")), "join printed {}", down.output);
        let peak =
            process::peak_megabytes(server.process.id())?.max(process::peak_megabytes(twin.process.id())?);
        println!(
            "| {items} | {:.1} | {:.1} | {:.1} | {:.0} | {:.0} | {peak:.0} |",
            import.seconds, up.seconds, down.seconds, up.peak_megabytes, down.peak_megabytes
        );
        if items != MIDDLE_SIZE {
            delays += &time_delivery(&writer, &reader, items)?;
        }
    }
    println!(
        "\n| From a write to its delivery | Items | Median ms | p95 ms | Target |\n|---|---|---|---|---|\n{delays}"
    );
    database::run(&server)
}

fn time_delivery(writer: &Member, reader: &Member, items: usize) -> Result<String> {
    let (mut here, mut there) = (Vec::new(), Vec::new());
    for number in 0..WRITES {
        let (path, text, started) =
            (format!("fresh/f{number}"), format!("Fresh fact {number}."), Instant::now());
        writer.run(&["memory", "add", &text, "--body", "Written a moment ago.", "--path", &path])?;
        for (member, times) in [(writer, &mut here), (reader, &mut there)] {
            while !member.delivers(&path, &text)? {
                ensure!(started.elapsed().as_secs() < 30, "it was never delivered");
                std::thread::sleep(Duration::from_millis(5));
            }
            times.push(started.elapsed().as_secs_f64() * 1e3);
        }
        std::thread::sleep(Duration::from_millis(fastrand::u64(..100)));
    }
    let row = |(name, mut times, target): (&str, Vec<f64>, Option<f64>)| {
        times.sort_by(f64::total_cmp);
        let p95 = times[WRITES * 95 / 100];
        format!(
            "| {name} | {items} | {:.0} | {p95:.0} | {} |\n",
            times[WRITES / 2],
            crate::verdict(p95, target)
        )
    };
    Ok([("On the same machine", here, None), ("On another, across two servers", there, Some(500.0))]
        .map(row)
        .concat())
}
