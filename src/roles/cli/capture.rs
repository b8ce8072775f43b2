//! `pathrule capture`.

use anyhow::Result;
use serde_json::json;

use super::output::{BOLD, DIM, ID};
use super::{Context, view};
use crate::features::capture::{self, Off};

#[derive(Default, clap::Subcommand)]
pub enum Command {
    /// Show what agents wrote that no person has confirmed or edited, newest first
    #[default]
    #[command(alias = "ls")]
    List,
    /// Remind agents to record corrections and decisions; this is the default
    On,
    /// Stop those reminders, in every workspace
    Off,
}

pub fn run(context: &mut Context, command: Command) -> Result<()> {
    let is_on = match command {
        Command::List => return list(context),
        command => matches!(command, Command::On),
    };
    context.home.create_store()?.set_setting((!is_on).then_some(&Off {}))?;
    context
        .report(json!({ "reminders": is_on }), format!("Reminders are {}.", if is_on { "on" } else { "off" }))
}

fn list(context: &mut Context) -> Result<()> {
    let (items, out) = (capture::unreviewed(&context.project()?)?, &mut context.out);
    if out.json {
        return out.value(&view::Listing { items: items.iter().map(|item| view::item(item, ())).collect() });
    }
    for item in &items {
        let content = item.content();
        out.styled(&[
            (ID, item.id.short()),
            (BOLD, &format!("  {} at {}: {}", view::kind(content), view::scopes(content), content.title)),
        ])?;
        out.styled(&[(
            DIM,
            &format!("{} by {} on {}", item.head.change, item.head.author, view::time(item.head.at)),
        )])?;
        out.line(format!("{}\n", content.body.trim_end()))?;
    }
    out.line(if items.is_empty() {
        "Nothing that an agent wrote is unreviewed."
    } else {
        "Keep one with `pathrule confirm ID`, or edit or delete it."
    })
}
