//! Passwords, the device flow, rotation, and asking for the password again.

use serde_json::json;

use crate::support::relay::Fault;
use crate::support::team::*;
use crate::support::*;

fn sign_in(server: &Server, email: &str, password: &str) -> Answer {
    post(&format!("{}/login", server.url), "", &[("email", email), ("password", password)])
}

#[test]
fn a_device_is_signed_in_once_and_only_when_approved() {
    let server = Server::start();
    let owner = server.founder("owner", "<b>acme</b>");
    assert_eq!(http("GET", &server.first_link, &[], "").status, 404);
    let metadata = server.get("/.well-known/oauth-authorization-server").json();
    let start = || {
        post(metadata["device_authorization_endpoint"].as_str().unwrap(), "", &[("client_id", "<script>")])
            .json()
    };
    let poll = |codes: &serde_json::Value| {
        let fields = [
            ("grant_type", "urn:ietf:params:oauth:grant-type:device_code"),
            ("device_code", codes["device_code"].as_str().unwrap()),
        ];
        post(metadata["token_endpoint"].as_str().unwrap(), "", &fields).code()
    };
    let (device, [approved, denied, expired]) = (format!("{}/device", server.url), [(); 3].map(|()| start()));
    let decide =
        |code: &str, decision| post(&device, &owner.cookie, &[("user_code", code), ("decision", decision)]);
    let code = approved["user_code"].as_str().unwrap();
    assert_eq!(poll(&approved), "authorization_pending");
    server.admin(
        "UPDATE auth.device_codes SET polled_at = now() + interval '1 minute' WHERE polled_at IS NOT NULL",
    );
    assert_eq!(poll(&approved), "slow_down");
    let page = http(
        "GET",
        approved["verification_uri_complete"].as_str().unwrap(),
        &[("cookie", &owner.cookie)],
        "",
    )
    .text;
    has(&page, &["script", code]);
    lacks(&page, &["<script>"]);
    let form = format!("user_code={code}&decision=approve");
    for foreign in [("origin", "https://example.com"), ("sec-fetch-site", "same-site")] {
        assert_eq!(http("POST", &device, &[("cookie", &owner.cookie), foreign], &form).status, 403);
    }
    assert_eq!(
        http("POST", &device, &[("cookie", &format!("pathrule={}", owner.token()))], &form).status,
        403
    );
    assert_eq!(
        http("GET", &format!("{}/api/v1/me", server.url), &[("cookie", &owner.cookie)], "").status,
        401
    );
    assert_eq!(decide(&code.to_lowercase().replace('-', " "), "approve").status, 200);
    assert_eq!([poll(&approved), poll(&approved)], ["ok", "invalid_grant"]);
    decide(denied["user_code"].as_str().unwrap(), "deny");
    assert_eq!(poll(&denied), "access_denied");
    server.admin("UPDATE auth.device_codes SET expires_at = now()");
    assert_eq!(poll(&expired), "expired_token");
    assert_eq!((0..11).map(|_| decide("BCDF-GHJK", "approve").status).collect::<Vec<_>>()[9..], [404, 429]);

    let token = owner.token();
    owner.ok(&["logout"]);
    assert_eq!(server.api(&token, "GET", "/me", json!(null), "").status, 401);
    owner.run(&["whoami"], "").fails(1, &["not signed in"]);
    owner.run(&["login", "--server", "http://example.com"], "").fails(1, &["https"]);
}

#[test]
fn guessing_is_limited_across_servers_and_says_nothing_of_accounts() {
    let server = Server::start();
    let (owner, twin) = (server.founder("owner", "acme"), server.twin());
    assert_eq!(sign_in(&twin, " Owner@Example.com", PASSWORD).status, 303);
    let guesses = |email: &str| {
        let guess =
            |n: usize| sign_in([&server, &twin][n % 2], email, if n < 11 { "wrong" } else { PASSWORD });
        (0..12).map(guess).map(|answer| (answer.status, answer.text.replace(email, ""))).collect::<Vec<_>>()
    };
    let known = guesses(&owner.email);
    assert_eq!(known, guesses("nobody@example.com"));
    assert_eq!(known[9..].iter().map(|(status, _)| *status).collect::<Vec<_>>(), [403, 429, 429]);
    server.admin("UPDATE auth.attempts SET expires_at = now()");
    assert_eq!(sign_in(&server, &owner.email, PASSWORD).status, 303);

    let link = server.founder("stranger", "other").json(&["member", "invite", &owner.email])["link"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(post(&link, "", &[("password", "a password of my choosing")]).status, 403);
    assert_eq!([(); 2].map(|()| post(&link, "", &[("password", PASSWORD)]).status), [303, 404]);
    assert_eq!(owner.listed(&["org", "list"], "role"), ["owner", "member"]);
}

#[test]
fn refreshing_survives_races_and_lost_replies_and_late_reuse_ends_the_sign_in() {
    let server = Server::start();
    let owner = server.founder("owner", "acme");
    let age = || {
        server.admin("UPDATE auth.tokens SET expires_at = now(); UPDATE auth.sessions SET rotated_at = now() - interval '1 hour'")
    };
    age();
    std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| owner.ok(&["whoami"])))));
    assert_eq!(owner.relay.state().bodies.matches("grant_type=refresh_token").count(), 1);

    age();
    owner.relay.state().faults.push_back(Fault::LoseReply);
    owner.run(&["whoami"], "").fails(1, &["502"]);
    let stolen = owner.credentials()["refresh_token"].as_str().unwrap().to_owned();
    age();
    owner.ok(&["whoami"]);
    let reuse = post(
        &format!("{}/oauth/token", server.url),
        "",
        &[("grant_type", "refresh_token"), ("refresh_token", &stolen)],
    );
    assert_eq!(reuse.code(), "invalid_grant");
    owner.run(&["whoami"], "").fails(1, &["pathrule login"]);
}

