//! Times each page of the console and each remote tool, on a small organisation and a large one.
//! Each has a server and a Postgres of its own, and the two take turns.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use data_encoding::BASE64URL_NOPAD;
use postgres::{Client, NoTls};
use serde_json::{Value, json};

use crate::corpus::Corpus;
use crate::process::{self, Run};
use crate::team::{Member, Server};
use crate::tools::{Endpoint, TOOLS};
use crate::{TOOL_RUNS, WARM_UP_RUNS, verdict};

/// Items, and rows of activity.
const SIZES: [(usize, usize); 2] = [(2_000, 1_000), (100_000, 1_000_000)];
const TARGET: f64 = 3.0;
const VERIFIER: &str = "only-for-timing-only-for-timing-only-for-timing";

/// Twenty members, of whom `m1` has the token `member`. The trail covers 89 days, and a few items have most of it.
const FILL: &str = "
    CREATE TEMP TABLE m AS SELECT n, md5(n::text)::uuid AS id FROM generate_series(1, 20) n;
    INSERT INTO team.users SELECT id, 'm' || n || '@example.com' FROM m;
    INSERT INTO auth.passwords SELECT id, '', '' FROM m;
    INSERT INTO team.members SELECT o.id, m.id, 'member' FROM m, team.orgs o;
    SELECT auth.open_browser_session(md5('1')::uuid, 0, '', 'member');
    CREATE TEMP TABLE i AS SELECT row_number() OVER (ORDER BY id) AS n, id FROM team.items;
    INSERT INTO team.activity
    SELECT w.org_id, w.id, md5((r.n % 20 + 1)::text)::uuid, left(md5(r.n::text), 20), now() - (@ROWS - r.n) * interval '89 days' / @ROWS,
      (ARRAY['claude', 'codex', 'gemini'])[r.n % 3 + 1], r.n / 30, CASE WHEN r.n % 47 = 0 THEN 'denied' ELSE 'read' END, i.id, 'full',
      format('/services/s%s/src/m%s/f.rs', pick / 200, pick % 20)
    FROM team.workspaces w, (SELECT n, (random() ^ 3 * (@ITEMS - 1))::int + 1 AS pick FROM generate_series(1, @ROWS) n) r JOIN i ON i.n = pick
    ORDER BY r.n;
    ANALYZE";

/// A name, the address, and what the page must contain. `~` is the organisation.
const PAGES: [(&str, &str, &str); 23] = [
    ("Workspaces", "~", "Git remote"),
    ("A workspace", "~/workspaces/@WORKSPACE", "Access by path"),
    ("Review", "~/review", "Dismiss"),
    ("Activity", "~/activity", "Older"),
    ("Activity, a member's own", "~/activity#member", "Told on read"),
    ("Activity, far back", "~/activity?before=@DAYT00:00:00Z_0", "Older"),
    ("Activity, denials", "~/activity?moment=denied", "tag alarm"),
    ("Activity, by member", "~/activity?email=m7@example.com", "Told on read"),
    ("Activity, by agent", "~/activity?client=codex", "Older"),
    ("Activity, by item", "~/activity?item=@ITEM", "Told on read"),
    ("Activity, by a wide path", "~/activity?path=/services", "Older"),
    ("Activity, by a narrow path", "~/activity?path=/services/s3/src/m7", "Activity"),
    ("Activity, by days", "~/activity?until=@DAY", "Older"),
    ("Activity, three filters", "~/activity?moment=denied&client=codex&email=m7@example.com", "Activity"),
    ("Activity, no match", "~/activity?client=none&path=/services", "Nothing matches"),
    ("Usage", "~/usage", "Deliveries in 90 days"),
    ("Usage, 90 days", "~/usage?days=90&workspace=@WORKSPACE", "Denials in 90 days"),
    ("Incidents", "~/incidents", "Incidents"),
    ("Members", "~/members", "m20@example.com"),
    ("Settings", "~/settings", "Seats"),
    ("Account", "/account", "Two-step"),
    ("Devices and clients", "/account/devices", "Revoke"),
    ("Organisations", "/orgs", "bench"),
];

