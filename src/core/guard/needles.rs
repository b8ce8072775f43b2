//! Plain text that every match of a pattern must contain.
//!
//! Compiling one pattern costs the hook more than looking for the needles of a few hundred. So the
//! needles are worked out when a rule is written, and most calls compile nothing. They are stored
//! as groups, each of which needs one of its members in the text.

use regex_syntax::hir::{Class, Hir, HirKind};

const AND: char = '\u{1e}';
const OR: char = '\u{1f}';
const MAX_GROUPS: usize = 4;
/// A class with more members than the cases of one letter says little.
const MAX_CLASS_MEMBERS: usize = 10;

type Group = Vec<String>;

pub fn of(pattern: &Hir) -> String {
    let mut groups = groups(pattern);
    groups.retain(|group| group.iter().all(|needle| !needle.contains([AND, OR])));
    groups.sort_by_key(|group| std::cmp::Reverse(strength(group)));
    let groups: Vec<String> =
        groups.iter().take(MAX_GROUPS).map(|group| group.join(&OR.to_string())).collect();
    groups.join(&AND.to_string())
}

pub fn are_in(needles: &str, folded: &str) -> bool {
    needles.split(AND).all(|group| group.split(OR).any(|needle| folded.contains(needle)))
}

/// Removes the differences of case that `(?i)` ignores in ASCII letters, which include two
/// characters outside ASCII.
pub fn fold(text: &str) -> String {
    let lower = text.to_ascii_lowercase();
    if lower.is_ascii() { lower } else { lower.replace('\u{212a}', "k").replace('\u{17f}', "s") }
}

fn groups(pattern: &Hir) -> Vec<Group> {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) => Vec::new(),
        HirKind::Literal(_) | HirKind::Class(_) => choices(pattern).into_iter().collect(),
        HirKind::Capture(capture) => groups(&capture.sub),
        HirKind::Repetition(repetition) if repetition.min > 0 => groups(&repetition.sub),
        HirKind::Repetition(_) => Vec::new(),
        HirKind::Alternation(branches) => {
            let strongest = branches.iter().map(|branch| groups(branch).into_iter().max_by_key(strength));
            strongest.collect::<Option<Vec<Group>>>().map(|groups| groups.concat()).into_iter().collect()
        }
        HirKind::Concat(parts) => {
            let (mut found, mut run) = (Vec::new(), String::new());
            for part in parts {
                match choices(part).as_deref() {
                    Some([only]) => run += only,
                    _ => {
                        found.push(vec![std::mem::take(&mut run)]);
                        found.extend(groups(part));
                    }
                }
            }
            found.push(vec![run]);
            found.retain(|group| strength(group) > 0);
            found
        }
    }
}

/// Every folded text that a literal or a small class can match.
fn choices(pattern: &Hir) -> Option<Group> {
    let mut choices: Group = match pattern.kind() {
        HirKind::Literal(literal) => vec![fold(std::str::from_utf8(&literal.0).ok()?)],
        HirKind::Class(Class::Unicode(class)) => {
            let members =
                class.iter().flat_map(|range| range.start()..=range.end()).take(MAX_CLASS_MEMBERS + 1);
            members.map(|member| fold(member.encode_utf8(&mut [0; 4]))).collect()
        }
        _ => return None,
    };
    let is_small = (1..=MAX_CLASS_MEMBERS).contains(&choices.len());
    choices.sort();
    choices.dedup();
    is_small.then_some(choices)
}

fn strength(group: &Group) -> usize {
    group.iter().map(String::len).min().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn needles_are_the_plain_parts_of_a_pattern() {
        for (pattern, expected) in [
            (r"\bf64\b", "f64"),
            (r"(?i)SELECT\s+\*", "select&*"),
            (r"^git push .*(--force|-f\b)", "git push &--force|-f"),
            (r"import.*lodash(/fp)?", "import&lodash"),
            (r"\w+|x", ""),
        ] {
            let needles = of(&super::super::pattern::parse(pattern).unwrap());
            assert_eq!(needles.replace(AND, "&").replace(OR, "|"), expected, "{pattern}");
        }
    }
}
