//! What the serving role can do when it is connected straight to Postgres.

use postgres::Client;
use serde_json::json;

use crate::support::team::*;
use crate::support::*;

const OWN_OBJECT: &str =
    "nspname NOT LIKE 'pg\\_%' AND nspname NOT IN ('information_schema', 'pathrule_crypto')";

fn texts(client: &mut Client, sql: &str) -> Vec<String> {
    client.query(sql, &[]).unwrap().iter().map(|row| row.get(0)).collect()
}

fn tables(admin: &mut Client) -> Vec<String> {
    let sql = "SELECT c.oid::regclass::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f')";
    texts(admin, &format!("{sql} AND {OWN_OBJECT} ORDER BY 1"))
}

/// The rows, or none if Postgres refuses. What it does is committed.
fn attempt(app: &mut Client, token: Option<&str>, sql: &str) -> Vec<String> {
    let mut transaction = app.transaction().unwrap();
    token.map(|token| transaction.query("SELECT set_config('app.token', $1, true)", &[&token]).unwrap());
    let rows = transaction
        .query(sql, &[])
        .inspect_err(|error| assert_ne!(error.code().unwrap().code(), "42601", "{sql}"));
    transaction.commit().unwrap();
    rows.unwrap_or_default()
        .iter()
        .map(|row| row.try_get::<_, Option<String>>(0).ok().flatten().unwrap_or_default())
        .collect()
}

/// A server on which every table has a row.
fn filled() -> (Server, User, User) {
    let server = Server::start();
    let (owner, [mate]) = server.team(&[rule("cents", "/billing")], ["member"]);
    owner.ok(&["access", "hide", "web", "--role", "member"]);
    owner.ok(&["member", "invite", "invited@example.com"]);
    owner.ok(&["token", "create"]);
    owner.mcp().call("write_rule", json!({ "name": "Suggested", "content": "<suggested>" }));
    owner.agent().read("billing/invoice.py").passed();
    owner.sync().grant(&server, "delete_workspace");
    server.host.ok(&["serve", "invite"]);
    server.host.ok(&["serve", "reset-password", &owner.email]);
    post(&format!("{}/oauth/device_authorization", server.url), "", &[("client_id", "test")]);
    server.host.ok(&["serve", "plan", "set", "Free"]);
    server.admin("INSERT INTO auth.identities SELECT 'issuer', id, id FROM team.users");
    let bearer = format!("Bearer {}", owner.json(&["signals", "enable"])["key"].as_str().unwrap());
    http(
        "POST",
        &format!("{}/ingest", server.url),
        &[("authorization", &bearer)],
        r#"{"release":"1","signals":[{"kind":"error"}]}"#,
    );
    owner.sync();
    let browser = server.browser(&mate.cookie);
    browser.connect(&["pathrule:read"], "");
    let (_, recovery) = browser.enrol();
    browser.confirm("enrol", &recovery[0]);
    server.browser("").sign_in(&mate.email);
    for user in [&owner, &mate] {
        user.ok(&["daemon", "stop"]);
    }
    (server, owner, mate)
}

