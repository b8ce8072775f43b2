//! `pathrule export`.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::{Context, Usage};
use crate::core::text::count;
use crate::features::transfer;

#[derive(clap::Args)]
pub struct Args {
    /// The folder for --format markdown
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folder: Option<PathBuf>,
    /// JSON Lines on stdout, or a file for each item
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    format: Format,
    /// Leave out personal items, for files that others will get
    #[arg(long)]
    no_personal: bool,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Jsonl,
    #[value(alias = "md")]
    Markdown,
}

pub fn run(context: &mut Context, args: Args) -> Result<()> {
    let (project, out) = (context.project()?, &mut context.out);
    match (args.format, args.folder) {
        (Format::Jsonl, None) => transfer::to_lines(&project, !args.no_personal, out.raw()),
        (Format::Jsonl, Some(_)) => {
            Err(Usage("JSON Lines go to stdout; for a folder, add --format markdown").into())
        }
        (Format::Markdown, None) => Err(Usage("name the folder to write the files in").into()),
        (Format::Markdown, Some(folder)) => {
            let items = transfer::to_folder(&project, !args.no_personal, &folder)?;
            match out.json {
                true => out.value(&json!({ "folder": folder.to_string_lossy(), "exported": items })),
                false => out.line(format!("Wrote {} to {}", count(items, "item"), folder.display())),
            }
        }
    }
}
