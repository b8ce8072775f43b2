//! The fields between `---` lines at the top of a Markdown file.
//!
//! Much of it is not valid YAML, and clients read it a line at a time. So each field is tried as
//! YAML alone, and is plain text if that fails.

use anyhow::{Result, bail};
use yaml_serde::Value;

/// Any other word in capitals, such as `IMPORTANT:`, starts prose. The first few decide the scope.
const KNOWN: [&str; 9] =
    ["globs", "paths", "applyto", "alwaysapply", "trigger", "description", "name", "title", "pathrule"];
const SCOPE_KEYS: usize = 4;
/// The YAML parser takes quadratic time in the depth.
const MAX_BRACKETS: usize = 300;

#[derive(Default)]
pub struct FrontMatter<'a> {
    /// Without the `---` lines.
    pub source: &'a str,
    /// Each key in lower case without `-` or `_`, and all that follows its colon.
    fields: Vec<(String, String)>,
}

/// The front matter, which may be empty, and the text after it.
pub fn split(text: &str) -> Result<(FrontMatter<'_>, &str)> {
    let is_fence = |line: &str| line.trim().len() >= 3 && line.trim().bytes().all(|byte| byte == b'-');
    // A licence may stand above it.
    let below_comment =
        text.trim_start().strip_prefix("<!--").and_then(|rest| rest.split_once("-->")).map(|(_, rest)| rest);
    let opened =
        below_comment.unwrap_or(text).trim_start().split_once('\n').filter(|(first, _)| is_fence(first));
    let Some((_, rest)) = opened else { return Ok((FrontMatter::default(), text)) };
    let first = rest.lines().find(|line| !line.trim().is_empty() && !line.trim().starts_with('#'));
    // Otherwise the dashes are a horizontal rule.
    let is_field = |line: &str| {
        key(line).is_some_and(|(name, _)| {
            !line.trim_start().starts_with(char::is_uppercase) || KNOWN.contains(&&*name)
        })
    };
    if !first.is_some_and(|line| is_field(line) || rest.lines().next().is_some_and(is_fence)) {
        return Ok((FrontMatter::default(), text));
    }
    let indent = |line: &str| line.len() - line.trim_start().len();
    let (margin, mut fields, mut length) = (first.map_or(0, indent), Vec::<(String, String)>::new(), 0);
    for line in rest.split_inclusive('\n') {
        if is_fence(line) && indent(line) <= margin {
            return Ok((FrontMatter { source: &rest[..length], fields }, &rest[length + line.len()..]));
        }
        length += line.len();
        // A slip of one space must not hide a field that decides the scope.
        let is_slip = |name: &str| indent(line) == margin + 1 && KNOWN[..SCOPE_KEYS].contains(&name);
        match (key(line).filter(|(name, _)| indent(line) <= margin || is_slip(name)), fields.last_mut()) {
            (Some((name, value)), _) => fields.push((name, value.to_owned())),
            (None, Some((_, value))) if !line.starts_with('#') => *value += line,
            _ => {}
        }
    }
    bail!("its front matter is not closed; add a line of `---` after the last field")
}

fn key(line: &str) -> Option<(String, &str)> {
    let (name, value) = line.split_once(':')?;
    let name = name.trim().trim_matches(['"', '\'']);
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    is_name.then(|| (name.to_lowercase().replace(['-', '_'], ""), value))
}

impl FrontMatter<'_> {
    pub fn has(&self, key: &str) -> bool {
        self.fields.iter().any(|(name, _)| name == key)
    }

    /// `None` if it is missing or empty.
    pub fn text(&self, key: &str) -> Option<String> {
        let raw = self.raw(key)?;
        let text = yaml(raw).as_ref().and_then(scalar).unwrap_or_else(|| unquoted(raw).to_owned());
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.text(key).is_some_and(|text| ["true", "yes", "on"].contains(&text.to_lowercase().as_str()))
    }

    /// The members of a list, whether that is written with dashes, brackets or only commas.
    pub fn list(&self, key: &str) -> Vec<String> {
        let Some(raw) = self.raw(key) else { return Vec::new() };
        let parsed = yaml(raw).and_then(|value| match value {
            Value::Sequence(values) => values.iter().map(scalar).collect(),
            value => scalar(&value).map(|text| vec![text]),
        });
        let entries = parsed.unwrap_or_else(|| {
            let lines = raw.lines().map(|line| line.split(" #").next().unwrap_or(line).trim());
            let lines: Vec<&str> = lines.map(|line| line.strip_prefix("- ").unwrap_or(line)).collect();
            let text = lines.join("\n").trim().to_owned();
            vec![text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(&text).to_owned()]
        });
        entries.iter().flat_map(|entry| members(entry)).collect()
    }

    fn raw(&self, key: &str) -> Option<&str> {
        self.fields.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }
}

/// Whether the text starts with what was meant as front matter, but is not between two lines of `---`.
pub fn has_stray_field(text: &str) -> bool {
    text.lines().take(8).filter_map(key).any(|(name, _)| KNOWN[..SCOPE_KEYS].contains(&&*name))
}

fn yaml(raw: &str) -> Option<Value> {
    if raw.matches(['[', '{']).count() > MAX_BRACKETS {
        return None;
    }
    yaml_serde::from_str::<Value>(&format!("field: {raw}")).ok()?.get("field").cloned()
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some(String::new()),
        Value::Bool(value) => Some(value.to_string()),
        Value::Number(number) => Some(number.to_string()),
        Value::String(text) => Some(text.clone()),
        _ => None,
    }
}

fn unquoted(text: &str) -> &str {
    let text = text.trim();
    ['"', '\''].iter().find_map(|quote| text.strip_prefix(*quote)?.strip_suffix(*quote)).unwrap_or(text)
}

/// A comma within braces or brackets separates nothing.
fn members(text: &str) -> Vec<String> {
    let mut depth = 0usize;
    let separates = |character| {
        depth = (depth + usize::from("{[(".contains(character)))
            .saturating_sub(usize::from("}])".contains(character)));
        character == '\n' || (depth == 0 && matches!(character, ',' | ';'))
    };
    let members =
        text.split(separates).map(|member| member.trim().trim_matches(['"', '\'', '`', '“', '”']).trim());
    members.filter(|member| !member.is_empty()).map(str::to_owned).collect()
}
