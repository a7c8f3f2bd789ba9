//! Pulls a Wasm artifact from an OCI registry, using Docker's stored logins.
//!
//! The few requests are made here, and not through a registry client, so that every reply is subject
//! to the limits of `download`.

use anyhow::{Context, anyhow, bail, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use http::{HeaderMap, HeaderValue, StatusCode, header};
use reqwest::Response;
use url::Url;

use super::{
    download,
    oci_manifest::{Artifact, MEDIA_TYPES, SIGNATURE, Search, Signature, Step},
    progress::Progress,
    rate_limit::RateLimit,
};
use crate::{
    platform::http_client,
    types::{
        address::{Reference, is_loopback},
        digest::Digest,
        json, text,
    },
    wasm::file::SIZE_LIMIT,
};

/// The size limit of a manifest or of a token service's reply.
const REPLY_LIMIT: usize = 4 << 20;

pub struct Registry<'a> {
    reference: &'a Reference,
    /// The repository's API URL, which ends in `/v2/REPOSITORY/`.
    base: Url,
    authorization: Option<HeaderValue>,
    has_login: bool,
}

impl<'a> Registry<'a> {
    pub async fn open(reference: &'a Reference) -> anyhow::Result<Self> {
        let (host, repository) = match (&*reference.registry, &reference.repository) {
            ("docker.io", name) if name.contains('/') => ("registry-1.docker.io", name.clone()),
            ("docker.io", name) => ("registry-1.docker.io", format!("library/{name}")),
            (host, name) => (host, name.clone()),
        };
        let at = |scheme| Url::parse(&format!("{scheme}://{host}/v2/{repository}/"));
        let mut base = at("https")?;
        // Like Docker, fall back to plain http for a registry on this machine.
        if is_loopback(&base) && !speaks_https(&base).await {
            base = at("http")?;
        }
        Ok(Self { reference, base, authorization: None, has_login: false })
    }

    /// Finds the component that the reference names, in its manifest or below its index.
    pub async fn artifact(&mut self) -> anyhow::Result<Artifact> {
        let (mut search, mut digest) = (Search::default(), self.reference.digest);
        loop {
            match search.read(&self.manifest(digest).await?)? {
                Step::Found(artifact) => return Ok(artifact),
                Step::Follow(next) => digest = Some(next),
            }
        }
    }

    /// Downloads the manifest with this digest, or else the one that the reference's tag names.
    async fn manifest(&mut self, digest: Option<Digest>) -> anyhow::Result<Vec<u8>> {
        let version = digest.map(|digest| digest.to_string()).or(self.reference.tag.clone());
        let response = self.get(&format!("manifests/{}", version.as_deref().unwrap_or("latest"))).await?;
        let manifest = download::body(response, REPLY_LIMIT, &|_, _| {}).await?;
        ensure!(
            digest.is_none_or(|digest| digest == Digest::of(&manifest)),
            "the registry gave a manifest with another digest; do not use that registry"
        );
        Ok(manifest)
    }

    pub async fn blob(&mut self, digest: Digest, progress: Progress<'_>) -> anyhow::Result<Vec<u8>> {
        let bytes = download::body(self.get(&format!("blobs/{digest}")).await?, SIZE_LIMIT, progress).await?;
        ensure!(
            Digest::of(&bytes) == digest,
            "the registry gave other bytes than those with the digest {digest}; try again, or tell its owner"
        );
        Ok(bytes)
    }

    pub async fn signature(&mut self, artifact: Artifact) -> anyhow::Result<Vec<u8>> {
        match artifact.signature.with_context(|| format!("the artifact has no annotation `{SIGNATURE}`"))? {
            Signature::Text(text) => Ok(text.into_bytes()),
            Signature::Layer(digest) => self.blob(digest, &|_, _| {}).await,
        }
    }

    async fn get(&mut self, path: &str) -> anyhow::Result<Response> {
        let mut result = self.get_authorized(path).await;
        if let Err(error) = &mut result
            && let Some(limit) = error.downcast_mut::<RateLimit>()
            && !self.has_login
        {
            limit.login_command = Some(format!("docker login {}", self.reference.registry));
        }
        result
    }

