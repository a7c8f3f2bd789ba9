//! The host's parsers, each behind one function of bytes, for the targets of `fuzz/`.
//! Each says whether the bytes were accepted, and must never panic.

mod received;
mod typed;

pub use received::*;
pub use typed::*;

#[cfg(test)]
mod tests {
    use super::*;

    /// A file whose name begins with `good` must be accepted, and any other refused.
    #[test]
    fn every_kept_input_gets_its_verdict_without_a_panic() {
        macro_rules! named {
            ($($parser:ident),+) => { [$((stringify!($parser), $parser as fn(&[u8]) -> bool)),+] };
        }
        let parsers = named![
            artifact, case, component, config, lock, log, manifest, mcp_answer, model, payload, secrets,
            settings, word
        ];
        for (name, parser) in parsers {
            for entry in
                std::fs::read_dir(format!("{}/tests/parsers/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
            {
                let path = entry.unwrap().path();
                let is_good = path.file_name().unwrap().to_string_lossy().starts_with("good");
                assert_eq!(parser(&std::fs::read(&path).unwrap()), is_good, "{}", path.display());
            }
        }
    }
}
