//! Who may do what through the API.

use serde_json::{Value, json};

use crate::support::team::*;
use crate::support::*;

fn version(item: &str, parent: Value, content: Value) -> Value {
    json!({ "item": item, "id": fastrand::u64(..).to_string(), "parent": parent, "change": "edited", "author": "x", "at": "2026-01-01T00:00:00Z", "content": content })
}

fn push(server: &Server, token: &str, workspace: &str, version: Value) -> String {
    let generation =
        server.api(token, "GET", &format!("{workspace}/feed"), json!(null), "").json()["generation"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
    let answer = server.api(
        token,
        "POST",
        &format!("{workspace}/changes"),
        json!({ "generation": generation, "versions": [version] }),
        "",
    );
    if answer.status == 200 {
        answer.json()["versions"][0]["outcome"].as_str().unwrap().to_owned()
    } else {
        answer.code()
    }
}

#[test]
fn each_role_can_do_just_what_the_matrix_says() {
    let server = Server::start();
    let (owner, [admin, member, viewer, peer]) =
        server.team(&[rule("cents", "/")], ["admin", "member", "viewer", "admin"]);
    let (stranger, workspace) = (server.founder("stranger", "other"), owner.workspace());
    let (org, ci) = (owner.listed(&["org"], "id").remove(0), owner.ok(&["token", "create"]));
    let callers = [Some(&stranger), None, Some(&viewer), Some(&member), Some(&admin), Some(&owner)];
    let (o, w) = (format!("/orgs/{org}"), &workspace);
    let readd = format!(
        "INSERT INTO team.members SELECT '{org}', id, 'admin' FROM team.users WHERE email = '{}' ON CONFLICT (org_id, user_id) DO UPDATE SET role = 'admin'",
        peer.email
    );
    let demote = format!(
        "UPDATE team.members SET role = 'member' FROM team.users WHERE id = user_id AND email = '{}'",
        peer.email
    );

    // For another tenant, a CI token, a viewer, a member, an admin and the owner:
    // `y` is done, `-` is forbidden, `0` is an empty answer, and `?` is not found.
    for (expected, method, path, body, action, is_peer_member) in [
        ("0yyyyy", "GET", format!("{w}/feed"), json!(null), "", false),
        ("00yyyy", "GET", format!("{o}/members"), json!(null), "", false),
        ("?--yyy", "POST", "/workspaces".to_owned(), json!({ "org_id": org, "name": "@" }), "", false),
        ("?--yyy", "POST", format!("{w}/tokens"), json!({ "name": "ci", "days": 1 }), "", false),
        ("?-yyyy", "POST", format!("{w}/activity"), json!({ "entries": [] }), "", false),
        ("?---yy", "PUT", format!("{w}/review"), json!({ "review": "all" }), "", false),
        (
            "?---yy",
            "PUT",
            format!("{w}/overrides"),
            json!({ "path": "/hr", "role": "viewer", "access": "hidden" }),
            "",
            false,
        ),
        ("0000yy", "GET", format!("{w}/overrides"), json!(null), "", false),
        (
            "?---yy",
            "POST",
            format!("{o}/invitations"),
            json!({ "email": "new@example.com", "role": "member" }),
            "",
            false,
        ),
        (
            "?----y",
            "POST",
            format!("{o}/invitations"),
            json!({ "email": "new@example.com", "role": "admin" }),
            "change_role",
            false,
        ),
        (
            "?-----",
            "POST",
            format!("{o}/invitations"),
            json!({ "email": "new@example.com", "role": "owner" }),
            "",
            false,
        ),
        (
            "?---yy",
            "PUT",
            format!("{o}/members/{}", peer.email),
            json!({ "role": "viewer" }),
            "change_role",
            true,
        ),
        (
            "?----y",
            "PUT",
            format!("{o}/members/{}", peer.email),
            json!({ "role": "admin" }),
            "change_role",
            true,
        ),
        (
            "?----y",
            "PUT",
            format!("{o}/members/{}", peer.email),
            json!({ "role": "member" }),
            "change_role",
            false,
        ),
        (
            "?-----",
            "PUT",
            format!("{o}/members/{}", owner.email),
            json!({ "role": "member" }),
            "change_role",
            false,
        ),
        ("?---yy", "DELETE", format!("{o}/members/{}", peer.email), json!(null), "", true),
        ("?----y", "DELETE", format!("{o}/members/{}", peer.email), json!(null), "", false),
        ("?-----", "DELETE", format!("{o}/members/{}", owner.email), json!(null), "", false),
        (
            "?----y",
            "PUT",
            format!("{o}/owner"),
            json!({ "email": viewer.email }),
            "transfer_ownership",
            false,
        ),
    ] {
        let outcome = |(index, caller): (usize, &Option<&User>)| {
            server.admin(&format!("{readd}; {}", if is_peer_member { &demote } else { "" }));
            let grant = caller
                .filter(|_| !action.is_empty())
                .map(|user| user.grant(&server, action))
                .unwrap_or_default();
            let body =
                serde_json::from_str(&body.to_string().replace("\"@\"", &format!("\"w{index}\""))).unwrap();
            let answer =
                server.api(&caller.map_or(ci.trim().to_owned(), User::token), method, &path, body, &grant);
            match answer.code().as_str() {
                "ok" if ["\"items\":[]", "\"standing\":null"]
                    .iter()
                    .any(|empty| answer.text.contains(empty)) =>
                {
                    '0'
                }
                "ok" => 'y',
                "forbidden" => '-',
                "not_found" => '?',
                _ => panic!("{method} {path}: {}", answer.text),
            }
        };
        assert_eq!(
            callers.iter().enumerate().map(outcome).collect::<String>(),
            expected,
            "{method} {path} {body}"
        );
    }
    server.admin(&format!(
        "UPDATE team.members SET role = 'viewer' FROM team.users WHERE id = user_id AND email = '{}'",
        viewer.email
    ));
    let tokens = callers.map(|caller| caller.map_or(ci.trim().to_owned(), User::token));
    let writes = tokens
        .each_ref()
        .map(|token| push(&server, token, w, version(&token[4..12], json!(null), memory("m", "/"))));
    assert_eq!(writes, ["not_found", "forbidden", "forbidden", "stored", "stored", "stored"]);
    let deletes = [&stranger, &viewer, &member, &admin].map(|user| {
        server.api(&user.token(), "DELETE", w, json!(null), &user.grant(&server, "delete_workspace")).code()
    });
    assert_eq!(deletes, ["not_found", "forbidden", "forbidden", "ok"]);
}

#[test]
fn no_spelling_of_a_path_gets_a_write_past_an_override() {
    let server = Server::start();
    let (owner, [mate]) = server.team(&[rule("cents", "/billing")], ["member"]);
    owner.ok(&["access", "read-only", "billing", "--member", &mate.email]);
    let (token, workspace, head) =
        (mate.token(), mate.workspace(), owner.json(&["show", "cents"])["version_id"].clone());
    let write = |item, parent, content| push(&server, &token, &workspace, version(item, parent, content));
    let many = format!("/{{{}}}", (0..20).map(|n| format!("{{a{n},b{n}}}")).collect::<Vec<_>>().join(","));
    for path in [
        "/billing",
        "billing/",
        "/web/../billing/x",
        "//billing",
        "\\billing\\x",
        "/{web,billing}",
        "/bill{ing,s}/*.py",
        "**/billing/**",
        "/bill*/x",
        "/billing*",
    ] {
        assert_eq!(
            write("new", json!(null), with(memory("m", "/"), json!({ "paths": ["/web", path] }))),
            "forbidden",
            "{path}"
        );
    }
    assert_eq!(write("new", json!(null), memory("m", &many)), "invalid");
    assert_eq!(write("cents", head, rule("cents", "/web")), "forbidden");
    assert_eq!(
        write("new", json!(null), with(rule("m", "/web"), json!({ "supersedes": "cents" }))),
        "forbidden"
    );
    assert_eq!(write("new", json!(null), with(rule("m", "/web"), json!({ "supersedes": "new" }))), "circle");
    assert_eq!(
        write("new", json!(null), with(rule("m", "/web"), json!({ "checks": [{ "forbid": "(" }] }))),
        "invalid"
    );
    assert_eq!(write("new", json!(null), with(rule("m", "/web"), json!({ "personal": true }))), "invalid");
    assert_eq!(write("new", json!(null), memory("m", "/billing-old")), "stored");
    assert_eq!(write("new", json!(null), memory("m", "/web")), "stale");
    owner.ok(&["access", "hide", "/", "--member", &mate.email]);
    assert_eq!(server.api(&token, "GET", "/workspaces", json!(null), "").json()["items"], json!([]));
}

#[test]
fn errors_have_a_code_and_reveal_nothing() {
    let server = Server::start();
    let (owner, []) = server.team(&[memory("a", "/"), memory("b", "/"), memory("c", "/")], []);
    let (stranger, workspace) = (server.founder("stranger", "other"), owner.workspace());
    let document = server.get("/api/v1/openapi.json").json();
    for (path, operations) in document["paths"].as_object().unwrap() {
        let path = path["/api/v1".len()..].replace("{email}", "a@b");
        for method in operations.as_object().unwrap().keys().map(|method| method.to_uppercase()) {
            assert_eq!(
                server.api("", &method, &path.replace(['{', '}'], ""), json!(null), "").code(),
                "unauthenticated",
                "{method} {path}"
            );
        }
    }
    let review = |path: &str| {
        server.api(&stranger.token(), "PUT", &format!("{path}/review"), json!({ "review": "none" }), "").text
    };
    assert_eq!(review(&workspace), review("/workspaces/00000000-0000-0000-0000-000000000001"));
    assert_eq!(review(&workspace), review("/workspaces/'%20OR%201=1"));

    let call = |method, path: &str, body| server.api(&owner.token(), method, path, body, "");
    for (code, answer) in [
        ("invalid", call("POST", "/orgs", json!({ "name": 7 }))),
        ("invalid", call("POST", "/orgs", json!({ "name": "\0" }))),
        ("invalid", call("GET", "/orgs?limit=many", json!(null))),
        ("conflict", call("POST", "/orgs", json!({ "name": "ACME" }))),
        ("too_large", call("POST", "/orgs", json!({ "name": "x".repeat(70_000) }))),
        ("not_found", call("GET", "/nothing", json!(null))),
        ("method_not_allowed", call("PATCH", "/orgs", json!({}))),
    ] {
        assert_eq!(answer.code(), code, "{}", answer.text);
    }
    let page = call("GET", &format!("{workspace}/feed?limit=2"), json!(null)).json();
    assert_eq!(
        (column(&page["versions"], "item"), &page["through"]),
        (vec!["a".into(), "b".into()], &json!(2))
    );
    call("POST", "/orgs", json!({ "name": "second" }));
    assert_eq!(call("GET", "/orgs?limit=1", json!(null)).json()["next"], 1);
}

#[test]
fn the_largest_items_travel_in_bounded_pages() {
    let server = Server::start();
    let large = |n: usize| {
        with(memory(&format!("m{n}"), "/"), json!({ "body": format!("{n} {}", "\"\\ ".repeat(349_000)) }))
    };
    let (owner, [mate]) = server.team(&(0..8).map(large).collect::<Vec<_>>(), ["viewer"]);
    assert_eq!(mate.json(&["show", "m7"])["body"], large(7)["body"]);
    assert!(
        server.api(&owner.token(), "GET", &format!("{}/feed", owner.workspace()), json!(null), "").text.len()
            < 6 << 20
    );
}

#[test]
fn a_ci_token_checks_a_diff_without_a_home_until_it_is_revoked_or_expires() {
    let server = Server::start();
    let (owner, []) = server.team(&[strict("cents", "/billing", json!({ "forbid": "float" }))], []);
    let ci = Machine::bare();
    let check = |made: &Value| {
        let mut command = ci.command(&["check"]);
        command.env("PATHRULE_SERVER", &server.url).env("PATHRULE_TOKEN", made["token"].as_str().unwrap());
        run(&mut command, "--- a/billing/a.py\n+++ b/billing/a.py\n@@ -0,0 +1 @@\n+float\n")
    };
    let [first, second] = [(); 2].map(|()| owner.json(&["token", "create", "--days", "1"]));
    has(&check(&first).stdout, &["About cents", "1 violation"]);
    assert!(!ci.state().exists());
    owner.ok(&["token", "revoke", first["id"].as_str().unwrap()]);
    check(&first).fails(1, &["PATHRULE_TOKEN"]);
    has(&check(&second).stdout, &["1 violation"]);
    server.admin("UPDATE auth.tokens SET expires_at = expires_at - interval '25 hours'");
    check(&second).fails(1, &["expired"]);
    owner.run(&["token", "create", "--days", "400"], "").fails(1, &["365"]);
}

#[test]
fn an_override_binds_an_invitee_from_the_start_and_the_roles_below() {
    let server = Server::start();
    let (owner, [viewer]) =
        server.team(&[memory("pay", "/hr"), memory("app", "/web"), memory("any", "/*")], ["viewer"]);
    owner.ok(&["member", "invite", "guest@example.com"]);
    owner.ok(&["access", "hide", "/web", "--member", "Guest@example.com"]);
    owner.ok(&["access", "hide", "/hr", "--role", "member"]);
    let guest = server.invite(&owner, "guest", "member");
    guest.ok(&["workspace", "join"]);
    assert_eq!(guest.ids(), ["any"]);
    assert_eq!(viewer.sync().ids(), ["any", "app"]);
    owner.run(&["member", "invite", "boss@example.com", "--role", "admin"], "").fails(2, &["password"]);
}
