//! Opens a connection to a host through the user's proxy, with `CONNECT` or SOCKS 5.

use anyhow::anyhow;
use http::{HeaderValue, Uri};
use hyper_rustls::HttpsConnector;
use hyper_util::{
    client::legacy::connect::{
        HttpConnector,
        proxy::{SocksV5, Tunnel},
    },
    rt::TokioIo,
};
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::io::{AsyncRead, AsyncWrite};
use tower_service::Service;
use url::{Position, Url};

use super::{http_client, user_proxy::UserProxy};

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Returns a connection to the host and port of `url`.
pub async fn open(proxy: &UserProxy, url: &Url) -> anyhow::Result<Box<dyn Stream>> {
    let opened = tokio::time::timeout(http_client::CONNECT_TIMEOUT, connect(proxy, url)).await;
    opened.unwrap_or_else(|_| Err(anyhow!("it did not answer"))).map_err(|cause| proxy.failure(url, &cause))
}

async fn connect(proxy: &UserProxy, url: &Url) -> anyhow::Result<Box<dyn Stream>> {
    let port = url.port_or_known_default().unwrap_or(443);
    let target: Uri =
        format!("https://{}:{port}", &url[Position::BeforeHost..Position::AfterHost]).parse()?;
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    if proxy.is_socks() {
        let mut socks = SocksV5::new(proxy.address.clone(), tcp);
        if let Some(login) = &proxy.login {
            socks = socks.with_auth(login.user.clone(), login.password.clone());
        }
        return Ok(Box::new(socks.call(target).await?.into_inner()));
    }
    if proxy.is_https() {
        http_client::install_crypto();
        let tls = HttpsConnector::from((tcp, rustls::ClientConfig::with_platform_verifier()?));
        return Ok(Box::new(TokioIo::new(tunnel(proxy, tls)?.call(target).await?)));
    }
    Ok(Box::new(tunnel(proxy, tcp)?.call(target).await?.into_inner()))
}

fn tunnel<C>(proxy: &UserProxy, connector: C) -> anyhow::Result<Tunnel<C>> {
    let tunnel = Tunnel::new(proxy.address.clone(), connector);
    Ok(match &proxy.login {
        Some(login) => tunnel.with_auth(HeaderValue::try_from(format!("Basic {}", login.base64()))?),
        None => tunnel,
    })
}
