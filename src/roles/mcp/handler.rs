//! The protocol's side of the tools, the same over stdio and HTTP.

use anyhow::Result;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, CustomRequest, CustomResult,
    ErrorCode, Implementation, JsonObject, ListToolsResult, PaginatedRequestParams, ServerCapabilities,
    ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};

use crate::core::knowledge::secrets;
use crate::core::team::Permission;
use crate::core::text::summary;
use crate::features::home::PROGRAM;
use crate::features::mcp;

pub trait Tools: Send + Sync + 'static {
    /// What the model is told of the argument `cwd`.
    const CWD: &str;

    fn permissions(&self) -> &[Permission];

    /// `client` is what the client calls itself. `None` if there is no such tool.
    fn run(
        &self,
        name: String,
        arguments: JsonObject,
        client: Option<String>,
    ) -> impl Future<Output = Option<Result<String>>> + Send;
}

pub struct Handler<T>(pub T);

impl<T: Tools> ServerHandler for Handler<T> {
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
        Ok(ListToolsResult::with_all_items(mcp::tools(self.0.permissions(), T::CWD)))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (name, client) =
            (request.name.to_string(), context.client_info().map(|client| client.name.clone()));
        let unknown =
            || ErrorData::invalid_params(format!("no tool is named {:?}", summary(&request.name, 80)), None);
        let result = match self
            .0
            .run(name, request.arguments.unwrap_or_default(), client)
            .await
            .ok_or_else(unknown)?
        {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(error) => {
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
