//! Reads instruction files, following links and includes as far as the workspace goes.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::Report;
use crate::core::instructions::{self, Entries, Format, Reach, Role};
use crate::core::knowledge::{OriginFile, WorkspacePath, front_matter, secrets};
use crate::features::clients::{CLIENTS, Instructions};
use crate::features::disk::read_text;
use crate::features::git;
use crate::features::project::Place;

/// Claude Code's own limit.
const MAX_INCLUDE_DEPTH: usize = 5;
const MAX_LINKS: usize = 8;
/// Any other file is source code or data, which must not become knowledge that a team shares.
const PROSE_ENDINGS: [&str; 6] = [".md", ".mdc", ".mdx", ".markdown", ".txt", ".rst"];
const PROSE_NAMES: [&str; 5] =
    ["/readme", "/contributing", "/.cursorrules", "/.clinerules", "/.windsurfrules"];

pub struct Reader<'a> {
    place: &'a Place,
    /// Whether what looks like a credential may stay.
    is_allowed: &'a dyn Fn(&str) -> bool,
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
    pub fn read(
        place: &'a Place,
        files: &BTreeSet<WorkspacePath>,
        entries: Entries,
        is_allowed: &'a dyn Fn(&str) -> bool,
    ) -> Self {
        let mut reader =
            Self { place, is_allowed, entries, whole: HashSet::new(), report: Report::default() };
        for path in files {
            match reader.entry(path) {
                Ok(()) => reader.report.files.push(name(path)),
                Err(error) => reader.report.errors.push(format!("{}: {error:#}", name(path))),
            }
        }
        for list in [&mut reader.report.redacted, &mut reader.report.warnings] {
            let mut seen = HashSet::new();
            list.retain(|line| seen.insert(line.clone()));
        }
        reader
    }

    fn entry(&mut self, entry: &WorkspacePath) -> Result<()> {
        let (role, first) = (Role::of_named(entry), self.file(entry)?);
        let (front, body) = front_matter::split(&first.text)?;
        let mut reach = role.reach(&front);
        ensure!(
            !(body.contains("\n<<<<<<< ") || body.starts_with("<<<<<<< ")) || !body.contains("\n>>>>>>> "),
            "it has an unresolved merge conflict"
        );
        if role.format != Format::Agents && front_matter::has_stray_field(body) {
            reach.warnings.push(
                "its scope was not read, since the fields are not between two lines of `---` at the top"
                    .to_owned(),
            );
        }
        if front.has("enforcement") || front.has("checks") {
            reach.warnings.push(
                "only an exported file, with `pathrule: rule`, can have checks or be strict".to_owned(),
            );
        }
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
            // What git ignores is not the team's.
            let is_ignored = || {
                git::output(
                    &self.place.on_disk(&WorkspacePath::root()),
                    &["check-ignore", "--quiet", "--", &origin.path],
                )
                .is_ok()
            };
            let is_local =
                [entry, &file.path].iter().any(|path| path.as_str().to_lowercase().ends_with(".local.md"));
            self.entries.add(
                &role,
                &reach,
                &origin,
                &file.text,
                is_local || (origin.via.is_some() && is_ignored()),
            )?;
            let mut mentioned = HashSet::new();
            for word in instructions::includes(&file.text).into_iter().filter(|word| {
                matches!(role.format, Format::Agents | Format::Claude | Format::Single)
                    && mentioned.insert(*word)
            }) {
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
        let path = self.place.within(&on_disk).filter(|_| !word.starts_with('~'));
        if !(is_prose(word) || (path.is_some() && on_disk.is_file())) {
            return Ok(None);
        }
        let path = path.context("it is outside the workspace")?;
        ensure!(on_disk.exists(), "it does not exist");
        ensure!(depth < MAX_INCLUDE_DEPTH, "includes go more than {MAX_INCLUDE_DEPTH} files deep");
        let file = self.file(&path)?;
        front_matter::split(&file.text)?;
        Ok(Some(file))
    }

    fn file(&mut self, path: &WorkspacePath) -> Result<File> {
        let mut on_disk = self.place.on_disk(path);
        for links in 0..MAX_LINKS {
            let path = self.place.within(&on_disk).context("it is a link that leads out of the workspace")?;
            ensure!(
                is_prose(path.as_str()) && !path.names().any(|name| name == ".git"),
                "{} is not a document",
                name(&path)
            );
            let text = read_text(&self.place.on_disk(&path))?.replace("\r\n", "\n").replace('\r', "\n");
            // Models write such files within a code fence, and people save them so.
            let fenced = text
                .trim()
                .strip_prefix("````")
                .and_then(|rest| rest.split_once('\n')?.1.strip_suffix("````"));
            let mut text = fenced.filter(|inner| inner.starts_with("---")).unwrap_or(&text).to_owned();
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
            let redacted = secrets::redact_unless(&mut text, self.is_allowed);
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

fn is_prose(path: &str) -> bool {
    PROSE_ENDINGS.iter().chain(&PROSE_NAMES).any(|ending| path.to_lowercase().ends_with(ending))
}
