//! What every command gets: the home, the output, and who is calling from where.

use std::path::PathBuf;

use anyhow::{Context as _, Result};

use super::output::Output;
use super::{AllowSecret, table, view};
use crate::features::clients;
use crate::features::home::Home;
use crate::features::project::Project;
use crate::store::{ASK_A_PERSON, Author};

pub struct Context {
    pub home: Home,
    pub out: Output,
}

impl Context {
    pub(super) fn folder(&self) -> Result<PathBuf> {
        std::env::current_dir().context("cannot tell which folder this is")
    }

    pub(super) fn project(&self) -> Result<Project> {
        let project = Project::open(&self.home, &self.folder()?)?;
        crate::features::daemon::ensure(&self.home, &project.store);
        Ok(project)
    }

    pub(super) fn author(&self) -> Author {
        let name = ["USER", "LOGNAME"].iter().find_map(|name| std::env::var(name).ok());
        let agent = clients::running_agent().map(|client| client.name().to_owned());
        Author {
            is_agent: agent.is_some(),
            allows_secrets: false,
            name: agent
                .map(|client| format!("{client} (agent)"))
                .or(name)
                .unwrap_or_else(|| "user".to_owned()),
            now: jiff::Timestamp::now(),
        }
    }

    pub(super) fn author_allowing(&self, secrets: &AllowSecret) -> Result<Author> {
        let author = Author { allows_secrets: secrets.allow_secret, ..self.author() };
        anyhow::ensure!(
            !(author.is_agent && author.allows_secrets),
            "an agent may not allow a credential; {ASK_A_PERSON}"
        );
        Ok(author)
    }

    /// Prints `value` for `--json`, and else `text`.
    pub(super) fn report(&mut self, value: serde_json::Value, text: impl AsRef<str>) -> Result<()> {
        if self.out.json { self.out.value(&value) } else { self.out.line(text) }
    }

    pub(super) fn listing<T: serde::Serialize, const N: usize>(
        &mut self,
        items: Vec<T>,
        if_empty: &str,
        columns: [(&'static str, anstyle::Style); N],
        row: impl Fn(&T) -> [String; N],
    ) -> Result<()> {
        if self.out.json || items.is_empty() {
            return self.report(serde_json::json!(view::Listing { items }), if_empty);
        }
        let mut table = table::Table::new(columns);
        items.iter().for_each(|item| table.row(row(item).each_ref().map(String::as_str)));
        table.print(&mut self.out)
    }

    pub(super) fn ensure_person(&self) -> Result<()> {
        anyhow::ensure!(clients::running_agent().is_none(), "an agent may not do this; {ASK_A_PERSON}");
        Ok(())
    }

    /// For commands that take all rules away at once. The hook stops an agent that types one; this
    /// stops a script that the agent wrote.
    pub(super) fn ensure_not_loosened_by_agent(&self) -> Result<()> {
        let Some(store) = clients::running_agent().and_then(|_| self.home.existing_store().ok()?) else {
            return Ok(());
        };
        for workspace in store.workspaces()?.iter().filter(|workspace| workspace.attached) {
            anyhow::ensure!(
                !store.has_strict_rules(workspace.num)?,
                "an agent may not do this while strict rules apply; {ASK_A_PERSON}"
            );
        }
        Ok(())
    }
}
