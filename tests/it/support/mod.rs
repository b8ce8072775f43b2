//! A user's machine in a temporary folder, and agents that call its hook.

pub mod agent;
pub mod browser;
pub mod mcp;
pub mod model;
pub mod real_client;
pub mod relay;
pub mod team;
pub mod tiny_model;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_pathrule");
pub const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

pub struct Machine {
    _folder: tempfile::TempDir,
    pub top: PathBuf,
    /// It has a space and a quote, which every generated command must survive.
    pub home: PathBuf,
    pub repo: PathBuf,
    pub variables: Vec<(&'static str, &'static str)>,
}

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Machine {
    /// With a repository that is not attached.
    pub fn bare() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        let machine = Self {
            _folder: folder,
            home: top.join("it's home"),
            repo: top.join("shop"),
            top,
            variables: Vec::new(),
        };
        fs::create_dir(&machine.home).unwrap();
        machine.write("billing/invoice.py", "total = 1\n");
        machine.write("web/app.tsx", "app\n");
        machine.git(&["init", "-q"]);
        machine
    }

    pub fn new() -> Self {
        let machine = Self::bare();
        machine.ok(&["init"]);
        machine
    }

    pub fn with(items: &[Value]) -> Self {
        let machine = Self::new();
        machine.import(items);
        machine
    }

    pub fn state(&self) -> PathBuf {
        self.home.join("state")
    }

    pub fn store(&self) -> PathBuf {
        self.state().join("pathrule.db")
    }

    pub fn sql(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.store()).unwrap()
    }

    pub fn count(&self, table: &str) -> u32 {
        self.sql().query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap()
    }

    /// Writes a file, at a path that is absolute or in the repository.
    pub fn write(&self, path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.repo.join(path)).unwrap()
    }

    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("HOME", &self.home)
            .env("PATHRULE_HOME", self.state())
            .env("PATH", "/usr/bin:/bin");
        command.envs(self.variables.clone()).env("TMPDIR", &self.top).current_dir(&self.repo);
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments);
        command
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let identity =
            ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "protocol.file.allow=always"];
        run(self.program("git").args(identity).args(arguments), "").ok()
    }

    pub fn commit(&self) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-qm", "work"]);
    }

    pub fn run(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
        run(&mut self.command(arguments), input)
    }

    pub fn run_in(&self, folder: impl AsRef<Path>, arguments: &[&str]) -> Ran {
        run(self.command(arguments).current_dir(self.repo.join(folder)), "")
    }

    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> String {
        self.run(arguments, "").ok()
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        self.run(&[arguments, &["--json"]].concat(), "").json()
    }

    /// One field of each item that a listing prints.
    #[track_caller]
    pub fn listed(&self, arguments: &[&str], field: &str) -> Vec<String> {
        column(&self.json(arguments)["items"], field)
    }

    #[track_caller]
    pub fn import(&self, items: &[Value]) -> Value {
        self.run(&["import", "-", "--json"], lines(items)).json()
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        if self.state().join("run/daemon.lock").exists() {
            self.run(&["daemon", "stop"], "");
        }
    }
}

#[track_caller]
pub fn eventually(mut is_so: impl FnMut() -> bool) {
    assert!(pathrule::features::daemon::wait_until(std::time::Duration::from_secs(60), &mut is_so));
}

pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Ran {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
    let output = std::thread::scope(|scope| {
        // A command may well exit without reading.
        scope.spawn(move || drop(stdin.write_all(input)));
        child.wait_with_output().unwrap()
    });
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: output.status.code(), stdout, stderr }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn fails(self, code: i32, parts: &[&str]) {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        has(&self.stderr, parts);
    }
}

#[track_caller]
pub fn has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[track_caller]
pub fn lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "{part:?} is in:\n{text}");
    }
}

#[track_caller]
pub fn in_order(text: &str, parts: &[&str]) {
    has(text, parts);
    assert!(parts.iter().map(|part| text.find(part)).is_sorted(), "{parts:?} are out of order in:\n{text}");
}

#[track_caller]
pub fn column(list: &Value, field: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    list.as_array().unwrap().iter().map(|item| text(&item[field])).collect()
}

pub fn lines(items: &[Value]) -> String {
    items.iter().map(|item| format!("{item}\n")).collect()
}

/// An item with the id `name`, the title `About name` and the body `<name>`.
pub fn item(kind: &str, name: &str, path: &str) -> Value {
    json!({ "id": name, "kind": kind, "title": format!("About {name}"), "body": format!("<{name}>"), "paths": [path] })
}

pub fn rule(name: &str, path: &str) -> Value {
    item("rule", name, path)
}

pub fn high(name: &str, path: &str) -> Value {
    with(rule(name, path), json!({ "priority": "high" }))
}

pub fn strict(name: &str, path: &str, check: Value) -> Value {
    with(rule(name, path), json!({ "enforcement": "strict", "checks": [check] }))
}

pub fn memory(name: &str, path: &str) -> Value {
    item("memory", name, path)
}

pub fn with(mut item: Value, fields: Value) -> Value {
    item.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    item
}

/// Built here, so that no file of the project holds what a scanner would report.
pub fn fake_key() -> String {
    format!("ghp_{}", "q7Zk2w".repeat(6))
}
