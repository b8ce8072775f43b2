//! Runs git, for commands that the user gave. The hook and the MCP tools never do.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub fn is_in_repository(folder: &Path) -> bool {
    folder.ancestors().any(|folder| folder.join(".git").exists())
}

pub fn output(folder: &Path, arguments: &[&str]) -> Result<Vec<u8>> {
    ensure!(is_in_repository(folder), "{} is not in a git repository", folder.display());
    let output = Command::new("git").current_dir(folder).args(arguments).stdin(Stdio::null()).output();
    let output = output.context("cannot run git")?;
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
