//! The command line. Each command has a file, with its help on its arguments.

mod activity;
mod ask;
mod assist;
mod body;
mod capture;
mod check;
mod context;
mod daemon;
mod doctor;
mod explain;
mod explain_prompt;
mod export;
mod history;
mod import;
mod item;
mod list;
mod output;
mod rule;
mod sarif;
mod search;
mod semantic;
mod serve;
mod setup;
mod show;
mod stats;
mod status;
mod suggestions;
mod table;
mod team;
mod tree;
mod view;
mod workspace;
mod write;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{CommandFactory, Parser, Subcommand};

use crate::core::knowledge::Kind;
use crate::core::text::printable;
use crate::features::home::{Home, PROGRAM};
use context::Context;
use output::Output;

/// Memories, rules and skills attached to paths, for AI coding agents
#[derive(Parser)]
#[command(name = PROGRAM, bin_name = PROGRAM, version, max_term_width = 100, arg_required_else_help = true)]
#[command(after_help = "Start with `pathrule setup` in a repository, then `pathrule rule add --help`.")]
pub struct Cli {
    /// Print JSON
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Attach this repository, and add the hook and the MCP server to your coding agents
    Setup(setup::SetupArgs),
    /// Attach this repository, without touching any coding agent
    Init,
    /// Write and manage rules: constraints that agents must follow
    #[command(subcommand, alias = "rules")]
    Rule(rule::Command),
    /// Write and manage memories: facts about the code
    #[command(subcommand, alias = "memories")]
    Memory(item::Command<write::MemoryFields>),
    /// Write and manage skills: procedures that agents can look up
    #[command(subcommand, alias = "skills")]
    Skill(item::Command<write::SkillFields>),
    /// Print an item of any kind
    Show(show::Args),
    /// Find items by words, and by meaning if that is on
    Search(search::Args),
    /// Show what is attached where
    Tree(tree::Args),
    /// Show what an agent gets for a path or a prompt, and why
    Explain(explain::Args),
    /// Check a diff against the rules, as the hook checks an agent's edits
    ///
    /// Reads a unified diff from stdin, unless --staged or --base is given. Exits with 1 if a strict
    /// rule is broken. With PATHRULE_TOKEN and PATHRULE_SERVER set, the rules come from that server.
    Check(check::Args),
    /// Show what agents were told and denied
    Activity(activity::Args),
    /// Sum up deliveries and denials by item and path, and the context that they cost
    Stats(stats::Args),
    /// Show this workspace, its items, and which agents have the hook
    Status,
    /// Find out why the hook does not run, and how to mend it
    Doctor,
    /// Look for stale knowledge, and list all that waits for your decision
    Suggestions(suggestions::ListArgs),
    /// Make the change that a suggestion proposes
    Accept(suggestions::AcceptArgs),
    /// Turn a suggestion down, so that it does not come again
    Dismiss(suggestions::DismissArgs),
    /// Put a suggestion off, on this machine
    Snooze(suggestions::SnoozeArgs),
    /// Record that an item is still true
    Confirm(suggestions::ConfirmArgs),
    /// Review what agents have recorded, or turn the reminder to record on or off
    Capture {
        #[command(subcommand)]
        command: Option<capture::Command>,
    },
    /// Have a model suggest a repair, a merge or a draft; off until you choose one
    Assist(assist::Args),
    /// Bring in AGENTS.md and other instruction files, or an export
    ///
    /// With no PATH it finds the instruction files that git tracks. It never changes them. Running it
    /// again updates what changed in them, and keeps your edits. An export replaces the items that it has.
    Import(import::Args),
    /// Write this workspace's items as JSON Lines, or as Markdown files
    Export(export::Args),
    /// Match prompts by meaning too, with a small model on this machine
    #[command(subcommand)]
    Semantic(semantic::Command),
    /// Run the background process in the foreground, or control it
    Daemon {
        #[command(subcommand)]
        command: Option<daemon::Command>,
    },
    /// List, move, share and join workspaces
    #[command(subcommand)]
    Workspace(workspace::Command),
    #[command(flatten)]
    Team(team::Command),
    /// Run the team server, with a private Postgres unless --database-url is given
    Serve(serve::Args),
    /// Remove the hook and the MCP server from your coding agents, keeping your knowledge
    Uninstall(setup::Args),
    /// Print a completion script for a shell
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
    /// Serve the MCP tools on stdin and stdout, until the input closes
    Mcp,
    /// Answer one event of a coding agent, read from stdin
    ///
    /// Clients run this as `pathrule-hook`. It exits with 0, except to give Windsurf a denial.
    Hook {
        /// The client that sends the event
        #[arg(value_parser = setup::client_names())]
        client: String,
        /// The event's name, for input that does not carry one
        event: Option<String>,
    },
}