#[test]
fn without_its_tenants_token_no_row_of_any_table_can_be_read_or_changed() {
    let (server, owner, mate) = filled();
    let (mut admin, mut app) = (server.sql("pathrule_admin"), server.sql("pathrule_app"));
    let tables = tables(&mut admin);
    // Guesses are counted, and a login has a few of its own.
    let dump = |admin: &mut Client| {
        let tables = tables.iter().filter(|table| *table != "auth.attempts");
        tables
            .map(|table| texts(admin, &format!("SELECT t::text FROM {table} t ORDER BY 1")))
            .collect::<Vec<_>>()
    };
    let (workspace, org) = (
        &texts(&mut admin, "SELECT id::text FROM team.workspaces")[0],
        &texts(&mut admin, "SELECT id::text FROM team.orgs")[0],
    );
    let user = &texts(&mut admin, "SELECT id::text FROM team.users ORDER BY created_at")[0];
    let (expired, old_epoch) = (owner.cookie.split_once('=').unwrap().1, mate.token());
    admin
        .execute("UPDATE auth.tokens SET expires_at = now() WHERE hash = auth.hash($1)", &[&expired])
        .unwrap();
    admin
        .execute(
            "UPDATE auth.passwords SET epoch = 9 FROM team.users WHERE id = user_id AND email = $1",
            &[&mate.email],
        )
        .unwrap();
    let stolen_hash = &texts(&mut admin, "SELECT encode(hash, 'hex') FROM auth.tokens")[0];
    let ours = dump(&mut admin);
    assert!(ours.iter().all(|rows| !rows.is_empty()), "a table has no row, so nothing is shown about it");
    let stranger = server.founder("stranger", "other");
    assert_eq!(attempt(&mut app, Some(&owner.token()), "SELECT content FROM team.versions").len(), 2);

    let functions = format!(
        "SELECT format('SELECT r::text FROM (SELECT %s(%s)) r', p.oid::regproc, (SELECT string_agg(format('%L::%s', CASE \
           WHEN name = 'org' THEN '{org}' WHEN kind = 'uuid'::regtype THEN '{workspace}' WHEN name = 'address' THEN '{}' \
           WHEN kind = 'json'::regtype THEN '[]' WHEN name = 'new_state' THEN 'ignored' WHEN kind = 'text[]'::regtype THEN '{{}}' WHEN kind = 'team.role'::regtype THEN 'viewer' WHEN name = 'new_review' THEN 'none' \
           WHEN name = 'new_access' THEN 'read' WHEN name = 'key' THEN (SELECT verifier::text FROM auth.passwords WHERE user_id = '{user}') \
           WHEN kind = 'text'::regtype THEN 'chosen' ELSE '1' END, kind::regtype), ', ' ORDER BY n) \
           FROM unnest(proargtypes::oid[], proargnames) WITH ORDINALITY a (kind, name, n) WHERE kind IS NOT NULL)) \
         FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace \
         WHERE {OWN_OBJECT} AND has_function_privilege('pathrule_app', p.oid, 'EXECUTE') AND proname NOT IN ('tidy', 'sign_out')",
        owner.email
    );
    let calls = texts(&mut admin, &functions);
    assert!(calls.len() > 30);
    let marks = [workspace, org, user, "<cents>", "<suggested>", "acme", &owner.email];
    for token in [
        None,
        Some(""),
        Some("pra_invented"),
        Some(stolen_hash),
        Some(expired),
        Some(&old_epoch),
        Some(&stranger.token()),
    ] {
        let is_tenant = token == Some(&stranger.token());
        for table in &tables {
            let columns = texts(
                &mut admin,
                &format!(
                    "SELECT attname::text FROM pg_attribute WHERE attrelid = '{table}'::regclass AND attnum > 0"
                ),
            );
            for column in &columns {
                let rows = attempt(&mut app, token, &format!("SELECT \"{column}\"::text FROM {table}"));
                assert!(is_tenant || rows.is_empty(), "{table}.{column} is readable with {token:?}");
                lacks(&rows.concat(), &marks);
                assert_eq!(
                    attempt(
                        &mut app,
                        token,
                        &format!("UPDATE {table} SET \"{column}\" = DEFAULT RETURNING 'x'")
                    ),
                    [""; 0]
                );
            }
            for sql in [
                "DELETE FROM @ RETURNING 'x'",
                "INSERT INTO @ DEFAULT VALUES RETURNING 'x'",
                "TRUNCATE @ CASCADE",
                "ALTER TABLE @ DISABLE ROW LEVEL SECURITY",
            ] {
                assert_eq!(attempt(&mut app, token, &sql.replace('@', table)), [""; 0], "{table}");
            }
        }
        for call in &calls {
            lacks(&attempt(&mut app, token, call).concat(), &marks);
        }
        assert_eq!(
            attempt(&mut app, Some("chosen"), "SELECT auth.is_signed_in('')::text"),
            ["false"],
            "a token was minted"
        );
    }
    for ((before, after), table) in
        ours.iter().zip(dump(&mut admin)).zip(tables.iter().filter(|table| *table != "auth.attempts"))
    {
        // The stranger's own invitation aside, every earlier row is as it was.
        assert!(before.iter().all(|row| after.contains(row)), "{table} changed");
        let is_about_us = |rows: &[String]| {
            rows.iter().filter(|row| marks[..3].iter().any(|mark| row.contains(mark))).count()
        };
        assert_eq!(is_about_us(before), is_about_us(&after), "{table} grew");
    }
    for sql in [
        "CREATE TEMP TABLE t ()",
        "CREATE TABLE public.t ()",
        "SET ROLE pathrule_owner",
        "SELECT auth.open_browser_session(NULL, 0, 'a', 'b')",
        "SELECT auth.request_reset('a', 'b', 'c')",
        "SELECT auth.sign_in_from_outside('a', 'b', 'c', 'd', 'e', 'f')",
    ] {
        assert_eq!(app.batch_execute(sql).unwrap_err().code().unwrap().code(), "42501", "{sql}");
    }
}

