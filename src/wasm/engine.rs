//! Wasmtime's settings. The compiler and the host must agree on them.

use wasmtime::{Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig};

use super::limiter::TABLE_ELEMENTS_LIMIT;
use crate::platform::process;

/// How many calls the pool holds at once. Further ones get ordinary instances.
pub const POOL_CALLS: u32 = 64;

fn config() -> Config {
    let mut config = Config::new();
    config
        .consume_fuel(true)
        .epoch_interruption(true)
        // The same input must take the same branches, and so burn the same fuel, on every processor.
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true)
        .wasm_memory64(false)
        .native_unwind_info(false);
    if process::address_space_is_limited() {
        // The default reserves 4 GiB for each memory. Bounds checks in the code do the same job.
        config.memory_reservation(0).memory_reservation_for_growth(16 << 20).memory_guard_size(64 << 10);
        // Each thread's heap reserves 64 MiB.
        config.parallel_compilation(false);
    }
    config
}

pub fn plain() -> wasmtime::Result<Engine> {
    Engine::new(&config())
}

/// An engine that uses memory again from call to call. It costs milliseconds to set up.
pub fn pooled() -> Option<Engine> {
    const MEMORIES: u32 = 4;
    const TABLES: u32 = 8;
    const INSTANCES: u32 = 64;
    // Enough for the pages that a Rust hook writes. A slot keeps this much for good, whoever dirtied it.
    const RESIDENT: usize = 128 << 10;
    if process::address_space_is_limited() {
        return None;
    }
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(POOL_CALLS)
        .total_stacks(POOL_CALLS * 2)
        .max_memories_per_component(MEMORIES)
        .max_memories_per_module(MEMORIES)
        .total_memories(POOL_CALLS * MEMORIES)
        .max_tables_per_component(TABLES)
        .max_tables_per_module(TABLES)
        .total_tables(POOL_CALLS * TABLES)
        .table_elements(TABLE_ELEMENTS_LIMIT)
        .max_core_instances_per_component(INSTANCES)
        .total_core_instances(POOL_CALLS * INSTANCES)
        .max_unused_warm_slots(16)
        .table_keep_resident(64 << 10);
    // Without the scan, memory that stays resident would have to be wiped whole after each call.
    if PoolingAllocationConfig::is_pagemap_scan_available() {
        pool.pagemap_scan(Enabled::Yes).linear_memory_keep_resident(RESIDENT);
    }
    Engine::new(config().allocation_strategy(InstanceAllocationStrategy::Pooling(pool))).ok()
}
