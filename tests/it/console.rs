//! The console's pages.

use serde_json::{Value, json};

use crate::support::team::*;
use crate::support::*;

#[test]
fn chromium_goes_through_the_console_without_an_error_or_an_accessibility_finding() {
    let (server, machine) = (Server::start(), Machine::bare());
    let mut node = machine.node("console.mjs");
    node.args([&server.first_link, BINARY]).args(std::env::var_os("SCREENSHOTS"));
    let audited = run(node.envs(std::env::var_os("CHROMIUM").map(|path| ("CHROMIUM", path))), "").json();
    assert!(audited.as_array().unwrap().len() > 20);
}

#[test]
fn pages_need_a_sign_in_and_show_each_role_only_its_own() {
    let server = Server::start();
    let (owner, [member, viewer]) = server.team(&[rule("cents", "/billing")], ["member", "viewer"]);
    owner.agent().read("billing/secret-plan.py").passed();
    owner.mcp().call("write_rule", json!({ "name": "Suggested", "content": "text", "node_path": "/hr" }));
    owner.sync().ok(&["access", "hide", "hr", "--role", "viewer"]);
    let (org, workspace, stranger) = (owner.org(), owner.workspace(), server.founder("stranger", "other"));
    let [owner, member, viewer, stranger, nobody] =
        [&owner.cookie, &member.cookie, &viewer.cookie, &stranger.cookie, ""]
            .map(|cookie| server.browser(cookie));
    for page in ["", &workspace, "/members", "/review", "/activity", "/activity.csv", "/usage", "/settings"] {
        let page = format!("{org}{page}");
        let answer = owner.get(&page);
        has(
            answer.is(200, &[]).header("content-security-policy"),
            &["default-src 'none'", "frame-ancestors 'none'"],
        );
        assert_eq!(
            [answer.header("x-robots-tag"), answer.header("cache-control")],
            ["noindex, nofollow", "no-store"]
        );
        has(nobody.get(&page).header("at"), &["/login?next=%2Forgs"]);
        lacks(&stranger.get(&page).is(404, &[]).text, &["acme"]);
        lacks(
            &member.get(&page).is(if page.ends_with("usage") { 403 } else { 200 }, &[]).text,
            &["secret-plan", "/invite"],
        );
    }
    owner.get(&format!("{org}/activity")).is(200, &["secret-plan"]);
    let review = member.get(&format!("{org}/review"));
    lacks(&viewer.get(&format!("{org}/review")).text, &["Suggested"]);

    // What a page does not offer is refused too.
    let decision = [
        ("workspace", &workspace["/workspaces/".len()..]),
        ("id", review.between("name=\"id\" value=\"", "\"")),
        ("decision", "accept"),
    ];
    viewer.post(&format!("{org}/review"), &decision).is(404, &[]);
    member
        .post(&format!("{org}/members"), &[("email", "new@example.com"), ("role", "viewer")])
        .is(403, &["needs the role admin"]);
    member
        .post(&format!("{org}{workspace}"), &[("path", "/hr"), ("subject", "viewer"), ("lift", "")])
        .is(403, &[]);
    member.post(&format!("{org}/settings"), &[("name", "mine")]).is(403, &[]);
    member.confirm(&format!("delete_org&org={}", &org[6..]), "").is(403, &["needs the role owner"]);
    member.post(&format!("{org}/review"), &decision).is(200, &["Accepted."]);
}

