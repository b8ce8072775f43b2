//! Takes out of a message whatever may be about a person, or differ between repeats.

use std::sync::LazyLock;

use regex_automata::meta::Regex;

use crate::core::knowledge::secrets;
use crate::core::text::summary;

/// Far more than is kept, so that the cut halves no value that then goes unrecognised.
const READ_BYTES: usize = 1_000;

/// At each place the first that matches wins. The group `kept` stays, and the rest of the match becomes the word.
const SHAPES: [(&str, &str); 12] = [
    (r"[\p{Cf}\p{Co}\p{Variation_Selector}]+", ""),
    (r"(?<kept>[a-z][a-z0-9+.-]*://|www\.)\S+", "[address]"),
    (r#"[^\s<>()\[\]"',;:=]+(?:@|%40)[^\s<>()\[\]"',;]+"#, "[email]"),
    (r"(?i)(?<kept>[/\\](?:home|users)[/\\])\S+", "[path]"),
    // What these name is code, and is what tells two such errors apart.
    (
        r#"(?<kept>(?:reading|setting|property|attribute|module|module named|function|method|column|relation|constraint|type|argument|import name) ["'`][A-Za-z_$][A-Za-z_$./-]{0,40}["'`]|(?:status|HTTP|status code) [1-5]\d\d(?-u:\b))"#,
        "",
    ),
    (r#"(?<kept>^|[^\p{L}\p{N}])(?:"[^"]*"?|'(?:[^']|'\p{L})*'?|`[^`]*`?|“[^”]*”?|‘[^’]*’?)"#, "[value]"),
    (r"(?<kept>\)=)\([^)]*\)", "[value]"),
    (
        r"(?i)(?<kept>(?:name|user|login|address|street|city|phone|password|token|secret|cookie|session|authorization|birthday)s? ?[=:] ?)[^,;&)}]+",
        "[value]",
    ),
    (r"(?<kept>[A-Za-z_]+=)[^\s,;&)}]+", "[value]"),
    (
        r"(?<kept>(?-u:\b)(?i:user|customer|member|patient|account|for|by|from|name is|i am|i'm|this is|mr\.?|mrs\.?|ms\.?|dr\.?) )\p{Lu}\p{Ll}+(?:[ -]\p{Lu}\p{Ll}+)*(?-u:\b)",
        "[name]",
    ),
    (
        r"(?i)(?:(?-u:\b)[0-9a-f]{4}|:)(?::[0-9a-f]{0,4}){1,7}:[0-9a-f.]+(?-u:\b)|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        "[n]",
    ),
    // With its neighbours, as in a phone or card number, an IP address or a date.
    (r"[+(#$-]*[A-Za-z_]*\p{N}[A-Za-z_\p{N}]*(?:[-.:/,)( ]{1,2}[A-Za-z_]*\p{N}[A-Za-z_\p{N}]*)*", "[n]"),
];

static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    // Invisible characters go first, so that they split no value.
    [&SHAPES[..1], &SHAPES[1..]].map(|shapes| {
        Regex::new_many(&shapes.iter().map(|(shape, _)| shape).collect::<Vec<_>>())
            .expect("a test uses each shape")
    })
});

fn replaced(text: &str, patterns: &Regex, shapes: &[(&str, &str)]) -> String {
    let (mut result, mut end) = (String::new(), 0);
    for captures in patterns.captures_iter(text) {
        let Some(found) = captures.get_match() else { continue };
        let kept = captures.get_group_by_name("kept").map_or("", |span| &text[span.range()]);
        result.extend([&text[end..found.start()], kept, shapes[found.pattern().as_usize()].1]);
        end = found.end();
    }
    result + &text[end..]
}

/// On one line, of at most `limit` characters.
pub fn scrubbed(message: &str, limit: usize) -> String {
    let mut text = replaced(&message[..message.floor_char_boundary(READ_BYTES)], &PATTERNS[0], &SHAPES[..1]);
    secrets::redact(&mut text);
    let line = summary(&text.replace(char::is_control, " "), usize::MAX);
    summary(&replaced(&line, &PATTERNS[1], &SHAPES[1..]), limit)
}

#[test]
fn values_go_and_the_fault_stays() {
    for (message, kept) in [
        (
            "Cannot read properties of undefined (reading 'id')",
            "Cannot read properties of undefined (reading 'id')",
        ),
        ("HTTP 503 from https://u:p@a.example/x?who=me", "HTTP 503 from https://[address]"),
        ("no order ord_8Kx2 for a.b+c@mail.example", "no order [n] for [email]"),
        ("card 4111 1111 1111 1111, phone +1 (555) 010-9999", "card [n], phone [n]"),
        ("from 203.0.113.9 and 2001:db8::ff", "from [n] and [n]"),
        ("user 'some one' can't pay, for Some One", "user [value] can't pay, for [name]"),
        (
            "Key (login)=(someone) exists; name: some one, ref=abc",
            "Key (login)=[value] exists; name: [value], ref=[value]",
        ),
        ("open /home/someone/a.txt\r\n\u{1b}[2J", "open /home/[path] [[n]"),
        (
            "no user named 'some.one' or 'O'Some One' at www.a.example/u/some.one",
            "no user named [value] or [value] at www.[address]",
        ),
        ("Authorization: Basic dTpw; bad row \"Some One lives on", "Authorization: [value]; bad row [value]"),
        ("job fe3c9d0a-aaaa-4bcd-beef-abcdefabcdef a\u{200b}@\u{e0041}b.example", "job [n] [email]"),
    ] {
        assert_eq!(scrubbed(message, 200), kept);
    }
}
