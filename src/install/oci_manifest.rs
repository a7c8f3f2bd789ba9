//! Parses OCI manifests and indexes and their Docker equivalents, and finds the component in them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, anyhow, bail, ensure};
use serde::Deserialize;

use crate::{
    types::{digest::Digest, quantity::Size, text},
    wasm::file::SIZE_LIMIT,
};

/// The kinds of manifest that are understood, as an `Accept` header. A registry refuses to send any other.
pub const MEDIA_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.oci.image.index.v1+json, application/vnd.docker.distribution.manifest.v2+json, \
    application/vnd.docker.distribution.manifest.list.v2+json";

/// The annotation that holds the signature, because the Wasm artifact layout allows only one layer.
pub const SIGNATURE: &str = "hookcage.minisig";

const TITLE: &str = "org.opencontainers.image.title";

/// BuildKit marks with this the entries of an index that only describe another entry.
const ATTESTATION: &str = "vnd.docker.reference.type";

/// The most manifests that are read for one reference. It also limits how deep indexes nest.
const MANIFESTS_LIMIT: usize = 16;

/// Go's encoder writes `null` for an empty list or map, so each of those is an `Option`.
type Annotations = Option<BTreeMap<String, String>>;

fn annotation<'a>(annotations: &'a Annotations, key: &str) -> Option<&'a str> {
    annotations.as_ref()?.get(key).map(String::as_str)
}

#[derive(Deserialize)]
struct Manifest {
    layers: Option<Vec<Descriptor>>,
    manifests: Option<Vec<Descriptor>>,
    annotations: Annotations,
}

/// A layer of a manifest, or an entry of an index.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    #[serde(default)]
    media_type: String,
    /// It is parsed only when used, since an entry that is of no use may have another algorithm.
    digest: String,
    size: u64,
    platform: Option<Platform>,
    annotations: Annotations,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Platform {
    os: String,
    architecture: String,
}

/// How likely an entry of an index is to hold a hook. The best is first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Wasip2,
    OtherWasm,
    #[default]
    Unstated,
    /// A `wasip1` entry is normally a core module, and `wasip3` needs a newer host.
    OtherWasiVersion,
}

impl Descriptor {
    fn digest(&self) -> anyhow::Result<Digest> {
        self.digest
            .parse()
            .map_err(|_| anyhow!("the registry names `{}`, which is no SHA-256", shown(&self.digest)))
    }

    fn title_ends_with(&self, ending: &str) -> bool {
        annotation(&self.annotations, TITLE).is_some_and(|title| title.ends_with(ending))
    }

    /// Most tools that predate `application/wasm` have a type of their own that ends in `+wasm`.
    fn has_wasm_type(&self) -> bool {
        let essence = self.media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        text::among(&essence, "application/wasm application/vnd.wasm.component.v1")
            || essence.ends_with("+wasm")
    }

    /// Returns `None` for an entry that cannot hold a hook. One that states no platform has that of its index.
    fn fit(&self, of_index: Fit) -> Option<Fit> {
        let is_manifest =
            self.media_type.is_empty() || MEDIA_TYPES.split(", ").any(|kind| kind == self.media_type);
        if !is_manifest || annotation(&self.annotations, ATTESTATION).is_some() {
            return None;
        }
        let Some(Platform { os, architecture }) = &self.platform else { return Some(of_index) };
        match (os.as_str(), architecture.as_str()) {
            ("wasip2", _) => Some(Fit::Wasip2),
            (os, _) if os.starts_with("wasip") => Some(Fit::OtherWasiVersion),
            ("wasi", _) | (_, "wasm" | "wasm32") => Some(Fit::OtherWasm),
            ("" | "unknown", "" | "unknown") => Some(of_index),
            _ => None,
        }
    }
}

fn shown(from_registry: &str) -> String {
    text::one_line(&text::clip(from_registry, 300))
}

pub struct Artifact {
    /// The digest of the layer that holds the component.
    pub wasm: Digest,
    pub signature: Option<Signature>,
}

pub enum Signature {
    Text(String),
    Layer(Digest),
}

/// What a manifest takes over from the indexes above it.
#[derive(Clone, Default)]
struct Inherited {
    fit: Fit,
    /// An index into `Search::signatures`, so that many entries share one text.
    signature: Option<usize>,
}

