//! Installs the hook and the MCP server in the clients' user-level configuration, and takes them out.
//!
//! Both make a whole plan before they change a file, so the user agrees to exactly what happens.

mod edits;
mod receipts;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use edits::{Edit, Edits, Source};
use receipts::Receipts;

use super::clients::{CLIENTS, Client};
use super::home::{HOOK, Home, PROGRAM, configured_folder, is_on_path};
use crate::platform;

pub struct Plan {
    /// The running binary, if the installed one differs from it.
    binary: Option<Vec<u8>>,
    pub clients: Vec<ClientPlan>,
    pub service: Vec<Edit>,
    receipts: Receipts,
}

pub struct ClientPlan {
    pub client: &'static dyn Client,
    pub edits: Vec<Edit>,
    pub warnings: Vec<String>,
}

pub fn is_installed(client: &dyn Client) -> bool {
    is_on_path(client.name()) || client.folder().is_ok_and(|folder| folder.is_dir())
}

pub fn detected_clients() -> Vec<&'static dyn Client> {
    CLIENTS.into_iter().filter(|client| is_installed(*client)).collect()
}

/// How a client's files compare with what `setup` would leave.
pub struct State {
    pub registered: bool,
    pub has_server: bool,
    /// `None` for a client that needs no trust.
    pub trusted: Option<bool>,
    /// What keeps the hook from running, and that `setup` cannot mend.
    pub obstacles: Vec<String>,
}

impl State {
    pub fn is_working(&self, home: &Home) -> bool {
        self.registered
            && self.trusted != Some(false)
            && self.obstacles.is_empty()
            && platform::is_executable(&home.installed(HOOK))
    }
}

pub fn state(home: &Home, client: &'static dyn Client) -> State {
    let examine = || {
        let (receipts, files) = (Receipts::load(home)?, client.files()?);
        let [mut hooks, mut server] = [(); 2].map(|()| Edits::new(&receipts, home.installed(HOOK), false));
        client.configure(&mut hooks)?;
        let has_server = client.configure_server(&mut server).is_ok()
            && matches!(server.finish(), (edits, warnings) if edits.is_empty() && warnings.is_empty());
        let (edits, obstacles) = hooks.finish();
        let mut current = files.iter().map(|file| edits.iter().all(|edit| edit.path != *file));
        anyhow::Ok(State {
            registered: current.next() == Some(true),
            has_server,
            trusted: current.next(),
            obstacles,
        })
    };
    examine().unwrap_or_else(|error| State {
        registered: false,
        has_server: false,
        trusted: None,
        obstacles: vec![format!("{error:#}")],
    })
}

impl Plan {
    pub fn setup(home: &Home, clients: &[&'static dyn Client]) -> Result<Self> {
        home.path()
            .to_str()
            .context("the path of Pathrule's home is not valid UTF-8, so no client could be given it")?;
        let mut receipts = Receipts::load(home)?;
        let mut plans = Vec::new();
        for &client in clients {
            let plan = configure(home, client, &receipts, false)?;
            let without_us = configure(home, client, &receipts, true)?;
            for edit in &plan.edits {
                let cleaned = without_us.edits.iter().find(|removal| removal.path == edit.path);
                receipts.note(edit, cleaned.map_or(&edit.before, |removal| &removal.after));
            }
            plans.push(plan);
        }
        let running = fs::read(std::env::current_exe()?).context("cannot read the running binary")?;
        let is_installed = fs::read(home.installed(PROGRAM)).is_ok_and(|installed| installed == running)
            && platform::is_executable(&home.installed(HOOK));
        Ok(Self { binary: (!is_installed).then_some(running), clients: plans, service: Vec::new(), receipts })
    }

    /// A client whose files cannot be read is left out, and its error returned beside the plan.
    pub fn uninstall(home: &Home, clients: &[&'static dyn Client]) -> Result<(Self, Vec<anyhow::Error>)> {
        let receipts = Receipts::load(home)?;
        let (mut plans, mut errors) = (Vec::new(), Vec::new());
        for &client in clients {
            match configure(home, client, &receipts, true) {
                Ok(plan) => plans.push(plan),
                Err(error) => errors.push(error),
            }
        }
        Ok((Self { binary: None, clients: plans, service: Vec::new(), receipts }, errors))
    }

    /// Adds only the user service.
    pub fn service(home: &Home) -> Result<Self> {
        let mut plan =
            Self { binary: None, clients: Vec::new(), service: Vec::new(), receipts: Receipts::load(home)? };
        plan.plan_service(home, false)?;
        plan.service.iter().for_each(|edit| plan.receipts.note(edit, &None));
        Ok(plan)
    }

    pub fn plan_service(&mut self, home: &Home, removing: bool) -> Result<()> {
        let (mut edits, folder) = (
            Edits::new(&self.receipts, home.installed(HOOK), removing),
            configured_folder("XDG_CONFIG_HOME", ".config")?,
        );
        for (path, text) in platform::service_files(&edits.program()) {
            edits.own_file(&folder.join(path), text)?;
        }
        self.service = edits.finish().0;
        Ok(())
    }

    pub fn installs_binary(&self) -> bool {
        self.binary.is_some()
    }

    pub fn edits(&self) -> impl Iterator<Item = &Edit> {
        self.clients.iter().flat_map(|plan| &plan.edits).chain(&self.service)
    }

    pub fn install(&self, home: &Home) -> Result<()> {
        if let Some(binary) = &self.binary {
            let (program, hook) = (home.installed(PROGRAM), home.installed(HOOK));
            let install = || {
                platform::create_private_folder(program.parent().unwrap_or(home.path()))?;
                platform::replace_file(&program, binary, true)?;
                if fs::read_link(&hook).is_ok_and(|target| target == Path::new(PROGRAM)) {
                    return Ok(());
                }
                let _ = fs::remove_file(&hook);
                platform::symlink(Path::new(PROGRAM), &hook)
            };
            install().with_context(|| format!("cannot install {}", program.display()))?;
        }
        // First, so that an interruption leaves nothing that cannot be undone.
        self.receipts.save()?;
        self.edits().try_for_each(Edit::apply)
    }

    pub fn remove(&mut self) -> Result<()> {
        self.edits().try_for_each(Edit::apply)?;
        let paths: Vec<PathBuf> = self.edits().map(|edit| edit.path.clone()).collect();
        self.receipts.settle(&paths)
    }
}

fn configure(
    home: &Home,
    client: &'static dyn Client,
    receipts: &Receipts,
    removing: bool,
) -> Result<ClientPlan> {
    let mut edits = Edits::new(receipts, home.installed(HOOK), removing);
    client
        .configure(&mut edits)
        .and_then(|()| client.configure_server(&mut edits))
        .with_context(|| format!("cannot use the settings of {}", client.title()))?;
    let (edits, warnings) = edits.finish();
    Ok(ClientPlan { client, edits, warnings })
}
