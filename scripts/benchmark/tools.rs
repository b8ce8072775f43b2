//! Times the MCP tools: one request and its answer, on a server that keeps running.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::corpus::Corpus;
use crate::process::Run;

pub struct Server {
    process: Child,
    output: BufReader<ChildStdout>,
    /// From the start of the process to its first answer.
    pub first_answer: f64,
}

/// Either end that tools are called at.
pub trait Endpoint {
    fn send(&mut self, message: &str) -> Result<Run>;
}

/// Gives the tool and its arguments, after any calls that it needs first.
type Prepare = fn(&mut (dyn Endpoint + 'static), &mut Corpus) -> Result<(&'static str, Value)>;

/// A name, what the answer must contain, and the call.
pub const TOOLS: &[(&str, &str, Prepare)] = &[
    ("get_context", "## ", |_, corpus| {
        Ok(("get_context", json!({ "user_intent": corpus.prompt(), "node_path": corpus.file() })))
    }),
    ("search", "excerpt", |_, corpus| Ok(("search", json!({ "query": corpus.prompt() })))),
    ("search, one kind", "skill", |_, corpus| {
        Ok(("search", json!({ "query": corpus.words(12), "kind": "skill" })))
    }),
    ("list", "next_cursor", |server, _| {
        let first = server.value("list", json!({ "kind": "skill" }))?;
        Ok(("list", json!({ "cursor": first["next_cursor"] })))
    }),
    ("list, under a path", "next_cursor", |_, _| Ok(("list", json!({ "node_path": "services" })))),
    ("read", "content", |server, corpus| Ok(("read", json!({ "id": server.some_id(corpus, "memory")? })))),
    ("write_memory", "created", |_, corpus| Ok(("write_memory", item(corpus, "title")))),
    ("write_rule", "created", |_, corpus| Ok(("write_rule", item(corpus, "name")))),
    ("write_skill", "created", |_, corpus| Ok(("write_skill", item(corpus, "name")))),
    ("update", "updated", |server, corpus| {
        Ok(("update", json!({ "id": server.some_id(corpus, "memory")?, "content": corpus.words(60) })))
    }),
    ("delete", "deleted", |server, corpus| {
        Ok(("delete", json!({ "id": server.value("write_memory", item(corpus, "title"))?["id"] })))
    }),
    ("log_activity", "logged", |_, corpus| Ok(("log_activity", json!({ "summary": corpus.words(20) })))),
    ("setup", "attached", |_, _| Ok(("setup", json!({})))),
    ("resolve_suggestion", "resolved", |server, corpus| {
        Ok(("resolve_suggestion", json!({ "id": server.suggest(corpus)?, "action": "dismiss" })))
    }),
    ("list_suggestions", "proposed", |server, corpus| {
        server.suggest(corpus).map(|_| ("list_suggestions", json!({})))
    }),
];

fn item(corpus: &mut Corpus, title: &str) -> Value {
    json!({ title: corpus.words(5), "content": corpus.words(60), "node_path": corpus.folder() })
}

impl Server {
    pub fn start(mut command: Command) -> Result<Self> {
        let started = Instant::now();
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::new(process.stdout.take().context("no output")?);
        let mut server = Self { process, output, first_answer: 0.0 };
        let client = json!({ "name": "bench", "version": "1" });
        <dyn Endpoint>::request(
            &mut server,
            "initialize",
            json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client }),
        )?;
        server.first_answer = started.elapsed().as_secs_f64();
        Ok(server)
    }

    pub fn peak_megabytes(&self) -> Result<f64> {
        crate::process::peak_megabytes(self.process.id())
    }
}

impl Endpoint for Server {
    fn send(&mut self, message: &str) -> Result<Run> {
        let (line, started, mut output) = (format!("{message}\n"), Instant::now(), String::new());
        self.process.stdin.as_ref().context("no input")?.write_all(line.as_bytes())?;
        self.output.read_line(&mut output)?;
        Ok(Run { seconds: started.elapsed().as_secs_f64(), peak_megabytes: self.peak_megabytes()?, output })
    }
}

impl dyn Endpoint {
    fn request(&mut self, method: &str, params: Value) -> Result<Run> {
        let run =
            self.send(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string())?;
        ensure!(
            run.output.contains("\"result\":{") && !run.output.contains("\"isError\":true"),
            "{}",
            run.output
        );
        Ok(run)
    }

    pub fn time(
        &mut self,
        (name, expected, prepare): &(&str, &str, Prepare),
        corpus: &mut Corpus,
    ) -> Result<Run> {
        let (tool, arguments) = prepare(self, corpus)?;
        let run = self.call(tool, arguments)?;
        ensure!(run.output.contains(expected), "{name} answered {}", run.output);
        Ok(run)
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<Run> {
        self.request("tools/call", json!({ "name": format!("pathrule_{tool}"), "arguments": arguments }))
    }

    fn value(&mut self, tool: &str, arguments: Value) -> Result<Value> {
        let answer: Value = serde_json::from_str(&self.call(tool, arguments)?.output)?;
        Ok(serde_json::from_str(answer["result"]["content"][0]["text"].as_str().context("no text")?)?)
    }

    fn some_id(&mut self, corpus: &mut Corpus, kind: &str) -> Result<Value> {
        Ok(self.value("search", json!({ "query": corpus.words(20), "kind": kind }))?["items"][0]["id"].take())
    }

    pub fn suggest(&mut self, corpus: &mut Corpus) -> Result<Value> {
        let strict = self.value("list", json!({ "kind": "rule", "limit": 1 }))?["items"][0]["id"].take();
        Ok(self.value("update", json!({ "id": strict, "content": corpus.words(30) }))?["suggestion_id"]
            .take())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}
