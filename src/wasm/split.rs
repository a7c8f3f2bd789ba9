//! Splits a component that holds an interpreter into two, so that the interpreter is compiled only once.
//!
//! Each large core module that has only code moves into a component of its own, which exports it. The rest imports
//! it from there. No function changes, so the two parts burn the same fuel as the whole.

use anyhow::{Context, bail, ensure};
use wasm_encoder::{
    Alias, ComponentAliasSection, ComponentExportKind, ComponentExportSection, ComponentImportSection,
    ComponentOuterAliasKind, ComponentSection, ComponentTypeRef, CoreTypeSection, EntityType, ModuleType,
    reencode::{Reencode, RoundtripReencoder},
};
use wasmparser::{ExternalKind, Parser, Payload, TypeRef};

use super::binary::{self, COMPONENT_SECTION, CORE_TYPE_SECTION, MODULE_SECTION};

/// A smaller module compiles in about the time that it takes to import it.
const SMALLEST_MOVED: usize = 16 * 1024;

pub struct Split {
    /// A component that exports the modules.
    pub code: Vec<u8>,
    /// The component, with an import in place of each of those modules.
    pub rest: Vec<u8>,
}

/// Fails for a component whose indexes the imports would shift. No toolchain of ours makes one.
pub fn split(component: &[u8]) -> anyhow::Result<Split> {
    let sections = binary::sections(component)?;
    let has = |wanted| sections.iter().any(|(id, _)| *id == wanted);
    ensure!(!has(CORE_TYPE_SECTION), "it has core types of its own");
    let has_own_modules = has(MODULE_SECTION);
    let mut code = Code { bytes: wasm_encoder::Component::new().finish(), count: 0 };
    let rest = binary::rewrite(component, |rest, id, section| {
        if id == COMPONENT_SECTION && !has_own_modules {
            let nested = code.take_nested(section, rest)?;
            binary::write_section(rest, id, &nested);
        } else if id != MODULE_SECTION || code.take(section, rest).is_none() {
            binary::write_section(rest, id, section);
        }
        Ok(())
    })?;
    Ok(Split { code: code.finish(), rest })
}

struct Code {
    bytes: Vec<u8>,
    count: u32,
}

impl Code {
    /// Moves the module here if it qualifies, appends its import to `rest`, and returns its number.
    fn take(&mut self, module: &[u8], rest: &mut Vec<u8>) -> Option<u32> {
        if module.len() < SMALLEST_MOVED {
            return None;
        }
        let (number, mut types) = (self.count, CoreTypeSection::new());
        types.ty().module(&type_of_code(module).ok()?);
        types.append_to_component(rest);
        let mut imports = ComponentImportSection::new();
        imports.import(name(number).as_str(), ComponentTypeRef::Module(number)).append_to_component(rest);
        binary::write_section(&mut self.bytes, MODULE_SECTION, module);
        self.count += 1;
        Some(number)
    }

    /// Moves the modules of a nested component, and returns a copy that takes them from its parent, `rest`.
    fn take_nested(&mut self, nested: &[u8], rest: &mut Vec<u8>) -> anyhow::Result<Vec<u8>> {
        binary::rewrite(nested, |copy, id, section| {
            if id == MODULE_SECTION
                && let Some(index) = self.take(section, rest)
            {
                let alias = Alias::Outer { kind: ComponentOuterAliasKind::CoreModule, count: 1, index };
                ComponentAliasSection::new().alias(alias).append_to_component(copy);
            } else {
                binary::write_section(copy, id, section);
            }
            Ok(())
        })
    }

    fn finish(mut self) -> Vec<u8> {
        let mut exports = ComponentExportSection::new();
        for number in 0..self.count {
            exports.export(name(number).as_str(), ComponentExportKind::Module, number, None);
        }
        exports.append_to_component(&mut self.bytes);
        self.bytes
    }
}

fn name(number: u32) -> String {
    format!("hookcage-code-m{number}")
}

/// Returns the type of a module. Fails if it defines a memory or a table: those hold what changes from build to
/// build, and the instance pool can count only the ones that it sees in the rest.
fn type_of_code(module: &[u8]) -> anyhow::Result<ModuleType> {
    let (mut ty, mut convert) = (ModuleType::new(), RoundtripReencoder);
    let (mut functions, mut globals, mut tags) = (Vec::new(), Vec::new(), Vec::new());
    for payload in Parser::new(0).parse_all(module) {
        match payload? {
            Payload::TypeSection(section) => {
                for function in section.into_iter_err_on_gc_types() {
                    ty.ty().func_type(&convert.func_type(function?)?);
                }
            }
            Payload::ImportSection(section) => {
                for import in section.into_imports() {
                    let import = import?;
                    let entity = convert.entity_type(import.ty)?;
                    ty.import(import.module, import.name, entity);
                    match import.ty {
                        TypeRef::Func(_) | TypeRef::FuncExact(_) => functions.push(entity),
                        TypeRef::Global(_) => globals.push(entity),
                        TypeRef::Tag(_) => tags.push(entity),
                        TypeRef::Table(_) | TypeRef::Memory(_) => {}
                    }
                }
            }
            Payload::FunctionSection(section) => {
                for index in section {
                    functions.push(EntityType::Function(index?));
                }
            }
            Payload::GlobalSection(section) => {
                for global in section {
                    globals.push(convert.global_type(global?.ty)?.into());
                }
            }
            Payload::TagSection(section) => {
                for tag in section {
                    tags.push(convert.tag_type(tag?)?.into());
                }
            }
            Payload::ExportSection(section) => {
                for export in section {
                    let export = export?;
                    let entities = match export.kind {
                        ExternalKind::Func | ExternalKind::FuncExact => &functions,
                        ExternalKind::Global => &globals,
                        ExternalKind::Tag => &tags,
                        ExternalKind::Table | ExternalKind::Memory => bail!("it is not only code"),
                    };
                    ty.export(export.name, *entities.get(export.index as usize).context("it is invalid")?);
                }
            }
            Payload::MemorySection(_) | Payload::TableSection(_) => bail!("it is not only code"),
            Payload::CodeSectionStart { .. } => break,
            _ => {}
        }
    }
    Ok(ty)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A component in which a large module calls into a module with `data`.
    fn interpreter(data: &str) -> String {
        let padding = "nop ".repeat(SMALLEST_MOVED);
        format!(
            r#"(component
              (core module $data (memory (export "memory") 1) (data (i32.const 0) "{data}") (func {padding}))
              (core instance $data (instantiate $data))
              (core module $code (import "data" "memory" (memory 1))
                (global (export "base") i32 (i32.const 4))
                (func (export "run") (result i32) {padding} (i32.load (i32.const 0))))
              (core instance $code (instantiate $code (with "data" (instance $data))))
              (func (export "run") (result u32) (canon lift (core func $code "run"))))"#
        )
    }

    #[test]
    fn other_data_changes_only_the_rest_also_in_a_nested_component() {
        for wrap in [|inner: String| inner, |inner| format!("(component {inner} (instance (instantiate 0)))")]
        {
            let [one, other] = ["one", "other"]
                .map(|data| split(&wat::parse_str(wrap(interpreter(data))).unwrap()).unwrap());
            assert!(one.code == other.code && one.rest != other.rest);
            for part in [one.code, one.rest] {
                assert_eq!(part.len() / SMALLEST_MOVED, 1);
                wasmparser::validate(&part).unwrap();
            }
        }
    }

    #[test]
    fn a_component_with_core_types_is_not_split() {
        assert!(split(&wat::parse_str("(component (core type (module)))").unwrap()).is_err());
    }
}
