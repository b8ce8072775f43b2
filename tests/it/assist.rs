//! Help from a model, against a scripted provider.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::team::*;
use crate::support::*;
use crate::upkeep::finding;

/// A status, a header and a body. Status 0 never answers.
type Reply = (u16, &'static str, String);

struct Provider {
    url: String,
    replies: Arc<Mutex<VecDeque<Reply>>>,
    /// The path, the headers and the body of each request.
    seen: Arc<Mutex<Vec<[String; 3]>>>,
}

impl Provider {
    fn start() -> Self {
        let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let provider = Self {
            url: format!("http://{}", server.server_addr()),
            replies: Arc::default(),
            seen: Arc::default(),
        };
        let (replies, seen, mut unanswered) =
            (Arc::clone(&provider.replies), Arc::clone(&provider.seen), Vec::new());
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let headers =
                    request.headers().iter().map(|header| header.to_string().to_lowercase() + "\n").collect();
                seen.lock().unwrap().push([
                    request.url().to_owned(),
                    headers,
                    std::io::read_to_string(request.as_reader()).unwrap(),
                ]);
                match replies.lock().unwrap().pop_front().unwrap_or((418, "a: b", String::new())) {
                    (0, ..) => unanswered.push(request),
                    (status, header, body) => drop(
                        request.respond(
                            tiny_http::Response::from_string(body)
                                .with_status_code(status)
                                .with_header(header.parse::<tiny_http::Header>().unwrap()),
                        ),
                    ),
                }
            }
        });
        provider
    }

    fn will(&self, replies: impl IntoIterator<Item = Reply>) {
        *self.replies.lock().unwrap() = replies.into_iter().collect();
        self.seen.lock().unwrap().clear();
    }

    fn seen(&self) -> Vec<[String; 3]> {
        self.seen.lock().unwrap().clone()
    }

    fn serve(&self, machine: &Machine, api: &str) {
        machine.ok(&["assist", "use", api, "--model", "scripted", "--url", &self.url, "--timeout", "2"]);
    }
}

fn answer(verdict: &str, body: &str) -> String {
    json!({ "verdict": verdict, "reason": "Because.", "title": "New title", "body": body, "enforcement": "advisory", "checks": [] }).to_string()
}

fn openai(text: &str, stop: &str) -> Reply {
    (
        200,
        "a: b",
        json!({ "choices": [{ "message": { "content": text }, "finish_reason": stop }] }).to_string(),
    )
}

fn anthropic(text: &str, stop: &str) -> Reply {
    (200, "a: b", json!({ "content": [{ "type": "thinking", "thinking": "{" }, { "type": "text", "text": text }], "stop_reason": stop }).to_string())
}

fn failure(status: u16, header: &'static str, code: &str) -> Reply {
    (status, header, json!({ "error": { "message": "No, my-key is bad.", "code": code } }).to_string())
}

#[test]
fn case_23_defaults_make_no_model_call() {
    let (provider, mut machine) = (Provider::start(), Machine::with(&[rule("gone", "/nowhere")]));
    let url = provider.url.clone().leak();
    machine.variables = vec![
        ("ANTHROPIC_API_KEY", "key"),
        ("OPENAI_API_KEY", "key"),
        ("ANTHROPIC_BASE_URL", url),
        ("OPENAI_BASE_URL", url),
        ("HTTPS_PROXY", url),
    ];
    machine.run(&["assist", "tidy", "gone"], "").fails(1, &["no model is set up"]);
    // Nor does choosing one make anything else ask it.
    provider.serve(&machine, "openai");
    machine.agent().prompt("No, we never do that.").passed();
    machine.mcp().call("write_memory", json!({ "title": "a", "content": "b" }));
    for command in ["suggestions", "stats", "capture", "status"] {
        machine.ok(&[command]);
    }
    assert!(provider.seen().is_empty());
}

#[test]
fn each_provider_gets_what_a_dry_run_shows_and_its_answer_is_only_a_suggestion() {
    for (api, reply, path, headers) in [
        (
            "openai",
            openai as fn(&str, &str) -> Reply,
            "/v1/chat/completions",
            &["authorization: bearer my-key"][..],
        ),
        ("anthropic", anthropic, "/v1/messages", &["x-api-key: my-key", "anthropic-version: 2023-06-01"]),
    ] {
        let (provider, mut machine) = (
            Provider::start(),
            Machine::with(&[
                strict("cents", "/billing", json!({ "forbid": "float" })),
                memory("unrelated", "/billing"),
            ]),
        );
        machine.variables = vec![("PATHRULE_MODEL_KEY", "my-key")];
        provider.serve(&machine, api);
        let shown = machine.json(&["assist", "tidy", "cents", "--dry-run"]);
        assert!(provider.seen().is_empty());
        provider.will([reply(&format!("Here:\n```json\n{}\n```", answer("change", "Tidy.")), "stop")]);
        let suggestion = machine.json(&["assist", "tidy", "cents"]);
        let [[url, head, body]] = &provider.seen()[..] else { panic!() };
        assert_eq!(
            (url.as_str(), serde_json::from_str::<Value>(body).unwrap()),
            (path, shown["body"].clone())
        );
        has(head, headers);
        lacks(body, &["unrelated", "total = 1"]);
        assert_eq!(machine.json(&["show", "cents"])["body"], "<cents>");
        machine.ok(&["accept", suggestion["id"].as_str().unwrap()]);
        let item = machine.json(&["show", "cents"]);
        assert_eq!(
            json!([item["body"], item["enforcement"], item["checks"]]),
            json!(["Tidy.", "strict", [{ "forbid": "float" }]])
        );
        has(&machine.run(&["doctor"], "").stdout, &[&provider.url]);
    }
}

