//! `pathrule daemon`.

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;

use super::{Context, Reported};
use crate::features::daemon::{self, client};

#[derive(Subcommand)]
pub enum Command {
    /// Start it in the background, replacing one that is older or frozen
    Start,
    /// Stop it; a later command starts it again if it is needed
    Stop,
    /// Say whether it answers; exits with 1 if not
    Status,
}

pub fn run(context: &mut Context, command: Option<Command>) -> Result<()> {
    let (home, out) = (&context.home, &mut context.out);
    let status = match command {
        None if crate::roles::daemon::serve(home)? => return Ok(()),
        None => return out.line("Another daemon is running for this home."),
        Some(Command::Start) => Ok(daemon::start(home)?),
        Some(Command::Status) => client::status(home),
        Some(Command::Stop) => {
            return match daemon::stop(home)? {
                stopped if out.json => out.value(&json!({ "running": false, "stopped": stopped })),
                true => out.line("Stopped the daemon."),
                false => out.line("The daemon was not running."),
            };
        }
    };
    let printed = match &status {
        Ok(status) => {
            let release = status.build.release.map(|number| number.to_string()).join(".");
            match out.json {
                true => out.value(&json!({ "running": true, "pid": status.process, "version": release })),
                false => {
                    out.line(format!("The daemon is running: process {}, version {release}.", status.process))
                }
            }
        }
        Err(error) if out.json => out.value(
            &json!({ "running": false, "pid": daemon::holder(home), "problem": format!("{error:#}") }),
        ),
        Err(error) => out.line(format!("Not available: {error:#}.")),
    };
    Reported::unless(status.is_ok()).and(printed)
}