    async fn get_authorized(&mut self, path: &str) -> anyhow::Result<Response> {
        let url = self.base.join(path)?;
        let mut response = download::get(&url, self.headers()).await?;
        // Answer only the registry's own challenge. A server that it redirected to must not get the login.
        if response.status() == StatusCode::UNAUTHORIZED && response.url().origin() == url.origin() {
            self.authorization = Some(self.log_in(response.headers()).await?.try_into()?);
            response = download::get(&url, self.headers()).await?;
        }
        match response.status().as_u16() {
            401 | 403 => Err(self.refused()),
            404 => bail!("the registry has no {path} there; check the name and the tag"),
            500.. => bail!("the registry answered {}; try again later", response.status()),
            _ => Ok(response),
        }
    }

    fn headers(&self) -> HeaderMap {
        let login = self.authorization.clone().map(|value| (header::AUTHORIZATION, value));
        login.into_iter().chain([(header::ACCEPT, HeaderValue::from_static(MEDIA_TYPES))]).collect()
    }

    fn refused(&self) -> anyhow::Error {
        let registry = &self.reference.registry;
        anyhow!("the registry refuses access; check the name, or run `docker login {registry}`")
    }

    /// Returns the `Authorization` header that answers the registry's challenge.
    async fn log_in(&mut self, headers: &HeaderMap) -> anyhow::Result<String> {
        let challenge = headers.get(header::WWW_AUTHENTICATE).and_then(|value| value.to_str().ok());
        let challenges = http_auth::parse_challenges(challenge.unwrap_or_default()).unwrap_or_default();
        let login = stored_login(&self.reference.registry).await?;
        self.has_login = login.is_some();
        let basic = match &login {
            Some(DockerCredential::UsernamePassword(user, password)) => {
                Some(format!("Basic {}", STANDARD.encode(format!("{user}:{password}"))))
            }
            _ => None,
        };
        let Some(bearer) = challenges.iter().find(|one| one.scheme.eq_ignore_ascii_case("bearer")) else {
            return basic.ok_or_else(|| self.refused());
        };
        let param = |name: &str| {
            let found = bearer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
            found.map(|(_, value)| value.to_unescaped()).unwrap_or_default()
        };
        let mut realm = download::resolve_redirect(&self.base, &param("realm"))?;
        let repository = self.base.path().trim_start_matches("/v2/").trim_end_matches('/');
        let fields = [("service", param("service")), ("scope", format!("repository:{repository}:pull"))];
        let response = match login {
            Some(DockerCredential::IdentityToken(token)) => {
                exchange_identity_token(&realm, &fields, &token).await?
            }
            _ => {
                realm.query_pairs_mut().extend_pairs(fields);
                let basic = basic.map(HeaderValue::try_from).transpose()?;
                download::get(&realm, basic.map(|value| (header::AUTHORIZATION, value)).into_iter().collect())
                    .await?
            }
        };
        ensure!(!response.status().is_client_error(), self.refused());
        let reply = download::body(response, REPLY_LIMIT, &|_, _| {}).await?;
        let reply = json::parse(&String::from_utf8_lossy(&reply)).unwrap_or_default();
        let token = reply["token"].as_str().or(reply["access_token"].as_str());
        Ok(format!("Bearer {}", token.context("the registry's token service gave no token")?))
    }
}

async fn speaks_https(base: &Url) -> bool {
    let probe = async { anyhow::Ok(http_client::client(base)?.get(base.join("/v2/")?).send().await?) };
    probe.await.is_ok()
}

/// Requests an access token with the identity token that some registries store instead of a password.
async fn exchange_identity_token(
    realm: &Url,
    fields: &[(&str, String)],
    token: &str,
) -> anyhow::Result<Response> {
    let form = url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs(fields)
        .extend_pairs([("grant_type", "refresh_token"), ("client_id", "hookcage"), ("refresh_token", token)])
        .finish();
    download::send(realm, |client| {
        let request = client.post(realm.clone()).body(form.clone());
        request.header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
    })
    .await
}

async fn stored_login(registry: &str) -> anyhow::Result<Option<DockerCredential>> {
    use CredentialRetrievalError::{ConfigNotFound, ConfigReadError, HelperFailure, NoCredentialConfigured};
    let server = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry }.to_owned();
    // A credential helper is an external program that may hang, so it runs on a blocking thread.
    match tokio::task::spawn_blocking(move || docker_credential::get_credential(&server)).await? {
        Ok(login) => Ok(Some(login)),
        // A helper also fails when it has no login for this registry.
        Err(ConfigNotFound | ConfigReadError | NoCredentialConfigured | HelperFailure { .. }) => Ok(None),
        Err(error) => {
            tracing::warn!("going on without Docker's login: {}", text::one_line(&error.to_string()));
            Ok(None)
        }
    }
}
