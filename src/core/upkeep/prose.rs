//! The sentences of a markdown body. Code blocks are left out, since examples show the wrong way too.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

/// A heading or a lead-in with one of these turns the list below it into what not to do.
const WARNINGS: [&str; 12] = [
    "anti-pattern",
    "antipattern",
    "avoid",
    "don't",
    "don’t",
    "do not",
    "never",
    "forbidden",
    "mistake",
    "wrong",
    "❌",
    "prohibited",
];

pub struct Sentence {
    /// Inline code keeps its backticks.
    pub text: String,
    /// It is in a list of things not to do.
    pub is_warned_of: bool,
}

pub fn warns(text: &str) -> bool {
    let text = text.to_lowercase();
    WARNINGS.iter().any(|word| text.contains(word))
}

pub fn sentences(body: &str) -> Vec<Sentence> {
    let (mut all, mut block) = (Vec::new(), String::new());
    let (mut is_code, mut under_heading, mut after_lead_in, mut lists) = (false, false, false, 0);
    for event in Parser::new_ext(body, Options::ENABLE_TABLES) {
        match &event {
            Event::Text(text) if !is_code => block += text,
            Event::Code(code) => block += &format!("`{code}`"),
            Event::SoftBreak | Event::HardBreak => block.push('\n'),
            Event::Start(Tag::Emphasis | Tag::Strong | Tag::Link { .. })
            | Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link) => {}
            Event::End(TagEnd::Heading(_)) => {
                (under_heading, after_lead_in) = (warns(&std::mem::take(&mut block)), false)
            }
            Event::Start(_) | Event::End(_) => {
                let is_warned_of = lists > 0 && (under_heading || after_lead_in);
                all.extend(
                    split(&block).map(|text| Sentence { text: text.replace('\n', " "), is_warned_of }),
                );
                if !block.is_empty() && (lists == 0 || block.ends_with(':')) {
                    after_lead_in = block.len() < 80 && warns(&block) && !block.ends_with('.');
                }
                block.clear();
                is_code = matches!(event, Event::Start(Tag::CodeBlock(_)));
                lists += i32::from(matches!(event, Event::Start(Tag::List(_))))
                    - i32::from(matches!(event, Event::End(TagEnd::List(_))));
            }
            _ => {}
        }
    }
    all
}

/// At a full stop before a space, and at a line break before a capital. Never inside inline code.
fn split(block: &str) -> impl Iterator<Item = &str> {
    let (mut is_code, mut ends) = (false, vec![0]);
    for (at, character) in block.char_indices() {
        let (before, rest) = (&block[..at], &block[at + character.len_utf8()..]);
        is_code ^= character == '`';
        let is_short_form = || ["e.g", "i.e", "vs", "etc"].iter().any(|form| before.ends_with(form));
        let is_end = match character {
            '.' | '!' | '?' | ';' => rest.starts_with(char::is_whitespace) && !is_short_form(),
            '\n' => {
                rest.starts_with(char::is_uppercase) && rest.chars().nth(1).is_some_and(char::is_lowercase)
            }
            '。' | '—' => true,
            _ => false,
        };
        ends.extend((is_end && !is_code).then_some(block.len() - rest.len()));
    }
    ends.push(block.len());
    (1..ends.len())
        .map(move |at| block[ends[at - 1]..ends[at]].trim_end_matches('—').trim())
        .filter(|sentence| !sentence.is_empty())
}
