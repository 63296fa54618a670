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
    /// Of a segment that ends in zeros. QEMU starts no program in which such a segment is read-only.
    flags: u32,
    /// The host's own code and data, whose protection never changes.
    protected: Vec<Range<u64>>,
    /// The addresses of the segments that may need those sections.
    edited: Vec<Range<u64>>,
}

impl Zeros {
    /// Empties the sections of earlier edits, and adds their addresses to `emptied`.
    pub(super) fn new(
        host: &Host<'_>,
        rewrite: &mut Rewrite,
        emptied: &mut Vec<Range<u64>>,
        page: u64,
    ) -> Self {
        for index in SECTIONS.iter().flat_map(|(name, _)| host.all_named(name)) {
            let section = &mut rewrite.sections[index];
            emptied.push(addresses(section));
            // GNU strip takes an unloaded section without contents for a part of every segment.
            (section.sh_type, section.sh_flags) = (SHT_PROGBITS, 0);
            (section.sh_addr, section.sh_size) = (0, 0);
        }
        let loads = rewrite.segments.iter().filter(|it| is_load(it)).map(in_memory);
        let edited = loads.filter(|load| emptied.iter().any(|it| overlap(it, load))).collect();
        let protected = (0..host.file.sections.len())
            .filter(|&it| !host.holds_images(it) && !is_for_the_loader(host, host.section(it)))
            .map(|it| &rewrite.sections[it]);
        let flags = if is_library(host, rewrite) { PF_R } else { PF_R | PF_W };
        Self { page, flags, protected: taken(protected), edited }
    }

    /// Returns the bytes that leave the file. Changes nothing if that would gain nothing.
    pub(super) fn cut(
        &self,
        segments: &mut Vec<ProgramHeader>,
        hole: &Range<u64>,
    ) -> Option<Range<u64>> {
        let number =
            segments.iter().position(|it| is_load(it) && stored(it).contains(&hole.start))?;
        let whole = segments[number].clone();
        let part = |stored: Range<u64>, end: u64, p_flags| ProgramHeader {
            p_offset: whole.p_offset + (stored.start - whole.p_vaddr),
            p_vaddr: stored.start,
            p_paddr: whole.p_paddr.wrapping_add(stored.start - whole.p_vaddr),
            p_filesz: stored.end - stored.start,
            p_memsz: end - stored.start,
            p_flags,
            ..whole
        };
        let after = part(hole.end..stored(&whole).end, in_memory(&whole).end, whole.p_flags);
        let end = if after.p_filesz > 0 { hole.end } else { in_memory(&whole).end };
        let whole_pages = |start: u64| {
            start..start + after.p_offset.saturating_sub(start) / self.page * self.page
        };

        let previous = segments[..number].iter_mut().rfind(|it| is_load(it));
        let (mut parts, removed) = match previous.filter(|it| self.can_reach(it, hole.start)) {
            Some(previous) if hole.start == whole.p_vaddr => {
                previous.p_memsz = end - previous.p_vaddr;
                (Vec::new(), whole_pages(whole.p_offset))
            }
            _ => {
                let flags = if whole.is_write() { whole.p_flags } else { self.flags };
                let is_protected = flags != whole.p_flags
                    && self.protected.iter().any(|it| overlap(it, &(whole.p_vaddr..hole.start)));
                let start = match is_protected {
                    true => hole.start.next_multiple_of(self.page),
                    false => whole.p_vaddr,
                };
                // strip and patchelf together damage a segment with no contents. To clear a part of a
                // read-only page, glibc splits the mapping, and HIP reads no container across two.
                let step = if flags & PF_W == 0 { self.page } else { 1 };
                let zeros = hole.start.max(start + 1).next_multiple_of(step);
                let last = part(start..zeros, end.max(zeros), flags);
                let removed = Some(whole_pages(in_file(&last).end)).filter(|it| !it.is_empty())?;
                (vec![part(whole.p_vaddr..start, start, whole.p_flags), last], removed)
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
