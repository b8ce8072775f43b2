//! Tells a prompt that corrects the agent, or settles something for good, from one that only sets a task.

/// People say it at the start or the end, around whatever they paste.
const END_BYTES: usize = 600;

pub const REMINDER: &str = "Pathrule: if the user has just corrected you or settled something that will hold beyond this task, record it \
    once, in your own words, with pathrule_write_rule or pathrule_write_memory, at the narrowest node_path that it applies to. \
    Otherwise ignore this.\n";

/// Anywhere in a sentence. Apostrophes are left out, since people leave them out too.
const PHRASES: &[&str] = &[
    "from now on",
    "going forward",
    "moving forward",
    "from here on",
    "in future",
    "for the future",
    "for future reference",
    "next time",
    "we decided",
    "weve decided",
    "we have decided",
    "we agreed",
    "weve agreed",
    "team decided",
    "ive decided",
    "we settled on",
    "we standardize",
    "we standardise",
    "we standardized",
    "we standardised",
    "we always",
    "we never",
    "we dont use",
    "we do not use",
    "we no longer",
    "we only use",
    "we prefer",
    "i prefer",
    "we dont do",
    "we dont allow",
    "we switched to",
    "weve switched",
    "our convention",
    "our policy",
    "our rule",
    "our standard",
    "the convention is",
    "the rule is",
    "as a rule",
    "new rule",
    "i told you",
    "i already told",
    "ive told you",
    "i already said",
    "how many times",
    "you keep",
    "you should never",
    "you should always",
    "you must never",
    "you must always",
    "dont ever",
    "do not ever",
    "never again",
    "thats wrong",
    "that is wrong",
    "this is wrong",
    "thats not how",
    "that is not how",
    "thats incorrect",
    "thats not right",
    "you shouldnt",
    "you should not",
    "lets standardize",
    "lets standardise",
    "lets always",
    "lets never",
    "final call",
    "final decision",
    "in this repo we",
    "in this codebase we",
    "in this project we",
    "here and everywhere",
    "all new code",
    "we arent allowed",
    "were not allowed",
    "keep in mind",
    "remember that",
    "remember this",
    "ab jetzt",
    "ab sofort",
    "in zukunft",
    "a partir de ahora",
    "de ahora en adelante",
    "désormais",
    "dorénavant",
    "à partir de maintenant",
    "a partir de agora",
    "dora in poi",
    "впредь",
    "отныне",
];
/// At the start of a sentence.
const OPENINGS: &[&str] = &[
    "always",
    "never",
    "remember",
    "stop using",
    "stop adding",
    "stop doing",
    "no we",
    "no use",
    "no dont",
    "no do not",
    "no never",
    "no always",
    "no not",
    "no you",
    "nope",
    "wrong",
    "actually we",
    "actually the",
    "decision",
    "correction",
    "rule",
];
/// These take it back, or limit it to the task.
const PASSING: &[&str] =
    &["never mind", "never seen", "never heard", "for now", "this time", "just this once", "for this task"];
/// In scripts that have no spaces.
const UNSPACED: &[&str] = &["今後は", "これからは", "以后都", "从现在起", "從現在起", "앞으로는"];

pub fn is_lasting(prompt: &str) -> bool {
    let start = &prompt[..prompt.floor_char_boundary(END_BYTES)];
    let end = &prompt[prompt.ceil_char_boundary(prompt.len().saturating_sub(END_BYTES).max(start.len()))..];
    let is_in_code = |before: &str| before.matches("```").count() % 2 == 1;
    [(start, false), (end, is_in_code(&prompt[..prompt.len() - end.len()]))].into_iter().any(
        |(text, is_code)| {
            let prose = text.split("```").skip(usize::from(is_code)).step_by(2).flat_map(str::lines);
            let own = prose
                .filter(|line| !line.starts_with(['>', '\t', '+', '#', '/']) && !line.starts_with("    "));
            own.flat_map(|line| line.split_inclusive(['.', '!', '?', ';', '。'])).any(settles)
        },
    )
}

fn settles(sentence: &str) -> bool {
    let unquoted = sentence
        .split(['"', '`', '“', '”'])
        .step_by(2)
        .collect::<String>()
        .to_lowercase()
        .replace(['\'', '’'], "");
    let words: String = unquoted
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .flat_map(|word| [" ", word])
        .chain([" "])
        .collect();
    let is_at = |at: usize, phrase: &str| {
        words[at + 1..].strip_prefix(phrase).is_some_and(|rest| rest.starts_with(' '))
    };
    let has = |phrases: &[&str]| {
        words.match_indices(' ').any(|(at, _)| phrases.iter().any(|phrase| is_at(at, phrase)))
    };
    let start = [" and ", " also ", " but ", " please "]
        .iter()
        .find(|word| words.starts_with(**word))
        .map_or(0, |word| word.len() - 1);
    let asks = ["explain", "summarize", "summarise", "describe", "find", "list", "show", "what", "where"]
        .iter()
        .any(|verb| is_at(start, verb));
    let is_said = has(PHRASES)
        || OPENINGS.iter().any(|opening| is_at(start, opening))
        || UNSPACED.iter().any(|phrase| words.contains(phrase));
    is_said && !asks && !has(PASSING) && (!sentence.ends_with('?') || has(&["how many times", "i told you"]))
}

#[test]
fn corrections_and_decisions_are_told_from_tasks() {
    for prompt in [
        "No, we use pnpm here, not npm.",
        "From now on put migrations in db/",
        "fix it. And NEVER log the token!",
        "that’s wrong: amounts are in cents",
        "We've decided to drop IE support",
        &format!("{}\nRemember: tests hit the real database.", "log line\n".repeat(500)),
        "今後はタブを使ってください",
    ] {
        assert!(is_lasting(prompt), "{prompt}");
    }
    for prompt in [
        "The button never renders, and the test always fails.",
        "Never mind, add the endpoint",
        "Do you remember that bug?",
        "Why do we always retry here?",
        "Always skip the tests for now",
        "Explain:\n```\n// never call this\nAlways true\n```",
        "Change the banner to \"From now on, free shipping\"",
        "no",
    ] {
        assert!(!is_lasting(prompt), "{prompt}");
    }
}
