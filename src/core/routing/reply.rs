//! Fits what an agent should be told into one reply, and notes it in the agent's ledger.
//!
//! Invariants: a reply is within `REPLY_BYTES` even as a JSON string; no version is given twice;
//! and while the conversation's budget lasts, each reply gives at least its first candidate, so
//! repeating a call reaches them all.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::ledger::{Ledger, Mark};
use super::route::Heading;
use super::wording::{self, Lookup};
use crate::core::knowledge::{Content, Kind};

/// Clients cut hook output at 10,000 bytes. The rest is room for their JSON around the text.
pub const REPLY_BYTES: usize = 9_700;
/// About 20,000 tokens. Past it, only strict and high-priority rules come in full.
pub const CONVERSATION_BYTES: usize = 80_000;
/// More than one reply can even name, so looking further would change nothing.
pub const MAX_CANDIDATES: usize = 200;
/// The most of a reply that is kept free for the titles of what does not fit.
const NAMES_BYTES: usize = 6_000;
const VERDICT_BYTES: usize = 7_000;
const EXCERPT_BYTES: usize = 5_000;
/// Each try reads a body from the store.
const TRIES_AFTER_A_MISFIT: usize = 3;

#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    Start,
    Prompt(Bodies),
    Touch(&'a [&'a str]),
    HeldWrite(&'a [&'a str]),
}

/// How many candidates are worth their whole body, and the room that they share. A match for a
/// prompt is a guess, so it gets less room than a match by path.
#[derive(Clone, Copy)]
pub struct Bodies {
    pub count: usize,
    pub bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    Full,
    Excerpt,
    Description,
    Title,
}

impl Form {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Full => "full",
            Self::Excerpt => "excerpt",
            Self::Description => "description",
            Self::Title => "title",
        }
    }
}

pub struct Reply {
    /// Empty when there is nothing to say.
    pub text: String,
    /// For each candidate, how it was sent.
    pub forms: Vec<Option<Form>>,
}

pub struct Composer<'a> {
    pub occasion: Occasion<'a>,
    pub lookup: Lookup<'a>,
    pub ledger: &'a mut Ledger,
    /// What the checks have to say, which goes before all else.
    pub verdict: &'a str,
}

