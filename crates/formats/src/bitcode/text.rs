//! The strings of a module: its source's name, its string constants and its inline assembly.

use super::module::CONSTANTS_BLOCK;
use super::stream::{Block, Item};
use super::{MODULE_BLOCK, module_blocks};
use crate::Error;

const FUNCTION_BLOCK: u64 = 12;

/// A function's constants come after this record, and before its first instruction.
const DECLARE_BLOCKS: u64 = 1;

/// Whether any of them `is_wanted`. Bitcode packs characters, so searching its bytes finds none.
pub fn any_text(bytes: &[u8], mut is_wanted: impl FnMut(&[u8]) -> bool) -> Result<bool, Error> {
    for block in module_blocks(bytes)? {
        if search(block, &mut is_wanted)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn search(mut block: Block<'_>, is_wanted: &mut impl FnMut(&[u8]) -> bool) -> Result<bool, Error> {
    while let Some(item) = block.next_item()? {
        let is_found = match (block.kind, item) {
            (FUNCTION_BLOCK, Item::Record(record)) if record.code != DECLARE_BLOCKS => break,
            (_, Item::Record(record)) => is_wanted(&record.bytes()),
            (outer, Item::Block(inner)) => match (outer, inner.kind) {
                (MODULE_BLOCK, FUNCTION_BLOCK)
                | (MODULE_BLOCK | FUNCTION_BLOCK, CONSTANTS_BLOCK) => search(inner, is_wanted)?,
                _ => false,
            },
        };
        if is_found {
            return Ok(true);
        }
    }
    Ok(false)
}
