//! Makes a hook's component from a base, which is an interpreter with a loader and no hook. It runs the loader,
//! and so the hook's top-level code, under limits, and saves the state that results.

mod state;

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, anyhow, bail};
use wasmtime::{
    Store, Trap,
    component::{Linker, types::ComponentItem},
};
use wasmtime_wasi::FsPerms;

use super::{
    cache::Fingerprint,
    engine,
    file::SIZE_LIMIT,
    guest::{Guest, HANDLES_LIMIT},
    interface::InterfaceName,
    linkers::Linkers,
    parts::{Loaded, PartsEntry},
};
use crate::{
    services::{access::Access, no_world::NoWorld},
    store::home::Home,
    types::{
        digest::Digest,
        fuel::{FuelLimit, FuelRule},
        quantity::{Period, Size},
        text::{self, ShowPath},
    },
};

const LOAD: &str = "hookcage-load";

/// This imports several hundred thousand lines of Python, and ends an endless loop in seconds.
const FUEL: u64 = 40_000_000_000;
/// The time limit is checked at each yield.
const FUEL_PER_YIELD: u64 = 100_000;
const MEMORY: u64 = 512 << 20;
/// Only code that sleeps gets this far without running out of fuel.
const TIME: Duration = Duration::from_secs(300);

const MESSAGE_LIMIT: usize = 64 * 1024;

const UNKNOWN_LAYOUT: &str = "the toolchain made a component that hookcage cannot load a hook into";

/// A folder that the loader sees at the path `name`. No link leads out of it.
pub struct Mount<'a> {
    pub name: String,
    pub folder: &'a Path,
    pub is_writable: bool,
}

pub struct Snapshot {
    pub component: Vec<u8>,
    /// What the loader returned.
    pub reply: String,
}

/// The error that the loader returned. Both texts are printable.
#[derive(Debug)]
pub struct LoadFailed {
    pub message: String,
    /// The end of what the hook printed.
    pub output: String,
}

impl fmt::Display for LoadFailed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if self.output.is_empty() { Ok(()) } else { write!(f, "\nIt had printed:\n{}", self.output) }
    }
}

impl std::error::Error for LoadFailed {}

#[derive(Debug)]
struct HostCall;

impl fmt::Display for HostCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "the hook calls the host while it is being built: use the log, clocks and grants only inside its methods",
        )
    }
}

impl std::error::Error for HostCall {}

/// Returns a toolchain's output in the form that [`take`] needs.
pub fn prepare(base: &[u8]) -> anyhow::Result<Vec<u8>> {
    state::expose(base).context(UNKNOWN_LAYOUT)
}

/// What [`take`] loads, and how.
pub struct Load<'a> {
    /// The result of [`prepare`], and its digest.
    pub base: &'a [u8],
    pub digest: Digest,
    pub input: &'a str,
    pub mounts: &'a [Mount<'a>],
}

pub async fn take(home: &Home, load: Load<'_>) -> anyhow::Result<Snapshot> {
    let linkers = Linkers::new(engine::plain()?);
    let loaded = compiled(home, &linkers, &load).await?;
    let mut linker = linkers.linker_for(&loaded)?.into_owned();
    refuse_host_calls(&mut linker, &loaded)?;
    let mut store = store_for(&linkers, load.mounts)?;
    let work = async {
        let instance = linker.instantiate_async(&mut store, &loaded.component).await?;
        let loader = instance.get_typed_func::<(&str,), (Result<String, String>,)>(&mut store, LOAD)?;
        let dump = instance.get_typed_func::<(), (Vec<u8>,)>(&mut store, state::DUMP)?;
        wasmtime::Result::<_>::Ok(match loader.call_async(&mut store, (load.input,)).await?.0 {
            Ok(reply) => Ok((reply, dump.call_async(&mut store, ()).await?.0)),
            Err(message) => Err(message),
        })
    };
    let ended = tokio::time::timeout(TIME, work).await;
    let Guest { limiter, imports, .. } = store.into_data();
    let printed: Vec<String> = imports.sink.take().into_iter().map(|line| line.text).collect();
    let failed = |message: &str| {
        let message = text::printable(&text::clip(message.trim_end(), MESSAGE_LIMIT));
        anyhow!(LoadFailed { message, output: text::printable(printed.join("\n").trim_end()) })
    };
    let too_much =
        |what: String| anyhow!("the hook's top-level code {what}; move that work into its methods");
    match ended {
        Ok(Ok(Ok((reply, dump)))) => {
            let component = state::restore(load.base, &dump).context(UNKNOWN_LAYOUT)?;
            if component.len() + reply.len() > SIZE_LIMIT {
                return Err(too_much(format!("makes the file larger than {}", Size(SIZE_LIMIT as u64))));
            }
            Ok(Snapshot { component, reply })
        }
        Ok(Ok(Err(message))) => Err(failed(&message)),
        Err(_) => Err(too_much(format!("takes more than {}", Period(TIME)))),
        Ok(Err(error)) if error.is::<HostCall>() => bail!(HostCall),
        Ok(Err(_)) if limiter.refused.is_some() => {
            Err(too_much(format!("takes more than {} of memory", Size(MEMORY))))
        }
        Ok(Err(error)) if error.downcast_ref() == Some(&Trap::OutOfFuel) => {
            Err(too_much(format!("has not ended after {} fuel", text::grouped(FUEL))))
        }
        Ok(Err(error)) => {
            Err(failed(&format!("the hook crashed while it was being built: {}", error.root_cause())))
        }
    }
}