/// Walks from a reference's manifest through any indexes to the component. The caller downloads each manifest.
#[derive(Default)]
pub struct Search {
    /// The entries that are still to try, with the best last.
    pending: Vec<(Descriptor, Inherited)>,
    current: Inherited,
    signatures: Vec<String>,
    manifests_read: usize,
    /// The platforms and the types of layer that were passed over.
    seen: BTreeSet<String>,
}

pub enum Step {
    Found(Artifact),
    /// Download the manifest with this digest, and give it to [`Search::read`].
    Follow(Digest),
}

impl Search {
    pub fn read(&mut self, manifest: &[u8]) -> anyhow::Result<Step> {
        let Manifest { layers, manifests, annotations } =
            serde_json::from_slice(manifest).context("the registry's manifest cannot be read")?;
        let (layers, entries) = (layers.unwrap_or_default(), manifests.unwrap_or_default());
        // Another tool could take the same digest for different content.
        ensure!(
            layers.is_empty() || entries.is_empty(),
            "its manifest is also an index; do not use it, and tell its publisher"
        );
        self.manifests_read += 1;
        if let Some(wasm) = wasm_layer(&layers)? {
            let layer = layers.iter().find(|layer| layer.title_ends_with(".minisig"));
            let signature = match (annotation(&annotations, SIGNATURE), layer) {
                (Some(text), _) => Some(Signature::Text(text.to_owned())),
                (None, Some(layer)) => Some(Signature::Layer(layer.digest()?)),
                (None, None) => self.current.signature.map(|at| Signature::Text(self.signatures[at].clone())),
            };
            return Ok(Step::Found(Artifact { wasm, signature }));
        }
        self.seen.extend(layers.into_iter().map(|layer| layer.media_type));
        let of_index = self.keep_signature(&annotations).or(self.current.signature);
        for entry in entries.into_iter().rev() {
            if let Some(fit) = entry.fit(self.current.fit) {
                let signature = self.keep_signature(&entry.annotations).or(of_index);
                self.pending.push((entry, Inherited { fit, signature }));
            } else if let Some(Platform { os, architecture }) = entry.platform.filter(|of| of.os != "unknown")
            {
                self.seen.insert(format!("{os}/{architecture}"));
            }
        }
        // The sort is stable, so the first of equal entries wins, as the specification asks.
        self.pending.sort_by_key(|(_, inherited)| std::cmp::Reverse(inherited.fit));
        self.follow_best()
    }

    fn keep_signature(&mut self, annotations: &Annotations) -> Option<usize> {
        self.signatures.push(annotation(annotations, SIGNATURE)?.to_owned());
        Some(self.signatures.len() - 1)
    }

    fn follow_best(&mut self) -> anyhow::Result<Step> {
        let Some((entry, inherited)) = self.pending.pop() else {
            let seen = shown(&Vec::from_iter(self.seen.iter().map(String::as_str)).join(", "));
            bail!(
                "it is not a Wasm artifact, which has one layer of the type application/wasm{}; check the \
                 reference, or ask its publisher to push the .wasm file with oras",
                if seen.is_empty() { seen } else { format!(" (it has only {seen})") }
            );
        };
        ensure!(
            self.manifests_read < MANIFESTS_LIMIT,
            "its index leads to no Wasm artifact within {MANIFESTS_LIMIT} manifests; name the hook's own \
             manifest with @sha256:DIGEST"
        );
        self.current = inherited;
        Ok(Step::Follow(entry.digest()?))
    }
}

/// Finds the layer by its type, or else by its file name, since `oras push` calls any file a tar by default.
fn wasm_layer(layers: &[Descriptor]) -> anyhow::Result<Option<Digest>> {
    let mut found = Vec::from_iter(layers.iter().filter(|layer| layer.has_wasm_type()));
    if found.is_empty() {
        found.extend(layers.iter().filter(|layer| layer.title_ends_with(".wasm")));
    }
    match found[..] {
        [] => Ok(None),
        [layer] if layer.size > SIZE_LIMIT as u64 => {
            bail!("it is too large: the limit is {}", Size(SIZE_LIMIT as u64))
        }
        [layer] => layer.digest().map(Some),
        _ => bail!("it has {} Wasm layers, and a hook has one; check the reference", found.len()),
    }
}
