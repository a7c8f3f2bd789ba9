//! Hooks and downloads on a machine from which only the user's proxy reaches other hosts.
//!
//! Only on Linux does `SSL_CERT_FILE` name the trusted certificates.
#![cfg(target_os = "linux")]

mod downloads;
mod scripts;
mod server;
mod wasm_hooks;

use serde_json::{Value, json};

use crate::{decisions::hooks::machine, support::*};
use server::{ENCODED_PASSWORD, PASSWORD, Proxy, basic_login};

const SCHEMES: [&str; 3] = ["http", "https", "socks5"];

const API: &str = "api.outside.invalid";
const OTHER: &str = "other.outside.invalid";

/// A name that the proxy does not know.
const GONE: &str = "gone.outside.invalid";

/// Starts a proxy and names it in these variables.
fn behind(scheme: &'static str, variables: &[&str], sites: &[(&str, &Web)]) -> (Fixture, Proxy) {
    let mut fixture = machine();
    let proxy = Proxy::start(&fixture, scheme, sites);
    // With no attempts, the resolver fails without asking a name server.
    fixture.env("RES_OPTIONS", "attempts:0").env("SSL_CERT_FILE", proxy.certificate.display());
    for name in variables {
        fixture.env(name, &proxy.url);
    }
    (fixture, proxy)
}

fn echo() -> Web {
    Web::start(|request| Response::new(200, format!("{} {} {}", request.method, request.path, request.body)))
}

fn redirecting(to: &str) -> Web {
    let response = Response::new(307, "").header("location", to);
    Web::start(move |_| response.clone())
}

#[track_caller]
fn assert_no_login(text: impl ToString) {
    let text = text.to_string();
    for part in [&PASSWORD[..4], &basic_login()[..8]] {
        assert_lacks(&text, part);
    }
}
