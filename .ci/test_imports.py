"""Shows that each rule of imports.py can fail."""

import tempfile
import unittest
from pathlib import Path

from imports import problems, read_layers

LAYERS = read_layers("```text\ntop | cli\nbottom | hooks types\n```")
CLEAN = {
    "lib.rs": "mod cli; mod hooks; mod types;",
    "cli.rs": "use crate::{hooks::a::A, types};",
    "hooks/mod.rs": "pub mod a; mod b;",
    "hooks/a.rs": "use super::b::B; fn f() { Backend::Wasm; }",
    "hooks/b.rs": 'mod tests { use super::*; } // crate::cli::run\nconst S: &str = "super::a::A";',
    "types.rs": "",
}


def check(changes):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in (CLEAN | changes).items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text)
        return "\n".join(problems(Path(folder), LAYERS))


class Imports(unittest.TestCase):
    def test_one_way_imports_pass(self):
        self.assertEqual(check({}), "")

    def test_an_upward_import_fails_however_it_is_written(self):
        for code in ["use crate::{types, cli::X as Y};", "fn f() { super::super::cli::run() }"]:
            self.assertIn("b.rs imports cli, which is in a higher layer", check({"hooks/b.rs": code}))

    def test_a_cycle_between_files_or_within_a_layer_fails(self):
        self.assertIn("hooks has a cycle", check({"hooks/b.rs": "use super::a::A;"}))
        cycle = {"types.rs": "use crate::hooks::a;", "hooks/b.rs": "use crate::types::T;"}
        self.assertIn("has a cycle", check(cycle))

    def test_a_module_that_the_diagram_lacks_fails(self):
        self.assertIn("jail is in src/ or in the diagram", check({"jail.rs": ""}))

    def test_a_variant_outside_its_module_fails(self):
        self.assertIn("names a variant of Backend", check({"cli.rs": "fn f() { Backend::Wasm; }"}))