#[test]
fn forms_keep_what_was_typed_and_are_taken_from_no_other_site() {
    let server = Server::start();
    let (owner, []) = server.team(&[], []);
    let (browser, org) = (server.browser(&owner.cookie), owner.org());
    let workspace = format!("{org}{}", owner.workspace());
    browser.post(&format!("{org}/members"), &[("email", "\"><b>"), ("role", "viewer")]).is(
        400,
        &["is not an email address", "value=\"&#34;&#62;&#60;b&#62;\"", "value=\"viewer\" selected"],
    );
    browser
        .post(&workspace, &[("path", "**/*.rs"), ("subject", "viewer"), ("access", "read")])
        .is(400, &["not a glob", "value=\"**/*.rs\"", "value=\"read\" selected"]);
    browser
        .post(&workspace, &[("path", " "), ("subject", "viewer"), ("access", "read")])
        .is(400, &["Give a path"]);
    browser
        .get(&format!("{org}/activity?since=soon&client=codex"))
        .is(400, &["is not a day", "value=\"codex\""]);
    browser.get(&format!("{org}/activity.csv?since=soon")).is(400, &["is not a day"]);
    lacks(&browser.get("/login?done=Call+this+number").text, &["Call this"]);

    // A link chooses the query, which must not add to what the user sends.
    browser
        .post(
            &format!("{workspace}?review=none"),
            &[("path", "/HR"), ("subject", "viewer"), ("access", "read")],
        )
        .is(200, &["no item lies at that path", "value=\"rules\" selected"]);
    let consent = browser
        .consent_page(&browser.register("Greedy"), &[("pathrule:write", "on"), ("decision", "approve")]);
    browser.post(&consent, &[("decision", "approve")]).is(400, &["Allow at least one thing"]);

    for foreign in [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "https://other.example"),
        ("origin", "null"),
    ] {
        http(
            "POST",
            &format!("{}{org}/settings", server.url),
            &[("cookie", &owner.cookie), foreign],
            "name=taken",
        )
        .is(403, &["another site"]);
    }
    browser.get(&format!("{org}/settings?name=taken")).is(200, &[]);
    assert_eq!(owner.listed(&["org"], "name"), ["acme"]);
    for (next, expected) in
        [("//other.example", "/"), ("https://other.example", "/"), ("/account?a=b", "/account?a=b")]
    {
        let answer = post(
            &format!("{}/login", server.url),
            "",
            &[("email", &owner.email), ("password", PASSWORD), ("next", next)],
        );
        assert_eq!(answer.header("location"), expected);
        has(answer.header("set-cookie"), &["HttpOnly", "SameSite=Lax"]);
    }
    // The browser's sign-in is no token for the API, and so signs in no CLI.
    assert_eq!(
        http("GET", &format!("{}/api/v1/me", server.url), &[("cookie", &owner.cookie)], "").status,
        401
    );
}

#[test]
fn a_decision_keeps_later_edits_or_stops_where_they_clash() {
    let server = Server::start();
    let (owner, []) = server.team(&[with(rule("cents", "/"), json!({ "body": "one\n\ntwo\n\nthree" }))], []);
    let (browser, page, workspace, id) = (
        server.browser(&owner.cookie),
        format!("{}/review", owner.org()),
        owner.workspace(),
        &owner.ids()[0],
    );
    let decide = |decision| {
        let suggestion = browser.get(&page).between("name=\"id\" value=\"", "\"").to_owned();
        browser.post(
            &page,
            &[("workspace", &workspace["/workspaces/".len()..]), ("id", &suggestion), ("decision", decision)],
        )
    };
    let race = |suggested: &str, edited: &str| {
        let version = owner.sync().json(&["rule", "show", id])["version_id"].clone();
        owner.mcp().call("update", json!({ "id": id, "expected_version_id": version, "content": suggested }));
        owner.sync().ok(&["rule", "edit", id, "--body", edited]);
        owner.sync();
    };
    let body = || owner.sync().json(&["rule", "show", id])["body"].clone();

    race("ONE\n\ntwo\n\nthree", "one\n\ntwo\n\nTHREE");
    browser.get(&page).is(200, &["has changed since", "-one", "+ONE", "+THREE"]);
    decide("accept").is(200, &["Nothing waits"]);
    assert_eq!(body(), "ONE\n\ntwo\n\nTHREE");
    race("agent's", "person's");
    decide("accept").is(409, &["over the later edits"]);
    assert_eq!(body(), "person's");
    decide("force").is(200, &["Accepted."]);
    assert_eq!(body(), "agent's");
    let many = |word: &str| (0..50_000).map(|number| format!("{word}{number}\n")).collect::<String>();
    owner.run(&["rule", "edit", id, "--body-file", "-"], many("a")).ok();
    race(&many("b"), "short");
    decide("accept").is(409, &["-a49999", "+b49999"]);
    decide("dismiss");
    race("unwanted", "kept");
    decide("dismiss").is(200, &["Dismissed."]);
    assert_eq!((body(), owner.listed(&["suggestions"], "id").len()), (json!("kept"), 0));
}

