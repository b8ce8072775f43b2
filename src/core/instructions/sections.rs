//! Splits a Markdown file at its headings, and finds the files that it includes.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

/// Text up to this size stays together with its subsections.
const SECTION_BYTES: usize = 3_000;
/// Text without a heading is cut past this size, so that it fits in a reply.
const PART_BYTES: usize = 6_000;

/// The headings above a text, of which the first is the file's own or empty.
pub type Piece = (Vec<String>, String);

/// A section that is to stay a piece of its own.
pub struct Pin {
    pub headings: Vec<String>,
    pub has_subsections: bool,
}

struct Heading {
    level: usize,
    text: String,
    place: Range<usize>,
}

struct Outline<'a> {
    text: &'a str,
    pins: &'a [Pin],
    /// Where each block of the top level starts, and each item of a list there.
    breaks: Vec<usize>,
    pieces: Vec<Piece>,
}

pub fn split(text: &str, pins: &[Pin]) -> Vec<Piece> {
    let (mut headings, mut breaks, mut depth) = (Vec::<Heading>::new(), Vec::new(), 0);
    for (event, place) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
        match event {
            Event::Start(tag) => {
                if depth == 0 || (depth == 1 && tag == Tag::Item) {
                    breaks.push(text[..place.start].rfind('\n').map_or(0, |at| at + 1));
                }
                if let (Tag::Heading { level, .. }, 0) = (tag, depth) {
                    headings.push(Heading { level: level as usize, text: String::new(), place });
                }
                depth += 1;
            }
            Event::End(_) => depth -= 1,
            Event::Text(words) | Event::Code(words) => headings
                .last_mut()
                .filter(|last| last.place.contains(&place.start))
                .into_iter()
                .for_each(|last| last.text += &words),
            _ => {}
        }
    }
    // Prose above a line of dashes is a heading to Markdown, but not to its author.
    headings.retain(|heading| {
        !heading.text.trim().is_empty()
            && heading.text.len() <= 200
            && text[heading.place.clone()].trim_end().lines().count() <= 2
    });
    let mut outline = Outline { text, pins, breaks, pieces: Vec::new() };
    match headings.split_first() {
        Some((top, rest))
            if !has_substance(&text[..top.place.start])
                && rest.iter().all(|other| other.level > top.level) =>
        {
            outline.section(
                (top.level > 1).then(String::new).into_iter().chain([top.text.clone()]).collect(),
                top.place.end..text.len(),
                rest,
            )
        }
        _ => outline.section(vec![String::new()], 0..text.len(), &headings),
    }
    // A file of headings alone says what it has to say in them.
    if outline.pieces.is_empty() && !headings.is_empty() && includes(text).is_empty() {
        outline.parts(vec![String::new()], 0..text.len());
    }
    outline.pieces
}

impl Outline<'_> {
    fn section(&mut self, above: Vec<String>, place: Range<usize>, mut within: &[Heading]) {
        let is_pinned = self.pins.iter().any(|pin| pin.has_subsections && pin.headings == above);
        let holds_pin =
            self.pins.iter().any(|pin| pin.headings.len() > above.len() && pin.headings.starts_with(&above));
        let Some(first) = within.first().filter(|_| holds_pin || (place.len() > SECTION_BYTES && !is_pinned))
        else {
            return self.parts(above, place);
        };
        self.parts(above.clone(), place.start..first.place.start);
        while let Some((heading, rest)) = within.split_first() {
            let (own, others) =
                rest.split_at(rest.iter().take_while(|other| other.level > heading.level).count());
            let end = others.first().map_or(place.end, |next| next.place.start);
            // Such a heading is often an instruction by itself.
            let start = if has_substance(&self.text[heading.place.end..end]) {
                heading.place.end
            } else {
                heading.place.start
            };
            self.section([&above[..], std::slice::from_ref(&heading.text)].concat(), start..end, own);
            within = others;
        }
    }

    fn parts(&mut self, headings: Vec<String>, place: Range<usize>) {
        let (mut start, mut parts) = (place.start, Vec::new());
        while place.end - start > PART_BYTES {
            let limit = self.text.floor_char_boundary(start + PART_BYTES);
            let by_block = self.breaks[..self.breaks.partition_point(|at| *at <= limit)].last().copied();
            let by_line = self.text[start..limit].rfind('\n').map(|at| start + at + 1);
            let by_word = self.text[start..limit].rfind(' ').map(|at| start + at + 1);
            let end =
                [by_block, by_line, by_word].into_iter().flatten().find(|end| *end > start + PART_BYTES / 4);
            parts.push(start..end.unwrap_or(limit));
            start = end.unwrap_or(limit);
        }
        parts.push(start..place.end);
        parts.retain(|part| has_substance(&self.text[part.clone()]));
        for (index, part) in parts.iter().enumerate() {
            let mut headings = headings.clone();
            headings.extend((index > 0).then(|| format!("part {}", index + 1)));
            self.pieces.push((headings, trimmed(&self.text[part.clone()])));
        }
    }
}

/// Whether there is more than space, comments, horizontal rules and lines that only include a file.
fn has_substance(text: &str) -> bool {
    let outside_comments = text.split("<!--").enumerate().map(|(index, part)| match part.split_once("-->") {
        Some((_, after)) if index > 0 => after,
        _ => part,
    });
    let is_include = |line: &str| line.starts_with('@') && !line.contains(' ');
    outside_comments
        .flat_map(str::lines)
        .any(|line| line.contains(char::is_alphanumeric) && !is_include(line.trim()))
}

/// Without blank lines at either end, or the horizontal rule that led to the next section.
pub fn trimmed(text: &str) -> String {
    let text = text.trim_end();
    let text = text.strip_suffix("\n\n---").unwrap_or(text).trim_end();
    text.lines().skip_while(|line| line.trim().is_empty()).collect::<Vec<_>>().join("\n")
}

/// The words after each `@` outside code.
pub fn includes(text: &str) -> Vec<&str> {
    let (mut found, mut is_code) = (Vec::new(), false);
    for (event, place) in Parser::new(text).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => is_code = false,
            Event::Text(_) if !is_code => {
                // Read from the source, since the parser ends a text at each `_`.
                for at in text[place.clone()].match_indices('@').map(|(at, _)| place.start + at) {
                    if text[..at]
                        .chars()
                        .next_back()
                        .is_none_or(|before| before.is_whitespace() || "(*".contains(before))
                    {
                        let word =
                            text[at + 1..].split(|c: char| c.is_whitespace() || "#@".contains(c)).next();
                        found.extend(
                            word.map(|word| word.trim_end_matches(['.', ',', ';', ':', ')', '*', '!', '?'])),
                        );
                    }
                }
            }
            _ => {}
        }
    }
    found.retain(|word| !word.is_empty());
    found
}