#[test]
fn the_catalogue_is_sealed_and_holds_no_secret_in_the_clear() {
    let (server, owner, _) = filled();
    let mut admin = server.sql("pathrule_admin");
    let in_own = |table: &str, column: &str| {
        format!("FROM {table} x JOIN pg_namespace n ON n.oid = {column} WHERE {OWN_OBJECT}")
    };
    let (relations, functions) = (in_own("pg_class", "relnamespace"), in_own("pg_proc", "pronamespace"));
    for sql in [
        format!(
            "SELECT relname::text {relations} AND relkind NOT IN ('i', 'S') AND NOT (relrowsecurity AND relforcerowsecurity)"
        ),
        format!(
            "SELECT relname::text {relations} AND relkind = 'r' AND nspname = 'team' AND relname NOT IN ('users', 'orgs') \
             AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = x.oid AND attname IN ('org_id', 'workspace_id') AND attnotnull)"
        ),
        format!(
            "SELECT proname::text {functions} AND prosecdef <> (has_function_privilege('pathrule_app', x.oid, 'EXECUTE') \
             OR has_function_privilege('pathrule_outside', x.oid, 'EXECUTE'))"
        ),
        format!(
            "SELECT proname::text {functions} AND prosecdef AND NOT coalesce('search_path=pg_catalog, pg_temp' = ANY (proconfig), false)"
        ),
        format!("SELECT proname::text {functions} AND has_function_privilege('public', x.oid, 'EXECUTE')"),
    ] {
        assert_eq!(texts(&mut admin, &sql), [""; 0], "{sql}");
    }
    // A function that is added here has to be given a proof, or else change nothing that matters.
    let callable_by_anyone = format!(
        "SELECT proname::text {functions} AND prosecdef AND pg_get_functiondef(x.oid) !~ 'auth\\.(caller|person|role_in|role_at|begin_push|overrides|ci_tokens)\\([^)]*\\)[^\\n]' \
         AND prosrc !~ 'auth\\.(caller|person)\\(' ORDER BY 1"
    );
    assert_eq!(
        texts(&mut admin, &callable_by_anyone).join(" "),
        "accept_invitation answer_challenge has_accounts ingest invitation is_reset redeem_code redeem_device refresh register_client request_reset \
         reset_password revoke_token salt schema_version sign_in sign_in_from_outside start_device tidy"
    );
    let outside = format!(
        "SELECT proname::text {functions} AND has_function_privilege('pathrule_outside', x.oid, 'EXECUTE') UNION \
        SELECT relname::text {relations} AND relkind = 'r' AND has_any_column_privilege('pathrule_outside', x.oid, 'SELECT') ORDER BY 1"
    );
    assert_eq!(
        texts(&mut admin, &outside).join(" "),
        "has_accounts is_signed_in request_reset schema_version sign_in_from_outside vouch"
    );

    let codes = post(&format!("{}/oauth/device_authorization", server.url), "", &[]).json();
    let everything: String = tables(&mut admin)
        .iter()
        .flat_map(|table| texts(&mut admin, &format!("SELECT t::text FROM {table} t")))
        .collect();
    let refresh = owner.credentials()["refresh_token"].as_str().unwrap().to_owned();
    let code = codes["user_code"].as_str().unwrap().replace('-', "");
    for secret in
        refresh.split('.').chain([PASSWORD, &owner.token(), codes["device_code"].as_str().unwrap(), &code])
    {
        lacks(&everything, &[secret, &hex::encode(secret)]);
    }
}