#[test]
fn the_trail_is_filtered_paged_summed_and_exported_as_text() {
    let server = Server::start();
    let (owner, [mate]) = server.team(
        &[with(rule("cents", "/"), json!({ "title": "=cmd|' /C calc'!A0" })), memory("idle", "/x")],
        ["member"],
    );
    let (org, workspace, item, now) =
        (owner.org(), owner.workspace(), &owner.listed(&["rule", "list"], "id")[0], jiff::Timestamp::now());
    let entry = |n: i64| {
        let (moment, path) = [("read", "/a/b"), ("read", "/ab"), ("denied", "/a")][n as usize % 3];
        let at = now - jiff::SignedDuration::from_hours(n / 600 * 48);
        json!({ "id": format!("e{n}"), "at": at, "client": "codex", "session": "s", "moment": moment, "item": item, "form": "full", "path": path })
    };
    for (user, range) in [(&owner, 0..900), (&mate, 900..1200), (&mate, 900..1200)] {
        let entries = json!({ "entries": Vec::from_iter(range.map(entry)) });
        server.api(&user.token(), "POST", &format!("{workspace}/activity"), entries, "").is(200, &[]);
    }
    let browser = server.browser(&owner.cookie);
    let today = now.strftime("%F");
    for (filter, rows) in [
        ("", 1200),
        ("moment=denied", 400),
        ("path=a/", 800),
        ("email=MEMBER0@example.com&path=/ab", 100),
        ("client=claude", 0),
        (&format!("since={today}"), 600),
        (&format!("item={}&until={today}", &item[..3]), 1200),
    ] {
        let file = browser.get(&format!("{org}/activity.csv?{filter}")).text;
        assert_eq!((file.lines().count() - 1, file.matches("\"'=cmd|").count()), (rows, rows), "{filter}");
    }
    // Of seventeen ids, two start with the same digit.
    for number in 0..17 {
        owner.run(&["memory", "add", &format!("Fact {number}"), "--body", "text"], "").ok();
    }
    owner.run(&["sync"], "").ok();
    let is_refused =
        |digit| browser.get(&format!("{org}/activity?item={digit:x}")).text.contains("several items");
    assert!((0..16_u8).any(is_refused));
    assert_eq!(server.browser(&mate.cookie).get(&format!("{org}/activity.csv")).text.lines().count(), 301);
    let long: String = (0..1_000).filter_map(|_| char::from_u32(fastrand::u32(0x4e00..0x9fff))).collect();
    let entries = json!({ "entries": [with(entry(0), json!({ "id": "long", "item": long, "path": long, "client": long, "moment": long, "form": "title" }))] });
    server.api(&owner.token(), "POST", &format!("{workspace}/activity"), entries, "").is(200, &[]);
    let older = browser
        .get(&format!("{org}/activity?moment=denied"))
        .between("<p class=\"row\"><a class=\"button\" href=\"", "\"")
        .replace("&#38;", "&");
    assert_eq!(browser.get(&older).text.matches("tag alarm").count(), 50);

    let sums = |server: &Server, token: &str| {
        let usage = server.api(token, "GET", &format!("{org}/usage?days=7"), Value::Null, "").json();
        let days = |name: &str| {
            Vec::from_iter(
                usage["days"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|day| day[name].as_i64().unwrap())
                    .filter(|sum| *sum > 0),
            )
        };
        json!([
            days("deliveries"),
            days("denials"),
            usage["most_used"][0]["deliveries"],
            usage["most_denying"][0]["denials"],
            usage["least_used"][0]["deliveries"]
        ])
    };
    let expected = json!([[400, 400], [200, 200], 800, 400, 0]);
    assert_eq!(sums(&server, &owner.token()), expected);
    server.host.run(&["serve", "backup", "file", "--passphrase-stdin"], "phrase").ok();
    server.host.run(&["serve", "restore", "file", "--replace", "--passphrase-stdin"], "phrase").ok();
    assert_eq!(sums(&server, &owner.sync().token()), expected);
}

#[test]
fn an_account_is_exported_and_deleted() {
    let server = Server::start();
    let (owner, [mate]) = server.team(&[rule("others", "/")], ["member"]);
    mate.import(&[memory("own", "/web")]);
    mate.agent().read("web/a.ts").passed();
    let browser = server.browser(&mate.sync().cookie);
    let export = browser.get("/account/export").text;
    let kinds = export.lines().map(|line| {
        serde_json::from_str::<Value>(line).unwrap().as_object().unwrap().keys().next().unwrap().clone()
    });
    assert_eq!(
        Vec::from_iter(std::collections::BTreeSet::from_iter(kinds)),
        ["account", "activity", "organisation", "sign_in", "version", "workspace"]
    );
    has(&export, &["<own>"]);
    lacks(&export, &["<others>", &mate.token()]);

    server.browser(&owner.cookie).confirm("delete_account", "").is(409, &["transfer it first"]);
    browser.post("/confirm?deed=delete_account", &[]).is(403, &[]);
    browser
        .post("/confirm?deed=delete_account", &[("password", "not the password")])
        .is(403, &["The password is wrong."]);
    browser.confirm("delete_account", "").is(200, &["Your account is deleted."]);
    browser.sign_in(&mate.email).is(403, &[]);
    assert_eq!(owner.sync().ids().len(), 2);
}
