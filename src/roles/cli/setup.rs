//! `pathrule setup` and `pathrule uninstall`.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use serde_json::json;

use super::output::{BOLD, Output, PATH, PLAIN};
use super::{Context, Usage, ask, import, semantic, team, workspace};
use crate::core::text::count;
use crate::features::clients::{self, CLIENTS, Client};
use crate::features::home::{HOOK, PROGRAM, is_on_path, quoted};
use crate::features::project::{Place, Project};
use crate::features::semantic::hub::Hub;
use crate::features::semantic::{Choice, DEFAULT_MODEL, DEFAULT_MODEL_MEGABYTES};
use crate::features::setup::{self, Plan};
use crate::features::workspaces::{self, Attached};
use crate::features::{daemon, instructions};
use crate::store::ASK_A_PERSON;

#[derive(clap::Args)]
pub struct Args {
    /// Only this client; repeat for more [default: all that are found]
    #[arg(long = "client", value_name = "NAME", ignore_case = true, value_parser = client_names())]
    clients: Vec<String>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Show the changes as diffs, and make none
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub struct SetupArgs {
    #[command(flatten)]
    common: Args,
    /// Also import the instruction files that git tracks; --yes alone does not
    #[arg(long)]
    import: bool,
    /// Also download a model and match prompts by meaning, as `semantic enable` does
    #[arg(long)]
    semantic: bool,
    /// Also add a systemd user service that starts the daemon at each login
    #[arg(long)]
    service: bool,
}

pub fn client_names() -> PossibleValuesParser {
    PossibleValuesParser::new(CLIENTS.map(|client| client.name()))
}

pub fn setup(context: &mut Context, args: SetupArgs) -> Result<()> {
    install(context, &args.common)?;
    if args.common.dry_run {
        return Ok(());
    }
    team::sharing::offer_from_any_server(context, !args.common.yes)?;
    if let Ok(project) = context.project() {
        offer_import(context, &project, &args)?;
    }
    offer_meaning(context, &args)
}

fn offer_meaning(context: &mut Context, args: &SetupArgs) -> Result<()> {
    let may_ask = !args.common.yes && io::stdin().is_terminal();
    let is_on = context.home.create_store()?.setting::<Choice>()?.is_some();
    let offer = || {
        let hub = Hub::new(&context.home);
        format!(
            "downloads {DEFAULT_MODEL} ({DEFAULT_MODEL_MEGABYTES} MB) from {} into {}, and runs it on this machine",
            hub.endpoint,
            hub.cache.display()
        )
    };
    let is_agreed = !is_on
        && may_ask
        && !args.semantic
        && ask::yes(&mut context.out, &format!("Match prompts by meaning too? That {}.", offer()))?;
    if args.semantic || is_agreed {
        semantic::enable(context, None)?;
        context.out.note("prompts are now matched by meaning too");
    } else if !is_on && !may_ask {
        context
            .out
            .note(&format!("`pathrule semantic enable` matches prompts by meaning too; it {}", offer()));
    }
    let question =
        "Add a user service that starts the daemon at login? Without one, your agent's start does that.";
    if args.service || (is_agreed && ask::yes(&mut context.out, question)?) {
        let plan = Plan::service(&context.home)?;
        plan.install(&context.home)?;
        plan.edits().for_each(|edit| context.out.note(&format!("wrote {}", edit.path.display())));
    }
    Ok(())
}

fn offer_import(context: &mut Context, project: &Project, args: &SetupArgs) -> Result<()> {
    if !args.import {
        let files = instructions::tracked(project).map_or(0, |found| found.instructions.len());
        if files == 0 || !project.store.imports(project.workspace().num)?.is_empty() {
            return Ok(());
        }
        let files = count(files, "instruction file");
        let question = format!("Import this repository's {files}, such as AGENTS.md? They stay as they are.");
        if args.common.yes || !io::stdin().is_terminal() || !ask::yes(&mut context.out, &question)? {
            context.out.note(&format!("this repository has {files}; `pathrule import` brings them in"));
            return Ok(());
        }
    }
    import::run(context, import::Args::default())
}

fn install(context: &mut Context, args: &Args) -> Result<()> {
    let by_agent = context.author().is_agent;
    let (folder, home, out) = (context.folder()?, &context.home, &mut context.out);
    let chosen = args.chosen().unwrap_or_else(setup::detected_clients);
    let plan =
        Plan::setup(home, &chosen).map_err(|error| anyhow::anyhow!("{error:#}\nNothing was changed."))?;
    // It could point the hooks at a home that has no rules.
    let replaces_hooks =
        plan.edits().any(|edit| edit.before.as_ref().is_some_and(|text| text.contains(HOOK)));
    ensure!(
        !(by_agent && replaces_hooks) || args.dry_run,
        "an agent may not rewrite Pathrule's hooks; {ASK_A_PERSON}"
    );
    let known = home.existing_store()?.map(|store| store.workspaces()).transpose()?.unwrap_or_default();
    let target = workspaces::target(&folder);
    let is_attached = |root| Place::of(&known, &folder).is_some_and(|place| place.workspace.root == root);

    let mut steps = Vec::new();
    if let Some(target) = target.as_ref().ok().filter(|target| !is_attached(target.root.as_path())) {
        steps.push((target.root.display().to_string(), "attach this folder".to_owned()));
    }
    if plan.installs_binary() {
        steps.push((
            home.installed(PROGRAM).display().to_string(),
            "install this binary, and `pathrule-hook` beside it".to_owned(),
        ));
    }
    if !confirm(out, args, &plan, steps, "Everything is already set up.")? {
        return Ok(());
    }
    let store = home.create_store()?;
    let attached = target.and_then(|_| workspaces::attach(&store, &folder, by_agent));
    plan.install(home)?;

    plan.clients.iter().flat_map(|client| &client.warnings).for_each(|warning| out.warn(warning));
    if chosen.is_empty() {
        out.warn("no coding agent was found; name yours with `pathrule setup --client NAME`");
    } else if !out.json && plan.edits().next().is_some() {
        out.line("Done. Agents that are running get the hook when they restart.")?;
    }
    if !is_on_path(PROGRAM) {
        out.note(&format!(
            "to run `pathrule` by name: export PATH={}:\"$PATH\"",
            quoted(&home.path().join("bin"))
        ));
    }
    match attached {
        Ok((_, Attached::Newly)) => workspace::note_missing(context, &store),
        Ok(_) => Ok(()),
        Err(error) if workspaces::target(&folder).is_err() => {
            out.warn(&format!("nothing was attached: {error:#}"));
            Ok(())
        }
        Err(error) => Err(error),
    }
}

pub fn uninstall(context: &mut Context, args: Args) -> Result<()> {
    if !args.dry_run {
        context.ensure_not_loosened_by_agent()?;
    }
    let (home, out) = (&context.home, &mut context.out);
    let (mut plan, errors) = Plan::uninstall(home, &args.chosen().unwrap_or_else(|| CLIENTS.to_vec()))?;
    if args.clients.is_empty() {
        plan.plan_service(home, true)?;
    }
    let steps =
        plan.service.iter().map(|edit| (edit.path.display().to_string(), edit.summary.clone())).collect();
    if confirm(out, &args, &plan, steps, "There is nothing to remove.")? {
        plan.remove()?;
        if args.clients.is_empty() {
            daemon::stop(home)?;
        }
        if !out.json && plan.edits().next().is_some() {
            out.line(format!("Done. Your knowledge and the binary are still in {}.", home.path().display()))?;
        }
    }
    let errors: Vec<String> = errors.iter().map(|error| format!("{error:#}")).collect();
    ensure!(errors.is_empty(), "{}\nThat client's files were not changed.", errors.join("\n"));
    Ok(())
}

impl Args {
    fn chosen(&self) -> Option<Vec<&'static dyn Client>> {
        let is_named = |client: &&dyn Client| {
            self.clients
                .iter()
                .filter_map(|name| clients::named(name))
                .any(|named| named.name() == client.name())
        };
        (!self.clients.is_empty()).then(|| CLIENTS.into_iter().filter(is_named).collect())
    }
}

