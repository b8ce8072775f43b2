//! Brings two changes of one version together, field by field.

use super::Content;

/// `ours` with the changes from `base` to `theirs`, and the fields that both changed in ways that
/// do not fit together. Those have `theirs`.
pub fn merge(base: &Content, ours: &Content, theirs: &Content) -> (Content, Vec<&'static str>) {
    let mut conflicts = Vec::new();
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
        body: field!(body, |base, ours, theirs| lines(base, ours, theirs)),
        scopes: field!(scopes, |base, ours, theirs| Some(set(base, ours, theirs))),
        priority: field!(priority),
        enforcement: field!(enforcement),
        checks: field!(checks, |base, ours, theirs| Some(set(base, ours, theirs))),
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

/// Without a line break at the end, adding a line would also change the last one.
fn lines(base: &str, ours: &str, theirs: &str) -> Option<String> {
    let [base, ours, theirs] = [base, ours, theirs].map(|text| format!("{text}\n"));
    let mut merged = diffy::merge(&base, &ours, &theirs).ok()?;
    merged.pop();
    (!merged.trim().is_empty()).then_some(merged)
}

fn set<T: Clone + PartialEq>(base: &[T], ours: &[T], theirs: &[T]) -> Vec<T> {
    let kept = ours.iter().filter(|member| theirs.contains(member) || !base.contains(member));
    kept.chain(theirs.iter().filter(|member| !base.contains(member) && !ours.contains(member)))
        .cloned()
        .collect()
}
