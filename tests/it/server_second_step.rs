//! Two-step sign-in.

use serde_json::json;

use crate::support::browser::code;
use crate::support::team::*;

#[test]
fn postgres_makes_the_codes_of_rfc_6238() {
    let server = Server::start();
    let mut admin = server.sql("pathrule_admin");
    for (seconds, expected) in
        [(59_i64, "287082"), (1111111109, "081804"), (1234567890, "005924"), (20000000000, "353130")]
    {
        let row =
            admin.query_one("SELECT auth.code_at('12345678901234567890', $1)", &[&(seconds / 30)]).unwrap();
        assert_eq!(row.get::<_, &str>(0), expected);
    }
}

#[test]
fn every_way_in_needs_a_code_and_no_code_works_twice() {
    let server = Server::start();
    let (owner, other) = (server.founder("owner", "acme"), server.founder("other", "other"));
    let (key, recovery) = server.browser(&owner.cookie).enrol();
    let answer = |code: &str| {
        let browser = server.browser("");
        let challenge =
            post(&format!("{}/login", server.url), "", &[("email", &owner.email), ("password", PASSWORD)])
                .cookie;
        assert!(!server.browser(&challenge.replace("-challenge", "")).is_signed_in());
        browser.sign_in(&owner.email).is(200, &["Enter your code"]);
        browser.post("/login/code", &[("code", code)]);
        browser.is_signed_in()
    };
    let next = code(&key, 1);
    assert!(!answer("") && !answer(&code(&key, -2)) && !answer(&code(&key, 3)));
    assert!(answer(&format!("{} {}", &next[..3], &next[3..])) && !answer(&next));
    assert!(answer(&recovery[0].to_uppercase()) && !answer(&recovery[0]));

    let (invited, link) = (
        server.browser(""),
        other.json(&["member", "invite", &owner.email])["link"].as_str().unwrap().to_owned(),
    );
    invited.post(&link, &[("password", PASSWORD)]).is(200, &["Enter your code"]);
    assert!(!invited.is_signed_in());
    invited
        .post("/login/code", &[("code", &recovery[1]), ("next", &link[server.url.len()..])])
        .is(200, &["Continue as"]);
    invited.post(&link, &[]).is(200, &["Workspaces"]);

    let reset = |flags: &[&str]| {
        let link = server.host.ok(&[&["serve", "reset-password", &owner.email], flags].concat());
        let browser = server.browser("");
        browser.post(link.trim(), &[("password", PASSWORD)]).is(200, &["Your password is set"]);
        browser.sign_in(&owner.email);
        browser.is_signed_in()
    };
    assert!(!reset(&[]) && reset(&["--remove-two-step"]));
}

#[test]
fn a_sensitive_action_needs_the_password_and_a_code_and_guesses_are_limited() {
    let server = Server::start();
    let (owner, [mate]) = server.team(&[], ["member"]);
    let browser = server.browser(&owner.cookie);
    let (key, recovery) = browser.enrol();
    let grant = |password: &str, code: &str| {
        server
            .api(
                &owner.token(),
                "POST",
                "/me/grants",
                json!({ "action": "change_role", "password": password, "code": code }),
                "",
            )
            .code()
    };
    assert_eq!(
        [grant(PASSWORD, ""), grant("", &recovery[0]), grant(PASSWORD, &recovery[0])],
        ["code_required", "wrong_password", "ok"]
    );
    let change = ["member", "role", &mate.email, "viewer"];
    owner.confirmed(&change).fails(2, &["authenticator"]);
    owner
        .run(&[&change[..], &["--password-stdin"]].concat(), format!("{PASSWORD}\n{}\n", code(&key, 1)))
        .ok();

    browser.confirm("recovery_codes", &recovery[1]).is(200, &["Save your recovery codes"]);
    let guesses = Vec::from_iter((0..11).map(|_| browser.confirm("turn_off", &recovery[2]).status));
    assert_eq!(guesses, [[403; 10].as_slice(), &[429]].concat());
}
