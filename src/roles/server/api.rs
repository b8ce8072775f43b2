//! The one list of the API's operations.

use anyhow::Result;
use axum::extract::Request;
use axum::http::Method;
use axum::routing::{MethodFilter, on};
use axum::{Json, Router};

use super::App;
use super::openapi::Description;
use super::request::{self, Failure, invalid};
use crate::core::assist::Task;
use crate::core::signals::*;
use crate::core::team::account::*;
use crate::core::team::api::*;
use crate::core::team::feed::*;
use crate::core::team::oversight::*;
use crate::core::team::{API, Endpoint};
use crate::features::server::{Call, Handle};

#[derive(Default)]
pub(super) struct Routes {
    pub router: Router<App>,
    pub description: Description,
}

pub(super) fn routes() -> Routes {
    Routes::default()
        .add::<WhoAmI>()
        .add::<SignOut>()
        .add::<Reauthenticate>()
        .add::<ChangePassword>()
        .add::<DeleteAccount>()
        .add::<List<Session>>()
        .add::<RevokeSession>()
        .add::<List<Org>>()
        .add::<CreateOrg>()
        .add::<RenameOrg>()
        .add::<DeleteOrg>()
        .add::<Transfer>()
        .add::<ReadPlan>()
        .add::<ChangePlan>()
        .add::<List<Member>>()
        .add::<Invite>()
        .add::<SetRole>()
        .add::<RemoveMember>()
        .add::<List<Workspace>>()
        .add::<CreateWorkspace>()
        .add::<SetReview>()
        .add::<DeleteWorkspace>()
        .add::<List<Override>>()
        .add::<Override>()
        .add::<List<CiToken>>()
        .add::<CreateCiToken>()
        .add::<RevokeCiToken>()
        .add::<ReadFeed>()
        .add::<Watch>()
        .add::<Push>()
        .add::<List<Activity>>()
        .add::<PushActivity>()
        .add::<List<Waiting>>()
        .add::<Decide>()
        .add::<ReadTrail>()
        .add::<ReadUsage>()
        .add::<ReadUnused>()
        .add::<Task>()
        .add::<ReadSignals>()
        .add::<EnableSignals>()
        .add::<DisableSignals>()
        .add::<RevokeIngestKey>()
        .add::<List<Incident>>()
        .add::<SetIncident>()
}

impl Routes {
    fn add<E: Handle>(mut self) -> Self {
        self.description.add::<E>();
        let method = E::METHOD.parse::<Method>().ok().and_then(|method| MethodFilter::try_from(method).ok());
        let method = method.expect("an endpoint's method is one of HTTP's");
        Self { router: self.router.route(&format!("{API}{}", E::PATH), on(method, answer::<E>)), ..self }
    }
}

async fn answer<E: Handle>(call: Call, request: Request) -> Result<Json<E::Reply>, Failure> {
    // A stranger gets no word on the input, and cannot make the server read a large body.
    if E::has_body()
        || request.uri().query().is_some_and(|query| serde_urlencoded::from_str::<E>(query).is_err())
    {
        call.authenticate().await?;
    }
    Ok(Json(input::<E>(request).await?.handle(&call).await?))
}

async fn input<E: Endpoint>(request: Request) -> Result<E> {
    if !E::has_body() {
        return serde_urlencoded::from_str(request.uri().query().unwrap_or_default()).map_err(invalid);
    }
    serde_json::from_slice(&request::bytes(request.into_body(), E::MAX_BYTES).await?).map_err(invalid)
}
