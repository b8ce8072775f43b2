//! Programs whose first operand is a script of their own, and that may edit their files in place.

use super::options::Options;
use super::programs::Outcome;
use super::{Shell, UNKNOWN};
use crate::core::action::{Access, Added};

impl Shell<'_> {
    pub(super) fn script_program<'a>(
        &mut self,
        program: &str,
        arguments: &[&'a str],
        input: &str,
    ) -> Option<Outcome<'a>> {
        let (valued, script_options) = match program {
            "sed" | "gsed" => ("-e -f -l --expression --file", "-e -f --expression --file"),
            "perl" | "ruby" => ("-e -E -I -M", "-e -E"),
            "awk" | "gawk" | "mawk" => ("-f -v -F -i --file", "-f --file"),
            "jq" | "yq" => ("-f -o --from-file --indent", "-f --from-file"),
            "fd" | "fdfind" => ("-e -t -d -E --extension --type --max-depth --exclude", ""),
            _ => return None,
        };
        let is_sed = program.ends_with("sed");
        // What follows `-i` in its word is a backup suffix, not more options. BSD has it apart.
        let words: Vec<&str> = (arguments.iter())
            .filter(|word| !word.is_empty())
            .map(|word| match word.find('i') {
                Some(at)
                    if word.starts_with('-')
                        && word[1..at].chars().all(|c| "0123456789nplawErszu".contains(c))
                        && !program.ends_with("awk") =>
                {
                    &word[..=at]
                }
                _ => word,
            })
            .collect();
        let options = Options::parse(&words, valued);
        let inline = options.values("-e -E --expression");
        if matches!(program, "perl" | "ruby") && (inline.is_empty() || !options.has("-i -n -p")) {
            return None;
        }
        let (scripts, files) = match options.operands.split_first() {
            Some((script, files)) if !options.has(script_options) => (vec![*script], files),
            _ => (inline, &options.operands[..]),
        };
        let in_place = match program {
            "jq" | "fd" | "fdfind" => false,
            "awk" | "gawk" | "mawk" => options.value("-i") == Some("inplace"),
            _ => options.has("-i --in-place --inplace"),
        };
        let (old, new) = match program {
            _ if is_sed || program == "perl" => substitutions(&scripts.join("\n")),
            // What these assign is in their program.
            "jq" | "yq" => (
                String::new(),
                scripts
                    .iter()
                    .copied()
                    .filter(|script| script.replace("==", "").replace("!=", "").contains('='))
                    .collect(),
            ),
            _ => Default::default(),
        };
        if in_place {
            self.touch_all(files, &Access::Edit(Added::replacing(&old, &new)));
            return Some(Outcome::acting(&without(arguments, &scripts)));
        }
        match program {
            // Their `--arg NAME VALUE` leaves operands that are no files.
            "jq" | "yq" => files.iter().for_each(|word| self.mention(word)),
            _ => self.touch_all(files, &Access::Read),
        }
        // Whatever a substitution puts in may come out; of the input, the lines that it leaves alone.
        let is_replaced =
            |line: &&str| old.lines().any(|sought| sought.contains(['[', '*', '.']) || line.contains(sought));
        let kept = match is_sed && files.is_empty() && !new.is_empty() {
            true => input.lines().filter(|line| !is_replaced(line)).collect::<Vec<_>>().join("\n"),
            false => UNKNOWN.to_owned(),
        };
        Some(Outcome::reading(&without(arguments, &scripts)).printing(format!("{kept}\n{new}")))
    }
}

fn without<'a>(arguments: &[&'a str], scripts: &[&str]) -> Vec<&'a str> {
    arguments.iter().copied().filter(|word| !scripts.contains(word)).collect()
}

/// The text that a `sed` script looks for, and the text that it puts in: the two sides of each
/// `s/old/new/`, and the lines of each `a`, `i` and `c`.
fn substitutions(script: &str) -> (String, String) {
    let (mut old, mut new) = (String::new(), String::new());
    let mut characters = script.chars().peekable();
    while let Some(command) = characters.next() {
        match command {
            '/' => drop(until(&mut characters, '/')),
            's' | 'y' if characters.peek().is_some_and(char::is_ascii_punctuation) => {
                let delimiter = characters.next().unwrap_or('/');
                let (from, to) = (until(&mut characters, delimiter), until(&mut characters, delimiter));
                if command == 's' {
                    old += &(from + "\n");
                    new += &(to + "\n");
                }
                while characters.next_if(char::is_ascii_alphanumeric).is_some() {}
            }
            'a' | 'i' | 'c' => {
                characters.next_if_eq(&'\\');
                while characters.next_if(|c| c.is_whitespace()).is_some() {}
                new += &(until(&mut characters, '\n') + "\n");
            }
            // These take a file name or a label, whose letters are no commands.
            'r' | 'w' | 'b' | 't' | ':' => {
                while characters.next_if(|c| !matches!(c, ';' | '\n')).is_some() {}
            }
            _ => {}
        }
    }
    (old, new)
}

/// The text up to an unescaped `end`, which is consumed, without its escapes.
fn until(characters: &mut impl Iterator<Item = char>, end: char) -> String {
    let mut text = String::new();
    while let Some(character) = characters.next().filter(|character| *character != end) {
        text.extend(match character {
            '\\' => characters.next().map(|escaped| match escaped {
                'n' => '\n',
                't' => '\t',
                '0'..='9' => char::REPLACEMENT_CHARACTER,
                other => other,
            }),
            other => Some(other),
        });
    }
    text
}
