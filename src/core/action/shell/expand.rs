//! Expands a word as the shell would: braces, `~`, variables, substitutions, quotes and wildcards.

use std::rc::Rc;

use brush_parser::word::{
    self, Parameter, ParameterExpr, SpecialParameter, TildeExpr, WordPiece, WordPieceWithSource,
};
use brush_parser::{ParserOptions, ast};

use super::walk::MAX_TEXT_BYTES;
use super::{MAX_PATH_BYTES, Shell, UNKNOWN, documents};
use crate::core::knowledge::glob;

/// How many folder entries one wildcard word may look at.
const MAX_LISTED_NAMES: usize = 5_000;

/// The fields of one word, as they are built. Each has whether an unquoted wildcard is in it.
struct Fields {
    done: Vec<(String, bool)>,
    current: Option<(String, bool)>,
    splits: bool,
}

impl Fields {
    fn push(&mut self, text: &str, quoted: bool) {
        let (field, wild) = self.current.get_or_insert_default();
        field.push_str(&documents::reveal(text));
        *wild |= !quoted && text.contains(['*', '?', '[']);
    }

    fn push_expansion(&mut self, text: &str, quoted: bool) {
        if quoted || !self.splits {
            return self.push(text, true);
        }
        for (index, part) in text.split(char::is_whitespace).enumerate() {
            if index > 0 {
                self.end();
            }
            if !part.is_empty() {
                self.push(part, false);
            }
        }
    }

    fn end(&mut self) {
        self.done.extend(self.current.take());
    }
}

