//! Implements the `http` grant of a jailed hook: an HTTP proxy on 127.0.0.1 that reaches only the listed hosts.
//!
//! Other users of the machine can reach the port too, so each request needs the token in the proxy's URL.
//! If the user has a proxy of their own, requests go on through it, and the hook never gets its login.

use std::{
    io,
    net::Ipv4Addr,
    sync::{Arc, Mutex},
    time::Duration,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    task::JoinSet,
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;
use url::{Position, Url};

use super::{
    addresses::{self, Route, Unreachable},
    forward,
};
use crate::{
    platform::tunnel::{self, Stream},
    types::{
        digest::Digest,
        host_pattern::HostPattern,
        mutex::locked,
        text::{self, among},
    },
};

const HEAD_LIMIT: u64 = 64 * 1024;
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
const CONNECTIONS_LIMIT: usize = 64;
const REFUSED_LIMIT: usize = 32;

/// The most requests that are forwarded to the user's proxy at once. Their bodies are held in memory.
const FORWARDS_LIMIT: usize = 4;

/// A running proxy. Dropping it closes the port and every connection.
pub struct Proxy {
    /// The value of `HTTP_PROXY`.
    pub url: String,
    pub port: u16,
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<()>,
}

struct Shared {
    hosts: Vec<HostPattern>,
    port: u16,
    /// The digest of the credentials, so that the time of a comparison reveals nothing.
    credentials: Digest,
    refused: Mutex<Vec<HostPattern>>,
    /// The port of the model gateway, which checks its own tokens.
    gateway: Mutex<Option<u16>>,
    forwards: Semaphore,
}

impl Proxy {
    pub async fn start(hosts: Vec<HostPattern>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let port = listener.local_addr()?.port();
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|error| io::Error::other(error.to_string()))?;
        let user = format!("hookcage:{}", hex::encode(secret));
        let (credentials, refused, gateway) =
            (Digest::of(STANDARD.encode(&user)), Mutex::default(), Mutex::default());
        let forwards = Semaphore::new(FORWARDS_LIMIT);
        let shared = Arc::new(Shared { hosts, port, credentials, refused, gateway, forwards });
        let server = AbortOnDropHandle::new(tokio::spawn(accept(listener, shared.clone())));
        Ok(Self { url: format!("http://{user}@127.0.0.1:{port}"), port, shared, _server: server })
    }

    /// Returns the hosts that were asked for and not granted.
    pub fn refused(&self) -> Vec<HostPattern> {
        locked(&self.shared.refused).clone()
    }

    /// Passes the requests for the proxy's own port on to the model gateway, since a jail reaches only one port.
    pub fn relay_to(&self, gateway: u16) {
        *locked(&self.shared.gateway) = Some(gateway);
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= CONNECTIONS_LIMIT {
            connections.join_next().await;
        }
        match listener.accept().await {
            Ok((stream, _)) => drop(connections.spawn(serve(BufReader::new(stream), shared.clone()))),
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn serve(mut client: BufReader<TcpStream>, shared: Arc<Shared>) -> io::Result<()> {
    let head = timeout(HEAD_TIMEOUT, read_head(&mut client)).await??;
    let Some(request) = Request::parse(&head, shared.port) else {
        return refuse(&mut client, "400 Bad Request").await;
    };
    let route = match shared.route(&request).await {
        Ok(route) => route,
        // A hook without the grant must see no network, rather than a server that says no.
        Err(_) if shared.hosts.is_empty() && request.credentials.is_some() => return Ok(()),
        Err(status) => return refuse(&mut client, &status).await,
    };
    let connected = match &route {
        Route::Direct(addresses) => match TcpStream::connect(&addresses[..]).await {
            Ok(stream) => Ok(Box::new(stream) as Box<dyn Stream>),
            Err(error) => Err(error.into()),
        },
        Route::Proxy(proxy) if proxy.reads(&request.url) => {
            let _permit = shared.forwards.acquire().await;
            let (rest, writer) = tokio::io::split(client);
            let whole = tokio::io::join(io::Cursor::new(head.clone()).chain(rest), writer);
            forward::one_request(whole, &request.url, &route).await;
            return Ok(());
        }
        Route::Proxy(proxy) => tunnel::open(proxy, &request.url).await,
    };
    let mut server = match connected {
        Ok(server) => server,
        Err(error) => return refuse(&mut client, &bad_gateway(&error)).await,
    };
    if request.method == "CONNECT" {
        client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
    } else {
        server.write_all(request.for_server().as_bytes()).await?;
    }
    // Whatever else the client sends goes to the same address, which has been checked.
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

/// Puts the reason into the status line, which is all that a client shows of a refused `CONNECT`.
fn bad_gateway(error: &anyhow::Error) -> String {
    format!("502 {}", text::one_line(&format!("{error:#}")))
}

impl Shared {
    /// Returns the way on which a request may go, or the status that refuses it.
    async fn route(&self, request: &Request<'_>) -> Result<Route, String> {
        let url = &request.url;
        if addresses::place_of(url) == format!("127.0.0.1:{}", self.port) {
            let gateway = locked(&self.gateway).ok_or("404 Not Found")?;
            return Ok(Route::Direct(vec![(Ipv4Addr::LOCALHOST, gateway).into()]));
        }
        if request.credentials.map(Digest::of) != Some(self.credentials) {
            return Err(
                "407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm=\"hookcage\"".into()
            );
        }
        let wanted = if self.hosts.iter().any(|host| host.matches(url)) {
            match addresses::route(url, &self.hosts).await {
                Ok(route) => return Ok(route),
                Err(Unreachable::Failed(error)) => return Err(bad_gateway(&error)),
                Err(Unreachable::Private(address)) => address.to_string(),
            }
        } else if matches!(url.port_or_known_default(), Some(80 | 443)) {
            url.host_str().unwrap_or_default().to_owned()
        } else {
            addresses::place_of(url)
        };
        let mut refused = locked(&self.refused);
        // A hook must not get a wildcard proposed by asking for one.
        if let Some(host) =
            wanted.parse().ok().filter(|host| !refused.contains(host) && !wanted.contains('*'))
            && refused.len() < REFUSED_LIMIT
        {
            refused.push(host);
        }
        Err("403 Forbidden".into())
    }
}

async fn read_head(client: &mut BufReader<TcpStream>) -> io::Result<String> {
    let (mut head, mut limited) = (String::new(), client.take(HEAD_LIMIT));
    while !head.ends_with("\r\n\r\n") {
        if limited.read_line(&mut head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

async fn refuse(client: &mut BufReader<TcpStream>, status: &str) -> io::Result<()> {
    let response = format!("HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
    client.write_all(response.as_bytes()).await?;
    client.shutdown().await?;
    // Closing with an unread body would reset the connection before the client has the status.
    let (mut body, mut sink) = (client.take(HEAD_LIMIT * 16), tokio::io::sink());
    timeout(HEAD_TIMEOUT, tokio::io::copy(&mut body, &mut sink)).await?.map(drop)
}

struct Request<'a> {
    method: &'a str,
    url: Url,
    credentials: Option<&'a str>,
    /// The header lines that go on to the server.
    headers: Vec<&'a str>,
}

impl<'a> Request<'a> {
    fn parse(head: &'a str, own_port: u16) -> Option<Self> {
        let mut lines = head.lines().take_while(|line| !line.is_empty());
        let mut words = lines.next()?.split(' ');
        let (method, target) = (words.next()?, words.next()?);
        let url = match method {
            "CONNECT" => Url::parse(&format!("https://{target}/")).ok()?,
            _ if target.starts_with('/') => {
                Url::parse(&format!("http://127.0.0.1:{own_port}{target}")).ok()?
            }
            _ => Url::parse(target).ok().filter(|url| url.scheme() == "http")?,
        };
        let (mut credentials, mut headers) = (None, Vec::new());
        for line in lines {
            let (name, value) = line.split_once(':')?;
            match name.to_ascii_lowercase().as_str() {
                "proxy-authorization" => credentials = value.trim().rsplit(' ').next(),
                name if among(name, "host connection proxy-connection keep-alive") => {}
                _ => headers.push(line),
            }
        }
        Some(Self { method, url, credentials, headers })
    }

    /// Returns the head that the server gets. It closes the connection, since the next request may be for another host.
    fn for_server(&self) -> String {
        let path = &self.url[Position::BeforePath..Position::AfterQuery];
        let host = &self.url[Position::BeforeHost..Position::AfterPort];
        let headers = String::from_iter(self.headers.iter().flat_map(|line| [*line, "\r\n"]));
        format!("{} {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n{headers}\r\n", self.method)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_gets_the_checked_host_and_not_the_token() {
        let head = "GET http://example.com/a?b HTTP/1.1\r\nHost: other\r\nProxy-Authorization: Basic eA==\r\nA: 1\r\n\r\n";
        let request = Request::parse(head, 1).unwrap();
        assert_eq!(request.credentials, Some("eA=="));
        let expected = "GET /a?b HTTP/1.1\r\nHost: example.com\r\nConnection: close\r\nA: 1\r\n\r\n";
        assert_eq!(request.for_server(), expected);
    }
}
