//! The ways to call the binary. Each parses its input, calls a use case and prints the result.

pub mod cli;
mod daemon;
mod hook;
mod mcp;
mod server;
mod web;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use crate::features::home::{HOOK, PROGRAM};

/// The other names that the binary answers to, and the command that each stands for.
const ROLES: [(&str, &str); 3] =
    [("pathrule-mcp", "mcp"), ("pathrule-daemon", "daemon"), ("pathrule-server", "serve")];

pub fn run(arguments: Vec<OsString>) -> ExitCode {
    crate::platform::survive_file_size_limits();
    let invoked_as = Path::new(arguments.first().map_or("".as_ref(), OsString::as_os_str));
    let asks_for_help = arguments.iter().any(|word| word == "--help" || word == "-h");
    // The hook goes first: the argument parser costs time, and its usage errors would block a tool.
    match arguments.get(1..).unwrap_or_default() {
        rest if invoked_as.file_stem().is_some_and(|name| name == HOOK) => hook::run(invoked_as, rest),
        [first, rest @ ..] if first == "hook" && !asks_for_help => hook::run(invoked_as, rest),
        rest => {
            let role = invoked_as.file_stem().and_then(|name| ROLES.iter().find(|(known, _)| name == *known));
            let words = [PROGRAM].into_iter().chain(role.map(|(_, command)| *command)).map(OsString::from);
            cli::run(invoked_as, &words.chain(rest.iter().cloned()).collect::<Vec<_>>())
        }
    }
}
