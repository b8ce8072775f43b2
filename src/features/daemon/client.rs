//! Asks the daemon one question, under a deadline. It never starts one.

use std::io::{ErrorKind, Read, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};

use super::protocol::{MAX_MESSAGE_BYTES, PROTOCOL, Question, Reply, Status};
use crate::features::home::Home;
use crate::platform;

const STATUS_PATIENCE: Duration = Duration::from_secs(1);

pub fn ask(home: &Home, question: &Question, patience: Duration) -> Result<Reply> {
    let (deadline, message) =
        (Instant::now() + patience, serde_json::to_string(&(PROTOCOL, question))? + "\n");
    let exchange = || {
        let mut socket = platform::connect(&super::socket(home), patience)?;
        socket.write_all(message.as_bytes())?;
        let (mut reply, mut buffer) = (Vec::new(), [0; 8192]);
        while !reply.ends_with(b"\n") && (reply.len() as u64) < MAX_MESSAGE_BYTES {
            let left = deadline.checked_duration_since(Instant::now()).filter(|left| !left.is_zero());
            socket.set_read_timeout(Some(left.ok_or(ErrorKind::TimedOut)?))?;
            match socket.read(&mut buffer)? {
                0 => return Err(ErrorKind::ConnectionReset.into()),
                size => reply.extend(&buffer[..size]),
            }
        }
        std::io::Result::Ok(reply)
    };
    let reply = exchange().map_err(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset => {
            anyhow!("the daemon is not running")
        }
        ErrorKind::WouldBlock | ErrorKind::TimedOut => anyhow!("the daemon does not answer in time"),
        _ => anyhow::Error::new(error).context("cannot reach the daemon"),
    })?;
    serde_json::from_slice(&reply).context("the daemon is of another release")
}

pub fn status(home: &Home) -> Result<Status> {
    match ask(home, &Question::Status, STATUS_PATIENCE)? {
        Reply::Status(status) => Ok(status),
        _ => bail!("the daemon is of another release"),
    }
}
