//! Runs one command: a function, a builtin, or a program that reads or searches files.

use std::path::PathBuf;
use std::rc::Rc;

use super::options::{Options, Valued};
use super::printing::{echo, printf};
use super::{Ran, SOME_FILES, Shell, UNKNOWN, subcommands};
use crate::core::action::{Access, CommandKind};

/// Options of any program whose value is prose for people.
const MESSAGES: Valued = "--message --title --body --notes --description --comment --subject --search";
const GREP: Valued = "-e -f -m -A -B -C -d -D --regexp --file --max-count --include --exclude --exclude-dir \
    --context --after-context --before-context";
const RIPGREP: Valued = "-e -f -m -A -B -C -g -t -T -j -M -d -E -r --regexp --file --max-count --glob --iglob --type \
    --type-not --context --after-context --before-context --max-depth --max-columns --replace --sort --color";

/// What is known of a program, once its touches are added.
pub(super) struct Outcome<'a> {
    /// The arguments that are part of the command, as opposed to text that it carries.
    pub arguments: Vec<&'a str>,
    /// The program only reads, so a command named among its arguments is not run.
    pub only_reads: bool,
    pub output: String,
    /// The arguments as they were written, if `arguments` are a plainer way to say the same.
    pub spelled: Option<Vec<&'a str>>,
    /// Where it works, if an option moves it.
    pub folder: Option<PathBuf>,
}

