//! Makes room for more program headers.
//!
//! The table must stay where it is: older kernels and GNU strip expect it behind the file header. What
//! follows it is found only through the headers and the dynamic section, so that can move instead.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use formats::offload_binary;
use goblin::elf::SectionHeader;
use goblin::elf::dynamic::*;
use goblin::elf::header::{ET_DYN, ET_EXEC};
use goblin::elf::program_header::{PT_INTERP, PT_PHDR};
use goblin::elf::section_header::*;
use goblin::elf64::program_header::SIZEOF_PHDR;

use super::addresses::{Host, Symbol};
use super::loads::{in_file, is_load, offset_of};
use crate::Rope;
use crate::elf::{Rewrite, extent, overlap};

const MOVABLE: [u32; 8] = [
    SHT_NOTE,
    SHT_HASH,
    SHT_GNU_HASH,
    SHT_DYNSYM,
    SHT_STRTAB,
    SHT_GNU_VERSYM,
    SHT_GNU_VERNEED,
    SHT_GNU_VERDEF,
];
const TAGS: [u64; 7] =
    [DT_HASH, DT_GNU_HASH, DT_SYMTAB, DT_STRTAB, DT_VERSYM, DT_VERNEED, DT_VERDEF];
/// No section of those needs more.
const ALIGN: u64 = 16;

/// The section that takes up what is vacated and not needed yet.
const FILLER: &str = ".offload.room";

pub(super) struct Room {
    /// The bytes of the file that have to move.
    block: Range<u64>,
}

/// Older kernels start no program that has more than a page of program headers. Those of a library
/// are read by glibc, which takes about 110 bytes of stack for each, and a thread may have only 32 KiB.
pub(super) fn most_segments(host: &Host<'_>, rewrite: &Rewrite) -> usize {
    if is_library(host, rewrite) { 137 } else { 73 }
}

pub(super) fn is_library(host: &Host<'_>, rewrite: &Rewrite) -> bool {
    host.file.header.e_type == ET_DYN
        && rewrite.segments.iter().all(|it| it.p_type != PT_INTERP)
        && !host.dynamic_entries().any(|it| it.tag == DT_FLAGS_1 && it.value & DF_1_PIE != 0)
}

/// lld puts OpenMP's first image right after the table. Only a program needs the header of the table itself.
pub(super) fn give_up_own_header(host: &Host<'_>, rewrite: &mut Rewrite) {
    if is_library(host, rewrite) && Room::plan(host, rewrite, 1).is_err() {
        rewrite.segments.retain(|it| it.p_type != PT_PHDR);
    }
}

/// The addresses of the table, if it grows by a segment around each edited section and by a few more.
pub(super) fn reach(host: &Host<'_>, rewrite: &Rewrite) -> Range<u64> {
    let offset = rewrite.header.e_phoff;
    let size = (rewrite.segments.len() + 2 * host.device_sections.len() + 4) * SIZEOF_PHDR;
    let load = rewrite
        .segments
        .iter()
        .find(|it| host.is_linked && is_load(it) && in_file(it).contains(&offset));
    load.map(|it| it.p_vaddr + (offset - it.p_offset))
        .map_or(0..0, |start| start..start + size as u64)
}

/// The address after the table.
pub(super) fn end_of_table(host: &Host<'_>, rewrite: &Rewrite) -> u64 {
    reach(host, rewrite).start + (rewrite.segments.len() * SIZEOF_PHDR) as u64
}

/// Whether the section is found only through the headers, so that it can move.
pub(super) fn is_for_the_loader(host: &Host<'_>, section: &SectionHeader) -> bool {
    let name = host.file.name(section);
    section.is_alloc() && (MOVABLE.contains(&section.sh_type) || matches!(name, ".interp" | FILLER))
}

/// It comes before all other contents, unless patchelf has moved it away. It may be empty.
fn filler(host: &Host<'_>) -> Option<usize> {
    let stored = host.file.sections.iter().map(extent).filter(|it| !it.is_empty());
    let first = stored.map(|it| it.start).min()?;
    host.all_named(FILLER).find(|&it| host.section(it).sh_offset <= first)
}

