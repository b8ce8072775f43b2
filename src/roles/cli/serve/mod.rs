//! `pathrule serve`, and the operator's commands.

mod outside;
mod plans;
mod start;

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use clap::Subcommand;
use serde_json::json;

use super::Context;
use super::ask::Secrets;
use crate::features::server::cluster::Cluster;
use crate::features::server::{backup, operator};
use crate::features::team::server_url;
use crate::roles::server::openapi;
use crate::store::postgres::{Address, SERVING_ROLE, dump, schema};

/// The file in the data folder that has the address at which the server last ran.
const LAST_URL: &str = "url";
const LISTEN: &str = "127.0.0.1:7878";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// The address to listen on. Any but this machine's own needs --tls-cert or --behind-proxy
    #[arg(long, value_name = "ADDR", default_value = LISTEN)]
    listen: String,
    /// Where the private Postgres keeps its data [default: `server` in Pathrule's home]
    #[arg(long, value_name = "DIR", global = true)]
    data_dir: Option<PathBuf>,
    /// Use this Postgres instead: as pathrule_app to serve, and as its owner for the subcommands
    #[arg(long, value_name = "URL", global = true, env = "PATHRULE_DATABASE_URL", hide_env = true)]
    database_url: Option<String>,
    /// The address at which users reach the server, for its links
    #[arg(long, value_name = "URL", global = true)]
    public_url: Option<String>,
    /// Serve TLS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// A proxy in front ends TLS, and adds the client's address to X-Forwarded-For
    #[arg(long, requires = "public_url")]
    behind_proxy: bool,
    #[command(flatten)]
    outside: outside::Options,
}

#[derive(Subcommand)]
enum Command {
    /// Create or upgrade the roles and the schema
    ///
    /// The password of pathrule_app is set to PATHRULE_APP_PASSWORD. Without that, a new role gets a
    /// random one, which is printed once. PATHRULE_OUTSIDE_PASSWORD lets pathrule_outside log in, which
    /// OpenID Connect and mail need.
    Migrate,
    /// Print a one-time link by which someone founds an organisation
    Invite,
    /// Print a link by which someone sets a new password; it works once, for a day
    ResetPassword {
        /// The account's address
        email: String,
        /// Also turn off its two-step sign-in, for someone who has lost the app and the recovery codes
        #[arg(long)]
        remove_two_step: bool,
    },
    /// Define plans, which limit seats, workspaces and items, and assign them
    #[command(alias = "plans")]
    Plan {
        #[command(subcommand)]
        command: Option<plans::Command>,
    },
    /// Write an encrypted backup, while the server goes on
    Backup {
        /// The file to write
        file: PathBuf,
        /// Encrypt to this age public key instead of a passphrase; repeat for more
        #[arg(long, short, value_name = "KEY")]
        recipient: Vec<String>,
        #[command(flatten)]
        secrets: Secrets,
    },
    /// Load a backup
    Restore {
        /// The file to read
        file: PathBuf,
        /// The age key file, if the backup has no passphrase
        #[arg(long, short, value_name = "FILE")]
        identity: Option<PathBuf>,
        /// Replace all that the database has
        #[arg(long)]
        replace: bool,
        #[command(flatten)]
        secrets: Secrets,
    },
    /// Print the OpenAPI description of the API
    Openapi,
}

