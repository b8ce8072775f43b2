//! Finds the files to import.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

use crate::core::instructions::{Format, Role};
use crate::core::knowledge::record::Record;
use crate::core::knowledge::{Content, Kind, WorkspacePath, markdown};
use crate::features::disk::{DERIVED_FOLDERS, read_text, resolve};
use crate::features::git;
use crate::features::project::{Place, Project};

#[derive(Default)]
pub struct Found {
    pub instructions: Vec<WorkspacePath>,
    /// Files of a Markdown export, each with its name.
    pub exported: Vec<(Record, String)>,
    /// Markdown files in a named folder that are neither.
    pub skipped: Vec<String>,
    pub errors: Vec<String>,
}

/// In a folder that is no repository, every instruction file counts as tracked.
pub fn tracked(project: &Project) -> Result<Found> {
    let place = &project.place;
    let (top, root, mut found) =
        (place.on_disk(&WorkspacePath::root()), WorkspacePath::root(), Found::default());
    let mut paths: Vec<WorkspacePath> = Vec::new();
    if !top.join(".git").exists() {
        paths.extend(walk(&top).filter_map(|path| spelled(place, &path)));
    } else {
        for path in git::files(&top, &["--recurse-submodules"])?.iter().filter_map(|name| root.join(name)) {
            // `.cursor/rules` may be a link to a folder that several clients share.
            let on_disk = || place.on_disk(&path);
            if path.as_str().contains("/.")
                && on_disk().is_symlink()
                && on_disk().is_dir()
                && place.within(&on_disk()).is_some()
            {
                paths.extend(
                    walk(&on_disk())
                        .filter_map(|file| path.join(file.strip_prefix(on_disk()).ok()?.to_str()?)),
                );
            } else {
                paths.push(path);
            }
        }
    }
    for path in paths.into_iter().filter(|path| !path.names().any(|name| name == "node_modules")) {
        let Some(role) = Role::of(&path).filter(|_| place.exists(&path)) else { continue };
        let on_disk = place.on_disk(&path);
        let record = place.within(&on_disk).and_then(|_| exported(&on_disk).ok()?);
        let mut add = || match record.clone() {
            // The store has the same or a newer version of what it exported.
            Some(record) if is_stored(project, &record)? => Ok(()),
            Some(record) if role.format == Format::Skill => {
                let record = Record { content: Content { supersedes: None, ..record.content }, ..record };
                only_skill(project, record).map(|record| found.exported.push((record, path.to_string())))
            }
            _ => {
                found.instructions.push(path.clone());
                Ok(())
            }
        };
        if let Err(error) = add() {
            found.errors.push(format!("{path}: {error:#}"));
        }
    }
    Ok(found)
}

/// The instruction files that git neither tracks nor ignores.
pub fn untracked(place: &Place) -> Vec<String> {
    let root = WorkspacePath::root();
    let mut names =
        git::files(&place.on_disk(&root), &["--others", "--exclude-standard"]).unwrap_or_default();
    names.retain(|name| root.join(name).is_some_and(|path| Role::of(&path).is_some()));
    names
}

pub fn is_markdown(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let role = || Role::of(&WorkspacePath::root().join(&std::path::absolute(path).ok()?.to_string_lossy())?);
    ["md", "mdc", "markdown"].iter().any(|known| extension == *known) || role().is_some()
}

/// Adds a file that the user named, or what a named folder holds.
pub fn named(project: &Project, path: &Path, found: &mut Found) {
    let place = &project.place;
    let is_folder = path.is_dir();
    for file in walk(path).filter(|file| is_markdown(file)).chain((!is_folder).then(|| path.to_owned())) {
        let mut add = || {
            let own = spelled(place, &std::path::absolute(&file)?);
            let role = own.as_ref().and_then(Role::of);
            if own.is_some() && place.within(&std::path::absolute(&file)?).is_none() {
                bail!("it is a link that leads out of the workspace");
            }
            let is_skill =
                file.ends_with("SKILL.md") || role.as_ref().is_some_and(|role| role.format == Format::Skill);
            // Whatever a client's own file claims to be, it must not make or change a strict rule.
            let is_clients = role.is_some() && !is_skill;
            match (exported(&file).or_else(|error| if is_clients { Ok(None) } else { Err(error) })?, own) {
                (Some(record), _) if is_clients && is_stored(project, &record)? => {}
                (Some(record), _) if !is_clients => {
                    let record = if is_skill { only_skill(project, record)? } else { record };
                    found.exported.push((record, file.display().to_string()));
                }
                (None, _) if is_folder && role.is_none() && !is_skill => {
                    found.skipped.push(file.display().to_string())
                }
                (_, own) => {
                    found.instructions.push(own.context("it is outside the workspace; copy it in first")?)
                }
            }
            anyhow::Ok(())
        };
        if let Err(error) = add() {
            found.errors.push(format!("{}: {error:#}", file.display()));
        }
    }
}

fn is_stored(project: &Project, record: &Record) -> Result<bool> {
    let known = project.store.item_with_content(project.workspace().num, &record.content)?;
    Ok(known.is_some_and(|item| Some(item.id) == record.id))
}

/// Agents write `SKILL.md` files, so one has no say over anything but skills.
fn only_skill(project: &Project, record: Record) -> Result<Record> {
    ensure!(record.content.kind == Kind::Skill, "a SKILL.md cannot be a {}", record.content.kind);
    for id in record.id.iter().chain(&record.content.supersedes) {
        let known = project.store.item_by_id(project.workspace().num, id)?;
        ensure!(
            known.is_none_or(|item| item.content().kind != Kind::Rule),
            "a SKILL.md cannot replace the rule {id}"
        );
    }
    Ok(record)
}

fn exported(path: &Path) -> Result<Option<Record>> {
    markdown::read(&read_text(path)?)
}

/// The path under the name that it was given, which decides its role, and not where it leads.
fn spelled(place: &Place, path: &Path) -> Option<WorkspacePath> {
    let folder = resolve(path.parent()?);
    let top = place.on_disk(&WorkspacePath::root());
    let alias = folder
        .aliases
        .iter()
        .find_map(|alias| WorkspacePath::root().join(alias.strip_prefix(&top).ok()?.to_str()?));
    alias.or_else(|| place.within(&folder.real))?.join(path.file_name()?.to_str()?)
}

/// The files below a folder, in order.
fn walk(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    let is_derived = |entry: &walkdir::DirEntry| {
        DERIVED_FOLDERS.iter().any(|name| entry.file_name() == *name)
            && !entry.path().join("SKILL.md").exists()
    };
    entries
        .filter_entry(move |entry| !is_derived(entry))
        .flatten()
        .map(|entry| entry.into_path())
        .filter(|path| !path.is_dir())
}
