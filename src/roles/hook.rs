//! `pathrule-hook CLIENT [EVENT]`: one event on stdin, at most one reply on stdout.
//!
//! Invariants: it exits with 0 whatever happens, unless a client takes a denial only as an exit
//! code; it ends within `DEADLINE`; it starts no process, and opens no socket but the daemon's;
//! when it could not do its job, it tells the user.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::core::text::summary;
use crate::features::clients::{self, CLIENTS, Client, Fields, Response};
use crate::features::home::Home;
use crate::features::{delivery, doctor};
use crate::platform;
use crate::store::Store;

/// Twice what fills the largest context window.
const MAX_INPUT_BYTES: u64 = 8 << 20;
const DEADLINE: Duration = Duration::from_secs(2);
/// Leaves a reply with a notice under the clients' limit.
const MAX_NOTICE_CHARACTERS: usize = 300;

pub fn run(invoked_as: &Path, arguments: &[OsString]) -> ExitCode {
    let mut arguments = arguments.iter().map(|word| word.to_string_lossy());
    let Some(mut client) = arguments.next().and_then(|name| clients::named(&name)) else {
        let names: Vec<&str> = CLIENTS.iter().map(|client| client.name()).collect();
        let _ = writeln!(io::stderr(), "Usage: pathrule-hook {} [EVENT] < event.json", names.join("|"));
        return ExitCode::SUCCESS;
    };
    let mut event = arguments.next().unwrap_or_default().into_owned();
    platform::never_fail(
        DEADLINE,
        client.reply(&event, &failure("it ran out of time or hit a fault of its own")).stdout,
    );

    let response =
        respond(&mut client, invoked_as, &mut event).unwrap_or_else(|error| failure(&format!("{error:#}")));
    let output = client.reply(&event, &response);
    // A client that has stopped listening cannot be told anything.
    let _ = io::stdout().write_all(output.stdout.as_bytes());
    let _ = io::stderr().write_all(output.stderr.as_bytes());
    output.pause.into_iter().for_each(std::thread::sleep);
    output.code.into()
}

/// Sets `client` and `name` to what the input says, as soon as that is known.
fn respond(client: &mut &'static dyn Client, invoked_as: &Path, name: &mut String) -> Result<Response> {
    let input = read_input()?;
    let input = String::from_utf8_lossy(&input);
    if input.chars().all(|c| c.is_whitespace() || c == '\u{feff}') {
        return Ok(Response::default());
    }
    let Ok(fields) = Fields::parse(&input) else { bail!("its input is not a JSON object") };
    *client = clients::caller(*client, &fields);
    if let Some(named) = clients::event_name(&fields) {
        *name = named;
    }
    let Some(event) = client.event(name, &fields) else { return Ok(Response::default()) };
    let home = Home::find(invoked_as)?;
    let Some(store) = Store::open_for_hook(&home.store_path())? else { return Ok(Response::default()) };
    home.set_marker(&doctor::call_marker(*client));
    let response = delivery::respond(&store, &home, &event, jiff::Timestamp::now());
    // The process is about to end, and the kernel frees it faster.
    std::mem::forget(store);
    response
}

fn read_input() -> Result<Vec<u8>> {
    let (mut stdin, mut input) = (io::stdin().lock(), Vec::with_capacity(4096));
    if stdin.by_ref().take(MAX_INPUT_BYTES + 1).read_to_end(&mut input)? as u64 > MAX_INPUT_BYTES {
        // A client that cannot finish writing may count the hook as failed.
        io::copy(&mut stdin, &mut io::sink())?;
        bail!("its input is larger than {} MiB", MAX_INPUT_BYTES >> 20);
    }
    Ok(input)
}

fn failure(cause: &str) -> Response {
    let notice = format!("Pathrule applied no rules to this step: {}", summary(cause, MAX_NOTICE_CHARACTERS));
    Response { notice: Some(notice), ..Response::default() }
}
