//! A scripted proxy on loopback that refuses what Squid refuses with its default rules and a password.
//!
//! It stands for the outside too: each known name leads to a test's [`Web`], behind TLS on port 443.

use std::{
    io::{self, Read, Write},
    net::{TcpListener, TcpStream},
    path::PathBuf,
    sync::{Arc, Mutex},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use rustls::{
    ServerConfig, ServerConnection, StreamOwned,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use super::*;

pub const PASSWORD: &str = "Zq81/m@Xv0%41";
pub const ENCODED_PASSWORD: &str = "Zq81%2Fm%40Xv0%2541";

pub fn basic_login() -> String {
    STANDARD.encode(format!("me:{PASSWORD}"))
}

trait Stream: Read + Write {}

impl<T: Read + Write> Stream for T {}

pub struct Proxy {
    /// With the login.
    pub url: String,
    /// The certificate of the proxy and of the sites behind it.
    pub certificate: PathBuf,
    shared: Arc<Shared>,
}

struct Shared {
    tls: Arc<ServerConfig>,
    /// Each name, and the address that it leads to.
    sites: Vec<(String, String)>,
    asked: Mutex<Vec<String>>,
}

impl Proxy {
    /// `scheme` is `http`, `https` or `socks5`.
    pub fn start(fixture: &Fixture, scheme: &'static str, sites: &[(&str, &Web)]) -> Self {
        let (certificate, key) = (fixture.project.join("certificate.txt"), fixture.root.join("key.pem"));
        let options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
            -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:*.outside.invalid,IP:127.0.0.1";
        let mut openssl = fixture.program("openssl");
        Run::of(openssl.args(options.split(' ')).arg("-out").arg(&certificate).arg("-keyout").arg(&key), "")
            .expect(0);
        #[allow(deprecated, reason = "ring is the provider that hookcage is built with")]
        let tls = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth().with_single_cert(
            vec![CertificateDer::from_pem_file(&certificate).unwrap()],
            PrivateKeyDer::from_pem_file(key).unwrap(),
        );
        let sites = sites.iter().map(|(name, web)| (name.to_string(), web.host.clone())).collect();
        let shared = Arc::new(Shared { tls: tls.unwrap().into(), sites, asked: Mutex::default() });
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{scheme}://me:{ENCODED_PASSWORD}@{}", listener.local_addr().unwrap());
        let server = shared.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let server = server.clone();
                std::thread::spawn(move || match scheme {
                    "socks5" => server.serve_socks(&mut stream),
                    "https" => server.in_tls(&mut stream, |stream| server.serve_http(stream)),
                    _ => server.serve_http(&mut stream),
                });
            }
        });
        Self { url, certificate, shared }
    }

    /// Returns each `HOST:PORT` that the proxy was asked for, also those that it refused.
    pub fn asked(&self) -> Vec<String> {
        self.shared.asked.lock().unwrap().clone()
    }
}

impl Shared {
    fn site(&self, host: &str, port: u16) -> Option<&str> {
        self.asked.lock().unwrap().push(format!("{host}:{port}"));
        self.sites.iter().find(|(name, _)| name == host).map(|(_, address)| address.as_str())
    }

    fn in_tls(
        &self,
        stream: &mut dyn Stream,
        serve: impl FnOnce(&mut dyn Stream) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut stream = StreamOwned::new(ServerConnection::new(self.tls.clone()).unwrap(), stream);
        serve(&mut stream)?;
        stream.conn.send_close_notify();
        stream.flush()
    }

