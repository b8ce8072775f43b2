//! `pathrule access`.

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;

use crate::core::team::api::Override;
use crate::core::team::feed::Closed;
use crate::core::team::{Access, Role};
use crate::roles::cli::output::{PATH, PLAIN};
use crate::roles::cli::{Context, keyword};

#[derive(Subcommand, Default)]
pub enum Command {
    /// List this workspace's overrides; a member sees the paths that are closed to them
    #[default]
    #[command(alias = "ls")]
    List,
    /// Hide every item that has a path at or below PATH
    Hide(Target),
    /// Let such items be read but not changed
    #[command(alias = "readonly")]
    ReadOnly(Target),
    /// Lift an override
    Clear(Target),
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true))]
pub struct Target {
    /// A folder or file; `/` is the whole workspace
    #[arg(value_hint = clap::ValueHint::AnyPath)]
    path: String,
    /// For this member, who may be only invited so far
    #[arg(long, value_name = "EMAIL", group = "subject")]
    member: Option<String>,
    /// For all who have this role or a lower one
    #[arg(long, group = "subject", ignore_case = true, value_parser = keyword::<Role>(&["viewer", "member"]))]
    role: Option<Role>,
}

pub fn run(context: &mut Context, command: Command) -> Result<()> {
    let (project, link, remote) = super::shared(context)?;
    let (Target { path, member, role }, access, done) = match command {
        Command::Hide(target) => (target, Some(Access::Hidden), "is hidden from"),
        Command::ReadOnly(target) => (target, Some(Access::Read), "is read-only for"),
        Command::Clear(target) => (target, None, "has no override for"),
        Command::List => {
            if let Some(standing) = link.standing.filter(|standing| standing.role < Role::Admin) {
                let row = |closed: &Closed| [closed.path.clone(), closed.access.to_string()];
                return context.listing(
                    standing.closed,
                    "No path is closed to you.",
                    [("PATH", PATH), ("ACCESS", PLAIN)],
                    row,
                );
            }
            let columns = [("PATH", PATH), ("ACCESS", PLAIN), ("FOR", PLAIN)];
            return context.listing(
                remote.list::<Override>(&[&link.id])?,
                "This workspace has no overrides.",
                columns,
                |one| [one.path.clone(), one.access.map_or("", Access::as_str).to_owned(), subject(one)],
            );
        }
    };
    context.ensure_person()?;
    let one = Override { path: project.place.scope(&path)?.to_string(), email: member, role, access };
    remote.call(&[&link.id], &one)?;
    context.report(json!(one), format!("{} {done} {}.", one.path, subject(&one)))?;
    if access.is_some() {
        crate::roles::cli::write::note_missing_paths(context, &project, &[path]);
    }
    Ok(())
}

fn subject(Override { email, role, .. }: &Override) -> String {
    email
        .clone()
        .or(role.map(|role| if role == Role::Member { "members and viewers" } else { "viewers" }.to_owned()))
        .unwrap_or_default()
}
