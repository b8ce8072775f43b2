//! Starting, stopping, TLS, outages and backups.

use std::path::Path;

use serde_json::json;

use crate::support::team::*;
use crate::support::*;

#[test]
fn it_answers_503_without_postgres_recovers_and_takes_postgres_along_when_it_stops() {
    let mut server = Server::start();
    let (owner, []) = server.team(&[rule("cents", "/billing")], []);
    let twin = server.twin();
    owner.relay.state().target.clone_from(&twin.url);
    server.host.run(&["serve", "--listen", "127.0.0.1:0"], "").fails(1, &["another process"]);
    has(
        &server.get("/metrics").text,
        &["pathrule_requests_total{route=\"/api/v1/workspaces\",status=\"200\"}"],
    );
    assert!(
        server
            .log()
            .lines()
            .all(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["time"].is_string())
    );

    let postgres = server.postgres();
    assert_eq!(server.stop("TERM"), Some(0));
    assert!(!Path::new("/proc").join(postgres).exists());
    assert_eq!(["/healthz", "/readyz"].map(|path| twin.get(path).status), [200, 503]);
    assert_eq!(twin.api(&owner.token(), "GET", "/workspaces", json!(null), "").code(), "unavailable");
    owner.import(&[memory("meanwhile", "/billing")]);
    has(&owner.agent().read("billing/invoice.py").passed(), &["<cents>", "<meanwhile>"]);
    server.start_again();
    eventually(|| owner.json(&["status"])["sync"]["unsent"] == 0);
    assert_eq!(twin.get("/readyz").status, 200);
}

#[test]
fn it_says_what_is_missing_and_sends_no_password_in_the_clear() {
    let host = Machine::bare();
    run(host.command(&["serve", "--listen", "127.0.0.1:0"]).env("PATHRULE_POSTGRES_BIN", &host.top), "")
        .fails(1, &["apt install postgresql"]);
    host.run(&["serve", "--listen", "0.0.0.0:0"], "").fails(2, &["--tls-cert", "--behind-proxy"]);
    let unreachable = host.run(
        &["serve", "--listen", "127.0.0.1:0", "--database-url", "postgres://u:hunter2@%2Fnowhere/d"],
        "",
    );
    lacks(&unreachable.stderr, &["hunter2"]);
    unreachable.fails(1, &["cannot connect to Postgres"]);
}

#[test]
fn tls_is_verified_by_clients_and_toward_postgres() {
    let (host, made) =
        (Machine::bare(), rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    let [certificate, key] = [("cert.pem", made.cert.pem()), ("key.pem", made.signing_key.serialize_pem())]
        .map(|(name, pem)| host.write(name, pem));
    let mut server = Server::with(
        host,
        &["--tls-cert", certificate.to_str().unwrap(), "--tls-key", key.to_str().unwrap()],
    );
    let mut check = server.host.command(&["check"]);
    check.env("PATHRULE_SERVER", &server.url).env("PATHRULE_TOKEN", "invented");
    run(&mut check, "").fails(1, &["cannot reach https://", "certificate"]);
    run(check.env("SSL_CERT_FILE", &certificate), "").fails(1, &["revoked"]);

    server.stop("TERM");
    let (data, port) = (
        server.data().join("postgres/data"),
        std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port(),
    );
    let script = "cp cert.pem \"$0/server.crt\" && cp key.pem \"$0/server.key\" && chmod 600 \"$0/server.key\" && chown --reference=\"$0\" \"$0\"/server.*";
    run(server.host.program("sh").args(["-c", script]).arg(&data), "").ok();
    let den = pathrule::platform::Den::open(&server.data().join("postgres")).unwrap();
    let program = server.host.read(data.join("postmaster.opts")).split(' ').next().unwrap().to_owned();
    let mut postgres = den.command(Path::new(&program));
    postgres.arg("-D").arg(den.path.join("data")).args([
        "-h",
        "127.0.0.1",
        "-p",
        &port.to_string(),
        "-k",
        "",
        "-l",
    ]);
    let mut postgres = postgres.stderr(std::process::Stdio::null()).spawn().unwrap();
    let password = server.host.read(server.data().join("pathrule_admin.password"));
    let migrate = |name: &str, options: &str| {
        let url = format!(
            "postgres://pathrule_admin:{password}@{name}:{port}/postgres?sslmode=verify-full{options}"
        );
        server.host.run(&["serve", "migrate", "--database-url", &url], "")
    };
    eventually(|| migrate("127.0.0.1", "&sslrootcert=cert.pem").code == Some(0));
    migrate("127.0.0.1", "").fails(1, &["certificate"]);
    migrate("localhost", "&sslrootcert=cert.pem").fails(1, &["certificate"]);
    server.signal("INT", &postgres.id().to_string());
    postgres.wait().unwrap();
}

#[test]
fn a_backup_restores_on_another_host_and_clients_send_again_what_it_lacks() {
    let server = Server::start();
    let (owner, [mate]) =
        server.team(&[with(memory("early", "/"), json!({ "body": "<early>\t\\.\n\\.\n" }))], ["member"]);
    let file = server.host.repo.join("backup.age");
    server.host.run(&["serve", "backup", "backup.age", "--passphrase-stdin"], "open sesame\n").ok();
    server
        .host
        .run(&["serve", "backup", "web/app.tsx", "--passphrase-stdin"], "x")
        .fails(1, &["not a backup"]);
    let bytes = std::fs::read(&file).unwrap();
    assert!(bytes.starts_with(b"age-encryption.org/v1\n"));
    lacks(&String::from_utf8_lossy(&bytes), &["early", "example.com"]);
    server.admin("DELETE FROM auth.tokens");
    mate.import(&[memory("late", "/")]);
    mate.ok(&["memory", "edit", "early", "--title", "Edited"]);
    mate.sync();
    owner.sync();

    let host = Machine::bare();
    let restore = |host: &Machine, file: &Path, phrase| {
        host.run(&["serve", "restore", file.to_str().unwrap(), "--passphrase-stdin"], phrase)
    };
    restore(&host, &file, "wrong").fails(1, &["does not open"]);
    restore(&host, &host.write("cut", &bytes[..bytes.len() - 9]), "open sesame")
        .fails(1, &["nothing was restored"]);
    restore(&host, &file, "open sesame").ok();
    restore(&server.host, &file, "open sesame").fails(1, &["--replace"]);
    let restored = Server::with(host, &[]);
    assert_eq!((sign_in_status(&restored, &mate.email), restored.first_link.as_str()), (303, ""));
    mate.relay.offline(true);
    owner.relay.state().target.clone_from(&restored.url);
    let fresh = restored.invite(owner.sync(), "fresh", "viewer");
    fresh.ok(&["workspace", "join"]);
    mate.relay.state().target.clone_from(&restored.url);
    mate.relay.offline(false);
    for user in [mate.sync(), &fresh] {
        assert_eq!(user.ok(&["export"]), owner.ok(&["export"]));
        assert_eq!(user.listed(&["memory", "history", "early"], "title"), ["Edited", "About early"]);
        has(&user.ok(&["conflicts"]), &["no conflict"]);
    }
}

fn sign_in_status(server: &Server, email: &str) -> u16 {
    post(&format!("{}/login", server.url), "", &[("email", email), ("password", PASSWORD)]).status
}
