//! `pathrule serve`, and the operator's commands.

use std::net::TcpListener;
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use clap::Subcommand;
use serde_json::json;

use super::ask::Secrets;
use super::{Context, Usage};
use crate::core::team::names;
use crate::features::server::cluster::Cluster;
use crate::features::server::{backup, new_secret};
use crate::features::team::server_url;
use crate::roles::server::{self, Options, openapi};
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
}

#[derive(Subcommand)]
enum Command {
    /// Create or upgrade the roles and the schema
    ///
    /// The password of pathrule_app is set to PATHRULE_APP_PASSWORD. Without that, a new role gets a
    /// random one, which is printed once.
    Migrate,
    /// Print a one-time link by which someone founds an organisation
    Invite,
    /// Print a link by which someone sets a new password; it works once, for a day
    ResetPassword {
        /// The account's address
        email: String,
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
    let Some(command) = args.command.take() else { return serve(context, args) };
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
            let link = founding_link(&mut client, &link_start(context, &args))?;
            context.report(json!({ "link": link }), &link)
        }
        Command::ResetPassword { email } => {
            let ((_cluster, mut client), email, secret) =
                (connect(context, false)?, names::email(&email)?, new_secret("")?);
            let sql = "INSERT INTO auth.resets SELECT id, auth.hash($2) FROM team.users WHERE email = $1 ON CONFLICT (user_id) \
                       DO UPDATE SET hash = excluded.hash, expires_at = excluded.expires_at RETURNING 1";
            ensure!(
                !schema::as_owner(&mut client, sql, &[&email, &secret])?.is_empty(),
                "{email} has no account"
            );
            let link = format!("{}/reset/{secret}", link_start(context, &args));
            context.report(json!({ "link": link }), &link)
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
            let made = with_serving_password(&mut client, cluster.is_none(), load)?;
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

fn founding_link(client: &mut postgres::Client, url: &str) -> Result<String> {
    let secret = new_secret("")?;
    schema::as_owner(client, "INSERT INTO auth.foundings VALUES (auth.hash($1))", &[&secret])?;
    Ok(format!("{url}/join/{secret}"))
}

/// `None` once there is an account. Only the latest such link works.
fn first_link(client: &mut postgres::Client, url: impl FnOnce() -> String) -> Result<Option<String>> {
    if schema::as_owner(client, "SELECT FROM team.users LIMIT 1", &[])?.is_empty() {
        schema::as_owner(client, "DELETE FROM auth.foundings", &[])?;
        return founding_link(client, &url()).map(Some);
    }
    Ok(None)
}

/// Runs `change`, which may create the serving role, and gives the password if it had to make one.
fn with_serving_password(
    client: &mut postgres::Client,
    sets_password: bool,
    change: impl FnOnce(&mut postgres::Client) -> Result<()>,
) -> Result<Option<String>> {
    let is_new = !schema::has_serving_role(client)?;
    change(client)?;
    let given =
        std::env::var("PATHRULE_APP_PASSWORD").ok().filter(|password| sets_password && !password.is_empty());
    let made = (sets_password && is_new && given.is_none()).then(|| new_secret("")).transpose()?;
    given.iter().chain(&made).try_for_each(|password| schema::set_serving_password(client, password))?;
    Ok(made)
}

fn migrate(
    context: &mut Context,
    args: &Args,
    client: &mut postgres::Client,
    sets_password: bool,
) -> Result<()> {
    let made = with_serving_password(client, sets_password, schema::migrate)?;
    let link = first_link(client, || link_start(context, args))?;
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

fn serve(context: &mut Context, args: Args) -> Result<()> {
    crate::platform::use_built_in_name_lookup();
    let listener =
        TcpListener::bind(&args.listen).with_context(|| format!("cannot listen on {}", args.listen))?;
    let (local, tls) = (listener.local_addr()?, args.tls_cert.clone().zip(args.tls_key.clone()));
    ensure!(
        local.ip().is_loopback() || tls.is_some() || args.behind_proxy,
        Usage(
            "passwords would cross the network in the clear; add --tls-cert and --tls-key, or --behind-proxy"
        )
    );
    ensure!(
        !local.ip().is_unspecified() || args.public_url.is_some(),
        Usage("add --public-url, the address at which users reach the server")
    );
    let own = format!("{}://{local}", if tls.is_some() { "https" } else { "http" });
    let url = args.public_url.clone().unwrap_or_else(|| own.clone());

    let (cluster, address) = database(context, &args, true, Cluster::serving)?;
    ensure!(
        cluster.as_ref().is_none_or(Cluster::is_own),
        "another process is using {}",
        data_folder(context, &args).display()
    );
    if let Some(cluster) = &cluster {
        cluster.migrate()?;
        std::fs::write(data_folder(context, &args).join(LAST_URL), &url)?;
    }
    let has_accounts = schema::ensure_fit_to_serve(&mut address.connect()?)?;
    let link = cluster
        .as_ref()
        .map(|cluster| first_link(&mut cluster.operator()?.connect()?, || url.clone()))
        .transpose()?
        .flatten();
    let options = Options { listener, url: url.clone(), tls, is_behind_proxy: args.behind_proxy };
    server::serve(address, options, || {
        let mut lines = vec![format!("Listening on {own}")];
        lines.extend(link.iter().map(|link| format!("Set up the first owner at {link}")));
        context.report(json!({ "listening": own, "url": url, "link": link }), lines.join("\n"))?;
        if !has_accounts && link.is_none() {
            context.out.note("there is no account yet; use the link that `pathrule serve migrate` printed, or run `pathrule serve invite`");
        }
        Ok(context.out.flush()?)
    })
}
