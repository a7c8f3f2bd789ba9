//! A scripted OCI registry that holds `team/hook:1`.

use std::collections::HashMap;

use super::*;

pub const WASM: &str = "application/wasm";
pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub const INDEX: &str = "application/vnd.oci.image.index.v1+json";
pub const DOCKER_MANIFEST: &str = "application/vnd.docker.distribution.manifest.v2+json";
pub const DOCKER_LIST: &str = "application/vnd.docker.distribution.manifest.list.v2+json";

/// The media type and the bytes at each path below the repository. Each method that adds one returns its descriptor.
#[derive(Clone, Default)]
pub struct Contents(HashMap<String, (String, Vec<u8>)>);

impl Contents {
    fn add(&mut self, folder: &str, kind: &str, bytes: &[u8]) -> Value {
        let digest = format!("sha256:{}", sha256(bytes));
        self.0.insert(format!("{folder}/{digest}"), (kind.to_owned(), bytes.to_vec()));
        json!({ "mediaType": kind, "digest": digest, "size": bytes.len() })
    }

    pub fn blob(&mut self, kind: &str, bytes: &[u8]) -> Value {
        self.add("blobs", kind, bytes)
    }

    pub fn manifest(&mut self, kind: &str, mut fields: Value) -> Value {
        (fields["schemaVersion"], fields["mediaType"]) = (2.into(), kind.into());
        self.add("manifests", kind, fields.to_string().as_bytes())
    }

    /// Adds a manifest with one layer of this type.
    pub fn artifact(&mut self, kind: &str, bytes: &[u8]) -> Value {
        let fields = json!({ "layers": [self.blob(kind, bytes)] });
        self.manifest(MANIFEST, fields)
    }

    pub fn index(&mut self, entries: &[Value]) -> Value {
        self.manifest(INDEX, json!({ "manifests": entries }))
    }

    /// Serves one manifest under the digest of another.
    pub fn swap(&mut self, named: &Value, served: &Value) {
        let served = self.0[&path_of(served)].clone();
        self.0.insert(path_of(named), served);
    }

    /// Like the reference registry, this has no manifest for a client that does not accept its type.
    pub fn answer(&self, tagged: &Value, request: &Request) -> Response {
        let path = request.path.trim_start_matches("/v2/team/hook/");
        let path = if path == "manifests/1" { path_of(tagged) } else { path.to_owned() };
        let accepts = |kind: &str| request.headers["accept"].split(',').any(|one| one.trim() == kind);
        match self.0.get(&path).filter(|(kind, _)| path.starts_with("blobs/") || accepts(kind)) {
            Some((kind, bytes)) => Response::new(200, bytes.clone()).header("content-type", kind),
            None => Response::new(404, r#"{"errors":[{"code":"MANIFEST_UNKNOWN"}]}"#),
        }
    }

    pub fn serve(&self, tagged: &Value) -> Web {
        let (contents, tagged) = (self.clone(), tagged.clone());
        Web::start(move |request| contents.answer(&tagged, request))
    }
}

fn path_of(manifest: &Value) -> String {
    format!("manifests/{}", manifest["digest"].as_str().unwrap())
}

pub fn reference(registry: &Web) -> String {
    format!("oci://{}/team/hook:1", registry.host)
}
