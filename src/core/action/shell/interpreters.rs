//! Code in another language, given inline. It is not parsed: only its quoted strings are read, as
//! paths, with the few common ways of writing to one.

use super::Shell;
use super::options::Options;
use super::programs::Outcome;
use crate::core::action::Access;

const MAX_STRINGS: usize = 200;
const WRITES_BEFORE: [&str; 6] =
    ["writeFileSync(", "writeFile(", "appendFileSync(", "appendFile(", "File.write(", "file_put_contents("];
const WRITES_AFTER: [&str; 9] =
    [",'w", ",\"w", ",'a", ",\"a", ",mode='w", ",mode=\"w", ",'r+", ").write_text(", ").write_bytes("];
const REMOVES_BEFORE: [&str; 6] =
    ["os.remove(", "unlink(", "unlinkSync(", "rmtree(", "rmSync(", "File.delete("];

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
        let code = options.value(inline).or(from_input)?;
        self.quoted_paths(code);
        options.operands.iter().for_each(|word| self.mention(word));
        Some(Outcome::acting(&options.without_values(arguments, inline)))
    }

    fn quoted_paths(&mut self, code: &str) {
        let mut end = 0;
        for _ in 0..MAX_STRINGS {
            let Some(open) = code[end..].find(['"', '\'']).map(|at| end + at) else { return };
            let line = code[open + 1..].lines().next().unwrap_or_default();
            let Some(length) = line.find(&code[open..=open]) else {
                end = open + 1;
                continue;
            };
            end = open + length + 2;
            let path = match line[..length].strip_prefix("~/") {
                Some(below) => format!("{}/{below}", self.variable("HOME")),
                None => line[..length].to_owned(),
            };
            let (before, after) = (
                code[..open].trim_end(),
                code[end..].chars().filter(|c| *c != ' ').take(16).collect::<String>(),
            );
            let is_opened = before.ends_with("open(") || before.ends_with("Path(");
            if REMOVES_BEFORE.iter().any(|call| before.ends_with(call))
                || (is_opened && after.starts_with(").unlink("))
            {
                self.touch(&path, Access::Remove);
            } else if WRITES_BEFORE.iter().any(|call| before.ends_with(call))
                || (is_opened && WRITES_AFTER.iter().any(|mode| after.starts_with(mode)))
                || (path.ends_with(".db") && changes_database(code))
            {
                self.touch(&path, Access::unforeseen_edit());
            } else if path.contains(['/', '.']) && path.contains(char::is_alphanumeric) {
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
