//! The incidents that an organisation's apps have reported.

use askama::Template;

use super::Answer;
use super::frame::InOrg;
use crate::core::signals::{Incident, IncidentState, SetIncident};
use crate::core::team::api::List;
use crate::roles::web::Shown;

const PAGE: u32 = 50;

#[derive(Template)]
#[template(path = "incidents.html", config = "src/askama.toml")]
struct Incidents<'a> {
    at: &'a InOrg,
    incidents: Vec<Incident>,
    pages: (Option<String>, Option<String>),
}

/// Its tone, and what the state rests on.
fn standing(incident: &Incident) -> (&'static str, String) {
    let fix = incident.fixed_in.as_deref().unwrap_or_default();
    match incident.state {
        IncidentState::Open => ("alarm", String::new()),
        IncidentState::Recurred => ("alarm", format!("It has happened again since {fix}.")),
        IncidentState::Observing => ("caution", format!("Watching {fix}.")),
        IncidentState::Quiet => {
            ("", format!("{fix} has run without it, but has not shown that this code works."))
        }
        IncidentState::Verified => {
            ("accent", format!("Since {fix}, this code has worked {} times.", incident.successes.shown()))
        }
        IncidentState::Ignored => ("", "Agents are not told.".to_owned()),
    }
}

pub async fn page(at: InOrg) -> Answer {
    let act = async {
        let state = at.choice("state")?;
        let release = (state == IncidentState::Observing).then(|| at.field("release").to_owned());
        let ids = [at.field("workspace"), at.field("id")];
        at.call.ask(&ids, SetIncident { state, release, watch_seconds: None }).await.map(|_| at.done("saved"))
    };
    let show = async {
        let page = at.call.ask(&[&at.org.id], List::<Incident>::from(at.offset(), PAGE)).await?;
        at.page("Incidents", Incidents { at: &at, incidents: page.items, pages: at.pages(page.next) }).await
    };
    at.answer(act, show).await
}
