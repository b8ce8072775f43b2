//! The operations on the caller's own account. Doc comments here are the API's docs.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::api::Listed;
use super::{Action, Done, Permission, endpoint};
use crate::core::knowledge::keyword;

/// Say whose token this is.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct WhoAmI {}
endpoint!(WhoAmI: GET "/me" -> Account);

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Account {
    pub id: String,
    pub email: String,
}

/// End this sign-in.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SignOut {}
endpoint!(SignOut: DELETE "/me/session" -> Done);

/// Get a grant, which this sign-in can use once, for one action, within five minutes.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Reauthenticate {
    pub action: Action,
    pub password: String,
    /// From the authenticator, or a recovery code, if the account has two-step sign-in.
    #[serde(default)]
    pub code: String,
}
endpoint!(Reauthenticate: POST "/me/grants" -> Grant);

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    pub grant: String,
}

/// Change the password, which ends every other sign-in and CI token of the account.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ChangePassword {
    pub password: String,
}
endpoint!(ChangePassword: PUT "/me/password" -> Done, GRANT: Option<Action> = Some(Action::ChangePassword));

/// Delete the account, and each organisation that has nobody else.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct DeleteAccount {}
endpoint!(DeleteAccount: DELETE "/me" -> Done, GRANT: Option<Action> = Some(Action::DeleteAccount));

keyword!(SessionKind { Web = "web", Device = "device", Ci = "ci", Client = "client" });

/// A browser, a device, a CI token or a remote MCP client that can act as the caller.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Session {
    pub id: String,
    pub kind: SessionKind,
    pub name: String,
    pub scopes: Vec<Permission>,
    /// Set if it reaches only this one.
    pub workspace: Option<String>,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub created_at: Timestamp,
    /// When it last renewed its token.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub used_at: Option<Timestamp>,
    pub is_current: bool,
}

impl Listed for Session {
    const PATH: &str = "/me/sessions";
}

/// End one sign-in, and the CI tokens that were made with it.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RevokeSession {}
endpoint!(RevokeSession: DELETE "/me/sessions/{session}" -> Done);
