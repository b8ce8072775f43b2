//! Times row-level security, and many listeners, on a database with a thousand tenants.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use postgres::{Client, NoTls};
use serde_json::Value;
use uuid::Uuid;

use crate::team::Server;
use crate::{RUNS, process, verdict};

const TENANTS: usize = 1_000;
const CHANGES: usize = 5;

/// Tenant `n` has the id `md5(n)` for all its parts, the token `n`, and a thousand versions that lie
/// between those of the others. Each tenth tenant's member has a hidden path. All may read tenant 1.
const FILL: &str = "
    CREATE TEMP TABLE t AS SELECT n, md5(n::text)::uuid AS id FROM generate_series(1, 1000) n;
    INSERT INTO team.users SELECT id, n || '@example.com' FROM t;
    INSERT INTO auth.passwords SELECT id, '', '' FROM t;
    INSERT INTO auth.sessions (id, user_id, epoch, kind, name, expires_at) SELECT id, id, 0, 'device', '', 'infinity' FROM t;
    INSERT INTO auth.tokens SELECT auth.hash(n::text), id, 'infinity' FROM t;
    INSERT INTO team.orgs SELECT id, n FROM t;
    INSERT INTO team.members SELECT id, id, 'member'::team.role FROM t UNION SELECT md5('1')::uuid, id, 'member' FROM t;
    INSERT INTO team.workspaces (id, org_id, name, head) SELECT id, id, n, 1000 FROM t;
    INSERT INTO team.overrides (org_id, workspace_id, path, user_id, access, places)
      SELECT id, id, '/hr', id, 'hidden', auth.places_at(id, '/hr') FROM t WHERE n % 10 = 0;
    CREATE TEMP TABLE p AS SELECT id, auth.places_of(id, '{\"paths\":[\"/services/api/src\"]}') AS places FROM t;
    INSERT INTO team.versions SELECT id, position, now(), false, position, position, NULL, 'created', 'bench', places, places,
      format('{\"kind\":\"memory\",\"title\":\"t\",\"body\":\"%s\",\"paths\":[\"/services/api/src\"]}', repeat(md5(position::text), 12))
    FROM generate_series(1, 1000) position, p ORDER BY position;
    ANALYZE";

pub fn run(server: &Server) -> Result<()> {
    let connect = |role| anyhow::Ok(Client::connect(&server.database_url(role)?, NoTls)?);
    let (mut admin, mut app) = (connect("pathrule_admin")?, connect("pathrule_app")?);
    admin.batch_execute(FILL)?;
    admin.batch_execute("VACUUM")?;
    let tenant = |admin: &mut Client, n: usize| {
        anyhow::Ok(admin.query_one("SELECT md5($1)::uuid", &[&n.to_string()])?.get::<_, Uuid>(0))
    };

    println!(
        "| Read, of 1,000,000 rows | Without policies, ms | With, ms | Ratio | Target |\n|---|---|---|---|---|"
    );
    let page = "SELECT position, item_id, id, parent, change, author, at, is_side, content FROM team.versions \
                WHERE workspace_id = $1 AND position > 0 ORDER BY position LIMIT";
    for (name, rows, step) in [
        ("A page of 1,000", 1_000, 1),
        ("The same, with a hidden path", 1_000, 10),
        ("100 rows", 100, 1),
        ("One row", 1, 1),
    ] {
        let (sql, mut times) = (format!("{page} {rows}"), [Vec::new(), Vec::new()]);
        let statements = [admin.prepare(&sql)?, app.prepare(&sql)?];
        for turn in 0..RUNS {
            let n = step * fastrand::usize(1..=TENANTS / step);
            let id = tenant(&mut admin, n)?;
            // Whoever reads first also warms the cache, so they take turns at that.
            for side in [turn % 2, 1 - turn % 2] {
                let (client, started) = (if side == 0 { &mut admin } else { &mut app }, Instant::now());
                let mut transaction = client.transaction()?;
                transaction.execute_typed(
                    "SELECT set_config('app.token', $1, true)",
                    &[(&n.to_string(), postgres::types::Type::TEXT)],
                )?;
                ensure!(transaction.query(&statements[side], &[&id])?.len() == rows, "rows are missing");
                transaction.commit()?;
                times[side].push(started.elapsed().as_secs_f64() * 1e3);
            }
        }
        let [plain, guarded] =
            times.map(|mut times| *times.select_nth_unstable_by(RUNS / 2, f64::total_cmp).1);
        println!(
            "| {name} | {plain:.2} | {guarded:.2} | {:.2} | {} |",
            guarded / plain,
            verdict(guarded / plain, Some(1.3))
        );
    }
    let id = tenant(&mut admin, 1)?;
    time_listeners(server, &mut admin, id)
}

