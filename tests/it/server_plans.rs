//! Limits on seats, workspaces and items.

use serde_json::json;

use crate::support::team::*;
use crate::support::*;

#[test]
fn over_a_limit_only_new_things_are_refused_and_nothing_is_lost() {
    let server = Server::start();
    let (owner, [mate]) = server.team(&[rule("a", "/"), rule("b", "/"), rule("c", "/")], ["member"]);
    let (browser, org) = (server.browser(&owner.cookie), owner.org());
    browser.get(&format!("{org}/settings")).is(200, &["unlimited"]);
    server.host.ok(&["serve", "plan", "set", "Small", "--seats", "1", "--workspaces", "1", "--items", "2"]);
    server.host.ok(&["serve", "plan", "set", "Large", "--items", "5", "--offered"]);
    server.host.ok(&["serve", "plan", "set", "Secret"]);
    mate.ok(&["daemon", "stop"]);
    server.host.ok(&["serve", "plan", "assign", "ACME", "small"]);
    server.host.run(&["serve", "plan", "remove", "small"], "").fails(1, &["assign it another"]);
    browser.get(&format!("{org}/settings")).is(200, &["<strong>3</strong> of 2", "over the limit", "Large"]);

    owner.run(&["member", "invite", "new@example.com"], "").fails(1, &["no more seats (2 of 1 in use)"]);
    browser.post(&org, &[("name", "second")]).is(403, &["no more workspaces", "value=\"second\""]);
    let remote = browser.connect(&["pathrule:read", "pathrule:write"], "");
    has(&remote.refusal("write_memory", json!({ "title": "More", "content": "text" })), &["plan"]);
    owner.sync().run(&["memory", "add", "More", "--body", "text"], "").fails(1, &["plan"]);
    owner.ok(&["rule", "edit", &owner.ids()[0], "--body", "edited"]);
    owner.sync();

    // This machine has not heard of the limit, so what it writes waits.
    mate.sql()
        .execute_batch("UPDATE links SET link = replace(link, '\"is_full\":true', '\"is_full\":false')")
        .unwrap();
    mate.import(&[memory("waits", "/")]);
    let ran = mate.run(&["sync"], "");
    has(&(ran.stdout + &ran.stderr), &["plan"]);
    has(&mate.ok(&["export"]), &["edited", "<waits>"]);
    assert_eq!(owner.sync().ids().len(), 3);

    let change = |plan: &str| format!("plan&org={}&plan={plan}", &org[6..]);
    assert_eq!(
        server.api(&owner.token(), "PUT", &format!("{org}/plan"), json!({ "plan": "Large" }), "").code(),
        "reauthentication_required"
    );
    assert_eq!(
        server
            .api(
                &owner.token(),
                "PUT",
                &format!("{org}/plan"),
                json!({ "plan": "Secret" }),
                &owner.grant(&server, "change_plan")
            )
            .code(),
        "not_found"
    );
    server.browser(&mate.cookie).confirm(&change("Large"), "").is(403, &["needs the role owner"]);
    browser.confirm(&change("Large"), "").is(200, &["<strong>3</strong> of 5"]);
    mate.sync();
    assert_eq!(owner.sync().ids().len(), 4);
}

#[test]
fn writers_at_once_cannot_pass_a_limit() {
    let server = Server::start();
    let (owner, []) = server.team(&[], []);
    server.host.ok(&[
        "serve",
        "plan",
        "set",
        "Free",
        "--seats",
        "4",
        "--workspaces",
        "3",
        "--items",
        "5",
        "--default",
    ]);
    let (token, org) = (owner.token(), owner.org());
    let generation = server
        .api(&token, "GET", &format!("{}/feed", owner.workspace()), json!(null), "")
        .json()["generation"]
        .clone();
    let at_once = |request: &(dyn Fn(usize) -> (String, serde_json::Value) + Sync)| {
        std::thread::scope(|scope| {
            for (path, body) in (0..12).map(request) {
                scope.spawn(|| {
                    let (path, body) = (path, body);
                    server.api(&token, "POST", &path, body, "")
                });
            }
        });
    };
    at_once(&|n| {
        (format!("{org}/invitations"), json!({ "email": format!("{n}@example.com"), "role": "viewer" }))
    });
    at_once(&|n| ("/workspaces".to_owned(), json!({ "org_id": org[6..], "name": n.to_string() })));
    let workspaces = column(&server.api(&token, "GET", "/workspaces", json!(null), "").json()["items"], "id");
    at_once(&|n| {
        let version = json!({ "item": format!("i{n}"), "id": format!("v{n}"), "change": "created", "author": "x", "at": "2026-01-01T00:00:00Z", "content": memory("m", "/") });
        (
            format!("/workspaces/{}/changes", workspaces[n % 3]),
            json!({ "generation": generation, "versions": [version] }),
        )
    });
    assert_eq!(
        server.host.json(&["serve", "plan", "orgs"])["items"][0]["used"],
        json!({ "seats": 4, "workspaces": 3, "items": 5 })
    );
}
