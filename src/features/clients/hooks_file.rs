//! Edits a JSON file of the shape `{"hooks": {EVENT: [{"hooks": [HANDLER]}]}}` in place. Everything
//! but our own handlers keeps its bytes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Value, json};

use crate::features::home::HOOK;
use crate::features::setup::{Edits, Source};

/// Well above the hook's own deadline, which is the one that should apply.
const TIMEOUT_SECONDS: u32 = 10;

/// Plain JSON, as the clients read it, and comments, which are the user's to keep.
const SYNTAX: ParseOptions = ParseOptions {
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

pub fn handler(command: &str) -> Value {
    json!({ "type": "command", "command": command, "timeout": TIMEOUT_SECONDS })
}

/// One hook of the file, and its position.
pub struct Handler {
    pub event: String,
    pub group: usize,
    pub index: usize,
    pub matcher: Value,
    pub value: Value,
}

impl Handler {
    pub fn is_ours(&self) -> bool {
        is_ours(&self.value)
    }
}

/// A handler is ours if the program that it runs is the hook, from whichever home.
fn is_ours(handler: &Value) -> bool {
    let program = handler["command"].as_str().and_then(|command| shlex::Shlex::new(command).next());
    program.is_some_and(|program| Path::new(&program).ends_with(HOOK))
}

pub struct HooksFile {
    pub path: PathBuf,
    source: Source,
    root: CstRootNode,
}

impl HooksFile {
    pub fn open(edits: &Edits, path: PathBuf) -> Result<Self> {
        let source = edits.read(&path)?;
        let root = CstRootNode::parse(&source.text, &SYNTAX)
            .map_err(|error| anyhow!("{} is not valid JSON: {error}", path.display()))?;
        Ok(Self { path, source, root })
    }

    pub fn value(&self) -> Value {
        self.root.to_serde_value().unwrap_or_default()
    }

    pub fn has_comments(&self) -> bool {
        CstRootNode::parse(&self.source.text, &ParseOptions { allow_comments: false, ..SYNTAX }).is_err()
    }

    pub fn has_byte_order_mark(&self) -> bool {
        self.source.has_byte_order_mark()
    }

    pub fn handlers(&self) -> Vec<Handler> {
        let (file, mut handlers) = (self.value(), Vec::new());
        for (event, groups) in file["hooks"].as_object().into_iter().flatten() {
            for (group, entry) in groups.as_array().into_iter().flatten().enumerate() {
                for (index, value) in entry["hooks"].as_array().into_iter().flatten().enumerate() {
                    handlers.push(Handler {
                        event: event.clone(),
                        group,
                        index,
                        matcher: entry["matcher"].clone(),
                        value: value.clone(),
                    });
                }
            }
        }
        handlers
    }

    /// Leaves exactly one `handler` of ours under each of `events`, or without one none anywhere.
    /// One that is there keeps its place, and a new one goes last, so the user's hooks do not move.
    pub fn set(&self, edits: &mut Edits, events: &[&str], handler: Option<Value>) -> Result<()> {
        let wrong = |what: &str| format!("{}: {what}", self.path.display());
        let original = self
            .source
            .original
            .as_deref()
            .and_then(|text| CstRootNode::parse(text.trim_start_matches('\u{feff}'), &SYNTAX).ok());
        let original = original.and_then(|root| root.to_serde_value()).unwrap_or_default();
        let mut missing: Vec<&str> = events.iter().copied().filter(|_| handler.is_some()).collect();

        let top = self.root.object_value();
        if let Some(property) = top.as_ref().and_then(|top| top.get("hooks"))
            && let Some(hooks) = property.object_value()
        {
            let had_events = !hooks.properties().is_empty();
            for event in hooks.properties() {
                let (Some(name), Some(groups)) = (event.decoded_name(), event.array_value()) else {
                    continue;
                };
                let mut keep = handler.as_ref().filter(|_| missing.contains(&name.as_str()));
                let (wanted, had_groups) = (keep.is_some(), !groups.elements().is_empty());
                keep_one(&groups, &mut keep);
                missing.retain(|event| !(wanted && keep.is_none() && *event == name));
                if had_groups && groups.elements().is_empty() && original["hooks"].get(&name).is_none() {
                    event.remove();
                }
            }
            if had_events && hooks.properties().is_empty() && original.get("hooks").is_none() {
                property.remove();
            }
        }
        for event in missing {
            let top: CstObject = self
                .root
                .object_value_or_create()
                .with_context(|| wrong("the top level is not an object"))?;
            let hooks =
                top.object_value_or_create("hooks").with_context(|| wrong("`hooks` is not an object"))?;
            let groups = hooks
                .array_value_or_create(event)
                .with_context(|| wrong(&format!("`hooks.{event}` is not a list")))?;
            groups.append(input(&json!({ "hooks": [handler] })));
        }

        let change = match &handler {
            Some(_) => format!("run the hook on {}", events.join(", ")),
            None => "remove Pathrule's hooks".to_owned(),
        };
        edits.write(&self.source, self.root.to_string(), &change);
        Ok(())
    }
}

/// Makes our first handler equal to `keep`, which it takes, and removes our others.
fn keep_one(groups: &CstArray, keep: &mut Option<&Value>) {
    for group in groups.elements().iter().filter_map(CstNode::as_object) {
        let Some(handlers) = group.array_value("hooks") else { continue };
        for handler in handlers.elements().iter().filter_map(CstNode::as_object) {
            let Some(value) = handler.to_serde_value().filter(is_ours) else { continue };
            match keep.take() {
                Some(wanted) if *wanted == value => {}
                Some(wanted) => drop(handler.replace_with(input(wanted))),
                None if handlers.elements().len() == 1 => group.clone().remove(),
                None => handler.remove(),
            }
        }
    }
}

fn input(value: &Value) -> CstInputValue {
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
