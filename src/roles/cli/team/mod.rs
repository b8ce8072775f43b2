//! The commands that talk to a team's server, and how they choose the server and the organisation.

mod access;
mod account;
pub mod activity;
mod conflicts;
mod members;
pub mod sharing;
mod signals;
pub mod sync;
mod tokens;

use anyhow::{Context as _, Result, bail};

use super::{Context, Usage};
use crate::core::team::api::{Org, Workspace};
use crate::features::project::Project;
use crate::features::team::{Remote, server_url, signed_in_servers};
use crate::store::Link;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Sign in to a team's server, by a code that you approve in the browser
    Login(ServerArgs),
    /// Sign out of a server
    Logout(ServerArgs),
    /// Show your account and your organisations
    Whoami(ServerArgs),
    /// Change your password, or delete your account
    Account {
        #[command(subcommand)]
        command: account::Command,
        #[command(flatten)]
        server: ServerArgs,
    },
    /// List, found and transfer organisations
    #[command(alias = "orgs")]
    Org {
        #[command(subcommand)]
        command: Option<members::OrgCommand>,
        #[command(flatten)]
        org: OrgArgs,
    },
    /// Invite, list, change and remove members
    #[command(alias = "members")]
    Member {
        #[command(subcommand)]
        command: Option<members::MemberCommand>,
        #[command(flatten)]
        org: OrgArgs,
    },
    /// Hide a path of this workspace, or make it read-only, for a member or a role
    Access {
        #[command(subcommand)]
        command: Option<access::Command>,
    },
    /// Manage the tokens by which `check` reads this workspace in CI
    #[command(alias = "tokens")]
    Token {
        #[command(subcommand)]
        command: Option<tokens::Command>,
    },
    /// Bring an app's errors to the agents that work on its code; off until you turn it on
    Signals {
        #[command(subcommand)]
        command: Option<signals::Command>,
    },
    /// Exchange changes with the server now; the daemon does that by itself
    Sync(sync::Args),
    /// Show and settle your changes that sync has set aside
    #[command(alias = "conflict")]
    Conflicts {
        #[command(subcommand)]
        command: Option<conflicts::Command>,
    },
}

pub fn run(context: &mut Context, command: Command) -> Result<()> {
    match command {
        Command::Login(server) => account::login(context, &server),
        Command::Logout(server) => account::logout(context, &server),
        Command::Whoami(server) => account::whoami(context, &server),
        Command::Account { command, server } => account::run(context, &server, command),
        Command::Org { command, org } => members::org(context, &org, command.unwrap_or_default()),
        Command::Member { command, org } => members::member(context, &org, command.unwrap_or_default()),
        Command::Signals { command } => signals::run(context, command.unwrap_or_default()),
        Command::Access { command } => access::run(context, command.unwrap_or_default()),
        Command::Token { command } => tokens::run(context, command.unwrap_or_default()),
        Command::Sync(args) => sync::run(context, args),
        Command::Conflicts { command } => conflicts::run(context, command.unwrap_or_default()),
    }
}

#[derive(clap::Args)]
pub struct ServerArgs {
    /// The server [default: this workspace's, or the one that you are signed in to]
    #[arg(
        long,
        value_name = "URL",
        global = true,
        env = "PATHRULE_SERVER",
        hide_env = true,
        display_order = 90
    )]
    server: Option<String>,
}

#[derive(clap::Args)]
pub struct OrgArgs {
    /// The organisation, by name or id [default: this workspace's, or your only one]
    #[arg(long, value_name = "NAME", global = true, display_order = 89)]
    org: Option<String>,
    #[command(flatten)]
    server: ServerArgs,
}

/// The link of the workspace that the user is in, if there is one.
fn link_here(context: &Context) -> Option<Link> {
    let project = Project::open(&context.home, &context.folder().ok()?).ok()?;
    project.store.link(project.workspace().num).ok()?
}

/// For a command about the workspace that the user is in.
fn shared(context: &Context) -> Result<(Project, Link, Remote)> {
    let project = context.project()?;
    let link = project.store.link(project.workspace().num)?;
    let link = link.context(
        "this workspace is not shared; run `pathrule workspace share` or `pathrule workspace join`",
    )?;
    let remote = Remote::new(&context.home, &link.server);
    Ok((project, link, remote))
}

impl ServerArgs {
    fn url(&self, context: &Context) -> Result<String> {
        if let Some(typed) = self.server.as_ref().filter(|typed| !typed.is_empty()) {
            return server_url(typed);
        }
        match (link_here(context), &signed_in_servers(&context.home)[..]) {
            (Some(link), _) => Ok(link.server),
            (None, [only]) => Ok(only.clone()),
            (None, []) => bail!("you are not signed in; run `pathrule login --server URL`"),
            _ => Err(Usage("you are signed in to several servers; choose one with --server").into()),
        }
    }

    fn remote(&self, context: &Context) -> Result<Remote> {
        Ok(Remote::new(&context.home, &self.url(context)?))
    }
}

impl OrgArgs {
    fn open(&self, context: &Context) -> Result<(Remote, Org)> {
        let remote = self.server.remote(context)?;
        let mut orgs = remote.list::<Org>(&[])?;
        let names =
            orgs.iter().map(|org| format!("{} ({})", org.name, org.id)).collect::<Vec<_>>().join(", ");
        if let Some(typed) = &self.org {
            orgs.retain(|org| org.id == *typed || org.name.to_lowercase() == typed.trim().to_lowercase());
        } else if let Some(link) =
            link_here(context).filter(|link| link.server == remote.server && orgs.len() > 1)
        {
            let own = remote.list::<Workspace>(&[])?.into_iter().find(|workspace| workspace.id == link.id);
            orgs.retain(|org| own.as_ref().is_none_or(|own| own.org_id == org.id));
        }
        match orgs.len() {
            1 => Ok((remote, orgs.remove(0))),
            _ if names.is_empty() => {
                bail!("you are in no organisation; `pathrule org create NAME` founds one")
            }
            _ => bail!("choose one of your organisations with --org: {names}"),
        }
    }
}
