//! Finds credentials in text. An item is sent to every agent and teammate, so none may hold one.
//!
//! Invariant: no message from here has any part of a credential in it.

use std::ops::Range;
use std::sync::OnceLock;

use anyhow::{Result, bail};
use regex_automata::meta::Regex;
use regex_automata::util::syntax;

use super::{Check, Content};

const REDACTED: &str = "[redacted]";

struct Shape {
    name: &'static str,
    /// In lower case. The pattern is compiled only once some text has one of these.
    needles: &'static [&'static str],
    /// The credential is the group, or without one the whole match.
    pattern: &'static str,
    is_real: fn(&str) -> bool,
}

const fn token(name: &'static str, needles: &'static [&'static str], pattern: &'static str) -> Shape {
    Shape { name, needles, pattern, is_real: |value| !value.to_lowercase().ends_with("xxxxxxxx") }
}

const SHAPES: &[Shape] = &[
    token(
        "a private key",
        &["private key"],
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\s|\\[nr]|[\w-]+: [^\n]*\n)*[A-Za-z0-9+/=]{8,}(?:(?:[A-Za-z0-9+/=\s]|\\[nr])*-----END [A-Z ]*-----|(?:\s+[A-Za-z0-9+/=]{20,})*)",
    ),
    token("an AWS access key", &["akia", "asia"], r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    token("a GitHub token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], r"\bgh[pousr]_[A-Za-z0-9]{30,}"),
    token("a GitHub token", &["github_pat_"], r"\bgithub_pat_\w{30,}"),
    token("a GitLab token", &["glpat-"], r"\bglpat-[\w-]{20,}"),
    token("a Slack token", &["xox", "xapp-"], r"\b(?:xox[abeprs]|xapp)-\d[A-Za-z0-9-]{10,}"),
    token("a Slack webhook", &["hooks.slack.com"], r"hooks\.slack\.com/services/(T\w+/B\w+/\w{16,})"),
    token(
        "a Stripe key",
        &["k_live_", "k_test_", "whsec_"],
        r"\b(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}",
    ),
    token("an API key", &["sk-"], r"\bsk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{24,}|[A-Za-z0-9]{32,})"),
    token(
        "a Google key",
        &["aiza", "gocspx-", "ya29."],
        r"\b(?:AIza[\w-]{30,}|GOCSPX-[\w-]{24,}|ya29\.[\w-]{30,})",
    ),
    token(
        "a registry token",
        &["npm_", "pypi-", "dckr_"],
        r"\b(?:npm_[A-Za-z0-9]{36}|pypi-Ag[\w-]{40,}|dckr_pat_[\w-]{24,})",
    ),
    token("a Hugging Face token", &["hf_"], r"\bhf_[A-Za-z0-9]{30,}"),
    token("a SendGrid key", &["sg."], r"\bSG\.[\w-]{20,}\.[\w-]{30,}"),
    token("an age key", &["age-secret-key-"], r"AGE-SECRET-KEY-1[A-Z0-9]{50,}"),
    token("a signed token", &["eyj"], r"\beyJ[\w-]{10,}\.eyJ[\w-]{4,}\.[\w-]{16,}"),
    Shape {
        name: "a password in an address",
        needles: &["://"],
        pattern: r#"://[^\s:/@]*:([^\s/'"`]+)@[\w\[$]"#,
        is_real: |value| !is_placeholder(value) && (is_mixed(value) || value.len() >= 10),
    },
    Shape {
        name: "an authorization header",
        needles: &["bearer ", "basic "],
        pattern: r"(?i)\b(?:bearer|authorization: *basic) +([\w.+/=~-]{16,})",
        is_real: is_key,
    },
    Shape {
        name: "a password",
        needles: &["passw", "passphrase", "pwd", "_pass"],
        pattern: r#"(?i)(?:passw(?:or)?d|passphrase|pwd|_pass)["'`*]*(?: *(?::=|=>|[:=])| is:?)[ *]*["'`]?([^\s"'`,;]{5,}[^\s"'`,;.)])"#,
        is_real: |value| !is_placeholder(value) && is_mixed(value),
    },
    Shape {
        name: "a key or token",
        needles: &["secret", "token", "key"],
        pattern: r#"(?i)(?:secret|token|(?:api|access|secret|private|account|auth|signing|encryption)[ _-]?key(?:_base)?)["'`*]*(?: *(?::=|=>|[:=])| is:?)[ *]*["'`]?([\w+/=.~-]{15,}[\w+/=])"#,
        is_real: is_key,
    },
];

fn is_mixed(value: &str) -> bool {
    value.contains(char::is_alphabetic) && value.contains(|c: char| c.is_ascii_digit() || "!#@^&".contains(c))
}

/// A name such as `oauth2_client_secret` has a digit too, but no long run of letters and digits.
fn is_key(value: &str) -> bool {
    let is_random = |run: &str| run.len() >= 12 && run.bytes().filter(u8::is_ascii_digit).count() >= 2;
    let changes_of_case = value.as_bytes().windows(2).filter(|pair| {
        pair[0].is_ascii_lowercase() && !pair[1].is_ascii_lowercase()
            || pair[0].is_ascii_digit() && pair[1].is_ascii_alphabetic()
    });
    value.contains(|c: char| c.is_ascii_digit())
        && !value.to_lowercase().starts_with("your")
        && (value.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random)
            || changes_of_case.count() * 6 >= value.len())
}

/// Code, a reference to where the value is kept, or the name of a way to hash it.
fn is_placeholder(value: &str) -> bool {
    const WORDS: &str = "your example changeme placeholder redacted xxxx **** ... :// env. argon2 pbkdf2 sha256 sha-256 base64 _password -password";
    let lower = value.to_lowercase();
    value.starts_with(['$', '<', '{', '%', '[', '/', '~', '@', '&', '#', '!'])
        || value.contains(['(', '[', '<'])
        || !value.is_ascii()
        || WORDS.split(' ').any(|word| lower.contains(word))
}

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
        let spans =
            regex.captures_iter(text).filter_map(|groups| groups.get_group(1).or(groups.get_group(0)));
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
    let (mut clean, mut report, mut end, mut line) = (String::new(), Vec::new(), 0, 1);
    for (range, name) in find(text) {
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
        "postgres://app:~@db/shop",
        "Authorization: Bearer ~",
        "The **password** is `~`.",
        "\"aws_secret_access_key\": \"~\"",
    ];

    #[test]
    fn every_shape_finds_its_sample_and_redacting_leaves_nothing_of_it() {
        assert_eq!(SAMPLES.len(), SHAPES.len());
        for (sample, shape) in SAMPLES.iter().zip(SHAPES) {
            let value = sample.replace('~', &"q7Zk2".repeat(8)[..36]).replace('^', &"Q7ZK".repeat(4));
            let mut text = format!("é\nuse {value} here");
            assert_eq!(redact(&mut text), [(2, shape.name)], "{sample}");
            assert!(!text.to_lowercase().contains("q7zk") && text.ends_with(" here"), "{text}");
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
