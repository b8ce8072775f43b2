//! Walks the syntax tree. Each method takes what is known of the input, and returns what is known
//! of the output, so that `echo x | tee a` is seen to write `x`.

use std::rc::Rc;

use brush_parser::ast::{
    self, CommandPrefixOrSuffixItem as Part, CompoundCommand, ExtendedTestExpr as Test,
    IoFileRedirectKind as Direction, IoFileRedirectTarget as Target, IoRedirect,
};

use super::{Ran, Shell, UNKNOWN, syntax};
use crate::core::action::{Access, CommandKind};

/// How many words of a command that does not parse are still tried as paths.
const MAX_LOOSE_WORDS: usize = 200;
const MAX_DROPPED_LINES: usize = 20;
const MAX_RETRIED_BYTES: usize = 64 << 10;
/// Loops can multiply text without bound.
pub(super) const MAX_TEXT_BYTES: usize = 8 << 20;

/// Where a command's input comes from and its output goes, once redirections are read.
struct Streams {
    input: Option<String>,
    writes: Vec<Write>,
}

struct Write {
    path: std::path::PathBuf,
    appends: bool,
    takes_output: bool,
}

impl Shell<'_> {
    pub(super) fn script(&mut self, script: &str, input: &str) -> String {
        match syntax::parse(script) {
            Ok(program) => self.each(&program.complete_commands, |shell, list| shell.list(list, input)),
            Err(cause) => {
                self.give_up(cause);
                // A shell runs the lines before the one that it cannot read.
                let starts =
                    script.rmatch_indices('\n').take(MAX_DROPPED_LINES).map(|(end, _)| &script[..end]);
                if let Some(start) = starts
                    .filter(|start| start.len() < MAX_RETRIED_BYTES)
                    .find_map(|start| syntax::parse(start).ok())
                {
                    self.each(&start.complete_commands, |shell, list| shell.list(list, input));
                }
                let words = script.split(|c: char| c.is_whitespace() || "\"'`;|&<>".contains(c));
                words.take(MAX_LOOSE_WORDS).for_each(|word| self.mention(word));
                UNKNOWN.to_owned()
            }
        }
    }

    /// Runs each part in turn and joins what they print.
    fn each<T>(
        &mut self,
        parts: impl IntoIterator<Item = T>,
        mut run: impl FnMut(&mut Self, T) -> String,
    ) -> String {
        let mut output = String::new();
        for part in parts {
            output += &run(self, part);
            if output.len() > MAX_TEXT_BYTES {
                self.give_up("it prints too much to follow");
                return UNKNOWN.to_owned();
            }
        }
        output
    }

    fn list(&mut self, list: &ast::CompoundList, input: &str) -> String {
        self.each(&list.0, |shell, ast::CompoundListItem(chain, separator)| {
            let run =
                |shell: &mut Self| shell.each(chain, |shell, (_, pipeline)| shell.pipeline(pipeline, input));
            if matches!(separator, ast::SeparatorOperator::Async) { shell.subshell(run) } else { run(shell) }
        })
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline, input: &str) -> String {
        if let [only] = &pipeline.seq[..] {
            return self.command(only, input).output;
        }
        let (mut text, mut lines, touches) = (input.to_owned(), Vec::new(), self.action.touches.len());
        for command in &pipeline.seq {
            let ran = self.subshell(|shell| shell.command(command, &text));
            text = ran.output;
            lines.push(ran.line);
        }
        let line = lines.join(" | ");
        self.record(CommandKind::Pipeline, &[&line], line.len(), touches);
        text
    }

    fn command(&mut self, command: &ast::Command, input: &str) -> Ran {
        let unnamed = |output| Ran { line: UNKNOWN.to_owned(), output };
        let ran = self.nested(|shell| match command {
            ast::Command::Simple(simple) => shell.simple(simple, input),
            ast::Command::Compound(compound, redirects) => {
                unnamed(shell.block(compound, redirects.as_ref(), input))
            }
            ast::Command::Function(function) => {
                shell.functions.insert(function.fname.value.clone(), Rc::new(function.body.clone()));
                unnamed(String::new())
            }
        });
        ran.unwrap_or_else(|| unnamed(UNKNOWN.to_owned()))
    }

    /// The words of `[[ … ]]` may hold substitutions, which run.
    fn test(&mut self, test: &Test) {
        let mut pending = vec![test];
        while let Some(test) = pending.pop() {
            match test {
                Test::And(left, right) | Test::Or(left, right) => pending.extend([&**right, &**left]),
                Test::Not(inner) | Test::Parenthesized(inner) => pending.push(inner),
                Test::UnaryTest(_, word) => drop(self.text(&word.value)),
                Test::BinaryTest(_, left, right) => drop([left, right].map(|word| self.text(&word.value))),
            }
        }
    }

    pub(super) fn block(
        &mut self,
        block: &CompoundCommand,
        redirects: Option<&ast::RedirectList>,
        input: &str,
    ) -> String {
        let streams = self.streams(redirects.into_iter().flat_map(|list| &list.0));
        let output = self.compound(block, streams.input.as_deref().unwrap_or(input));
        self.write(streams.writes, output)
    }

    /// Any branch may be taken, so all are.
    fn compound(&mut self, compound: &CompoundCommand, input: &str) -> String {
        let lists: Vec<&ast::CompoundList> = match compound {
            CompoundCommand::Arithmetic(_) => Vec::new(),
            CompoundCommand::ArithmeticForClause(clause) => vec![&clause.body.list],
            CompoundCommand::BraceGroup(group) => vec![&group.list],
            CompoundCommand::CaseClause(clause) => {
                clause.cases.iter().filter_map(|case| case.cmd.as_ref()).collect()
            }
            CompoundCommand::IfClause(clause) => {
                let others = clause
                    .elses
                    .iter()
                    .flatten()
                    .flat_map(|other| other.condition.iter().chain([&other.body]));
                [&clause.condition, &clause.then].into_iter().chain(others).collect()
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                // `while read name` takes its input a line at a time.
                let lines = if input.is_empty() { UNKNOWN } else { input }.lines();
                return self.each(lines, |shell, line| {
                    shell.list(&clause.0, line) + &shell.list(&clause.1.list, line)
                });
            }
            CompoundCommand::ForClause(clause) => {
                let values: Vec<String> = match &clause.values {
                    Some(words) => words.iter().flat_map(|word| self.fields(&word.value)).collect(),
                    None => self.state.arguments.to_vec(),
                };
                return self.each(values, |shell, value| {
                    Rc::make_mut(&mut shell.state.variables)
                        .insert(clause.variable_name.clone(), value.into());
                    shell.list(&clause.body.list, input)
                });
            }
            CompoundCommand::ExtendedTest(test) => {
                self.test(&test.expr);
                Vec::new()
            }
            CompoundCommand::Subshell(subshell) => {
                return self.subshell(|shell| shell.list(&subshell.list, input));
            }
            CompoundCommand::Coprocess(coprocess) => {
                return self.subshell(|shell| shell.command(&coprocess.body, UNKNOWN).output);
            }
        };
        self.each(lists, |shell, list| shell.list(list, input))
    }

    fn simple(&mut self, command: &ast::SimpleCommand, input: &str) -> Ran {
        let before = command.prefix.iter().flat_map(|prefix| &prefix.0);
        let after = command.suffix.iter().flat_map(|suffix| &suffix.0);
        let mut words =
            command.word_or_name.iter().flat_map(|word| self.fields(&word.value)).collect::<Vec<_>>();
        let mut assignments = Vec::new();
        for part in before.clone() {
            if let Part::AssignmentWord(assignment, _) = part {
                assignments.push(self.assignment(assignment));
            }
        }
        for part in after.clone() {
            match part {
                Part::Word(word) => words.extend(self.fields(&word.value)),
                Part::AssignmentWord(_, word) => words.push(self.text(&word.value)),
                Part::ProcessSubstitution(_, inner) => {
                    self.subshell(|shell| shell.list(&inner.list, input));
                    words.push(UNKNOWN.to_owned());
                }
                Part::IoRedirect(_) => {}
            }
        }
        let streams = self.streams(before.chain(after).filter_map(|part| match part {
            Part::IoRedirect(redirect) => Some(redirect),
            _ => None,
        }));
        let input = streams.input.as_deref().unwrap_or(input);
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let assignments: Vec<&str> = assignments.iter().map(String::as_str).collect();
        let ran = match (&assignments[..], &words[..]) {
            (_, []) => {
                self.assign(&assignments);
                Ran { line: String::new(), output: String::new() }
            }
            ([], _) => self.run(&words, input),
            _ => self.subshell(|shell| {
                shell.assign(&assignments);
                shell.run_behind(&assignments, &words, input)
            }),
        };
        Ran { output: self.write(streams.writes, ran.output), ..ran }
    }

    /// The assignment as `NAME=value`. An array's elements are joined with spaces.
    fn assignment(&mut self, assignment: &ast::Assignment) -> String {
        let (ast::AssignmentName::VariableName(name) | ast::AssignmentName::ArrayElementName(name, _)) =
            &assignment.name;
        let value = match &assignment.value {
            ast::AssignmentValue::Scalar(word) => self.text(&word.value),
            ast::AssignmentValue::Array(words) => {
                words.iter().flat_map(|(_, word)| self.fields(&word.value)).collect::<Vec<_>>().join(" ")
            }
        };
        let earlier = if assignment.append { self.variable(name) } else { String::new() };
        format!("{name}={earlier}{value}")
    }

    pub(super) fn assign(&mut self, assignments: &[&str]) {
        for (name, value) in assignments.iter().filter_map(|word| word.split_once('=')) {
            Rc::make_mut(&mut self.state.variables).insert(name.to_owned(), value.into());
        }
    }

    fn streams<'r>(&mut self, redirects: impl Iterator<Item = &'r IoRedirect>) -> Streams {
        let mut streams = Streams { input: None, writes: Vec::new() };
        for redirect in redirects {
            let (word, appends, takes_output) = match redirect {
                IoRedirect::HereDocument(_, document) => {
                    streams.input = Some(self.here_document(document));
                    continue;
                }
                IoRedirect::HereString(_, word) => {
                    streams.input = Some(self.text(&word.value) + "\n");
                    continue;
                }
                IoRedirect::OutputAndError(word, appends) => (word, *appends, true),
                IoRedirect::File(_, direction, Target::ProcessSubstitution(_, inner)) => {
                    let output = self.subshell(|shell| shell.list(&inner.list, UNKNOWN));
                    streams.input = matches!(direction, Direction::Read).then_some(output).or(streams.input);
                    continue;
                }
                IoRedirect::File(_, Direction::Read, Target::Filename(word)) => {
                    for name in self.fields(&word.value) {
                        self.touch(&name, Access::Read);
                        streams.input = Some(self.content(&name).as_deref().unwrap_or(UNKNOWN).to_owned());
                    }
                    continue;
                }
                // `>&2` and `>&-` name descriptors, but `>&log` is a file.
                IoRedirect::File(None, Direction::DuplicateOutput, Target::Duplicate(word))
                    if !word.value.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') =>
                {
                    (word, false, true)
                }
                IoRedirect::File(descriptor, direction, Target::Filename(word)) => {
                    let appends = matches!(direction, Direction::Append | Direction::ReadAndWrite);
                    (word, appends, descriptor.is_none_or(|descriptor| descriptor == 1))
                }
                IoRedirect::File(..) => continue,
            };
            // Resolved now, since the command may change folder before its output is known.
            for name in self.fields(&word.value) {
                streams.writes.extend(self.path(&name).map(|path| Write { path, appends, takes_output }));
            }
        }
        streams
    }

    /// Sends the output where it was redirected, and returns what is left of it.
    fn write(&mut self, writes: Vec<Write>, output: String) -> String {
        let taken = writes.iter().any(|write| write.takes_output);
        for Write { path, appends, takes_output } in writes {
            self.write_file(path, if takes_output { &output } else { UNKNOWN }, appends);
        }
        if taken { String::new() } else { output }
    }
}
