//! What differs between operating systems. All `unsafe` code of the binary is here.
#![allow(unsafe_code)]

mod background;
mod den;
mod last_words;

use std::fs::{self, DirBuilder, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::process::Command;

use ring::rand::{SecureRandom, SystemRandom};

pub use background::{
    Listener, Socket, connect, detached, file_identity, interrupt, kill, listen, service_files, stop_signal,
    yield_processor,
};
pub use den::{Den, allow_many_connections};
pub use last_words::never_fail;

/// Whether a host, as an address spells it, is this machine.
pub fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
}

pub fn random_bytes<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new()
        .fill(&mut bytes)
        .map_err(|_| io::Error::other("the system gave no random numbers"))?;
    Ok(bytes)
}

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds statically with no other tool"
)]
pub fn tls_provider() -> std::sync::Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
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

pub fn machine_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: it writes at most the length that it is given.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    std::ffi::CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned()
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

/// A static binary crashes if a name lookup loads the host's own lookup modules.
pub fn use_built_in_name_lookup() {
    #[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
    {
        unsafe extern "C" {
            fn __nss_configure_lookup(
                database: *const libc::c_char,
                services: *const libc::c_char,
            ) -> libc::c_int;
        }
        for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
            // SAFETY: both are C strings that outlive the call.
            unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
        }
    }
}