pub fn run(context: &mut Context, mut args: Args) -> Result<()> {
    args.public_url = args.public_url.as_deref().map(server_url).transpose()?;
    let Some(command) = args.command.take() else { return start::run(context, args) };
    let connect = |context: &Context, creates: bool| {
        let (cluster, address) = database(context, &args, creates, Cluster::operator)?;
        anyhow::Ok((cluster, address.connect()?))
    };
    match command {
        Command::Openapi => context.out.value(&openapi::document()),
        Command::Migrate => connect(context, true)
            .and_then(|(cluster, mut client)| migrate(context, &args, &mut client, cluster.is_none())),
        Command::Invite => {
            let (_cluster, mut client) = connect(context, false)?;
            let link = operator::founding_link(&mut client, &link_start(context, &args))?;
            context.report(json!({ "link": link }), &link)
        }
        Command::ResetPassword { email, remove_two_step } => {
            let (_cluster, mut client) = connect(context, false)?;
            let link =
                operator::reset_link(&mut client, &link_start(context, &args), &email, remove_two_step)?;
            context.report(json!({ "link": link }), &link)
        }
        Command::Plan { command } => {
            let (_cluster, mut client) = connect(context, false)?;
            plans::run(context, &mut client, command.unwrap_or_default())
        }
        Command::Backup { file, recipient, secrets } => {
            let encryptor = match recipient.is_empty() {
                true => backup::to_passphrase(secrets.read_new("A passphrase for the backup")?)?,
                false => backup::to_recipients(&recipient)?,
            };
            let (_cluster, mut client) = connect(context, false)?;
            backup::write(&mut client, &file, encryptor)?;
            context.report(json!({ "file": file }), format!("Wrote {}", file.display()))
        }
        Command::Restore { file, identity, replace, secrets } => {
            let rows = backup::open(&file, identity.as_deref(), || secrets.read("The backup's passphrase"))?;
            let (cluster, mut client) = connect(context, true)?;
            let load = |client: &mut _| dump::load(client, rows, replace).context("nothing was restored");
            let made = operator::with_passwords(&mut client, cluster.is_none(), load)?;
            let password = made
                .as_ref()
                .map_or(String::new(), |made| format!("\nThe password of {SERVING_ROLE} is {made}"));
            let text =
                format!("Restored {}. Clients send again the items that it lacks.{password}", file.display());
            context.report(json!({ "file": file, "password": made }), text)?;
            context.out.warn("access is as it was at the backup; repeat each later override, removal, revocation and change of password");
            Ok(())
        }
    }
}

/// The private cluster, if that is the database, runs for as long as it is kept.
fn database(
    context: &Context,
    args: &Args,
    creates: bool,
    role: fn(&Cluster) -> Result<Address>,
) -> Result<(Option<Cluster>, Address)> {
    if let Some(url) = args.database_url.as_ref().filter(|url| !url.is_empty()) {
        return Ok((None, Address::parse(url)?));
    }
    let folder = data_folder(context, args);
    ensure!(
        creates || Cluster::exists(&folder),
        "{} has no server's data; give --data-dir or --database-url",
        folder.display()
    );
    let cluster = Cluster::open(&folder)?;
    role(&cluster).map(|address| (Some(cluster), address))
}

fn data_folder(context: &Context, args: &Args) -> PathBuf {
    args.data_dir.clone().unwrap_or_else(|| context.home.path().join("server"))
}

fn link_start(context: &mut Context, args: &Args) -> String {
    let last = || {
        std::fs::read_to_string(data_folder(context, args).join(LAST_URL))
            .ok()
            .filter(|_| args.database_url.is_none())
    };
    args.public_url.clone().or_else(last).unwrap_or_else(|| {
        context.out.note("if users reach the server at another address, put that at the start of the link");
        format!("http://{}", args.listen)
    })
}

fn migrate(
    context: &mut Context,
    args: &Args,
    client: &mut postgres::Client,
    sets_password: bool,
) -> Result<()> {
    let made = operator::with_passwords(client, sets_password, schema::migrate)?;
    let link = operator::first_link(client, || link_start(context, args))?;
    let mut lines =
        vec![format!("The schema is at version {}. Serve as the role {SERVING_ROLE}.", schema::VERSION)];
    lines.extend(made.iter().map(|password| format!("Its password is {password}")));
    lines.extend(link.iter().map(|link| {
        format!("Any earlier link is void. Once the server runs, set up the first owner at {link}")
    }));
    context.report(
        json!({ "schema": schema::VERSION, "role": SERVING_ROLE, "password": made, "link": link }),
        lines.join("\n"),
    )
}
