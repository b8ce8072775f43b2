//! Plays an MCP client's part, on the real server's stdin and stdout.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use super::Machine;

pub struct Session {
    server: Child,
    output: BufReader<ChildStdout>,
}

pub fn request(id: u32, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

pub fn initialize(client: &str, version: &str) -> Value {
    let client = json!({ "name": client, "version": "1" });
    request(0, "initialize", json!({ "protocolVersion": version, "capabilities": {}, "clientInfo": client }))
}

impl Machine {
    pub fn mcp(&self) -> Session {
        Session::start(&mut self.command(&["mcp"]), "codex-mcp-client")
    }
}

impl Session {
    pub fn start(command: &mut Command, client: &str) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut session = Self { output: BufReader::new(server.stdout.take().unwrap()), server };
        session.send(initialize(client, "2025-06-18").to_string());
        session
    }

    /// Sends a line, and reads the answer.
    pub fn send(&mut self, line: impl AsRef<[u8]>) -> Value {
        self.server.stdin.as_ref().unwrap().write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
        let mut answer = String::new();
        self.output.read_line(&mut answer).unwrap();
        serde_json::from_str(&answer).unwrap()
    }

    #[track_caller]
    fn result(&mut self, tool: &str, arguments: Value, is_error: bool) -> String {
        let call =
            request(1, "tools/call", json!({ "name": format!("pathrule_{tool}"), "arguments": arguments }));
        let answer = self.send(call.to_string());
        assert_eq!(answer["result"]["isError"], is_error, "{answer}");
        answer["result"]["content"][0]["text"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn text(&mut self, tool: &str, arguments: Value) -> String {
        self.result(tool, arguments, false)
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        serde_json::from_str(&self.text(tool, arguments)).unwrap()
    }

    #[track_caller]
    pub fn error(&mut self, tool: &str, arguments: Value) -> String {
        self.result(tool, arguments, true)
    }
}

impl Drop for Session {
    /// Waiting closes the input, so every session also tests that the server then exits.
    fn drop(&mut self) {
        let status = self.server.wait().unwrap();
        assert!(status.success() || std::thread::panicking());
    }
}