/// Shows the plan, whose steps are each a path and what happens to it, and says whether to go on.
fn confirm(
    out: &mut Output,
    args: &Args,
    plan: &Plan,
    mut steps: Vec<(String, String)>,
    if_nothing: &str,
) -> Result<bool> {
    for client in &plan.clients {
        steps.extend(client.edits.iter().map(|edit| {
            (edit.path.display().to_string(), format!("{}: {}", client.client.title(), edit.summary))
        }));
    }
    if out.json {
        let changes: Vec<_> =
            steps.iter().map(|(path, change)| json!({ "path": path, "change": change })).collect();
        out.value(&json!({ "changes": changes }))?;
    } else {
        out.styled(&[if steps.is_empty() { (PLAIN, if_nothing) } else { (BOLD, "Changes:") }])?;
        for (path, change) in &steps {
            out.styled(&[(PLAIN, "  "), (PATH, path), (PLAIN, &format!("\n      {change}"))])?;
        }
        for edit in plan.edits().filter(|_| args.dry_run) {
            out.styled(&[(BOLD, &format!("\n{}", edit.path.display()))])?;
            out.diff(edit.before.as_deref().unwrap_or_default(), edit.after.as_deref().unwrap_or_default())?;
        }
    }
    if args.dry_run || args.yes || steps.is_empty() {
        return Ok(!args.dry_run);
    }
    if !io::stdin().is_terminal() {
        return Err(
            Usage("nothing was changed; there is no terminal to ask on, so add --yes to agree").into()
        );
    }
    ensure!(ask::yes(out, "Make these changes?")?, "nothing was changed");
    Ok(true)
}
