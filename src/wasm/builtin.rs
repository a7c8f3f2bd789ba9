//! Lists the bundled hooks, which are embedded in the binary.

use crate::types::{digest::Digest, keyword};

pub struct Builtin {
    pub name: &'static str,
    pub digest: Digest,
    pub bytes: &'static [u8],
}

pub static ALL: &[Builtin] = include!(concat!(env!("OUT_DIR"), "/builtins.rs"));

pub fn find(name: &str) -> Result<&'static Builtin, String> {
    ALL.iter().find(|builtin| builtin.name == name).ok_or_else(|| {
        keyword::unknown("bundled hook", name, &ALL.iter().map(|builtin| builtin.name).collect::<Vec<_>>())
    })
}