#[test]
fn an_existing_database_is_migrated_by_its_owner_and_served_only_without_privilege() {
    let server = Server::start();
    server.admin("CREATE ROLE operator LOGIN CREATEROLE PASSWORD 'secret'; GRANT pathrule_owner TO operator WITH ADMIN OPTION");
    server.admin("CREATE DATABASE other OWNER operator");
    server.host.write(server.data().join("operator.password"), "secret");
    let [admin, operator, app] =
        ["pathrule_admin", "operator", "pathrule_app"].map(|role| server.database_url(role, "other"));
    let serve = |url: &str| server.host.run(&["serve", "--listen", "127.0.0.1:0", "--database-url", url], "");
    serve(&app).fails(1, &["serve migrate"]);
    server.host.run(&["serve", "migrate", "--database-url", &app], "").fails(1, &["owns the database"]);
    server.host.ok(&["serve", "migrate", "--database-url", &operator]);
    let link = server.host.json(&["serve", "migrate", "--database-url", &operator])["link"]
        .as_str()
        .unwrap()
        .to_owned();

    serve(&admin).fails(1, &["privileged", "superuser"]);
    serve(&operator).fails(1, &["privileged"]);
    let mut client = Client::connect(&admin, postgres::NoTls).unwrap();
    for (grant, revoke) in [
        ("ALTER ROLE pathrule_app BYPASSRLS", "ALTER ROLE pathrule_app NOBYPASSRLS"),
        ("GRANT pg_read_all_data TO pathrule_app", "REVOKE pg_read_all_data FROM pathrule_app"),
        ("GRANT TRUNCATE ON team.items TO pathrule_app", "REVOKE TRUNCATE ON team.items FROM pathrule_app"),
        (
            "ALTER TABLE team.versions DISABLE ROW LEVEL SECURITY",
            "ALTER TABLE team.versions ENABLE ROW LEVEL SECURITY",
        ),
    ] {
        client.batch_execute(grant).unwrap();
        serve(&app).fails(1, &["privileged"]);
        client.batch_execute(revoke).unwrap();
    }
    let mut other = Server::with(Machine::bare(), &["--database-url", &app]);
    other.first_link = link.replace("http://127.0.0.1:7878", &other.url);
    has(&other.founder("first", "acme").ok(&["whoami"]), &["first@example.com"]);
    server
        .host
        .run(&["serve", "backup", "file", "--database-url", &operator, "--passphrase-stdin"], "phrase")
        .ok();
    server
        .host
        .run(
            &["serve", "restore", "file", "--replace", "--database-url", &operator, "--passphrase-stdin"],
            "phrase",
        )
        .ok();

    client.batch_execute("INSERT INTO auth.migrations VALUES (99, '')").unwrap();
    serve(&app).fails(1, &["newer release"]);
    server.host.run(&["serve", "migrate", "--database-url", &admin], "").fails(1, &["newer release"]);
}

#[test]
fn postgres_finds_a_scope_in_a_path_just_when_the_core_does() {
    use pathrule::core::knowledge::{Scope, WorkspacePath};
    let (server, mut random) = (Server::start(), fastrand::Rng::with_seed(6));
    let mut admin = server.sql("pathrule_admin");
    let sql = "SELECT auth.places_of(w, $1::text::jsonb) && auth.places_at(w, $2) FROM gen_random_uuid() w";
    let (statement, mut inside) = (admin.prepare(sql).unwrap(), 0);
    let mut path_of = |names: &[&str]| {
        (0..random.usize(1..4))
            .map(|_| format!("/{}", names[random.usize(..names.len())]))
            .collect::<String>()
    };
    for _ in 0..2_000 {
        let scope = path_of(&["a", "b", "ab", "é", "[id]", "{x}", "{a,b}", "a{,b}", "{a/b,{é,{x}}}", "{a,b"])
            + "/*.md";
        let path = WorkspacePath::root().join(&path_of(&["a", "b", "ab", "é", "[id]", "{x}"])).unwrap();
        let scope = Scope::parse(&scope, &WorkspacePath::root()).unwrap();
        let expected = scope.patterns().iter().any(|pattern| pattern.starts_with(&format!("{path}/")));
        let found: bool = admin
            .query_one(&statement, &[&json!({ "paths": [scope] }).to_string(), &path.as_str()])
            .unwrap()
            .get(0);
        assert_eq!(found, expected, "{scope} in {path}");
        inside += usize::from(found);
    }
    assert!(inside > 100);
}