impl Room {
    pub(super) fn plan(host: &Host<'_>, rewrite: &Rewrite, more: usize) -> Result<Self> {
        let end = rewrite.header.e_phoff + (rewrite.segments.len() * SIZEOF_PHDR) as u64;
        let mut needed = end..end + (more * SIZEOF_PHDR) as u64;
        let is_covered = |it| {
            is_load(it)
                && in_file(it).start <= rewrite.header.e_phoff
                && needed.end <= in_file(it).end
        };
        let is_free =
            rewrite.segments.iter().any(is_covered) && !needed.contains(&rewrite.header.e_shoff);
        ensure!(
            more == 0 || is_free,
            "cannot edit a file that has no room after its program headers"
        );

        // A segment such as PT_NOTE moves as a whole.
        let others =
            rewrite.segments.iter().filter(|it| !is_load(it) && it.p_type != PT_PHDR).map(in_file);
        let filler = filler(host);
        let sections = rewrite.sections.iter().enumerate().filter(|it| Some(it.0) != filler);
        let sections = sections.map(|(_, it)| it);
        let mut ranges = Vec::from_iter(sections.clone().map(extent).chain(others));
        ranges.sort_by_key(|it| it.start);
        let mut block = None::<Range<u64>>;
        for range in ranges {
            if overlap(&range, &needed) {
                needed.end = needed.end.max(range.end);
                let block = block.get_or_insert(range.clone());
                block.end = block.end.max(range.end);
            }
        }
        let block = block.unwrap_or_default();
        for section in sections.filter(|it| overlap(&extent(it), &block)) {
            let name = host.file.name(section);
            let remedy = match name {
                offload_binary::SECTION => ", unless --move-containers can move its images",
                _ => "",
            };
            ensure!(
                is_for_the_loader(host, section),
                "cannot edit a file in which section {name} follows the program headers{remedy}"
            );
        }
        Ok(Self { block })
    }

    pub(super) fn size(&self) -> u64 {
        self.block.end - self.block.start
    }

    /// The first address from `free` on that the block can have.
    pub(super) fn address_after(&self, free: u64) -> u64 {
        free.next_multiple_of(ALIGN) + self.block.start % ALIGN
    }

    /// Whether a page of `hole` would still be free with the block in it.
    pub(super) fn fits_in(&self, hole: &Range<u64>, page: u64) -> bool {
        self.address_after(hole.start) + self.size() + page <= hole.end
    }

    /// Moves the block to `home`, which a segment must hold.
    pub(super) fn make(&self, host: &Host<'_>, rewrite: &mut Rewrite, home: u64) -> Result<()> {
        let offset = offset_of(&rewrite.segments, &(home..home + self.size()))
            .context("there is no room for its notes")?;
        let is_moved = |it: &SectionHeader| overlap(&extent(it), &self.block);
        let new_place = |old_offset: u64| {
            (old_offset - self.block.start + offset, old_offset - self.block.start + home)
        };
        let follow = |index: usize, address: u64| {
            let section = Some(host.section(index)).filter(|it| is_moved(it))?;
            Some(new_place(section.sh_offset).1.wrapping_add(address.wrapping_sub(section.sh_addr)))
        };

        let mut patches = Vec::new();
        for symbol in host.symbols.values().flatten() {
            if let Some(address) = follow(symbol.section, symbol.address) {
                patches.extend(host.symbol_patches(symbol, &Symbol { address, ..*symbol }));
            }
        }
        for entry in host.dynamic_entries().filter(|it| TAGS.contains(&it.tag)) {
            let new = host.section_at(entry.value).and_then(|it| follow(it, entry.value));
            patches.extend(new.map(|it| (entry.offset, it.to_le_bytes().to_vec().into())));
        }
        let (patched, mut zeros) = (rewrite.contents.patch(patches)?, Rope::default());
        zeros.fill_to(self.size());
        rewrite.contents = patched
            .patch(vec![(self.block.start, zeros), (offset, patched.slice(self.block.clone()))])?;

        for (old, new) in
            host.file.sections.iter().zip(&mut rewrite.sections).filter(|it| is_moved(it.0))
        {
            (new.sh_offset, new.sh_addr) = new_place(old.sh_offset);
        }
        for segment in rewrite
            .segments
            .iter_mut()
            .filter(|it| !is_load(it) && it.p_type != PT_PHDR && overlap(&in_file(it), &self.block))
        {
            (segment.p_offset, segment.p_vaddr) = new_place(segment.p_offset);
            segment.p_paddr = segment.p_vaddr;
        }
        Ok(())
    }

    /// Covers what the table has left of the room. In a program that is no PIE, patchelf 0.14 puts the
    /// dynamic section before the first section of data if it fits there, where it is not writable.
    /// In other files it needs a table that it can move: its second run would otherwise leave the
    /// segment of its first without a section, and GNU strip damages such a segment.
    pub(super) fn fill_the_rest(&self, host: &Host<'_>, rewrite: &mut Rewrite) -> Result<()> {
        let start = rewrite.header.e_phoff + (rewrite.segments.len() * SIZEOF_PHDR) as u64;
        let old_end = filler(host).map_or(0, |it| extent(host.section(it)).end);
        let size = self.block.end.max(old_end).saturating_sub(start);
        let index = match filler(host) {
            Some(index) => index,
            None if self.size() == 0 => return Ok(()),
            None => {
                let is_fixed = host.file.header.e_type == ET_EXEC;
                let sh_type = if is_fixed { SHT_PROGBITS } else { SHT_STRTAB };
                let sh_flags = SHF_ALLOC.into();
                let header =
                    SectionHeader { sh_type, sh_flags, sh_addralign: 1, ..Default::default() };
                rewrite.add_section(FILLER, header)?
            }
        };
        let address = end_of_table(host, rewrite);
        let section = &mut rewrite.sections[index];
        (section.sh_offset, section.sh_addr, section.sh_size) = (start, address, size);
        Ok(())
    }
}
