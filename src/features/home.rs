//! The folder that holds all of Pathrule's state.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::platform;
use crate::store::Store;

const STORE: &str = "pathrule.db";
pub const PROGRAM: &str = "pathrule";
pub const HOOK: &str = "pathrule-hook";

#[derive(Clone)]
pub struct Home(PathBuf);

impl Home {
    /// `PATHRULE_HOME`, else the home in which `setup` installed this binary, else `~/.pathrule`.
    /// An installed hook takes its own home first, since a project's settings can set variables.
    pub fn find(invoked_as: &Path) -> Result<Self> {
        let installed_in = invoked_as
            .parent()
            .filter(|bin| bin.is_absolute() && bin.ends_with("bin"))
            .and_then(Path::parent);
        let own = installed_in.filter(|home| home.join(STORE).exists()).map(Path::to_owned);
        let named = folder_variable("PATHRULE_HOME").map(std::path::absolute).transpose()?;
        let found = if invoked_as.ends_with(HOOK) { own.or(named) } else { named.or(own) };
        Ok(Self(found.map_or_else(|| user_folder().map(|user| user.join(".pathrule")), Ok)?))
    }

    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn store_path(&self) -> PathBuf {
        self.0.join(STORE)
    }

    pub fn installed(&self, name: &str) -> PathBuf {
        self.0.join("bin").join(name)
    }

    /// An empty file whose presence or time says something. It can be set while the store is locked.
    pub fn marker(&self, name: &str) -> PathBuf {
        self.0.join("run").join(name)
    }

    /// A marker is a convenience, so failing to set it is no error.
    pub fn set_marker(&self, name: &str) {
        let path = self.marker(name);
        let touch = || std::fs::File::create(&path)?.set_modified(std::time::SystemTime::now());
        let _ =
            touch().or_else(|_| platform::create_private_folder(&self.0.join("run")).and_then(|()| touch()));
    }

    /// Whether the marker holds something else than `text`, which it holds from now on.
    pub fn is_news(&self, name: &str, text: &str) -> bool {
        let is_news = !std::fs::read_to_string(self.marker(name)).is_ok_and(|told| told == text);
        if is_news {
            self.set_marker(name);
            let _ = std::fs::write(self.marker(name), text);
        }
        is_news
    }

    pub fn create_store(&self) -> Result<Store> {
        platform::create_private_folder(&self.0)
            .with_context(|| format!("cannot create {}", self.0.display()))?;
        Store::open(&self.store_path())
    }

    /// `None` before the first `init`: looking must not leave a home behind.
    pub fn existing_store(&self) -> Result<Option<Store>> {
        let path = self.store_path();
        let exists =
            path.try_exists().with_context(|| format!("cannot open the store {}", path.display()))?;
        exists.then(|| Store::open(&path)).transpose()
    }

    /// What to type in a shell to run Pathrule on this home.
    pub fn command(&self) -> String {
        let installed = self.installed(PROGRAM);
        let is_default = || user_folder().is_ok_and(|user| user.join(".pathrule") == self.0);
        if !installed.exists() || (is_default() && is_on_path(PROGRAM)) {
            PROGRAM.to_owned()
        } else {
            quoted(&installed)
        }
    }
}

pub fn user_folder() -> Result<PathBuf> {
    let folders =
        directories::BaseDirs::new().context("cannot find your home folder; set HOME or PATHRULE_HOME")?;
    Ok(folders.home_dir().to_owned())
}

/// A variable that is set but empty counts as unset.
pub fn folder_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The folder that a variable names, or else `default` in the user's home.
pub fn configured_folder(variable: &str, default: &str) -> Result<PathBuf> {
    folder_variable(variable)
        .map_or_else(|| Ok(user_folder()?.join(default)), |folder| Ok(std::path::absolute(folder)?))
}

pub fn is_on_path(program: &str) -> bool {
    std::env::var_os("PATH")
        .is_some_and(|path| std::env::split_paths(&path).any(|folder| folder.join(program).is_file()))
}

/// The path as one word of a shell command.
pub fn quoted(path: &Path) -> String {
    // Quoting fails only on a NUL byte, which no path holds.
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
}
