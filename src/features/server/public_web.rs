//! Fetches an address that a stranger chose. It must not lead into the network that the server is in.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Result, ensure};
use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};

use crate::features::network;

const PATIENCE: Duration = Duration::from_secs(5);
const MAX_BYTES: u64 = 32 << 10;
/// IANA's blocks that are not globally reachable, multicast, and the address of Azure's host agent.
const CLOSED_V4: [([u8; 4], u32); 15] = [
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    ([168, 63, 129, 16], 32),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 0, 2, 0], 24),
    ([192, 88, 99, 0], 24),
    ([192, 168, 0, 0], 16),
    ([198, 18, 0, 0], 15),
    ([198, 51, 100, 0], 24),
    ([203, 0, 113, 0], 24),
    ([224, 0, 0, 0], 3),
];
/// Within global unicast: protocol assignments such as Teredo, documentation, and 6to4.
const CLOSED_V6: [([u16; 2], u32); 4] =
    [([0x2001, 0], 23), ([0x2001, 0xdb8], 32), ([0x2002, 0], 16), ([0x3fff, 0], 20)];

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(ip) => !CLOSED_V4
            .iter()
            .any(|(block, bits)| (ip.to_bits() ^ Ipv4Addr::from(*block).to_bits()).leading_zeros() >= *bits),
        IpAddr::V6(ip) => {
            let lies_in = |([a, b], bits): ([u16; 2], u32)| {
                (ip.to_bits() ^ Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0).to_bits()).leading_zeros() >= bits
            };
            // This also leaves out every form that wraps an IPv4 address.
            lies_in(([0x2000, 0], 3)) && !CLOSED_V6.into_iter().any(lies_in)
        }
    }
}

/// The connection goes to the very addresses that were checked, so a name cannot change in between.
#[derive(Debug)]
struct PublicOnly<R>(R);

impl<R: Resolver> Resolver for PublicOnly<R> {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let found = self.0.resolve(uri, config, timeout)?;
        if found.iter().all(|address| is_public(address.ip())) {
            Ok(found)
        } else {
            Err(ureq::Error::HostNotFound)
        }
    }
}

/// A proxy would look the name up itself, and a redirect is another address, so it uses neither.
fn settings() -> Config {
    network::settings().https_only(true).proxy(None).max_redirects(0).timeout_global(Some(PATIENCE)).build()
}

pub fn fetch(url: &str) -> Result<Vec<u8>> {
    static CLIENT: LazyLock<ureq::Agent> = LazyLock::new(|| {
        ureq::Agent::with_parts(
            settings(),
            DefaultConnector::default(),
            PublicOnly(DefaultResolver::default()),
        )
    });
    let mut response = CLIENT.get(url).header("accept", "application/json").call()?;
    ensure!(response.status() == 200, "it answered {}", response.status());
    Ok(response.body_mut().with_config().limit(MAX_BYTES).read_to_vec()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug)]
    struct Fixed(Vec<IpAddr>);

    impl Resolver for Fixed {
        fn resolve(&self, _: &Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
            let mut found = self.empty();
            self.0.iter().for_each(|ip| found.push((*ip, 443).into()));
            Ok(found)
        }
    }

    /// Nothing is looked up or connected to.
    fn passes(addresses: &str) -> bool {
        let resolver = PublicOnly(Fixed(addresses.split(' ').map(|ip| ip.parse().unwrap()).collect()));
        resolver
            .resolve(
                &Uri::from_static("https://client.example/id"),
                &Config::default(),
                NextTimeout::default(),
            )
            .is_ok()
    }

    #[test]
    fn only_public_addresses_pass() {
        let open = "1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 198.20.0.0 223.255.255.255 \
                    2606:4700::1111 2001:200::1 2a00::1";
        let closed = "0.0.0.0 10.0.0.1 100.64.0.0 100.127.255.255 127.0.0.1 127.255.0.1 169.254.169.254 168.63.129.16 172.16.0.0 \
                      172.31.255.255 192.0.0.192 192.0.2.1 192.168.1.1 198.19.255.255 224.0.0.1 240.0.0.1 255.255.255.255 \
                      :: ::1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1:: 2001::1 2001:db8::1 fc00::1 \
                      fd00:ec2::254 fe80::1 fec0::1 ff02::1";
        assert!(passes(open));
        for address in closed.split(' ') {
            assert!(!passes(address) && !passes(&format!("1.1.1.1 {address}")), "{address}");
        }
    }

    #[test]
    fn no_proxy_redirect_or_plain_http_gets_around_the_check() {
        let settings = settings();
        assert!(settings.proxy().is_none() && settings.max_redirects() == 0 && settings.https_only());
    }
}
