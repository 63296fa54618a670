//! A module's records: first its triple and section names, then its globals, then constants.

use std::collections::BTreeSet;

use super::stream::{Block, Item, Record};
use crate::Error;
use crate::reader::Reader;

pub(super) const CONSTANTS_BLOCK: u64 = 11;

const TRIPLE: u64 = 2;
const SECTION_NAME: u64 = 5;
const VARIABLE: u64 = 7;
const FUNCTION: u64 = 8;
const ALIAS: u64 = 14;
const INDIRECT_FUNCTION: u64 = 15;

const SET_TYPE: u64 = 1;
const ZEROS: u64 = 2;
const STRING: u64 = 8;
const STRING_WITHOUT_NUL: u64 = 9;

const INTERNAL: u64 = 3;
const PRIVATE: u64 = 9;
const AVAILABLE_EXTERNALLY: u64 = 12;
/// `extern_weak`, `common`, `weak`, `weak_odr`, `linkonce` and `linkonce_odr`.
const WEAK: [u64; 6] = [7, 8, 16, 17, 18, 19];

/// A function or variable that a file defines or refers to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Symbol<'a> {
    /// The name as the linker sees it.
    pub name: &'a str,
    /// Whether this file defines it.
    pub is_defined: bool,
    /// Whether another definition may replace this one, or the reference may stay unresolved.
    pub is_weak: bool,
    /// Whether other files cannot refer to it.
    pub is_local: bool,
    /// For a variable that is defined, no less than the alignment that its source asked for.
    pub align: u64,
}

/// A module that has been read as far as its first global.
pub(super) struct Module<'a> {
    pub(super) triple: String,
    pub(super) section_names: Vec<String>,
    block: Block<'a>,
    next: Option<Item<'a>>,
}

pub(super) struct Global {
    name_offset: u64,
    name_size: u64,
    linkage: u64,
    is_defined: bool,
    /// Values are numbered through the globals and on through the constants.
    initializer: Option<u64>,
    /// Counts from 1.
    section: u64,
    align: u64,
}

impl<'a> Module<'a> {
    pub(super) fn new(mut block: Block<'a>) -> Result<Self, Error> {
        let (mut triple, mut section_names) = (String::new(), Vec::new());
        let next = loop {
            match block.next_item()? {
                Some(Item::Record(record)) => match record.code {
                    TRIPLE => triple = record.text(),
                    SECTION_NAME => section_names.push(record.text()),
                    _ if is_global(&record) => break Some(Item::Record(record)),
                    _ => {}
                },
                Some(Item::Block(_)) => {}
                None => break None,
            }
        };
        Ok(Self { triple, section_names, block, next })
    }

    /// Reads on as far as the constants.
    pub(super) fn globals(&mut self) -> Result<Vec<Global>, Error> {
        let mut globals = Vec::new();
        loop {
            match &self.next {
                Some(Item::Record(record)) if is_global(record) => {
                    let short = || self.block.expected("a whole record for a bitcode global");
                    globals.push(Global::new(record).ok_or_else(short)?);
                }
                Some(Item::Block(Block { kind: CONSTANTS_BLOCK, .. })) | None => {
                    return Ok(globals);
                }
                Some(_) => {}
            }
            self.next = self.block.next_item()?;
        }
    }

    /// The numbers of the constants that initialize the variables in `section`, counted from the
    /// first constant.
    pub(super) fn initializers(&mut self, section: &str) -> Result<BTreeSet<u64>, Error> {
        let Some(index) = self.section_names.iter().position(|name| name == section) else {
            return Ok(BTreeSet::new());
        };
        let globals = self.globals()?;
        let in_section = globals.iter().filter(|global| global.section == index as u64 + 1);
        let values = in_section.filter_map(|global| global.initializer);
        Ok(values.map(|value| value.wrapping_sub(globals.len() as u64)).collect())
    }

    /// The initializers of the variables in `section`, which must be arrays of bytes. Those that
    /// are all zeros are left out.
    pub(super) fn contents(mut self, section: &str) -> Result<Vec<Vec<u8>>, Error> {
        let mut wanted = self.initializers(section)?;
        let not_bytes = self.block.expected("bytes as an embedded object's initializer");
        let mut contents = Vec::new();
        let mut number = 0;
        while !wanted.is_empty() {
            let Some(Item::Block(constants)) = &mut self.next else { return Err(not_bytes) };
            let Some(constant) = constants.next_record()? else { return Err(not_bytes) };
            if constant.code == SET_TYPE {
                continue;
            }
            if wanted.remove(&number) {
                match constant.code {
                    ZEROS => {}
                    STRING => contents.push(constant.bytes()),
                    STRING_WITHOUT_NUL => contents.push([constant.bytes(), vec![0]].concat()),
                    _ => return Err(not_bytes),
                }
            }
            number += 1;
        }
        Ok(contents)
    }
}

fn is_global(record: &Record<'_>) -> bool {
    matches!(record.code, VARIABLE | FUNCTION | ALIAS | INDIRECT_FUNCTION)
}

impl Global {
    fn new(record: &Record<'_>) -> Option<Self> {
        let (&[name_offset, name_size, _, _, body, linkage], rest) =
            record.operands.split_first_chunk()?;
        let (mut initializer, mut section, mut align) = (None, 0, 1);
        let has_body = match record.code {
            VARIABLE => {
                let &[log_align, number] = rest.first_chunk()?;
                align = 1u64.checked_shl(log_align.saturating_sub(1).try_into().ok()?)?;
                (initializer, section) = (body.checked_sub(1), number);
                initializer.is_some()
            }
            // Here the field says "only declared".
            FUNCTION => body == 0,
            _ => true,
        };
        let is_defined = has_body && linkage != AVAILABLE_EXTERNALLY;
        Some(Self { name_offset, name_size, linkage, is_defined, initializer, section, align })
    }

    /// `None` for what would not be in an object's symbol table.
    pub(super) fn symbol<'a>(&self, names: Reader<'a>) -> Result<Option<Symbol<'a>>, Error> {
        let name = names.part("a name in the string table", self.name_offset, self.name_size)?;
        // A leading 1 tells the code generator to add no prefix.
        let name = name.text().unwrap_or_default().trim_start_matches('\u{1}');
        let is_symbol = self.linkage != PRIVATE && !name.is_empty() && !name.starts_with("llvm.");
        Ok(is_symbol.then_some(Symbol {
            name,
            is_defined: self.is_defined,
            is_weak: WEAK.contains(&self.linkage),
            is_local: self.linkage == INTERNAL,
            align: self.align,
        }))
    }
}
