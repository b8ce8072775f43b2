//! Interpreters and database clients, whose code is in their arguments or their input.

use super::Shell;
use super::inline_code::{self, Effects};
use super::options::Options;
use super::programs::Outcome;
use crate::core::action::Access;

impl Shell<'_> {
    pub(super) fn interpreter<'a>(
        &mut self,
        program: &str,
        arguments: &[&'a str],
        input: &'a str,
    ) -> Option<Outcome<'a>> {
        let inline = match program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "sqlite" => return Some(self.sqlite(arguments, input)),
            "psql" | "mysql" | "mariadb" | "mongosh" | "redis-cli" | "duckdb" => {
                arguments.iter().for_each(|word| self.mention(word));
                return Some(with_statements(arguments, input));
            }
            "python" => "-c",
            "node" | "bun" | "ruby" | "perl" => "-e -p --eval --print",
            "php" => "-r",
            _ => return None,
        };
        let options = Options::parse_leading(arguments, inline);
        let from_input =
            (options.operands.first().is_none_or(|word| *word == "-") && !options.has("-m")).then_some(input);
        let written = options.operands.first().and_then(|file| self.content(file));
        self.code(options.value(inline).or(from_input).or(written.as_deref())?);
        options.operands.iter().for_each(|word| self.mention(word));
        Some(Outcome::acting(&options.without_values(arguments, inline)))
    }

    fn code(&mut self, code: &str) {
        let Effects { strings, written, removed, writes_elsewhere, added } = inline_code::effects(code);
        let home = self.variable("HOME");
        let expanded =
            |path: &String| path.strip_prefix("~/").map_or(path.clone(), |below| format!("{home}/{below}"));
        removed.iter().for_each(|path| self.touch(&expanded(path), Access::Remove));
        for path in written.iter().map(expanded) {
            if written.len() == 1 && !writes_elsewhere {
                self.touch(&path, Access::Edit(added.clone()));
            } else {
                self.touch(&path, Access::unforeseen_edit());
                self.touch(&path, Access::Perhaps(added.clone()));
            }
        }
        for path in strings.iter().map(expanded) {
            if path.ends_with(".db") && changes_database(code) {
                self.touch(&path, Access::unforeseen_edit());
            } else if writes_elsewhere && self.exists(&path) && !self.is_folder(&path) {
                self.touch(&path, Access::Perhaps(added.clone()));
            } else {
                self.mention(&path);
            }
        }
    }

    fn sqlite<'a>(&mut self, arguments: &[&'a str], input: &'a str) -> Outcome<'a> {
        let mut operands = arguments.iter().filter(|word| !word.starts_with('-'));
        let (file, sql) =
            (operands.next().copied().unwrap_or_default(), operands.copied().collect::<Vec<_>>().join(" "));
        let sql = if sql.is_empty() { input } else { &sql };
        let writes =
            !arguments.contains(&"-readonly") && (sql.contains(super::UNKNOWN) || changes_database(sql));
        self.touch(
            file.trim_start_matches("file:"),
            if writes { Access::unforeseen_edit() } else { Access::Read },
        );
        with_statements(arguments, input)
    }
}

/// A database client runs its input just as it runs a statement among its arguments.
fn with_statements<'a>(arguments: &[&'a str], input: &'a str) -> Outcome<'a> {
    let statements = input.split_whitespace().filter(|word| *word != super::UNKNOWN);
    Outcome::acting(&arguments.iter().copied().chain(statements).collect::<Vec<_>>())
}

fn changes_database(text: &str) -> bool {
    let verbs =
        ["insert", "update", "delete", "replace", "drop", "alter", "create", "user_version", "restore"];
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .any(|word| verbs.iter().any(|verb| verb.eq_ignore_ascii_case(word)))
}