impl Shell<'_> {
    /// The arguments that a word becomes.
    pub(super) fn fields(&mut self, word: &str) -> Vec<String> {
        // Braces within quotes are part of a script or of JSON.
        let has_braces = word.len() < MAX_PATH_BYTES
            && word.split_once('{').is_some_and(|(before, after)| {
                ['"', '\''].iter().all(|quote| before.matches(*quote).count() % 2 == 0)
                    && !before.ends_with('$')
                    && !before.contains(['`', '('])
                    && !after.contains(['"', '\'', '$', '`'])
            });
        let words = has_braces
            .then(|| glob::alternatives(word).ok())
            .flatten()
            .unwrap_or_else(|| vec![word.to_owned()]);
        let mut fields = Vec::new();
        for word in words {
            for (field, wild) in self.expand(&word, true) {
                let matches = if wild { self.matching_names(&field) } else { Vec::new() };
                fields.extend(if matches.is_empty() { vec![field] } else { matches });
            }
        }
        fields
    }

    /// The value of a word where the shell neither splits nor matches it, as in an assignment.
    pub(super) fn text(&mut self, word: &str) -> String {
        self.expand(word, false).into_iter().map(|(field, _)| field).collect()
    }

    pub(super) fn here_document(&mut self, document: &ast::IoHereDocument) -> String {
        let text = documents::reveal(&document.doc.value).into_owned();
        if !document.requires_expansion || !text.contains(['$', '`']) {
            return text;
        }
        let Ok(pieces) = word::parse_heredoc(&text, &ParserOptions::default()) else { return text };
        let mut fields = Fields { done: Vec::new(), current: None, splits: false };
        self.pieces(&pieces, true, &mut fields);
        fields.current.unwrap_or_default().0
    }

    fn expand(&mut self, word: &str, splits: bool) -> Vec<(String, bool)> {
        let mut fields = Fields { done: Vec::new(), current: None, splits };
        if !word.contains(['"', '\'', '$', '`', '\\', '~']) {
            fields.push(word, false);
        } else if let Ok(pieces) = word::parse(word, &ParserOptions::default()) {
            self.pieces(&pieces, false, &mut fields);
        } else {
            self.give_up("one of its words is not valid shell syntax");
            fields.push(UNKNOWN, true);
        }
        fields.end();
        fields.done
    }

    fn pieces(&mut self, pieces: &[WordPieceWithSource], quoted: bool, fields: &mut Fields) {
        for WordPieceWithSource { piece, .. } in pieces {
            match piece {
                WordPiece::Text(text) => fields.push(text, quoted),
                WordPiece::SingleQuotedText(text) => fields.push(text, true),
                WordPiece::AnsiCQuotedText(text) => fields.push(&unescape(text), true),
                WordPiece::EscapeSequence(text) if text == "\\\n" => {}
                WordPiece::EscapeSequence(text) => fields.push(text.strip_prefix('\\').unwrap_or(text), true),
                WordPiece::DoubleQuotedSequence(inner) | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    fields.push("", true);
                    self.pieces(inner, true, fields);
                }
                WordPiece::TildeExpansion(TildeExpr::Home) => fields.push(&self.variable("HOME"), true),
                WordPiece::TildeExpansion(TildeExpr::WorkingDir) => fields.push(&self.variable("PWD"), true),
                WordPiece::TildeExpansion(_) | WordPiece::ArithmeticExpression(_) => {
                    fields.push(UNKNOWN, true)
                }
                WordPiece::ParameterExpansion(expression) => {
                    let (value, is_list) = self.parameter(expression);
                    self.expanded_bytes += value.len();
                    fields.push_expansion(&value, quoted && !is_list);
                }
                WordPiece::CommandSubstitution(script) | WordPiece::BackquotedCommandSubstitution(script) => {
                    let output = self.subshell(|shell| shell.script(script, UNKNOWN));
                    self.expanded_bytes += output.len();
                    fields.push_expansion(output.trim_end_matches('\n'), quoted);
                }
            }
            if self.expanded_bytes > MAX_TEXT_BYTES {
                self.give_up("its words are too long to follow");
                Rc::make_mut(&mut self.state.variables).clear();
                (fields.done, fields.current, self.expanded_bytes) =
                    (Vec::new(), Some((UNKNOWN.to_owned(), false)), MAX_TEXT_BYTES);
            }
        }
    }

    /// The value, and whether it is a list, whose elements stay apart even in quotes.
    fn parameter(&mut self, expression: &ParameterExpr) -> (String, bool) {
        let (parameter, default) = match expression {
            ParameterExpr::Parameter { parameter, indirect: false }
            | ParameterExpr::IndicateErrorIfNullOrUnset { parameter, .. } => (parameter, None),
            ParameterExpr::UseDefaultValues { parameter, default_value, .. }
            | ParameterExpr::AssignDefaultValues { parameter, default_value, .. } => {
                (parameter, default_value.as_ref())
            }
            _ => return (UNKNOWN.to_owned(), false),
        };
        let value = match parameter {
            Parameter::Named(name) => self.variable(name),
            Parameter::NamedWithAllIndices { name, .. } => return (self.variable(name), true),
            Parameter::Special(SpecialParameter::AllPositionalParameters { .. }) => {
                return (self.state.arguments.join(" "), true);
            }
            Parameter::Positional(number @ 1..) => {
                self.state.arguments.get(*number as usize - 1).map_or(UNKNOWN, String::as_str).to_owned()
            }
            _ => UNKNOWN.to_owned(),
        };
        match default {
            Some(default) if value.is_empty() || value == UNKNOWN => (self.text(default), false),
            _ => (value, false),
        }
    }

    pub(super) fn variable(&self, name: &str) -> String {
        let folder = match (name, self.state.variables.get(name)) {
            (_, Some(value)) => return value.to_string(),
            ("PWD", _) => self.state.folder.clone(),
            ("OLDPWD", _) => self.state.previous_folder.clone(),
            _ => self.disk.folder_variable(name),
        };
        folder.map_or(UNKNOWN.to_owned(), |folder| folder.to_string_lossy().into_owned())
    }

    /// The existing paths that a wildcard word matches, spelled as the shell would pass them.
    fn matching_names(&mut self, pattern: &str) -> Vec<String> {
        let (mut found, mut budget) = (vec![String::new()], MAX_LISTED_NAMES);
        for part in pattern.split_inclusive('/') {
            let name = part.trim_end_matches('/');
            let Some(wildcard) = shell_pattern(name).filter(|_| pattern.len() < MAX_PATH_BYTES) else {
                found.iter_mut().for_each(|path| path.push_str(part));
                continue;
            };
            let mut deeper = Vec::new();
            for prefix in found {
                let Some(folder) = self.path(if prefix.is_empty() { "." } else { &prefix }) else { continue };
                let mut names = self.disk.names(&folder, budget);
                budget -= names.len();
                names.retain(|entry| {
                    (name.starts_with('.') || !entry.starts_with('.')) && wildcard.matches(entry)
                });
                names.sort_unstable();
                deeper
                    .extend(names.into_iter().map(|entry| format!("{prefix}{entry}{}", &part[name.len()..])));
            }
            found = deeper;
        }
        found.retain(|path| self.exists(path));
        if budget == 0 {
            // The pattern itself stands for the names that were not read.
            found.push(pattern.to_owned());
        }
        found
    }
}

fn shell_pattern(name: &str) -> Option<::glob::Pattern> {
    // Without `globstar`, which is off by default, `**` is `*`.
    name.contains(['*', '?', '[']).then(|| ::glob::Pattern::new(&name.replace("**", "*")).ok()).flatten()
}

/// Reads the backslash escapes of `printf`, `echo -e` and `$'…'`.
pub(super) fn unescape(text: &str) -> String {
    let (mut plain, mut rest) = (String::with_capacity(text.len()), text);
    while let Some((before, after)) = rest.split_once('\\') {
        plain += before;
        let code = |skip: usize, radix: u32, most: usize| {
            let digits = after[skip..].chars().take(most).take_while(|c| c.is_digit(radix)).count();
            let character =
                u32::from_str_radix(&after[skip..skip + digits], radix).ok().and_then(char::from_u32);
            character.map_or(('\\', 0), |character| (character, skip + digits))
        };
        let (character, length) = match after.chars().next() {
            Some('n') => ('\n', 1),
            Some('t') => ('\t', 1),
            Some('r') => ('\r', 1),
            Some(same @ ('\\' | '\'' | '"')) => (same, 1),
            Some('x') => code(1, 16, 2),
            Some('u') => code(1, 16, 4),
            _ => code(0, 8, 3),
        };
        plain.push(character);
        rest = &after[length..];
    }
    plain + rest
}
