//! Takes a component or a core module apart into its sections, and puts sections together again.

use wasmparser::BinaryReader;

const HEADER_SIZE: usize = 8;

/// The ids of a component's sections.
pub const MODULE_SECTION: u8 = 1;
pub const INSTANCE_SECTION: u8 = 2;
pub const CORE_TYPE_SECTION: u8 = 3;
pub const COMPONENT_SECTION: u8 = 4;

/// Returns the id and the contents of each section. A nested module or component is one section.
pub fn sections(binary: &[u8]) -> wasmparser::Result<Vec<(u8, &[u8])>> {
    let mut reader = BinaryReader::new(binary, 0);
    reader.read_bytes(HEADER_SIZE)?;
    let mut sections = Vec::new();
    while !reader.eof() {
        sections.push((reader.read_u8()?, read_sized(&mut reader)?));
    }
    Ok(sections)
}

/// Copies a component or a module. `write` appends what takes the place of each section.
pub fn rewrite<'a>(
    binary: &'a [u8],
    mut write: impl FnMut(&mut Vec<u8>, u8, &'a [u8]) -> anyhow::Result<()>,
) -> anyhow::Result<Vec<u8>> {
    let sections = sections(binary)?;
    let mut output = binary[..HEADER_SIZE].to_vec();
    for (id, section) in sections {
        write(&mut output, id, section)?;
    }
    Ok(output)
}

pub fn write_section(output: &mut Vec<u8>, id: u8, contents: &[u8]) {
    output.push(id);
    write_sized(output, contents);
}

pub fn read_sized<'a>(reader: &mut BinaryReader<'a>) -> wasmparser::Result<&'a [u8]> {
    let size = reader.read_var_u32()?;
    reader.read_bytes(size as usize)
}

/// Writes the bytes after their length, which is in LEB128.
pub fn write_sized(output: &mut Vec<u8>, bytes: &[u8]) {
    let mut size = bytes.len();
    while size >= 0x80 {
        output.push(size as u8 | 0x80);
        size >>= 7;
    }
    output.push(size as u8);
    output.extend_from_slice(bytes);
}
