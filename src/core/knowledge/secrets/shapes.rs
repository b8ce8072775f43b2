//! What credentials look like, and what only resembles one.

/// A value, whole if it is in quotes.
macro_rules! with_value {
    ($start:literal) => {
        concat!($start, r#"(?:"([^"\s]{6,})"|'([^'\s]{6,})'|`([^`\s]{6,})`|([^\s"'`,;<]{5,}[^\s"'`,;.<]))"#)
    };
}

pub struct Shape {
    pub name: &'static str,
    /// In lower case. The pattern is compiled only once some text has one of these.
    pub needles: &'static [&'static str],
    /// The credential is the group that matched, or without one the whole match.
    pub pattern: &'static str,
    pub is_real: fn(&str) -> bool,
}

const fn token(name: &'static str, needles: &'static [&'static str], pattern: &'static str) -> Shape {
    Shape { name, needles, pattern, is_real: |value| !value.to_lowercase().ends_with("xxxxxxxx") }
}

pub const SHAPES: &[Shape] = &[
    token(
        "a private key",
        &["private key"],
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\s|\\[nr]|[\w-]+: [^\n]*\n)*[A-Za-z0-9+/=]{8,}(?:(?:[A-Za-z0-9+/=\s]|\\[nr])*-----END [A-Z ]*-----|(?:\s+[A-Za-z0-9+/=]{20,})*)",
    ),
    token("an AWS access key", &["akia", "asia"], r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    token("a GitHub token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], r"\bgh[pousr]_[A-Za-z0-9]{30,}"),
    token("a GitHub token", &["github_pat_"], r"\bgithub_pat_\w{30,}"),
    token(
        "a Pathrule token",
        &["pra_", "prc_", "prd_", "prg_", "pri_", "prr_", "prw_"],
        r"\bpr[acdgirw]_[0-9a-f]{64}(?:\.[0-9a-f]{64})?",
    ),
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
    token(
        "a service's token",
        &[
            "dop_v1_",
            "shpat_",
            "sbp_",
            "sb_secret_",
            "gsk_",
            "xai-",
            "lin_api_",
            "ntn_",
            "hvs.",
            "atatt3",
            "figd_",
            "sntrys_",
        ],
        r"\b(?:dop_v1_|shpat_|sbp_|sb_secret_|gsk_|xai-|lin_api_|ntn_|hvs\.|ATATT3|figd_|sntrys_)[\w=-]*[A-Za-z0-9]{20,}[\w=-]*",
    ),
    token(
        "a chat bot's token",
        &["/webhooks/", ":aa"],
        r"(?:discord(?:app)?\.com/api/webhooks/\d+/|\d{8,}:AA)([\w-]{30,})",
    ),
    Shape {
        name: "a password in an address",
        needles: &["://"],
        pattern: r#"://(?:[^\s:/@]*:((?:\d*[^\s\d/'"`][^\s'"`]*))|([\w-]{32,}))@[\w\[$]"#,
        is_real: |value| !is_placeholder(value) && (is_mixed(value) || value.len() >= 10),
    },
    Shape {
        name: "an authorization header",
        needles: &["bearer ", "authorization"],
        pattern: r"(?i)\b(?:bearer|authorization: *(?:basic|token)) +([\w.+/=~-]{16,})",
        is_real: is_key,
    },
    Shape {
        name: "a password in a command",
        needles: &["--password", "curl ", "mysql", "sshpass", " login "],
        pattern: with_value!(
            r"(?:--password +|curl [^\n]*-u +[\w.@-]+:|(?:mysql|sshpass|docker login)[^\n]* -p ?)"
        ),
        is_real: is_password,
    },
    Shape {
        name: "a password",
        needles: &["passw", "passphrase", "pwd", "_pass"],
        pattern: with_value!(
            r#"(?i)(?:passw(?:or)?d|passphrase|pwd|_pass)["'`*]*(?:[ \t]*(?::=|=>|[:=>])| is:?|\s+value:)[ \t*]*"#
        ),
        is_real: is_password,
    },
    Shape {
        name: "a key or token",
        needles: &["secret", "token", "key", "sig="],
        pattern: with_value!(
            r#"(?i)(?:secret|token|&sig|(?:_|api[ -]?|access[ -]?|secret[ -]?|private[ -]?|account|-)key(?:_base|-data)?)["'`*]*(?:[ \t]*(?::=|=>|[:=])| is:?|\s+value:)[ \t*]*"#
        ),
        is_real: is_key,
    },
    Shape {
        name: "a key or password",
        needles: &["secret", "token", "key", "passw"],
        pattern: r"(?i)(?:secret|token|api[ _-]?key|_key|password)\b(?:[^\n]{0,30}?[ \t\x22'`]|:\n\s+)([a-z0-9]{16,}[\w+/=-]*)",
        is_real: |value| is_scrambled(value) && is_key(value),
    },
];

fn is_password(value: &str) -> bool {
    !is_placeholder(value) && is_mixed(value)
}

fn is_mixed(value: &str) -> bool {
    value.contains(char::is_alphabetic)
        && (value.contains(|c: char| c.is_ascii_digit() || "!#@^&".contains(c)) || is_scrambled(value))
}

/// Letter case changes far more often than in a name.
fn is_scrambled(value: &str) -> bool {
    let humps = value
        .as_bytes()
        .windows(2)
        .filter(|pair| !pair[0].is_ascii_uppercase() && pair[1].is_ascii_uppercase());
    value.len() >= 12
        && value.contains(char::is_lowercase)
        && humps.count() * 7 >= value.len()
        && !is_name(value)
}

/// Words run together, as in `Ed25519VerificationKey`.
fn is_name(value: &str) -> bool {
    let in_words: usize =
        value.split(|c: char| !c.is_ascii_lowercase()).map(str::len).filter(|length| *length >= 3).sum();
    let has_word = value
        .split(|c: char| !c.is_ascii_lowercase())
        .any(|run| run.len() >= 5 && run.matches(['a', 'e', 'i', 'o', 'u']).count() >= 2);
    let is_plain = value.chars().all(|c| c.is_ascii_alphanumeric() || "._".contains(c));
    is_plain
        && has_word
        && value.len() < 32
        && value.contains(char::is_uppercase)
        && in_words * 5 >= value.len() * 2
}

/// A name such as `oauth2_client_secret` has a digit too, but no long run of letters and digits.
fn is_key(value: &str) -> bool {
    let is_random = |run: &str| run.len() >= 12 && run.bytes().filter(u8::is_ascii_digit).count() >= 2;
    let changes = value
        .as_bytes()
        .windows(2)
        .filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit())
        .count();
    let is_code = is_reference(value)
        || is_name(value)
        || value.to_lowercase().starts_with("your")
        || value.contains("://");
    value.len() >= 16
        && !is_code
        && value.contains(char::is_alphabetic)
        && (value.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random)
            || changes * 4 >= value.len()
            || is_scrambled(value))
}

/// Code, or where the value is kept.
fn is_reference(value: &str) -> bool {
    let is_call = value.ends_with(['(', '[']) || (value.ends_with([')', ']']) && value.contains(['(', '[']));
    is_call || value.starts_with(['$', '{', '%', '[', '(', '~', '@', '<']) || !value.is_ascii()
}

/// That, or a word to replace, or the name of a way to protect it.
fn is_placeholder(value: &str) -> bool {
    const WORDS: &str =
        "your example changeme placeholder redacted xxxx **** ... :// env. _password -password";
    const METHODS: &str = "/ ./ argon2 pbkdf2 bcrypt sha1 sha2 sha5 sha- md5 aes base32 base64 utf";
    let lower = value.to_lowercase();
    is_reference(value)
        || WORDS.split(' ').any(|word| lower.contains(word))
        || METHODS.split(' ').any(|word| lower.starts_with(word))
}
