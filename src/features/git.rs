//! Runs git, for commands that the user gave. The hook and the MCP tools never do.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub fn is_in_repository(folder: &Path) -> bool {
    folder.ancestors().any(|folder| folder.join(".git").exists())
}

/// Git is not to fetch what a partial clone lacks, since nobody asked for the network.
fn git(folder: &Path, arguments: &[&str]) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).args(arguments);
    // A diff that the user asked for needs the files' text.
    if arguments[0] != "diff" {
        git.env("GIT_ALLOW_PROTOCOL", "");
    }
    git
}

pub fn output(folder: &Path, arguments: &[&str]) -> Result<Vec<u8>> {
    ensure!(is_in_repository(folder), "{} is not in a git repository", folder.display());
    let output = git(folder, arguments).stdin(Stdio::null()).output().context("cannot run git")?;
    let error = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "git {} failed: {}",
        arguments[0],
        error.lines().next().unwrap_or_default()
    );
    Ok(output.stdout)
}

/// `git ls-files`, from `folder`.
pub fn files(folder: &Path, options: &[&str]) -> Result<Vec<String>> {
    let names = output(folder, &[&["ls-files", "-z"], options].concat())?;
    Ok(String::from_utf8_lossy(&names).split_terminator('\0').map(str::to_owned).collect())
}

/// Those of the names, each ended by a NUL, that git ignores.
pub fn ignored(folder: &Path, names: &str) -> Result<Vec<String>> {
    let mut input = tempfile::tempfile()?;
    input.write_all(names.as_bytes()).and_then(|()| input.rewind())?;
    // It exits with 1 if there are none.
    let output =
        git(folder, &["check-ignore", "-z", "--stdin"]).stdin(input).output().context("cannot run git")?;
    ensure!(
        matches!(output.status.code(), Some(0 | 1)),
        "git check-ignore failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).split_terminator('\0').map(str::to_owned).collect())
}
