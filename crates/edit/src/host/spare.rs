//! The addresses that an edit is free to give out.

use std::ops::Range;

use anyhow::Result;

use super::addresses::Host;
use super::{loads, table_room};
use crate::elf::Rewrite;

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

    /// The addresses of a section that its pieces can have.
    pub(super) fn usable(&self, whole: Range<u64>) -> Range<u64> {
        if self.table.contains(&whole.start) {
            self.table.end.min(whole.end)..whole.end
        } else {
            whole
        }
    }
}
