//! Edits a client's JSON file of hooks in place. Everything but our own handlers keeps its bytes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstNode, CstObject, CstRootNode};
use serde_json::{Value, json};

use super::settings::{self, SYNTAX, input};
use crate::features::home::HOOK;
use crate::features::setup::{Edits, Source};

/// Well above the hook's own deadline, which is the one that should apply.
pub const TIMEOUT_SECONDS: u32 = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// `{"hooks": {EVENT: [{"hooks": [HANDLER]}]}}`
    Grouped,
    /// `{"version": 1, "hooks": {EVENT: [HANDLER]}}`
    Flat { version: Option<u32> },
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

/// A handler is ours if it runs the hook, from whichever home, and does nothing else.
fn is_ours(handler: &Value) -> bool {
    let command = handler["command"].as_str().unwrap_or_default();
    let words = shlex::split(command.strip_suffix(" || true").unwrap_or(command)).unwrap_or_default();
    words.split_first().is_some_and(|(program, rest)| {
        Path::new(program).ends_with(HOOK)
            && rest.len() <= 2
            && rest.concat().chars().all(char::is_alphanumeric)
    })
}

pub struct HooksFile {
    pub path: PathBuf,
    source: Source,
    root: CstRootNode,
    layout: Layout,
}

impl HooksFile {
    pub fn open(edits: &Edits, path: PathBuf, layout: Layout) -> Result<Self> {
        let source = edits.read(&path)?;
        let root = settings::parse(&path, &source)?;
        Ok(Self { path, source, root, layout })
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

    /// Leaves exactly one handler of ours under each of `events`, or when uninstalling none anywhere.
    /// One that is there keeps its place, and a new one goes last, so the user's hooks do not move.
    pub fn set(&self, edits: &mut Edits, events: &[&str], handler: impl Fn(&str) -> Value) -> Result<()> {
        let wanted = if edits.installs() { events } else { &[] };
        let present = self.prune(|event| wanted.contains(&event).then(|| handler(event)));
        for event in wanted.iter().filter(|event| !present.iter().any(|name| name == *event)) {
            self.append(event, handler(event)).with_context(|| self.path.display().to_string())?;
        }
        let change = if edits.installs() {
            format!("run the hook on {}", events.join(", "))
        } else {
            "remove Pathrule's hooks".to_owned()
        };
        edits.write(&self.source, self.root.to_string(), &change);
        Ok(())
    }

    /// Removes our handlers, but for one under each event that `wanted` has one for, and returns
    /// those events. A container that this empties goes too, unless the file had it before `setup`.
    fn prune(&self, wanted: impl Fn(&str) -> Option<Value>) -> Vec<String> {
        let original = settings::original(&self.source);
        let property = self.root.object_value().and_then(|top| top.get("hooks"));
        let Some((hooks, property)) =
            property.as_ref().and_then(|property| property.object_value()).zip(property)
        else {
            return Vec::new();
        };

        let (mut present, had_events) = (Vec::new(), !hooks.properties().is_empty());
        for event in hooks.properties() {
            let (Some(name), Some(entries)) = (event.decoded_name(), event.array_value()) else { continue };
            let (mut keep, had_entries) = (wanted(&name), !entries.elements().is_empty());
            let is_wanted = keep.is_some();
            match self.layout {
                Layout::Flat { .. } => keep_one(&entries, &mut keep),
                Layout::Grouped => entries
                    .elements()
                    .iter()
                    .filter_map(CstNode::as_object)
                    .for_each(|group| keep_one_in_group(group, &mut keep)),
            }
            if is_wanted && keep.is_none() {
                present.push(name);
            } else if had_entries && entries.elements().is_empty() && original["hooks"].get(&name).is_none() {
                event.remove();
            }
        }
        if had_events && hooks.properties().is_empty() && original.get("hooks").is_none() {
            property.remove();
        }
        present
    }

    fn append(&self, event: &str, handler: Value) -> Result<()> {
        let top = self.root.object_value_or_create().context("the top level is not an object")?;
        if let Layout::Flat { version: Some(version) } = self.layout
            && top.get("version").is_none()
        {
            top.append("version", input(&version.into()));
        }
        let hooks = top.object_value_or_create("hooks").context("`hooks` is not an object")?;
        let entries =
            hooks.array_value_or_create(event).with_context(|| format!("`hooks.{event}` is not a list"))?;
        entries.append(input(&if self.layout == Layout::Grouped {
            json!({ "hooks": [handler] })
        } else {
            handler
        }));
        Ok(())
    }
}

fn keep_one_in_group(group: CstObject, keep: &mut Option<Value>) {
    let Some(handlers) = group.array_value("hooks").filter(|handlers| !handlers.elements().is_empty()) else {
        return;
    };
    // Behind a matcher, the hook would miss the other tools.
    let matcher = group.to_serde_value().unwrap_or_default()["matcher"].take();
    match matcher.as_str() {
        None | Some("" | "*") => keep_one(&handlers, keep),
        Some(_) => keep_one(&handlers, &mut None),
    }
    if handlers.elements().is_empty() {
        group.remove();
    }
}

/// Makes our first handler equal to `keep`, which it takes, and removes our others.
fn keep_one(handlers: &CstArray, keep: &mut Option<Value>) {
    for handler in handlers.elements().iter().filter_map(CstNode::as_object) {
        let Some(value) = handler.to_serde_value().filter(is_ours) else { continue };
        match keep.take() {
            Some(wanted) if wanted == value => {}
            Some(wanted) => drop(handler.replace_with(input(&wanted))),
            None => handler.remove(),
        }
    }
}
