//! The MCP server as a process and a protocol.

use serde_json::{Value, json};

use crate::support::mcp::{initialize, request};
use crate::support::*;

fn answers(output: &str) -> Vec<Value> {
    output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_official_sdks_list_and_call_every_tool_in_both_generations() {
    for generation in ["handshake", "discover"] {
        let machine = Machine::bare();
        let seen = run(machine.node("sdk.mjs").args([generation, BINARY]), "").json();
        let names = column(&seen["tools"], "name");
        assert_eq!(names.len(), 13);
        assert!(names.iter().all(|name| seen["called"][name].is_string()), "{seen}");
        has(seen["called"]["pathrule_get_context"].as_str().unwrap(), &["They take a day."]);
        assert_eq!(machine.listed(&["memory", "list"], "author"), ["sdk (agent)"]);
    }
}

#[test]
fn the_tool_list_is_small_annotated_and_plain() {
    let machine = Machine::bare();
    for version in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let output = machine
            .run(&["mcp"], lines(&[initialize("a", version), request(1, "tools/list", json!({}))]))
            .ok();
        let (answers, list) = (answers(&output), output.lines().nth(1).unwrap());
        assert_eq!(answers[0]["result"]["protocolVersion"], version);
        assert!(list.len() <= 12_000, "{}", list.len());
        lacks(list, &["null", "$ref", "anyOf", "oneOf"]);
        for tool in answers[1]["result"]["tools"].as_array().unwrap() {
            let reads = ["get_context", "search", "list", "read"]
                .iter()
                .any(|verb| tool["name"].as_str().unwrap().contains(verb));
            assert_eq!(
                (&tool["annotations"]["readOnlyHint"], &tool["annotations"]["openWorldHint"]),
                (&json!(reads), &json!(false))
            );
            assert_eq!(tool["inputSchema"]["additionalProperties"], false, "{tool}");
        }
    }
    assert!(!machine.state().exists());
}

#[test]
fn malformed_messages_get_a_protocol_error_and_the_server_goes_on() {
    let machine = Machine::new();
    let mut session = machine.mcp();
    let call = |params| request(7, "tools/call", params).to_string().into_bytes();
    for (line, code, id) in [
        (b"{\"jsonrpc\":".to_vec(), -32700, json!(null)),
        (b"\xff\xfe".to_vec(), -32700, json!(null)),
        ("[".repeat(100_000).into(), -32700, json!(null)),
        (b"[]".to_vec(), -32600, json!(null)),
        ("x".repeat(9 << 20).into(), -32600, json!(null)),
        (br#"{"id":"a","method":"ping"}"#.to_vec(), -32600, json!("a")),
        (br#"{"jsonrpc":"2.0","id":{},"method":"ping"}"#.to_vec(), -32600, json!(null)),
        (request(7, "no/such", json!({})).to_string().into(), -32601, json!(7)),
        (call(json!({ "name": "nothing" })), -32602, json!(7)),
        (call(json!({ "name": "pathrule_list", "arguments": 3 })), -32602, json!(7)),
    ] {
        let answer = session.send(line);
        assert_eq!((&answer["error"]["code"], &answer["id"]), (&json!(code), &id), "{answer}");
    }
    let unanswered =
        "\r\n{\"jsonrpc\":\"2.0\",\"id\":5,\"result\":{}}\n{\"jsonrpc\":\"2.0\",\"method\":\"x\"}\n";
    assert_eq!(session.send(format!("{unanswered}\u{feff}{}\r", request(9, "ping", json!({}))))["id"], 9);
}

#[test]
fn case_22_it_answers_all_that_was_sent_in_order_and_exits_leaving_no_process_and_no_project_file_opened() {
    let machine = Machine::new();
    assert_eq!(machine.ok(&["mcp"]), "");
    let call = |id, tool: &str, arguments| {
        request(id, "tools/call", json!({ "name": tool, "arguments": arguments }))
    };
    let mut messages = vec![initialize("a", "2025-11-25"), call(1, "pathrule_setup", json!({}))];
    messages.extend((2..50).map(|id| {
        call(
            id,
            "pathrule_write_memory",
            json!({ "title": id.to_string(), "content": "b", "node_path": "billing" }),
        )
    }));
    messages.push(call(50, "pathrule_get_context", json!({ "node_path": "billing/invoice.py" })));
    let link = machine.top.join("pathrule-mcp");
    std::os::unix::fs::symlink(BINARY, &link).unwrap();
    let traced = run(
        machine.program("strace").args(["-f", "-e", "trace=/open,%network,/exec,/fork"]).arg(link),
        lines(&messages),
    );
    lacks(&traced.stderr, &["/shop", "socket", "fork"]);
    assert_eq!(traced.stderr.matches("execve(").count(), 1);
    let answers = answers(&traced.ok());
    assert_eq!(answers.len(), 51);
    has(&answers[50].to_string(), &["## 49"]);
}
