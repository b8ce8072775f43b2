//! Paths as an agent on another machine writes them, whose disk cannot be looked at.

use anyhow::{Context, Result};
use unicode_normalization::UnicodeNormalization;

use crate::core::text::summary;

/// Where machines keep checkouts.
pub const MACHINE_FOLDERS: [&str; 12] =
    ["~", "home", "Users", "root", "workspace", "workspaces", "tmp", "mnt", "var", "opt", "usr", "srv"];

#[derive(Default)]
pub struct Far {
    /// The checkout's folder, if that is known.
    pub top: String,
    /// What that folder may be called, in lower case.
    pub names: Vec<String>,
    /// Those of `MACHINE_FOLDERS` that the workspace is not known to have itself.
    pub foreign: Vec<&'static str>,
}

/// With `/` between names, and before a drive or a home.
pub fn spelled(typed: &str) -> String {
    let path: String = typed.trim().trim_start_matches("file://").replace('\\', "/").nfc().collect();
    if path.starts_with("~/") || path.get(1..3) == Some(":/") { format!("/{path}") } else { path }
}

/// Where each folder with one of these names ends.
pub fn tops<'a>(path: &'a str, names: &'a [String]) -> impl Iterator<Item = usize> + 'a {
    let mut end = 0;
    path.split('/').skip(1).filter_map(move |name| {
        end += name.len() + 1;
        names.contains(&name.to_lowercase()).then_some(end)
    })
}

impl Far {
    /// A full path on that machine becomes one from the workspace's root. Any other stays.
    pub fn inside(&self, typed: &str) -> Result<String> {
        let path = spelled(typed);
        if let Some(rest) = path
            .strip_prefix(&self.top)
            .filter(|rest| !self.top.is_empty() && (rest.is_empty() || rest.starts_with('/')))
        {
            return Ok(format!("/{rest}"));
        }
        let first =
            path.strip_prefix('/').filter(|rest| rest.contains('/')).and_then(|rest| rest.split('/').next());
        if !first.is_some_and(|first| first.ends_with(':') || self.foreign.contains(&first)) {
            return Ok(if path.starts_with('/') { path } else { typed.to_owned() });
        }
        let top = tops(&path, &self.names).last();
        top.map(|top| format!("/{}", &path[top..])).with_context(|| {
            format!("{} looks like a path on your machine; give it from the top of the repository, without a `/` at its start", summary(typed, 200))
        })
    }
}
