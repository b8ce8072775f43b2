//! A private Postgres in the server's data folder, run from the installed binaries. It listens only
//! on a socket in that folder, and wants a password even there.

use std::fs::{self, File, OpenOptions};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::new_secret;
use crate::features::daemon::wait_until;
use crate::features::home::folder_variable;
use crate::platform::{self, Den};
use crate::store::postgres::{Address, OUTSIDE_ROLE, SERVING_ROLE, schema};

const OPERATOR: &str = "pathrule_admin";
const START_PATIENCE: Duration = Duration::from_secs(120);
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);
/// Failures in a row after which a first start is given up.
const MAX_FAILED_STARTS: u32 = 20;
/// Its log gets no token, content or refusal.
const SETTINGS: [&str; 5] = [
    "listen_addresses=",
    "log_min_error_statement=panic",
    "log_min_messages=log",
    "log_checkpoints=off",
    "log_parameter_max_length=0",
];

pub struct Cluster {
    folder: PathBuf,
    den: Arc<Den>,
    /// Set if this process runs it, and not another that has the folder.
    running: Option<(mpsc::Sender<()>, JoinHandle<()>, File)>,
}

impl Cluster {
    pub fn exists(folder: &Path) -> bool {
        folder.join("postgres/data").exists()
    }

    /// Starts it, unless another process has.
    pub fn open(folder: &Path) -> Result<Self> {
        platform::create_private_folder(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        let lock = File::create(folder.join("lock"))?;
        let mut cluster = Self {
            folder: folder.to_owned(),
            den: Arc::new(Den::open(&folder.join("postgres"))?),
            running: None,
        };
        if lock.try_lock().is_err() {
            return Ok(cluster);
        }
        let data = cluster.den.path.join("data");
        let binaries = binaries(fs::read_to_string(data.join("PG_VERSION")).ok().as_deref().map(str::trim))?;
        if !data.exists() {
            cluster.create(&binaries)?;
        }
        let log = OpenOptions::new().create(true).append(true).open(folder.join("postgres.log"))?;
        let (den, (stop, stopped), (fail, failures)) =
            (Arc::clone(&cluster.den), mpsc::channel(), mpsc::sync_channel(MAX_FAILED_STARTS as usize));
        let keeper = std::thread::spawn(move || keep_running(&den, &binaries, &log, &stopped, &fail));
        cluster.running = Some((stop, keeper, lock));

        let (operator, mut client, mut failed) = (cluster.operator()?, None, 0);
        wait_until(START_PATIENCE, || {
            (client, failed) = (operator.connect().ok(), failed + failures.try_iter().count() as u32);
            client.is_some() || failed >= MAX_FAILED_STARTS
        });
        client.with_context(|| {
            format!("Postgres did not start; see {}", folder.join("postgres.log").display())
        })?;
        Ok(cluster)
    }

    pub fn is_own(&self) -> bool {
        self.running.is_some()
    }

    pub fn migrate(&self) -> Result<()> {
        let mut client = self.operator()?.connect()?;
        schema::migrate(&mut client)?;
        schema::set_password(&mut client, SERVING_ROLE, &self.password(SERVING_ROLE)?)
    }

    pub fn operator(&self) -> Result<Address> {
        self.address(OPERATOR)
    }

    pub fn serving(&self) -> Result<Address> {
        self.address(SERVING_ROLE)
    }

    /// Opens that login, which stays closed on a server that never needs it.
    pub fn outside(&self) -> Result<Address> {
        schema::set_password(&mut self.operator()?.connect()?, OUTSIDE_ROLE, &self.password(OUTSIDE_ROLE)?)?;
        self.address(OUTSIDE_ROLE)
    }

    fn address(&self, role: &str) -> Result<Address> {
        let mut config = tokio_postgres::Config::new();
        config.host_path(&self.den.path).user(role).password(self.password(role)?).dbname("postgres");
        config.ssl_mode(tokio_postgres::config::SslMode::Disable);
        Address::new(config, None)
    }

    fn password(&self, role: &str) -> Result<String> {
        let path = self.folder.join(format!("{role}.password"));
        if !path.exists() {
            platform::replace_file(&path, new_secret("")?.as_bytes(), false)?;
        }
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
    }

    /// Made under another name, so that an interrupted attempt is not taken for a cluster.
    fn create(&self, binaries: &Path) -> Result<()> {
        let [draft, password] = ["new", "password"].map(|name| self.den.path.join(name));
        let _ = fs::remove_dir_all(&draft);
        platform::replace_file(&password, self.password(OPERATOR)?.as_bytes(), false)?;
        self.den.hand_over(&password)?;
        let mut initdb = self.den.command(&binaries.join("initdb"));
        initdb.args([
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--locale=C",
            "--data-checksums",
            "--username",
            OPERATOR,
        ]);
        let output = initdb.arg("--pwfile").arg(&password).arg(&draft).output();
        fs::remove_file(password)?;
        let output = output.with_context(|| format!("cannot run initdb in {}", binaries.display()))?;
        ensure!(output.status.success(), "initdb failed: {}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(fs::rename(draft, self.den.path.join("data"))?)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if let Some((stop, keeper, _lock)) = self.running.take() {
            drop(stop);
            let _ = keeper.join();
        }
    }
}

/// Starts Postgres again whenever it ends, until the other end of `stopped` is dropped.
fn keep_running(
    den: &Den,
    binaries: &Path,
    log: &File,
    stopped: &mpsc::Receiver<()>,
    fail: &mpsc::SyncSender<()>,
) {
    let is_stopped = || stopped.recv_timeout(BETWEEN_LOOKS) != Err(RecvTimeoutError::Timeout);
    loop {
        let mut command = den.command(&binaries.join("postgres"));
        command.arg("-D").arg(den.path.join("data")).arg("-k").arg(&den.path);
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(log.try_clone().map_or(Stdio::null(), Stdio::from));
        let mut child = command.spawn().ok();
        loop {
            let stops = is_stopped();
            let alive =
                child.as_mut().and_then(|child| matches!(child.try_wait(), Ok(None)).then_some(child));
            match (alive, stops) {
                (Some(child), true) => {
                    platform::interrupt(child.id());
                    return drop(child.wait());
                }
                (None, true) => return,
                (None, false) => break,
                (Some(_), false) => {}
            }
        }
        let _ = fail.try_send(());
    }
}

/// The folder of the Postgres whose major version is `wanted`, or else of the newest.
fn binaries(wanted: Option<&str>) -> Result<PathBuf> {
    let patterns = [
        "/usr/lib/postgresql/*/bin",
        "/usr/pgsql-*/bin",
        "/usr/libexec/postgresql*",
        "/opt/homebrew/opt/postgresql*/bin",
        "/usr/local/opt/postgresql*/bin",
    ];
    let folders: Vec<PathBuf> = match folder_variable("PATHRULE_POSTGRES_BIN") {
        Some(named) => vec![std::path::absolute(named)?],
        None => (patterns.into_iter().flat_map(glob::glob).flatten().flatten())
            .chain(
                std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
                    .filter(|folder| folder.is_absolute()),
            )
            .collect(),
    };
    let major = |folder: &Path| {
        let output = std::process::Command::new(folder.join("postgres")).arg("--version").output().ok()?;
        let text = String::from_utf8_lossy(&output.stdout);
        text.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse::<u32>().ok())
    };
    let found = folders.into_iter().filter(|folder| platform::is_executable(&folder.join("initdb")));
    let found = found.filter_map(|folder| Some((major(&folder)?, folder)));
    match (found.filter(|(major, _)| wanted.is_none_or(|wanted| wanted == major.to_string())).max(), wanted) {
        (Some((_, folder)), _) => Ok(folder),
        (None, Some(wanted)) => bail!(
            "the data is of Postgres {wanted}, which is not installed; install it, or name its folder in PATHRULE_POSTGRES_BIN"
        ),
        (None, None) => bail!(
            "Postgres is not installed. Run `apt install postgresql`, `dnf install postgresql-server` or \
             `brew install postgresql`; or name its folder in PATHRULE_POSTGRES_BIN; or use --database-url"
        ),
    }
}
