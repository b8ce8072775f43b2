//! Calls the shell parser, after refusing what would take it too long or too deep.

use brush_parser::{ParserOptions, Token, ast};

use super::{MAX_DEPTH, documents};

/// The parser tries some constructs twice at each level, so their depth costs exponential time.
const MAX_SUBSTITUTION_DEPTH: usize = 10;
const CASE_DEPTH: usize = 4;
const TOO_DEEP: &str = "it is too deeply nested to follow";

pub fn parse(script: &str) -> Result<ast::Program, &'static str> {
    let script = documents::hide(script);
    let script = documents::hide_long_numbers(&script);
    if substitution_depth(&script) > MAX_SUBSTITUTION_DEPTH {
        return Err(TOO_DEEP);
    }
    let options = ParserOptions::default();
    // The parser's own messages quote the command, which must not reach a log.
    let tokens = brush_parser::uncached_tokenize_str(&format!("{script}\n"), &options.tokenizer_options())
        .map_err(|_| "a quote, substitution or here-document is not closed")?;
    if block_depth(&tokens) > MAX_DEPTH {
        return Err(TOO_DEEP);
    }
    brush_parser::parse_tokens(&tokens, &options).map_err(|_| "it is not valid shell syntax")
}

/// An upper estimate of how deeply `$(…)` and `${…}` nest.
fn substitution_depth(script: &str) -> usize {
    let (mut open, mut depth, mut deepest, mut previous) = (Vec::new(), 0, 0, 0);
    for byte in script.bytes() {
        match byte {
            b'(' | b'{' | b'[' => {
                open.push(previous == b'$');
                depth += usize::from(previous == b'$');
                deepest = deepest.max(depth);
            }
            b')' | b'}' | b']' => depth -= usize::from(open.pop().unwrap_or_default()),
            _ => {}
        }
        previous = byte;
    }
    deepest
}

fn block_depth(tokens: &[Token]) -> usize {
    let (mut depth, mut deepest, mut starts_command) = (0usize, 0, true);
    for token in tokens {
        let is_operator = matches!(token, Token::Operator(..));
        let counts = is_operator || starts_command;
        match token.to_str() {
            "(" | "{" | "if" | "for" | "while" | "until" if counts => depth += 1,
            ")" | "}" | "fi" | "done" if counts => depth = depth.saturating_sub(1),
            // The parser tries each `case` twice.
            "case" if counts => depth += CASE_DEPTH,
            "esac" if counts => depth = depth.saturating_sub(CASE_DEPTH),
            _ => {}
        }
        let opens =
            matches!(token.to_str(), "{" | "if" | "then" | "else" | "elif" | "do" | "while" | "until" | "!");
        starts_command = is_operator || (starts_command && opens);
        deepest = deepest.max(depth);
    }
    deepest
}
