//! An item in words, as a person reads or compares it.

use super::{Content, Priority, Scope, merge};

/// `rule`, or with what sets it apart: `rule (strict, high)`.
pub fn kind(content: &Content) -> String {
    let priority = content.priority.filter(|priority| *priority != Priority::Medium).map(Priority::as_str);
    let traits = [content.is_strict().then_some("strict"), priority, content.personal.then_some("personal")];
    match traits.into_iter().flatten().collect::<Vec<_>>().join(", ") {
        traits if traits.is_empty() => content.kind.to_string(),
        traits => format!("{} ({traits})", content.kind),
    }
}

pub fn scopes(content: &Content) -> String {
    paths(&content.scopes)
}

pub fn paths(scopes: &[Scope]) -> String {
    match scopes.iter().map(Scope::as_str).collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => "(no path)".to_owned(),
        scopes => scopes,
    }
}

/// Every field as a line, then the body: what `show` prints and `history` compares.
pub fn document(content: &Content) -> String {
    let mut fields = vec![
        ("title", content.title.clone()),
        ("kind", content.kind.to_string()),
        ("paths", scopes(content)),
    ];
    fields.extend(content.priority.map(|priority| ("priority", priority.to_string())));
    fields.extend(content.enforcement.map(|enforcement| ("enforcement", enforcement.to_string())));
    fields.extend(content.checks.iter().map(|check| ("check", check.to_string())));
    fields.extend(content.description.clone().map(|description| ("description", description)));
    fields.extend(content.personal.then(|| ("personal", "yes".to_owned())));
    fields.extend(content.supersedes.as_ref().map(|id| ("supersedes", id.to_string())));
    let files = content.origin.iter().flat_map(|origin| &origin.files).map(|file| file.path.as_str());
    let files = Vec::from_iter(std::collections::BTreeSet::from_iter(files)).join(", ");
    fields.extend((!files.is_empty()).then_some(("from", files)));
    let head: String = fields.into_iter().map(|(name, value)| field(name, &value) + "\n").collect();
    format!("{head}\n{}\n", content.body.trim_end())
}

pub fn field(name: &str, value: &str) -> String {
    format!("{:<13}{value}", format!("{name}:"))
}

/// The lines of a unified diff, each with its mark at the start.
pub fn diff(before: &str, after: &str) -> Vec<String> {
    if !merge::can_compare(before, after) {
        return before
            .lines()
            .map(|line| format!("-{line}"))
            .chain(after.lines().map(|line| format!("+{line}")))
            .collect();
    }
    let patch = diffy::create_patch(before, after).to_string();
    patch.lines().skip(2).filter(|line| !line.starts_with('\\')).map(str::to_owned).collect()
}
