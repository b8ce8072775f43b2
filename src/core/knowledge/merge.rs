//! Brings two changes of one version together, field by field.

use super::Content;

/// Longer than any run of one sign that a text starts a line with.
const MARKER_BYTES: usize = 503;

/// Comparing takes time by the square of the lines between the first and the last that differ.
const MAX_COMPARED_LINES: usize = 6_000;

pub fn can_compare(one: &str, other: &str) -> bool {
    let is_same = |(one, other): &(&str, &str)| one == other;
    let same = one.lines().zip(other.lines()).take_while(is_same).count()
        + one.lines().rev().zip(other.lines().rev()).take_while(is_same).count();
    let [one, other] = [one, other].map(|text| text.lines().count().saturating_sub(same));
    one + other <= MAX_COMPARED_LINES
}

/// `ours` with the changes from `base` to `theirs`, and the fields that both changed in ways that
/// do not fit together. Those have `theirs`: in the body, only on the lines that clash.
pub fn merge(base: &Content, ours: &Content, theirs: &Content) -> (Content, Vec<&'static str>) {
    let (body, is_clean) = lines(&base.body, &ours.body, &theirs.body);
    let mut conflicts = Vec::from_iter((!is_clean).then_some("body"));
    macro_rules! field {
        ($name:ident) => {
            field!($name, |_, _, _| None)
        };
        ($name:ident, $both:expr) => {
            choose(&base.$name, &ours.$name, &theirs.$name, $both).unwrap_or_else(|| {
                conflicts.push(stringify!($name));
                theirs.$name.clone()
            })
        };
    }
    let merged = Content {
        kind: field!(kind),
        title: field!(title),
        body,
        scopes: field!(scopes, set),
        priority: field!(priority),
        enforcement: field!(enforcement),
        checks: field!(checks, set),
        description: field!(description),
        personal: field!(personal),
        supersedes: field!(supersedes),
        origin: field!(origin, |_, _, theirs| Some(theirs.clone())),
    };
    (merged, conflicts)
}

fn choose<T: Clone + PartialEq>(
    base: &T,
    ours: &T,
    theirs: &T,
    both: impl Fn(&T, &T, &T) -> Option<T>,
) -> Option<T> {
    match (ours == base || ours == theirs, theirs == base) {
        (true, _) => Some(theirs.clone()),
        (_, true) => Some(ours.clone()),
        _ => both(base, ours, theirs),
    }
}

/// Also says whether nothing clashed.
fn lines(base: &str, ours: &str, theirs: &str) -> (String, bool) {
    if !can_compare(base, ours) || !can_compare(base, theirs) {
        let whole = choose(&base, &ours, &theirs, |_, _, _| None);
        return (whole.unwrap_or(theirs).to_owned(), whole.is_some());
    }
    // Without a line break at the end, adding a line would also change the last one.
    let texts = [base, ours, theirs].map(|text| format!("{text}\n"));
    let merged = diffy::MergeOptions::new()
        .set_conflict_marker_length(MARKER_BYTES)
        .merge(&texts[0], &texts[1], &texts[2]);
    let (merged, mut text, mut is_clean) = (merged.unwrap_or_else(|marked| marked), String::new(), true);
    let mut lines = merged.split_inclusive('\n');
    let is_marker = |line: &str, mark| line.bytes().take_while(|byte| *byte == mark).count() == MARKER_BYTES;
    while let Some(line) = lines.next() {
        if !is_marker(line, b'<') {
            text += line;
            continue;
        }
        let [ours, base, theirs] = (*b"|=>")
            .map(|mark| lines.by_ref().take_while(|line| !is_marker(line, mark)).collect::<Vec<_>>());
        // Changes to neighbouring lines, as to two bullets, come as one clash.
        let is_aligned = ours.len() == base.len() && theirs.len() == base.len();
        is_clean &= is_aligned;
        for (at, line) in theirs.iter().enumerate() {
            let chosen = is_aligned.then(|| choose(&base[at], &ours[at], line, |_, _, _| None)).flatten();
            is_clean &= chosen.is_some();
            text += chosen.unwrap_or(line);
        }
    }
    text.pop();
    if text.trim().is_empty() { (theirs.to_owned(), false) } else { (text, is_clean) }
}

/// `None` if each side has removed what the other kept, which would switch a rule off.
#[expect(clippy::ptr_arg, reason = "it is called with whole fields")]
fn set<T: Clone + PartialEq>(base: &Vec<T>, ours: &Vec<T>, theirs: &Vec<T>) -> Option<Vec<T>> {
    let kept = ours.iter().filter(|member| theirs.contains(member) || !base.contains(member));
    let added = theirs.iter().filter(|member| !base.contains(member) && !ours.contains(member));
    Some(kept.chain(added).cloned().collect())
        .filter(|merged: &Vec<T>| !merged.is_empty() || ours.is_empty() || theirs.is_empty())
}