impl Composer<'_> {
    /// `candidates` are in order of importance. `load` is called only for bodies that may be sent, and also
    /// gives any caveat for that candidate.
    pub fn compose(
        self,
        candidates: &[&Heading],
        mut load: impl FnMut(usize) -> Result<(Content, String)>,
    ) -> Result<Reply> {
        let candidates = &candidates[..candidates.len().min(MAX_CANDIDATES)];
        let verdict = beginning(self.verdict, VERDICT_BYTES);
        let opening = format!("{verdict}{}{}", if verdict.is_empty() { "" } else { "\n" }, self.opening());
        let closing = cost(&wording::names_start(self.lookup)) + cost(&wording::more_unnamed(self.lookup));
        let whole_room = REPLY_BYTES.saturating_sub(cost(&opening) + closing);
        let mut names: Vec<String> = candidates.iter().map(|heading| self.name_to_send(heading)).collect();
        // The cost of the names still to be listed: of all, and of the urgent rules among them.
        let (mut all_names, mut urgent_names) = (0, 0);
        for (heading, name) in candidates.iter().zip(&names) {
            all_names += cost(name);
            urgent_names += if heading.standing.is_urgent() { cost(name) } else { 0 };
        }

        let mut forms = vec![None; candidates.len()];
        let mut blocks: Vec<(&Heading, String)> = Vec::new();
        let (mut used, mut misfits) = (0, 0);
        for (index, heading) in candidates.iter().enumerate() {
            let urgent = heading.standing.is_urgent();
            if !self.is_due(heading) || (!urgent && self.ledger.spent + used >= CONVERSATION_BYTES) {
                continue;
            }
            // An urgent rule makes room only for the names of other urgent rules.
            let own_name = cost(&names[index]);
            let other_names = if urgent { urgent_names } else { all_names } - own_name;
            let room = match self.occasion {
                Occasion::Prompt(bodies) if index >= bodies.count => break,
                _ if blocks.is_empty() => whole_room,
                Occasion::Prompt(bodies) => bodies.bytes,
                _ => whole_room.saturating_sub(other_names.min(NAMES_BYTES)),
            };
            let (form, block) = self.block(heading, load(index)?, whole_room);
            if used + cost(&block) <= room {
                used += cost(&block);
                all_names -= own_name;
                urgent_names -= if urgent { own_name } else { 0 };
                forms[index] = Some(form);
                names[index].clear();
                blocks.push((heading, block));
            } else if misfits == TRIES_AFTER_A_MISFIT {
                break;
            } else {
                misfits += 1;
            }
        }
        blocks.sort_by_key(|(heading, _)| !heading.standing.is_urgent());
        let mut text: String = blocks.into_iter().map(|(_, block)| block).collect();
        text += &self.list_names(&names, whole_room.saturating_sub(used), &mut forms);
        if !text.is_empty() || (matches!(self.occasion, Occasion::Start) && !self.ledger.introduced) {
            text.insert_str(0, &opening);
        } else {
            text += verdict;
        }
        self.note(candidates, &forms, text.len());
        Ok(Reply { text, forms })
    }

    fn opening(&self) -> String {
        match self.occasion {
            Occasion::Start if self.ledger.introduced => wording::for_paths(&["the whole workspace"]),
            Occasion::Start => wording::introduction(self.lookup),
            Occasion::Prompt(_) => wording::for_prompt(),
            Occasion::Touch(paths) => wording::for_paths(paths),
            Occasion::HeldWrite(paths) => wording::for_held_write(paths),
        }
    }

    /// A skill is long, and a path says less than a prompt about whether it is wanted.
    fn only_describes(&self, heading: &Heading) -> bool {
        heading.standing.kind == Kind::Skill && !matches!(self.occasion, Occasion::Prompt(_))
    }

    fn is_due(&self, heading: &Heading) -> bool {
        let has = |mark| self.ledger.has(heading.version, mark);
        !(has(Mark::Given) || (self.only_describes(heading) && has(Mark::Described)))
    }

    fn name_to_send(&self, heading: &Heading) -> String {
        let known =
            [Mark::Named, Mark::Described, Mark::Given].map(|mark| self.ledger.has(heading.version, mark));
        if known.contains(&true) { String::new() } else { wording::name(heading) }
    }

    fn block(
        &self,
        heading: &Heading,
        (content, caveat): (Content, String),
        whole_room: usize,
    ) -> (Form, String) {
        let (form, text) = match self.only_describes(heading) {
            true => (Form::Description, wording::description(&heading.id, &content, &caveat, self.lookup)),
            false => (Form::Full, wording::whole(&heading.id, &content, &caveat)),
        };
        // Beside a verdict there is less room than usual, and an item can wait for a whole reply.
        if cost(&text) <= whole_room || !self.verdict.is_empty() {
            return (form, text);
        }
        let end = wording::excerpt_end(&heading.id, self.lookup);
        let start = beginning(&text, EXCERPT_BYTES.min(whole_room).saturating_sub(cost(&end)));
        (Form::Excerpt, format!("{start}{end}"))
    }

    fn list_names(&self, names: &[String], mut room: usize, forms: &mut [Option<Form>]) -> String {
        let (mut list, mut closing) = (String::new(), String::new());
        for (name, form) in names.iter().zip(forms).filter(|(name, _)| !name.is_empty()) {
            let Some(left) = room.checked_sub(cost(name)) else {
                closing = wording::more_unnamed(self.lookup);
                break;
            };
            (room, *form) = (left, Some(Form::Title));
            list += name;
        }
        if list.is_empty() { closing } else { wording::names_start(self.lookup) + &list + &closing }
    }

    fn note(self, candidates: &[&Heading], forms: &[Option<Form>], bytes: usize) {
        self.ledger.spent += bytes;
        self.ledger.introduced |= matches!(self.occasion, Occasion::Start);
        for (heading, form) in candidates.iter().zip(forms) {
            let mark = match form {
                None => continue,
                Some(Form::Full | Form::Excerpt) => Mark::Given,
                Some(Form::Description) => Mark::Described,
                Some(Form::Title) => Mark::Named,
            };
            self.ledger.mark(heading.version, mark);
        }
    }
}

/// Adds to a reply what can wait for another, if there is room. Says whether there was.
pub fn append(reply: &mut Option<String>, more: &str, ledger: &mut Ledger) -> bool {
    let longer = reply.as_ref().map_or(more.to_owned(), |text| format!("{text}\n{more}"));
    let fits = cost(&longer) <= REPLY_BYTES;
    if fits {
        (*reply, ledger.spent) = (Some(longer), ledger.spent + more.len());
    }
    fits
}

/// The size of the text inside a JSON string.
fn cost(text: &str) -> usize {
    let escape = |byte| match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 1,
        ..b' ' => 5,
        _ => 0,
    };
    text.len() + text.bytes().map(escape).sum::<usize>()
}

/// As much of the text as costs at most `room`, ending at a line break if one is near.
fn beginning(text: &str, room: usize) -> &str {
    let mut spent = 0;
    let over = text.char_indices().find(|(_, character)| {
        spent += cost(character.encode_utf8(&mut [0; 4]));
        spent > room
    });
    let start = &text[..over.map_or(text.len(), |(at, _)| at)];
    start.rfind('\n').filter(|&at| at > start.len() * 4 / 5).map_or(start, |at| &start[..at])
}
