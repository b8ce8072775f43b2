//! `pathrule login`, `logout`, `whoami` and `account`.

use anyhow::{Result, ensure};
use clap::Subcommand;
use serde_json::json;

use super::{ServerArgs, sharing};
use crate::core::team::account::{ChangePassword, DeleteAccount, WhoAmI};
use crate::core::team::api::Org;
use crate::features::daemon;
use crate::features::home::Home;
use crate::features::team::{Remote, login, sync};
use crate::roles::cli::ask::Secrets;
use crate::roles::cli::{Context, Usage, view};

#[derive(Subcommand)]
pub enum Command {
    /// Change your password, which ends your other sign-ins and your CI tokens
    ///
    /// With --password-stdin, the first line is the current password and the second the new one.
    Password(Secrets),
    /// Delete your account, and each organisation that has nobody else
    Delete(Secrets),
}

pub fn login(context: &mut Context, args: &ServerArgs) -> Result<()> {
    context.ensure_person()?;
    let has_default =
        super::link_here(context).is_some() || !super::signed_in_servers(&context.home).is_empty();
    ensure!(args.server.is_some() || has_default, Usage("name the server: `pathrule login --server URL`"));
    let (server, home) = (args.url(context)?, context.home.clone());
    let account = login::login(&home, &server, |codes| {
        let (code, url) = (&codes.user_code, &codes.verification_uri_complete);
        let text = format!("Open {url}\nand check that it shows the code {code}");
        context.report(json!({ "user_code": code, "verification_uri_complete": url }), text)?;
        Ok(context.out.flush()?)
    })?;
    context.report(
        json!({ "server": server, "email": account.email }),
        format!("Signed in to {server} as {}.", account.email),
    )?;
    // It may have been started without the proxy or the certificates that this server needs.
    daemon::stop(&home)?;
    let remote = Remote::new(&home, &server);
    sync_all(&home, &remote)?;
    sharing::offer(context, &remote, true)
}

/// After signing in or out. A failure is recorded, and `status` shows it.
fn sync_all(home: &Home, remote: &Remote) -> Result<()> {
    let Some(store) = home.existing_store()? else { return Ok(()) };
    for (workspace, _) in store.links()?.into_iter().filter(|(_, link)| link.server == remote.server) {
        let _ = sync::round(home, &store, workspace, remote, false);
    }
    daemon::ensure(home, &store);
    Ok(())
}

pub fn logout(context: &mut Context, args: &ServerArgs) -> Result<()> {
    context.ensure_person()?;
    let server = args.url(context)?;
    if let Err(error) = login::logout(&context.home, &server)? {
        context
            .out
            .warn(&format!("the tokens are gone from this machine, but the server was not told: {error:#}"));
    }
    sync_all(&context.home, &Remote::new(&context.home, &server))?;
    context.report(
        json!({ "server": server }),
        format!("Signed out of {server}. The team's items stay here, and no longer sync."),
    )
}

pub fn whoami(context: &mut Context, args: &ServerArgs) -> Result<()> {
    let remote = args.remote(context)?;
    let (account, orgs) = (remote.call(&[], &WhoAmI {})?, remote.list::<Org>(&[])?);
    let mut lines = vec![view::field("server", &remote.server), view::field("account", &account.email)];
    lines.extend(orgs.iter().map(|org| view::field(org.role.as_str(), &org.name)));
    context.report(
        json!({ "server": remote.server, "id": account.id, "email": account.email, "orgs": orgs }),
        lines.join("\n"),
    )
}

pub fn run(context: &mut Context, args: &ServerArgs, command: Command) -> Result<()> {
    context.ensure_person()?;
    let remote = args.remote(context)?;
    match command {
        Command::Password(secrets) => {
            let current = secrets.read("Your current password")?;
            remote.call_as_confirmed(
                &[],
                &ChangePassword { password: secrets.read_new("The new password")? },
                current,
                || secrets.code(),
            )?;
            context.report(
                json!({ "changed": true }),
                "Changed the password. Your other sign-ins and your CI tokens have ended.",
            )
        }
        Command::Delete(secrets) => {
            let password = secrets
                .read(&format!("Your password, to delete your account on {} for good", remote.server))?;
            remote.call_as_confirmed(&[], &DeleteAccount {}, password, || secrets.code())?;
            login::logout(&context.home, &remote.server)??;
            context.report(
                json!({ "deleted": true }),
                "Deleted the account. `pathrule workspace leave` unties each workspace here.",
            )
        }
    }
}
