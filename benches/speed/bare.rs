//! Wasmtime alone: a fresh instance and one call, with fuel and with nothing else around it.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use wasmtime::{
    Config, Enabled, Engine, PoolingAllocationConfig, Store,
    component::{Component, Linker},
};

use crate::bench::median;

const EVENT: &str = r#"{"event":"stop","output":"Done.","job":"test","agent":"test","session":"test","workspace":"/home/dev/project","cwd":"/home/dev/project","home":"/home/dev","rejections":0,"config":{"text":"Not yet."},"store":"/home/dev/.local/share/hookcage","timeout_ms":2500}"#;

/// The median time of a warm `stop`.
pub fn call_time(hook: &Path, pooled: bool) -> anyhow::Result<Duration> {
    let call = timer(hook, pooled)?;
    Ok(median((0..20_000).map(|_| call()).collect::<anyhow::Result<_>>()?))
}

/// Times one warm `stop`. `pooled` is wasmtime at its fastest, and not its default.
pub fn timer(hook: &Path, pooled: bool) -> anyhow::Result<impl Fn() -> anyhow::Result<Duration> + use<>> {
    let mut config = Config::new();
    if pooled {
        let mut pool = PoolingAllocationConfig::new();
        if PoolingAllocationConfig::is_pagemap_scan_available() {
            pool.pagemap_scan(Enabled::Yes)
                .linear_memory_keep_resident(2 << 20)
                .table_keep_resident(64 << 10);
        }
        config.allocation_strategy(pool);
    }
    let engine = Engine::new(config.consume_fuel(true))?;
    let component = Component::from_file(&engine, hook)?;
    let mut linker = Linker::new(&engine);
    linker.define_unknown_imports_as_traps(&component)?;
    let pre = linker.instantiate_pre(&component)?;
    let lifecycle = component.get_export_index(None, "hookcage:hook/lifecycle@1.0.0");
    let stop = component.get_export_index(lifecycle.as_ref(), "stop").context("it has no `stop`")?;
    Ok(move || {
        let start = Instant::now();
        let mut store = Store::new(&engine, ());
        store.set_fuel(500_000_000)?;
        let function =
            pre.instantiate(&mut store)?.get_typed_func::<_, (Result<String, String>,)>(&mut store, stop)?;
        ensure!(function.call(&mut store, (EVENT,))?.0.is_ok(), "the hook failed");
        drop(store);
        Ok(start.elapsed())
    })
}
