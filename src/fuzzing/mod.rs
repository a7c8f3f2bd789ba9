//! Exposes each of the host's parsers as a function of bytes, for the targets in `fuzz/`.
//! Each function returns whether the bytes were accepted, and must never panic.

mod plugins;
mod received;
mod written;

pub use plugins::*;
pub use received::*;
pub use written::*;

#[cfg(test)]
mod tests {
    use std::{collections::BTreeSet, fs};

    use super::*;

    /// A file whose name begins with `good` must be accepted, and any other refused.
    #[test]
    fn every_parser_accepts_its_good_samples_and_refuses_the_others() {
        macro_rules! named {
            ($($parser:ident),+) => { [$((stringify!($parser), $parser as fn(&[u8]) -> bool)),+] };
        }
        let parsers = named![
            artifact,
            case,
            component,
            config,
            lock,
            log,
            manifest,
            mcp_answer,
            model,
            payload,
            plugin_address,
            plugin_archive,
            plugin_manifest,
            rpc_line,
            secrets,
            settings,
            transcript,
            word
        ];
        for (name, parser) in parsers {
            let folder = format!("{}/tests/parsers/{name}", env!("CARGO_MANIFEST_DIR"));
            let mut verdicts = BTreeSet::new();
            for entry in fs::read_dir(folder).unwrap() {
                let path = entry.unwrap().path();
                let is_good = path.file_name().unwrap().to_string_lossy().starts_with("good");
                assert_eq!(parser(&fs::read(&path).unwrap()), is_good, "{path:?}");
                verdicts.insert(is_good);
            }
            assert_eq!(verdicts.len(), 2, "{name} needs both a sample to accept and one to refuse");
        }
    }
}
