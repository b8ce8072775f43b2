//! The MCP endpoint of the server, and how a client gets to use it.

use serde_json::json;

use crate::support::browser::*;
use crate::support::team::*;
use crate::support::*;

const ALL: &[&str] = &["pathrule:read", "pathrule:write", "pathrule:activity"];

#[test]
fn both_official_sdks_discover_register_authorise_refresh_and_call_every_tool() {
    let server = Server::start();
    for generation in ["handshake", "discover"] {
        let owner = server.founder(generation, generation);
        owner.ok(&["init"]);
        owner.ok(&["workspace", "share"]);
        owner.ok(&["workspace", "review", "none"]);
        let seen =
            run(owner.node("sdk.mjs").args([generation, &format!("{}/mcp", server.url), &owner.cookie]), "")
                .json();
        assert_eq!(
            (seen["tools"].as_array().unwrap().len(), seen["called"].as_object().unwrap().len()),
            (13, 13)
        );
        has(&owner.sync().listed(&["memory", "list"], "author").concat(), &["sdk (agent)", &owner.email]);
        has(&owner.ok(&["activity", "--team"]), &["Tried every tool."]);
    }
}

#[test]
fn a_token_does_only_what_was_allowed_and_only_at_its_audience() {
    let server = Server::start();
    let (owner, []) = server.team(&[rule("cents", "/billing")], []);
    let (browser, workspace) = (server.browser(&owner.cookie), owner.workspace());
    let reader = browser.connect(&["pathrule:read"], "");
    assert_eq!(reader.tokens["scope"], "pathrule:read");
    has(&reader.call("get_context", json!({ "node_path": "/billing/a.py" })), &["<cents>"]);
    lacks(
        &rpc(&server.url, reader.token(), "tools/list", json!({})).text,
        &["\"pathrule_write", "\"pathrule_delete", "\"pathrule_log"],
    );
    for tool in [
        "write_memory",
        "write_rule",
        "write_skill",
        "update",
        "delete",
        "resolve_suggestion",
        "log_activity",
    ] {
        has(
            reader.send(tool, json!({})).is(403, &[]).header("www-authenticate"),
            &["insufficient_scope", "scope=\"pathrule:read pathrule:"],
        );
    }
    browser.connect(&["pathrule:activity"], "").send("search", json!({ "query": "cents" })).is(403, &[]);

    let writer = browser.connect(&["pathrule:write"], &workspace["/workspaces/".len()..]);
    writer
        .send("update", json!({ "id": "c", "title": "x", "expected_version_id": "no" }))
        .is(403, &["pathrule:read"]);
    lacks(
        &writer.refusal("write_memory", json!({ "title": "t", "content": "c", "supersedes": "cents" })),
        &["billing"],
    );
    assert_eq!(owner.listed(&["token", "list"], "id"), [""; 0]);

    // Postgres holds to the scopes too, whatever a handler does.
    let mut app = server.sql("pathrule_app");
    app.execute("SELECT set_config('app.token', $1, false)", &[&reader.token()]).unwrap();
    for call in [
        "team.push_versions(id, auth.generation(), '[]')",
        "team.set_review(id, 'none')",
        "auth.create_ci_token(id, 'a', 1, 'b')",
    ] {
        let error = app.batch_execute(&format!("SELECT {call} FROM team.workspaces")).unwrap_err();
        has(error.as_db_error().unwrap().message(), &["not allowed"]);
    }

    let full = browser.connect(ALL, "");
    server.api(full.token(), "GET", &format!("{workspace}/feed"), json!(null), "").is(401, &[]);
    assert!(!server.browser(&format!("pathrule={}", full.token())).is_signed_in());
    for token in [
        "",
        "pra_invented",
        &owner.token(),
        owner.ok(&["token", "create"]).trim(),
        &owner.cookie["pathrule=".len()..],
    ] {
        let metadata =
            format!("resource_metadata=\"{}/.well-known/oauth-protected-resource/mcp\"", server.url);
        has(
            rpc(&server.url, token, "tools/list", json!({})).is(401, &[]).header("www-authenticate"),
            &[&metadata],
        );
    }
    http("POST", &format!("{}/mcp", server.url), &[("origin", "https://other.example")], "").is(403, &[]);
}

#[test]
fn a_code_goes_only_to_the_registered_address_and_works_once_with_its_verifier() {
    let server = Server::start();
    let (owner, []) = server.team(&[], []);
    let browser = server.browser(&owner.cookie);
    let (client, other) = (browser.register("Cloud"), browser.register("Other"));
    for change in [
        ("redirect_uri", "https://client.example/back/"),
        ("redirect_uri", "https://other.example/back"),
        ("client_id", "unknown"),
        ("code_challenge", ""),
        ("code_challenge_method", "plain"),
        ("response_type", "token"),
        ("resource", "https://other.example/mcp"),
    ] {
        let answer = browser.post(
            &browser.consent_page(&client, &[change]),
            &[("decision", "approve"), ("pathrule:read", "on")],
        );
        assert_eq!((answer.status, answer.header("location")), (400, ""), "{change:?}");
    }
    let page = browser.consent_page(&client, &[("scope", "pathrule:read offline_access")]);
    lacks(
        &browser.get(&format!("{page}&decision=approve&pathrule:read=on")).is(200, &["client.example"]).text,
        &["pathrule:write"],
    );
    browser
        .post(&page, &[("decision", "approve"), ("pathrule:write", "on")])
        .is(400, &["Allow at least one thing"]);
    let denied = browser.post(&page, &[("decision", "deny")]);
    assert_eq!(
        ["error", "state", "iss"].map(|name| parameter(denied.header("location"), name)),
        ["access_denied", "a&b", &server.url]
    );

    let code = browser.approve(&client, ALL, "");
    for change in [
        ("code_verifier", &*VERIFIER.replace('a', "b")),
        ("client_id", &other),
        ("redirect_uri", "https://other.example/back"),
    ] {
        assert_eq!(browser.redeem(&client, &code, &[change]).code(), "invalid_grant", "{change:?}");
    }
    assert_eq!(
        browser.redeem(&client, &code, &[("resource", "https://other.example")]).code(),
        "invalid_target"
    );
    let tokens = browser.redeem(&client, &code, &[]).json();
    let list = || rpc(&server.url, tokens["access_token"].as_str().unwrap(), "tools/list", json!({})).status;
    assert_eq!(
        (list(), browser.redeem(&client, &code, &[]).code(), list()),
        (200, "invalid_grant".to_owned(), 401)
    );

    let connected = browser.connect(ALL, "");
    let refresh_token = connected.tokens["refresh_token"].as_str().unwrap();
    let refresh = |client| {
        browser
            .post(
                "/oauth/token",
                &[("grant_type", "refresh_token"), ("refresh_token", refresh_token), ("client_id", client)],
            )
            .code()
    };
    assert_eq!([refresh(&other), refresh(&connected.id)], ["invalid_grant", "ok"]);
    browser.post("/oauth/revoke", &[("token", refresh_token)]).is(200, &[]);
    connected.send("list", json!({})).is(401, &[]);
}

