//! Gets the state of a running interpreter out of its component, and writes that state into a copy.
//!
//! The state is one memory and the mutable globals. Tables do not change after the start. The `wasmtime-wizer`
//! crate does this job for a whole program, but it rewrites each module, which would have to be compiled again,
//! and it refuses the nested component that jco makes.

use anyhow::{Context, bail, ensure};
use wasm_encoder::{
    Alias, CanonicalFunctionSection, CanonicalOption, CodeSection, ComponentAliasSection,
    ComponentExportKind, ComponentExportSection, ComponentSection, ComponentTypeSection, ComponentValType,
    ConstExpr, DataSection, EntityType, ExportKind, ExportSection, Function, FunctionSection, GlobalSection,
    GlobalType, ImportSection, InstanceSection, MemArg, MemorySection, MemoryType, ModuleArg,
    PrimitiveValType, RefType, Section, SectionId, TableSection, TableType, TypeSection, ValType,
    reencode::{Reencode, RoundtripReencoder},
};
use wasmparser::{
    BinaryReader, ExternalKind, Instance, Parser, Payload, SectionLimited, TypeRef, ValidPayload, Validator,
};

use crate::wasm::binary::{self, COMPONENT_SECTION, INSTANCE_SECTION, MODULE_SECTION};

/// The export that returns the memory, followed by the value of each mutable global.
pub const DUMP: &str = "hookcage-dump";

/// The functions with which WASI's adapter and its libc forget their handles, which no later instance has.
const RESETS: [&str; 2] = ["reset_adapter_state", "__wasilibc_reset_preopens"];

const PAGE_BITS: u32 = 16;
const GLOBAL_SIZE: usize = size_of::<i32>();

/// The length of the runs of zeros that are left out of the data. It doubles until the segments are few enough.
const BLOCK_SIZE: usize = 128;
const SEGMENTS_LIMIT: usize = 10_000;

/// What a core module holds of the state.
#[derive(Default)]
struct Holdings<'a> {
    /// Each mutable global that it defines, by its index, with a name under which it is exported.
    globals: Vec<(u32, Option<&'a str>)>,
    /// The name under which it exports the memory that it defines.
    memory: Option<&'a str>,
    resets: Vec<&'a str>,
}

impl<'a> Holdings<'a> {
    fn of(module: &'a [u8]) -> anyhow::Result<Self> {
        let (mut holdings, mut next_global, mut memories) = (Self::default(), 0, 0);
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::ImportSection(section) => {
                    for import in section.into_imports() {
                        next_global += u32::from(matches!(import?.ty, TypeRef::Global(_)));
                    }
                }
                Payload::MemorySection(section) => memories = section.count(),
                Payload::GlobalSection(section) => {
                    for (index, global) in (next_global..).zip(section) {
                        let ty = global?.ty;
                        if ty.mutable {
                            ensure!(ty.content_type == wasmparser::ValType::I32, "a global is not an i32");
                            holdings.globals.push((index, None));
                        }
                    }
                }
                Payload::ExportSection(section) => {
                    for export in section {
                        holdings.note(export?, memories > 0);
                    }
                }
                Payload::CodeSectionStart { .. } => break,
                _ => {}
            }
        }
        ensure!(memories == u32::from(holdings.memory.is_some()), "a memory is not exported");
        Ok(holdings)
    }

    fn note(&mut self, export: wasmparser::Export<'a>, has_memory: bool) {
        match export.kind {
            ExternalKind::Func if RESETS.contains(&export.name) => self.resets.push(export.name),
            ExternalKind::Memory if has_memory => self.memory = Some(export.name),
            ExternalKind::Global => {
                if let Ok(at) = self.globals.binary_search_by_key(&export.index, |(index, _)| *index) {
                    self.globals[at].1 = Some(export.name);
                }
            }
            _ => {}
        }
    }
}

/// Returns the component that has the interpreter's modules. That is the base itself, or else the largest
/// component in it.
fn interpreter(base: &[u8]) -> anyhow::Result<&[u8]> {
    let sections = binary::sections(base)?;
    if sections.iter().any(|(id, _)| *id == MODULE_SECTION) {
        return Ok(base);
    }
    let nested = sections.into_iter().filter(|(id, _)| *id == COMPONENT_SECTION);
    nested.map(|(_, component)| component).max_by_key(|component| component.len()).context("it has no code")
}

/// Copies the base. `change` returns the replacement of a module of the interpreter, if there is one.
fn with_modules(
    base: &[u8],
    mut change: impl FnMut(&[u8]) -> anyhow::Result<Option<Vec<u8>>>,
) -> anyhow::Result<Vec<u8>> {
    let interpreter = interpreter(base)?;
    let changed = binary::rewrite(interpreter, |output, id, section| {
        let changed = if id == MODULE_SECTION { change(section)? } else { None };
        binary::write_section(output, id, changed.as_deref().unwrap_or(section));
        Ok(())
    })?;
    if std::ptr::eq(interpreter, base) {
        return Ok(changed);
    }
    binary::rewrite(base, |output, id, section| {
        binary::write_section(
            output,
            id,
            if std::ptr::eq(section, interpreter) { &changed } else { section },
        );
        Ok(())
    })
}

