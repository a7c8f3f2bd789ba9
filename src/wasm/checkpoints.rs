//! Prepares a component for profiling, by adding a check of its fuel wherever control leaves a function.
//!
//! Wasmtime checks fuel only on entering a function or a loop, and only there can a sample be taken. The fuel
//! of a function without a loop would therefore be charged to whichever function runs next. An empty loop
//! is one more check, and costs no fuel, so the changed component burns exactly what the original does.

use anyhow::ensure;
use wasmparser::{BinaryReader, FunctionBody, Operator, Parser};

use super::{
    binary::{self, COMPONENT_SECTION, MODULE_SECTION, read_sized, write_section, write_sized},
    file::HookFile,
};
use crate::config::source::Source;

/// A larger component holds an interpreter, which would take minutes to compile again.
const SIZE_LIMIT: u64 = 8 << 20;
const NESTING_LIMIT: usize = 32;

/// The instructions `loop` and `end`.
const EMPTY_LOOP: [u8; 3] = [0x03, 0x40, 0x0b];
const CODE_SECTION: u8 = 10;

/// Returns a copy of the hook with the checks, or `None` if it is too large or cannot be read.
pub fn added_to(file: &HookFile) -> Option<HookFile> {
    if file.size > SIZE_LIMIT {
        return None;
    }
    let bytes = rewrite(&file.bytes().ok()?, 0).ok()?;
    HookFile::from_bytes(&Source::File(file.label.clone().into()), bytes).ok()
}

/// Rewrites a component or a core module.
fn rewrite(bytes: &[u8], nesting: usize) -> anyhow::Result<Vec<u8>> {
    ensure!(nesting < NESTING_LIMIT, "it is nested too deeply");
    binary::rewrite(bytes, |output, id, section| {
        match (Parser::is_component(bytes), id) {
            (true, MODULE_SECTION | COMPONENT_SECTION) => {
                write_section(output, id, &rewrite(section, nesting + 1)?)
            }
            (false, CODE_SECTION) => write_section(output, id, &rewrite_code(section)?),
            _ => write_section(output, id, section),
        }
        Ok(())
    })
}

fn rewrite_code(section: &[u8]) -> anyhow::Result<Vec<u8>> {
    let mut reader = BinaryReader::new(section, 0);
    let count = reader.read_var_u32()?;
    let mut output = section[..reader.current_position()].to_vec();
    for _ in 0..count {
        write_sized(&mut output, &rewrite_function(read_sized(&mut reader)?)?);
    }
    Ok(output)
}

fn rewrite_function(body: &[u8]) -> anyhow::Result<Vec<u8>> {
    let mut operators = FunctionBody::new(BinaryReader::new(body, 0)).get_operators_reader()?;
    let mut output = body[..operators.original_position()].to_vec();
    let mut open_blocks = 0;
    while !operators.eof() {
        let (operator, start) = operators.read_with_offset()?;
        if may_leave_function(&operator, open_blocks) {
            output.extend(EMPTY_LOOP);
        }
        output.extend_from_slice(&body[start..operators.original_position()]);
        use Operator::{Block, End, If, Loop, TryTable};
        match operator {
            Block { .. } | Loop { .. } | If { .. } | TryTable { .. } => open_blocks += 1,
            End => open_blocks = open_blocks.saturating_sub(1),
            _ => {}
        }
    }
    Ok(output)
}

fn may_leave_function(operator: &Operator<'_>, open_blocks: u32) -> bool {
    use Operator::*;
    match operator {
        Call { .. } | CallIndirect { .. } | CallRef { .. } => true,
        Return | ReturnCall { .. } | ReturnCallIndirect { .. } | ReturnCallRef { .. } => true,
        Throw { .. } | ThrowRef | Unreachable => true,
        End => open_blocks == 0,
        Br { relative_depth } | BrIf { relative_depth } => *relative_depth == open_blocks,
        BrTable { targets } => {
            targets.targets().flatten().chain([targets.default()]).any(|depth| depth == open_blocks)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_precedes_each_way_out_of_a_function_in_a_nested_module() {
        let component = |check: &str| {
            wat::parse_str(format!(
                "(component (component (core module (func
                   block i32.const 0 br_if 0 i32.const 0 {check} br_if 1 i32.const 0 {check} br_table 0 1 end
                   {check} call 0 {check} return {check}))))"
            ))
            .unwrap()
        };
        assert_eq!(rewrite(&component(""), 0).unwrap(), component("loop end"));
    }
}
