//! Reads instruction files, following links and includes as far as the workspace goes.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::Report;
use crate::core::instructions::{self, Entries, Format, Reach, Role};
use crate::core::knowledge::{OriginFile, WorkspacePath, front_matter, secrets};
use crate::features::clients::{CLIENTS, Instructions};
use crate::features::disk::read_text;
use crate::features::project::Place;

/// Claude Code's own limit.
const MAX_INCLUDE_DEPTH: usize = 5;
const MAX_LINKS: usize = 8;
/// Any other file is source code or data, which must not become knowledge that a team shares.
const PROSE: [&str; 6] = ["md", "mdc", "mdx", "markdown", "txt", "rst"];

pub struct Reader<'a> {
    place: &'a Place,
    allows_secrets: bool,
    pub entries: Entries,
    /// The files that were read with all that they include, so that what they lack is really gone.
    pub whole: HashSet<WorkspacePath>,
    pub report: Report,
}

struct File {
    /// Where the text is, once links are followed.
    path: WorkspacePath,
    text: String,
    /// Whether a link on the way was only a file with its target's name in it.
    is_by_text_link: bool,
}

impl<'a> Reader<'a> {
    pub fn read(place: &'a Place, files: &BTreeSet<WorkspacePath>, allows_secrets: bool) -> Self {
        let (entries, whole, report) = Default::default();
        let mut reader = Self { place, allows_secrets, entries, whole, report };
        for path in files {
            match reader.entry(path) {
                Ok(()) => reader.report.files.push(name(path)),
                Err(error) => reader.report.errors.push(format!("{}: {error:#}", name(path))),
            }
        }
        for list in [&mut reader.report.redacted, &mut reader.report.warnings] {
            list.sort();
            list.dedup();
        }
        reader
    }

    fn entry(&mut self, entry: &WorkspacePath) -> Result<()> {
        let (role, first) = (Role::of_named(entry), self.file(entry)?);
        let reach = role.reach(&front_matter::split(&first.text)?.0);
        self.report
            .warnings
            .extend(reach.warnings.iter().map(|warning| format!("{}: {warning}", name(entry))));
        let is_loaded = !first.is_by_text_link && role.base == WorkspacePath::root();
        let (mut seen, mut is_whole) = (HashSet::from([first.path.clone()]), true);
        let mut pending = VecDeque::from([(first, 0)]);
        while let Some((file, depth)) = pending.pop_front() {
            let loaded_by = self.loaders(entry, &reach, &file, depth > 0).filter(|_| is_loaded).collect();
            let origin = OriginFile {
                path: name(&file.path),
                via: (file.path != *entry).then(|| name(entry)),
                loaded_by,
            };
            self.entries.add(&role, &reach, &origin, &file.text)?;
            for word in instructions::includes(&file.text)
                .into_iter()
                .filter(|_| matches!(role.format, Format::Agents | Format::Claude | Format::Single))
            {
                match self.included(&file.path, word, depth) {
                    Ok(found) => pending.extend(
                        found.filter(|found| seen.insert(found.path.clone())).map(|found| (found, depth + 1)),
                    ),
                    Err(error) => {
                        is_whole &= error.downcast_ref::<std::io::Error>().is_none();
                        self.report
                            .warnings
                            .push(format!("{}: @{word} was not included: {error:#}", name(&file.path)));
                    }
                }
            }
        }
        self.whole.extend(is_whole.then(|| entry.clone()));
        Ok(())
    }

    fn loaders(
        &self,
        entry: &WorkspacePath,
        reach: &Reach,
        file: &File,
        is_included: bool,
    ) -> impl Iterator<Item = String> + use<> {
        let file = Instructions { name: &name(entry), reach, is_included, bytes: file.text.len() };
        let clients: Vec<_> =
            CLIENTS.into_iter().filter(|client| reach.is_everywhere() && client.loads(&file)).collect();
        clients.into_iter().map(|client| client.name().to_owned())
    }

    /// `None` if the word names no file, as `@scope/package` and `@someone` do not.
    fn included(&mut self, from: &WorkspacePath, word: &str, depth: usize) -> Result<Option<File>> {
        let on_disk = self.place.on_disk(from).with_file_name("").join(word);
        let extension =
            Path::new(word).extension().map(|extension| extension.to_string_lossy().to_lowercase());
        let is_prose = match &extension {
            Some(extension) => PROSE.contains(&extension.as_str()),
            None => {
                on_disk.file_name().is_some_and(|name| name.to_string_lossy().starts_with(char::is_uppercase))
            }
        };
        let path = self.place.within(&on_disk).filter(|_| !word.starts_with('~'));
        let names_a_file = (is_prose && extension.is_some()) || (path.is_some() && on_disk.is_file());
        if !names_a_file {
            return Ok(None);
        }
        let path = path.context("it is outside the workspace")?;
        ensure!(on_disk.exists(), "it does not exist");
        ensure!(is_prose, "it is not a document, and only the reference to it is kept");
        ensure!(depth < MAX_INCLUDE_DEPTH, "includes go more than {MAX_INCLUDE_DEPTH} files deep");
        let file = self.file(&path)?;
        front_matter::split(&file.text)?;
        Ok(Some(file))
    }

    fn file(&mut self, path: &WorkspacePath) -> Result<File> {
        let mut on_disk = self.place.on_disk(path);
        for links in 0..MAX_LINKS {
            let path = self.place.within(&on_disk).context("it is a link that leads out of the workspace")?;
            let mut text = read_text(&self.place.on_disk(&path))?.replace("\r\n", "\n").replace('\r', "\n");
            // Where git cannot make symlinks, it writes the target's name into the file.
            let target = text.trim();
            on_disk = self.place.on_disk(&path).with_file_name("").join(target);
            if target.len() < 256
                && !target.contains('\n')
                && super::is_markdown(Path::new(target))
                && on_disk.is_file()
            {
                continue;
            }
            let redacted = if self.allows_secrets { Vec::new() } else { secrets::redact(&mut text) };
            self.report
                .redacted
                .extend(redacted.iter().map(|(line, what)| format!("{}, line {line}: {what}", name(&path))));
            return Ok(File { path, text, is_by_text_link: links > 0 });
        }
        anyhow::bail!("it is a link that leads back to itself")
    }
}

fn name(path: &WorkspacePath) -> String {
    path.as_str()[1..].to_owned()
}
