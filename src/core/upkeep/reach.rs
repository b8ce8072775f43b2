//! Where scopes lie, as far as that can be told without the files.

use crate::core::knowledge::{Content, Scope, WorkspacePath, glob};

/// The part of a pattern before its first wildcard, without a `/` at the end. Empty for the root.
pub fn anchor(pattern: &str) -> &str {
    let plain: usize = pattern
        .split('/')
        .skip(1)
        .take_while(|name| !name.is_empty() && !glob::is_wild(name))
        .map(|name| name.len() + 1)
        .sum();
    &pattern[..plain]
}

/// An item with no scope can come anywhere.
pub fn patterns(content: &Content) -> Vec<String> {
    if content.scopes.is_empty() {
        vec!["/".to_owned()]
    } else {
        content.scopes.iter().flat_map(Scope::patterns).collect()
    }
}

/// Also true of the folder itself.
pub fn is_under(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The anchor of the root, and of each folder down to this one.
pub fn ancestors(anchor: &str) -> impl Iterator<Item = &str> {
    anchor.match_indices('/').map(|(at, _)| &anchor[..at]).chain([anchor])
}

/// A path that the pattern matches.
pub fn sample(pattern: &str) -> String {
    pattern.replace("/**/", "/").replace(['*', '?'], "x")
}

pub fn matches(pattern: &str, path: &str) -> bool {
    WorkspacePath::root().join(path).is_some_and(|path| glob::covers(pattern, &path))
}

/// Whether all that `inner` covers, `outer` does.
fn contains(outer: &str, inner: &str) -> bool {
    outer == inner
        || if anchor(inner) == inner {
            matches(outer, inner)
        } else {
            anchor(outer) == outer.trim_end_matches('/') && is_under(anchor(inner), anchor(outer))
        }
}

pub fn covers(outer: &Content, inner: &Content) -> bool {
    let outers: Vec<String> = outer.scopes.iter().flat_map(Scope::patterns).collect();
    inner
        .scopes
        .iter()
        .flat_map(Scope::patterns)
        .all(|inner| outers.iter().any(|outer| contains(outer, &inner)))
}

pub fn meet(one: &str, other: &str) -> bool {
    let reaches = |one: &str, other: &str| {
        let is_plain = anchor(other) == other;
        // A folder can hold a file of any type.
        let may_hold = is_plain
            && one.contains("**")
            && is_under(other, anchor(one))
            && !other.rsplit('/').next().is_some_and(|name| name.trim_start_matches('.').contains('.'));
        may_hold || matches(one, &sample(other)) || (is_plain && is_under(anchor(one), other))
    };
    reaches(one, other) || reaches(other, one)
}

pub fn overlap(one: &Content, other: &Content) -> bool {
    let others = patterns(other);
    patterns(one).iter().any(|one| others.iter().any(|other| meet(one, other)))
}

#[test]
fn patterns_meet_where_a_file_could_be_in_both() {
    for (one, other, expected) in [
        ("/", "/a", true),
        ("/a", "/a/b.rs", true),
        ("/a", "/ab", false),
        ("/**/*.ts", "/a", true),
        ("/**/*.ts", "/a/b.py", false),
        ("/**/*.ts", "/**/*.py", false),
        ("/**/*.ts", "/a/**/*.test.ts", true),
        ("/a/**/*.ts", "/b", false),
        ("/a/b/*.ts", "/a", true),
    ] {
        assert_eq!([meet(one, other), meet(other, one)], [expected; 2], "{one} {other}");
    }
}
