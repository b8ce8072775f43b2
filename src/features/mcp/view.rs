//! Items and pages as the tools return them, under the names that their arguments have.

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::core::knowledge::{Content, Item, Status};

pub const MAX_PAGE: u32 = 100;
/// Clients cut a longer result.
pub const PART_CHARACTERS: usize = 20_000;

/// All but the body.
pub fn fields(content: &Content) -> Value {
    let mut fields = json!({ "kind": content.kind, "title": content.title, "node_paths": content.scopes });
    let mut rest = json!(Content { body: String::new(), ..content.clone() });
    for key in ["priority", "enforcement", "checks", "description", "personal", "supersedes"] {
        if let Some(value) = rest.get_mut(key) {
            fields[key] = value.take();
        }
    }
    if let Some(file) = content.origin.iter().flat_map(|origin| &origin.files).next() {
        fields["from"] = json!(file.path);
    }
    fields
}

pub fn heading(item: &Item) -> Value {
    let mut heading = joined(json!({ "id": item.id, "version_id": item.head.id }), fields(item.content()));
    match (item.status(), &item.superseded_by) {
        (Status::Deleted, _) => heading["status"] = json!(Status::Deleted),
        (_, Some(successor)) => heading["superseded_by"] = json!(successor),
        _ => {}
    }
    heading
}

/// A part of the body from `offset`, with where the next part starts if there is one.
pub fn body(body: &str, offset: usize) -> Value {
    let mut characters = body.chars().skip(offset);
    let mut part = json!({ "content": characters.by_ref().take(PART_CHARACTERS).collect::<String>() });
    if characters.next().is_some() {
        part["next_offset"] = json!(offset + PART_CHARACTERS);
    }
    part
}

pub fn joined(mut object: Value, more: Value) -> Value {
    if let (Value::Object(object), Value::Object(more)) = (&mut object, more) {
        object.extend(more);
    }
    object
}

pub fn page(items: Vec<Value>, next: Option<impl Serialize>) -> Result<String> {
    let mut page = json!({ "items": items });
    if let Some(next) = next {
        page["next_cursor"] = hex::encode(serde_json::to_vec(&next)?).into();
    }
    Ok(page.to_string())
}

pub fn cursor<T: DeserializeOwned + Default>(text: Option<&str>) -> Result<T> {
    let Some(text) = text.filter(|text| !text.is_empty()) else { return Ok(T::default()) };
    let cursor = hex::decode(text).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    cursor.context("`cursor` is not a `next_cursor` of this tool; leave it out to start from the first page")
}

pub fn page_size(limit: Option<u32>, default: u32) -> Result<usize> {
    let size = limit.unwrap_or(default);
    ensure!(
        (1..=MAX_PAGE).contains(&size),
        "`limit` must be from 1 to {MAX_PAGE}; `cursor` gives further pages"
    );
    Ok(size as usize)
}
