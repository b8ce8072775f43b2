//! Hosts the MCP tools for a client that has no disk here, on its user's replicas.

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use rmcp::model::JsonObject;
use serde::Deserialize;
use tokio::sync::Semaphore;

use super::remote_cwd::Cwd;
use super::replicas::{Copies, replica};
use super::upstream::until_current;
use super::{Call, log};
use crate::core::team::api::Workspace;
use crate::core::team::{Permission, Refusal};
use crate::features::mcp::{self, Caller, Effect, Host};
use crate::features::project::Project;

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
    /// Why a tool may not be called, and the scopes with which it could.
    pub fn shortfall(&self, tool: &str) -> Option<(Refusal, Vec<Permission>)> {
        let lacking = Some(mcp::lacking(tool, &self.grant.scopes)).filter(|lacking| !lacking.is_empty())?;
        let message = format!("the user has not allowed this client {}", Permission::spaced(&lacking));
        Some((
            Refusal { code: "insufficient_scope".to_owned(), message },
            [&self.grant.scopes[..], &lacking].concat(),
        ))
    }

    /// `None` if there is no such tool.
    pub async fn run(self: Arc<Self>, name: String, arguments: JsonObject) -> Option<Result<String>> {
        let run = async {
            self.shortfall(&name).map_or(Ok(()), |(refusal, _)| Err(refusal))?;
            let mut copies = self.call.server.replicas.of(&self.grant.user).lock_owned().await;
            let turn = TURNS.acquire().await?;
            let work = move || {
                let (Grant { client, session, scopes, .. }, _turn) = (&self.grant, turn);
                let host = Hosting { connection: &self, copies: RefCell::new(&mut copies) };
                let result = mcp::call(
                    &name,
                    arguments,
                    &Caller {
                        host: &host,
                        client,
                        session,
                        can_read: scopes.contains(&Permission::Read),
                        now: jiff::Timestamp::now(),
                    },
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
        let cwd = Cwd::of(&cwd.map(Path::to_string_lossy).unwrap_or_default());
        let workspace = cwd.choose(&grant.workspaces)?;
        until_current(|| {
            let mut copies = self.copies.borrow_mut();
            let project = copies.current(call, &grant.email, workspace)?;
            project.place =
                cwd.place(project, workspace, matches!(effect, Effect::Adds | Effect::Changes))?;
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