#[test]
fn a_narrowed_override_a_removal_and_a_revocation_hold_from_the_next_call() {
    let server = Server::start();
    let (owner, [mate]) = server.team(&[memory("salary", "/hr"), memory("theme", "/web")], ["member"]);
    let (browser, salary) = (server.browser(&mate.cookie), &owner.listed(&["search", "salary"], "id")[0]);
    let (remote, owners) = (browser.connect(ALL, ""), server.browser(&owner.cookie).connect(ALL, ""));
    let write = |path| json!({ "title": format!("At {path}"), "content": "text", "node_path": path });
    has(&remote.call("read", json!({ "id": salary })), &["<salary>"]);

    owner.ok(&["access", "hide", "hr", "--member", &mate.email]);
    remote.refusal("read", json!({ "id": salary }));
    lacks(
        &[remote.call("list", json!({})), remote.call("search", json!({ "query": "salary" }))].concat(),
        &[salary],
    );
    has(&owners.call("read", json!({ "id": salary })), &["<salary>"]);
    remote.refusal("write_memory", write("/hr"));
    remote.call("write_memory", write("/web"));
    has(&owners.call("list", json!({})), &["At /web"]);

    owner.confirmed(&["member", "role", &mate.email, "viewer"]).ok();
    remote.refusal("write_memory", write("/docs"));
    owner.ok(&["member", "remove", &mate.email]);
    has(&remote.refusal("list", json!({})), &["no workspace"]);
    let devices = browser.get("/account/devices");
    let session = devices.text.rsplit("name=\"session\" value=\"").next().unwrap().split('"').next().unwrap();
    server.browser(&owner.cookie).post("/account/devices", &[("session", session)]).is(404, &[]);
    browser.post("/account/devices", &[("session", session)]).is(200, &["No client is connected"]);
    remote.send("list", json!({})).is(401, &[]);
}

#[test]
fn cwd_names_the_workspace_and_a_strict_rule_changes_only_by_review() {
    let server = Server::start();
    let (owner, []) = server.team(&[strict("cents", "/billing", json!({ "forbid": "float" }))], []);
    let (browser, org, id) = (server.browser(&owner.cookie), owner.org(), &owner.ids()[0]);
    let (remote, narrow) =
        (browser.connect(ALL, ""), browser.connect(ALL, &owner.workspace()["/workspaces/".len()..]));
    browser.post(&org, &[("name", "docs")]).is(200, &[]);
    has(&remote.refusal("list", json!({})), &["acme/docs", "as `cwd`"]);
    narrow.refusal("list", json!({ "cwd": "docs" }));
    for (cwd, path) in [
        ("git@example.com:acme/shop.git", "billing/a.py"),
        ("/home/runner/work/shop/shop", "/home/runner/work/shop/shop/billing/a.py"),
        ("/workspace/shop/billing", "a.py"),
        ("/home/shop/work/shop", "billing/a.py"),
        ("~/shop/billing", "a.py"),
        ("C:\\code\\Shop", "C:\\code\\Shop\\billing\\a.py"),
        ("acme/shop", "/workspace/shop/billing/a.py"),
    ] {
        has(&remote.call("get_context", json!({ "cwd": cwd, "node_path": path })), &["<cents>"]);
    }
    lacks(&remote.call("list", json!({ "cwd": "Docs" })), &[id]);

    has(
        &narrow.call("get_context", json!({ "cwd": "/sandbox", "node_path": "/sandbox/billing/a.py" })),
        &["<cents>"],
    );
    has(&narrow.call("get_context", json!({ "cwd": "./billing" })), &["<cents>"]);
    let write = |cwd, path| json!({ "cwd": cwd, "title": "t", "content": "c", "node_path": path });
    has(&narrow.refusal("write_memory", write("/home/me/docs", "a")), &["may be another repository"]);
    has(&narrow.refusal("write_memory", write("shop", "/workspace/repo/a")), &["a path on your machine"]);

    narrow.call("delete", json!({ "id": id }));
    let suggestion = &owner.sync().listed(&["suggestions"], "id")[0];
    narrow.refusal("resolve_suggestion", json!({ "id": suggestion, "action": "accept" }));
    assert_eq!(owner.sync().ids(), [id.as_str()]);
    browser.get(&format!("{org}/review")).is(200, &["Delete the rule (strict)", "Cloud (agent)"]);
}
