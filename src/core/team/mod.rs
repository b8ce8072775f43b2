//! What a team's server and its clients say to each other, and how a replica takes in changes.

pub mod account;
pub mod api;
pub mod feed;
pub mod names;
pub mod oversight;
pub mod reconcile;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::knowledge::keyword;

keyword!(Role { Viewer = "viewer", Member = "member", Admin = "admin", Owner = "owner" });
keyword!(Access { Hidden = "hidden", Read = "read" });
keyword!(
    /// Which of an agent's changes wait for a person.
    Review { Nothing = "none", Rules = "rules", All = "all" }
);
keyword!(
    /// What needs the password again.
    Action {
        ChangePassword = "change_password",
        ChangeSecondStep = "change_second_step",
        ChangeRole = "change_role",
        ChangePlan = "change_plan",
        TransferOwnership = "transfer_ownership",
        DeleteAccount = "delete_account",
        DeleteOrg = "delete_org",
        DeleteWorkspace = "delete_workspace"
    }
);
keyword!(
    /// What a user lets a remote MCP client do.
    Permission { Read = "pathrule:read", Write = "pathrule:write", Activity = "pathrule:activity" }
);

impl Permission {
    pub const ALL: [Self; 3] = [Self::Read, Self::Write, Self::Activity];

    /// As OAuth lists them.
    pub fn spaced(permissions: &[Self]) -> String {
        permissions.iter().map(|permission| permission.as_str()).collect::<Vec<_>>().join(" ")
    }
}

pub const API: &str = "/api/v1";
pub const GRANT_HEADER: &str = "pathrule-grant";
pub const DEVICE_GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";

/// One operation of the API, by its input: the query of a GET or DELETE, and the body of any other.
/// The router, the client and the OpenAPI description all come from this.
pub trait Endpoint: Serialize + DeserializeOwned + JsonSchema + Send + 'static {
    const METHOD: &str;
    /// Below `API`.
    const PATH: &str;
    const GRANT: Option<Action> = None;
    const MAX_BYTES: usize = 64 << 10;
    type Reply: Serialize + DeserializeOwned + JsonSchema + Send;

    fn has_body() -> bool {
        !matches!(Self::METHOD, "GET" | "DELETE")
    }
}

macro_rules! endpoint {
    ($input:ty: $method:ident $path:literal -> $reply:ty $(, $name:ident: $type:ty = $value:expr)*) => {
        impl $crate::core::team::Endpoint for $input {
            const METHOD: &str = stringify!($method);
            const PATH: &str = $path;
            $(const $name: $type = $value;)*
            type Reply = $reply;
        }
    };
}
pub(crate) use endpoint;

/// The reply of an operation that has nothing to say.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Done {}

/// What the server answers in place of a result.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Refusal {
    /// Stable, for programs.
    #[serde(rename = "error")]
    pub code: String,
    #[serde(default)]
    pub message: String,
}

impl Refusal {
    pub fn of(code: &str, message: impl std::fmt::Display) -> anyhow::Error {
        Self { code: code.to_owned(), message: format!("{message:#}") }.into()
    }

    pub fn is(error: &anyhow::Error, code: &str) -> bool {
        error.downcast_ref::<Self>().is_some_and(|refusal| refusal.code == code)
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(if self.message.is_empty() { &self.code } else { &self.message })
    }
}

impl std::error::Error for Refusal {}

/// The device flow's first reply (RFC 8628).
#[derive(Serialize, Deserialize)]
pub struct DeviceCodes {
    pub device_code: String,
    pub user_code: String,
    pub verification_uri: String,
    pub verification_uri_complete: String,
    pub expires_in: u64,
    pub interval: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Tokens {
    pub access_token: String,
    pub refresh_token: String,
    pub token_type: String,
    pub expires_in: u64,
    /// Only for a remote MCP client.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
}
