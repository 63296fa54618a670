//! What a link needs to know about LLVM bitcode. Types, metadata and function bodies are skipped.

mod linkage;
mod module;
mod stream;
mod text;

use std::collections::HashSet;

#[doc(hidden)]
pub use self::linkage::{External, Role, externals, has_dependent_libraries, is_thin, mergeable};
use self::module::Module;
pub use self::module::Symbol;
use self::stream::Block;
pub use self::text::any_text;
use crate::reader::Reader;
use crate::{Error, offload_binary};

const MAGIC: &[u8] = b"BC\xc0\xde";

const MODULE_BLOCK: u64 = 8;
const IDENTIFICATION_BLOCK: u64 = 13;
const STRING_TABLE_BLOCK: u64 = 23;

/// Whether `bytes` start as bitcode does.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

/// Separates bitcode files that lie back to back, with or without zeros between.
pub fn split(bytes: &[u8]) -> Result<Vec<&[u8]>, Error> {
    let mut input = Reader::new("bitcode", bytes);
    let mut files = Vec::new();
    while input.skip_padding() {
        let rest = input.bytes();
        take_file(&mut input)?;
        files.push(&rest[..rest.len() - input.bytes().len()]);
    }
    Ok(files)
}

/// The LLVM release that wrote the file, if it says so. DPC++ gives only its own version.
pub fn producer_major(bytes: &[u8]) -> Option<u32> {
    // The rest of the file is not looked at, since a later release may have changed it.
    let mut input = Reader::new("bitcode", bytes.strip_prefix(MAGIC)?);
    let mut block = Block::take(&mut input).ok()?.filter(|b| b.kind == IDENTIFICATION_BLOCK)?;
    let producer = block.next_record().ok()??.text();
    producer.strip_prefix("LLVM")?.split('.').next()?.parse().ok()
}

/// The target triple, or `""`.
pub fn triple(bytes: &[u8]) -> Result<String, Error> {
    Ok(modules(bytes)?.into_iter().next().map(|module| module.triple).unwrap_or_default())
}

/// The sections that the source has named for its functions and variables.
#[doc(hidden)]
pub fn section_names(bytes: &[u8]) -> Result<Vec<String>, Error> {
    Ok(modules(bytes)?.into_iter().flat_map(|module| module.section_names).collect())
}

/// Whether a variable is defined in `section`.
pub fn has_data_in(bytes: &[u8], section: &str) -> Result<bool, Error> {
    for mut module in modules(bytes)? {
        if !module.initializers(section)?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The contents of each variable in `section`. A module without that section is read only as far
/// as its first global.
pub fn section_contents(bytes: &[u8], section: &str) -> Result<Vec<Vec<u8>>, Error> {
    let mut contents = Vec::new();
    for module in modules(bytes)? {
        contents.extend(module.contents(section)?);
    }
    Ok(contents)
}

/// The [`section_contents`] of `.llvm.offloading`.
pub fn embedded_objects(bytes: &[u8]) -> Result<Vec<Vec<u8>>, Error> {
    section_contents(bytes, offload_binary::SECTION)
}

/// The external and internal symbols whose names are UTF-8, without LLVM's own.
pub fn symbols(bytes: &[u8]) -> Result<Vec<Symbol<'_>>, Error> {
    let mut symbols = Vec::new();
    let mut globals = Vec::new();
    let mut input = Reader::new("bitcode", bytes);
    for mut block in take_file(&mut input)? {
        match block.kind {
            MODULE_BLOCK => globals.extend(Module::new(block)?.globals()?),
            // It serves all modules since the last one.
            STRING_TABLE_BLOCK => {
                let names = block.next_record()?.map_or(&[][..], |record| record.blob);
                for global in globals.drain(..) {
                    symbols.extend(global.symbol(Reader::new("the string table", names))?);
                }
            }
            _ => {}
        }
    }
    if !globals.is_empty() {
        return Err(input.expected("a bitcode string table"));
    }

    // The two modules of a split LTO unit declare what the other defines.
    let defined: HashSet<_> = symbols.iter().filter(|s| s.is_defined).map(|s| s.name).collect();
    let mut declared = HashSet::new();
    symbols.retain(|s| s.is_defined || !defined.contains(s.name) && declared.insert(s.name));
    Ok(symbols)
}

fn modules(bytes: &[u8]) -> Result<Vec<Module<'_>>, Error> {
    module_blocks(bytes)?.map(Module::new).collect()
}

fn module_blocks(bytes: &[u8]) -> Result<impl Iterator<Item = Block<'_>>, Error> {
    let blocks = take_file(&mut Reader::new("bitcode", bytes))?;
    Ok(blocks.into_iter().filter(|block| block.kind == MODULE_BLOCK))
}

/// A file has no size of its own: it ends where no further block starts.
fn take_file<'a>(input: &mut Reader<'a>) -> Result<Vec<Block<'a>>, Error> {
    input.magic("LLVM bitcode", MAGIC)?;
    let mut blocks = Vec::new();
    while let Some(block) = Block::take(input)? {
        blocks.push(block);
    }
    if !blocks.iter().any(|block| block.kind == MODULE_BLOCK) {
        return Err(input.expected("a bitcode module"));
    }
    Ok(blocks)
}