fn items<'a, T: wasmparser::FromReader<'a>>(section: &'a [u8]) -> wasmparser::Result<SectionLimited<'a, T>> {
    SectionLimited::new(BinaryReader::new(section, 0))
}

/// Returns the base with an export for each mutable global. The functions below take that.
pub fn expose(base: &[u8]) -> anyhow::Result<Vec<u8>> {
    with_modules(base, |module| {
        let mut hidden = Holdings::of(module)?.globals;
        hidden.retain(|(_, name)| name.is_none());
        if hidden.is_empty() {
            return Ok(None);
        }
        let exposed = binary::rewrite(module, |output, id, section| {
            if id == SectionId::Export as u8 {
                let mut exports = ExportSection::new();
                RoundtripReencoder.parse_export_section(&mut exports, items(section)?)?;
                for (index, _) in &hidden {
                    exports.export(&format!("hookcage:global{index}"), ExportKind::Global, *index);
                }
                exports.append_to(output);
            } else {
                binary::write_section(output, id, section);
            }
            Ok(())
        });
        exposed.map(Some)
    })
}

/// Returns the holdings of each module of the interpreter, with the index of its one instance.
fn instances(interpreter: &[u8]) -> anyhow::Result<Vec<(u32, Holdings<'_>)>> {
    let (mut modules, mut next_instance) = (Vec::new(), 0);
    for (id, section) in binary::sections(interpreter)? {
        if id == MODULE_SECTION {
            modules.push((None, Holdings::of(section)?));
        } else if id == INSTANCE_SECTION {
            for instance in items(section)? {
                if let Instance::Instantiate { module_index, .. } = instance? {
                    let (slot, _) = modules.get_mut(module_index as usize).context("it imports a module")?;
                    ensure!(slot.replace(next_instance).is_none(), "a module has two instances");
                }
                next_instance += 1;
            }
        }
    }
    let placed = modules.into_iter().map(|(instance, holdings)| Some((instance?, holdings)));
    placed.collect::<Option<_>>().context("a module has no instance")
}

/// Returns the base's interpreter with the export [`DUMP`].
pub fn with_dump(base: &[u8]) -> anyhow::Result<Vec<u8>> {
    let interpreter = interpreter(base)?;
    let instances = instances(interpreter)?;
    let mut memories =
        instances.iter().filter_map(|(instance, holdings)| Some((*instance, holdings.memory?)));
    let (Some((owner, memory)), None) = (memories.next(), memories.next()) else {
        bail!("it does not have exactly one memory")
    };
    // The validator counts the items of each kind. It leaves the functions' bodies to the compiler.
    let (mut validator, mut counted) = (Validator::new(), None);
    for payload in Parser::new(0).parse_all(interpreter) {
        if let ValidPayload::End(types) = validator.payload(&payload?)? {
            counted = Some(types);
        }
    }
    let counted = counted.context("it ends too soon")?;
    let counts = counted.as_ref();

    let mut output = interpreter.to_vec();
    binary::write_section(&mut output, MODULE_SECTION, &dump_module(&instances)?);
    let arguments = instances.iter().map(|(index, _)| (index.to_string(), ModuleArg::Instance(*index)));
    InstanceSection::new().instantiate(counts.module_count(), arguments).append_to_component(&mut output);
    let instance = counts.core_instance_count();
    ComponentAliasSection::new()
        .alias(Alias::CoreInstanceExport { instance, kind: ExportKind::Func, name: DUMP })
        .alias(Alias::CoreInstanceExport { instance: owner, kind: ExportKind::Memory, name: memory })
        .append_to_component(&mut output);
    let (list, mut types) = (counts.component_type_count(), ComponentTypeSection::new());
    types.defined_type().list(PrimitiveValType::U8);
    types.function().params::<_, ComponentValType>([]).result(Some(ComponentValType::Type(list)));
    types.append_to_component(&mut output);
    CanonicalFunctionSection::new()
        .lift(counts.function_count(), list + 1, [CanonicalOption::Memory(counts.memory_count())])
        .append_to_component(&mut output);
    ComponentExportSection::new()
        .export(DUMP, ComponentExportKind::Func, counts.component_function_count(), None)
        .append_to_component(&mut output);
    Ok(output)
}

fn memory_type(pages: usize) -> MemoryType {
    MemoryType { minimum: pages as u64, maximum: None, memory64: false, shared: false, page_size_log2: None }
}

/// Returns a module whose function calls the resets, and copies the globals to a new page at the memory's end.
fn dump_module(instances: &[(u32, Holdings<'_>)]) -> anyhow::Result<Vec<u8>> {
    let mut types = TypeSection::new();
    types.ty().function([], []);
    types.ty().function([], [ValType::I32]);
    let (mut imports, mut resets, mut globals) = (ImportSection::new(), 0, 0);
    for (instance, holdings) in instances {
        let instance = instance.to_string();
        if let Some(name) = holdings.memory {
            imports.import(&instance, name, memory_type(0));
        }
        for name in &holdings.resets {
            imports.import(&instance, name, EntityType::Function(0));
            resets += 1;
        }
        for (_, name) in &holdings.globals {
            let ty = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
            imports.import(&instance, name.context("a global is not exported")?, ty);
            globals += 1;
        }
    }
    let word = |index: u32| MemArg { offset: u64::from(index) * 4, align: 2, memory_index: 0 };
    let mut function = Function::new([(1, ValType::I32)]);
    let mut code = function.instructions();
    for reset in 0..resets {
        code.call(reset);
    }
    code.i32_const(1).memory_grow(0).i32_const(PAGE_BITS as i32).i32_shl().local_set(0);
    for global in 0..globals {
        code.local_get(0).global_get(global).i32_store(word(global));
    }
    // The result is the address of a list's start, which is a zero already, and of its length.
    code.local_get(0).i32_const(globals as i32 * 4).i32_add().local_tee(0);
    code.local_get(0).i32_store(word(1)).local_get(0).end();
    let mut module = wasm_encoder::Module::new();
    module.section(&types).section(&imports).section(FunctionSection::new().function(1));
    // A module with a table is not split off with the interpreter's code, which thus stays the same as a hook's.
    let table = TableType {
        element_type: RefType::FUNCREF,
        table64: false,
        minimum: 0,
        maximum: None,
        shared: false,
    };
    module.section(TableSection::new().table(table));
    module.section(ExportSection::new().export(DUMP, ExportKind::Func, resets));
    module.section(CodeSection::new().function(&function));
    Ok(module.finish())
}

/// Returns a copy of the base that starts in the state that [`DUMP`] returned.
pub fn restore(base: &[u8], dump: &[u8]) -> anyhow::Result<Vec<u8>> {
    let (memory, values) = dump.split_at(dump.len() >> PAGE_BITS << PAGE_BITS);
    let mut values = values.as_chunks::<GLOBAL_SIZE>().0.iter().map(|bytes| i32::from_le_bytes(*bytes));
    with_modules(base, |module| {
        let holdings = Holdings::of(module)?;
        let has_memory = holdings.memory.is_some();
        if holdings.globals.is_empty() && !has_memory {
            return Ok(None);
        }
        let mut restored = binary::rewrite(module, |output, id, section| {
            if id == SectionId::Global as u8 {
                globals_with(section, &mut values)?.append_to(output);
            } else if has_memory && id == SectionId::Memory as u8 {
                MemorySection::new().memory(memory_type(memory.len() >> PAGE_BITS)).append_to(output);
            } else if !has_memory || id != SectionId::Data as u8 {
                ensure!(!has_memory || id != SectionId::DataCount as u8, "its code reads data segments");
                binary::write_section(output, id, section);
            }
            Ok(())
        })?;
        if has_memory {
            data_of(memory).append_to(&mut restored);
        }
        Ok(Some(restored))
    })
}

fn globals_with(section: &[u8], values: &mut impl Iterator<Item = i32>) -> anyhow::Result<GlobalSection> {
    let mut globals = GlobalSection::new();
    for global in items::<wasmparser::Global>(section)? {
        let global = global?;
        if global.ty.mutable {
            let value = ConstExpr::i32_const(values.next().context("a global has no value")?);
            globals.global(RoundtripReencoder.global_type(global.ty)?, &value);
        } else {
            RoundtripReencoder.parse_global(&mut globals, global)?;
        }
    }
    Ok(globals)
}

fn data_of(memory: &[u8]) -> DataSection {
    let mut block_size = BLOCK_SIZE;
    let mut segments = filled_ranges(memory, block_size);
    while segments.len() > SEGMENTS_LIMIT {
        block_size *= 2;
        segments = filled_ranges(memory, block_size);
    }
    let mut data = DataSection::new();
    for range in segments {
        data.active(0, &ConstExpr::i32_const(range.start as i32), memory[range].iter().copied());
    }
    data
}

/// Returns the runs of blocks that are not all zeros.
fn filled_ranges(memory: &[u8], block_size: usize) -> Vec<std::ops::Range<usize>> {
    let (zeros, mut ranges) = (vec![0; block_size], Vec::<std::ops::Range<usize>>::new());
    for (start, block) in (0..).step_by(block_size).zip(memory.chunks(block_size)) {
        if block != &zeros[..block.len()] {
            match ranges.last_mut() {
                Some(last) if last.end == start => last.end += block.len(),
                _ => ranges.push(start..start + block.len()),
            }
        }
    }
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_blocks_of_zeros_are_left_out() {
        assert_eq!(filled_ranges(&[0, 0, 0, 1, 2, 0, 0, 0, 3], 2), [2..6, 8..9]);
    }

    #[test]
    fn a_sparse_memory_gets_no_more_segments_than_the_limit() {
        let mut memory = vec![0; BLOCK_SIZE * 4 * SEGMENTS_LIMIT];
        memory.iter_mut().step_by(BLOCK_SIZE * 2).for_each(|byte| *byte = 1);
        assert!((1..=SEGMENTS_LIMIT).contains(&(data_of(&memory).len() as usize)));
    }
}
