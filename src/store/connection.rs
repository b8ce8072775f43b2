//! Opening the store, transactions, and the write-ahead log.
//!
//! Closing a connection normally checkpoints the log and deletes it, which costs two disk syncs.
//! The hook cannot pay that on every call, so the log stays, and is emptied when it has grown.
//! Keeping it also lets an agent read the store from a sandbox in which the home is read-only.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};

use super::schema;
use crate::platform;

/// The first connection reads the whole log when it opens, so each hook call pays for its length.
const LOG_BYTES: u64 = 192 << 10;
const PATIENCE: Duration = Duration::from_secs(120);
const HOOK_PATIENCE: Duration = Duration::from_millis(70);

pub struct Store {
    pub(super) connection: Connection,
    path: PathBuf,
    for_hook: bool,
    /// While set, a lock that is taken is not waited for.
    impatient: Arc<AtomicBool>,
}

impl Store {
    /// For commands: creates or upgrades the file, waits for other writers, and syncs each commit.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            platform::create_private_file(path)
                .or_else(|error| if path.exists() { Ok(()) } else { Err(error) })?;
            let (store, version) = Self::connect(path, false)?;
            if !schema::is_current(version) {
                schema::ensure_ours(&store.connection)?;
                store.use_write_ahead_log()?;
                store.writing(|| schema::migrate(&store.connection))?;
            }
            // What is purged from the trash should not linger in free pages.
            store.connection.execute_batch("PRAGMA secure_delete = ON")?;
            anyhow::Ok(store)
        };
        open().with_context(|| format!("cannot open the store {}", path.display()))
    }

    /// For the hook: waits only briefly, and does not sync, since a power cut can take only its
    /// latest records. `None` if there is no store yet.
    pub fn open_for_hook(path: &Path) -> Result<Option<Self>> {
        let open = || {
            let (store, version) = match Self::connect(path, true) {
                Err(_) if !path.try_exists()? => return Ok(None),
                result => result?,
            };
            // `init` fills a new file within moments.
            let age = || path.metadata().ok()?.modified().ok()?.elapsed().ok();
            ensure!(
                version > 0
                    || !path.with_file_name("run").exists() && age().is_none_or(|age| age.as_secs() < 5),
                "it is empty; see `pathrule doctor`"
            );
            ensure!(
                version == 0 || schema::is_current(version),
                "it needs an upgrade; run `pathrule status`"
            );
            // A small cache is reused, where a large one would touch fresh memory for every page.
            store.connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA cache_size = 16")?;
            anyhow::Ok((version > 0).then_some(store))
        };
        open().with_context(|| format!("cannot open the store {}", path.display()))
    }

    /// An empty store that lasts as long as the process, for rules that are not saved.
    pub fn in_memory() -> Result<Self> {
        let store = Self::new(Path::new(":memory:"), false)?;
        schema::migrate(&store.connection)?;
        Ok(store)
    }

    /// An empty store of at most `bytes`, in a file that has no name, so that it ends with the process
    /// however that ends.
    pub fn temporary(bytes: u64) -> Result<Self> {
        let store = Self::new(Path::new(""), false)?;
        let page: u32 = store.connection.pragma_query_value(None, "page_size", |row| row.get(0))?;
        store.connection.pragma_update(None, "max_page_count", i64::try_from(bytes / u64::from(page))?)?;
        schema::migrate(&store.connection)?;
        Ok(store)
    }

    /// Gives back the memory of a large write, and says how many bytes the store has.
    pub fn settle(&self) -> Result<u64> {
        self.connection.pragma_update(None, "cache_size", -2_000)?;
        let mut statement = self
            .connection
            .prepare_cached("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")?;
        Ok(statement.query_row([], |row| row.get::<_, i64>(0))?.try_into()?)
    }

    /// The store and the version of its schema.
    fn connect(path: &Path, for_hook: bool) -> Result<(Self, usize)> {
        let store = Self::new(path, for_hook)?;
        match schema::version(&store.connection) {
            // On a full disk the log's shared index cannot be made. A connection that has the file
            // to itself keeps that index in memory, and can still read.
            Err(error) if matches!(code(&error), Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure)) => {
                drop(store);
                let store = Self::new(path, for_hook)?;
                store.connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
                schema::version(&store.connection).map(|version| (store, version))
            }
            version => Ok((store, version?)),
        }
    }

    fn new(path: &Path, for_hook: bool) -> Result<Self> {
        let mut connection = Connection::open_with_flags(
            path,
            OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
        )?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        connection.set_prepared_statement_cache_capacity(64);
        let impatient = Arc::new(AtomicBool::new(false));
        connection.busy_handler(Some(busy_handler(for_hook, Arc::clone(&impatient))))?;
        Ok(Self { connection, path: path.to_owned(), for_hook, impatient })
    }

    /// Changing the journal mode does not wait for locks, so first runs that race must retry.
    fn use_write_ahead_log(&self) -> Result<()> {
        let started = Instant::now();
        loop {
            match self.connection.pragma_update(None, "journal_mode", "WAL").map_err(anyhow::Error::from) {
                Err(error) if is_busy(&error) && started.elapsed() < PATIENCE => {
                    std::thread::sleep(Duration::from_millis(2));
                }
                result => return result,
            }
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Differs from an earlier stamp if another process has written in between.
    pub fn stamp(&self) -> Result<i64> {
        Ok(self.connection.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))?)
    }

    /// Runs `read` on one snapshot of the store.
    pub fn reading<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        self.transaction(TransactionBehavior::Deferred, read)
    }

    /// Runs `write` as the only writer. All of it is stored, or on an error none.
    pub fn writing<T>(&self, write: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.connection.is_autocommit() {
            self.connection.execute_batch("SAVEPOINT part")?;
            let result = write();
            let ended = self.connection.execute_batch(if result.is_ok() {
                "RELEASE part"
            } else {
                "ROLLBACK TO part; RELEASE part"
            });
            return result.and_then(|value| Ok(ended.map(|()| value)?));
        }
        let result = self.transaction(TransactionBehavior::Immediate, write)?;
        self.trim_log(if self.for_hook { LOG_BYTES } else { 0 });
        Ok(result)
    }

    /// Runs `write` and undoes it, to show what it would do.
    pub fn rehearsing<T>(&self, write: impl FnOnce() -> Result<T>) -> Result<T> {
        let _undone_when_dropped =
            Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        write()
    }

    /// For records that are worth neither a wait for the lock nor a disk sync.
    pub fn writing_lightly(&self, write: impl FnOnce() -> Result<()>) -> Result<()> {
        self.connection.execute_batch("PRAGMA synchronous = NORMAL")?;
        self.impatient.store(true, Ordering::Relaxed);
        let result = self.transaction(TransactionBehavior::Immediate, write);
        self.impatient.store(false, Ordering::Relaxed);
        self.trim_log(LOG_BYTES);
        result.and(Ok(self.connection.execute_batch("PRAGMA synchronous = FULL")?))
    }

    fn transaction<T>(&self, behavior: TransactionBehavior, run: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.connection.is_autocommit() {
            return run();
        }
        let transaction = Transaction::new_unchecked(&self.connection, behavior)?;
        let result = run()?;
        transaction.commit()?;
        Ok(result)
    }

    /// Commands empty the log every time, so that the main file alone holds all knowledge.
    /// The commit stands whatever happens here, and a later writer tries again.
    fn trim_log(&self, limit: u64) {
        let mut log = self.path.clone().into_os_string();
        log.push("-wal");
        if self.connection.is_autocommit() && std::fs::metadata(log).is_ok_and(|log| log.len() > limit) {
            // Waiting for a slow reader would hold up every other writer.
            self.impatient.store(true, Ordering::Relaxed);
            let _ = self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
            self.impatient.store(false, Ordering::Relaxed);
        }
    }

    /// What SQLite finds wrong with the file. It reads every page.
    pub fn faults(&self) -> Result<Vec<String>> {
        let mut statement = self
            .connection
            .prepare("SELECT * FROM pragma_integrity_check(5) WHERE integrity_check != 'ok'")?;
        Ok(statement.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// Lets a large write keep its pages in memory.
    pub fn expect_large_write(&self) -> Result<()> {
        Ok(self.connection.pragma_update(None, "cache_size", -65_536)?)
    }
}

/// Other writers mostly hold the lock for microseconds, so this starts polling far faster than
/// SQLite's own handler. The hook's deadline is for all its waits together.
fn busy_handler(for_hook: bool, impatient: Arc<AtomicBool>) -> impl FnMut(i32) -> bool + Send {
    let mut since = None;
    move |attempt| {
        if impatient.load(Ordering::Relaxed) {
            return false;
        }
        let started = *since.insert(since.filter(|_| for_hook || attempt > 0).unwrap_or_else(Instant::now));
        std::thread::sleep(Duration::from_micros(200 + 10 * attempt.clamp(0, 500) as u64));
        started.elapsed() < if for_hook { HOOK_PATIENCE } else { PATIENCE }
    }
}

pub fn is_busy(error: &anyhow::Error) -> bool {
    matches!(code(error), Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked))
}

fn code(error: &anyhow::Error) -> Option<ErrorCode> {
    error.downcast_ref::<rusqlite::Error>()?.sqlite_error_code()
}
