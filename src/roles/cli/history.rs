//! `pathrule KIND history`.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::output::{BOLD, ID, PLAIN};
use super::{Context, view};
use crate::core::knowledge::{Change, Content, Id, Kind};

#[derive(clap::Args)]
pub struct Args {
    /// An id, or the start of one
    id: String,
}

#[derive(Serialize)]
struct VersionView<'a> {
    id: &'a Id,
    version: usize,
    version_id: &'a Id,
    parent_version_id: Option<&'a Id>,
    change: Change,
    author: &'a str,
    at: Timestamp,
    #[serde(flatten)]
    content: &'a Content,
}

pub fn run(context: &mut Context, kind: Kind, args: Args) -> Result<()> {
    let (project, out) = (context.project()?, &mut context.out);
    let item = project.find(&args.id, Some(kind))?;
    let versions = project.store.versions(item.num)?;
    let views = versions.iter().enumerate().rev().map(|(index, version)| VersionView {
        id: &item.id,
        version: index + 1,
        version_id: &version.id,
        parent_version_id: version.parent.as_ref(),
        change: version.change,
        author: &version.author,
        at: version.at,
        content: &version.content,
    });
    if out.json {
        return out.value(&view::Listing { items: views.collect() });
    }
    for VersionView { version, version_id, parent_version_id, change, author, at, content, .. } in views {
        let how = format!("  {change} by {author} on {}", view::time(at));
        out.styled(&[(BOLD, &format!("Version {version}  ")), (ID, version_id.short()), (PLAIN, &how)])?;
        // Beside a teammate's edit, the version before it in the list is not the one that it changed.
        let parent = versions[..version - 1].iter().rfind(|earlier| Some(&earlier.id) == parent_version_id);
        let before = parent
            .or(versions[..version - 1].last())
            .map_or(String::new(), |before| view::document(&before.content));
        out.diff(&before, &view::document(content))?;
        if version > 1 {
            out.line("")?;
        }
    }
    Ok(())
}
