//! What an item demands and forbids, read from the plain patterns of English instructions.
//!
//! It would rather miss a claim than invent one: a sentence with a condition makes none.

use super::prose::{self, Sentence};
use crate::core::knowledge::{Content, Kind};
use crate::core::routing::words::each_term;
use crate::core::text::hash;

const MAX_WORDS: usize = 30;
const MAX_ORDER_WORDS: usize = 10;

macro_rules! is_one_of {
    ($word:expr, $($known:literal)+) => { matches!($word, $($known)|+) };
}

/// Two items whose titles name different ones are about different things.
const SETTINGS: [&str; 13] = [
    "python",
    "typescript",
    "javascript",
    "rust",
    "java",
    "kotlin",
    "swift",
    "ruby",
    "sql",
    "development",
    "staging",
    "production",
    "ci",
];

/// Of each set, a project uses one for one purpose.
const RIVALS: [&[&str]; 16] = [
    &["enable", "disable"],
    &["enabled", "disabled"],
    &["tabs", "spaces"],
    &["npm", "pnpm", "yarn", "bun"],
    &["pip", "uv", "poetry", "pipenv", "conda"],
    &["jest", "vitest", "mocha", "ava", "pytest", "unittest"],
    &["single", "double"],
    &["camelcase", "snake_case", "pascalcase", "kebab-case"],
    &["uppercase", "lowercase"],
    &["rebase", "squash"],
    &["lf", "crlf"],
    &["utc", "local"],
    &["singular", "plural"],
    &["absolute", "relative"],
    &["named", "default"],
    &["floats", "integers", "decimals"],
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stance {
    For,
    Against,
    /// A number, or one of a set of rivals.
    Chooses(u64),
}

pub struct Claim {
    /// Two claims can clash only if they have the same.
    pub topic: u64,
    pub stance: Stance,
    /// The terms that narrow it, as in `for money`.
    context: Vec<u64>,
    /// Any one of those terms is enough, since they were said of the alternative.
    is_implied: bool,
    pub sentence: u32,
}

#[derive(Default)]
pub struct Claims {
    pub all: Vec<Claim>,
    pub sentences: Vec<String>,
    title: Vec<u64>,
    /// The one that its title names.
    setting: Option<&'static str>,
}

struct Word {
    /// In lower case. Empty for code, which is no part of the grammar.
    plain: String,
    raw: String,
    is_before_comma: bool,
}

pub fn negates(word: &str) -> bool {
    word.ends_with("n't")
        || is_one_of!(word, "never" "not" "no" "dont" "cannot" "avoid" "forbidden" "banned" "prohibited" "disallowed" "stop")
}

fn directs(word: &str) -> bool {
    is_one_of!(word, "always" "must" "should" "shall" "use" "uses" "used" "using" "prefer" "preferred" "required" "allowed" "run" "call")
}

fn links(word: &str) -> bool {
    is_one_of!(word, "for" "in" "on" "at" "to" "as" "with" "via" "from" "into" "inside" "outside" "under" "within" "before" "after" "without" "by" "during" "across" "that" "between" "through" "when" "while")
}

fn restricts(word: &str) -> bool {
    is_one_of!(word, "if" "unless" "except" "only" "until" "where" "otherwise" "whether" "may" "might" "just" "yet" "here" "there" "it" "they" "them" "this" "these" "those")
}

fn measures(word: &str) -> bool {
    is_one_of!(word, "max" "maximum" "min" "minimum" "limit" "limited" "most" "least" "under" "below" "above" "exceed" "timeout" "port" "version" "keep" "wrap" "retry" "retries" "indent" "target" "expire" "expires" "needs" "need" "requires" "require")
}

fn words(sentence: &str) -> Vec<Word> {
    let (mut words, mut is_aside): (Vec<Word>, _) = (Vec::new(), false);
    for (index, piece) in sentence.split('`').enumerate() {
        if index % 2 == 1 {
            words.extend((!is_aside).then(|| Word {
                plain: String::new(),
                raw: piece.to_owned(),
                is_before_comma: false,
            }));
            continue;
        }
        for raw in piece.split_whitespace() {
            let plain = raw.trim_matches(|c: char| !c.is_alphanumeric());
            if is_aside || raw.starts_with('(') {
                is_aside = !raw.contains(')');
                continue;
            }
            match (is_one_of!(plain, "because" "since" "so" "which"), plain, words.last_mut()) {
                (true, ..) => return words,
                (_, "", Some(last)) => last.is_before_comma |= raw.ends_with([',', ':', '-', '–']),
                (_, "", None) => {}
                _ => words.push(Word {
                    plain: plain.to_lowercase().replace('’', "'"),
                    raw: plain.to_owned(),
                    is_before_comma: raw.ends_with([',', ':']),
                }),
            }
        }
    }
    words
}

fn terms<'a>(words: impl IntoIterator<Item = &'a Word>) -> Vec<u64> {
    let mut terms = Vec::new();
    for Word { plain, raw, .. } in words {
        if negates(plain)
            || directs(plain)
            || is_one_of!(plain.as_str(), "anywhere" "everywhere" "code" "project" "repo" "repository" "codebase")
        {
            continue;
        }
        let before = terms.len();
        each_term(raw, |term| terms.push(hash(term)));
        // `any` and `-f` are no terms, and yet name something.
        terms.extend((terms.len() == before && (plain.is_empty() || is_number(raw))).then(|| hash(raw)));
    }
    terms
}

