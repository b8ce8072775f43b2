//! What a background process needs: its socket, a life of its own, and a place among the user's services.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use socket2::{Domain, SockAddr, Type};

pub type Listener = std::os::unix::net::UnixListener;
pub type Socket = std::os::unix::net::UnixStream;

const MAX_ADDRESS_BYTES: usize = 100;

pub fn listen(path: &Path) -> io::Result<Listener> {
    with_short_address(path, |address| Listener::bind(address))
}

/// The standard call would wait for ever on a process that is frozen with a full queue.
pub fn connect(path: &Path, patience: Duration) -> io::Result<Socket> {
    let socket = socket2::Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.set_write_timeout(Some(patience))?;
    with_short_address(path, |address| socket.connect(&SockAddr::unix(address)?))?;
    Ok(OwnedFd::from(socket).into())
}

/// A socket's path has a small limit, which Linux lets a descriptor of its folder get around.
fn with_short_address<T>(path: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match path.parent().zip(path.file_name()) {
        Some((folder, name)) if cfg!(target_os = "linux") && path.as_os_str().len() > MAX_ADDRESS_BYTES => {
            let folder = File::open(folder)?;
            act(&Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name))
        }
        _ => act(path),
    }
}

/// Makes the process outlive the terminal or the client that started it, and hold none of their
/// pipes or locks open.
pub fn detached(command: &mut Command) -> &mut Command {
    // SAFETY: both calls are async-signal-safe.
    unsafe {
        command.pre_exec(|| {
            #[cfg(target_os = "linux")]
            libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC);
            if libc::setsid() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
        })
    }
}

pub fn kill(process: u32) {
    signal(process, libc::SIGKILL);
}

pub fn interrupt(process: u32) {
    signal(process, libc::SIGINT);
}

fn signal(process: u32, signal: libc::c_int) {
    if let Ok(process @ 2..) = libc::pid_t::try_from(process) {
        // SAFETY: sending a signal has no preconditions.
        unsafe { libc::kill(process, signal) };
    }
}

/// Completes when this process is asked to end.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    })
}

/// Lets all other work go before this thread's. Only Linux has a priority for each thread.
pub fn yield_processor() {
    if cfg!(target_os = "linux") {
        // SAFETY: it has no preconditions.
        unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, 15) };
    }
}

/// Differs once another file has taken the path.
pub fn file_identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

/// The files, below the user's configuration folder, that start `program daemon` at each login.
pub fn service_files(program: &Path) -> Vec<(PathBuf, String)> {
    let escaped = program.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%");
    let mark = "# Written by `pathrule setup`, which also installs pathrule-hook.";
    // systemd refuses a program whose own path has a quote in it, but not such an argument.
    let start = format!("ExecStart=/usr/bin/env \"{}\" daemon", escaped.replace('$', "$$"));
    let unit =
        format!("{mark}\n[Unit]\nDescription=Pathrule's daemon\n\n[Service]\n{start}\nRestart=on-failure\n");
    vec![
        ("systemd/user/pathrule.service".into(), unit),
        (
            "systemd/user/default.target.d/pathrule.conf".into(),
            format!("{mark}\n[Unit]\nWants=pathrule.service\n"),
        ),
    ]
}
