//! Finds a Makefile's `test` target.

use super::{folder::Folder, found::Found};

pub fn detect(folder: &Folder<'_>, found: &mut Found) {
    let Some(name) = ["GNUmakefile", "makefile", "Makefile"].into_iter().find(|name| folder.has(name)) else {
        return;
    };
    if folder.text(name).lines().any(defines_test) {
        found.test("make", "make test");
    }
}

fn defines_test(line: &str) -> bool {
    let Some((targets, rest)) = line.split_once(':') else { return false };
    let is_rule = !line.starts_with('\t')
        && !targets.contains(['#', '='])
        && !rest.trim_start_matches(':').starts_with('=');
    is_rule && targets.split_whitespace().any(|target| target == "test")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_rule_for_the_target_counts() {
        for line in ["test:", "test : build", "check test:: a.o", "test: ## Runs the tests"] {
            assert!(defines_test(line), "{line}");
        }
        for line in [
            ".PHONY: test",
            "test := 1",
            "test ::= 1",
            "# test:",
            "\techo test: ok",
            "a = test b:c",
            "tests:",
        ] {
            assert!(!defines_test(line), "{line}");
        }
    }
}
