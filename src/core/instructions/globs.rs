//! Reads globs as their authors meant them.

use anyhow::{Result, ensure};

use crate::core::knowledge::{Scope, WorkspacePath};

/// The scopes, and a warning for each pattern that cannot be one.
pub fn scopes(
    patterns: &[String],
    base: &WorkspacePath,
    names_match_anywhere: bool,
) -> (Vec<Scope>, Vec<String>) {
    let (mut scopes, mut warnings) = (Vec::new(), Vec::new());
    for pattern in patterns.iter().flat_map(|pattern| apart(pattern)) {
        match scope(pattern, base, names_match_anywhere) {
            Ok(scope) => scopes.push(scope),
            Err(error) => warnings.push(format!("a glob was left out: {error:#}")),
        }
    }
    if scopes.contains(&Scope::everything()) {
        scopes = vec![Scope::everything()];
    }
    (scopes, warnings)
}

/// `*.ts *.tsx` is two globs, and `my docs/*.md` is one.
fn apart(pattern: &str) -> Vec<&str> {
    let words: Vec<&str> = pattern.split_whitespace().collect();
    let is_glob = |word: &&str| word.contains('*') && word.matches('{').count() == word.matches('}').count();
    if words.iter().all(is_glob) { words } else { vec![pattern] }
}

fn scope(pattern: &str, base: &WorkspacePath, names_match_anywhere: bool) -> Result<Scope> {
    ensure!(!pattern.contains("${"), "{pattern:?} has an editor's variable in it");
    ensure!(!pattern.starts_with('!'), "{pattern:?} excludes files, which a scope cannot do");
    let text = with_braces(pattern);
    let is_bare = !text.contains(['/', '\\']);
    let text = text.trim_start_matches("./").trim_start_matches('/');
    if ["", ".", "*", "**", "**/*", "**/**", "*.*", "**/*.*"].contains(&text) {
        return Scope::parse(base.as_str(), base);
    }
    let is_wild = text.contains(['*', '?']);
    let text = match text.strip_prefix("**") {
        Some(rest) if !rest.starts_with(['/', '\\']) => format!("**/*{rest}"),
        // `.ts` is an ending, and `.env` a name.
        None if is_bare
            && !is_wild
            && text.starts_with('.')
            && text.len() <= 5
            && !matches!(text, ".env" | ".git") =>
        {
            format!("**/*{text}")
        }
        None if is_bare && (names_match_anywhere || is_wild) => format!("**/{text}"),
        // A nested file may spell its paths from the repository's root all the same.
        _ if base.names().next().is_some() && format!("/{text}").starts_with(&format!("{base}/")) => {
            format!("/{text}")
        }
        _ => format!("./{text}"),
    };
    Scope::parse(&text, base)
}

/// `(a|b)` and `@(a|b)` become `{a,b}`. Without a bar, `(shop)` is the name of a folder.
fn with_braces(pattern: &str) -> String {
    let (mut text, mut rest) = (String::new(), pattern);
    while let Some((before, (inside, after))) =
        rest.split_once('(').and_then(|(before, after)| Some((before, after.split_once(')')?)))
    {
        let choices = inside.replace('|', ",");
        text += &match before.strip_suffix('?') {
            Some(before) => format!("{before}{{,{choices}}}"),
            None if inside.contains('|') && !before.ends_with('!') => {
                format!("{}{{{choices}}}", before.trim_end_matches(['@', '+']))
            }
            None => format!("{before}({inside})"),
        };
        rest = after;
    }
    text + rest
}
