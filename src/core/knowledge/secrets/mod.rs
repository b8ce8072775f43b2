//! Finds credentials in text. An item is sent to every agent and teammate, so none may hold one.
//!
//! Invariant: no message from here has any part of a credential in it.

mod shapes;

use std::ops::Range;
use std::sync::OnceLock;

use anyhow::{Result, bail};
use regex_automata::meta::Regex;
use regex_automata::util::syntax;

use super::{Check, Content};
use shapes::SHAPES;

const REDACTED: &str = "[redacted]";

/// In order, and not overlapping.
fn find(text: &str) -> Vec<(Range<usize>, &'static str)> {
    static COMPILED: [OnceLock<Regex>; SHAPES.len()] = [const { OnceLock::new() }; SHAPES.len()];
    let (lower, mut found) = (text.to_ascii_lowercase(), Vec::new());
    for (shape, compiled) in SHAPES.iter().zip(&COMPILED) {
        if !shape.needles.iter().any(|needle| lower.contains(needle)) {
            continue;
        }
        let regex = compiled.get_or_init(|| {
            let ascii = syntax::Config::new().unicode(false).utf8(false);
            Regex::builder().syntax(ascii).build(shape.pattern).expect("a test compiles every pattern")
        });
        let spans = regex.captures_iter(text).filter_map(|groups| groups.iter().flatten().last());
        let real = spans.filter(|span| text.get(span.range()).is_some_and(shape.is_real));
        found.extend(real.map(|span| (span.range(), shape.name)));
    }
    found.sort_by_key(|(range, _)| range.start);
    found.dedup_by(|(next, _), (kept, _)| {
        let overlaps = next.start < kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    found
}

/// Fails if the content has a credential that the version before it did not.
pub fn ensure_none_added(content: &Content, before: Option<&Content>) -> Result<()> {
    let is_old =
        |value: &str| before.is_some_and(|before| fields(before).any(|(_, text)| text.contains(value)));
    fields(content).try_for_each(|(field, text)| refuse(field, text, is_old))
}

pub fn ensure_none(field: &str, text: &str) -> Result<()> {
    refuse(field, text, |_| false)
}

fn refuse(field: &str, text: &str, is_allowed: impl Fn(&str) -> bool) -> Result<()> {
    let Some((range, name)) = find(text).into_iter().find(|(range, _)| !is_allowed(&text[range.clone()]))
    else {
        return Ok(());
    };
    bail!(
        "line {} of {field} has what looks like {name}, so nothing was saved. Say where the credential is kept \
         instead. If it is a known dummy, a person can save it with `--allow-secret` on the command line",
        text[..range.start].matches('\n').count() + 1
    )
}

fn fields(content: &Content) -> impl Iterator<Item = (&'static str, &str)> {
    let checks = content.checks.iter().filter_map(|check| match check {
        Check::RequireRun(command) => Some(command.as_str()),
        other => other.pattern(),
    });
    [("the title", content.title.as_str()), ("the body", &content.body)]
        .into_iter()
        .chain(content.description.as_deref().map(|text| ("the description", text)))
        .chain(content.scopes.iter().map(|scope| ("a path", scope.as_str())))
        .chain(checks.map(|text| ("a check", text)))
}

/// Replaces each credential, and returns its line and what it looked like.
pub fn redact(text: &mut String) -> Vec<(usize, &'static str)> {
    redact_unless(text, |_| false)
}

pub fn redact_unless(text: &mut String, is_allowed: impl Fn(&str) -> bool) -> Vec<(usize, &'static str)> {
    let (mut clean, mut report, mut end, mut line) = (String::new(), Vec::new(), 0, 1);
    for (range, name) in find(text).into_iter().filter(|(range, _)| !is_allowed(&text[range.clone()])) {
        line += text[end..range.start].matches('\n').count();
        report.push((line, name));
        line += text[range.clone()].matches('\n').count();
        clean.extend([&text[end..range.start], REDACTED]);
        end = range.end;
    }
    text.replace_range(..end, &clean);
    report
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `~` stands for random text, so that this file holds nothing that a scanner would report.
    const SAMPLES: &[&str] = &[
        "-----BEGIN RSA PRIVATE KEY-----\n~\n~\n-----END RSA PRIVATE KEY-----",
        "AKIA^",
        "ghp_~",
        "github_pat_~",
        "prr_%.%",
        "glpat-~",
        "xoxb-1-~",
        "https://hooks.slack.com/services/T1/B1/~",
        "sk_live_~",
        "sk-ant-~",
        "AIza~",
        "npm_~",
        "hf_~",
        "SG.~.~",
        "AGE-SECRET-KEY-1^^^^",
        "eyJ~.eyJ~.~",
        "shpat_~",
        "https://discord.com/api/webhooks/1/~",
        "postgres://app:~/a@db/shop",
        "Authorization: Bearer ~",
        "curl -u admin:~",
        "The **password** is `~`.",
        "\"aws_secret_access_key\": \"a-~#(~\"",
        "the API key for staging is `~`",
    ];

    #[test]
    fn each_kind_of_our_own_tokens_is_found() {
        for prefix in ["pri_", "pra_", "prc_", "prd_", "prg_", "prr_", "prw_"] {
            let text = format!("use {prefix}{}", "0123abcd".repeat(8));
            assert_eq!(find(&text), [(4..text.len(), "a Pathrule token")], "{prefix}");
        }
    }

    #[test]
    fn every_shape_finds_its_sample_and_redacting_leaves_nothing_of_it() {
        assert_eq!(SAMPLES.len(), SHAPES.len());
        for (sample, shape) in SAMPLES.iter().zip(SHAPES) {
            let value = sample
                .replace('~', &"q7Zk2".repeat(8)[..36])
                .replace('^', &"Q7ZK".repeat(4))
                .replace('%', &"5e0d".repeat(16));
            let mut text = format!("é\nuse {value} here");
            assert_eq!(redact(&mut text), [(2, shape.name)], "{sample}");
            assert!(
                !text.to_lowercase().contains("q7zk") && !text.contains("5e0d") && text.ends_with(" here"),
                "{text}"
            );
            assert_eq!(redact(&mut text), []);
        }
    }

    #[test]
    fn talk_of_credentials_is_not_one() {
        for text in [
            "PGPASSWORD=\"${POSTGRES_PASSWORD:-postgres}\" psql",
            "password: argon2id, and the password is required",
            "password = os.environ['DB_PASSWORD2']",
            "postgres://user:password@localhost, redis://:$PASS@cache, http://localhost:8080/@me",
            "API_KEY=your_api_key_1234567890",
            "token = base64UrlEncodeSha256, Token: Ed25519VerificationKey2020, password = hash2(pw)",
            "The password is AES-256 encrypted, and the key commit is 4fda38988f2939fa6ea9cdefcf120693e10ef491",
            "token: process.env.OAUTH2_ACCESS_TOKEN",
            "secret = settings.oauth2_client_secret",
            "the secret is projects/shop/secrets/stripe-v2",
            "Authorization: Bearer YOUR_ACCESS_TOKEN_HERE",
            "ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
            "Never commit -----BEGIN PRIVATE KEY----- or AKIA[0-9A-Z]{16}",
            "task-runner-for-the-nightly-billing-reconciliation at 4fda38988f2939fa6ea9cdefcf120693e10ef491",
        ] {
            assert_eq!(find(text), [], "{text}");
        }
    }
}
