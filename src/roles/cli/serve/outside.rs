//! The options for an identity provider, for mail and for a model.

use anyhow::{Context, Result};

use crate::core::assist::wire::{Api, Model};
use crate::features::assist::provider::ensure_usable;
use crate::features::server::cluster::Cluster;
use crate::features::server::mail::Mailer;
use crate::features::server::oidc::Provider;
use crate::roles::cli::assist::{MAX_TOKENS, TIMEOUT_SECONDS};
use crate::roles::cli::{Usage, keyword};
use crate::store::postgres::{Address, Database, OUTSIDE_ROLE, schema};

#[derive(clap::Args)]
pub struct Options {
    /// Offer signing in through this OpenID Connect provider; a client secret goes in PATHRULE_OIDC_CLIENT_SECRET
    #[arg(long, value_name = "URL", requires = "oidc_client_id")]
    oidc_issuer: Option<String>,
    /// This server's id at the provider
    #[arg(long, value_name = "ID", requires = "oidc_issuer")]
    oidc_client_id: Option<String>,
    /// What the sign-in button calls the provider [default: its host]
    #[arg(long, value_name = "NAME", requires = "oidc_issuer")]
    oidc_name: Option<String>,
    /// Send invitations and password resets through this server, such as smtps://USER:PASSWORD@HOST; also PATHRULE_SMTP_URL
    #[arg(long, value_name = "URL")]
    smtp_url: Option<String>,
    /// The sender of that mail
    #[arg(long, value_name = "ADDRESS")]
    mail_from: Option<String>,
    /// With --database-url, the same Postgres as pathrule_outside, which those two need; also PATHRULE_OUTSIDE_DATABASE_URL
    #[arg(long, value_name = "URL")]
    outside_database_url: Option<String>,
    /// Let members' `pathrule assist` ask a model of this provider; its key goes in PATHRULE_MODEL_KEY
    #[arg(long, value_name = "NAME", requires = "model", value_parser = keyword::<Api>(Api::WORDS))]
    model_provider: Option<Api>,
    /// That model's name
    #[arg(long, value_name = "NAME", requires = "model_provider")]
    model: Option<String>,
    /// The API's base address [default: the provider's own]
    #[arg(long, value_name = "URL", requires = "model_provider")]
    model_url: Option<String>,
}

/// A secret on a command line is open to other users of the machine, so each can come from a variable.
fn secret(given: Option<&String>, variable: &str) -> Option<String> {
    given.cloned().or_else(|| std::env::var(variable).ok()).filter(|secret| !secret.is_empty())
}

impl Options {
    pub fn provider(&self) -> Result<Option<Provider>> {
        let provider = |(issuer, id): (&String, _)| {
            Provider::new(issuer, id, secret(None, "PATHRULE_OIDC_CLIENT_SECRET"), self.oidc_name.clone())
        };
        self.oidc_issuer.as_ref().zip(self.oidc_client_id.clone()).map(provider).transpose()
    }

    pub fn model(&self) -> Result<Option<Model>> {
        let Some((api, name)) = self.model_provider.zip(self.model.clone()) else { return Ok(None) };
        let model = Model {
            api,
            url: api.endpoint(self.model_url.as_deref()),
            name,
            max_tokens: MAX_TOKENS,
            timeout_seconds: TIMEOUT_SECONDS,
        };
        ensure_usable(&model).map(|()| Some(model))
    }

    pub fn mailer(&self) -> Result<Option<Mailer>> {
        match (secret(self.smtp_url.as_ref(), "PATHRULE_SMTP_URL"), &self.mail_from) {
            (None, None) => Ok(None),
            (Some(url), Some(from)) => Mailer::new(&url, from).map(Some),
            _ => Err(Usage("mail needs both --smtp-url and --mail-from").into()),
        }
    }

    pub fn database(&self, cluster: Option<&Cluster>) -> Result<Database> {
        let missing = Usage(
            "OpenID Connect and mail need a login of their own; migrate with PATHRULE_OUTSIDE_PASSWORD set, and add --outside-database-url",
        );
        let address = match cluster {
            Some(cluster) => cluster.outside()?,
            None => Address::parse(
                &secret(self.outside_database_url.as_ref(), "PATHRULE_OUTSIDE_DATABASE_URL")
                    .ok_or(missing)?,
            )?,
        };
        let checked =
            address.connect().and_then(|mut client| schema::ensure_fit_to_serve(&mut client, OUTSIDE_ROLE));
        checked.context("cannot use --outside-database-url")?;
        Database::new(address)
    }
}
