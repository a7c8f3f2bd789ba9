//! `new`, `build`, `test` and `fuzz`.

mod bypasses;
mod cases;
mod component;
mod embedded;
mod examples;
mod fuzz;
mod fuzz_any;
mod fuzz_search;
mod js_libraries;
mod languages;
mod python_libraries;
mod quick_loop;
mod rebuild;
mod scaffold;
mod watch;

use crate::support::Fixture;

/// Lets the fixture's commands build Rust guests. Their build tools are compiled once, for all tests.
pub fn give_rust(fixture: &mut Fixture) {
    let variable = |name| std::env::var(name).unwrap_or_else(|_| panic!("no {name}; source .ci/tools.sh"));
    fixture.env("PATH", format!("{}/bin:{}", variable("GUEST_RUST"), variable("PATH")));
    fixture.env("CARGO_HOME", std::env::var("CARGO_HOME").unwrap_or_else(|_| variable("HOME") + "/.cargo"));
    fixture.env("CARGO_TARGET_DIR", concat!(env!("CARGO_MANIFEST_DIR"), "/guest-examples/target"));
    for (name, value) in std::env::vars().filter(|(name, _)| name.starts_with("SSL_CERT_")) {
        fixture.env(&name, value);
    }
}
