//! Asks the user. Nothing is asked without a terminal.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};

use super::Usage;
use super::output::Output;
use crate::core::text::printable;

pub fn yes(out: &mut Output, question: &str) -> Result<bool> {
    out.flush()?;
    write!(io::stderr(), "{} [y/N] ", printable(question))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

#[derive(clap::Args)]
pub struct Secrets {
    /// Read each password or passphrase, and then any two-step code, from a line of stdin
    #[arg(long, visible_alias = "passphrase-stdin")]
    password_stdin: bool,
}

impl Secrets {
    pub fn read(&self, prompt: &str) -> Result<String> {
        if self.password_stdin {
            let line = io::stdin()
                .lines()
                .next()
                .transpose()?
                .ok_or(Usage("stdin has too few lines; give one password a line"))?;
            return Ok(line.trim_start_matches('\u{feff}').to_owned());
        }
        ensure!(
            io::stdin().is_terminal(),
            Usage("this needs a password; without a terminal, add --password-stdin")
        );
        Ok(rpassword::prompt_password(format!("{}: ", printable(prompt)))?)
    }

    pub fn code(&self) -> Result<String> {
        let missing =
            Usage("this also needs a code from your authenticator, on the line after the passwords");
        self.read("A code from your authenticator")
            .map_err(|error| if error.is::<Usage>() { missing.into() } else { error })
    }

    /// What is typed unseen is typed twice.
    pub fn read_new(&self, prompt: &str) -> Result<String> {
        let secret = self.read(prompt)?;
        ensure!(self.password_stdin || secret == self.read("Again")?, "the two differ");
        Ok(secret)
    }
}
