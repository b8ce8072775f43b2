//! `pathrule daemon`: answers on its socket while a worker follows the store.
//!
//! Invariants: it uses no processor while nothing happens; it holds nothing that a sudden end would lose.

mod sync;
mod worker;

use std::io::{BufRead, BufReader, Read, Write};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::features::daemon::protocol::{
    Build, MAX_MESSAGE_BYTES, PROTOCOL, Question, Readiness, Reply, Status,
};
use crate::features::daemon::{self, TOLD_MARKER};
use crate::features::home::Home;
use crate::features::semantic::indexer::Indexer;
use crate::platform::{self, Listener, Socket};
use worker::Wake;

const CLIENT_PATIENCE: Duration = Duration::from_secs(5);
/// A little less than a command waits.
const STARTING_PATIENCE: Duration = Duration::from_millis(2_500);
/// Each keeps its memory between questions, which a fresh thread would have to fault in.
const ANSWERING_THREADS: usize = 4;

#[derive(Clone)]
enum Meaning {
    Without(Readiness),
    With { indexer: Arc<Indexer>, is_starting: bool },
}

struct Shared {
    build: Build,
    meaning: Mutex<Meaning>,
    wake: mpsc::SyncSender<Wake>,
    /// Ends the process, with the worker's failure if that is why.
    end: mpsc::Sender<Result<()>>,
}

/// Returns when it is stopped or has been idle. `false` at once if another daemon is running.
pub fn serve(home: &Home) -> Result<bool> {
    home.existing_store()?.context("nothing is attached yet; run `pathrule init` in your repository")?;
    let Some(_lock) = daemon::claim(home)? else { return Ok(false) };
    let socket = daemon::socket(home);
    for stale in [&socket, &home.marker(TOLD_MARKER)] {
        let _ = std::fs::remove_file(stale);
    }
    let listener = Arc::new(
        platform::listen(&socket).with_context(|| format!("cannot listen on {}", socket.display()))?,
    );
    let own_socket = platform::file_identity(&socket);
    let ((wake, woken), (end, ended)) = (mpsc::sync_channel(1), mpsc::channel());
    let meaning = Mutex::new(Meaning::Without(Readiness::Loading));
    let shared = Arc::new(Shared { build: Build::own(), meaning, wake, end });
    for _ in 0..ANSWERING_THREADS {
        let (shared, listener) = (Arc::clone(&shared), Arc::clone(&listener));
        std::thread::spawn(move || shared.accept(&listener));
    }
    // A thread that died would leave a daemon that answers but never catches up.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(1)
    }));
    let home = home.clone();
    std::thread::spawn(move || shared.end.send(worker::run(&home, &shared, &woken)));
    let result = ended.recv()?;
    // In a home that was put back from a copy, the socket may be a successor's.
    if platform::file_identity(&socket) == own_socket {
        let _ = std::fs::remove_file(socket);
    }
    result.map(|()| true)
}

impl Shared {
    fn meaning(&self) -> Meaning {
        self.meaning.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn set(&self, meaning: Meaning) {
        *self.meaning.lock().unwrap_or_else(PoisonError::into_inner) = meaning;
    }

    fn accept(&self, listener: &Listener) {
        for socket in listener.incoming().flatten() {
            // A client that has given up is no fault of ours.
            let _ = self.converse(socket);
        }
    }

    fn converse(&self, mut socket: Socket) -> Result<()> {
        socket.set_read_timeout(Some(CLIENT_PATIENCE))?;
        socket.set_write_timeout(Some(CLIENT_PATIENCE))?;
        let mut line = Vec::new();
        BufReader::new((&socket).take(MAX_MESSAGE_BYTES)).read_until(b'\n', &mut line)?;
        let reply = match serde_json::from_slice(&line) {
            Ok((_, question @ (Question::Status | Question::Stop)) | (PROTOCOL, question)) => {
                self.answer(question)
            }
            _ => Reply::Refused("the daemon is of another release".to_owned()),
        };
        let written = socket.write_all((serde_json::to_string(&reply)? + "\n").as_bytes());
        if matches!(reply, Reply::Stopping) {
            let _ = self.end.send(Ok(()));
        }
        Ok(written?)
    }

    fn answer(&self, question: Question) -> Reply {
        match question {
            Question::Stop => Reply::Stopping,
            Question::Status => {
                // In case the file system reports no changes, as some network ones do not.
                let _ = self.wake.try_send(Wake::Asked);
                let meaning = match self.meaning() {
                    Meaning::Without(readiness) => readiness,
                    Meaning::With { indexer, .. } => indexer.readiness(),
                };
                Reply::Status(Status { process: std::process::id(), build: self.build, meaning })
            }
            Question::Nearest { workspace, kind, text, model, waits } => {
                let is_starting = || {
                    matches!(
                        self.meaning(),
                        Meaning::Without(Readiness::Loading) | Meaning::With { is_starting: true, .. }
                    )
                };
                daemon::wait_until(STARTING_PATIENCE, || !(waits && is_starting()));
                let reply = match self.meaning() {
                    Meaning::With { indexer, .. } if *indexer.model() == model => {
                        match indexer.nearest(workspace, kind, &text) {
                            Ok((items, through)) => Reply::Nearest { items, through },
                            Err(error) => Reply::Refused(format!("{error:#}")),
                        }
                    }
                    Meaning::Without(Readiness::Failed(cause)) => Reply::Refused(cause),
                    _ => Reply::NotReady,
                };
                let _ = self.wake.try_send(Wake::Asked);
                reply
            }
        }
    }
}
