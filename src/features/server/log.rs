//! The server's log, and what of a failure may leave the server.

use std::io::Write;

use serde_json::{Value, json};

use crate::core::team::Refusal;

/// One line of JSON on stderr.
pub fn log(level: &str, message: &str, mut fields: Value) {
    (fields["time"], fields["level"], fields["message"]) =
        (json!(jiff::Timestamp::now()), level.into(), message.into());
    let _ = std::io::stderr().write_all(format!("{fields}\n").as_bytes());
}

pub fn fault(message: &str, error: &anyhow::Error) {
    log("error", message, json!({ "cause": format!("{error:#}") }));
}

/// The cause of a fault is logged, and never sent.
pub fn public(error: anyhow::Error) -> Refusal {
    if !error.is::<Refusal>() || Refusal::is(&error, "unavailable") && error.chain().count() > 1 {
        fault("a request failed", &error);
    }
    let message = "the server failed; its log says why".to_owned();
    error.downcast().unwrap_or(Refusal { code: "internal".to_owned(), message })
}
