//! The frame of a page: a menu at its side, or a card by itself.

use askama::Template;
use axum::response::{Html, IntoResponse, Response};

#[derive(Default, Template)]
#[template(path = "page.html", config = "src/askama.toml")]
pub struct Page {
    title: String,
    /// Rendered by a template, so it is escaped already.
    body: String,
    pub menu: Vec<Section>,
    /// The address that the menu's last button posts to, and its words.
    pub exit: Option<(&'static str, &'static str)>,
    pub notice: Option<&'static str>,
    pub problem: Option<String>,
}

pub struct Section {
    pub title: String,
    pub links: Vec<Link>,
}

pub struct Link {
    pub address: String,
    pub label: String,
    pub badge: Option<String>,
    pub is_current: bool,
}

impl Page {
    pub fn new(title: impl Into<String>, body: impl Template) -> Self {
        Self { title: title.into(), body: body.to_string(), ..Self::default() }
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        Html(self.to_string()).into_response()
    }
}

/// Messages are written in lower case, to follow `error:`. One that starts with an address keeps its spelling.
fn sentence(message: &str) -> String {
    let is_word =
        message.split(' ').next().is_some_and(|word| word.bytes().all(|byte| byte.is_ascii_lowercase()));
    let (first, rest) = message.split_at(usize::from(is_word).min(message.len()));
    format!("{}{rest}.", first.to_uppercase())
}
