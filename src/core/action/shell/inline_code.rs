//! Code in Python, JavaScript and the like. It is not parsed: only its strings are read, with the
//! names that they are given and the few common ways of writing a file.

use std::collections::{BTreeSet, HashMap};

use super::expand::unescape;
use crate::core::action::Added;

const MAX_TOKENS: usize = 20_000;
const MAX_STRINGS: usize = 200;
/// These give back the path that they are given, or the parts joined.
const PATH_CALLS: [&str; 6] = ["Path", "expanduser", "join", "resolve", "abspath", "str"];

#[derive(Default)]
pub struct Effects {
    /// Those that may be paths.
    pub strings: BTreeSet<String>,
    pub written: BTreeSet<String>,
    pub removed: BTreeSet<String>,
    /// It also changes a path that could not be worked out.
    pub writes_elsewhere: bool,
    /// The text that it writes or puts in, to whichever file.
    pub added: Added,
}

#[derive(PartialEq)]
enum Token<'a> {
    Text(String),
    Name(&'a str),
    Mark(char),
}
use Token::{Mark, Name, Text};

type Names<'a> = HashMap<&'a str, String>;

pub fn effects(code: &str) -> Effects {
    let (tokens, mut names, mut effects) = (tokens(code), Names::new(), Effects::default());
    // The value that ends just before each token, for `value.method(…)`.
    let mut receivers = HashMap::new();
    for at in 0..tokens.len() {
        if let Some((value, length)) = value(&tokens[at..], &names, 0) {
            receivers.entry(at + length).or_insert(value);
        }
        match &tokens[at..] {
            [Text(text), ..] if effects.strings.len() < MAX_STRINGS && may_be_path(text) => {
                effects.strings.extend([text.clone()])
            }
            [Name(name), Mark('='), rest @ ..] if rest.first() != Some(&Mark('=')) => {
                let whole = value(rest, &names, 0)
                    .filter(|(_, length)| !matches!(rest.get(*length), Some(Mark('.' | '+' | '/' | '%'))));
                names.remove(name);
                names.extend(whole.map(|(value, _)| (*name, value)));
            }
            [Name("for"), Name(name), ..] => drop(names.remove(name)),
            [Name(call), Mark('('), rest @ ..] => {
                let receiver = at
                    .checked_sub(1)
                    .filter(|dot| tokens[*dot] == Mark('.'))
                    .and_then(|dot| receivers.get(&dot));
                effects.call(call, receiver.cloned(), arguments(rest, &names, 0).0);
            }
            _ => {}
        }
    }
    effects
}

impl Effects {
    fn call(&mut self, call: &str, receiver: Option<String>, arguments: Vec<Option<String>>) {
        let [first, second] = [0, 1].map(|index| arguments.get(index).cloned().flatten());
        let is_writing = |mode: &Option<String>| {
            mode.as_ref().is_some_and(|mode| mode.len() <= 3 && mode.contains(['w', 'a', 'x', '+']))
        };
        let (target, is_removal, text) = match call {
            "open" if receiver.is_some() && is_writing(&first) => (receiver, false, None),
            "open" | "openSync" if is_writing(&second) => (first, false, None),
            "writeFileSync" | "writeFile" | "appendFileSync" | "appendFile" | "file_put_contents" => {
                (first, false, second)
            }
            "write" if first.is_some() && second.is_some() => (first, false, second),
            "write_text" | "write_bytes" => (receiver, false, first),
            "unlink" | "unlinkSync" | "rmtree" | "rmSync" => (receiver.or(first), true, None),
            "remove" | "delete" if first.as_deref().is_some_and(may_be_path) => (first, true, None),
            "write" => return self.added.extend(Added::all(&first.unwrap_or_default())),
            "replace" | "replaceAll" | "sub" | "gsub" => {
                return self
                    .added
                    .extend(Added::replacing(&first.unwrap_or_default(), &second.unwrap_or_default()));
            }
            _ => return,
        };
        self.added.extend(Added::all(&text.unwrap_or_default()));
        self.writes_elsewhere |= target.is_none();
        if is_removal { &mut self.removed } else { &mut self.written }.extend(target);
    }
}

fn may_be_path(text: &str) -> bool {
    text.contains(['/', '.']) && text.contains(char::is_alphanumeric) && !text.contains('\n')
}

/// The string that these tokens start with, and how many tokens give it.
fn value(tokens: &[Token], names: &Names, depth: usize) -> Option<(String, usize)> {
    let deeper =
        |skip: usize| value(&tokens[skip..], names, depth + 1).map(|(value, length)| (value, skip + length));
    match tokens {
        _ if depth > 8 => None,
        [Text(text), ..] => Some((text.clone(), 1)),
        [Name("r" | "f" | "b"), Text(_), ..] => deeper(1),
        [Name("os" | "path" | "pathlib"), Mark('.'), ..] if let Some(found) = deeper(2) => Some(found),
        [Name("mode"), Mark('='), ..] => deeper(2),
        [Name(call), Mark('('), rest @ ..] if PATH_CALLS.contains(call) => {
            let (parts, length) = arguments(rest, names, depth + 1);
            Some((parts.into_iter().collect::<Option<Vec<_>>>()?.join("/"), length + 3))
        }
        [Name(name), ..] => Some((names.get(name)?.clone(), 1)),
        _ => None,
    }
}

/// The first few arguments, each if it is a known string, and how many tokens they take.
fn arguments(tokens: &[Token], names: &Names, depth: usize) -> (Vec<Option<String>>, usize) {
    let (mut found, mut start, mut open) = (Vec::new(), 0, 0);
    for (at, token) in tokens.iter().enumerate().take(40) {
        match token {
            Mark('(' | '[' | '{') => open += 1,
            Mark(')' | ']' | '}') if open > 0 => open -= 1,
            Mark(end @ (',' | ')')) if open == 0 => {
                found.push(
                    value(&tokens[start..at], names, depth)
                        .filter(|(_, length)| start + length == at)
                        .map(|(value, _)| value),
                );
                start = at + 1;
                if *end == ')' {
                    return (found, at);
                }
            }
            _ => {}
        }
    }
    (found, start)
}

fn tokens(mut code: &str) -> Vec<Token<'_>> {
    let (mut tokens, is_name) = (Vec::new(), |c: char| c.is_alphanumeric() || "_$".contains(c));
    while let Some(first) = code.chars().next().filter(|_| tokens.len() < MAX_TOKENS) {
        let quote = ["'''", "\"\"\"", "'", "\"", "`"].into_iter().find(|quote| code.starts_with(quote));
        let length = match quote.and_then(|quote| Some((quote.len(), closing(&code[quote.len()..], quote)?)))
        {
            Some((quote, inner)) => {
                tokens.push(Text(unescape(&code[quote..quote + inner])));
                inner + 2 * quote
            }
            None if is_name(first) => {
                let length = code.find(|c| !is_name(c)).unwrap_or(code.len());
                tokens.push(Name(&code[..length]));
                length
            }
            None => {
                tokens.extend((!first.is_whitespace()).then_some(Mark(first)));
                first.len_utf8()
            }
        };
        code = &code[length..];
    }
    tokens
}

/// An apostrophe in a comment is not closed on its line.
fn closing(text: &str, quote: &str) -> Option<usize> {
    let text = if matches!(quote, "'" | "\"") { text.lines().next()? } else { text };
    let is_escaped = |at: usize| text[..at].bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1;
    text.match_indices(quote).map(|(at, _)| at).find(|at| !is_escaped(*at))
}
