//! What `echo` and `printf` print.

use super::expand::unescape;

pub fn echo(arguments: &[&str]) -> String {
    let is_flag = |word: &&&str| {
        word.strip_prefix('-')
            .is_some_and(|letters| !letters.is_empty() && letters.chars().all(|c| "neE".contains(c)))
    };
    let (flags, words) = arguments.split_at(arguments.iter().take_while(is_flag).count());
    let (flags, text) = (flags.concat(), words.join(" "));
    (if flags.contains('e') { unescape(&text) } else { text }) + if flags.contains('n') { "" } else { "\n" }
}

pub fn printf(operands: &[&str]) -> String {
    let Some((format, values)) = operands.split_first() else { return String::new() };
    let (format, mut values, mut output) = (unescape(format), values.iter(), String::new());
    // The format repeats while values are left.
    loop {
        let (left, mut rest) = (values.len(), format.as_str());
        while let Some((before, after)) = rest.split_once('%') {
            output += before;
            let end =
                after.find(|c: char| c.is_ascii_alphabetic() || c == '%').map_or(after.len(), |at| at + 1);
            match after[..end].chars().last() {
                Some('%') => output.push('%'),
                Some('b') => output += &unescape(values.next().unwrap_or(&"")),
                _ => output += values.next().unwrap_or(&""),
            }
            rest = &after[end..];
        }
        output += rest;
        if values.len() == 0 || values.len() == left || output.len() > super::walk::MAX_TEXT_BYTES {
            return output;
        }
    }
}
