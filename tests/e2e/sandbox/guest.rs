//! Guests written in WAT, which need no toolchain and compile in a moment.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{LazyLock, Mutex},
};

use serde_json::{Value, json};
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::{Resolve, WorldId};

use crate::support::*;

/// Far more than a guest can burn before any deadline.
pub const ENDLESS_FUEL: &str = "fuel = 9_000_000_000_000_000";

static WORLD: LazyLock<(Resolve, WorldId)> = LazyLock::new(|| world_with(""));
static BASE_WORLD: LazyLock<(Resolve, WorldId)> =
    LazyLock::new(|| world_with("export hookcage-load: func(input: string) -> result<string, string>;"));

fn world_with(exports: &str) -> (Resolve, WorldId) {
    let mut resolve = Resolve::new();
    resolve.push_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/wit")).unwrap();
    let world = format!(
        "package test:guest; world guest {{ include wasi:cli/imports@0.2.12; \
         import hookcage:hook/log@1.1.0; import hookcage:hook/workspace@1.1.0; \
         export hookcage:hook/lifecycle@1.1.0; {exports} }}"
    );
    let package = resolve.push_str("guest.wit", &world).unwrap();
    let world = resolve.select_world(&[package], None).unwrap();
    (resolve, world)
}

/// What a body may call, each as its id, interface, name and type.
#[rustfmt::skip]
const IMPORTS: [(&str, &str, &str, &str); 15] = [
    ("$file", "hookcage:hook/workspace@1.1.0", "read", "(param i32 i32 i32)"),
    ("$find", "hookcage:hook/workspace@1.1.0", "find", "(param i32 i32 i32)"),
    ("$log", "hookcage:hook/log@1.1.0", "log", "(param i32 i32 i32)"),
    ("$timer", "wasi:clocks/monotonic-clock@0.2.12", "subscribe-duration", "(param i64) (result i32)"),
    ("$block", "wasi:io/poll@0.2.12", "[method]pollable.block", "(param i32)"),
    ("$random", "wasi:random/random@0.2.12", "get-random-bytes", "(param i64 i32)"),
    ("$arguments", "wasi:cli/environment@0.2.12", "get-arguments", "(param i32)"),
    ("$environment", "wasi:cli/environment@0.2.12", "get-environment", "(param i32)"),
    ("$preopens", "wasi:filesystem/preopens@0.2.12", "get-directories", "(param i32)"),
    ("$stdin", "wasi:cli/stdin@0.2.12", "get-stdin", "(result i32)"),
    ("$stdout", "wasi:cli/stdout@0.2.12", "get-stdout", "(result i32)"),
    ("$stderr", "wasi:cli/stderr@0.2.12", "get-stderr", "(result i32)"),
    ("$exit", "wasi:cli/exit@0.2.12", "exit", "(param i32)"),
    ("$read", "wasi:io/streams@0.2.12", "[method]input-stream.blocking-read", "(param i32 i64 i32)"),
    ("$write", "wasi:io/streams@0.2.12", "[method]output-stream.blocking-write-and-flush", "(param i32 i32 i32 i32)"),
];

/// A hook with no manifest, whose `stop` and `post-compact` run `body` and then answer `text`.
#[derive(Clone, Copy, Default)]
pub struct Guest<'a> {
    /// More fields of the core module.
    pub items: &'a str,
    /// It has a local `$n`, and may return `(call $say POINTER LENGTH)`.
    pub body: &'a str,
    /// It lies at address 1024.
    pub text: &'a str,
}

pub const SPIN: Guest = Guest::doing("(loop br 0)");
pub const SLEEP: Guest = Guest::doing("(call $block (call $timer (i64.const 3_600_000_000_000)))");
pub const BOMB: Guest = Guest::doing("(loop (drop (memory.grow (i32.const 256))) br 0)");
pub const TRAP: Guest = Guest::doing("unreachable");
pub const HONEST: Guest = Guest::saying("Not yet.");

impl<'a> Guest<'a> {
    pub const fn doing(body: &'a str) -> Self {
        Self { items: "", body, text: "" }
    }

    pub const fn saying(text: &'a str) -> Self {
        Self { items: "", body: "", text }
    }

    pub fn module(self) -> Vec<u8> {
        let Self { items, body, text } = self;
        let imports = IMPORTS.iter().filter(|(id, ..)| body.contains(id) || items.contains(id));
        let imports: String = imports
            .map(|(id, from, name, kind)| format!(r#"(import "{from}" "{name}" (func {id} {kind}))"#))
            .collect();
        let (data, length) =
            (text.bytes().map(|byte| format!("\\{byte:02x}")).collect::<String>(), text.len());
        wat::parse_str(format!(
            r#"(module {imports}
              (memory (export "memory") 1)
              (data (i32.const 1024) "{data}")
              (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32)
                (i32.shl
                  (memory.grow (i32.add (i32.shr_u (local.get 3) (i32.const 16)) (i32.const 1)))
                  (i32.const 16)))
              (func $say (param i32 i32) (result i32)
                (i32.store (i32.const 4) (local.get 0))
                (i32.store (i32.const 8) (local.get 1))
                (i32.const 0))
              (func (export "hookcage:hook/lifecycle@1.1.0#stop")
                    (export "hookcage:hook/lifecycle@1.1.0#post-compact")
                    (param i32 i32) (result i32) (local $n i32)
                {body}
                (call $say (i32.const 1024) (i32.const {length})))
              {items})"#
        ))
        .unwrap()
    }

