//! Formatters and linters that rewrite the files that they are given.
//!
//! They have lists of their own of what to skip, so a folder above a protected path does not count.

use super::Shell;
use crate::core::action::Access;

const SETTINGS: &str =
    "-c --config --ignore-path --ignore-pattern --exclude --extend-exclude --force-exclude --skip -s";

impl Shell<'_> {
    /// Takes the arguments of any program.
    pub(super) fn mention_or_rewrite(&mut self, program: &str, arguments: &[&str]) {
        let rewrites = rewrites(program, arguments);
        for (index, word) in arguments.iter().enumerate() {
            let is_setting = index > 0 && SETTINGS.split(' ').any(|option| option == arguments[index - 1]);
            if !rewrites || is_setting || word.starts_with(['-', '!']) {
                self.mention(word);
            } else if self.exists(word) || word.contains(super::UNKNOWN) {
                self.touch(word, Access::unforeseen_edit());
            } else if word.contains('*') && !word.starts_with('*') {
                let found = self.search_by_pattern(word);
                self.touch(&found, Access::unforeseen_edit());
            }
        }
    }
}

fn rewrites(program: &str, arguments: &[&str]) -> bool {
    let has = |options: &[&str]| arguments.iter().any(|word| options.contains(word));
    let by_default = matches!(
        (program, arguments.first()),
        ("black" | "isort" | "rustfmt" | "dos2unix" | "unix2dos", _) | ("ruff", Some(&"format"))
    );
    let by_letter = matches!(program, "gofmt" | "goimports" | "prettier" | "shfmt") && has(&["-w"])
        || program == "clang-format" && has(&["-i"]);
    (by_default || by_letter || has(&["--write", "--fix", "--in-place"]))
        && !has(&["--check", "--diff", "--check-only"])
}
