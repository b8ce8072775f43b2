//! Windsurf, built from its documentation. It has not been run. A hook can give its model no
//! context, so rules reach it only as the reason for a denial, which is exit code 2.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::event::{folder, id};
use super::hooks_file::{HooksFile, Layout};
use super::{Advice, Client, Event, Fields, Happening, Instructions, Output, Response, servers_file, tools};
use crate::features::home::user_folder;
use crate::features::setup::Edits;

const EVENTS: &[&str] = &["pre_write_code", "pre_run_command"];

pub struct Windsurf;

impl Client for Windsurf {
    fn name(&self) -> &'static str {
        "windsurf"
    }

    fn title(&self) -> &'static str {
        "Windsurf"
    }

    fn folder(&self) -> Result<PathBuf> {
        Ok(user_folder()?.join(Path::new(".codeium/windsurf")))
    }

    fn file_names(&self) -> &'static [&'static str] {
        &["hooks.json"]
    }

    fn agent_variable(&self) -> Option<&'static str> {
        None
    }

    fn event(&self, name: &str, input: &Fields) -> Option<Event> {
        let folder = folder(input.object(&["tool_info"]).text(&["cwd"]))?;
        let action = tools::action(
            name.strip_prefix("pre_").filter(|_| EVENTS.contains(&name))?,
            input,
            &["tool_info"],
            &folder,
        );
        let happening = Happening::Calling(action, Advice::Never);
        Some(Event {
            client: self.name(),
            session: id(input, &["trajectory_id"]),
            subagent: None,
            folder,
            happening,
        })
    }

    fn reply(&self, _: &str, Response { denial, notice, .. }: &Response) -> Output {
        let stdout = notice.as_ref().map_or(String::new(), |notice| format!("{notice}\n"));
        Output {
            stdout,
            stderr: denial.clone().unwrap_or_default(),
            code: if denial.is_some() { 2 } else { 0 },
            pause: None,
        }
    }

    /// There is no `|| true`, which would swallow the denial. Any other exit code passes.
    fn configure(&self, edits: &mut Edits) -> Result<()> {
        let file = HooksFile::open(edits, self.hook_file()?, Layout::Flat { version: None })?;
        let handler = json!({ "command": edits.command(self.name()), "show_output": true });
        file.set(edits, EVENTS, |_| handler.clone())
    }

    fn configure_server(&self, edits: &mut Edits) -> Result<()> {
        // Since its change of name it is reported to read the second.
        let renamed = Some(user_folder()?.join(".config/devin")).filter(|folder| folder.is_dir());
        [self.folder()?].into_iter().chain(renamed).try_for_each(|folder| {
            servers_file::set(
                edits,
                &folder.join("mcp_config.json"),
                "mcpServers",
                servers_file::entry(edits),
            )
        })
    }

    fn loads(&self, file: &Instructions) -> bool {
        (file.is(&["AGENTS.md", ".windsurfrules"]) || file.is_always_on_in(".windsurf/rules/", ".md"))
            && !file.is_included
    }
}
