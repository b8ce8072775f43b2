//! Where a database is, and how the way to it is secured.

use std::net::IpAddr;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use percent_encoding::percent_decode_str;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio_postgres::config::{Config, Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::platform;

const CONNECT: std::time::Duration = std::time::Duration::from_secs(5);

#[derive(Clone)]
pub struct Address {
    pub config: Config,
    pub(super) tls: MakeRustlsConnect,
}

impl Address {
    /// TLS is always verified, and another machine needs it unless `sslmode=disable` says otherwise.
    pub fn parse(url: &str) -> Result<Self> {
        let (start, query) = url.trim().split_once('?').unwrap_or((url.trim(), ""));
        ensure!(
            start.contains("://"),
            "the database address must look like postgres://USER:PASSWORD@HOST/NAME"
        );
        // The driver knows none of these three.
        let (mut options, mut root) = (Vec::new(), None);
        for option in query.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=') {
                Some(("sslmode", "verify-full" | "verify-ca")) => options.push("sslmode=require"),
                Some(("sslrootcert", "system")) => {}
                Some(("sslrootcert", file)) => root = Some(percent_decode_str(file).decode_utf8()?),
                _ => options.push(option),
            }
        }
        let mut config: Config =
            format!("{start}?{}", options.join("&")).parse().context("the database address is not valid")?;
        let is_near = |host: &Host| match host {
            Host::Tcp(name) => platform::is_loopback(name),
            Host::Unix(_) => true,
        };
        if config.get_ssl_mode() == SslMode::Prefer {
            let is_near = config.get_hosts().iter().all(is_near)
                && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
            config.ssl_mode(if is_near && root.is_none() { SslMode::Disable } else { SslMode::Require });
        }
        Self::new(config, root.as_deref().map(Path::new))
    }

    pub fn new(mut config: Config, root: Option<&Path>) -> Result<Self> {
        platform::use_built_in_name_lookup();
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(match root {
            Some(file) => (CertificateDer::pem_file_iter(file).and_then(Iterator::collect))
                .map_err(|error| anyhow!("cannot read {}: {error}", file.display()))?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        let tls = rustls::ClientConfig::builder_with_provider(platform::tls_provider())
            .with_safe_default_protocol_versions()?;
        let tls = tls.with_root_certificates(roots).with_no_client_auth();
        config.connect_timeout(CONNECT).keepalives_idle(6 * CONNECT).application_name("pathrule");
        Ok(Self { config, tls: MakeRustlsConnect::new(tls) })
    }

    /// For the operator's commands, which need no runtime.
    pub fn connect(&self) -> Result<postgres::Client> {
        postgres::Config::from(self.config.clone())
            .connect(self.tls.clone())
            .context("cannot connect to Postgres")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_machine_needs_tls() {
        for (url, mode) in [
            ("postgres://u@db.example.com/p", SslMode::Require),
            ("postgres://u@db.example.com/p?sslmode=prefer", SslMode::Require),
            ("postgres://u@localhost/p?hostaddr=192.0.2.1", SslMode::Require),
            ("postgres://u@localhost/p?sslmode=verify-full", SslMode::Require),
            ("postgres://u@db.example.com/p?sslmode=disable", SslMode::Disable),
            ("postgresql://u@127.0.0.1:5433/p", SslMode::Disable),
            ("postgres:///p?host=/run/postgresql&user=u", SslMode::Disable),
        ] {
            assert_eq!(Address::parse(url).unwrap().config.get_ssl_mode(), mode, "{url}");
        }
    }
}
