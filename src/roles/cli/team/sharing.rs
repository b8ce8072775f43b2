//! The commands of `pathrule workspace` that concern a server.

use std::io::{self, IsTerminal};

use anyhow::{Result, bail};
use clap::Subcommand;
use serde_json::json;

use super::{OrgArgs, ServerArgs, sync};
use crate::core::team::Review;
use crate::core::team::api::{DeleteWorkspace, SetReview, Workspace};
use crate::core::text::count;
use crate::features::project::Project;
use crate::features::team::sharing::{self, full_name};
use crate::features::team::{Remote, signed_in_servers};
use crate::features::workspaces;
use crate::roles::cli::ask::{self, Secrets};
use crate::roles::cli::{Context, keyword};

#[derive(Subcommand)]
pub enum Command {
    /// Upload this workspace's items and their history, except personal ones, and keep them in sync
    Share {
        /// Its name on the server [default: the folder's]
        #[arg(long)]
        name: Option<String>,
        /// Hide this path from members and viewers from the start; repeat for more
        #[arg(long, value_name = "PATH")]
        hide: Vec<String>,
        #[command(flatten)]
        org: OrgArgs,
    },
    /// Follow a workspace that a teammate has shared; the items that you have here become personal
    Join {
        /// Its name, ORGANISATION/NAME or id [default: the one with this repository's git remote]
        workspace: Option<String>,
        /// Give the items that you have here to the team instead
        #[arg(long)]
        upload: bool,
        #[command(flatten)]
        server: ServerArgs,
    },
    /// Stop syncing, and remove the team's items from this machine
    Leave {
        /// Keep them, as this machine's own
        #[arg(long)]
        keep: bool,
    },
    /// Show or choose which of an agent's changes wait until a member accepts them
    Review {
        /// For a new workspace it is `rules`
        #[arg(ignore_case = true, value_parser = keyword::<Review>(Review::WORDS))]
        which: Option<Review>,
    },
    /// Delete this workspace from the server and from teammates' machines; your copy stays
    Delete(Secrets),
}

pub fn run(context: &mut Context, command: Command) -> Result<()> {
    if !matches!(command, Command::Review { which: None }) {
        context.ensure_person()?;
    }
    match command {
        Command::Share { name, hide, org } => {
            let (remote, org) = org.open(context)?;
            let project = attached(context)?;
            let hidden = hide.iter().map(|path| project.place.scope(path)).collect::<Result<Vec<_>>>()?;
            let link =
                sharing::share(&context.home, &project, &context.author(), &remote, &org, name, &hidden)?;
            sync::round(context, &project, &remote, false, &format!("Shared as {}", link.name))
        }
        Command::Join { workspace, upload, server } => {
            let remote = server.remote(context)?;
            join(context, &remote, &choose(context, &remote, workspace.as_deref())?, upload)
        }
        Command::Leave { keep } => {
            let (project, link, _) = super::shared(context)?;
            sharing::leave(&context.home, &project, keep)?;
            context.report(json!({ "left": link.name }), format!("Left {}.", link.name))?;
            sync::note_conflicts(context, &project)
        }
        Command::Review { which } => {
            let (project, link, remote) = super::shared(context)?;
            if let Some(review) = which {
                remote.call(&[&link.id], &SetReview { review })?;
                crate::features::team::sync::round(
                    &context.home,
                    &project.store,
                    project.workspace().num,
                    &remote,
                    false,
                )?;
            }
            let review = which.or(link.standing.map(|standing| standing.review)).unwrap_or(Review::Rules);
            let text = match review {
                Review::Nothing => "Agents' changes need no review, except to a strict rule.",
                Review::Rules => "Agents' changes to rules wait for a member.",
                Review::All => "All of agents' changes wait for a member.",
            };
            context.report(json!({ "review": review }), text)
        }
        Command::Delete(secrets) => {
            let (project, link, remote) = super::shared(context)?;
            let password =
                secrets.read(&format!("Your password, to delete {} for the whole team", link.name))?;
            sharing::delete(&context.home, &project, &remote, |id| {
                remote.call_as_confirmed(&[id], &DeleteWorkspace {}, password, || secrets.code()).map(drop)
            })?;
            context.report(
                json!({ "deleted": link.name }),
                format!("Deleted {} from the server, with its overrides and tokens. Its items stay on this machine.", link.name),
            )
        }
    }
}

fn attached(context: &Context) -> Result<Project> {
    workspaces::attach(&context.home.create_store()?, &context.folder()?, false)?;
    context.project()
}

fn choose(context: &Context, remote: &Remote, typed: Option<&str>) -> Result<Workspace> {
    let all = remote.list::<Workspace>(&[])?;
    let names: String =
        all.iter().map(|workspace| format!("\n  {}  {}", workspace.id, full_name(workspace))).collect();
    let is_named = |typed: &str, workspace: &Workspace| {
        [&workspace.id, &workspace.name, &full_name(workspace)]
            .iter()
            .any(|name| name.to_lowercase() == typed.trim().to_lowercase())
    };
    let mut found = match typed {
        Some(typed) => all.into_iter().filter(|workspace| is_named(typed, workspace)).collect(),
        None => sharing::offered(remote, &context.folder()?)?,
    };
    match (found.len(), typed) {
        (1, _) => Ok(found.remove(0)),
        _ if names.is_empty() => bail!("no workspace on {} is shared with you", remote.server),
        (0, None) => bail!("no workspace has this repository's git remote; name one of these:{names}"),
        _ => bail!("name one of these:{names}"),
    }
}

fn join(context: &mut Context, remote: &Remote, theirs: &Workspace, uploads: bool) -> Result<()> {
    let project = attached(context)?;
    let (link, own) = sharing::join(&context.home, &project, &context.author(), remote, theirs, uploads)?;
    sync::round(context, &project, remote, false, &format!("Joined {}", link.name))?;
    if own > 0 {
        let own = count(own, "item");
        context.out.note(&format!("of the {own} that you had here, those that the team lacks are now personal; `edit ID --no-personal` shares one"));
    }
    Ok(())
}

/// Points to the workspace that has this repository's git remote, if the user does not follow one.
pub fn offer(context: &mut Context, remote: &Remote, may_ask: bool) -> Result<()> {
    let (folder, glance) = (context.folder()?, || Remote::new(&context.home, &remote.server).impatient());
    let offered = super::link_here(context)
        .map_or_else(|| sharing::offered(&glance(), &folder).unwrap_or_default(), |_| Vec::new());
    for workspace in &offered {
        let name = full_name(workspace);
        let may_ask = may_ask && io::stdin().is_terminal() && !context.author().is_agent;
        if may_ask
            && ask::yes(
                &mut context.out,
                &format!("Your team shares this repository's knowledge as {name}. Join it?"),
            )?
        {
            return join(context, remote, workspace, false);
        }
        let which = if offered.len() > 1 { format!(" {}", workspace.id) } else { String::new() };
        context.out.note(&format!("your team shares this repository's knowledge as {name}; run `pathrule workspace join{which} --server {}`", remote.server));
    }
    Ok(())
}

/// The same for a repository that is attached after signing in.
pub fn offer_from_any_server(context: &mut Context, may_ask: bool) -> Result<()> {
    signed_in_servers(&context.home)
        .iter()
        .try_for_each(|server| offer(context, &Remote::new(&context.home, server), may_ask))
}
