//! The operations by which replicas exchange changes. Doc comments here are the API's docs.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::api::Listed;
use super::{Access, Done, Review, Role, endpoint};
use crate::core::knowledge::suggestion::{Proposal, State};
use crate::core::knowledge::{Change, Content, Id, Kind, Scope, WorkspacePath};

/// A page or a push ends after this many bytes, and has at least one entry.
pub const BATCH_BYTES: usize = 4 << 20;
pub const FULL: &str = "the organisation's plan allows no more items";
/// Room for a batch and one more item, however much of it JSON has to escape.
const PUSH_BYTES: usize = 16 << 20;

/// Read the changes after a position, oldest first. Start again from 0 when `view` or `generation` changes.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ReadFeed {
    #[serde(default)]
    pub after: i64,
    /// At most 1,000, which is the default.
    pub limit: Option<u32>,
}
endpoint!(ReadFeed: GET "/workspaces/{workspace}/feed" -> Feed);

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Feed {
    /// Changes when the server is restored from a backup.
    pub generation: String,
    /// Null if there is no such workspace, or the caller cannot see it.
    pub standing: Option<Standing>,
    /// The `after` of the next page. There is none once it is `head`.
    pub through: i64,
    pub versions: Vec<SharedVersion>,
    pub suggestions: Vec<SharedSuggestion>,
}

/// What the caller may do in a workspace.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Standing {
    /// The position of the latest change.
    pub head: i64,
    /// Changes when rows become hidden or visible.
    pub view: String,
    pub role: Role,
    pub review: Review,
    pub closed: Vec<Closed>,
    /// The organisation's plan allows no more items.
    #[serde(default)]
    pub is_full: bool,
    /// Null while Signals is off. It changes when the incidents should be read again.
    #[serde(default)]
    pub signals: Option<String>,
}

/// A path that is hidden or read-only.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Closed {
    pub path: String,
    pub access: Access,
}

impl Standing {
    /// Spares the user a refusal that would come later. The server has the last word.
    pub fn ensure_can_change(&self, content: &Content) -> Result<()> {
        ensure!(self.role > Role::Viewer, "you are a viewer here, and cannot change the team's items");
        for path in self.closed.iter().filter_map(|closed| WorkspacePath::root().join(&closed.path)) {
            let is_within = path.as_str() == "/" || content.scopes.iter().any(|scope| scope.is_within(&path));
            ensure!(!is_within, "you cannot change the team's items under {path}");
        }
        Ok(())
    }

    pub fn reviews(&self, kind: Kind) -> bool {
        self.review == Review::All || (self.review == Review::Rules && kind == Kind::Rule)
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SharedVersion {
    /// Given by the server.
    #[serde(default)]
    pub position: i64,
    pub item: Id,
    pub id: Id,
    /// In a push, the item's latest version on the server, or null for a new item.
    pub parent: Option<Id>,
    pub change: Change,
    /// The server adds the sender's address.
    pub author: String,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub at: Timestamp,
    /// It was made beside another edit, and only goes into the history.
    #[serde(default)]
    pub is_side: bool,
    #[serde(default)]
    pub by_agent: bool,
    /// Null once the item is purged.
    pub content: Option<Content>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SharedSuggestion {
    pub id: Id,
    pub state: State,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub at: Timestamp,
    /// Given by the server.
    #[serde(default)]
    pub sender: String,
    /// Null from 30 days after it is settled.
    pub proposal: Option<Proposal>,
}

/// Wait up to 25 seconds for the workspace, or the caller's standing in it, to differ from `stamp`.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Watch {
    #[serde(default)]
    pub stamp: String,
}
endpoint!(Watch: GET "/workspaces/{workspace}/watch" -> Stamped);

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Stamped {
    pub stamp: String,
}

/// Send up to 1,000 versions and suggestions. Sending one again is safe.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Push {
    /// As the feed gave it.
    pub generation: String,
    #[serde(default)]
    pub versions: Vec<SharedVersion>,
    #[serde(default)]
    pub suggestions: Vec<SharedSuggestion>,
}
endpoint!(Push: POST "/workspaces/{workspace}/changes" -> Receipts, MAX_BYTES: usize = PUSH_BYTES);

/// In the order of the push.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Receipts {
    pub versions: Vec<Receipt>,
    pub suggestions: Vec<Receipt>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    pub outcome: Outcome,
    pub position: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Stored,
    /// The item has a newer version: read the feed, merge, and send again.
    Stale,
    Forbidden,
    /// The content is missing, personal, or not a valid item.
    Invalid,
    /// An agent's change, which has to be a suggestion.
    Review,
    /// The item would supersede itself.
    Circle,
    /// The plan allows no more items. Keep it, and send it again later.
    Full,
}

/// An item that an agent was sent, or a note that it left.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Activity {
    pub id: Id,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub at: Timestamp,
    /// Given by the server.
    #[serde(default)]
    pub email: Option<String>,
    pub client: String,
    pub session: String,
    pub moment: String,
    pub item: Option<String>,
    pub form: Option<String>,
    pub path: Option<String>,
    pub note: Option<String>,
}

impl Listed for Activity {
    const PATH: &str = "/workspaces/{workspace}/activity";
}

/// Add to the activity trail. Sending an entry again is safe.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct PushActivity {
    pub entries: Vec<Activity>,
}
endpoint!(PushActivity: POST "/workspaces/{workspace}/activity" -> Done, MAX_BYTES: usize = PUSH_BYTES);

/// The content in its one spelling, by which access is decided.
pub fn checked(content: Content) -> Result<Content> {
    ensure!(!content.personal, "a personal item is never shared");
    let scopes = content.scopes.iter().map(|scope| Scope::parse(scope.as_str(), &WorkspacePath::root()));
    let supersedes = content.supersedes.as_ref().map(|id| Id::parse(id.as_str())).transpose()?;
    Content { scopes: scopes.collect::<Result<_>>()?, supersedes, ..content }.validated()
}
