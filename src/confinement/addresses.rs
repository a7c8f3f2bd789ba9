//! Decides which addresses an `http` grant reaches, for Wasm hooks and for the proxy of jailed hooks.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    time::Duration,
};

use anyhow::anyhow;
use url::Url;

use crate::{platform::user_proxy::UserProxy, types::host_pattern::HostPattern};

/// Where only a proxy reaches the outside, a lookup may get no answer at all, and a hook has only seconds.
const LOOKUP_TIMEOUT_WITH_PROXY: Duration = Duration::from_secs(1);

const NAME_LIMIT: usize = 253;

pub enum Route {
    /// Connect only to these addresses, since a second lookup could give others.
    Direct(Vec<SocketAddr>),
    /// The proxy gets the host's name, and looks it up itself.
    Proxy(UserProxy),
}

pub enum Unreachable {
    /// The name cannot be looked up, or the user's proxy is set wrongly.
    Failed(anyhow::Error),
    /// The name leads to this private address, which the grant does not list.
    Private(SocketAddr),
}

/// Returns the host and port of a URL, as in `example.com:443`.
pub fn place_of(url: &Url) -> String {
    format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(443))
}

/// Decides how a listed host is reached.
pub async fn route(url: &Url, hosts: &[HostPattern]) -> Result<Route, Unreachable> {
    let place = place_of(url);
    let lookup = async { tokio::net::lookup_host(place.as_str()).await.map(Vec::from_iter) };
    let proxy = UserProxy::for_url(url).map_err(Unreachable::Failed)?;
    if let Some(proxy) = proxy {
        return check_for_proxy(url, lookup, hosts).await.map(|()| Route::Proxy(proxy));
    }
    let failed = |error| Unreachable::Failed(anyhow!("cannot look up {place}: {error}"));
    let addresses = lookup.await.map_err(failed)?;
    check(url, &addresses, hosts).map(|()| Route::Direct(addresses))
}

/// Checks what this machine knows about a name. A name that it does not know is left to the proxy.
async fn check_for_proxy(
    url: &Url,
    lookup: impl Future<Output = io::Result<Vec<SocketAddr>>>,
    hosts: &[HostPattern],
) -> Result<(), Unreachable> {
    if !url.domain().is_none_or(is_plain_name) {
        return Err(Unreachable::Failed(anyhow!("{} is not a host name", place_of(url))));
    }
    match tokio::time::timeout(LOOKUP_TIMEOUT_WITH_PROXY, lookup).await {
        Ok(Ok(addresses)) => check(url, &addresses, hosts),
        Ok(Err(_)) | Err(_) => Ok(()),
    }
}

/// A proxy might cut a name that is too long or has punctuation, and so reach a host that no wildcard covers.
fn is_plain_name(name: &str) -> bool {
    name.len() <= NAME_LIMIT
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
}

fn check(url: &Url, addresses: &[SocketAddr], hosts: &[HostPattern]) -> Result<(), Unreachable> {
    match addresses.iter().find(|address| !may_connect(url, address.ip(), hosts)) {
        Some(address) => Err(Unreachable::Private(*address)),
        None => Ok(()),
    }
}

/// Checks whether the grant allows a connection to `address`. A loopback or private address must itself be
/// listed. A listed name that resolves to it is not enough, except `localhost` for loopback.
fn may_connect(url: &Url, address: IpAddr, hosts: &[HostPattern]) -> bool {
    let mut by_address = url.clone();
    is_public(address)
        || address.is_loopback() && url.host_str() == Some("localhost")
        || by_address.set_ip_host(address).is_ok() && hosts.iter().any(|host| host.matches(&by_address))
}

pub fn is_public(address: IpAddr) -> bool {
    let inner =
        |high: u16, low: u16| is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into());
    match address.to_canonical() {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..=127, ..]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 0, 0, _]
                | [192, 168, ..]
                | [198, 18 | 19, ..]
        ),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 embed an IPv4 address, so check that one. Teredo obfuscates it and is refused.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => inner(high, low),
            [0x2001, 0, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(listed: &[&str], url: &str, address: &str) -> bool {
        let hosts = Vec::from_iter(listed.iter().map(|host| host.parse().unwrap()));
        may_connect(&url.parse().unwrap(), address.parse().unwrap(), &hosts)
    }

    #[test]
    fn a_listed_name_does_not_open_a_private_address() {
        let private = [
            "127.0.0.1",
            "0.0.0.0",
            "10.1.2.3",
            "172.31.0.1",
            "192.168.1.1",
            "169.254.169.254",
            "100.64.0.1",
            "::1",
            "::",
            "fe80::1",
            "fd00::1",
            "::ffff:10.0.0.1",
            "64:ff9b::7f00:1",
            "2002:a00:1::",
        ];
        for address in private {
            assert!(!allows(&["example.com"], "https://example.com/", address), "{address}");
        }
        for address in ["93.184.216.34", "172.32.0.1", "2606:4700::1111", "64:ff9b::808:808"] {
            assert!(allows(&["example.com"], "https://example.com/", address), "{address}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_proxy_gets_a_plain_name_unless_it_is_known_to_be_private() {
        let passes = async |name: &str, found: &str| {
            let lookup = async {
                match found {
                    "silence" => std::future::pending().await,
                    "nothing" => Err(io::ErrorKind::NotFound.into()),
                    address => Ok(vec![SocketAddr::new(address.parse().unwrap(), 443)]),
                }
            };
            check_for_proxy(&format!("https://{name}/").parse().unwrap(), lookup, &[]).await.is_ok()
        };
        for found in ["93.184.216.34", "nothing", "silence"] {
            assert!(passes("a_b.example.com", found).await, "{found}");
        }
        for found in ["10.0.0.5", "127.0.0.1"] {
            assert!(!passes("example.com", found).await, "{found}");
        }
        for name in ["other.test;.example.com", &"a.".repeat(127)] {
            assert!(!passes(name, "nothing").await, "{name}");
        }
    }

    #[test]
    fn a_private_address_opens_where_it_is_listed_with_its_port() {
        assert!(allows(&["git.corp", "10.0.0.5"], "https://git.corp/", "10.0.0.5"));
        assert!(!allows(&["git.corp", "10.0.0.5:8080"], "https://git.corp/", "10.0.0.5"));
        assert!(allows(&["localhost:8080"], "http://localhost:8080/", "::1"));
        assert!(!allows(&["localhost:8080"], "http://localhost:8080/", "10.0.0.5"));
    }
}
