//! One item as one Markdown file that reads back equal. A skill is a standard `SKILL.md`, whose
//! other fields are strings under `metadata`.

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Map, Value, json};

use super::record::{self, Record};
use super::{Content, Kind, front_matter};
use crate::core::text::summary;

/// Its value is the item's kind. It tells an exported file from an instruction file.
const MARK: &str = "pathrule";
const MAX_SKILL_DESCRIPTION_CHARACTERS: usize = 1024;
const MAX_SLUG_BYTES: usize = 40;

/// `name` is that of a skill's folder.
pub fn write(record: &Record, name: &str) -> Result<String> {
    let content = &record.content;
    let mut fields = Map::from_iter([(MARK.to_owned(), json!(content.kind))]);
    for (key, value) in serde_json::from_value::<Map<String, Value>>(json!(record))? {
        let value = match key.as_str() {
            "kind" | "body" | "description" => continue,
            // As lines of text, globs need no quotes.
            "paths" => content.scopes.iter().map(|scope| format!("{scope}\n")).collect::<String>().into(),
            "origin" | "personal" if content.kind == Kind::Skill => value.to_string().into(),
            _ => value,
        };
        fields.insert(key, value);
    }
    if content.kind == Kind::Skill {
        let shown = summary(&content.purpose(), MAX_SKILL_DESCRIPTION_CHARACTERS);
        if content.description.as_ref() != Some(&shown) {
            fields.insert("description".to_owned(), content.description.clone().unwrap_or_default().into());
        }
        fields = serde_json::from_value(json!({ "name": name, "description": shown, "metadata": fields }))?;
    }
    Ok(format!("---\n{}---\n\n{}\n", yaml_serde::to_string(&fields)?, content.body))
}

/// `None` for a file that is no exported item.
pub fn read(text: &str) -> Result<Option<Record>> {
    let has_other_endings = text.find(['\r', '\n']).is_some_and(|at| text[at..].starts_with('\r'));
    let text = if has_other_endings { &text.replace("\r\n", "\n").replace('\r', "\n") } else { text };
    let (front, body) = front_matter::split(text)?;
    if !front.source.lines().any(|line| line.trim_start().to_lowercase().starts_with(&format!("{MARK}:"))) {
        return Ok(None);
    }
    let mut fields: Map<String, Value> = yaml_serde::from_str(&format!("\n{}", front.source))
        .map_err(|error| anyhow!("its front matter is not valid YAML: {error}"))?;
    if let Some(Value::Object(mut own)) = fields.remove("metadata") {
        own.entry("description").or_insert(fields.remove("description").unwrap_or_default());
        fields = own;
    }
    let mut item = Map::new();
    for (key, value) in fields {
        let (key, value) = match (key.to_lowercase().as_str(), value) {
            (MARK, value) => ("kind".to_owned(), value),
            ("paths", Value::String(lines)) => {
                (key, lines.lines().filter(|line| !line.trim().is_empty()).collect())
            }
            ("origin" | "personal", Value::String(text)) => {
                let value = serde_json::from_str(&text).with_context(|| format!("`{key}`"))?;
                (key, value)
            }
            (_, value) => (key, value),
        };
        item.insert(key, value);
    }
    let body = body.strip_prefix('\n').unwrap_or(body);
    item.insert("body".to_owned(), body.strip_suffix('\n').unwrap_or(body).into());
    // A slip in a key would silently give that field its default.
    let (record, unknown) = record::from_object(item)?;
    ensure!(unknown.is_empty(), "its front matter has a key that is not known: {}", unknown.join(", "));
    Ok(Some(record))
}

/// A name for the item's file or folder, in the letters that the skill standard allows.
pub fn slug(content: &Content) -> String {
    let title = content.title.to_lowercase();
    let words: Vec<&str> =
        title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut slug = if words.is_empty() { content.kind.to_string() } else { words.join("-") };
    slug.truncate(MAX_SLUG_BYTES);
    slug.trim_end_matches('-').to_owned()
}
