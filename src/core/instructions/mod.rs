//! Turns the instruction files of coding agents into items.

mod format;
mod globs;
mod sections;

use std::collections::HashMap;

use anyhow::Result;

pub use format::{Format, Reach, Role};
use sections::Pin;
pub use sections::includes;

use super::knowledge::front_matter::{self, FrontMatter};
use super::knowledge::{Content, Id, Kind, MAX_SCOPES, Origin, OriginFile, Priority, Scope};
use super::text::summary;

const MAX_TITLE_CHARACTERS: usize = 160;
const MAX_DESCRIPTION_CHARACTERS: usize = 2000;

/// An item as the files have it.
pub struct Entry {
    pub content: Content,
    /// For each place that it stands in: the file, its headings, and how many such came before.
    pub keys: Vec<String>,
}

/// The entries of several files. The same text under the same headings is one entry.
#[derive(Default)]
pub struct Entries {
    pub list: Vec<Entry>,
    by_text: HashMap<(Kind, bool, Id), usize>,
    pins: HashMap<String, Vec<Pin>>,
}

impl Entries {
    /// Keeps an earlier entry's bounds, however its file grows or shrinks, so that what a user did to
    /// it is not spread over other items.
    pub fn pin(&mut self, keys: &[String], content: &Content) {
        for key in keys {
            let mut parts: Vec<String> = key.split('\n').map(str::to_owned).collect();
            parts.pop();
            let Some((file, headings)) = parts.split_first() else { continue };
            let has_subsections = content.body.starts_with('#') || content.body.contains("\n#");
            self.pins
                .entry(file.clone())
                .or_default()
                .push(Pin { headings: headings.to_vec(), has_subsections });
        }
    }

    /// `text` is that of `file.path`, which is read in the role of the file that leads to it.
    pub fn add(
        &mut self,
        role: &Role,
        reach: &Reach,
        file: &OriginFile,
        text: &str,
        is_personal: bool,
    ) -> Result<()> {
        let (front, body) = front_matter::split(text)?;
        let name = name(role, file, &front);
        let mut pieces = match role.format {
            Format::Skill => vec![(Vec::new(), sections::trimmed(body))],
            _ => sections::split(body, self.pins.get(&file.path).map_or(&[], Vec::as_slice)),
        };
        pieces.retain(|(_, body)| !body.is_empty());
        let is_only_described = pieces.is_empty();
        pieces.extend(front.text("description").filter(|_| is_only_described).map(|text| (Vec::new(), text)));
        let mut seen = HashMap::<_, usize>::new();
        for (index, (headings, body)) in pieces.into_iter().enumerate() {
            let title = title(&name, &headings);
            let mut content = Content::new(Kind::Rule, summary(&title, MAX_TITLE_CHARACTERS), body);
            let description = front.text("description");
            if role.format == Format::Skill {
                content.kind = Kind::Skill;
                content.description = description.map(|text| summary(&text, MAX_DESCRIPTION_CHARACTERS));
            } else if let Some(description) =
                description.filter(|_| index == 0 && !is_only_described && reach.scopes.is_empty())
            {
                // It says when the text is wanted, which is what a prompt has to match.
                content.body = format!("{description}\n\n{}", content.body);
            }
            content.scopes = reach.scopes.clone();
            content.priority = reach.is_everywhere().then_some(Priority::High);
            content.personal = is_personal;
            content.origin = Some(Origin { files: vec![file.clone()], digest: Id::of(&content.body) });

            let place = headings.join("\n");
            let earlier = seen.entry(place.clone()).and_modify(|count| *count += 1).or_default();
            let key = format!("{}\n{place}\n{earlier}", file.path);
            let own_name = if role.format == Format::Skill { &name } else { &place };
            self.fold(Id::of(&(own_name, &content.body)), content.validated()?, key);
        }
        Ok(())
    }

    fn fold(&mut self, text: Id, content: Content, key: String) {
        let text = (content.kind, content.personal, text);
        let has_room = |known: &&mut Entry| known.content.scopes.len() + content.scopes.len() <= MAX_SCOPES;
        let Some(known) = self.by_text.get(&text).map(|index| &mut self.list[*index]).filter(has_room) else {
            self.by_text.insert(text, self.list.len());
            return self.list.push(Entry { content, keys: vec![key] });
        };
        known.keys.push(key);
        let kept = &mut known.content;
        kept.priority = kept.priority.min(content.priority);
        for scope in content.scopes {
            kept.scopes.extend((!kept.scopes.contains(&scope)).then_some(scope));
        }
        if kept.scopes.contains(&Scope::everything()) {
            kept.scopes = vec![Scope::everything()];
        }
        if let Some((origin, new)) = kept.origin.as_mut().zip(content.origin) {
            origin.files.extend(new.files);
            origin.files.sort();
            origin.files.dedup();
        }
    }
}

/// What to call a file whose headings do not say.
fn name(role: &Role, file: &OriginFile, front: &FrontMatter) -> String {
    let mut names = file.path.rsplit('/');
    let (own, folder) = (names.next().unwrap_or_default(), names.next());
    let stem = own.split('.').next().unwrap_or_default();
    match front.text("name") {
        Some(name) => name,
        None if stem.eq_ignore_ascii_case("SKILL") || stem == "RULE" => folder.unwrap_or(stem).to_owned(),
        None if stem.is_empty() || role.format == Format::Agents => file.path.clone(),
        None => {
            let words = stem.replace(['-', '_'], " ");
            let (first, rest) = words.split_at(words.ceil_char_boundary(1));
            first.to_uppercase() + rest
        }
    }
}

/// The first heading is the file's own, and is empty if it has none.
fn title(name: &str, headings: &[String]) -> String {
    let is_file_name =
        |heading: &str| heading.is_empty() || (heading.ends_with(".md") && !heading.contains(' '));
    let Some((top, below)) = headings.split_first() else { return name.to_owned() };
    let top = if is_file_name(top) { name } else { top };
    let nearest = below[below.len().saturating_sub(2)..].iter().map(String::as_str);
    [top].into_iter().chain(nearest).collect::<Vec<_>>().join(" > ")
}
