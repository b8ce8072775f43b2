//! The operations by which people watch over an organisation: review, the trail, usage and its plan.
//! Doc comments here are the API's docs.

use jiff::Timestamp;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::api::Listed;
use super::feed::Activity;
use super::{Action, Done, endpoint};
use crate::core::knowledge::suggestion::Proposal;
use crate::core::knowledge::{Content, Id, Kind};

/// An open suggestion. A page has at most 20, oldest first.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Waiting {
    pub workspace_id: String,
    pub workspace: String,
    pub id: Id,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub at: Timestamp,
    pub sender: String,
    pub proposal: Proposal,
    /// What the item said when the suggestion was made.
    pub base: Option<Content>,
    /// What it says now, if it has changed since.
    pub latest: Option<Content>,
    /// The title of the item that the proposed content supersedes.
    pub supersedes: Option<String>,
}

impl Listed for Waiting {
    const PATH: &str = "/orgs/{org}/suggestions";
}

/// Accept or dismiss a suggestion. Edits made since are kept; where they clash, it is a `conflict`.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Decide {
    pub accepts: bool,
    /// Where edits clash, take the suggestion's side.
    #[serde(default)]
    pub force: bool,
}
endpoint!(Decide: PUT "/workspaces/{workspace}/suggestions/{suggestion}" -> Done);

/// Read the activity of all workspaces, newest first. A member or viewer gets only their own.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ReadTrail {
    /// A workspace's id.
    pub workspace: Option<String>,
    pub email: Option<String>,
    pub moment: Option<String>,
    pub client: Option<String>,
    /// An item's id, or the start of it.
    pub item: Option<String>,
    /// At or below this path.
    pub path: Option<String>,
    /// The first day, in UTC.
    pub since: Option<String>,
    /// The last day, in UTC.
    pub until: Option<String>,
    /// The last page's `next`.
    pub before: Option<String>,
    /// At most 1,000. The default is 100.
    pub limit: Option<u32>,
}
endpoint!(ReadTrail: GET "/orgs/{org}/activity" -> Trail);

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Trail {
    pub items: Vec<TrailEntry>,
    pub next: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TrailEntry {
    pub workspace: String,
    /// Null if the item is purged, or hidden from the caller.
    pub title: Option<String>,
    #[serde(flatten)]
    pub activity: Activity,
}

/// Read the deliveries and denials by day, and by item over the 90 days of the trail. For admins.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ReadUsage {
    /// A workspace's id.
    pub workspace: Option<String>,
    /// From 1 to 90. The default is 30.
    pub days: Option<u16>,
}
endpoint!(ReadUsage: GET "/orgs/{org}/usage" -> Usage);

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub days: Vec<DayUsage>,
    pub most_used: Vec<ItemUsage>,
    pub least_used: Vec<ItemUsage>,
    pub most_denying: Vec<ItemUsage>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct DayUsage {
    #[schemars(with = "String", extend("format" = "date"))]
    pub day: Date,
    pub deliveries: i64,
    pub denials: i64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ItemUsage {
    pub workspace_id: String,
    pub workspace: String,
    pub id: Id,
    pub kind: Kind,
    pub title: String,
    pub deliveries: i64,
    pub denials: i64,
}

/// Read the organisation's plan, and what it uses.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ReadPlan {}
endpoint!(ReadPlan: GET "/orgs/{org}/plan" -> Allowance);

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Allowance {
    /// Null if nothing is limited.
    pub plan: Option<Plan>,
    pub used: Used,
    /// The plans that the owner can choose.
    pub offered: Vec<Plan>,
}

/// A limit that is null is none.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub name: String,
    pub seats: Option<i64>,
    pub workspaces: Option<i64>,
    pub items: Option<i64>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Used {
    /// Members and open invitations.
    pub seats: i64,
    pub workspaces: i64,
    pub items: i64,
}

/// Move to a plan that is offered.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ChangePlan {
    pub plan: String,
}
endpoint!(ChangePlan: PUT "/orgs/{org}/plan" -> Done, GRANT: Option<Action> = Some(Action::ChangePlan));

pub const UNUSED_DAYS: i64 = 60;

/// List the items that no member's agent was sent in 60 days. There are none unless the trail reaches back that far.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ReadUnused {}
endpoint!(ReadUnused: GET "/workspaces/{workspace}/unused" -> Unused);

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Unused {
    /// At most 10,000.
    pub items: Vec<Id>,
}