#[derive(clap::Args, Default)]
struct AllowSecret {
    /// Save what looks like a credential, because it is a known dummy
    #[arg(long, alias = "allow-secrets")]
    allow_secret: bool,
}

/// The command has printed what is wrong, and only its exit code of 1 is left to give.
#[derive(Debug)]
struct Reported;

impl Reported {
    fn unless(is_fine: bool) -> Result<()> {
        if is_fine { Ok(()) } else { Err(anyhow::Error::msg(Self)) }
    }
}

impl std::fmt::Display for Reported {
    fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Ok(())
    }
}

/// The command was called wrongly, in a way that the argument parser cannot see. Exits with 2.
#[derive(Debug)]
struct Usage(&'static str);

impl std::fmt::Display for Usage {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.0)
    }
}

impl std::error::Error for Usage {}

pub fn run(invoked_as: &Path, arguments: &[OsString]) -> ExitCode {
    let Cli { json, command } = Cli::parse_from(arguments);
    let result = Home::find(invoked_as).and_then(|home| {
        let mut context = Context { home, out: Output::new(json) };
        let result = dispatch(&mut context, command);
        result.and(context.out.flush().map_err(Into::into))
    });
    let Err(error) = result else { return ExitCode::SUCCESS };
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    if !error.is::<Reported>() {
        output::report(output::ERROR, "error", &printable(&format!("{error:#}")));
    }
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}

fn dispatch(context: &mut Context, command: Command) -> Result<()> {
    match command {
        Command::Setup(args) => setup::setup(context, args),
        Command::Init => workspace::init(context),
        Command::Rule(command) => rule::run(context, command),
        Command::Memory(command) => item::run(context, Kind::Memory, command),
        Command::Skill(command) => item::run(context, Kind::Skill, command),
        Command::Show(args) => show::run(context, None, args),
        Command::Search(args) => search::run(context, args),
        Command::Tree(args) => tree::run(context, args),
        Command::Explain(args) => explain::run(context, args),
        Command::Activity(args) => activity::run(context, args),
        Command::Check(args) => check::run(context, args),
        Command::Doctor => doctor::run(context),
        Command::Status => status::run(context),
        Command::Import(args) => import::run(context, args),
        Command::Export(args) => export::run(context, args),
        Command::Suggestions(args) => suggestions::list(context, args),
        Command::Accept(args) => suggestions::accept(context, args),
        Command::Dismiss(args) => suggestions::dismiss(context, args),
        Command::Snooze(args) => suggestions::snooze(context, args),
        Command::Confirm(args) => suggestions::confirm(context, args),
        Command::Capture { command } => capture::run(context, command.unwrap_or_default()),
        Command::Assist(args) => assist::run(context, args),
        Command::Stats(args) => stats::run(context, args),
        Command::Semantic(command) => semantic::run(context, command),
        Command::Daemon { command } => daemon::run(context, command),
        Command::Mcp => super::mcp::serve(context.home.clone()),
        Command::Workspace(command) => workspace::run(context, command),
        Command::Team(command) => team::run(context, command),
        Command::Serve(args) => serve::run(context, args),
        Command::Uninstall(args) => setup::uninstall(context, args),
        Command::Completions { shell } => {
            // The generator panics on a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), PROGRAM, &mut script);
            Ok(context.out.raw().write_all(&script)?)
        }
        Command::Hook { .. } => Err(Usage("`hook` takes no options").into()),
    }
}

/// Parses one of the core's keywords, and offers them to help and completion.
fn keyword<T>(words: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: std::str::FromStr<Err = anyhow::Error> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(words.iter().copied()).try_map(|word| word.parse::<T>())
}

/// A limit as users type it, where 0 is none.
fn limit(typed: usize) -> usize {
    if typed == 0 { usize::MAX } else { typed }
}
