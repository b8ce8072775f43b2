//! Who a page is for, and the menu that they get.

use std::ops::Deref;

use anyhow::Result;
use askama::Template;
use axum::extract::{FromRequest, Request};
use axum::response::{IntoResponse, Response};

use super::visit::Visit;
use super::{Sorry, address};
use crate::core::team::api::{Org, Workspace};
use crate::core::team::{Refusal, Role};
use crate::features::server::accounts::{self, Viewer};
use crate::features::server::review::{MANY, count_waiting};
use crate::roles::server::App;
use crate::roles::web::page::{Link, Page, Section};

/// Anyone else is sent to sign in, and then back.
pub struct SignedIn {
    visit: Visit,
    pub viewer: Viewer,
}

/// A member of the organisation that the path names first.
pub struct InOrg {
    who: SignedIn,
    pub org: Org,
}

impl Deref for SignedIn {
    type Target = Visit;

    fn deref(&self) -> &Visit {
        &self.visit
    }
}

impl Deref for InOrg {
    type Target = SignedIn;

    fn deref(&self) -> &SignedIn {
        &self.who
    }
}

impl FromRequest<App> for SignedIn {
    type Rejection = Response;

    async fn from_request(request: Request, app: &App) -> Result<Self, Response> {
        let visit = Visit::from_request(request, app).await.map_err(Sorry::into_response)?;
        let to_sign_in = visit.to_sign_in();
        Self::of(visit).await.map_err(|error| Sorry(error).into_response())?.ok_or(to_sign_in)
    }
}

impl FromRequest<App> for InOrg {
    type Rejection = Response;

    async fn from_request(request: Request, app: &App) -> Result<Self, Response> {
        let who = SignedIn::from_request(request, app).await?;
        let org = who.org(&who.call.ids[0]).map_err(|error| Sorry(error).into_response())?.clone();
        Ok(Self { who, org })
    }
}

impl SignedIn {
    pub async fn of(visit: Visit) -> Result<Option<Self>> {
        Ok(accounts::viewer(&visit.call).await?.map(|viewer| Self { visit, viewer }))
    }

    pub fn org(&self, id: &str) -> Result<&Org> {
        let unknown = || Refusal::of("not_found", "there is no such organisation, or you are not in it");
        self.viewer.orgs.iter().find(|org| org.id == id).ok_or_else(unknown)
    }

    /// With a single organisation, that stays in the menu.
    pub async fn page(&self, title: &str, body: impl Template) -> Result<Page> {
        self.framed(self.viewer.orgs.first().filter(|_| self.viewer.orgs.len() == 1), Page::new(title, body))
            .await
    }

    async fn framed(&self, org: Option<&Org>, mut page: Page) -> Result<Page> {
        let link = |address: String, label: &str| {
            let is_current =
                self.path() == address || self.path().starts_with(&format!("{address}/workspaces/"));
            Link { is_current, address, label: label.to_owned(), badge: None }
        };
        if let Some(org) = org {
            let (waiting, at) = (count_waiting(&self.call, &org.id).await?, |page, label| {
                link(format!("/orgs/{}{page}", org.id), label)
            });
            let badge = (waiting > 0)
                .then(|| if waiting < MANY { waiting.to_string() } else { format!("{}+", MANY - 1) });
            let mut links = vec![
                at("", "Workspaces"),
                Link { badge, ..at("/review", "Review") },
                at("/incidents", "Incidents"),
                at("/activity", "Activity"),
            ];
            links.extend((org.role >= Role::Admin).then(|| at("/usage", "Usage")));
            links.extend([at("/members", "Members"), at("/settings", "Plan and settings")]);
            page.menu.push(Section { title: org.name.clone(), links });
        }
        let own = [
            ("/account", "Account"),
            ("/account/devices", "Devices and clients"),
            ("/orgs", "Organisations"),
        ];
        page.menu.push(Section {
            title: self.viewer.email.clone(),
            links: own.map(|(address, label)| link(address.to_owned(), label)).into(),
        });
        page.exit = Some(("/logout", "Sign out"));
        Ok(page)
    }

    /// The addresses of the first and the next page of a listing, where they are others.
    pub fn pages(&self, next: Option<u32>) -> (Option<String>, Option<String>) {
        let at = |offset: u32| address(self.path(), &[("offset", &offset.to_string())]);
        ((self.offset() > 0).then(|| self.path().to_owned()), next.map(at))
    }

    pub fn offset(&self) -> u32 {
        self.field("offset").parse().unwrap_or(0)
    }
}

impl InOrg {
    pub async fn page(&self, title: &str, body: impl Template) -> Result<Page> {
        self.framed(Some(&self.org), Page::new(title, body)).await
    }

    pub fn is_admin(&self) -> bool {
        self.org.role >= Role::Admin
    }

    pub fn is_owner(&self) -> bool {
        self.org.role == Role::Owner
    }

    pub fn can_write(&self) -> bool {
        self.org.role >= Role::Member
    }

    pub async fn workspaces(&self) -> Result<Vec<Workspace>> {
        Ok(self
            .call
            .list::<Workspace>(&[])
            .await?
            .into_iter()
            .filter(|workspace| workspace.org_id == self.org.id)
            .collect())
    }
}