    /// Returns the component. Encoding is slow in a debug build, so each guest is encoded only once.
    pub fn bytes(self) -> Vec<u8> {
        static ENCODED: Mutex<BTreeMap<[String; 3], Vec<u8>>> = Mutex::new(BTreeMap::new());
        let key = [self.items, self.body, self.text].map(str::to_owned);
        if let Some(component) = ENCODED.lock().unwrap().get(&key) {
            return component.clone();
        }
        let component = self.encode(&WORLD);
        ENCODED.lock().unwrap().insert(key, component.clone());
        component
    }

    /// Returns the guest as a toolchain's base, whose loader runs `load`.
    pub fn base(self, load: &str) -> Vec<u8> {
        const REPLY: &str = r#"{"format":1,"files":[],"probes":[],"words":[],"patterns":[]}"#;
        let items = format!(
            r#"{} (data (i32.const 512) {REPLY:?})
            (func (export "hookcage-load") (param i32 i32) (result i32)
              {load} (call $say (i32.const 512) (i32.const {})))"#,
            self.items,
            REPLY.len()
        );
        Guest { items: &items, ..self }.encode(&BASE_WORLD)
    }

    fn encode(self, (resolve, world): &(Resolve, WorldId)) -> Vec<u8> {
        let mut module = self.module();
        wit_component::embed_component_metadata(&mut module, resolve, *world, StringEncoding::UTF8).unwrap();
        ComponentEncoder::default().module(&module).unwrap().encode().unwrap()
    }

    pub fn write(self, fixture: &Fixture, name: &str) -> PathBuf {
        fixture.write(fixture.home.join(format!("{name}.wasm")), self.bytes())
    }
}

/// A hook that allows, with more fields at the level of the component.
pub fn component_with(fields: &str) -> Vec<u8> {
    wat::parse_str(format!(
        r#"(component {fields}
          (core module $main
            (memory (export "memory") 1)
            (func (export "realloc") (param i32 i32 i32 i32) (result i32) i32.const 1024)
            (func (export "stop") (param i32 i32) (result i32) i32.const 0))
          (core instance $main (instantiate $main))
          (alias core export $main "memory" (core memory $memory))
          (alias core export $main "realloc" (core func $realloc))
          (func $stop (param "event" string) (result (result string (error string)))
            (canon lift (core func $main "stop") (memory $memory) (realloc $realloc)))
          (instance $hook (export "stop" (func $stop)) (export "post-compact" (func $stop)))
          (export "hookcage:hook/lifecycle@1.1.0" (instance $hook)))"#
    ))
    .unwrap()
}

/// The same component with a name changed throughout, to one of the same length.
pub fn renamed(mut bytes: Vec<u8>, old: &str, new: &str) -> Vec<u8> {
    while let Some(at) = bytes.windows(old.len()).position(|window| window == old.as_bytes()) {
        bytes[at..at + old.len()].copy_from_slice(new.as_bytes());
    }
    bytes
}

/// Makes this the user's only hook. Its timeout is generous unless `keys` sets one.
pub fn install(fixture: &Fixture, component: Vec<u8>, keys: &str) {
    fixture.write(fixture.home.join("guest.wasm"), component);
    let timeout = if keys.contains("timeout") { "" } else { "timeout = '80s'" };
    fixture.config(format!("[[hook]]\nuse = 'guest.wasm'\n{timeout}\n{keys}"));
}

/// The record of one `stop`. The pool of a lasting process must come to the same end.
pub fn stop_with(component: Vec<u8>, keys: &str) -> Value {
    let mut fixture = Fixture::new();
    install(&fixture, component, &format!("{keys}\n[stop]\nmax_rejections = 1"));
    let call = fixture.call("stop", json!({}))["calls"][0].take();
    Model::playing(&mut fixture, Vec::new());
    fixture.run(&["agent", "-p", "Go."]).expect(0);
    let pooled = &fixture.audit()[1];
    assert_eq!(
        (&pooled["answer"], &pooled["failure"]),
        (&call["answer"], &call["failure"]),
        "{pooled}\n{call}"
    );
    call
}

#[track_caller]
pub fn assert_fails(component: Vec<u8>, keys: &str, failure: &str) -> Value {
    let call = stop_with(component, keys);
    assert_eq!((&call["answer"], &call["failure"]), (&Value::Null, &json!(failure)), "{call}");
    call
}
