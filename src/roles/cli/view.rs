//! How an item looks, in JSON and in words, wherever a command shows one.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

pub use crate::core::knowledge::describe::{document, field, kind, paths, scopes};
use crate::core::knowledge::{Content, Id, Item, Status};

/// An item in JSON: its export record, its state, and what the command adds.
#[derive(Serialize)]
pub struct ItemView<'a, Extra = ()> {
    id: &'a Id,
    #[serde(flatten)]
    content: &'a Content,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    superseded_by: Option<&'a Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    restorable_until: Option<Timestamp>,
    version_id: &'a Id,
    author: &'a str,
    updated_at: Timestamp,
    #[serde(flatten)]
    extra: Extra,
}

pub fn item<Extra>(item: &Item, extra: Extra) -> ItemView<'_, Extra> {
    ItemView {
        id: &item.id,
        content: item.content(),
        status: item.status(),
        superseded_by: item.superseded_by.as_ref(),
        restorable_until: item.restorable_until(),
        version_id: &item.head.id,
        author: &item.head.author,
        updated_at: item.head.at,
        extra,
    }
}

/// What every listing prints with `--json`.
#[derive(Serialize)]
pub struct Listing<T> {
    pub items: Vec<T>,
}

/// Empty for an active item.
pub fn status(item: &Item) -> String {
    match (item.restorable_until(), &item.superseded_by) {
        (Some(until), _) => format!("deleted; restorable until {}", time(until)),
        (None, Some(successor)) => format!("superseded by {}", successor.short()),
        (None, None) => String::new(),
    }
}

pub fn time(time: Timestamp) -> String {
    static ZONE: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);
    ZONE.to_datetime(time).strftime("%Y-%m-%d %H:%M").to_string()
}
