//! Programs that run another command: `sudo`, `env`, `xargs`, `bash -c` and their kin.

use super::options::Options;
use super::{Ran, Shell, UNKNOWN};
use crate::core::action::CommandKind;

impl Shell<'_> {
    /// `None` if the program runs no command that its arguments or its input spell out.
    pub(super) fn wrapper(&mut self, program: &str, words: &[&str], input: &str) -> Option<Ran> {
        let arguments = &words[1..];
        // The options that take a value, and how many operands come before the command.
        let (valued, own_operands) = match (program, arguments.first().copied()) {
            ("sh" | "bash" | "zsh" | "dash" | "ksh", _) => return self.shell(words, input),
            ("eval", _) => return Some(self.script_behind(&words[..1], &arguments.join(" "), input)),
            ("trap", Some(script)) => {
                return Some(self.subshell(|shell| shell.script_behind(&words[..1], script, UNKNOWN)));
            }
            ("flock", _) if let [.., "-c", script] = arguments => {
                return Some(self.script_behind(&words[..1], script, input));
            }
            ("python" | "python3", Some("-m")) if arguments.len() > 1 => {
                return Some(self.run_behind(&words[..2], &words[2..], input));
            }
            ("mise" | "aws-vault" | "dotenv" | "doppler" | "op" | "nix" | "devbox", _) => {
                let end = words.iter().position(|word| {
                    *word == "--" || (program == "nix" && matches!(*word, "-c" | "--command"))
                })?;
                return Some(
                    self.subshell(|shell| shell.run_behind(&words[..=end], &words[end + 1..], input)),
                );
            }
            ("direnv", Some("exec")) => ("", 2),
            ("env", Some("-")) => ("", 1),
            ("exec", _) => ("-a", 0),
            ("xargs", _) => return Some(self.xargs(words, input)),
            ("command", Some("-v" | "-V")) => {
                return Some(Ran { line: words.join(" "), output: arguments[1..].join("\n") });
            }
            ("command" | "builtin" | "nohup" | "setsid" | "busybox" | "chronic" | "unbuffer", _) => ("", 0),
            ("sudo" | "doas", _) => ("-u -g -h -p -C -D -R -T -U --user --group --chdir", 0),
            ("env", _) => ("-u -C -S --unset --chdir --split-string", 0),
            ("time" | "nice" | "ionice" | "stdbuf" | "watch", _) => ("-f -o -n -c -i -e --adjustment", 0),
            ("timeout" | "flock", _) => ("-s -k -w --signal --kill-after", 1),
            ("npx" | "bunx" | "uvx", _) => ("-p --package --from --with", 0),
            ("uv" | "poetry" | "pipenv" | "pdm", Some("run"))
            | ("bundle" | "pnpm" | "yarn" | "npm", Some("exec" | "dlx")) => {
                ("-p --package --with --python --group --extra", 0)
            }
            _ => return None,
        };
        let subcommands = usize::from(matches!(
            program,
            "uv" | "poetry" | "pipenv" | "pdm" | "bundle" | "pnpm" | "yarn" | "npm"
        ));
        let options = Options::parse_leading(&arguments[subcommands..], valued);
        let operands = options.operands.get(own_operands..)?;
        let (assignments, command) =
            operands.split_at(operands.iter().take_while(|word| word.contains('=')).count());
        let own = [&[program], &arguments[..arguments.len() - command.len()]].concat();
        if let Some(script) = options.value("-S --split-string").filter(|_| program == "env") {
            return Some(self.script_behind(&[program], &[&[script], command].concat().join(" "), input));
        }
        if command.is_empty() {
            return None;
        }
        let run = |shell: &mut Self| {
            if let Some(folder) = options.value(if program == "env" { "-C --chdir" } else { "-D --chdir" }) {
                shell.change_folder(folder);
            }
            shell.assign(assignments);
            shell.run_behind(&own, command, input)
        };
        Some(if matches!(program, "command" | "builtin") { run(self) } else { self.subshell(run) })
    }

    /// Runs `command`, and lists it a second time with the words that led to it.
    pub(super) fn run_behind(&mut self, own: &[&str], command: &[&str], input: &str) -> Ran {
        let (own, touches) = (own.join(" "), self.action.touches.len());
        let inner = self.nested(|shell| shell.run(command, input));
        let Ran { line, output } =
            inner.unwrap_or_else(|| Ran { line: String::new(), output: UNKNOWN.to_owned() });
        let line = format!("{own} {line}");
        self.record(CommandKind::Spelling, &[&line], own.len(), touches);
        Ran { line, output }
    }

    /// Follows a shell script that the command has just written, and now runs. With `by_shell`, one
    /// that is known to be a shell script only because a shell is given it.
    pub(super) fn written_script(&mut self, words: &[&str], input: &str, by_shell: bool) {
        let words = words.strip_prefix(&["source"]).or(words.strip_prefix(&["."])).unwrap_or(words);
        let Some((file, arguments)) = words.split_first() else { return };
        let is_shell = |text: &str| match text.lines().next().and_then(|line| line.strip_prefix("#!")) {
            Some(program) => program.split_whitespace().any(|word| word.ends_with("sh")),
            None => file.ends_with(".sh"),
        };
        if let Some(script) = self.content(file).filter(|text| is_shell(text) != by_shell) {
            self.subshell(|shell| {
                shell.state.arguments = arguments.iter().map(|word| (*word).to_owned()).collect();
                shell.nested(|shell| shell.script(&script, input))
            });
        }
    }

    fn script_behind(&mut self, own: &[&str], script: &str, input: &str) -> Ran {
        let line = own.join(" ");
        self.record(CommandKind::Spelling, own, line.len(), self.action.touches.len());
        Ran { line, output: self.nested(|shell| shell.script(script, input)).unwrap_or_default() }
    }

    fn shell(&mut self, words: &[&str], input: &str) -> Option<Ran> {
        let options = Options::parse_leading(&words[1..], "-o -O --rcfile");
        let own = &words[..words.len() - options.operands.len()];
        let (script, arguments, input) = match options.operands.split_first() {
            _ if options.has("-n") => return None,
            Some((script, named)) if options.has("-c") => {
                (*script, named.get(1..).unwrap_or_default(), input)
            }
            // A script file is run as a command of its own.
            Some((file, _)) if *file != "-" && !options.has("-s") => {
                self.written_script(&options.operands, input, true);
                return Some(self.subshell(|shell| shell.run_behind(own, &options.operands, input)));
            }
            _ => (input, &options.operands[..], UNKNOWN),
        };
        Some(self.subshell(|shell| {
            shell.state.arguments = arguments.iter().map(|word| (*word).to_owned()).collect();
            shell.script_behind(own, script, input)
        }))
    }

    fn xargs(&mut self, words: &[&str], input: &str) -> Ran {
        let options =
            Options::parse_leading(&words[1..], "-I -n -P -d -L -s -a -E --max-args --max-procs --delimiter");
        let (own, command) = words.split_at(words.len() - options.operands.len());
        let commands: Vec<Vec<String>> = match options.value("-I") {
            Some(mark) => (input.lines())
                .take(super::MAX_STEPS + 1)
                .map(|line| command.iter().map(|word| word.replace(mark, line)).collect())
                .collect(),
            None => {
                vec![command.iter().copied().chain(input.split_whitespace()).map(str::to_owned).collect()]
            }
        };
        let mut line = own.join(" ");
        for words in commands.iter().filter(|_| !command.is_empty()) {
            let words: Vec<&str> = words.iter().map(String::as_str).collect();
            line = self.subshell(|shell| shell.run_behind(own, &words, UNKNOWN)).line;
        }
        Ran { line, output: UNKNOWN.to_owned() }
    }
}
