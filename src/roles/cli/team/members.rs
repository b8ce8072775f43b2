//! `pathrule org` and `pathrule member`.

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;

use super::OrgArgs;
use crate::core::team::api::{CreateOrg, Invite, Member, Org, RemoveMember, SetRole, Transfer};
use crate::core::team::{Role, names};
use crate::roles::cli::ask::Secrets;
use crate::roles::cli::output::{DIM, ID, PLAIN};
use crate::roles::cli::{Context, keyword, view};

const GIVEN_ROLES: &[&str] = &["viewer", "member", "admin"];

#[derive(Subcommand, Default)]
pub enum OrgCommand {
    /// List your organisations
    #[default]
    #[command(alias = "ls")]
    List,
    /// Found an organisation, with you as its owner
    Create {
        /// What to call it
        name: String,
    },
    /// Make a member the owner; you become an admin
    Transfer {
        /// The member's address
        email: String,
        #[command(flatten)]
        secrets: Secrets,
    },
}

#[derive(Subcommand, Default)]
pub enum MemberCommand {
    /// Print a link by which someone joins; it works once, for 7 days
    Invite {
        /// Their address
        email: String,
        /// A viewer only reads; an admin also manages members and access
        #[arg(long, default_value = "member", ignore_case = true, value_parser = keyword::<Role>(GIVEN_ROLES))]
        role: Role,
        #[command(flatten)]
        secrets: Secrets,
    },
    /// List the members, and for an admin the open invitations
    #[default]
    #[command(alias = "ls")]
    List,
    /// Change a member's role
    Role {
        /// The member's address
        email: String,
        /// The new role
        #[arg(ignore_case = true, value_parser = keyword::<Role>(GIVEN_ROLES))]
        role: Role,
        #[command(flatten)]
        secrets: Secrets,
    },
    /// Remove a member or yourself, or take back an invitation
    #[command(alias = "rm")]
    Remove {
        /// The member's address
        email: String,
    },
}

pub fn org(context: &mut Context, args: &OrgArgs, command: OrgCommand) -> Result<()> {
    match command {
        OrgCommand::List => {
            let orgs = args.server.remote(context)?.list::<Org>(&[])?;
            let columns = [("ID", ID), ("NAME", PLAIN), ("YOUR ROLE", PLAIN)];
            context.listing(orgs, "You are in no organisation.", columns, |org| {
                [org.id.clone(), org.name.clone(), org.role.to_string()]
            })
        }
        OrgCommand::Create { name } => {
            context.ensure_person()?;
            let id = args.server.remote(context)?.call(&[], &CreateOrg { name: name.clone() })?.id;
            context.report(json!({ "id": id, "name": name }), format!("Founded {name}."))
        }
        OrgCommand::Transfer { email, secrets } => {
            context.ensure_person()?;
            let ((remote, org), email) = (args.open(context)?, names::email(&email)?);
            let password = secrets.read(&format!("Your password, to give {} to {email}", org.name))?;
            remote.call_as_confirmed(&[&org.id], &Transfer { email: email.clone() }, password, || {
                secrets.code()
            })?;
            context.report(
                json!({ "owner": email }),
                format!("{email} now owns {}, and you are an admin.", org.name),
            )
        }
    }
}

pub fn member(context: &mut Context, args: &OrgArgs, command: MemberCommand) -> Result<()> {
    if !matches!(command, MemberCommand::List) {
        context.ensure_person()?;
    }
    let (remote, org) = args.open(context)?;
    match command {
        MemberCommand::Invite { email, role, secrets } => {
            let invite = Invite { email: email.clone(), role };
            let invitation = match role {
                Role::Admin => {
                    remote.call_as_confirmed(&[&org.id], &invite, secrets.read("Your password")?, || {
                        secrets.code()
                    })?
                }
                _ => remote.call(&[&org.id], &invite)?,
            };
            let text = format!(
                "{} {email} this link. It works once, until {}:\n{}",
                if invitation.is_mailed { "The server has mailed" } else { "Send" },
                view::time(invitation.expires_at),
                invitation.link
            );
            context.report(json!(invitation), text)
        }
        MemberCommand::List => {
            let columns = [("EMAIL", PLAIN), ("ROLE", PLAIN), ("INVITED UNTIL", DIM)];
            context.listing(remote.list::<Member>(&[&org.id])?, "", columns, |member| {
                [
                    member.email.clone(),
                    member.role.to_string(),
                    member.invited_until.map(view::time).unwrap_or_default(),
                ]
            })
        }
        MemberCommand::Role { email, role, secrets } => {
            let email = names::email(&email)?;
            remote.call_as_confirmed(
                &[&org.id, &email],
                &SetRole { role },
                secrets.read("Your password")?,
                || secrets.code(),
            )?;
            context.report(
                json!({ "email": email, "role": role }),
                format!("The role of {email} in {} is now {role}.", org.name),
            )
        }
        MemberCommand::Remove { email } => {
            let email = names::email(&email)?;
            remote.call(&[&org.id, &email], &RemoveMember {})?;
            context.report(json!({ "removed": email }), format!("Removed {email} from {}.", org.name))
        }
    }
}
