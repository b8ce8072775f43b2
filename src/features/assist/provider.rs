//! Calls a model provider, and tries again where the provider says that is worth it.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;
use url::Url;

use crate::core::assist::wire::{self, Model};
use crate::core::assist::{Answered, Task};
use crate::core::knowledge::secrets;
use crate::core::text::summary;
use crate::features::network;
use crate::platform;

pub const KEY_VARIABLE: &str = "PATHRULE_MODEL_KEY";
const RETRIES: u32 = 2;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const MAX_REPLY_BYTES: u64 = 4 << 20;

fn is_near(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| url.host_str().is_some_and(platform::is_loopback))
}

/// A provider's usual variable is sent only to that provider, and no key in the clear to another machine.
fn key(model: &Model) -> Result<Option<String>> {
    let read = |name| std::env::var(name).ok().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
    let key =
        read(KEY_VARIABLE).or_else(|| read(model.api.key_variable()).filter(|_| model.is_providers_own()));
    ensure!(
        key.is_some() || !model.is_providers_own(),
        "set {} or {KEY_VARIABLE} to your key",
        model.api.key_variable()
    );
    ensure!(
        key.is_none() || model.url.starts_with("https:") || is_near(&model.url),
        "a key goes to another machine only over https"
    );
    Ok(key)
}

pub fn ensure_usable(model: &Model) -> Result<()> {
    let is_plain = |url: Url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && url.password().is_none()
            && url.query().is_none()
    };
    ensure!(
        Url::parse(&model.url).is_ok_and(is_plain),
        "a provider's address looks like http://localhost:8080/v1, and has no key in it"
    );
    ensure!(!model.name.trim().is_empty(), "the model's name is empty");
    Ok(())
}

/// In seconds, in milliseconds, or as a date.
fn asked_wait(header: impl Fn(&str) -> Option<String>) -> Option<Duration> {
    let seconds = |text: Option<String>, scale: f64| {
        Duration::try_from_secs_f64(text?.trim().parse::<f64>().ok()? / scale).ok()
    };
    let until = || {
        jiff::fmt::rfc2822::parse(&header("retry-after")?)
            .ok()?
            .timestamp()
            .duration_since(jiff::Timestamp::now())
            .try_into()
            .ok()
    };
    seconds(header("retry-after-ms"), 1e3).or_else(|| seconds(header("retry-after"), 1.0)).or_else(until)
}

/// A request that timed out is not repeated, since the provider may still be charging for it.
pub fn ask(model: &Model, task: &Task) -> Result<Answered> {
    task.ensure_small()?;
    let (key, body, url) = (key(model)?, model.request(task).to_string(), &model.url);
    let settings = network::settings()
        .max_redirects(0)
        .timeout_per_read(None)
        .timeout_global(Some(Duration::from_secs(model.timeout_seconds.into())));
    let client = if is_near(url) { settings.proxy(None) } else { settings }.build().new_agent();
    let send = || {
        let request = model
            .api
            .headers(key.as_deref())
            .into_iter()
            .fold(client.post(url), |request, (name, value)| request.header(name, value));
        let (head, mut reply) = request.content_type("application/json").send(&body)?.into_parts();
        reply.with_config().limit(MAX_REPLY_BYTES).read_to_vec().map(|bytes| (head, bytes))
    };
    let mut retries = 0..RETRIES;
    loop {
        let (problem, wait) = match send() {
            Err(ureq::Error::Timeout(_)) => {
                bail!("{url} did not answer within {} seconds", model.timeout_seconds)
            }
            Err(error) => (anyhow!(error).context(format!("no reply came from {url}")), None),
            Ok((head, bytes)) if head.status.is_success() => {
                let reply = serde_json::from_slice(&bytes)
                    .ok()
                    .with_context(|| format!("the reply of {url} is not JSON"))?;
                return Ok(Answered { model: model.name.clone(), answer: model.read(task, &reply)? });
            }
            Ok((head, bytes)) => {
                let header = |name: &str| {
                    head.headers.get(name).and_then(|value| value.to_str().ok()).map(str::to_owned)
                };
                let (reply, status): (Value, _) =
                    (serde_json::from_slice(&bytes).unwrap_or_default(), head.status.as_u16());
                let words = reply["error"]["message"]
                    .as_str()
                    .or(reply["error"].as_str())
                    .unwrap_or("no reason given");
                // A provider may quote the key that it turns down.
                let mut words = key.iter().fold(words.to_owned(), |words, key| words.replace(key, "…"));
                secrets::redact(&mut words);
                let problem = anyhow!("{url} answered {status}: {}", summary(&words, 300));
                ensure!(
                    wire::is_worth_repeating(status, header("x-should-retry").as_deref(), &reply),
                    problem
                );
                (problem, asked_wait(header))
            }
        };
        let Some(retry) = retries.next() else { return Err(problem) };
        let wait = wait.unwrap_or(FIRST_WAIT * (1 << retry));
        ensure!(wait <= LONGEST_WAIT, "{problem}; try again in {} seconds", wait.as_secs());
        std::thread::sleep(wait);
    }
}
