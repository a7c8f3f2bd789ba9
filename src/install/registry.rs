//! Pulls a Wasm artifact from an OCI registry, using Docker's stored logins.
//!
//! The few requests are made here, and not through a registry client, so that every reply is subject
//! to the limits of `download`.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow, bail, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use http::{HeaderMap, HeaderValue, StatusCode, header};
use reqwest::Response;
use serde::Deserialize;
use url::Url;

use super::{download, progress::Progress};
use crate::{
    platform::http_client,
    types::{
        address::{Reference, is_loopback},
        digest::Digest,
        json,
        quantity::Size,
        text,
    },
    wasm::file::SIZE_LIMIT,
};

const MANIFEST_MEDIA_TYPES: &str =
    "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json";
const WASM: &str = "application/wasm";
const TITLE: &str = "org.opencontainers.image.title";

/// The manifest annotation that holds the signature, because the Wasm artifact layout allows only one layer.
const SIGNATURE: &str = "hookcage.minisig";

/// The size limit of a manifest or of a token service's reply.
const REPLY_LIMIT: usize = 4 << 20;

#[derive(Deserialize)]
pub struct Artifact {
    #[serde(default)]
    layers: Vec<Layer>,
    #[serde(default)]
    annotations: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Layer {
    media_type: String,
    digest: Digest,
    size: u64,
    #[serde(default)]
    annotations: BTreeMap<String, String>,
}

impl Layer {
    fn title_ends_with(&self, ending: &str) -> bool {
        self.annotations.get(TITLE).is_some_and(|title| title.ends_with(ending))
    }
}

impl Artifact {
    pub fn parse(manifest: &[u8]) -> anyhow::Result<Self> {
        serde_json::from_slice(manifest).context("the registry's manifest cannot be read")
    }

    /// Returns the digest of the layer that holds the component.
    pub fn wasm(&self) -> anyhow::Result<Digest> {
        let is_wasm = |layer: &&Layer| layer.media_type == WASM || layer.title_ends_with(".wasm");
        let [layer] = self.layers.iter().filter(is_wasm).collect::<Vec<_>>()[..] else {
            bail!("it is not a Wasm artifact, which has one layer of the type {WASM}; check the reference")
        };
        ensure!(layer.size <= SIZE_LIMIT as u64, "it is too large: the limit is {}", Size(SIZE_LIMIT as u64));
        Ok(layer.digest)
    }
}

pub struct Registry<'a> {
    reference: &'a Reference,
    /// The repository's API URL, which ends in `/v2/REPOSITORY/`.
    base: Url,
    authorization: Option<HeaderValue>,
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
        if is_loopback(&base) && download::get(&base.join("/v2/")?, HeaderMap::new()).await.is_err() {
            base = at("http")?;
        }
        Ok(Self { reference, base, authorization: None })
    }

    pub async fn artifact(&mut self) -> anyhow::Result<Artifact> {
        let Reference { tag, digest, .. } = self.reference;
        let version = digest.map(|digest| digest.to_string()).or(tag.clone());
        let response = self.get(&format!("manifests/{}", version.as_deref().unwrap_or("latest"))).await?;
        let manifest = download::body(response, REPLY_LIMIT, &|_, _| {}).await?;
        ensure!(
            digest.is_none_or(|digest| digest == Digest::of(&manifest)),
            "the registry gave a manifest with another digest; do not use that registry"
        );
        Artifact::parse(&manifest)
    }

    pub async fn blob(&mut self, digest: Digest, progress: Progress<'_>) -> anyhow::Result<Vec<u8>> {
        let bytes = download::body(self.get(&format!("blobs/{digest}")).await?, SIZE_LIMIT, progress).await?;
        ensure!(
            Digest::of(&bytes) == digest,
            "the registry gave other bytes than those with the digest {digest}; try again, or tell its owner"
        );
        Ok(bytes)
    }

    /// Returns the signature from the annotation, or else from a `.minisig` file that was pushed with the
    /// component.
    pub async fn signature(&mut self, artifact: &Artifact) -> anyhow::Result<Vec<u8>> {
        if let Some(text) = artifact.annotations.get(SIGNATURE) {
            return Ok(text.clone().into_bytes());
        }
        let layer = artifact.layers.iter().find(|layer| layer.title_ends_with(".minisig"));
        let layer = layer.with_context(|| format!("the artifact has no annotation `{SIGNATURE}`"))?;
        self.blob(layer.digest, &|_, _| {}).await
    }

    async fn get(&mut self, path: &str) -> anyhow::Result<Response> {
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
        login.into_iter().chain([(header::ACCEPT, HeaderValue::from_static(MANIFEST_MEDIA_TYPES))]).collect()
    }

    fn refused(&self) -> anyhow::Error {
        let registry = &self.reference.registry;
        anyhow!("the registry refuses access; check the name, or run `docker login {registry}`")
    }

    /// Returns the `Authorization` header that answers the registry's challenge.
    async fn log_in(&self, headers: &HeaderMap) -> anyhow::Result<String> {
        let challenge = headers.get(header::WWW_AUTHENTICATE).and_then(|value| value.to_str().ok());
        let challenges = http_auth::parse_challenges(challenge.unwrap_or_default()).unwrap_or_default();
        let login = stored_login(&self.reference.registry).await?;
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
    let request = http_client::client(realm)?.post(realm.clone()).body(form);
    let sent = request.header(header::CONTENT_TYPE, "application/x-www-form-urlencoded").send();
    sent.await.map_err(|error| download::connection_error(realm, error))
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
