//! Hosts the MCP tools for a client that has no disk here, on its user's replicas.

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use rmcp::model::JsonObject;
use serde::Deserialize;
use tokio::sync::Semaphore;

use super::replicas::{Copies, replica};
use super::upstream::until_current;
use super::{Call, log};
use crate::core::knowledge::WorkspacePath;
use crate::core::team::api::Workspace;
use crate::core::team::{Permission, Refusal, names};
use crate::core::text::summary;
use crate::features::mcp::{self, Caller, Effect, Host};
use crate::features::project::{Place, Project};
use crate::features::team::sharing::full_name;

const MAX_NAMED: usize = 50;

/// Each call holds a thread.
static TURNS: Semaphore = Semaphore::const_new(32);

/// What the user has allowed a client, and can reach now.
#[derive(Deserialize)]
pub struct Grant {
    session: String,
    user: String,
    email: String,
    client: String,
    pub scopes: Vec<Permission>,
    workspaces: Vec<Workspace>,
}

/// For one request, so that whatever was revoked before it has no effect in it.
pub struct Connection {
    call: Call,
    pub grant: Grant,
}

struct Hosting<'a> {
    connection: &'a Connection,
    copies: RefCell<&'a mut Copies>,
}

pub async fn connect(call: Call) -> Result<Connection> {
    let call = Call { audience: call.server.mcp_url(), ..call };
    Ok(Connection { grant: call.value("auth.connection()", &[]).await?, call })
}

impl Connection {
    /// `None` if there is no such tool.
    pub async fn run(self: Arc<Self>, name: String, arguments: JsonObject) -> Option<Result<String>> {
        let needed = mcp::permission(&name)?;
        let run = async {
            if !self.grant.scopes.contains(&needed) {
                return Err(Refusal::of(
                    "forbidden",
                    format!("the user has not allowed this client {needed}"),
                ));
            }
            let mut copies = self.call.server.replicas.of(&self.grant.user).lock_owned().await;
            let turn = TURNS.acquire().await?;
            let work = move || {
                let (Grant { client, session, .. }, _turn) = (&self.grant, turn);
                let host = Hosting { connection: &self, copies: RefCell::new(&mut copies) };
                let result = mcp::call(
                    &name,
                    arguments,
                    &Caller { host: &host, client, session, now: jiff::Timestamp::now() },
                );
                drop(copies);
                self.call.server.replicas.trim();
                result
            };
            Ok(tokio::task::spawn_blocking(work).await?)
        };
        run.await.unwrap_or_else(|error| Some(Err(log::public(error).into())))
    }
}

impl Host for Hosting<'_> {
    fn open(
        &self,
        cwd: Option<&Path>,
        effect: Effect,
        work: &dyn Fn(&Project) -> Result<String>,
    ) -> Result<String> {
        let Connection { call, grant } = self.connection;
        let cwd = cwd.map(Path::to_string_lossy).unwrap_or_default().replace('\\', "/");
        let cwd = cwd.trim().trim_start_matches("file://");
        let (workspace, top) = choose(&grant.workspaces, cwd)?;
        until_current(|| {
            let mut copies = self.copies.borrow_mut();
            let project = copies.current(call, &grant.email, workspace)?;
            project.place = place(project, cwd, top)?;
            let mut replica = replica(project, call)?;
            if !matches!(effect, Effect::Reads | Effect::Attaches) {
                return replica.write_through(|| work(project));
            }
            let answer = work(project)?;
            // The answer stands; the record of it goes with a later call.
            let _ = replica.push_trail();
            Ok(answer)
        })
    }
}

/// The workspace that `cwd` names. If it does so by one of its folders, also how many names lead to that.
fn choose<'a>(workspaces: &'a [Workspace], cwd: &str) -> Result<(&'a Workspace, Option<usize>)> {
    let (typed, remote) = (cwd.to_lowercase(), names::remote(cwd));
    let is_named = |own: &&Workspace| {
        [&own.id, &own.name, &full_name(own)].iter().any(|name| name.to_lowercase() == typed)
            || own.remote.as_ref() == Some(&remote)
    };
    let mut found: Vec<_> = workspaces.iter().filter(is_named).map(|own| (own, None)).collect();
    if found.is_empty() && typed.starts_with('/') {
        let folders: Vec<&str> = typed.split('/').filter(|name| !name.is_empty()).collect();
        found.extend(workspaces.iter().filter_map(|own| {
            let repository = own.remote.as_deref().and_then(|remote| remote.rsplit('/').next());
            let is_own = |name: &&str| *name == own.name.to_lowercase() || Some(*name) == repository;
            let first = folders.iter().position(is_own)?;
            // CI services check `shop` out into `shop/shop`.
            Some((own, Some(first + folders[first..].iter().take_while(|name| is_own(name)).count())))
        }));
    }
    // A folder's name may say nothing, but a name or a remote that is not this workspace's means another.
    let is_open = typed.is_empty() || typed.starts_with(['/', '.', '~']) || typed.get(1..3) == Some(":/");
    match (&found[..], workspaces) {
        ([one], _) => Ok(*one),
        ([], [only]) if is_open => Ok((only, None)),
        (_, []) => bail!(
            "the user has no workspace that this client may use; they share one with `pathrule workspace share`"
        ),
        _ => {
            let names: Vec<String> = workspaces.iter().take(MAX_NAMED).map(full_name).collect();
            bail!(
                "{:?} does not name one workspace; give one of these as `cwd`: {}",
                summary(cwd, 200),
                names.join(", ")
            )
        }
    }
}

/// `top` is how many names of `cwd` lead to the checkout. If that is not known, `cwd` is taken for it,
/// unless the workspace has such a folder of its own: its paths would then lose their start.
fn place(project: &Project, cwd: &str, top: Option<usize>) -> Result<Place> {
    let (store, root) = (&project.store, WorkspacePath::root());
    let workspace = store.workspaces()?.swap_remove(0);
    let folder = root.join(cwd).filter(|_| cwd.starts_with('/')).unwrap_or_else(WorkspacePath::root);
    let names: Vec<&str> = folder.names().collect();
    let is_own = || {
        anyhow::Ok(!store.page_under(workspace.num, &folder, None, &Default::default(), 1)?.items.is_empty())
    };
    let (above, below) = match top {
        Some(top) => names.split_at(top.min(names.len())),
        None if names.is_empty() || is_own()? => Default::default(),
        None => names.split_at(names.len()),
    };
    let [above, below] =
        [above, below].map(|names| root.join(&names.join("/")).unwrap_or_else(WorkspacePath::root));
    Ok(Place::without_disk(workspace, &above, below))
}