/// One user's connection, spoken to by hand, so that a thousand need no thread each.
struct Listener {
    token: usize,
    stream: BufReader<TcpStream>,
}

impl Listener {
    fn ask(&mut self, path: &str) -> Result<()> {
        let request = format!(
            "GET /api/v1/workspaces/{path} HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer {}\r\n\r\n",
            self.token
        );
        Ok(self.stream.get_mut().write_all(request.as_bytes())?)
    }

    fn answer(&mut self) -> Result<Value> {
        let head: Vec<String> =
            self.stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        ensure!(head.first().is_some_and(|status| status.contains(" 200 ")), "a listener got {head:?}");
        let length = head
            .iter()
            .find_map(|line| line.strip_prefix("content-length: "))
            .context("no length")?
            .parse()?;
        Ok(serde_json::from_reader(self.stream.by_ref().take(length))?)
    }
}

/// Any reply but the right one ends the run.
fn time_listeners(server: &Server, admin: &mut Client, id: Uuid) -> Result<()> {
    pathrule::platform::allow_many_connections();
    let connect = |token| {
        Ok(Listener {
            token,
            stream: BufReader::with_capacity(512, TcpStream::connect(&server.url["http://".len()..])?),
        })
    };
    let mut listeners = (1..=TENANTS).map(connect).collect::<Result<Vec<_>>>()?;
    listeners[0].ask(&format!("{id}/watch"))?;
    let (mut stamp, mut slowest) = (listeners[0].answer()?["stamp"].take(), 0.0f64);
    for head in (1_000..).take(CHANGES) {
        listeners.iter_mut().try_for_each(|listener| {
            listener.ask(&format!("{id}/watch?stamp={}", stamp.as_str().unwrap_or_default()))
        })?;
        std::thread::sleep(std::time::Duration::from_secs(2));
        let (started, before) = (Instant::now(), stamp.take());
        admin.batch_execute(&format!(
            "INSERT INTO team.versions SELECT workspace_id, position + 1, at, false, item_id, position + 1, id, 'edited', author, \
             places, places, content FROM team.versions WHERE workspace_id = '{id}' AND position = {head}; \
             UPDATE team.workspaces SET head = head + 1 WHERE id = '{id}'"
        ))?;
        for listener in &mut listeners {
            stamp = listener.answer()?["stamp"].take();
            ensure!(stamp != before, "a listener missed the change");
            listener.ask(&format!("{id}/feed?after={head}"))?;
        }
        for listener in &mut listeners {
            ensure!(
                listener.answer()?["versions"][0]["position"] == head + 1,
                "a listener did not get the change"
            );
        }
        slowest = slowest.max(started.elapsed().as_secs_f64());
    }
    println!(
        "\n| Listeners on one server | Changes | Seconds until all have read one, at worst | Server MB |\n|---|---|---|---|"
    );
    println!(
        "| {TENANTS} | {CHANGES} | {slowest:.1} | {:.0} |",
        process::peak_megabytes(server.process.id())?
    );
    Ok(())
}