#[test]
fn a_grant_is_for_one_action_once_and_a_new_password_ends_every_other_sign_in() {
    let server = Server::start();
    let (owner, [mate]) = server.team(&[], ["member"]);
    let (path, browser) = (
        format!("/orgs/{}/members/{}", owner.listed(&["org"], "id")[0], mate.email),
        owner.cookie.split_once('=').unwrap().1,
    );
    let set_role =
        |token: &str, grant: &str| server.api(token, "PUT", &path, json!({ "role": "viewer" }), grant).code();
    let (grant, needed) = (owner.grant(&server, "change_role"), "reauthentication_required");
    for wrong in ["", &owner.grant(&server, "delete_workspace"), &mate.grant(&server, "change_role")] {
        assert_eq!(set_role(&owner.token(), wrong), needed);
    }
    assert_eq!(
        [browser, &owner.token(), &owner.token()].map(|token| set_role(token, &grant)),
        [needed, "ok", needed]
    );
    let old = owner.grant(&server, "change_role");
    server.admin("UPDATE auth.grants SET expires_at = now()");
    assert_eq!(set_role(&owner.token(), &old), needed);
    for (method, path, body) in [
        ("DELETE", "/me", json!(null)),
        ("PUT", "/me/password", json!({ "password": PASSWORD })),
        ("DELETE", &owner.workspace(), json!(null)),
    ] {
        assert_eq!(server.api(&owner.token(), method, path, body, "").code(), needed);
    }
    owner.run(&["member", "role", &mate.email, "admin"], "").fails(2, &["--password-stdin"]);
    owner
        .run(&["member", "role", &mate.email, "admin", "--password-stdin"], "wrong")
        .fails(1, &["password is wrong"]);
    owner.confirmed(&["account", "delete"]).fails(1, &["transfer it first"]);
    owner.confirmed(&["org", "transfer", &mate.email]).ok();

    let ci = owner.ok(&["token", "create"]);
    owner
        .run(&["account", "password", "--password-stdin"], format!("{PASSWORD}\nshort\n"))
        .fails(1, &["10 to"]);
    owner
        .run(&["account", "password", "--password-stdin"], format!("{PASSWORD}\ncaf\u{e9} au lait, please\n"))
        .ok();
    assert_eq!(
        [browser, ci.trim(), &owner.token()]
            .map(|token| server.api(token, "GET", "/workspaces", json!(null), "").status),
        [401, 401, 200]
    );
    assert_eq!(
        [PASSWORD, "cafe\u{301} au lait, please"]
            .map(|password| sign_in(&server, &owner.email, password).status),
        [403, 303]
    );
    owner.run(&["account", "delete", "--password-stdin"], "caf\u{e9} au lait, please").ok();
    assert_eq!(mate.listed(&["member", "list"], "role"), ["owner"]);
}

#[test]
fn the_operators_link_sets_a_forgotten_password_once() {
    let server = Server::start();
    let owner = server.founder("owner", "acme");
    server.host.run(&["serve", "reset-password", "nobody@example.com"], "").fails(1, &["no account"]);
    let link = server.host.ok(&["serve", "reset-password", &owner.email]);
    let set = |again| post(link.trim(), "", &[("password", "a brand new one"), ("again", again)]).status;
    assert_eq!(["a brand new ond", "a brand new one", "a brand new one"].map(set), [400, 303, 404]);
    assert_eq!(
        [PASSWORD, "a brand new one"].map(|password| sign_in(&server, &owner.email, password).status),
        [403, 303]
    );
    owner.run(&["whoami"], "").fails(1, &["not signed in"]);
}
