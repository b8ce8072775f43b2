//! What differs between operating systems. All `unsafe` code of the binary is here.
#![allow(unsafe_code)]

use std::fs::{self, DirBuilder, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use ring::rand::{SecureRandom, SystemRandom};

pub fn random_bytes<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new()
        .fill(&mut bytes)
        .map_err(|_| io::Error::other("the system gave no random numbers"))?;
    Ok(bytes)
}

/// Creates a folder, and any missing above it, that only this user can enter.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Creates an empty file that only this user can read, unless the file exists.
pub fn create_private_file(path: &Path) -> io::Result<()> {
    match OpenOptions::new().write(true).create_new(true).mode(0o600).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// Replaces a file in one step, keeping its permissions and owner. A new file is private.
/// `path` must not be a symlink.
pub fn replace_file(path: &Path, bytes: &[u8], executable: bool) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(bytes)?;
    if executable {
        file.as_file().set_permissions(Permissions::from_mode(0o755))?;
    } else if let Ok(old) = fs::metadata(path) {
        // Only root can give a file away, and only root's copy would have another owner.
        let _ = std::os::unix::fs::fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.mode() & 0o100 != 0)
}

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Runs a command line that the user configured, such as `code --wait`, on one file.
pub fn user_command(line: &str, file: &Path) -> Command {
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(format!("{line} \"$1\"")).arg("sh").arg(file);
    command
}

/// Makes a write past a file size limit fail like one to a full disk, where it would kill.
pub fn survive_file_size_limits() {
    // SAFETY: ignoring a signal has no preconditions.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}

static LAST_WORDS: OnceLock<String> = OnceLock::new();

/// From now on a panic, a crash or the end of `deadline` prints `last_words` and exits with 0.
pub fn never_fail(deadline: Duration, last_words: String) {
    let _ = LAST_WORDS.set(last_words);
    std::panic::set_hook(Box::new(|_| leave(0)));
    // SAFETY: all zeroes is a valid `sigaction`, and `leave` calls only async-signal-safe
    // functions. The standard library has set up the alternate stack that a stack overflow needs.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = leave as extern "C" fn(libc::c_int) as libc::sighandler_t;
        action.sa_flags = libc::SA_ONSTACK;
        for signal in [libc::SIGALRM, libc::SIGSEGV, libc::SIGBUS, libc::SIGABRT] {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
        libc::alarm(deadline.as_secs() as libc::c_uint);
    }
}

extern "C" fn leave(_signal: libc::c_int) {
    let text = LAST_WORDS.get().map_or("", String::as_str);
    // SAFETY: the buffer is static, and both functions are async-signal-safe.
    unsafe {
        libc::write(libc::STDOUT_FILENO, text.as_ptr().cast(), text.len());
        libc::_exit(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs itself again as a child that fails in the way that a variable names.
    #[test]
    fn a_panic_a_crash_and_a_hang_all_exit_with_zero() {
        #[allow(unconditional_recursion)]
        fn overflow(depth: usize) -> usize {
            std::hint::black_box(overflow(std::hint::black_box(depth) + 1)) + 1
        }
        if let Ok(failure) = std::env::var("FAIL_BY") {
            never_fail(Duration::from_secs(1), "last words".to_owned());
            match failure.as_str() {
                "panic" => panic!("on purpose"),
                "abort" => std::process::abort(),
                "overflow" => drop(overflow(0)),
                _ => std::thread::sleep(Duration::from_secs(60)),
            }
        }
        for failure in ["panic", "abort", "overflow", "hang"] {
            let mut child = Command::new(std::env::current_exe().unwrap());
            let output = child.arg("a_panic_a_crash_and_a_hang").env("FAIL_BY", failure).output().unwrap();
            assert_eq!(output.status.code(), Some(0), "{failure}");
            assert!(output.stdout.ends_with(b"last words"), "{failure}");
        }
    }
}
