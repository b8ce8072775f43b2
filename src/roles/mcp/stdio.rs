//! One JSON-RPC message a line. The library's own transport answers nothing to a line that is not
//! JSON, and loses the id of a malformed request, which leaves a client waiting.

use std::io::{self, BufRead, Read, Write};

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ErrorCode, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, Receiver, Sender};

use crate::core::knowledge::record::MAX_LINE_BYTES;

pub struct Stdio(Receiver<ClientJsonRpcMessage>);

impl Stdio {
    pub fn start() -> Self {
        let (sender, receiver) = mpsc::channel(1);
        std::thread::spawn(move || read(&sender));
        Self(receiver)
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        std::future::ready(write(&message))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.0.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write(message: &impl serde::Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    io::stdout().write_all(&line)
}

fn read(messages: &Sender<ClientJsonRpcMessage>) -> io::Result<()> {
    let mut stdin = io::stdin().lock();
    loop {
        let mut line = Vec::new();
        if stdin.by_ref().take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        if line.len() == MAX_LINE_BYTES && !line.ends_with(b"\n") {
            stdin.skip_until(b'\n')?;
            refuse(
                &Value::Null,
                ErrorCode::INVALID_REQUEST,
                &format!("the message is larger than {} MiB", MAX_LINE_BYTES >> 20),
            )?;
        } else if let Some(message) =
            parse(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii())?
        {
            messages.blocking_send(message).map_err(io::Error::other)?;
        }
    }
}

/// `None` for a line that is answered here, or needs no answer.
fn parse(line: &[u8]) -> io::Result<Option<ClientJsonRpcMessage>> {
    let value: Value = match serde_json::from_slice(line) {
        _ if line.is_empty() => return Ok(None),
        Ok(value) => value,
        Err(error) => {
            return refuse(&Value::Null, ErrorCode::PARSE_ERROR, &format!("not valid JSON: {error}"))
                .map(|()| None);
        }
    };
    let has = |key| value.get(key).is_some();
    match serde_json::from_slice(line) {
        Ok(request @ ClientJsonRpcMessage::Request(_)) => Ok(Some(request)),
        Ok(notification @ ClientJsonRpcMessage::Notification(_)) if !has("id") => Ok(Some(notification)),
        // We send no requests, and a notification is never answered.
        _ if (has("result") || has("error"))
            || (value["method"].is_string() && has("jsonrpc") && !has("id")) =>
        {
            Ok(None)
        }
        _ => refuse(&value["id"], ErrorCode::INVALID_REQUEST, "not one JSON-RPC 2.0 request").map(|()| None),
    }
}

fn refuse(id: &Value, code: ErrorCode, message: &str) -> io::Result<()> {
    let id = if id.is_string() || id.is_number() { id } else { &Value::Null };
    write(&json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } }))
}
