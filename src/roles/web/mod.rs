//! What all pages share: the stylesheet, the components, and the headers that keep them safe.
//!
//! Invariants: a page loads nothing from another site, and has no inline script or style.

pub mod chart;
pub mod page;

use std::sync::LazyLock;

use axum::Router;
use axum::http::{HeaderMap, HeaderName, HeaderValue, header};
use axum::routing::get;
use jiff::Timestamp;

use crate::core::knowledge::Id;

const STYLE: &str = concat!(
    include_str!("style/base.css"),
    include_str!("style/forms.css"),
    include_str!("style/components.css"),
    include_str!("style/tables.css"),
    include_str!("style/phone.css")
);
const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

/// The address changes with the text, so a browser can keep it for good.
pub fn style_address() -> &'static str {
    static ADDRESS: LazyLock<String> = LazyLock::new(|| format!("/style.css?{}", Id::of(&STYLE).short()));
    &ADDRESS
}

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let file = |kind, text: &'static str| {
        get(move || async move {
            ([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=31536000")], text)
        })
    };
    Router::new()
        .route("/style.css", file("text/css", STYLE))
        .route("/icon.svg", file("image/svg+xml", include_str!("icon.svg")))
}

/// For a page whose form ends at another site. Browsers hold the redirect after a form to the policy too.
pub fn policy_for_leaving() -> [(HeaderName, String); 1] {
    [(header::CONTENT_SECURITY_POLICY, POLICY.replace(" form-action 'self';", ""))]
}

/// Those that the response has already are kept.
pub fn add_safe_headers(headers: &mut HeaderMap, is_https: bool) {
    let always = [
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (HeaderName::from_static("x-robots-tag"), "noindex, nofollow"),
    ];
    for (name, value) in
        always.into_iter().chain(is_https.then_some((header::STRICT_TRANSPORT_SECURITY, "max-age=31536000")))
    {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
}

/// A form sends every value back as text.
pub fn reads_alike(a: impl ToString, b: impl ToString) -> bool {
    let [a, b] = [a.to_string(), b.to_string()];
    a == b
}

/// A value as a page shows it.
pub trait Shown {
    fn shown(&self) -> String;
}

impl Shown for Timestamp {
    fn shown(&self) -> String {
        self.strftime("%Y-%m-%d %H:%M").to_string()
    }
}

impl Shown for i64 {
    fn shown(&self) -> String {
        indicatif::HumanCount(self.unsigned_abs()).to_string()
    }
}
