//! Asks the server's model for a member. The server writes the prompt, and keeps nothing of it.

use anyhow::Result;
use tokio::sync::Semaphore;

use super::{Call, Handle, log, valid};
use crate::core::assist::{Answered, Task};
use crate::core::team::Refusal;
use crate::features::assist::provider;

static TURNS: Semaphore = Semaphore::const_new(8);

impl Handle for Task {
    async fn handle(self, call: &Call) -> Result<Answered> {
        call.perform("team.begin_assist($1)", &[&call.id(0)]).await?;
        let none = || {
            Refusal::of(
                "not_found",
                "neither this machine nor the server has a model; choose one with `pathrule assist use`",
            )
        };
        let model = call.server.model.clone().ok_or_else(none)?;
        valid(self.ensure_small())?;
        let (url, turn) = (model.url.clone(), TURNS.acquire().await?);
        let answered = tokio::task::spawn_blocking(move || (provider::ask(&model, &self), turn).0).await?;
        answered.map_err(|error| {
            // The provider's words may quote the request, or the operator's account.
            let cause = error.to_string().replace(&url, "the server's model");
            let cause = cause.split(": ").next().unwrap_or_default();
            log::fault("the model failed", &anyhow::anyhow!("{cause}"));
            Refusal::of("model_failed", cause)
        })
    }
}