fn as_set(mut terms: Vec<u64>) -> Vec<u64> {
    terms.sort_unstable();
    terms.dedup();
    terms
}

pub fn is_number(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit())
        || is_one_of!(word, "one" "two" "three" "four" "five" "six" "eight" "ten")
}

/// The parts of a sentence, each with whether it is the alternative that is turned down.
fn clauses(words: &[Word]) -> Vec<(&[Word], bool)> {
    let (mut parts, mut start, mut is_rejected) = (Vec::new(), 0, false);
    for at in 1..words.len() {
        let (before, word, after) =
            (&words[at - 1], words[at].plain.as_str(), words.get(at + 1).map_or("", |next| &next.plain));
        let rejects = matches!((word, after), ("instead", "of") | ("rather", "than"))
            || (word == "over" && words[start].plain == "prefer");
        let is_joined = before.is_before_comma || is_one_of!(before.plain.as_str(), "and" "but");
        if rejects
            || (is_joined
                && (negates(word)
                    || is_one_of!(word, "use" "always" "prefer")
                    || (word == "do" && after == "not")))
        {
            parts.push((&words[start..at], is_rejected));
            (start, is_rejected) =
                (at, rejects || is_one_of!(word, "not" "never") && !directs(after) && words.len() - at <= 4);
        }
    }
    parts.push((&words[start..], is_rejected));
    parts
}

impl Claims {
    pub fn of(content: &Content) -> Self {
        let mut claims = Self::default();
        if content.kind == Kind::Skill {
            return claims;
        }
        each_term(&content.title, |term| claims.title.push(hash(term)));
        claims.setting = SETTINGS.into_iter().find(|setting| {
            content.title.split(|c: char| !c.is_alphanumeric()).any(|word| word.eq_ignore_ascii_case(setting))
        });
        let is_list_of_faults = prose::warns(&content.title) && content.title.contains(['>', '-']);
        let mut sentences = prose::sentences(&content.body);
        // A title may be the instruction itself. One that was made of headings is only a topic.
        let is_instruction =
            words(&content.title).iter().any(|word| negates(&word.plain) || directs(&word.plain));
        sentences.extend(
            (is_instruction && content.origin.is_none() && !content.title.contains(" > "))
                .then(|| Sentence { text: content.title.clone(), is_warned_of: false }),
        );
        for Sentence { text, is_warned_of } in sentences {
            let (words, before) = (words(&text), claims.all.len());
            if words.len() <= MAX_WORDS
                && !text.ends_with(['?', ':'])
                && !words.iter().any(|word| restricts(&word.plain))
            {
                claims.read(&words, !is_warned_of && !is_list_of_faults && !text.starts_with('❌'));
            }
            claims.sentences.extend((claims.all.len() > before).then_some(text));
        }
        claims
    }

    fn add(&mut self, topic: u64, stance: Stance, context: &[u64], is_implied: bool) {
        self.all.push(Claim {
            topic,
            stance,
            context: context.to_vec(),
            is_implied,
            sentence: self.sentences.len() as u32,
        });
    }

