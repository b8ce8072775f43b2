//! `pathrule assist`.

use anyhow::Result;
use serde_json::json;

use super::{Context, keyword, suggestions};
use crate::core::assist::wire::{Api, Model};
use crate::core::knowledge::{Content, Kind};
use crate::features::assist::{Choice, Outcome, Request, provider};
use crate::features::project::Project;
use crate::features::upkeep;

pub const MAX_TOKENS: u32 = 4_096;
pub const TIMEOUT_SECONDS: u32 = 120;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print what would be sent, and where, and send nothing
    #[arg(long, global = true)]
    dry_run: bool,
}

#[derive(Default, clap::Subcommand)]
enum Command {
    /// Show which model would be asked
    #[default]
    Status,
    /// Choose a provider for this machine
    ///
    /// The key is read from PATHRULE_MODEL_KEY at each call, and never stored. At the provider's own address,
    /// ANTHROPIC_API_KEY or OPENAI_API_KEY does too.
    Use(Choosing),
    /// Forget this machine's provider
    Off,
    #[command(flatten)]
    Ask(Question),
}

#[derive(clap::Args)]
struct Choosing {
    /// `openai` is also for any server with that API, such as llama.cpp
    #[arg(ignore_case = true, value_parser = keyword::<Api>(Api::WORDS))]
    provider: Api,
    /// The model's name at the provider
    #[arg(long, value_name = "NAME")]
    model: String,
    /// The API's base address [default: the provider's own]
    #[arg(long)]
    url: Option<String>,
    /// The most that a reply may have
    #[arg(long, value_name = "N", default_value_t = MAX_TOKENS, value_parser = clap::value_parser!(u32).range(1..))]
    max_tokens: u32,
    /// How long to wait for a reply
    #[arg(long, value_name = "SECONDS", default_value_t = TIMEOUT_SECONDS, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
}

#[derive(clap::Subcommand)]
enum Question {
    /// Mend an item by what a suggestion says of it
    Repair {
        /// The suggestion's id, or the start of it
        id: String,
    },
    /// Merge the two sides of a conflict
    Merge {
        /// The conflict's id or its item's, or the start of one
        id: String,
    },
    /// Make an item shorter and clearer
    Tidy {
        /// The item's id, or the start of it
        id: String,
    },
    /// Judge whether an item is out of date, by what the detectors find
    Judge {
        /// The item's id, or the start of it
        id: String,
    },
    /// Write a new item from your notes
    Draft {
        /// The kind of item
        #[arg(ignore_case = true, value_parser = keyword::<Kind>(Kind::WORDS))]
        kind: Kind,
        /// What it should say
        notes: String,
        /// A folder, file or glob that it applies to; repeat for more [default: /]
        #[arg(long, short, value_hint = clap::ValueHint::AnyPath)]
        path: Vec<String>,
    },
}

pub fn run(context: &mut Context, Args { command, dry_run }: Args) -> Result<()> {
    let choice = match command.unwrap_or_default() {
        Command::Ask(question) => return ask(context, question, dry_run),
        Command::Status => {
            return report(
                context,
                context.home.existing_store()?.map(|store| store.setting()).transpose()?.flatten(),
            );
        }
        Command::Off => None,
        Command::Use(Choosing { provider: api, model, url, max_tokens, timeout }) => {
            let model = Model {
                api,
                url: api.endpoint(url.as_deref()),
                name: model,
                max_tokens,
                timeout_seconds: timeout,
            };
            provider::ensure_usable(&model).map(|()| Some(Choice(model)))?
        }
    };
    context.ensure_person()?;
    if !dry_run {
        context.home.create_store()?.set_setting(choice.as_ref())?;
    }
    report(context, choice)
}

fn report(context: &mut Context, choice: Option<Choice>) -> Result<()> {
    let text = match &choice {
        Some(Choice(model)) => format!("`pathrule assist` asks {} at {}. Nothing else does.", model.name, model.url),
        None => "This machine has no model. In a shared workspace, `pathrule assist` asks the server's, if that has one.".to_owned(),
    };
    context.report(json!({ "model": choice }), text)
}

fn request(context: &Context, project: &Project, question: Question) -> Result<Request> {
    match question {
        Question::Repair { id } => Request::repair(project, &id),
        Question::Merge { id } => Request::merge(project, &id),
        Question::Tidy { id } => Request::tidy(project.find(&id, None)?),
        Question::Judge { id } => {
            let (item, now) = (project.find(&id, None)?, jiff::Timestamp::now());
            upkeep::run(project, &context.home, now).and_then(|_| Request::judge(project, item, now))
        }
        Question::Draft { kind, notes, path } => {
            let mut start = Content::new(kind, "", "");
            if !path.is_empty() {
                start.scopes = path.iter().map(|typed| project.place.scope(typed)).collect::<Result<_>>()?;
            }
            Request::draft(start, notes)
        }
    }
}

fn ask(context: &mut Context, question: Question, dry_run: bool) -> Result<()> {
    let project = context.project()?;
    let request = request(context, &project, question)?;
    let route = request.route(&project)?;
    if dry_run {
        let (url, body) = request.preview(&route);
        return context.report(json!({ "url": url, "body": body }), format!("POST {url}\n{body:#}"));
    }
    match request.send(&project, &context.home, &route)? {
        Outcome::Unchanged(reason) => context.report(
            json!({ "change": null, "reason": reason }),
            format!("The model suggests no change. {reason}"),
        ),
        Outcome::Suggested(suggestion) if context.out.json => {
            context.out.value(&suggestions::as_json(&project, &suggestion)?)
        }
        Outcome::Suggested(suggestion) => {
            suggestions::show(&mut context.out, &project, &suggestion, true)?;
            context.out.line(format!(
                "Nothing has changed. Decide with `pathrule accept {0}` or `pathrule dismiss {0}`.",
                suggestion.id.short()
            ))
        }
    }
}
