//! Checks the options and the database, and starts the server.

use std::net::TcpListener;

use anyhow::{Context as _, Result, ensure};
use serde_json::json;

use super::{Args, LAST_URL, data_folder, database};
use crate::features::server::cluster::Cluster;
use crate::features::server::{Server, operator};
use crate::roles::cli::{Context, Usage};
use crate::roles::server::{self, Options};
use crate::store::postgres::{Database, SERVING_ROLE, schema};

pub fn run(context: &mut Context, args: Args) -> Result<()> {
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

    let (provider, mailer, model) = (args.outside.provider()?, args.outside.mailer()?, args.outside.model()?);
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
    let has_accounts = schema::ensure_fit_to_serve(&mut address.connect()?, SERVING_ROLE)?;
    let link = cluster
        .as_ref()
        .map(|cluster| operator::first_link(&mut cluster.operator()?.connect()?, || url.clone()))
        .transpose()?
        .flatten();
    let outside = (provider.is_some() || mailer.is_some())
        .then(|| args.outside.database(cluster.as_ref()))
        .transpose()?;
    let (database, wakes, replicas) = (Database::new(address)?, Default::default(), Default::default());
    let server = Server { database, url: url.clone(), wakes, replicas, outside, provider, mailer, model };
    server::serve(server, Options { listener, tls, is_behind_proxy: args.behind_proxy }, || {
        let mut lines = vec![format!("Listening on {own}")];
        lines.extend(link.iter().map(|link| format!("Set up the first owner at {link}")));
        context.report(json!({ "listening": own, "url": url, "link": link }), lines.join("\n"))?;
        if !has_accounts && link.is_none() {
            context.out.note("there is no account yet; use the link that `pathrule serve migrate` printed, or run `pathrule serve invite`");
        }
        Ok(context.out.flush()?)
    })
}
