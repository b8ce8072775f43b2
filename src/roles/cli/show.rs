//! `pathrule show`.

use anyhow::Result;

use super::{Context, view};
use crate::core::knowledge::Kind;
use crate::features::authoring;

#[derive(clap::Args)]
pub struct Args {
    /// An id, or the start of one
    id: String,
    /// Print an earlier version: its number or id in `history`
    #[arg(long)]
    version: Option<String>,
}

pub fn run(context: &mut Context, kind: Option<Kind>, args: Args) -> Result<()> {
    let (project, out) = (context.project()?, &mut context.out);
    let mut item = project.find(&args.id, kind)?;
    let status = view::status(&item);
    if let Some(typed) = &args.version {
        item.head = authoring::version(&project, &item, typed)?;
    }
    if out.json {
        return out.value(&view::item(&item, ()));
    }
    let head = &item.head;
    out.line(view::field("id", item.id.as_str()))?;
    out.line(view::field(
        "version",
        &format!("{}, {} by {} on {}", head.id.short(), head.change, head.author, view::time(head.at)),
    ))?;
    if !status.is_empty() {
        out.line(view::field("status", &status))?;
    }
    out.line(view::document(item.content()).trim_end())
}
