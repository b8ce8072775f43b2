//! What Signals puts on this machine: the skill, and on the user's word an SDK in the project.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::authoring::Editor;
use super::disk::read_text;
use super::project::Project;
use crate::core::knowledge::{Content, Id, Kind, keyword};
use crate::store::Author;

const SKILL_ID: &str = "signals-skill";
/// In the first line of each SDK. A file without it is the user's own.
const SIGNATURE: &str = "Pathrule Signals.";

keyword!(Language { JavaScript = "js", Python = "python" });

/// Says whether it added it. One that is there, also in the trash, is the team's to change.
pub fn add_skill(project: &Project, author: &Author) -> Result<bool> {
    let id = Id::parse(SKILL_ID)?;
    if project.store.item_by_id(project.workspace().num, &id)?.is_some() {
        return Ok(false);
    }
    let description = Some("To instrument the app with Pathrule Signals: error reporting, events and feedback that reach agents as incidents".to_owned());
    let content = Content {
        scopes: Vec::new(),
        description,
        ..Content::new(Kind::Skill, "Instrument the app with Signals", include_str!("skill.md"))
    };
    Editor::new(project, author).add_as(Some(id), content).map(|saved| saved.changed)
}

/// It holds the server's address and its own place in the workspace, and no key.
pub fn write_sdk(project: &Project, language: Language, folder: &str, server: &str) -> Result<PathBuf> {
    let (name, source) = match language {
        Language::JavaScript => ("pathrule-signals.mjs", include_str!("sdk.js")),
        Language::Python => ("pathrule_signals.py", include_str!("sdk.py")),
    };
    let outside = || format!("{folder} leads out of the workspace");
    let path = project.place.path(folder)?.join(name).with_context(outside)?;
    let (file, real) = (
        project.place.on_disk(&path),
        project.place.within(&project.place.on_disk(&path)).with_context(outside)?,
    );
    let is_free = file.symlink_metadata().is_err()
        || read_text(&file)
            .is_ok_and(|text| text.lines().next().is_some_and(|line| line.contains(SIGNATURE)));
    ensure!(is_free, "{} is another file, and was left as it is", file.display());
    let [server, own] = [server, real.as_str()].map(|text| serde_json::json!(text).to_string());
    let write = || {
        file.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        std::fs::write(&file, source.replace("\"SERVER_URL\"", &server).replace("\"OWN_PATH\"", &own))
    };
    write().with_context(|| format!("cannot write {}", file.display())).map(|()| file)
}
