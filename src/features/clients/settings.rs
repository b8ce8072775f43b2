//! A client's JSON settings as a syntax tree, so that an edit keeps all other bytes.

use std::path::Path;

use anyhow::{Result, anyhow};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::Value;

use crate::features::setup::Source;

/// Plain JSON, as the clients read it, and comments, which are the user's to keep.
pub const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_loose_object_property_names: false,
    allow_trailing_commas: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// opencode and VS Code take trailing commas as well.
const LENIENT_FOLDERS: [&str; 2] = ["opencode", "User"];

pub fn parse(path: &Path, source: &Source) -> Result<CstRootNode> {
    let allow_trailing_commas =
        path.parent().is_some_and(|folder| LENIENT_FOLDERS.iter().any(|name| folder.ends_with(name)));
    CstRootNode::parse(&source.text, &ParseOptions { allow_trailing_commas, ..SYNTAX })
        .map_err(|error| anyhow!("{} is not valid JSON: {error}", path.display()))
}

/// The settings before `setup` changed them, as far as that is known.
pub fn original(source: &Source) -> Value {
    let parse =
        |text: &str| CstRootNode::parse(text.trim_start_matches('\u{feff}'), &ParseOptions::default()).ok();
    source.original.as_deref().and_then(parse).and_then(|root| root.to_serde_value()).unwrap_or_default()
}

pub fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(values) => CstInputValue::Array(values.iter().map(input).collect()),
        Value::Object(object) => {
            CstInputValue::Object(object.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
