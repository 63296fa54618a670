//! What a linker reads of bitcode: the symbol table that LLVM writes after the modules, and whether
//! a module is meant for ThinLTO.

use super::stream::{Block, Item};
use super::{STRING_TABLE_BLOCK, module_blocks, take_file};
use crate::Error;
use crate::reader::Reader;

const METADATA_BLOCK: u64 = 15;
const THIN_SUMMARY_BLOCK: u64 = 20;
const SYMBOL_TABLE_BLOCK: u64 = 25;

/// Where the table's header has the offset and the count of each list.
const SYMBOLS: u64 = 28;
const DEPENDENT_LIBRARIES: u64 = 68;
const SYMBOL_SIZE: u64 = 24;

const VISIBILITY: u32 = 0b11;
const HIDDEN: u32 = 1;
const UNDEFINED: u32 = 1 << 3;
const WEAK: u32 = 1 << 4;
const COMMON: u32 = 1 << 5;
const THREAD_LOCAL: u32 = 1 << 8;
const MAY_BE_OMITTED: u32 = 1 << 9;
const GLOBAL: u32 = 1 << 10;
const OF_LLVM: u32 = 1 << 11;

/// A symbol that takes part in a link, from ELF or from bitcode.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct External<'a> {
    /// It need not be UTF-8.
    pub name: &'a [u8],
    /// Whether the file defines it or only uses it.
    pub role: Role,
    /// Whether another definition may replace this one, or the reference may stay unresolved.
    pub is_weak: bool,
    /// Whether each thread has its own.
    pub is_thread_local: bool,
    /// Whether a linked file must offer it to others.
    pub is_exported: bool,
}

/// What a file does with a symbol.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It defines it.
    Definition,
    /// It defines it as zeros, unless another file gives it a value.
    Common,
    /// It only uses it.
    Reference,
}

/// The file's symbols, in the order in which LLVM's link-time optimizer expects to hear of them.
pub fn externals(bytes: &[u8]) -> Result<Vec<External<'_>>, Error> {
    let [table, strings] = tables(bytes)?;
    let (offset, count) = list(table, SYMBOLS)?;
    let mut records = table.part("bitcode's symbols", offset, count * SYMBOL_SIZE)?;
    let mut externals = Vec::new();
    for _ in 0..count {
        let record = records.take("a bitcode symbol", SYMBOL_SIZE)?;
        let (name_offset, name_size) = list(record, 0)?;
        let flags = record.part("a symbol's flags", SYMBOL_SIZE - 4, 4)?.u32()?;
        let has = |flag: u32| flags & flag != 0;
        if has(GLOBAL) && !has(OF_LLVM) {
            externals.push(External {
                name: strings.part("a symbol's name", name_offset, name_size)?.bytes(),
                role: match (has(UNDEFINED), has(COMMON)) {
                    (true, _) => Role::Reference,
                    (_, true) => Role::Common,
                    _ => Role::Definition,
                },
                is_weak: has(WEAK),
                is_thread_local: has(THREAD_LOCAL),
                is_exported: flags & VISIBILITY != HIDDEN && !has(MAY_BE_OMITTED),
            });
        }
    }
    Ok(externals)
}

/// Whether `#pragma comment(lib, ...)` makes a linker search for libraries.
pub fn has_dependent_libraries(bytes: &[u8]) -> Result<bool, Error> {
    Ok(list(tables(bytes)?[0], DEPENDENT_LIBRARIES)?.1 > 0)
}

/// Whether a linker will optimize it apart from the other modules.
pub fn is_thin(bytes: &[u8]) -> Result<bool, Error> {
    for mut module in module_blocks(bytes)? {
        while let Some(item) = module.next_item()? {
            if matches!(item, Item::Block(block) if block.kind == THIN_SUMMARY_BLOCK) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// A copy that can be merged with modules for full LTO. The two kinds give one of the module's flags
/// different values, which LLVM takes for an error, and it ignores a flag of an unknown name.
pub fn mergeable(bytes: &[u8]) -> Result<Vec<u8>, Error> {
    const FLAG: &[u8] = b"EnableSplitLTOUnit";
    let mut copy = bytes.to_vec();
    for mut module in module_blocks(bytes)? {
        while let Some(item) = module.next_item()? {
            let Item::Block(mut metadata @ Block { kind: METADATA_BLOCK, .. }) = item else {
                continue;
            };
            // The first record holds all of the block's strings.
            let strings = metadata.next_record()?.map_or(&[][..], |record| record.blob);
            if let Some(at) = strings.windows(FLAG.len()).rposition(|it| it == FLAG) {
                copy[strings.as_ptr().addr() - bytes.as_ptr().addr() + at] = b'_';
            }
        }
    }
    Ok(copy)
}

/// The symbol table, and the string table that holds its names.
fn tables(bytes: &[u8]) -> Result<[Reader<'_>; 2], Error> {
    let mut input = Reader::new("bitcode", bytes);
    let mut blocks = take_file(&mut input)?;
    let mut blob = |kind, name| {
        let block = blocks.iter_mut().rfind(|block| block.kind == kind);
        let record = block.map(|block| block.next_record()).transpose()?.flatten();
        Ok(Reader::new(name, record.ok_or_else(|| input.expected(name))?.blob))
    };
    Ok([blob(SYMBOL_TABLE_BLOCK, "a symbol table")?, blob(STRING_TABLE_BLOCK, "a string table")?])
}

/// The offset and the length of a list or a string.
fn list(table: Reader<'_>, at: u64) -> Result<(u64, u64), Error> {
    let mut field = table.part("a list's place", at, 8)?;
    Ok((field.u32()?.into(), field.u32()?.into()))
}
