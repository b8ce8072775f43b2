//! A folder for a child process that must not run as root, as Postgres must not.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Den {
    folder: File,
    /// On Linux this leads through a descriptor that children inherit. So it is short enough for a
    /// socket, and a child needs no right to the folders above, such as root's home.
    pub path: PathBuf,
    /// Set when this process is root.
    user: Option<(u32, u32)>,
}

impl Den {
    pub fn open(path: &Path) -> io::Result<Self> {
        super::create_private_folder(path)?;
        let folder = File::open(path)?;
        let owner = folder.metadata().map(|folder| (folder.uid(), folder.gid()))?;
        // SAFETY: it has no preconditions.
        let user = match (unsafe { libc::geteuid() }, owner) {
            (0, (0, _)) => {
                Some(account(c"postgres").or_else(|| account(c"nobody")).unwrap_or((65_534, 65_534)))
            }
            (0, owner) => Some(owner),
            _ => None,
        };
        let through_descriptor = Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string());
        let den = Self {
            path: if through_descriptor.exists() { through_descriptor } else { path.to_owned() },
            folder,
            user,
        };
        den.hand_over(path)?;
        Ok(den)
    }

    pub fn hand_over(&self, path: &Path) -> io::Result<()> {
        self.user.map_or(Ok(()), |(user, group)| std::os::unix::fs::chown(path, Some(user), Some(group)))
    }

    /// The child gets no Ctrl-C of ours. On Linux it is interrupted when the thread that started it ends.
    pub fn command(&self, program: &Path) -> Command {
        let (mut command, descriptor) = (Command::new(program), self.folder.as_raw_fd());
        command.env_clear().current_dir("/").process_group(0);
        if let Some((user, group)) = self.user {
            command.uid(user).gid(group);
        }
        // SAFETY: both calls are async-signal-safe.
        unsafe {
            command.pre_exec(move || {
                #[cfg(target_os = "linux")]
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGINT);
                if libc::fcntl(descriptor, libc::F_SETFD, 0) < 0 {
                    Err(io::Error::last_os_error())
                } else {
                    Ok(())
                }
            })
        };
        command
    }
}

fn account(name: &CStr) -> Option<(u32, u32)> {
    super::use_built_in_name_lookup();
    // SAFETY: the name is a C string, and the entry is copied before any other lookup.
    unsafe { libc::getpwnam(name.as_ptr()).as_ref() }.map(|entry| (entry.pw_uid, entry.pw_gid))
}

/// Each listening client holds a descriptor, and the usual soft limit is 1,024.
pub fn allow_many_connections() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both get a pointer to a whole `rlimit`.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) == 0 {
            limit.rlim_cur = limit.rlim_cur.max(limit.rlim_max.min(65_536));
            libc::setrlimit(libc::RLIMIT_NOFILE, &raw const limit);
        }
    }
}
