//! Deadlines that have passed. A date that only says when something happened is no fault.

use std::sync::LazyLock;

use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use regex_automata::meta::Regex;
use regex_automata::util::captures::Captures;

use super::{Found, prose};
use crate::core::knowledge::Item;
use crate::core::knowledge::suggestion::Detector;

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
/// Words that make a date an end, when they come shortly before it.
const ENDS: [&str; 11] =
    ["until", "till", "til", "through", "before", "after", "later", "due", "expires", "expiry", "ends"];
/// Words that make it one from anywhere in the sentence.
const PLANS: [&str; 10] = [
    "will",
    "temporary",
    "temporarily",
    "freeze",
    "frozen",
    "scheduled",
    "planned",
    "sunset",
    "deadline",
    "todo",
];
const PAST: [&str; 11] =
    ["was", "were", "had", "did", "since", "created", "written", "issued", "fixture", "sample", "example"];

static DATES: LazyLock<Regex> = LazyLock::new(|| {
    let month = r"(?<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?";
    let (day, year) = (r"(?<day>\d{1,2})(?:st|nd|rd|th)?", r"(?<year>20\d\d)");
    let forms = [
        format!(r"{year}[-/](?<month>\d\d)[-/]{day}"),
        format!(r"{day}\.(?<month>\d\d?)\.{year}"),
        format!(r"(?<month>\d\d?)/(?<day>1[3-9]|[23]\d)/{year}"),
        // Where it could be either way round, only the year is sure.
        format!(r"\d\d?/\d\d?/{year}"),
        format!(r"{day} (?:of )?{month},? {year}"),
        format!(r"{month} {day},? {year}"),
        format!(r"{month},? {year}"),
        format!(r"q(?<quarter>[1-4]) {year}"),
        format!(r"end of {year}"),
    ];
    Regex::new_many(&forms.map(|form| format!(r"(?i-u)\b{form}\b"))).expect("a test uses each form")
});

/// The last day that the words stand for.
fn last_day(text: &str, found: &Captures) -> Option<Date> {
    let part = |name| found.get_group_by_name(name).map(|span| &text[span.range()]);
    let number = |name| part(name).and_then(|digits| digits.parse::<i8>().ok());
    let named = part("name")
        .and_then(|name| MONTHS.iter().position(|month| month.eq_ignore_ascii_case(&name[..3])))
        .map(|at| at as i8 + 1);
    let month = number("month").or(named).or(number("quarter").map(|quarter| 3 * quarter)).unwrap_or(12);
    let date = Date::new(part("year")?.parse().ok()?, month, number("day").unwrap_or(1)).ok()?;
    Some(if part("day").is_some() { date } else { date.last_of_month() })
}

pub fn find(item: &Item, today: Date) -> Vec<Found<'_>> {
    let (content, mut found) = (item.content(), Vec::new());
    if ![&content.title, &content.body]
        .iter()
        .any(|text| text.contains("20") && DATES.is_match(text.as_str()))
    {
        return found;
    }
    let written = TimeZone::UTC.to_datetime(item.head.at).date();
    for text in prose::sentences(&content.body)
        .into_iter()
        .map(|sentence| sentence.text)
        .chain([content.title.clone()])
    {
        let words = |text: &str| {
            text.to_lowercase()
                .split(|c: char| !c.is_alphanumeric())
                .filter(|word| !word.is_empty())
                .map(str::to_owned)
                .collect::<Vec<_>>()
        };
        let has = |known: &[&str], words: &[String]| words.iter().any(|word| known.contains(&word.as_str()));
        let all = std::cell::LazyCell::new(|| words(&text));
        for captures in DATES.captures_iter(&text).take(8) {
            let Some((span, date)) =
                captures.get_match().zip(last_day(&text, &captures)).filter(|(_, date)| *date < today)
            else {
                continue;
            };
            let before = words(&text[..span.start()]);
            let is_by = before
                .iter()
                .rfind(|word| !["the", "end", "of"].contains(&word.as_str()))
                .is_some_and(|word| word == "by");
            let is_past = has(&PAST, &all)
                || all
                    .array_windows()
                    .any(|[who, verb]| who == "we" && verb.ends_with("ed") && verb != "need");
            let is_deadline =
                (is_by || has(&ENDS, &before[before.len().saturating_sub(4)..]) || has(&PLANS, &all))
                    && !is_past;
            // A day's slack, for the writer's time zone.
            let was_ahead = written.checked_add(1.day()).is_ok_and(|written| date > written);
            if is_deadline || was_ahead {
                let reason = format!(
                    "It looks ahead to {}, which has passed. Bring it up to date, or delete it.",
                    &text[span.range()]
                );
                found.push(Found::about(item, Detector::DatePassed, date, reason).because([text.clone()]));
            }
        }
    }
    found
}
