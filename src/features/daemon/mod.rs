//! Starts and stops the one background process of a home. It lives exactly as long as it holds a
//! lock on a file, so a stale socket or process id misleads nobody.

pub mod client;
pub mod protocol;

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::home::Home;
use super::network;
use super::semantic::Choice;
use crate::platform;
use crate::store::Store;
use protocol::{Build, Question, Reply, Status};

/// Holds what the hook last told the user was wrong with the daemon, until that next starts.
pub const TOLD_MARKER: &str = "told-of-daemon";
const START_PATIENCE: Duration = Duration::from_secs(10);
const STOP_PATIENCE: Duration = Duration::from_secs(1);
const GLANCE: Duration = Duration::from_millis(100);
const POLL: Duration = Duration::from_millis(2);

pub fn socket(home: &Home) -> PathBuf {
    home.marker("daemon.sock")
}

pub fn log(home: &Home) -> PathBuf {
    home.marker("daemon.log")
}

fn lock(home: &Home) -> PathBuf {
    home.marker("daemon.lock")
}

/// Whether something that it works for is on.
pub fn is_needed(store: &Store) -> Result<bool> {
    Ok(store.setting::<Choice>()?.is_some() || !store.links()?.is_empty())
}

/// Makes this process the daemon for as long as it keeps the file. `None` if another is.
pub fn claim(home: &Home) -> Result<Option<File>> {
    platform::create_private_folder(&home.marker(""))?;
    let mut file = OpenOptions::new().create(true).append(true).open(lock(home))?;
    // `holder` takes the lock for an instant.
    if !wait_until(GLANCE, || file.try_lock().is_ok()) {
        return Ok(None);
    }
    file.set_len(0)?;
    write!(file, "{}", std::process::id())?;
    Ok(Some(file))
}

/// The id of the running daemon, whether or not it answers. It is 0 in the daemon's first instant.
pub fn holder(home: &Home) -> Option<u32> {
    let is_held = matches!(File::open(lock(home)).ok()?.try_lock_shared(), Err(TryLockError::WouldBlock));
    is_held.then(|| fs::read_to_string(lock(home)).ok().and_then(|id| id.parse().ok()).unwrap_or_default())
}

/// For a command that has work for the daemon, and that goes on without it if it cannot be had.
pub fn ensure(home: &Home, store: &Store) {
    let is_well = || match client::ask(home, &Question::Status, GLANCE) {
        Ok(reply) => matches!(reply, Reply::Status(status) if status.build >= Build::own()),
        // A sandbox that forbids the socket says nothing about the daemon.
        Err(error) => error.is::<std::io::Error>(),
    };
    if is_needed(store).unwrap_or_default() && !is_well() {
        let _ = start(home);
    }
}

/// Returns once a daemon answers. One that is frozen, or older than this binary, is replaced.
pub fn start(home: &Home) -> Result<Status> {
    let mut running = None;
    // Another command may have started one an instant ago.
    wait_until(GLANCE, || {
        running = client::status(home).ok();
        running.is_some() || holder(home).is_none()
    });
    match running {
        Some(status) if status.build >= Build::own() => return Ok(status),
        Some(status) => end(home, status.process)?,
        None => holder(home)
            .filter(|_| client::status(home).is_err())
            .map_or(Ok(()), |process| end(home, process))?,
    }
    platform::create_private_folder(&home.marker(""))?;
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("daemon").env_clear().env("PATHRULE_HOME", home.path()).current_dir("/");
    command.envs(std::env::vars_os().filter(|(name, _)| network::is_setting(&name.to_string_lossy())));
    // Without a log, as on a full disk, it can still answer.
    let errors = File::create(log(home)).map_or(Stdio::null(), Stdio::from);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(errors);
    let mut child = platform::detached(&mut command).spawn().context("cannot start the daemon")?;
    let mut running = None;
    wait_until(START_PATIENCE, || {
        running = client::status(home).ok();
        running.is_some() || child.try_wait().is_ok_and(|exit| exit.is_some_and(|exit| !exit.success()))
    });
    // A parent that lives on, as the MCP server does, has to collect it.
    std::thread::spawn(move || child.wait());
    match running {
        Some(status) => Ok(status),
        None => {
            bail!("the daemon did not start. {}", fs::read_to_string(log(home)).unwrap_or_default().trim())
        }
    }
}

/// Says whether one was running.
pub fn stop(home: &Home) -> Result<bool> {
    holder(home).map_or(Ok(false), |process| end(home, process).map(|()| true))
}

fn end(home: &Home, process: u32) -> Result<()> {
    let is_gone = || holder(home) != Some(process);
    if is_gone() {
        return Ok(());
    }
    let _ = client::ask(home, &Question::Stop, STOP_PATIENCE);
    if !wait_until(STOP_PATIENCE, is_gone) {
        platform::kill(process);
    }
    ensure!(wait_until(START_PATIENCE, is_gone), "the daemon (process {process}) does not stop");
    Ok(())
}

pub fn wait_until(patience: Duration, mut is_so: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !is_so() {
        if started.elapsed() > patience {
            return false;
        }
        std::thread::sleep(POLL);
    }
    true
}
