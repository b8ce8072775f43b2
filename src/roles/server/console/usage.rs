//! How much the knowledge is used, by day and by item.

use askama::Template;
use axum::response::IntoResponse;

use super::Answer;
use super::frame::InOrg;
use crate::core::team::api::Workspace;
use crate::core::team::oversight::{DayUsage, ReadUsage, Usage};
use crate::roles::web::Shown;
use crate::roles::web::chart::Chart;

#[derive(Template)]
#[template(path = "usage.html", config = "src/askama.toml")]
struct Figures<'a> {
    at: &'a InOrg,
    workspaces: Vec<Workspace>,
    usage: Usage,
}

impl Figures<'_> {
    fn charts(&self) -> [Chart; 2] {
        let by_day =
            |value: fn(&DayUsage) -> i64| self.usage.days.iter().map(|day| (day.day, value(day))).collect();
        [
            Chart::new("Deliveries", "accent", by_day(|day| day.deliveries)),
            Chart::new("Denials", "alarm", by_day(|day| day.denials)),
        ]
    }
}

pub async fn page(at: InOrg) -> Answer {
    let usage = at.call.ask(&[&at.org.id], at.query::<ReadUsage>()?).await?;
    Ok(at
        .page("Usage", Figures { at: &at, workspaces: at.workspaces().await?, usage })
        .await?
        .into_response())
}
