//! Holds the host-side state of one instance: a WASI context without files or sockets, the output [`Sink`],
//! and the [`Access`] that enforces its grants.

use std::time::{Duration, SystemTime};

use tokio::time::Instant;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{
    Deterministic, HostMonotonicClock, HostWallClock, WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView,
};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::{
    imports::HostImports,
    limiter::Limiter,
    profiler::Profiler,
    sink::{Channel, Sink},
};
use crate::{
    services::access::Access,
    types::{digest::Digest, fuel::FuelLimit},
};

pub const HANDLES_LIMIT: usize = 1024;
pub const RANDOM_LIMIT: u64 = 1024 * 1024;
const HEADERS_LIMIT: usize = 32 * 1024;

/// The first reading of the monotonic clock. Go's runtime takes a reading of zero for a broken clock, and
/// the SDKs take a reading for the time since the call began.
const MONOTONIC_START: Duration = Duration::from_nanos(1);

pub struct Guest {
    /// The WASI context. It is built on first use, since most hooks never call WASI.
    wasi: Option<Box<WasiCtx>>,
    clock: Clock,
    is_deterministic: bool,
    http: WasiHttpCtx,
    table: ResourceTable,
    pub limiter: Limiter,
    pub imports: HostImports,
    pub fuel_limit: FuelLimit,
    pub profiler: Option<Box<Profiler>>,
}

impl Guest {
    /// Creates the state for one call. If `fixed_time` is set, the wall clock starts at that time and random
    /// bytes are the same on every run.
    pub fn new(access: Access, fuel_limit: FuelLimit, memory: u64, fixed_time: Option<Duration>) -> Self {
        let epoch = fixed_time.unwrap_or_else(|| SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        let mut http = WasiHttpCtx::new();
        http.set_field_size_limit(HEADERS_LIMIT);
        let mut table = ResourceTable::new();
        table.set_max_capacity(HANDLES_LIMIT);
        Self {
            wasi: None,
            clock: Clock { start: Instant::now(), epoch },
            is_deterministic: fixed_time.is_some(),
            limiter: Limiter::new(memory),
            imports: HostImports::new(access),
            profiler: None,
            fuel_limit,
            http,
            table,
        }
    }

    /// Lets `extend` add to the WASI context, which otherwise has no files.
    pub fn extend_wasi(
        &mut self,
        extend: impl FnOnce(&mut WasiCtxBuilder) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut wasi = empty_wasi(&self.imports.sink, self.clock, self.is_deterministic);
        extend(&mut wasi)?;
        self.wasi = Some(wasi.build().into());
        Ok(())
    }
}

fn empty_wasi(sink: &Sink, clock: Clock, is_deterministic: bool) -> WasiCtxBuilder {
    let mut wasi = WasiCtx::builder();
    wasi.stdout(sink.stream(Channel::Stdout))
        .stderr(sink.stream(Channel::Stderr))
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false)
        .max_random_size(RANDOM_LIMIT)
        // Hash maps use this seed. If it varied, so would their order and the fuel that a call uses.
        .insecure_random_seed(0)
        .monotonic_clock(clock)
        .wall_clock(clock);
    if is_deterministic {
        let cycle = || Deterministic::new((0..8).flat_map(|block| Digest::of([block]).0).skip(5).collect());
        wasi.secure_random(cycle()).insecure_random(cycle());
    }
    wasi
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let ctx = self.wasi.get_or_insert_with(|| {
            empty_wasi(&self.imports.sink, self.clock, self.is_deterministic).build().into()
        });
        WasiCtxView { ctx, table: &mut self.table }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { hooks: &mut self.imports, table: &mut self.table, ctx: &mut self.http }
    }
}

/// The guest's clock. It reads tokio's clock, so when that is paused, time advances only while the guest
/// sleeps.
#[derive(Clone, Copy)]
struct Clock {
    start: Instant,
    epoch: Duration,
}

impl HostMonotonicClock for Clock {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        (MONOTONIC_START + self.start.elapsed()).as_nanos().try_into().unwrap_or(u64::MAX)
    }
}

impl HostWallClock for Clock {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(1)
    }

    fn now(&self) -> Duration {
        self.epoch.saturating_add(self.start.elapsed())
    }
}
