//! What only rules have: their own options, and `pathrule rule test`.

use anyhow::Result;
use clap::Subcommand;

use super::write::KindFields;
use super::{Context, Usage, check, item, keyword};
use crate::core::action::{Access, Action, Added, shell};
use crate::core::knowledge::record::Record;
use crate::core::knowledge::{Check, Content, Enforcement, Id, Kind, Priority};
use crate::features::disk::RealDisk;
use crate::features::guard::diff::Level;
use crate::features::guard::sample;
use crate::features::project::Project;

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Item(item::Command<RuleFields>),
    /// Try a rule's checks on a sample edit or command, saving and running nothing
    ///
    /// Give the checks as you would to `add`, or the id of a saved rule, or both to try a change.
    /// Exits with 1 if the sample would be denied.
    Test(TestArgs),
}

#[derive(clap::Args, Default, PartialEq)]
pub struct RuleFields {
    /// High-priority rules go first, and an agent must have seen them before it writes [default: medium]
    #[arg(long, ignore_case = true, value_parser = keyword::<Priority>(Priority::WORDS))]
    priority: Option<Priority>,
    /// The checks of a strict rule deny; those of an advisory rule only warn [default: advisory]
    #[arg(long, ignore_case = true, value_parser = keyword::<Enforcement>(Enforcement::WORDS))]
    enforcement: Option<Enforcement>,
    /// Short for --enforcement strict
    #[arg(long, conflicts_with = "enforcement")]
    strict: bool,
    #[command(flatten)]
    checks: CheckArgs,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Checks (each can be repeated, and is added to those that the rule has)")]
struct CheckArgs {
    /// No added line under the rule's paths may match this regular expression
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
    forbid: Vec<String>,
    /// Nothing under the rule's paths may change
    #[arg(long)]
    protect: bool,
    /// No command, anywhere in the workspace, may match this regular expression
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
    forbid_command: Vec<String>,
    /// After a change under the rule's paths, this must run before the agent commits or finishes
    #[arg(long, value_name = "COMMAND")]
    require_run: Vec<String>,
    /// First drop the checks that the rule has
    #[arg(long)]
    clear_checks: bool,
}

impl KindFields for RuleFields {
    fn apply(&self, content: &mut Content) {
        content.priority = self.priority.or(content.priority);
        content.enforcement =
            self.enforcement.or(self.strict.then_some(Enforcement::Strict)).or(content.enforcement);
        let CheckArgs { forbid, protect, forbid_command, require_run, clear_checks } = &self.checks;
        content.checks.retain(|_| !clear_checks);
        content.checks.extend(forbid.iter().cloned().map(Check::Forbid));
        content.checks.push(Check::Protect(*protect));
        content.checks.extend(forbid_command.iter().cloned().map(Check::ForbidCommand));
        content.checks.extend(require_run.iter().cloned().map(Check::RequireRun));
    }
}

#[derive(clap::Args)]
pub struct TestArgs {
    /// A saved rule: its id, or the start of it
    id: Option<String>,
    /// A folder, file or glob that the rule applies to; repeat for more [default: /]
    #[arg(long = "path", short, value_name = "PATH", value_hint = clap::ValueHint::AnyPath)]
    paths: Vec<String>,
    /// A sample shell command
    #[arg(
        long,
        short,
        required_unless_present = "file",
        conflicts_with = "file",
        allow_hyphen_values = true
    )]
    command: Option<String>,
    /// The file of a sample edit, which need not exist
    #[arg(long, short, value_hint = clap::ValueHint::FilePath)]
    file: Option<String>,
    /// The text that the sample edit puts in
    #[arg(long, value_name = "TEXT", alias = "text", requires = "file", allow_hyphen_values = true)]
    new: Option<String>,
    /// The text that it takes out
    #[arg(long, value_name = "TEXT", requires = "file", allow_hyphen_values = true)]
    old: Option<String>,
    #[command(flatten)]
    fields: RuleFields,
}

pub fn run(context: &mut Context, command: Command) -> Result<()> {
    match command {
        Command::Item(command) => item::run(context, Kind::Rule, command),
        Command::Test(args) => test(context, args),
    }
}

fn test(context: &mut Context, args: TestArgs) -> Result<()> {
    let (folder, author) = (context.folder()?, context.author());
    let (project, id, mut content) = match &args.id {
        Some(typed) => {
            let project = context.project()?;
            let rule = project.find(typed, Some(Kind::Rule))?;
            (project, rule.id, Content { supersedes: None, ..rule.head.content })
        }
        None => {
            let draft = Content {
                enforcement: Some(Enforcement::Strict),
                ..Content::new(Kind::Rule, "Draft", "This rule is not saved.")
            };
            (
                context.project().or_else(|_| Project::scratch(None, &folder, &author, Vec::new()))?,
                Id::parse("draft")?,
                draft,
            )
        }
    };
    if !args.paths.is_empty() {
        content.scopes = args.paths.iter().map(|typed| project.place.scope(typed)).collect::<Result<_>>()?;
    }
    args.fields.apply(&mut content);
    let content = content.validated()?;
    if content.checks.is_empty() {
        return Err(Usage("the rule has no check to try; give one, such as --forbid PATTERN").into());
    }

    let mut action = Action::default();
    if let Some(command) = &args.command {
        shell::read(command, &folder, &RealDisk, &mut action);
    }
    if let Some(file) = &args.file {
        let added = Added::replacing(
            args.old.as_deref().unwrap_or_default(),
            args.new.as_deref().unwrap_or_default(),
        );
        action.touch(project.place.on_disk(&project.place.path(file)?), Access::Edit(added));
    }
    action.unreadable.iter().for_each(|cause| context.out.warn(cause));
    let scratch = Project::scratch(
        Some(project.workspace()),
        &folder,
        &author,
        vec![Record { id: Some(id), content }],
    )?;
    let reports = sample::test(&scratch, &action)?;
    let has = |level| reports.iter().any(|report| report.level == level);
    let conclusion = match (has(Level::Error), has(Level::Warning)) {
        (true, _) => "This would be denied.",
        (_, true) => "This would go through, with a warning to the agent.",
        _ => "This would go through.",
    };
    check::print(&mut context.out, &reports, conclusion)
}