struct Site {
    server: Server,
    corpus: Corpus,
    cookie: String,
    remote: Remote,
    /// What stands for each placeholder of an address.
    names: [(&'static str, String); 4],
}

struct Remote {
    http: ureq::Agent,
    url: String,
    token: String,
}

impl Endpoint for Remote {
    fn send(&mut self, message: &str) -> Result<Run> {
        let request = self
            .http
            .post(format!("{}/mcp", self.url))
            .header("authorization", format!("Bearer {}", self.token));
        let request =
            request.header("accept", "application/json, text/event-stream").content_type("application/json");
        timed(|| request.send(message))
    }
}

fn timed(request: impl FnOnce() -> Result<ureq::http::Response<ureq::Body>, ureq::Error>) -> Result<Run> {
    let started = Instant::now();
    let output = request()?.body_mut().read_to_string()?;
    Ok(Run { seconds: started.elapsed().as_secs_f64(), peak_megabytes: 0.0, output })
}

impl Remote {
    fn connect(url: &str, cookie: &str) -> Result<Self> {
        let http = ureq::Agent::config_builder().max_redirects(0).proxy(None).build().new_agent();
        let field = |run: Run, name: &str| {
            anyhow::Ok(
                serde_json::from_str::<Value>(&run.output)?[name].as_str().context("no field")?.to_owned(),
            )
        };
        let client = json!({ "redirect_uris": ["https://client.example/"] }).to_string();
        let id = field(timed(|| http.post(format!("{url}/oauth/register")).send(client))?, "client_id")?;
        let challenge =
            BASE64URL_NOPAD.encode(ring::digest::digest(&ring::digest::SHA256, VERIFIER.as_bytes()).as_ref());
        let page = format!(
            "{url}/oauth/authorize?response_type=code&client_id={id}&code_challenge={challenge}&code_challenge_method=S256"
        );
        let consent = ["decision", "pathrule:read", "pathrule:write", "pathrule:activity"]
            .map(|name| (name, "approve"));
        let answer = http.post(page).header("cookie", cookie).send_form(consent)?;
        let code = answer.headers()["location"].to_str()?.split(['=', '&']).nth(1).context("no code")?;
        let fields = [
            ("grant_type", "authorization_code"),
            ("client_id", &id),
            ("code", code),
            ("code_verifier", VERIFIER),
        ];
        let token =
            field(timed(|| http.post(format!("{url}/oauth/token")).send_form(fields))?, "access_token")?;
        Ok(Self { http, url: url.to_owned(), token })
    }
}

impl Site {
    fn new(binary: &Path, (items, rows): (usize, usize)) -> Result<Self> {
        let server = Server::start(binary, "")?;
        let cookie = server.found()?;
        let mut owner = Member::new(binary, &server, &cookie, items)?;
        let file = owner.workspace.folder.path().join("items.jsonl");
        owner.workspace.corpus.write(&mut BufWriter::new(File::create(&file)?))?;
        for command in [
            &["import", &file.to_string_lossy()][..],
            &["workspace", "share"],
            &["workspace", "review", "none"],
        ] {
            owner.run(command)?;
        }
        let mut admin = Client::connect(&server.database_url("pathrule_admin")?, NoTls)?;
        admin
            .batch_execute(&FILL.replace("@ROWS", &rows.to_string()).replace("@ITEMS", &items.to_string()))?;
        admin.batch_execute("VACUUM")?;
        admin.batch_execute("CHECKPOINT")?;
        let row = admin.query_one("SELECT '/orgs/' || org_id, id::text, (SELECT min(item) FROM team.activity), (current_date - 60)::text FROM team.workspaces", &[])?;
        let names =
            [("~", row.get(0)), ("@WORKSPACE", row.get(1)), ("@ITEM", row.get(2)), ("@DAY", row.get(3))];
        Ok(Self {
            remote: Remote::connect(&server.url, &cookie)?,
            corpus: Corpus::new(items, 2),
            server,
            cookie,
            names,
        })
    }

    fn decide(&mut self) -> Result<Run> {
        let id = <dyn Endpoint>::suggest(&mut self.remote, &mut self.corpus)?;
        let [(_, org), (_, workspace), ..] = &self.names;
        let fields = [
            ("workspace", workspace.as_str()),
            ("id", id.as_str().context("no id")?),
            ("decision", "accept"),
        ];
        timed(|| {
            self.remote
                .http
                .post(format!("{}{org}/review", self.server.url))
                .header("cookie", &self.cookie)
                .send_form(fields)
        })
    }

    fn page(&self, address: &str, expected: &str) -> Result<Run> {
        let (address, cookie) = address
            .strip_suffix("#member")
            .map_or((address, self.cookie.as_str()), |address| (address, "pathrule=member"));
        let address =
            self.names.iter().fold(address.to_owned(), |address, (name, value)| address.replace(name, value));
        let run = timed(|| {
            self.remote.http.get(format!("{}{address}", self.server.url)).header("cookie", cookie).call()
        })?;
        ensure!(run.output.contains(expected), "{address} lacks {expected:?}");
        Ok(run)
    }
}

fn compare(name: &str, sites: &mut [Site; 2], mut run: impl FnMut(&mut Site) -> Result<Run>) -> Result<()> {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..WARM_UP_RUNS + TOOL_RUNS {
        for (site, times) in sites.iter_mut().zip(&mut times) {
            times.push(run(site)?.seconds * 1e3);
        }
    }
    let [small, large] =
        times.map(|mut times| *times[WARM_UP_RUNS..].select_nth_unstable_by(TOOL_RUNS / 2, f64::total_cmp).1);
    println!(
        "| {name} | {small:.1} | {large:.1} | {:.1} | {} |",
        large / small,
        verdict(large / small, Some(TARGET))
    );
    Ok(())
}

pub fn run(binary: &Path) -> Result<()> {
    let mut sites = [Site::new(binary, SIZES[0])?, Site::new(binary, SIZES[1])?];
    println!("\n| A user's first remote call, items | Seconds | Server MB |\n|---|---|---|");
    for site in &mut sites {
        let seconds = <dyn Endpoint>::call(&mut site.remote, "setup", json!({}))?.seconds;
        println!(
            "| {} | {seconds:.2} | {:.0} |",
            site.corpus.items,
            process::peak_megabytes(site.server.process.id())?
        );
    }
    println!("\n| Remote tool or page | Small, ms | Large, ms | Ratio | Target |\n|---|---|---|---|---|");
    for tool in TOOLS {
        compare(&format!("mcp: {}", tool.0), &mut sites, |site| {
            <dyn Endpoint>::time(&mut site.remote, tool, &mut site.corpus)
        })?;
    }
    compare("Review, a decision", &mut sites, Site::decide)?;
    PAGES.iter().try_for_each(|(name, address, expected)| {
        compare(name, &mut sites, |site| site.page(address, expected))
    })
}