/// Returns the base's interpreter with the export that dumps its state.
async fn compiled(home: &Home, linkers: &Linkers, load: &Load<'_>) -> anyhow::Result<Loaded> {
    let engine = &linkers.engine;
    let digest = Digest::of([state::DUMP.as_bytes(), &load.digest.0].concat());
    let entry = PartsEntry { home, fingerprint: Fingerprint::of(engine), digest, label: "the interpreter" };
    if let Some(loaded) = entry.look_up().and_then(|parts| parts.load(engine).ok()) {
        return Ok(loaded);
    }
    entry.fill(&state::with_dump(load.base).context(UNKNOWN_LAYOUT)?, engine).await?.load(engine)
}

/// Replaces each import that is not plain WASI with one that traps. HTTP's other interface only makes values.
fn refuse_host_calls(linker: &mut Linker<Guest>, loaded: &Loaded) -> anyhow::Result<()> {
    let (engine, types) = (loaded.component.engine(), loaded.component.component_type());
    linker.allow_shadowing(true);
    for (name, import) in types.imports(engine) {
        let is_refused =
            !name.starts_with("wasi:") || InterfaceName::parse(name).interface == "outgoing-handler";
        if is_refused && let ComponentItem::ComponentInstance(interface) = import.ty {
            let mut instance = linker.instance(name)?;
            for (name, export) in interface.exports(engine) {
                if matches!(export.ty, ComponentItem::ComponentFunc(_)) {
                    instance.func_new(name, |_, _, _, _| Err(HostCall.into()))?;
                }
            }
        }
    }
    Ok(())
}

fn store_for(linkers: &Linkers, mounts: &[Mount<'_>]) -> anyhow::Result<Store<Guest>> {
    // A hook's store serves here too, because each type of store adds its own copy of WASI to the binary.
    let access = Access::new(Arc::default(), Arc::new(NoWorld), PathBuf::new(), Vec::new());
    let rule = FuelRule::new(None, None, None);
    let mut guest = Guest::new(access, FuelLimit { rule, event_bytes: 0, reply_bytes: 0 }, MEMORY, None);
    guest.extend_wasi(|wasi| {
        for Mount { name, folder, is_writable } in mounts {
            let rights = if *is_writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
            wasi.preopened_dir(folder, name, rights)
                .map_err(|why| anyhow!("cannot open {}: {why}", folder.shown()))?;
        }
        Ok(())
    })?;
    let mut store = Store::new(&linkers.engine, guest);
    store.limiter(|guest| &mut guest.limiter);
    store.set_hostcall_fuel(MEMORY as usize);
    store.set_max_component_handles(HANDLES_LIMIT);
    store.set_fuel(FUEL)?;
    store.fuel_async_yield_interval(Some(FUEL_PER_YIELD))?;
    // Nothing advances this engine's epoch.
    store.set_epoch_deadline(1);
    Ok(store)
}