impl<'a> Outcome<'a> {
    pub fn acting(arguments: &[&'a str]) -> Self {
        Self {
            arguments: arguments.to_vec(),
            only_reads: false,
            output: UNKNOWN.to_owned(),
            spelled: None,
            folder: None,
        }
    }

    pub fn reading(arguments: &[&'a str]) -> Self {
        Self { only_reads: true, ..Self::acting(arguments) }
    }

    pub fn printing(self, output: impl Into<String>) -> Self {
        Self { output: output.into(), ..self }
    }
}

impl Shell<'_> {
    pub(super) fn run(&mut self, words: &[&str], input: &str) -> Ran {
        let Some((path, arguments)) = words.split_first() else {
            return Ran { line: String::new(), output: String::new() };
        };
        if let Some(body) = self.functions.get(*path).cloned() {
            let own = arguments.iter().map(|word| (*word).to_owned()).collect();
            let outer = std::mem::replace(&mut self.state.arguments, own);
            let output = self.block(&body.0, body.1.as_ref(), input);
            self.state.arguments = outer;
            return Ran { line: (*path).to_owned(), output };
        }
        let (program, touches) = (path.rsplit('/').next().unwrap_or(path), self.action.touches.len());
        if path.contains('/') {
            self.mention(path);
        }
        self.written_script(words, input, false);
        if let Some(ran) = self.wrapper(program, words, input) {
            return ran;
        }
        let outcome = match program {
            // `scripts/test` is not `test`.
            _ if path.contains('/') && !path.contains("bin/") && !path.starts_with(UNKNOWN) => {
                self.other(program, arguments)
            }
            "git" => self.subshell(|shell| shell.git(arguments, input)),
            _ => (self.builtin(program, arguments, input))
                .or_else(|| self.reader(program, arguments, input))
                .or_else(|| self.file_program(program, arguments, input))
                .or_else(|| self.script_program(program, arguments, input))
                .or_else(|| self.interpreter(program, arguments, input))
                .unwrap_or_else(|| self.other(program, arguments)),
        };
        let words_as = |name| [&[name], &outcome.arguments[..]].concat();
        // What Pathrule is told about a command, as in a new rule, does not run it either.
        let own_bytes =
            |name: &str| if outcome.only_reads || program == "pathrule" { name.len() } else { usize::MAX };
        let kind = if outcome.only_reads { CommandKind::Reader } else { CommandKind::Program };
        let spelled_as =
            |name| [&[name], &outcome.spelled.as_ref().unwrap_or(&outcome.arguments)[..]].concat();
        self.subshell(|shell| {
            shell.state.folder = outcome.folder.clone().or(shell.state.folder.take());
            shell.record(kind, &words_as(program), own_bytes(program), touches);
            if outcome.spelled.is_some() {
                shell.record(CommandKind::Spelling, &spelled_as(program), own_bytes(program), touches);
            }
            // A rule may name the program either way: `deploy` or `./scripts/deploy`.
            if program != *path {
                shell.record(CommandKind::Spelling, &spelled_as(path), own_bytes(path), touches);
            }
        });
        Ran { line: words_as(program).join(" "), output: outcome.output }
    }

    fn builtin<'a>(&mut self, program: &str, arguments: &[&'a str], input: &str) -> Option<Outcome<'a>> {
        let operands = || Options::parse_leading(arguments, "").operands;
        match program {
            "echo" => return Some(Outcome::reading(&[]).printing(echo(arguments))),
            "printf" => return Some(Outcome::reading(&[]).printing(printf(&operands()))),
            "pwd" => return Some(Outcome::reading(arguments).printing(self.variable("PWD") + "\n")),
            "cd" | "pushd" => {
                if program == "pushd" {
                    self.state.pushed_folders.push(self.state.folder.clone());
                }
                let target = match operands().first() {
                    None => self.variable("HOME"),
                    Some(&"-") => self.variable("OLDPWD"),
                    Some(word) => (*word).to_owned(),
                };
                self.change_folder(&target);
                self.touch(".", Access::Read);
            }
            "popd" => self.state.folder = self.state.pushed_folders.pop().flatten(),
            "export" | "local" | "declare" | "readonly" | "typeset" => {
                self.assign(arguments);
                // A value with spaces is a message for later.
                let settings: Vec<&str> =
                    arguments.iter().copied().filter(|word| !word.contains(' ')).collect();
                return Some(Outcome::acting(&settings).printing(""));
            }
            "read" => {
                let names = Options::parse(arguments, "-d -n -N -p -t -u").operands;
                let line = input.lines().next().filter(|_| names.len() == 1).unwrap_or(UNKNOWN);
                Rc::make_mut(&mut self.state.variables)
                    .extend(names.into_iter().map(|name| (name.to_owned(), line.into())));
            }
            ":" | "true" | "false" | "exit" | "return" | "set" | "unset" | "shift" | "sleep" | "wait"
            | "alias" => {}
            "which" => return Some(Outcome::reading(arguments).printing(operands().join("\n"))),
            "type" | "man" | "help" | "date" | "seq" | "tr" | "basename" | "dirname" | "pgrep" => {
                return Some(Outcome::reading(arguments));
            }
            "test" | "[" => arguments.iter().for_each(|word| self.mention(word)),
            _ => return None,
        }
        Some(Outcome::reading(arguments).printing(""))
    }

    fn reader<'a>(&mut self, program: &str, arguments: &[&'a str], input: &str) -> Option<Outcome<'a>> {
        let valued = match program {
            "grep" | "egrep" | "fgrep" | "zgrep" => return Some(self.search(arguments, GREP, false)),
            "rg" | "ag" | "ack" => return Some(self.search(arguments, RIPGREP, input == UNKNOWN)),
            "head" | "tail" => "-n -c --lines --bytes",
            "cut" | "paste" => "-d -f -c -b",
            "nl" => "-b -w -s -v -i -n",
            "bat" | "batcat" => "-r -l --line-range --language --style",
            "stat" => "-c -f --format",
            "diff" => "-U -C -x -I --exclude --label",
            "od" | "xxd" | "hexdump" | "strings" => "-A -t -N -j -l -s -n",
            "ls" | "tree" | "eza" | "du" => "-I -P -w --ignore --exclude --max-depth",
            "cat" | "tac" | "less" | "more" | "wc" | "file" | "cmp" | "comm" | "uniq" | "column" | "zcat"
            | "md5sum" | "shasum" | "sha1sum" | "sha256sum" | "realpath" | "readlink" => "",
            _ => return None,
        };
        let mut files = Options::parse(arguments, valued).operands;
        if matches!(program, "tree" | "du") {
            // Their depth option is a plain flag in `ls`.
            files.retain(|word| word.parse::<u8>().is_err());
        }
        if files.is_empty() && matches!(program, "ls" | "tree" | "eza" | "du") {
            files.push(".");
        }
        self.touch_all(&files, &Access::Read);
        let outcome = Outcome::reading(arguments);
        Some(match program {
            "cat" | "tac" | "uniq" | "head" | "tail" if files.is_empty() => outcome.printing(input),
            "cat" => {
                let unwritten = |file: &str| if file == "-" { input } else { UNKNOWN };
                let text = |file: &&str| self.content(file).as_deref().unwrap_or(unwritten(file)).to_owned();
                outcome.printing(files.iter().map(text).collect::<String>())
            }
            "ls" if !files.iter().any(|file| self.is_folder(file)) => {
                outcome.printing(files.join("\n") + "\n")
            }
            _ => outcome,
        })
    }

    /// `grep` and its kin: the first operand is the pattern, unless an option gave one.
    pub(super) fn search<'a>(
        &mut self,
        arguments: &[&'a str],
        valued: Valued,
        searches_folder: bool,
    ) -> Outcome<'a> {
        let options = Options::parse(arguments, valued);
        let patterns = usize::from(!options.has("-e -f --regexp --file --files"));
        let mut files = options.operands.get(patterns..).unwrap_or_default();
        if files.is_empty() && (searches_folder || options.has("-r -R --recursive")) {
            files = &["."];
        }
        self.touch_all(files, &Access::Read);
        for pattern in options
            .values("-g --glob --iglob --include")
            .into_iter()
            .filter(|pattern| !pattern.starts_with('!'))
        {
            for (place, pattern) in files
                .iter()
                .take(1)
                .flat_map(|place| patterns_of(pattern).map(move |pattern| (place, pattern)))
            {
                self.touch(&format!("{place}/{pattern}"), Access::Mention);
            }
        }
        let lists_files = options.has("-l --files --files-with-matches");
        Outcome::reading(files).printing(if lists_files {
            self.some_files_in(files)
        } else {
            UNKNOWN.to_owned()
        })
    }

    /// A list of files found in these places, which `xargs` or a loop may then change.
    fn some_files_in(&self, places: &[&str]) -> String {
        let line = |place: &&str| {
            if self.is_folder(place) { format!("{place}{SOME_FILES}\n") } else { format!("{place}\n") }
        };
        if places.is_empty() { UNKNOWN.to_owned() } else { places.iter().map(line).collect() }
    }

    fn other<'a>(&mut self, program: &str, arguments: &[&'a str]) -> Outcome<'a> {
        let messages = match program {
            // Pathrule's own arguments decide whether a call loosens a rule.
            "pathrule" => return Outcome::acting(arguments),
            _ if arguments.last() == Some(&"--help") => return Outcome::reading(&[]),
            "gh" | "glab" | "hg" | "svn" | "jj" => {
                "-m -t -b --message --title --body --notes --description --comment"
            }
            "pytest" | "jest" | "vitest" | "mocha" | "playwright" | "rspec" => {
                "-k -t -g -e --grep --testNamePattern"
            }
            _ => MESSAGES,
        };
        let arguments = Options::parse(arguments, messages).without_values(arguments, messages);
        self.mention_or_rewrite(program, &arguments);
        // What these are given is a search, or the text of a request.
        let arguments = match (program, &arguments[..]) {
            ("gh" | "glab", ["search", ..]) => vec!["search"],
            ("gh" | "glab", _) => {
                arguments.into_iter().filter(|word| !word.contains(char::is_whitespace)).collect()
            }
            _ => arguments,
        };
        let plain = subcommands::plain(program, &arguments);
        Outcome { spelled: (plain != arguments).then_some(arguments), ..Outcome::acting(&plain) }
    }
}

fn patterns_of(glob: &str) -> impl Iterator<Item = String> {
    crate::core::knowledge::glob::alternatives(glob).unwrap_or_default().into_iter()
}
