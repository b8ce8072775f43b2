//! `pathrule mcp`: the tools, for one client on stdin and stdout.

mod stdio;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, CustomRequest, CustomResult,
    ErrorCode, Implementation, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler};

use crate::core::knowledge::{Id, secrets};
use crate::core::text::summary;
use crate::features::home::{Home, PROGRAM};
use crate::features::mcp::{self, Caller, Host};
use crate::features::project::{NotAttached, Project};
use crate::features::{clients, daemon, workspaces};
use crate::platform;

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
        match rmcp::serve_server(server, stdio::Stdio::start()).await {
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            running => Ok(running?.waiting().await.map(drop)?),
        }
    });
    let _ = starter.join();
    served
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(PROGRAM, env!("CARGO_PKG_VERSION")))
            .with_instructions(mcp::INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(mcp::tools()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let name = context.client_info().map(|client| summary(&client.name, MAX_CLIENT_NAME_CHARACTERS));
        let name = name.as_deref().filter(|name| !name.is_empty()).unwrap_or("mcp");
        let client = clients::of_mcp_name(name).map_or(name, |client| client.name());
        let caller =
            Caller { host: self, client, session: self.session.as_str(), now: jiff::Timestamp::now() };
        let result = match mcp::call(&request.name, request.arguments.unwrap_or_default(), &caller) {
            None => {
                return Err(ErrorData::invalid_params(
                    format!("no tool is named {:?}", summary(&request.name, 80)),
                    None,
                ));
            }
            Some(Ok(text)) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Some(Err(error)) => {
                // An error may quote an argument.
                let mut text = format!("{error:#}");
                secrets::redact(&mut text);
                CallToolResult::error(vec![ContentBlock::text(text)])
            }
        };
        Ok(result.into())
    }

    /// The library takes a known method with malformed parameters for an unknown one.
    async fn on_custom_request(
        &self,
        request: CustomRequest,
        _: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        Err(match request.method.as_str() {
            "tools/call" => {
                ErrorData::invalid_params("`name` must be a string, and `arguments` an object", None)
            }
            method => ErrorData::new(ErrorCode::METHOD_NOT_FOUND, summary(method, 80), None),
        })
    }
}

/// The store is opened for each call, so a server that runs for days holds no lock and no stale file.
impl Host for Server {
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
