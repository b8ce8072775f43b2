//! A tool's schema and its parser, both from one type. Every tool also takes `cwd`.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use rmcp::model::JsonObject;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::core::text::summary;

/// Arguments whose values are words of ours, which models also write in capitals.
const KEYWORDS: [&str; 4] = ["kind", "priority", "enforcement", "action"];

/// The description and the schema.
pub fn schema<T: JsonSchema>(cwd: &str) -> (String, JsonObject) {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let schema =
        settings.with_transform(RecursiveTransform(plain)).into_generator().into_root_schema_for::<T>();
    let mut schema = schema.as_object().cloned().unwrap_or_default();
    schema.entry("properties").or_insert(json!({}))["cwd"] = json!({ "type": "string", "description": cwd });
    let description = schema.shift_remove("description");
    (description.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned(), schema)
}

/// Some providers refuse a list of types or an unknown format, and every character costs.
fn plain(schema: &mut Schema) {
    for unneeded in ["title", "format", "default"] {
        schema.remove(unneeded);
    }
    if let Some(Value::Array(types)) = schema.get("type") {
        schema.insert("type".to_owned(), types[0].clone());
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = summary(text, usize::MAX);
    }
}

pub fn parse<T: DeserializeOwned>(mut arguments: JsonObject) -> Result<(Option<PathBuf>, T)> {
    arguments.retain(|_, value| !value.is_null());
    let cwd = match arguments.remove("cwd") {
        None => None,
        Some(Value::String(cwd)) => (!cwd.trim().is_empty()).then(|| cwd.into()),
        Some(_) => bail!("`cwd` must be a string"),
    };
    for key in KEYWORDS {
        if let Some(Value::String(word)) = arguments.get_mut(key) {
            *word = word.trim().to_lowercase();
        }
    }
    let parsed = serde_path_to_error::deserialize(Value::Object(arguments));
    let parsed = parsed.map_err(|error| {
        anyhow!("the arguments do not fit the tool's schema: {}", summary(&error.to_string(), 500))
    });
    Ok((cwd, parsed?))
}