    /// Takes requests until the client closes the connection, as a real proxy does.
    fn serve_http(&self, stream: &mut dyn Stream) -> io::Result<()> {
        loop {
            let (head, body) = read_request(stream)?;
            let [method, target, _] = head.lines().next().unwrap().split(' ').collect::<Vec<_>>()[..] else {
                return error_page(stream, 400, &head);
            };
            let url = if method == "CONNECT" { format!("https://{target}") } else { target.to_owned() };
            let Ok(url) = url::Url::parse(&url) else { return error_page(stream, 400, &head) };
            let port = url.port_or_known_default().unwrap();
            let site = self.site(url.host_str().unwrap(), port);
            if header(&head, "proxy-authorization") != Some(&format!("Basic {}", basic_login())) {
                return error_page(stream, 407, &head);
            }
            let Some(site) = site else { return error_page(stream, 503, &head) };
            if method == "CONNECT" && port != 443 {
                return error_page(stream, 403, &head);
            } else if method == "CONNECT" {
                stream.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?;
                return self.serve_tunnel(stream, site, port);
            }
            let lines = head.split_inclusive('\n').filter(|line| !line.to_lowercase().starts_with("proxy-"));
            let head = String::from_iter(lines).replacen(target, &url[url::Position::BeforePath..], 1);
            ask(site, &head, &body, stream)?;
        }
    }

    fn serve_socks(&self, stream: &mut dyn Stream) -> io::Result<()> {
        const LOGIN_METHOD: u8 = 2;
        const CONNECT_BY_NAME: [u8; 4] = [5, 1, 0, 3];
        if take(stream, 1)? != [5] || !take_counted(stream)?.contains(&LOGIN_METHOD) {
            return stream.write_all(&[5, 0xff]);
        }
        stream.write_all(&[5, LOGIN_METHOD])?;
        take(stream, 1)?;
        if [take_counted(stream)?, take_counted(stream)?] != [b"me", PASSWORD.as_bytes()] {
            return stream.write_all(&[1, 1]);
        }
        stream.write_all(&[1, 0])?;
        assert_eq!(take(stream, 4)?, CONNECT_BY_NAME);
        let host = String::from_utf8(take_counted(stream)?).unwrap();
        let port = u16::from_be_bytes(take(stream, 2)?.try_into().unwrap());
        let site = self.site(&host, port);
        stream.write_all(&[5, if site.is_some() { 0 } else { 4 }, 0, 1, 0, 0, 0, 0, 0, 0])?;
        site.map_or(Ok(()), |site| self.serve_tunnel(stream, site, port))
    }

    fn serve_tunnel(&self, stream: &mut dyn Stream, site: &str, port: u16) -> io::Result<()> {
        let relay = |stream: &mut dyn Stream| {
            let (head, body) = read_request(stream)?;
            ask(site, &head, &body, stream)
        };
        if port == 443 { self.in_tls(stream, relay) } else { relay(stream) }
    }
}

fn take(stream: &mut dyn Stream, count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    stream.read_exact(&mut bytes).map(|()| bytes)
}

fn take_counted(stream: &mut dyn Stream) -> io::Result<Vec<u8>> {
    let count = take(stream, 1)?[0];
    take(stream, count.into())
}

fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    let mut fields = head.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
}

fn read_request(stream: &mut dyn Stream) -> io::Result<(String, Vec<u8>)> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(take(stream, 1)?[0].into());
    }
    let body = take(stream, header(&head, "content-length").map_or(0, |length| length.parse().unwrap()))?;
    Ok((head, body))
}

fn ask(site: &str, head: &str, body: &[u8], client: &mut dyn Stream) -> io::Result<()> {
    let mut server = TcpStream::connect(site)?;
    server.write_all(&[head.as_bytes(), body].concat())?;
    io::copy(&mut server, client).map(drop)
}

/// Squid's error pages quote the request's headers in a `mailto:` link, and some releases include the login.
fn error_page(stream: &mut dyn Stream, status: u16, head: &str) -> io::Result<()> {
    let quoted = percent_encoding::utf8_percent_encode(head, percent_encoding::NON_ALPHANUMERIC);
    let page = format!("<a href=\"mailto:webmaster?body={quoted}\">");
    write!(stream, "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{page}", page.len())
}
