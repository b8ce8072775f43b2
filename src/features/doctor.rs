//! Finds what keeps Pathrule from working, and says how to mend each thing.

use std::collections::BTreeSet;
use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;

use super::clients::{CLIENTS, Client, named, switches};
use super::disk::read_text;
use super::home::{HOOK, Home, quoted};
use super::semantic::{self, Choice};
use super::setup::{self, State};
use super::{assist, daemon, team, workspaces};
use crate::platform;

#[derive(Serialize)]
pub struct Diagnosis {
    pub clients: Vec<ClientHealth>,
    pub store: StoreHealth,
    /// Every address that Pathrule would contact.
    pub network: Vec<String>,
    pub problems: Vec<Problem>,
}

#[derive(Serialize)]
pub struct ClientHealth {
    pub name: &'static str,
    pub installed: bool,
    pub registered: bool,
    pub has_mcp_server: bool,
    /// `None` for a client that needs no trust.
    pub trusted: Option<bool>,
    pub last_called: Option<Timestamp>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StoreHealth {
    Absent,
    Ok,
    Faulty,
}

#[derive(Serialize)]
pub struct Problem {
    pub problem: String,
    pub fix: String,
}

/// The marker whose time is when the client last called the hook.
pub fn call_marker(client: &dyn Client) -> String {
    format!("called-{}", client.name())
}

/// `folder` is where the user is, whose project's settings are looked at too.
pub fn diagnose(home: &Home, folder: Option<&Path>) -> Diagnosis {
    let mut problems = Vec::new();
    let mut report = |problem: String, fix: String| problems.push(Problem { problem, fix });

    let opened = home.existing_store();
    let readable = opened.as_ref().ok().and_then(Option::as_ref);
    let choice = readable.and_then(|store| store.setting::<Choice>().ok()?);
    let links = readable.and_then(|store| store.links().ok()).unwrap_or_default();
    let model = readable.and_then(|store| store.setting::<assist::Choice>().ok()?);
    let examined = opened
        .and_then(|store| store.map(|store| Ok((store.faults()?, workspaces::missing(&store)?))).transpose());
    let restore = || {
        format!(
            "Restore {0} from a backup. Without one, move it away, run `pathrule init`, and import your last export.",
            quoted(&home.store_path())
        )
    };
    let store = match examined {
        Ok(None) => {
            report(
                "Nothing is attached yet.".to_owned(),
                "Run `pathrule setup` in your repository.".to_owned(),
            );
            StoreHealth::Absent
        }
        Ok(Some((faults, missing))) if faults.is_empty() => {
            for folder in missing.iter().map(|folder| quoted(folder)) {
                let fix = format!(
                    "Run `pathrule workspace move {folder} NEW-FOLDER`, or `pathrule workspace detach {folder}`."
                );
                report(format!("The workspace {folder} is gone."), fix);
            }
            StoreHealth::Ok
        }
        Ok(Some((faults, _))) => {
            report(format!("The store is damaged: {}", faults.join("; ")), restore());
            StoreHealth::Faulty
        }
        Err(error) => {
            let problem = format!("{error:#}");
            report(
                problem.clone(),
                if problem.contains("newer release") { "Upgrade Pathrule.".to_owned() } else { restore() },
            );
            StoreHealth::Faulty
        }
    };

    if let Some((cause, fix)) = choice.as_ref().and_then(|_| semantic::problem(home)) {
        report(format!("Prompts are matched by words alone: {cause}."), fix.to_owned());
    }
    let network = choice
        .and_then(|choice| choice.hub)
        .map(|hub| format!("{hub}, only when you run `pathrule semantic enable`"));

    for (name, trouble) in links.iter().filter_map(|(_, link)| Some((&link.name, link.trouble.as_ref()?))) {
        report(
            format!("{name} does not sync: {}.", trouble.cause),
            "`pathrule sync` there tries again, and `pathrule workspace leave` stops trying.".to_owned(),
        );
    }
    if !links.is_empty() && daemon::holder(home).is_none() {
        report(
            "Nothing syncs, since the daemon is not running.".to_owned(),
            "Run `pathrule daemon start`.".to_owned(),
        );
    }
    let servers: BTreeSet<String> =
        links.into_iter().map(|(_, link)| link.server).chain(team::signed_in_servers(home)).collect();
    let network = network
        .into_iter()
        .chain(model.map(|model| format!("{}, only when you run `pathrule assist`", model.0.url)))
        .chain(servers.iter().map(|server| format!("{server}, to sync and for the team's commands")));

    let mut clients = Vec::new();
    for client in CLIENTS {
        let State { registered, has_server, trusted, obstacles } = setup::state(home, client);
        let (installed, title) = (setup::is_installed(client), client.title());
        let set_up = || format!("Run `pathrule setup --client {}`.", client.name());
        match (registered, trusted) {
            (false, _) if installed => {
                report(format!("The hook of {title} is missing or out of date."), set_up())
            }
            (true, Some(false)) => {
                report(format!("{title} does not trust the hook, and skips it without a word."), set_up())
            }
            (true, _) if !platform::is_executable(&home.installed(HOOK)) => report(
                format!(
                    "{title} calls {}, which is missing or cannot be run.",
                    home.installed(HOOK).display()
                ),
                set_up(),
            ),
            (true, _) if !has_server => report(
                format!("{title} does not have Pathrule's MCP server."),
                set_up() + " If it says that the name is taken, rename that server.",
            ),
            _ => {}
        }
        for obstacle in obstacles.into_iter().filter(|_| installed) {
            report(obstacle, format!("Mend that file. {}", set_up()));
        }
        let last_called =
            home.marker(&call_marker(client)).metadata().and_then(|marker| marker.modified()).ok();
        clients.push(ClientHealth {
            name: client.name(),
            installed,
            registered,
            has_mcp_server: has_server,
            trusted,
            last_called: last_called.and_then(|time| time.try_into().ok()),
        });
    }
    if matches!(store, StoreHealth::Ok) && clients.iter().all(|client| !client.installed) {
        report(
            "No coding agent was found, so nothing calls the hook.".to_owned(),
            "Run `pathrule setup --client NAME`.".to_owned(),
        );
    }
    let project = folder.and_then(|folder| workspaces::target(folder).ok()).map(|repository| repository.root);
    let files = project.iter().flat_map(|root| switches::FILES.map(|(file, _)| root.join(file)));
    for file in files.chain(
        named("copilot").and_then(|copilot| copilot.folder().ok()).map(|folder| folder.join("settings.json")),
    ) {
        if read_text(&file).is_ok_and(|text| switches::turn_hooks_off(&file, &text)) {
            report(format!("{} turns hooks off.", file.display()), "Remove that setting.".to_owned());
        }
    }
    Diagnosis { clients, store, network: network.collect(), problems }
}
