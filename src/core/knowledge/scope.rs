//! Paths inside a workspace, and the scopes that cover them. Both are kept in one spelling:
//! `/` between names, no `.` or `..`, and composed (NFC) accents.

use std::borrow::Cow;
use std::fmt;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::glob;
use crate::core::text::summary;

const MAX_SCOPE_BYTES: usize = 1024;

/// A file or folder, from the workspace's root: `/`, `/billing`, `/billing/tax.rs`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(transparent)]
pub struct WorkspacePath(String);

impl WorkspacePath {
    pub fn root() -> Self {
        Self("/".to_owned())
    }

    /// Follows `text` from this folder, or from the root if it starts with `/`.
    /// `None` if that leads out of the workspace.
    pub fn join(&self, text: &str) -> Option<Self> {
        let text = if text.is_ascii() { Cow::from(text) } else { text.nfc().collect() };
        let mut names: Vec<&str> = if text.starts_with('/') { Vec::new() } else { self.names().collect() };
        for name in text.split('/') {
            match name {
                "" | "." => {}
                ".." => drop(names.pop()?),
                _ => names.push(name),
            }
        }
        Some(Self(format!("/{}", names.join("/"))))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.split('/').filter(|name| !name.is_empty())
    }

    /// `/`, each folder on the way down, and the path itself.
    pub fn lineage(&self) -> impl Iterator<Item = &str> {
        let folders = self.0.match_indices('/').map(|(at, _)| &self.0[..at.max(1)]);
        folders.chain((self.0 != "/").then_some(self.as_str()))
    }
}

impl fmt::Display for WorkspacePath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// Where an item applies: a folder, a file or a glob. Whatever it matches, it covers all below.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Scope(String);

impl Scope {
    pub fn everything() -> Self {
        Self("/".to_owned())
    }