#[test]
fn it_drafts_repairs_and_judges() {
    let (provider, mut machine) = (
        Provider::start(),
        Machine::with(&[with(memory("dated", "/"), json!({ "body": "Frozen until 2020-01-31." }))]),
    );
    machine.variables = vec![("OPENAI_API_KEY", "meant-for-openai")];
    provider.serve(&machine, "openai");
    let dated = finding(&machine, "date_passed")["id"].as_str().unwrap().to_owned();
    for (arguments, verdict, change, sent) in [
        (&["draft", "skill", "how to ship", "--path", "web"][..], "change", json!("add"), "how to ship"),
        (&["repair", &dated], "change", json!("edit"), "which has passed"),
        (&["judge", "dated"], "delete", json!("delete"), "which has passed"),
        (&["judge", "dated"], "keep", json!("confirm"), "Today is"),
        (&["tidy", "dated"], "keep", Value::Null, "Frozen"),
    ] {
        provider.will([openai(&answer(verdict, "Text."), "stop")]);
        assert_eq!(machine.json(&[&["assist"], arguments].concat())["change"], change);
        has(&provider.seen()[0][2], &[sent]);
        lacks(&provider.seen()[0][1], &["meant-for-openai"]);
    }
    assert_eq!(machine.count("versions"), 1);
}

#[test]
fn a_bad_reply_suggests_nothing_and_only_passing_failures_are_tried_again() {
    let (provider, mut machine) = (Provider::start(), Machine::with(&[memory("fact", "/")]));
    machine.variables = vec![("PATHRULE_MODEL_KEY", "my-key")];
    let good = answer("change", "Text.");
    for (api, replies, cause) in [
        ("openai", vec![openai(&good, "length")], "cut off"),
        ("openai", vec![openai(&good, "content_filter")], "refused"),
        ("anthropic", vec![anthropic(&good, "max_tokens")], "cut off"),
        ("anthropic", vec![anthropic(&good, "refusal")], "refused"),
        ("anthropic", vec![openai(&good, "stop")], "not in the format"),
        ("openai", vec![openai(&good[..20], "stop")], "not the JSON"),
        ("openai", vec![openai(&answer("delete", ""), "stop")], "does not fit"),
        ("openai", vec![openai(&answer("change", &fake_key()), "stop")], "not fit to be an item"),
        ("openai", vec![(200, "a: b", "<html>".to_owned())], "not JSON"),
        ("openai", vec![failure(401, "a: b", "")], "401: No, … is bad"),
        ("openai", vec![failure(429, "a: b", "insufficient_quota")], "429"),
        ("openai", vec![failure(429, "retry-after: 3600", "")], "try again in 3600 seconds"),
        ("anthropic", vec![failure(500, "x-should-retry: false", "")], "500"),
        ("anthropic", vec![failure(529, "retry-after-ms: 1", ""); 3], "529"),
        ("openai", vec![(0, "", String::new())], "within 2 seconds"),
    ] {
        provider.serve(&machine, api);
        provider.will(replies.clone());
        machine.run(&["assist", "tidy", "fact"], "").fails(1, &[cause]);
        assert_eq!((provider.seen().len(), machine.count("suggestions")), (replies.len(), 0), "{cause}");
    }
    provider.will([failure(429, "retry-after: 1", ""), openai(&good, "stop")]);
    let started = Instant::now();
    machine.ok(&["assist", "tidy", "fact"]);
    assert!(started.elapsed() >= Duration::from_secs(1));
}

#[test]
fn the_servers_model_merges_a_conflict_for_a_member() {
    let provider = Provider::start();
    let server = Server::with(
        Machine::bare(),
        &["--model-provider", "openai", "--model", "shared", "--model-url", &provider.url],
    );
    let (owner, [mate, viewer]) = server.team(&[memory("fact", "/")], ["member", "viewer"]);
    mate.relay.offline(true);
    mate.ok(&["memory", "edit", "fact", "--body", "Mine."]);
    owner.ok(&["memory", "edit", "fact", "--body", "Theirs."]);
    owner.sync();
    mate.relay.offline(false);
    mate.sync();
    provider.will([openai(&answer("change", "Both."), "stop")]);
    let suggestion = mate.json(&["assist", "merge", "fact"]);
    in_order(&provider.seen()[0][2], &["Theirs.", "Mine.", "<fact>"]);
    assert_eq!(mate.sync().listed(&["conflicts"], "id").len(), 1);
    assert_eq!(owner.sync().listed(&["suggestions"], "id"), [""; 0]);
    mate.ok(&["accept", suggestion["id"].as_str().unwrap()]);
    assert_eq!(mate.sync().listed(&["conflicts"], "id").len(), 0);
    assert_eq!(owner.sync().json(&["show", "fact"])["body"], "Both.");

    provider.will([failure(401, "a: b", "")]);
    viewer.run(&["assist", "tidy", "fact"], "").fails(1, &["needs the role member"]);
    mate.import(&[with(memory("private", "/"), json!({ "personal": true }))]);
    mate.run(&["assist", "tidy", "private"], "").fails(1, &["personal item"]);
    assert!(provider.seen().is_empty());
    let refused = mate.run(&["assist", "tidy", "fact"], "");
    lacks(&(server.log() + &refused.stderr), &["my-key", &provider.url]);
    refused.fails(1, &["the server's model answered 401"]);
}
