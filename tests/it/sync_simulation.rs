//! Replicas edit at random while the network, their processes, the server and Postgres fail.
//! `SEED=N` tries another course of events.

use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;
use pathrule::core::knowledge::{Content, Id, Item, Kind, Scope, Status, WorkspacePath};
use pathrule::features::authoring::{Editor, Saved};
use pathrule::features::home::Home;
use pathrule::features::project::Project;
use pathrule::features::team::{Remote, sync};
use pathrule::store::{Author, ItemFilter};
use serde_json::json;

use crate::support::relay::Fault;
use crate::support::team::*;
use crate::support::*;

const STEPS: usize = 500;

struct Replica {
    user: User,
    home: Home,
    project: Project,
    remote: Remote,
    /// The items and versions that writes here were told are saved.
    acknowledged: Vec<(Id, Id)>,
}

impl Replica {
    fn new(user: User) -> Self {
        user.ok(&["daemon", "stop"]);
        let home = Home::at(user.state());
        let (project, remote) =
            (Project::open(&home, &user.repo).unwrap(), Remote::new(&home, &user.relay.url));
        Self { user, home, project, remote, acknowledged: Vec::new() }
    }

    fn items(&self) -> Vec<Item> {
        let (mut items, statuses) = (Vec::new(), &[Status::Active, Status::Superseded, Status::Deleted]);
        let keep = |item| {
            items.push(item);
            Ok(std::ops::ControlFlow::Continue(()))
        };
        self.project
            .store
            .each_item(self.project.workspace().num, ItemFilter { kind: None, statuses }, keep)
            .unwrap();
        items.sort_by_key(|item| item.id.to_string());
        items
    }

    fn write(&mut self, random: &mut fastrand::Rng, step: usize) -> Result<()> {
        let author = Author {
            name: "test".into(),
            now: jiff::Timestamp::now(),
            is_agent: false,
            allows_secrets: false,
        };
        let (editor, items) = (Editor::new(&self.project, &author), self.items());
        let [item, other] = [(); 2].map(|()| &items[random.usize(..items.len().min(12))]);
        let Saved { item, changed } = match random.u8(..20) {
            0 => editor.add_as(
                Id::parse(&format!("n{}", random.u8(..6))).ok(),
                Content::new(Kind::Memory, "New", format!("a\nb\n{step}")),
            ),
            1 | 2 => editor.delete(item, |_| Ok(())),
            3..=6 => editor.restore(item, None),
            choice => editor.edit(item, |latest| {
                let mut content = latest.content.clone();
                let mut lines: Vec<String> = content.body.lines().map(str::to_owned).collect();
                let line = random.usize(..lines.len());
                match choice {
                    7 | 8 => content.title = format!("Title {step}"),
                    9 => content.scopes.push(Scope::parse(&format!("/p{step}"), &WorkspacePath::root())?),
                    10 | 11 => content.supersedes = random.bool().then(|| other.id.clone()),
                    _ => lines[line] = format!("line {step}"),
                }
                Ok(Content { body: lines.join("\n"), ..content })
            }),
        }?;
        self.acknowledged.extend(changed.then_some((item.id, item.head.id)));
        Ok(())
    }

    fn sync(&self) -> Result<usize> {
        let tally =
            sync::round(&self.home, &self.project.store, self.project.workspace().num, &self.remote, false)?;
        Ok(tally.sent + tally.received)
    }

    fn history(&self, item: &Item) -> Vec<Id> {
        self.project.store.versions(item.num).unwrap().into_iter().map(|version| version.id).collect()
    }

    /// All that has to be the same everywhere.
    fn state(&self) -> Vec<String> {
        let describe = |item: &Item| {
            format!("{} {} {} {:?}", item.id, item.status(), json!(item.content()), self.history(item))
        };
        let mut routed = self.user.listed(&["explain", "/x"], "id");
        routed.sort();
        self.items().iter().map(describe).chain(routed).collect()
    }
}

