//! Takes a hole out of the file, but not out of memory: a segment ends in zeros there, as for `.bss`.
//!
//! A program that knows a container's address may know its old size too, and read that much.

use std::ops::Range;

use anyhow::Result;
use goblin::elf::program_header::{PF_R, PF_W};
use goblin::elf::section_header::{SHF_ALLOC, SHT_NOBITS, SHT_PROGBITS};
use goblin::elf::{ProgramHeader, SectionHeader};

use super::addresses::Host;
use super::loads::{addresses, in_file, in_memory, is_load, offset_of, stored, taken};
use super::table_room::{end_of_table, is_for_the_loader, is_library};
use crate::elf::{Rewrite, overlap};

/// GNU strip ends a segment with its last section. So one of these covers the unused end of what is
/// stored, and the other the zeros after that.
const SECTIONS: [(&str, u32); 2] = [(".offload.pad", SHT_PROGBITS), (".offload.zeros", SHT_NOBITS)];

pub(super) struct Zeros {
    page: u64,
    /// Of a segment that ends in zeros.
    flags: u32,
    /// The host's own code and data, whose protection never changes.
    protected: Vec<Range<u64>>,
    /// The addresses of the segments that may need those sections.
    edited: Vec<Range<u64>>,
}

/// Empties the sections of earlier edits, and returns the addresses that they had.
pub(super) fn remove_sections(host: &Host<'_>, rewrite: &mut Rewrite) -> Vec<Range<u64>> {
    let all = SECTIONS.iter().flat_map(|(name, _)| host.all_named(name)).map(|index| {
        let section = &mut rewrite.sections[index];
        // GNU strip takes an unloaded section without contents for a part of every segment.
        (section.sh_type, section.sh_flags) = (SHT_PROGBITS, 0);
        (section.sh_addr, section.sh_size) = (0, 0);
        addresses(host.section(index))
    });
    all.collect()
}

/// Read-only zeros cost nothing where the kernel does not overcommit. But only glibc's loader can be
/// trusted with them: musl's does not map them, and QEMU's starts no such program.
fn can_be_read_only(host: &Host<'_>, rewrite: &Rewrite) -> bool {
    let names = host.file.data_of(".dynstr").unwrap_or_default();
    is_library(host, rewrite) && memchr::memmem::find(names, b"libc.so.6\0").is_some()
}

/// The part of `whole` that fills `stored` from the file, and has zeros from there to `end`.
fn part(whole: &ProgramHeader, stored: Range<u64>, end: u64) -> ProgramHeader {
    let skipped = stored.start - whole.p_vaddr;
    ProgramHeader {
        p_offset: whole.p_offset + skipped,
        p_vaddr: stored.start,
        p_paddr: whole.p_paddr.wrapping_add(skipped),
        p_filesz: stored.end - stored.start,
        p_memsz: end.max(stored.end) - stored.start,
        ..*whole
    }
}

impl Zeros {
    pub(super) fn new(
        host: &Host<'_>,
        rewrite: &Rewrite,
        emptied: &[Range<u64>],
        page: u64,
    ) -> Self {
        let loads = rewrite.segments.iter().filter(|it| is_load(it)).map(in_memory);
        let edited = loads.filter(|load| emptied.iter().any(|it| overlap(it, load))).collect();
        let protected = (0..host.file.sections.len())
            .filter(|&it| !host.holds_images(it) && !is_for_the_loader(host, host.section(it)))
            .map(|it| &rewrite.sections[it]);
        let flags = if can_be_read_only(host, rewrite) { PF_R } else { PF_R | PF_W };
        Self { page, flags, protected: taken(protected), edited }
    }