    fn read(&mut self, words: &[Word], can_demand: bool) {
        let mut purpose = Vec::new();
        for (clause, is_rejected) in clauses(words) {
            let is_against =
                is_rejected || clause.iter().filter(|word| negates(&word.plain)).count() % 2 == 1;
            let is_link = |word: &Word| links(&word.plain);
            let (core, rest) = clause.split_at(clause.iter().position(is_link).unwrap_or(clause.len()));
            // `In tests, never sleep` narrows as `never sleep in tests` does.
            if !is_rejected && clause.first().is_some_and(is_link) {
                purpose = terms(clause);
                continue;
            }
            let (topic, own, is_directed) =
                (as_set(terms(core)), terms(rest), clause.iter().any(|word| directs(&word.plain)));
            // Without such a word, only a short sentence that starts plainly is an order and not a list's entry.
            let is_order = is_directed
                || (words.len() <= MAX_ORDER_WORDS
                    && clause.first().is_some_and(|word| !word.plain.is_empty()));
            let context = if own.is_empty() { &purpose } else { &own }.clone();
            // `Does not own X` describes its item's subject.
            let is_description = clause
                .first()
                .is_some_and(|word| is_one_of!(word.plain.as_str(), "does" "doesn't" "is" "isn't" "has"));
            if is_against && !topic.is_empty() && !is_description {
                self.add(hash(&topic), Stance::Against, &context, own.is_empty());
            } else if !is_against && can_demand {
                if is_order && topic.len() > usize::from(!is_directed) {
                    self.add(hash(&topic), Stance::For, &context, false);
                    // `Log full request bodies` is for what `never log request bodies` forbids.
                    for dropped in topic.iter().filter(|_| {
                        (4..=5).contains(&topic.len()) && core.iter().all(|word| !word.plain.is_empty())
                    }) {
                        self.add(
                            hash(Vec::from_iter(topic.iter().filter(|term| *term != dropped))),
                            Stance::For,
                            &context,
                            false,
                        );
                    }
                }
                // `Indent with tabs` is for tabs.
                if rest.first().is_some_and(|word| is_one_of!(word.plain.as_str(), "with" "as" "via"))
                    && (is_directed || clause.len() <= 6)
                {
                    let means = rest[1..].split(is_link).next().unwrap_or_default();
                    self.add(hash(as_set(terms(means))), Stance::For, &terms(clause), false);
                }
                purpose = if rest.is_empty() { purpose } else { terms(clause) };
            }
            self.read_choices(clause, is_against, can_demand, is_directed);
        }
    }

    /// Two sentences that differ only in a number, or in a rival, clash.
    fn read_choices(&mut self, clause: &[Word], is_against: bool, can_demand: bool, is_directed: bool) {
        let (numbers, others): (Vec<&Word>, Vec<&Word>) =
            clause.iter().partition(|word| is_number(&word.raw));
        let topic = as_set(terms(others));
        if numbers.len() == 1
            && !topic.is_empty()
            && (is_directed || clause.iter().any(|word| measures(&word.plain)))
        {
            let is_bound = |word: &&Word| is_one_of!(word.plain.as_str(), "most" "least" "under" "over" "above" "below" "before" "after");
            let bounds: Vec<&str> = clause.iter().filter(is_bound).map(|word| word.plain.as_str()).collect();
            self.add(hash((&topic, bounds, is_against)), Stance::Chooses(hash(&numbers[0].raw)), &[], false);
        }
        for rivals in RIVALS.iter().filter(|_| can_demand && !is_against) {
            let is_rival = |word: &&Word| rivals.iter().any(|rival| rival.eq_ignore_ascii_case(&word.raw));
            if let [chosen] = clause.iter().filter(is_rival).collect::<Vec<_>>()[..] {
                let topic = as_set(terms(
                    clause
                        .iter()
                        .filter(|word| !is_rival(word) && !is_number(&word.raw) && word.plain != "time"),
                ));
                if is_directed || (!topic.is_empty() && !chosen.plain.is_empty()) {
                    self.add(
                        hash((topic, rivals)),
                        Stance::Chooses(hash(chosen.raw.to_lowercase())),
                        &[],
                        false,
                    );
                }
            }
        }
    }

    /// A narrow ban beside a wide demand is an exception, and no clash.
    pub fn clashes(&self, own: &Claim, others: &Self, other: &Claim) -> bool {
        let reaches = |ban: &Claim, demand: &Claim, title: &[u64]| {
            let is_shared = |term: &&u64| demand.context.contains(term) || title.contains(term);
            let shared = ban.context.iter().filter(is_shared).count();
            ban.context.first().is_none_or(|first| {
                if ban.is_implied { shared > 0 } else { is_shared(&first) && 2 * shared >= ban.context.len() }
            })
        };
        own.topic == other.topic
            && self.setting.zip(others.setting).is_none_or(|(one, other)| one == other)
            && match (own.stance, other.stance) {
                (Stance::Against, Stance::For) => reaches(own, other, &others.title),
                (Stance::For, Stance::Against) => reaches(other, own, &self.title),
                (Stance::Chooses(one), Stance::Chooses(other)) => one != other,
                _ => false,
            }
    }

    /// An item that takes both sides is weighing them.
    pub fn is_firm(&self, claim: &Claim, opposed: Stance) -> bool {
        !self
            .all
            .iter()
            .any(|own| own.topic == claim.topic && own.stance == opposed && own.context == claim.context)
    }
}