#[test]
fn replicas_converge_and_lose_no_acknowledged_edit() {
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    let (mut random, mut server) = (fastrand::Rng::with_seed(seed), Server::start());
    let items: Vec<_> = (0..6)
        .map(|n| with(memory(&format!("i{n}"), "/x"), json!({ "body": "a\nb\nc\nd\ne\nf\ng" })))
        .collect();
    let (owner, [one, two]) = server.team(&items, ["member", "member"]);
    let (mut replicas, mut backups) = ([owner, one, two].map(Replica::new), Vec::new());
    let key = age::pq::Identity::generate();
    let identity = server.host.write(
        "key",
        format!("\u{feff}# key\r {} \r\n \n", age::secrecy::ExposeSecret::expose_secret(&key.to_string())),
    );
    let is_ready = |server: &Server| eventually(|| server.get("/readyz").status == 200);

    for step in 1..=STEPS {
        let replica = &mut replicas[random.usize(..3)];
        match (step % 250, random.u8(..100)) {
            (50, _) => {
                backups.push(format!("backup-{step}"));
                server.host.ok(&[
                    "serve",
                    "backup",
                    &format!("backup-{step}"),
                    "-r",
                    &key.to_public().to_string(),
                ]);
            }
            (120, _) => drop(server.host.ok(&[
                "serve",
                "restore",
                "--replace",
                &backups.pop().unwrap(),
                "-i",
                identity.to_str().unwrap(),
            ])),
            (170 | 220, _) => {
                let victim = server.postgres();
                std::thread::scope(|scope| {
                    let (user, pause) = (&replica.user, Duration::from_millis(random.u64(..60)));
                    scope.spawn(move || user.run(&["sync"], ""));
                    std::thread::sleep(pause);
                    if step % 250 == 170 {
                        server.signal("KILL", &victim)
                    } else {
                        assert_eq!(server.stop("KILL"), None)
                    }
                });
                if step % 250 == 220 {
                    server.start_again();
                }
                eventually(|| {
                    server.data().join("postgres/data/postmaster.pid").exists() && server.postgres() != victim
                });
                is_ready(&server);
                replica.user.ok(&["daemon", "stop"]);
            }
            (_, ..55) => drop(replica.write(&mut random, step)),
            (_, 55..82) => drop(replica.sync()),
            (_, 82..92) => replica
                .user
                .relay
                .state()
                .faults
                .push_back([Fault::LoseReply, Fault::Repeat, Fault::Delay][random.usize(..3)]),
            (_, 92..96) => replica.user.relay.offline(random.u8(..3) == 0),
            (_, 96) => server.admin("DELETE FROM auth.tokens"),
            _ => {
                replica.user.ok(&["daemon", "start"]);
                let daemon = replica.user.json(&["daemon", "status"])["pid"].to_string();
                let mut command = replica
                    .user
                    .command(&["sync"])
                    .stdout(Stdio::null())
                    .stderr(Stdio::null())
                    .spawn()
                    .unwrap();
                std::thread::sleep(Duration::from_millis(random.u64(..30)));
                command.kill().and_then(|()| command.wait()).unwrap();
                server.signal("KILL", &daemon);
            }
        }
    }

    for Replica { user, .. } in &replicas {
        user.relay.offline(false);
        user.relay.state().faults.clear();
    }
    assert!(
        (0..20).any(|_| replicas.iter().map(|replica| replica.sync().unwrap()).sum::<usize>() == 0),
        "they never come to rest"
    );
    let late = Replica::new({
        let late = server.invite(&replicas[0].user, "late", "viewer");
        late.ok(&["workspace", "join"]);
        late
    });
    let mut conflicts = 0;
    for replica in &replicas {
        assert_eq!(replica.state(), late.state(), "seed {seed}");
        let aside = replica.project.store.conflicts(replica.project.workspace().num).unwrap();
        conflicts += aside.len();
        for (item, version) in &replica.acknowledged {
            let is_shared = late
                .items()
                .iter()
                .any(|shared| shared.id == *item && late.history(shared).contains(version));
            let is_aside = aside.iter().any(|conflict| {
                conflict.earlier.iter().chain([&conflict.mine]).any(|edit| edit.id == *version)
            });
            assert!(is_shared || is_aside, "seed {seed}: version {version} of {item} is lost");
        }
    }
    assert!(
        conflicts > 0 && replicas.iter().all(|replica| replica.acknowledged.len() > 20),
        "too little happened"
    );
}
