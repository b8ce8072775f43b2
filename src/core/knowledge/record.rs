//! One line of the JSON Lines format that `import` reads and `export` writes.

use anyhow::{Context, Result, anyhow, bail};
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Check, Content, Id, MAX_BODY_BYTES, Scope, WorkspacePath};

/// Room for the largest body with every character escaped.
pub const MAX_LINE_BYTES: usize = 8 * MAX_BODY_BYTES;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Record {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Id>,
    #[serde(flatten)]
    pub content: Content,
}

/// Reads one line as people and other tools write it: keys and keywords in any letter case, `null`
/// for a default, one value where a list is expected. Also returns the keys that it ignored.
pub fn parse(line: &str) -> Result<(Record, Vec<String>)> {
    match serde_json::from_str(line) {
        Ok(Value::Object(object)) => from_object(object),
        Ok(_) => bail!("not a JSON object; write one item a line, with no list around them"),
        Err(error) => {
            // The parser saw one line, so its own line number would mislead.
            let cause = error.to_string().replace(" at line 1 column ", " at column ");
            let hint = if error.is_eof() { "; each item must be whole on one line" } else { "" };
            bail!("not valid JSON: {cause}{hint}")
        }
    }
}

pub fn from_object(object: Map<String, Value>) -> Result<(Record, Vec<String>)> {
    let mut fields = Fields::new(object)?;
    let kind = fields.required("kind")?.parse().context("`kind`")?;
    let mut content = Content::new(kind, fields.required("title")?, fields.required("body")?);
    if let Some(paths) = fields.list("paths") {
        content.scopes = paths.iter().map(scope).collect::<Result<_>>().context("`paths`")?;
    }
    content.priority = fields.keyword("priority")?;
    content.enforcement = fields.keyword("enforcement")?;
    for checks in fields.list("checks").unwrap_or_default() {
        content.checks.extend(parse_checks(checks).context("`checks`")?);
    }
    content.description = fields.text("description")?;
    content.personal = match fields.take("personal") {
        None => false,
        Some(value) => value.as_bool().context("`personal` must be true or false")?,
    };
    content.supersedes = fields.id("supersedes")?;
    // Other tools use this key for things of their own.
    content.origin = fields.take("origin").and_then(|origin| serde_json::from_value(origin).ok());
    let record = Record { id: fields.id("id")?, content: content.validated()? };
    Ok((record, fields.0.into_iter().map(|(key, _)| key).collect()))
}

fn scope(value: &Value) -> Result<Scope> {
    Scope::parse(value.as_str().context("each path must be a string")?, &WorkspacePath::root())
}

pub fn parse_checks(value: Value) -> Result<Vec<Check>> {
    let Value::Object(object) = value else {
        bail!(r#"each check must be an object, such as {{"protect":true}}"#)
    };
    let check = |entry| Ok(serde_json::from_value(Value::Object(Map::from_iter([entry])))?);
    Fields::new(object)?.0.into_iter().map(check).collect()
}

/// The fields not yet taken, under lower-case keys.
struct Fields(Map<String, Value>);

impl Fields {
    fn new(object: Map<String, Value>) -> Result<Self> {
        let mut fields = Map::new();
        for (key, value) in object {
            if fields.insert(key.trim().to_lowercase(), value).is_some() {
                bail!("the key {key:?} is given twice, in different spellings");
            }
        }
        Ok(Self(fields))
    }

    fn take(&mut self, key: &str) -> Option<Value> {
        self.0.remove(key).filter(|value| !value.is_null())
    }

    fn text(&mut self, key: &str) -> Result<Option<String>> {
        match self.take(key) {
            None => Ok(None),
            Some(Value::String(text)) => Ok(Some(text)),
            Some(_) => bail!("`{key}` must be a string"),
        }
    }

    fn required(&mut self, key: &str) -> Result<String> {
        self.text(key)?.ok_or_else(|| anyhow!("`{key}` is missing"))
    }

    fn keyword<T: std::str::FromStr<Err = anyhow::Error>>(&mut self, key: &str) -> Result<Option<T>> {
        let word = self.text(key)?.filter(|word| !word.trim().is_empty());
        word.map(|word| word.parse()).transpose().with_context(|| format!("`{key}`"))
    }

    fn list(&mut self, key: &str) -> Option<Vec<Value>> {
        self.take(key).map(|value| match value {
            Value::Array(values) => values,
            single => vec![single],
        })
    }

    fn id(&mut self, key: &str) -> Result<Option<Id>> {
        let text = match self.take(key) {
            None => return Ok(None),
            Some(Value::String(text)) => text,
            Some(Value::Number(number)) => number.to_string(),
            Some(_) => bail!("`{key}` must be a string"),
        };
        let text = Some(text.trim()).filter(|text| !text.is_empty());
        text.map(Id::parse).transpose().with_context(|| format!("`{key}`"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loose_line_reads_like_a_clean_one() {
        let clean = r#"{"kind":"rule","title":"T","body":"b","paths":["/a"],"priority":"high","checks":[{"protect":true}]}"#;
        let loose = r#" {"Kind":"RULE","title":" T ","body":"b","paths":"a/","priority":"High ","id":null,"checks":{"Protect":true},"x":1} "#;
        let (record, ignored) = parse(loose).unwrap();
        assert_eq!(record, parse(clean).unwrap().0);
        assert_eq!(ignored, ["x"]);
    }

    #[test]
    fn a_bad_line_names_its_cause() {
        let with = |extra: &str| format!(r#"{{"kind":"rule","title":"T","body":"b",{extra}}}"#);
        for (line, cause) in [
            ("[1]".to_owned(), "not a JSON object"),
            ("{".to_owned(), "whole on one line"),
            (r#"{"kind":"note","title":"T","body":"b"}"#.to_owned(), "`kind`: \"note\" is not one of"),
            (r#"{"kind":"rule","body":"b"}"#.to_owned(), "`title` is missing"),
            (
                r#"{"kind":"memory","title":"T","body":"b","enforcement":"strict"}"#.to_owned(),
                "make it a rule",
            ),
            (with(r#""paths":[1]"#), "must be a string"),
            (with(r#""paths":["../x"]"#), "outside the workspace"),
            (with(r#""priority":"urgent""#), "high, medium, low"),
            (with(r#""checks":[{"forbid":"("}]"#), "unclosed group"),
            (with(r#""checks":[{"forbids":"x"}]"#), "unknown variant `forbids`"),
            (with(r#""id":"a b""#), "is not an id"),
            (with(r#""Title":"U""#), "given twice"),
        ] {
            let error = format!("{:#}", parse(&line).unwrap_err());
            assert!(error.contains(cause), "{line}: {error}");
        }
    }
}
