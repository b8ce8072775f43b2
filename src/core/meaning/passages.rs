//! The texts by which an item is found: all of it, and each paragraph or bullet under its title.
//! One vector for a long item blurs the single sentence that a prompt is about.

use crate::core::knowledge::Content;

/// Shorter text says too little alone, and joins what follows.
const MIN_BYTES: usize = 60;
/// Bounds an item's time and memory. In a longer item, neighbours share a passage.
const MAX_PASSAGES: usize = 16;
/// More than any model here reads of one text.
const MAX_BYTES: usize = 2_500;

/// The whole item comes first.
pub fn of(content: &Content) -> Vec<String> {
    let titled =
        |text: &str| format!("{}\n{}", content.title, text[..text.floor_char_boundary(MAX_BYTES)].trim());
    let body = content
        .description
        .iter()
        .chain([&content.body])
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join("\n\n");
    let mut parts = blocks(&body, MIN_BYTES);
    if parts.len() > MAX_PASSAGES {
        parts = blocks(&body, body.len() / MAX_PASSAGES + 1);
    }
    let parts = if parts.len() > 1 { &parts[..] } else { &[] };
    [&&*body].into_iter().chain(parts).map(|text| titled(text)).collect()
}

fn blocks(text: &str, least: usize) -> Vec<&str> {
    let (mut starts, mut at, mut is_code) = (vec![0], 0, false);
    for line in text.split_inclusive('\n') {
        let marker = line.trim_start_matches(|c: char| c.is_ascii_digit());
        let is_numbered = marker.len() < line.len() && (marker.starts_with(". ") || marker.starts_with(") "));
        let is_start = line.trim().is_empty()
            || is_numbered
            || ["- ", "* ", "+ ", "#", "|"].iter().any(|mark| line.starts_with(mark));
        let last = starts[starts.len() - 1];
        if is_start && !is_code && at - last >= least && text.len() - at >= MIN_BYTES {
            starts.push(at);
        }
        is_code ^= line.trim_start().starts_with("```");
        at += line.len();
    }
    starts.push(text.len());
    starts.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect()
}
