//! What a linked file's loadable segments hold.

use std::ops::Range;

use anyhow::{Result, ensure};
use goblin::elf::header::EM_X86_64;
use goblin::elf::program_header::PT_LOAD;
use goblin::elf::section_header::SHF_TLS;
use goblin::elf::{ProgramHeader, SectionHeader};

use super::addresses::Host;
use crate::elf::{Rewrite, extent};

pub(super) const SMALLEST_PAGE: u64 = 4 << 10;
const LARGEST_PAGE: u64 = 64 << 10;
const END_OF_ADDRESSES: u64 = 1 << 61;

pub(super) fn is_load(segment: &ProgramHeader) -> bool {
    segment.p_type == PT_LOAD
}

/// The addresses that a segment fills from the file.
pub(super) fn stored(segment: &ProgramHeader) -> Range<u64> {
    segment.p_vaddr..segment.p_vaddr.saturating_add(segment.p_filesz)
}

pub(super) fn in_memory(segment: &ProgramHeader) -> Range<u64> {
    segment.p_vaddr..segment.p_vaddr.saturating_add(segment.p_memsz)
}

pub(super) fn in_file(segment: &ProgramHeader) -> Range<u64> {
    segment.p_offset..segment.p_offset.saturating_add(segment.p_filesz)
}

pub(super) fn addresses(section: &SectionHeader) -> Range<u64> {
    section.sh_addr..section.sh_addr + section.sh_size
}

/// The addresses of the sections, in their order.
pub(super) fn taken<'a>(sections: impl IntoIterator<Item = &'a SectionHeader>) -> Vec<Range<u64>> {
    let takes_room = |it: &&SectionHeader| {
        it.is_alloc()
            && it.sh_size > 0
            && (it.sh_flags & u64::from(SHF_TLS) == 0 || it.file_range().is_some())
    };
    let mut taken = Vec::from_iter(sections.into_iter().filter(takes_room).map(addresses));
    taken.sort_by_key(|it| it.start);
    taken
}

/// Fails unless the loader sees what the sections say. Returns the size of a page and the last address.
pub(super) fn check(host: &Host<'_>, rewrite: &Rewrite) -> Result<(u64, u64)> {
    let (mut end, mut page) = (0, SMALLEST_PAGE);
    for load in rewrite.segments.iter().filter(|it| is_load(it)) {
        let is_sound = end <= load.p_vaddr
            && load.p_filesz <= load.p_memsz
            && load.p_offset % SMALLEST_PAGE == load.p_vaddr % SMALLEST_PAGE;
        end = in_memory(load).end;
        ensure!(
            is_sound && end < END_OF_ADDRESSES,
            "cannot edit a file whose segments overlap or are out of order"
        );
        // Linux on x86-64 has small pages only, whatever the linker has assumed.
        if host.file.header.e_machine != EM_X86_64 {
            page = page.max(load.p_align.min(LARGEST_PAGE).next_power_of_two());
        }
    }
    for (index, section) in rewrite.sections.iter().enumerate() {
        let is_seen = !section.is_alloc()
            || extent(section).is_empty()
            || offset_of(&rewrite.segments, &host.range(index)) == Some(section.sh_offset);
        ensure!(
            is_seen,
            "cannot edit a file whose section {} is not where its segments say",
            host.name(index)
        );
    }
    let has_more = host.file.size() < host.bytes.len() as u64 && {
        let known =
            rewrite.segments.iter().map(|it| in_file(it).end).fold(host.file.size(), u64::max);
        host.bytes.iter().skip(known as usize).any(|&byte| byte != 0)
    };
    ensure!(!has_more, "cannot edit a file that has data appended to it");
    Ok((page, end))
}

pub(super) fn offset_of(segments: &[ProgramHeader], range: &Range<u64>) -> Option<u64> {
    let holds = |it: &&ProgramHeader| {
        is_load(it) && it.p_vaddr <= range.start && range.end <= stored(it).end
    };
    segments.iter().find(holds).map(|it| it.p_offset.saturating_add(range.start - it.p_vaddr))
}
