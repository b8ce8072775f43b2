//! How an item looks, in JSON and in words, wherever a command shows one.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::core::knowledge::{Content, Id, Item, Priority, Scope, Status};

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

/// `rule`, or with what sets it apart: `rule (strict, high)`.
pub fn kind(content: &Content) -> String {
    let priority = content.priority.filter(|priority| *priority != Priority::Medium).map(Priority::as_str);
    let traits = [content.is_strict().then_some("strict"), priority, content.personal.then_some("personal")];
    match traits.into_iter().flatten().collect::<Vec<_>>().join(", ") {
        traits if traits.is_empty() => content.kind.to_string(),
        traits => format!("{} ({traits})", content.kind),
    }
}

pub fn scopes(content: &Content) -> String {
    paths(&content.scopes)
}

pub fn paths(scopes: &[Scope]) -> String {
    match scopes.iter().map(Scope::as_str).collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => "(no path)".to_owned(),
        scopes => scopes,
    }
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

/// Every field as a line, then the body: what `show` prints and `history` compares.
pub fn document(content: &Content) -> String {
    let mut fields = vec![
        ("title", content.title.clone()),
        ("kind", content.kind.to_string()),
        ("paths", scopes(content)),
    ];
    fields.extend(content.priority.map(|priority| ("priority", priority.to_string())));
    fields.extend(content.enforcement.map(|enforcement| ("enforcement", enforcement.to_string())));
    fields.extend(content.checks.iter().map(|check| ("check", check.to_string())));
    fields.extend(content.description.clone().map(|description| ("description", description)));
    fields.extend(content.personal.then(|| ("personal", "yes".to_owned())));
    fields.extend(content.supersedes.as_ref().map(|id| ("supersedes", id.to_string())));
    let files = content.origin.iter().flat_map(|origin| &origin.files).map(|file| file.path.as_str());
    let files = Vec::from_iter(std::collections::BTreeSet::from_iter(files)).join(", ");
    fields.extend((!files.is_empty()).then_some(("from", files)));
    let head: String = fields.into_iter().map(|(name, value)| field(name, &value) + "\n").collect();
    format!("{head}\n{}\n", content.body.trim_end())
}

pub fn field(name: &str, value: &str) -> String {
    format!("{:<13}{value}", format!("{name}:"))
}