    /// Reads a scope as someone standing in `base` wrote it.
    pub fn parse(text: &str, base: &WorkspacePath) -> Result<Self> {
        let shown = summary(text, 80);
        ensure!(text.len() <= MAX_SCOPE_BYTES, "the path {shown:?} is longer than {MAX_SCOPE_BYTES} bytes");
        let mut text = without_backslashes(text.trim());
        ensure!(!text.is_empty(), "a path is empty; write `/` for the whole workspace");
        ensure!(!text.contains(char::is_control), "the path {shown:?} has a control character");
        ensure!(!text.starts_with('!'), "the path {shown:?} excludes files; list those to include instead");
        ensure!(
            !["+(", "@(", "!("].iter().any(|group| text.contains(group)) || !text.contains(['|', '*']),
            "the path {shown:?} is an extended glob; write choices as `{{a,b}}`"
        );
        ensure!(!is_several_globs(&text), "{shown:?} is several paths in one; give each on its own");
        if text.contains('{') && text.contains('*') {
            text = text.replace(", ", ",");
        }
        // As in .gitignore and the clients' rule files, a bare `*.ts` means any depth.
        if !text.contains('/') && !text.starts_with("**") && text.contains(['*', '?']) {
            text.insert_str(0, "**/");
        }
        let path =
            base.join(&text).with_context(|| format!("the path {shown:?} is outside the workspace"))?;
        ensure!(path.0.len() <= MAX_SCOPE_BYTES, "the path {shown:?} is longer than {MAX_SCOPE_BYTES} bytes");
        glob::alternatives(path.as_str()).with_context(|| format!("the path {shown:?} is not usable"))?;
        Ok(Self(match path.0.strip_prefix("/**") {
            Some(rest) => format!("**{rest}"),
            None => path.0,
        }))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The brace-free patterns that make up the scope, each starting with `/`.
    pub fn patterns(&self) -> Vec<String> {
        let rooted = format!("/{}", self.0.trim_start_matches('/'));
        let mut patterns = glob::alternatives(&rooted).unwrap_or_else(|_| vec![rooted]);
        for pattern in &mut patterns {
            // `/a/**` and `/a/**/*` say no more than `/a`.
            while let Some(rest) = ["/**", "/**/*"].iter().find_map(|end| pattern.strip_suffix(end)) {
                pattern.truncate(rest.len().max(1));
            }
        }
        patterns
    }

    /// Whether the scope is attached at or below the path.
    pub fn is_within(&self, path: &WorkspacePath) -> bool {
        let mut names = self.0.split('/').filter(|name| !name.is_empty());
        path.names().all(|name| names.next() == Some(name))
    }

    pub fn covers(&self, path: &WorkspacePath) -> bool {
        self.patterns().iter().any(|pattern| glob::covers(pattern, path))
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// `*.ts,*.tsx` and `*.ts *.tsx`: after a separator outside braces, a second glob follows the first.
fn is_several_globs(text: &str) -> bool {
    let mut depth = 0i32;
    let separates = |character| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        depth <= 0 && matches!(character, ',' | ' ')
    };
    let parts: Vec<&str> = text.split(separates).filter(|part| !part.is_empty()).collect();
    parts.windows(2).any(|pair| {
        pair[0].rsplit('/').next().is_some_and(|name| name.contains('*')) && pair[1].contains('*')
    })
}

/// A backslash is a Windows separator, unless it escapes brackets that need no escape here.
fn without_backslashes(text: &str) -> String {
    let mut text = text.to_owned();
    for (open, close) in [("[", "]"), ("(", ")")] {
        if text.contains(&format!("\\{close}")) {
            text = text.replace(&format!("\\{open}"), open).replace(&format!("\\{close}"), close);
        }
    }
    text.replace('\\', "/")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> WorkspacePath {
        WorkspacePath::root().join(text).unwrap()
    }

    #[test]
    fn scopes_have_one_spelling() {
        for (base, typed, stored) in [
            ("/", "billing/", "/billing"),
            ("/", " ./billing//core ", "/billing/core"),
            ("/", "billing\\core", "/billing/core"),
            ("/", "app/\\[id\\]", "/app/[id]"),
            ("/", "app\\[id]", "/app/[id]"),
            ("/", "*.ts", "**/*.ts"),
            ("/", "/*.ts", "/*.ts"),
            ("/", "*.{ts, tsx}", "**/*.{ts,tsx}"),
            ("/", "*/my docs/*.md", "/*/my docs/*.md"),
            ("/", "/**/*.ts", "**/*.ts"),
            ("/", "cafe\u{301}", "/café"),
            ("/apps/web", ".", "/apps/web"),
            ("/apps/web", "../api", "/apps/api"),
            ("/apps/web", "/billing", "/billing"),
            ("/apps/web", "*.tsx", "/apps/web/**/*.tsx"),
        ] {
            assert_eq!(Scope::parse(typed, &path(base)).unwrap().as_str(), stored, "{typed} in {base}");
        }
    }

    #[test]
    fn unusable_scopes_are_refused_with_the_cause() {
        let many = "{a,b}".repeat(20);
        for (typed, cause) in [
            ("", "empty"),
            ("../x", "outside"),
            ("!dist", "excludes"),
            ("*.ts, src/*.tsx", "several paths"),
            ("*.+(ts|js)", "extended glob"),
            ("a\0b", "control"),
            (&many, "alternatives"),
        ] {
            let error = format!("{:#}", Scope::parse(typed, &WorkspacePath::root()).unwrap_err());
            assert!(error.contains(cause), "{typed}: {error}");
        }
    }

    #[test]
    fn scopes_cover_what_they_say() {
        for (scope, covered, not_covered) in [
            ("/billing", "/billing/a/b.py", "/billing-old/a.py"),
            ("/billing/tax.py", "/billing/tax.py", "/billing/tax.pyc"),
            ("/billing/**", "/billing", "/bill"),
            ("**/*.tsx", "/a.tsx", "/a.tsx.bak"),
            ("**/*.tsx", "/.config/deep/a.tsx", "/a.ts"),
            ("/src/*.ts", "/src/a.ts", "/src/deep/a.ts"),
            ("/src/**.ts", "/src/deep/a.ts", "/lib/a.ts"),
            ("/packages/*/src", "/packages/a/src/b/c.ts", "/packages/a/b/src"),
            ("**/*.{ts,tsx}", "/a/b.tsx", "/a/b.js"),
            ("/{api,web/{a,b}}/x", "/web/b/x", "/web/x"),
            ("/app/[id]", "/app/[id]/page.tsx", "/app/i/page.tsx"),
            ("/app/[user-id]/**/*.tsx", "/app/[user-id]/a/page.tsx", "/app/u/page.tsx"),
            ("/app/[[...slug]]/*.tsx", "/app/[[...slug]]/page.tsx", "/app/s/page.tsx"),
            ("/app/(group)/*", "/app/(group)/page.tsx", "/app/group/page.tsx"),
            ("/pages/[id].*", "/pages/[id].vue", "/pages/x.vue"),
            ("/{{name}}/a", "/{{name}}/a", "/name/a"),
            ("*.[ch]", "/src/a.h", "/src/a.o"),
            ("/v[0-9]", "/v2/a", "/vx/a"),
            ("/a?.rs", "/aé.rs", "/a.rs"),
        ] {
            let scope = Scope::parse(scope, &WorkspacePath::root()).unwrap();
            assert!(scope.covers(&path(covered)), "{scope} should cover {covered}");
            assert!(!scope.covers(&path(not_covered)), "{scope} should not cover {not_covered}");
        }
    }
}
