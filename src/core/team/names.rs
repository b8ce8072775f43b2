//! The one spelling of what people type about their team.

use anyhow::{Result, ensure};
use unicode_width::UnicodeWidthStr;

use crate::core::text::summary;

const MAX_NAME_CHARACTERS: usize = 100;
const MAX_EMAIL_BYTES: usize = 254;

pub fn email(typed: &str) -> Result<String> {
    let email = typed.trim().to_lowercase();
    let is_plain = |part: &str| {
        !part.is_empty()
            && !part.contains(|c: char| c.is_whitespace() || c.is_control() || "<>@,".contains(c))
    };
    ensure!(
        email.len() <= MAX_EMAIL_BYTES
            && email.split_once('@').is_some_and(|(a, b)| is_plain(a) && is_plain(b)),
        "{:?} is not an email address",
        summary(typed, 80)
    );
    Ok(email)
}

pub fn name(typed: &str) -> Result<String> {
    let name = label(typed, MAX_NAME_CHARACTERS + 1);
    ensure!(
        name.width() > 0 && name.chars().count() <= MAX_NAME_CHARACTERS,
        "a name has 1 to {MAX_NAME_CHARACTERS} characters"
    );
    Ok(name)
}

/// Text that is only shown, made fit for that and for Postgres.
pub fn label(text: &str, limit: usize) -> String {
    summary(&text.replace(char::is_control, " "), limit)
}

/// `host/path`: the same for each way to clone one repository, and without any credential in it.
pub fn remote(url: &str) -> String {
    let url = url.trim().split(['?', '#']).next().unwrap_or_default();
    let (host, path) = match url.split_once("://") {
        // A password may hold a slash.
        Some((_, rest)) => {
            let rest =
                rest.split_once('@').filter(|(user, _)| user.contains(':')).map_or(rest, |(_, rest)| rest);
            rest.split_once('/').unwrap_or((rest, ""))
        }
        None if url.starts_with(['/', '.']) => ("", url),
        None => url.split_once(':').or_else(|| url.split_once('/')).unwrap_or(("", url)),
    };
    let host = host.rsplit('@').next().and_then(|host| host.split(':').next()).unwrap_or_default();
    let path = path.trim_matches('/');
    format!("{host}/{}", path.strip_suffix(".git").unwrap_or(path).trim_end_matches('/')).to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_clone_is_one_remote() {
        for url in [
            "git@example.com:acme/shop.git",
            "ssh://git@example.com:2222/acme/shop",
            "https://ci:pa/ss@Example.com/Acme/shop.git/",
            "https://token@example.com/acme/shop?private_token=x\n",
            "example.com/acme/shop",
        ] {
            assert_eq!(remote(url), "example.com/acme/shop", "{url}");
        }
        assert_eq!(remote("file:///srv/shop.git"), remote("/srv/shop/.git"));
    }

    #[test]
    fn addresses_have_one_spelling() {
        assert_eq!(email(" Ann@Example.com\r\n").unwrap(), "ann@example.com");
        assert!(
            ["ann", "@x", "a b@x", "a@b@c", "a\0@x", "Ann <a@x>"].iter().all(|typed| email(typed).is_err())
        );
    }
}
