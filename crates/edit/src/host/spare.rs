//! The addresses that an edit is free to give out.

use std::ops::Range;

use anyhow::Result;
use goblin::elf::SectionHeader;
use goblin::elf::section_header::SHT_PROGBITS;

use super::addresses::Host;
use super::{loads, table_room};
use crate::elf::Rewrite;

/// An empty section whose address is the first that an edit has added to the file.
const MARK: &str = ".offload.added";

/// The linker has not seen the addresses from this one on, so no hidden way leads there.
pub(super) fn first_added(host: &Host<'_>) -> Option<u64> {
    host.all_named(MARK).map(|it| host.section(it).sh_addr).find(|&it| it != 0)
}

/// The addresses after the end of a linked file, for what no longer fits in its section.
pub(super) struct Spare {
    /// The steps in which parts of the file can move.
    pub(super) page: u64,
    pub(super) start: u64,
    pub(super) end: u64,
    /// The addresses that more program headers may take.
    table: Range<u64>,
}

impl Spare {
    pub(super) fn of(host: &Host<'_>, rewrite: &Rewrite) -> Result<Self> {
        let (page, end) = if host.is_linked { loads::check(host, rewrite)? } else { (8, 0) };
        let (start, table) = (end.next_multiple_of(page), table_room::reach(host, rewrite));
        Ok(Self { page, start, end: start, table })
    }

    pub(super) fn is_used(&self) -> bool {
        self.end > self.start
    }

    pub(super) fn mark(&self, host: &Host<'_>, rewrite: &mut Rewrite) -> Result<()> {
        if first_added(host).is_none() {
            let mark =
                SectionHeader { sh_type: SHT_PROGBITS, sh_addr: self.start, ..Default::default() };
            rewrite.add_section(MARK, mark)?;
        }
        Ok(())
    }

    /// The addresses of a section that its pieces can have.
    pub(super) fn usable(&self, whole: Range<u64>) -> Range<u64> {
        if self.table.contains(&whole.start) {
            self.table.end.min(whole.end)..whole.end
        } else {
            whole
        }
    }
}
