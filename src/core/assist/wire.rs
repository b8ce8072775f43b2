//! The two providers' formats: Anthropic's Messages, and OpenAI's Chat Completions, which local servers share.

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Answer, Task};
use crate::core::knowledge::keyword;

keyword!(Api { Anthropic = "anthropic", OpenAi = "openai" });

#[derive(Clone, Serialize, Deserialize)]
pub struct Model {
    pub api: Api,
    /// Of the endpoint itself.
    pub url: String,
    pub name: String,
    pub max_tokens: u32,
    pub timeout_seconds: u32,
}

impl Api {
    /// From the base address as the provider's own SDK takes it. People also paste more or less of it.
    pub fn endpoint(self, base: Option<&str>) -> String {
        let (own, path) = match self {
            Self::Anthropic => ("https://api.anthropic.com", "/messages"),
            Self::OpenAi => ("https://api.openai.com", "/chat/completions"),
        };
        let base = base.unwrap_or(own).trim().trim_end_matches('/').trim_end_matches(path);
        let is_whole = base.ends_with("/v1") || (self == Self::OpenAi && base.matches('/').count() > 2);
        format!("{base}{}{path}", if is_whole { "" } else { "/v1" })
    }

    pub fn key_variable(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_API_KEY",
            Self::OpenAi => "OPENAI_API_KEY",
        }
    }

    pub fn headers(self, key: Option<&str>) -> Vec<(&'static str, String)> {
        match self {
            Self::Anthropic => key
                .map(|key| ("x-api-key", key.to_owned()))
                .into_iter()
                .chain([("anthropic-version", "2023-06-01".to_owned())])
                .collect(),
            Self::OpenAi => key.map(|key| ("authorization", format!("Bearer {key}"))).into_iter().collect(),
        }
    }
}

impl Model {
    pub fn is_providers_own(&self) -> bool {
        self.url == self.api.endpoint(None)
    }

    pub fn request(&self, task: &Task) -> Value {
        let (system, user) = (task.instructions(), json!({ "role": "user", "content": task.input() }));
        // OpenAI's reasoning models refuse the older name, and some other servers do not know the newer.
        let limit = if self.is_providers_own() { "max_completion_tokens" } else { "max_tokens" };
        match self.api {
            Api::Anthropic => {
                json!({ "model": self.name, "max_tokens": self.max_tokens, "system": system, "messages": [user] })
            }
            Api::OpenAi => json!({
                "model": self.name,
                limit: self.max_tokens,
                "messages": [{ "role": "system", "content": system }, user],
                "response_format": { "type": "json_schema", "json_schema": { "name": "answer", "strict": true, "schema": task.answer_schema() } },
            }),
        }
    }

    /// A reply that was cut off or refused is no answer, even where it parses.
    pub fn read(&self, task: &Task, reply: &Value) -> Result<Answer> {
        let choice = &reply["choices"][0];
        let (stop, text) = match self.api {
            Api::Anthropic => {
                let blocks = reply["content"].as_array().map(|blocks| {
                    blocks.iter().filter_map(|block| block["text"].as_str()).collect::<String>()
                });
                (reply["stop_reason"].as_str(), blocks)
            }
            Api::OpenAi if choice["message"]["refusal"].as_str().is_some_and(|words| !words.is_empty()) => {
                (Some("refusal"), None)
            }
            Api::OpenAi => {
                (choice["finish_reason"].as_str(), choice["message"]["content"].as_str().map(str::to_owned))
            }
        };
        match stop {
            Some("max_tokens" | "length") => bail!(
                "the model's reply was cut off; it may need more than {} tokens, or a larger context",
                self.max_tokens
            ),
            Some("model_context_window_exceeded") => {
                bail!("the model's reply was cut off, since its context is full")
            }
            Some("refusal" | "content_filter") => bail!("the model refused"),
            _ => {
                task.answer(&text.with_context(|| format!("the reply is not in the format of {}", self.api))?)
            }
        }
    }
}

/// As the providers' own SDKs decide it, except that a spent budget is not tried again.
pub fn is_worth_repeating(status: u16, should_retry: Option<&str>, reply: &Value) -> bool {
    let error = &reply["error"];
    let is_spent = error["code"] == "insufficient_quota"
        || error["details"]["error_code"] == "enforced_spend_limit_reached";
    should_retry.map_or(!is_spent && matches!(status, 408 | 409 | 429 | 500..), |said| said == "true")
}

#[test]
fn an_address_is_understood_however_much_of_it_is_given() {
    for base in
        ["http://localhost:8080", "http://localhost:8080/v1/", " http://localhost:8080/v1/chat/completions"]
    {
        assert_eq!(Api::OpenAi.endpoint(Some(base)), "http://localhost:8080/v1/chat/completions");
    }
    assert_eq!(
        Api::OpenAi.endpoint(Some("https://a.example/v1beta/openai")),
        "https://a.example/v1beta/openai/chat/completions"
    );
    assert_eq!(
        Api::Anthropic.endpoint(Some("https://a.example/anthropic")),
        "https://a.example/anthropic/v1/messages"
    );
}
