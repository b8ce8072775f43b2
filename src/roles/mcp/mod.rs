//! `pathrule mcp`: the tools, for one client on stdin and stdout.

pub mod handler;
mod stdio;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rmcp::model::JsonObject;
use rmcp::service::ServerInitializeError;

use crate::core::knowledge::Id;
use crate::core::team::Permission;
use crate::core::text::summary;
use crate::features::home::Home;
use crate::features::mcp::{self, Caller, Effect, Host};
use crate::features::project::{NotAttached, Project};
use crate::features::{clients, daemon, workspaces};
use crate::platform;
use handler::{Handler, Tools};

const MAX_CLIENT_NAME_CHARACTERS: usize = 60;

struct Server {
    home: Home,
    /// Tells this connection's entries in the trail from another's.
    session: Id,
}

/// Returns when the input closes.
pub fn serve(home: Home) -> Result<()> {
    let server = Server { home, session: Id::from_random(platform::random_bytes()?) };
    // Clients start this server, so it is what brings the daemon back after a reboot.
    let home = server.home.clone();
    let starter = std::thread::spawn(move || {
        home.existing_store().ok().flatten().inspect(|store| daemon::ensure(&home, store)).map(drop)
    });
    // On one thread, calls take effect in the order in which they were sent.
    let served = tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(async {
        match rmcp::serve_server(Handler(server), stdio::Stdio::start()).await {
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            running => Ok(running?.waiting().await.map(drop)?),
        }
    });
    let _ = starter.join();
    served
}

impl Tools for Server {
    const CWD: &str = "Your working folder";

    fn permissions(&self) -> &[Permission] {
        &Permission::ALL
    }

    async fn run(
        &self,
        name: String,
        arguments: JsonObject,
        client: Option<String>,
    ) -> Option<Result<String>> {
        let client = client.map(|client| summary(&client, MAX_CLIENT_NAME_CHARACTERS));
        let client = client.as_deref().filter(|client| !client.is_empty()).unwrap_or("mcp");
        let client = clients::of_mcp_name(client).map_or(client, |client| client.name());
        mcp::call(
            &name,
            arguments,
            &Caller {
                host: self,
                client,
                session: self.session.as_str(),
                can_read: true,
                now: jiff::Timestamp::now(),
            },
        )
    }
}

/// The store is opened for each call, so a server that runs for days holds no lock and no stale file.
impl Host for Server {
    fn open(
        &self,
        cwd: Option<&Path>,
        effect: Effect,
        work: &dyn Fn(&Project) -> Result<String>,
    ) -> Result<String> {
        work(&if effect == Effect::Attaches { self.attach(cwd) } else { self.project(cwd) }?)
    }
}

impl Server {
    fn project(&self, cwd: Option<&Path>) -> Result<Project> {
        let folder = folder(cwd)?;
        let project = Project::open(&self.home, &folder);
        project.inspect(|project| daemon::ensure(&self.home, &project.store)).map_err(|error| {
            match error.is::<NotAttached>() {
                true => anyhow::anyhow!(
                    "{} is not attached; give your project's folder as `cwd`, or call `pathrule_setup`",
                    folder.display()
                ),
                false => error,
            }
        })
    }

    fn attach(&self, cwd: Option<&Path>) -> Result<Project> {
        let folder = folder(cwd)?;
        ensure!(folder.is_dir(), "{} is not a folder; give your project's folder as `cwd`", folder.display());
        workspaces::target(&folder)?;
        workspaces::attach(&self.home.create_store()?, &folder, true)?;
        self.project(cwd)
    }
}

fn folder(cwd: Option<&Path>) -> Result<PathBuf> {
    let cwd =
        cwd.map(|cwd| cwd.to_str().and_then(|text| text.strip_prefix("file://")).map_or(cwd, Path::new));
    std::path::absolute(cwd.unwrap_or(Path::new(".")))
        .context("cannot tell which folder is meant; give a full path as `cwd`")
}