    /// Returns the bytes that leave the file. Changes nothing unless there are some, or a segment goes.
    pub(super) fn cut(
        &self,
        segments: &mut Vec<ProgramHeader>,
        hole: &Range<u64>,
    ) -> Option<Range<u64>> {
        let number =
            segments.iter().position(|it| is_load(it) && stored(it).contains(&hole.start))?;
        let whole = segments[number].clone();
        let after = part(&whole, hole.end..stored(&whole).end, in_memory(&whole).end);
        let end = if after.p_filesz > 0 { hole.end } else { in_memory(&whole).end };
        let whole_pages = |start: u64| {
            start..start + after.p_offset.saturating_sub(start) / self.page * self.page
        };

        let previous = segments[..number].iter_mut().rfind(|it| is_load(it));
        let (mut parts, removed) = match previous.filter(|it| self.can_reach(it, hole.start)) {
            // Zeros that are there already only have to get longer.
            Some(previous) if hole.start == whole.p_vaddr => {
                previous.p_memsz = end - previous.p_vaddr;
                (Vec::new(), whole_pages(whole.p_offset))
            }
            _ => {
                let parts = self.before(&whole, hole.start..end);
                let removed = whole_pages(in_file(&parts[1]).end);
                (parts.to_vec(), Some(removed).filter(|it| !it.is_empty())?)
            }
        };
        parts.push(after);
        segments.splice(number..=number, parts.into_iter().filter(|it| it.p_filesz > 0));
        // A loader refuses a segment whose offset and address disagree in its alignment.
        for later in segments.iter_mut().filter(|it| is_load(it) && it.p_offset > removed.start) {
            later.p_align = later.p_align.min(self.page);
        }
        Some(removed)
    }

    /// What takes the place of `whole` up to the end of the `zeros`: the part that must keep its
    /// protection, which may be empty, and the part that ends in them.
    fn before(&self, whole: &ProgramHeader, zeros: Range<u64>) -> [ProgramHeader; 2] {
        let p_flags = if whole.is_write() { whole.p_flags } else { self.flags };
        let is_protected = p_flags != whole.p_flags
            && self.protected.iter().any(|it| overlap(it, &(whole.p_vaddr..zeros.start)));
        let start =
            if is_protected { zeros.start.next_multiple_of(self.page) } else { whole.p_vaddr };
        // strip and patchelf together damage a segment that has no contents.
        let end = zeros.start.max(start + 1);
        // To clear a part of a read-only page, glibc splits the mapping. HIP reads no container across two.
        let end = if p_flags & PF_W == 0 { end.next_multiple_of(self.page) } else { end };
        let last = ProgramHeader { p_flags, ..part(whole, start..end, zeros.end) };
        [part(whole, whole.p_vaddr..start, start), last]
    }

    /// Whether the segment ends in zeros, in the page before `address` or at it.
    fn can_reach(&self, load: &ProgramHeader, address: u64) -> bool {
        load.p_memsz > load.p_filesz && address <= in_memory(load).end.next_multiple_of(self.page)
    }

    /// Gives the end of each edited segment its sections.
    pub(super) fn cover(self, host: &Host<'_>, rewrite: &mut Rewrite) -> Result<()> {
        let (taken, table) = (taken(&rewrite.sections), end_of_table(host, rewrite));
        let loads = rewrite.segments.iter().filter(|it| is_load(it));
        let loads = loads.filter(|load| self.edited.iter().any(|it| overlap(it, &in_memory(load))));
        let (mut pads, mut zeros) = (Vec::new(), Vec::new());
        for load in loads {
            let (whole, stored) = (in_memory(load), stored(load));
            let ends = taken.iter().filter(|it| overlap(it, &whole)).map(|it| it.end);
            let used =
                ends.chain(whole.contains(&table).then_some(table)).fold(whole.start, u64::max);
            let offset = offset_of(std::slice::from_ref(load), &(used..used));
            pads.extend(offset.map(|it| (used..stored.end, it)));
            zeros.push((used.max(stored.end)..whole.end, in_file(load).end));
        }
        for ((name, sh_type), all) in SECTIONS.into_iter().zip([pads, zeros]) {
            let mut old = host.all_named(name);
            for (range, sh_offset) in all.into_iter().filter(|it| !it.0.is_empty()) {
                let added = || rewrite.add_section(name, SectionHeader::default());
                let index = old.next().map_or_else(added, Ok)?;
                rewrite.sections[index] = SectionHeader {
                    sh_name: rewrite.sections[index].sh_name,
                    sh_type,
                    sh_flags: SHF_ALLOC.into(),
                    sh_addr: range.start,
                    sh_offset,
                    sh_size: range.end - range.start,
                    sh_addralign: 1,
                    ..SectionHeader::default()
                };
            }
        }
        Ok(())
    }
}
