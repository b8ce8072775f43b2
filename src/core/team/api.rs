//! The operations on organisations and workspaces. Doc comments here are the API's docs.

use std::marker::PhantomData;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Access, Action, Done, Endpoint, Review, Role, endpoint};

pub const MAX_PAGE: u32 = 1_000;

/// What the API lists.
pub trait Listed: Serialize + DeserializeOwned + JsonSchema + Send + 'static {
    const PATH: &str;
}

/// List, a page at a time.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct List<T> {
    /// The last page's `next`.
    #[serde(default)]
    pub offset: u32,
    /// At most 1,000. The default is 100.
    pub limit: Option<u32>,
    #[serde(skip)]
    pub of: PhantomData<T>,
}

impl<T> List<T> {
    pub fn from(offset: u32, limit: u32) -> Self {
        Self { offset, limit: Some(limit), of: PhantomData }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<u32>,
}

impl<T: Listed> Endpoint for List<T> {
    const METHOD: &str = "GET";
    const PATH: &str = T::PATH;
    type Reply = Page<T>;
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Created {
    pub id: String,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Org {
    pub id: String,
    pub name: String,
    /// The caller's.
    pub role: Role,
}

impl Listed for Org {
    const PATH: &str = "/orgs";
}

/// Found an organisation.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct CreateOrg {
    pub name: String,
}
endpoint!(CreateOrg: POST "/orgs" -> Created);

/// Rename an organisation.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RenameOrg {
    pub name: String,
}
endpoint!(RenameOrg: PUT "/orgs/{org}/name" -> Done);

/// Delete an organisation and all that is in it.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct DeleteOrg {}
endpoint!(DeleteOrg: DELETE "/orgs/{org}" -> Done, GRANT: Option<Action> = Some(Action::DeleteOrg));

/// Make a member the owner. The old owner becomes an admin.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Transfer {
    pub email: String,
}
endpoint!(Transfer: PUT "/orgs/{org}/owner" -> Done, GRANT: Option<Action> = Some(Action::TransferOwnership));

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Member {
    pub email: String,
    pub role: Role,
    /// Set for an open invitation, which only admins see.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub invited_until: Option<Timestamp>,
}

impl Listed for Member {
    const PATH: &str = "/orgs/{org}/members";
}

/// Make a link by which one person joins. It replaces an earlier one for that address. Only an admin's
/// invitation needs the grant.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Invite {
    pub email: String,
    pub role: Role,
}
endpoint!(Invite: POST "/orgs/{org}/invitations" -> Invitation, GRANT: Option<Action> = Some(Action::ChangeRole));

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Invitation {
    pub link: String,
    /// The server has also sent the link by mail.
    pub is_mailed: bool,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub expires_at: Timestamp,
}

/// Change a member's role.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SetRole {
    pub role: Role,
}
endpoint!(SetRole: PUT "/orgs/{org}/members/{email}" -> Done, GRANT: Option<Action> = Some(Action::ChangeRole));

/// Remove a member, or take back an invitation.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RemoveMember {}
endpoint!(RemoveMember: DELETE "/orgs/{org}/members/{email}" -> Done);

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Workspace {
    pub id: String,
    pub name: String,
    pub org_id: String,
    pub org: String,
    /// The git remote, as `host/path`.
    pub remote: Option<String>,
    pub review: Review,
    /// How many are not deleted. Null for someone from whom a path is hidden.
    pub items: Option<u64>,
}

impl Listed for Workspace {
    const PATH: &str = "/workspaces";
}

/// Add an empty workspace.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct CreateWorkspace {
    pub org_id: String,
    pub name: String,
    pub remote: Option<String>,
}
endpoint!(CreateWorkspace: POST "/workspaces" -> Created);

/// Choose which of an agent's changes wait for a person.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SetReview {
    pub review: Review,
}
endpoint!(SetReview: PUT "/workspaces/{workspace}/review" -> Done);

/// Delete a workspace and all that is in it.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct DeleteWorkspace {}
endpoint!(DeleteWorkspace: DELETE "/workspaces/{workspace}" -> Done, GRANT: Option<Action> = Some(Action::DeleteWorkspace));

/// Hide a path or make it read-only, for one `email`, or for a `role` and those below. Without `access`, lift that.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Override {
    pub path: String,
    pub email: Option<String>,
    pub role: Option<Role>,
    pub access: Option<Access>,
}
endpoint!(Override: PUT "/workspaces/{workspace}/overrides" -> Done);

impl Listed for Override {
    const PATH: &str = "/workspaces/{workspace}/overrides";
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct CiToken {
    pub id: String,
    pub name: String,
    pub made_by: String,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub expires_at: Timestamp,
}

impl Listed for CiToken {
    const PATH: &str = "/workspaces/{workspace}/tokens";
}

/// Make a token that only reads this workspace.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct CreateCiToken {
    pub name: String,
    /// From 1 to 365.
    pub days: u16,
}
endpoint!(CreateCiToken: POST "/workspaces/{workspace}/tokens" -> NewCiToken);

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct NewCiToken {
    pub id: String,
    pub token: String,
}

/// Revoke a CI token.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RevokeCiToken {}
endpoint!(RevokeCiToken: DELETE "/workspaces/{workspace}/tokens/{token}" -> Done);
