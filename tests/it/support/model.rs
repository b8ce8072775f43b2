//! A scripted model on loopback. It answers each turn of a real client with the next step, and
//! keeps what it was sent. It is also the clients' proxy, and refuses every other request.

use std::collections::VecDeque;
use std::path::PathBuf;

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

use super::real_client::{Call, RealClient, SUBTASK, Step};

#[derive(Debug)]
pub struct Request {
    pub from_subagent: bool,
    /// Every string that the model was sent, tool descriptions aside.
    pub text: String,
    /// The watched file at that moment.
    pub file: Option<String>,
}

pub struct Model {
    pub client: RealClient,
    pub repo: PathBuf,
    pub watched: PathBuf,
    pub steps: VecDeque<Step>,
    pub subagent_steps: VecDeque<Step>,
    /// The id of the call that started the subagent, which only its parent sees.
    pub spawn_id: Option<String>,
    pub requests: Vec<Request>,
}

type Dialect = fn(Option<&Call>, &str) -> Vec<Value>;

impl Model {
    /// Serves until the server is unblocked.
    pub fn serve(&mut self, server: &Server) {
        const DIALECTS: &[(&str, Dialect)] = &[
            ("/messages", messages),
            ("/responses", responses),
            ("/chat/completions", chat),
            (":streamGenerateContent", gemini),
        ];
        for mut request in server.incoming_requests() {
            let path = request.url().split('?').next().unwrap().to_owned();
            let Some((_, dialect)) =
                DIALECTS.iter().find(|(end, _)| path.starts_with('/') && path.ends_with(end))
            else {
                let _ = request.respond(Response::empty(403));
                continue;
            };
            let id = format!("call_{:04}x{}", self.requests.len(), std::process::id());
            let call = self.turn(&serde_json::from_reader(request.as_reader()).unwrap(), &id);
            let event = |event: &Value| match event["type"].as_str() {
                Some(name) => format!("event: {name}\ndata: {event}\n\n"),
                None => {
                    format!("data: {}\n\n", event.as_str().map_or_else(|| event.to_string(), str::to_owned))
                }
            };
            let stream: String = dialect(call.as_ref(), &id).iter().map(event).collect();
            let kind = Header::from_bytes("Content-Type", "text/event-stream").unwrap();
            let _ = request.respond(Response::from_string(stream).with_header(kind));
        }
    }

    fn turn(&mut self, body: &Value, id: &str) -> Option<Call> {
        let (mut text, mut tools) = (String::new(), String::new());
        collect(body, &mut text, &mut tools);
        // Titles and summaries are asked for without tools.
        if tools.is_empty() {
            return None;
        }
        let from_subagent =
            text.contains(SUBTASK) && self.spawn_id.as_ref().is_some_and(|id| !text.contains(id));
        // Gemini escapes the context that hooks give it.
        let text = text.replace("&lt;", "<").replace("&gt;", ">");
        self.requests.push(Request {
            from_subagent,
            text,
            file: std::fs::read_to_string(&self.watched).ok(),
        });
        let is_gemini_subagent = from_subagent && tools.contains("complete_task");
        if is_gemini_subagent && self.subagent_steps.is_empty() {
            return Some(Call {
                name: "complete_task",
                input: json!({ "result": { "response": "done" } }),
                namespace: None,
            });
        }
        let step = if from_subagent { &mut self.subagent_steps } else { &mut self.steps }.pop_front()?;
        if let Step::Subagent(steps) = &step {
            (self.spawn_id, self.subagent_steps) = (Some(id.to_owned()), steps.clone().into());
            if self.client == RealClient::Codex {
                self.steps.push_front(Step::Wait);
            }
        }
        (!matches!(step, Step::Finish)).then(|| self.client.call(&step, &self.repo))
    }
}

fn collect(value: &Value, text: &mut String, tools: &mut String) {
    match value {
        Value::String(string) => text.extend([string, "\n"]),
        Value::Array(values) => values.iter().for_each(|value| collect(value, text, tools)),
        Value::Object(object) => object.iter().for_each(|(key, value)| match key.as_str() {
            "tools" => collect(value, tools, &mut String::new()),
            _ => collect(value, text, tools),
        }),
        _ => {}
    }
}

/// Anthropic's Messages API.
fn messages(call: Option<&Call>, id: &str) -> Vec<Value> {
    let (block, delta, stop) = match call {
        Some(Call { name, input, .. }) => (
            json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
            "tool_use",
        ),
        None => (
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": "done" }),
            "end_turn",
        ),
    };
    let usage = json!({ "input_tokens": 100, "output_tokens": 1 });
    let message = json!({ "id": id.replace("call", "msg"), "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage });
    vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]
}

/// OpenAI's Responses API.
fn responses(call: Option<&Call>, id: &str) -> Vec<Value> {
    let item = match call {
        Some(Call { name, input: Value::String(script), .. }) => {
            json!({ "type": "custom_tool_call", "name": name, "call_id": id, "input": script })
        }
        Some(Call { name, input, namespace }) => {
            json!({ "type": "function_call", "name": name, "namespace": namespace, "call_id": id, "arguments": input.to_string() })
        }
        None => {
            json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": "done" }] })
        }
    };
    let usage = json!({ "input_tokens": 100, "output_tokens": 1, "total_tokens": 101 });
    let response =
        json!({ "id": id.replace("call", "resp"), "status": "completed", "output": [item], "usage": usage });
    vec![
        json!({ "type": "response.output_item.done", "output_index": 0, "item": item }),
        json!({ "type": "response.completed", "response": response }),
    ]
}

/// OpenAI's Chat Completions API.
fn chat(call: Option<&Call>, id: &str) -> Vec<Value> {
    let (delta, finish) = match call {
        Some(Call { name, input, .. }) => {
            let call = json!({ "index": 0, "id": id, "type": "function", "function": { "name": name, "arguments": input.to_string() } });
            (json!({ "role": "assistant", "tool_calls": [call] }), "tool_calls")
        }
        None => (json!({ "role": "assistant", "content": "done" }), "stop"),
    };
    let chunk = |delta, finish| {
        let choice = json!({ "index": 0, "delta": delta, "finish_reason": finish });
        json!({ "id": id.replace("call", "chat"), "object": "chat.completion.chunk", "created": 0, "model": "scripted", "choices": [choice] })
    };
    vec![chunk(delta, None), chunk(json!({}), Some(finish)), "[DONE]".into()]
}

/// Google's Gemini API.
fn gemini(call: Option<&Call>, id: &str) -> Vec<Value> {
    let part = call.map_or(
        json!({ "text": "done" }),
        |call| json!({ "functionCall": { "id": id, "name": call.name, "args": call.input } }),
    );
    vec![
        json!({ "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }] }),
    ]
}
