//! The one HTTP client. It trusts the system's certificates, and honours the proxy variables.

use std::time::Duration;

use ureq::config::ConfigBuilder;
use ureq::tls::{Certificate, TlsConfig};
use ureq::typestate::AgentScope;

use crate::platform;

const CONNECT: Duration = Duration::from_secs(10);
const SILENCE: Duration = Duration::from_secs(60);

/// Whether the client reads this variable.
pub fn is_setting(name: &str) -> bool {
    name.starts_with("SSL_CERT_") || name.to_lowercase().ends_with("_proxy")
}

pub fn client() -> ureq::Agent {
    settings().build().new_agent()
}

/// A status such as 404 is a response, not an error.
pub fn settings() -> ConfigBuilder<AgentScope> {
    platform::use_built_in_name_lookup();
    let roots = rustls_native_certs::load_native_certs().certs;
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(platform::tls_provider())
        .root_certs(roots.iter().map(|root| Certificate::from_der(root).to_owned()).into())
        .build();
    ureq::Agent::config_builder()
        .tls_config(tls)
        .http_status_as_error(false)
        .user_agent(concat!("pathrule/", env!("CARGO_PKG_VERSION")))
        .timeout_resolve(Some(CONNECT))
        .timeout_connect(Some(CONNECT))
        .timeout_per_read(Some(SILENCE))
}
