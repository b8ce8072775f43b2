//! Finds what keeps Pathrule from working, and says how to mend each thing.

use jiff::Timestamp;
use serde::Serialize;

use super::clients::{CLIENTS, Client};
use super::home::{HOOK, Home, quoted};
use super::setup::{self, State};
use super::workspaces;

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

pub fn diagnose(home: &Home) -> Diagnosis {
    let mut problems = Vec::new();
    let mut report = |problem: String, fix: String| problems.push(Problem { problem, fix });

    let examined = home
        .existing_store()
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

    let mut clients = Vec::new();
    for client in CLIENTS {
        let State { registered, has_server, trusted, obstacles } = setup::state(home, client);
        let (installed, title) = (setup::is_installed(client), client.title());
        let set_up = || format!("Run `pathrule setup --client {}`.", client.name());
        match (registered, trusted) {
            (false, _) if installed => {
                report(format!("{title} is installed, but its hook is missing or out of date."), set_up())
            }
            (true, Some(false)) => {
                report(format!("{title} does not trust the hook, and skips it without a word."), set_up())
            }
            (true, _) if !home.installed(HOOK).exists() => report(
                format!("{title} calls {}, which is missing.", home.installed(HOOK).display()),
                set_up(),
            ),
            (true, _) if !has_server => {
                report(format!("{title} does not have Pathrule's MCP server."), set_up())
            }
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
    Diagnosis { clients, store, network: Vec::new(), problems }
}
