//! The trail: what agents were told, and what they were stopped from doing.

use askama::Template;
use axum::response::IntoResponse;

use super::frame::InOrg;
use super::{Answer, address, with_problem};
use crate::core::team::Refusal;
use crate::core::team::api::Workspace;
use crate::core::team::oversight::{ReadTrail, Trail};
use crate::roles::web::Shown;
use crate::store::activity::Moment;

const PAGE: u32 = 50;
const FILTERS: [&str; 8] = ["workspace", "moment", "email", "client", "path", "item", "since", "until"];

#[derive(Template)]
#[template(path = "activity.html", config = "src/askama.toml")]
struct Activity<'a> {
    at: &'a InOrg,
    workspaces: Vec<Workspace>,
    trail: Trail,
}

/// Its name, and its tone. A newer client may send a moment that this release does not know.
fn event(moment: &str) -> (&str, &'static str) {
    match moment.parse() {
        Ok(Moment::Start) => ("Told at start", ""),
        Ok(Moment::Prompt) => ("Told on prompt", ""),
        Ok(Moment::Read) => ("Told on read", ""),
        Ok(Moment::Write) => ("Told on write", ""),
        Ok(Moment::Asked) => ("Asked", ""),
        Ok(Moment::Held) => ("Held to read", "caution"),
        Ok(Moment::Warned) => ("Warned", "caution"),
        Ok(Moment::Reminded) => ("Reminded", "caution"),
        Ok(Moment::Denied) => ("Denied", "alarm"),
        Ok(Moment::Logged) => ("Left a note", "accent"),
        Err(_) => (moment, ""),
    }
}

impl Activity<'_> {
    fn is_filtered(&self) -> bool {
        FILTERS.iter().any(|name| !self.at.field(name).is_empty())
    }

    /// This page with the same filters, but for one field.
    fn with(&self, ending: &str, name: &str, value: &str) -> String {
        let others = FILTERS.into_iter().filter(|own| *own != name).map(|own| (own, self.at.field(own)));
        address(&format!("{}{ending}", self.at.path()), &others.chain([(name, value)]).collect::<Vec<_>>())
    }

    fn pages(&self) -> (Option<String>, Option<String>) {
        let from = |before: &str| self.with("", "before", before);
        (self.at.has("before").then(|| from("")), self.trail.next.as_deref().map(from))
    }
}

pub async fn page(at: InOrg) -> Answer {
    let filter = ReadTrail { limit: Some(PAGE), ..at.query()? };
    let (trail, problem) = match at.call.ask(&[&at.org.id], filter).await {
        Err(error) if Refusal::is(&error, "invalid") => {
            (Trail { items: Vec::new(), next: None }, Some(error))
        }
        trail => (trail?, None),
    };
    let page = at.page("Activity", Activity { at: &at, workspaces: at.workspaces().await?, trail }).await?;
    Ok(match problem {
        Some(error) => with_problem(page, error),
        None => page.into_response(),
    })
}
