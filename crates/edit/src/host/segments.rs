//! Takes the pages that are no longer used out of a linked file, and adds those that are new.
//!
//! Nothing else changes its address. A segment is split in two around each hole, and what has outgrown
//! its section gets a segment after the last.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use goblin::elf::ProgramHeader;
use goblin::elf::header::EM_X86_64;
use goblin::elf::program_header::{PF_R, PF_W, PT_LOAD, PT_PHDR};
use goblin::elf::section_header::SHT_NOBITS;
use goblin::elf64::program_header::SIZEOF_PHDR;

use super::addresses::Host;
use super::holes::{self, taken};
use super::placement::{Run, Spare};
use super::table_room::MOST_SEGMENTS;
use crate::Rope;
use crate::elf::{Rewrite, extent, overlap};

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

pub(super) fn in_file(segment: &ProgramHeader) -> Range<u64> {
    segment.p_offset..segment.p_offset.saturating_add(segment.p_filesz)
}

/// Fails unless the loader sees what the sections say. Returns the size of a page and the last address.
pub(super) fn check(host: &Host<'_>, rewrite: &Rewrite) -> Result<(u64, u64)> {
    let (mut end, mut page) = (0, SMALLEST_PAGE);
    for load in rewrite.segments.iter().filter(|it| is_load(it)) {
        let is_sound = end <= load.p_vaddr
            && load.p_filesz <= load.p_memsz
            && load.p_offset % SMALLEST_PAGE == load.p_vaddr % SMALLEST_PAGE;
        end = load.p_vaddr.saturating_add(load.p_memsz);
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

/// `runs` are the new contents of the `rewritten` sections, and those of new sections.
pub(super) fn lay_out(
    host: &Host<'_>,
    rewrite: &mut Rewrite,
    rewritten: &[usize],
    runs: Vec<Run>,
    spare: &Spare,
) -> Result<()> {
    let emptied = Vec::from_iter(rewritten.iter().map(|&it| spare.usable(host.range(it))));
    let zeros = rewritten.iter().map(|&it| {
        let (section, mut zeros) = (host.section(it), Rope::default());
        zeros.fill_to(section.sh_size);
        (section.sh_offset, zeros)
    });
    rewrite.contents = rewrite.contents.patch(zeros.collect())?;
    for Run { section, start, contents } in &runs {
        // One that has no segment yet will be at the end.
        let offset = offset_of(&rewrite.segments, &(*start..start + contents.size()));
        let header = &mut rewrite.sections[*section];
        (header.sh_addr, header.sh_size) = (*start, contents.size());
        header.sh_offset = offset.unwrap_or(host.bytes.len() as u64);
    }

    // mold leaves these at zero, and patchelf would read a large one from a file that is now too short.
    for section in
        rewrite.sections.iter_mut().filter(|it| it.sh_type == SHT_NOBITS && it.sh_offset == 0)
    {
        let load = rewrite.segments.iter().rfind(|it| is_load(it) && it.p_vaddr <= section.sh_addr);
        section.sh_offset = load.map_or(0, |it| in_file(it).end);
    }

    let edited = rewrite.segments.iter().filter(|it| is_load(it)).map(stored);
    let edited = Vec::from_iter(edited.filter(|load| emptied.iter().any(|it| overlap(it, load))));
    let is_grown = spare.end > spare.start;
    let (mut holes, room) = holes::choose(host, rewrite, &emptied, spare)?;
    let (home, mut end) = (room.address_after(spare.end), spare.end);
    let home = match holes.iter_mut().find(|it| room.fits_in(it, spare.page)) {
        _ if is_grown => {
            end = home + room.size();
            Some(home)
        }
        Some(hole) => {
            let home = room.address_after(hole.start);
            hole.start = home + room.size();
            Some(home)
        }
        None => None,
    };
    if is_grown {
        add_segment(rewrite, spare.start..end, spare.page);
    }

    let mut patches = Vec::new();
    for Run { section, start, contents } in runs {
        let offset = offset_of(&rewrite.segments, &(start..start + contents.size()))
            .context("a section has left its segment")?;
        rewrite.sections[section].sh_offset = offset;
        patches.push((offset, contents));
    }
    rewrite.contents = rewrite.contents.patch(patches)?;
    // Otherwise too little is free to make the file smaller.
    if let Some(home) = home {
        room.make(host, rewrite, home)?;
        holes.iter().for_each(|hole| cut(rewrite, hole, spare.page));
    }
    // GNU strip damages a segment that has no section.
    let taken = taken(&rewrite.sections);
    let is_left_empty = |load: &ProgramHeader| {
        let whole = load.p_vaddr..load.p_vaddr.saturating_add(load.p_memsz);
        is_load(load)
            && edited.iter().any(|it| overlap(it, &whole))
            && !in_file(load).contains(&rewrite.header.e_phoff)
            && !taken.iter().any(|it| overlap(it, &whole))
    };
    rewrite.segments.retain(|it| !is_left_empty(it));
    ensure!(
        rewrite.segments.len() <= MOST_SEGMENTS
            || usize::from(host.file.header.e_phnum) > MOST_SEGMENTS,
        "cannot edit a file that would get more than {MOST_SEGMENTS} program headers"
    );
    let size = (rewrite.segments.len() * SIZEOF_PHDR) as u64;
    for table in rewrite.segments.iter_mut().filter(|it| it.p_type == PT_PHDR) {
        (table.p_filesz, table.p_memsz) = (size, size);
    }
    home.map_or(Ok(()), |_| room.fill_the_rest(host, rewrite))
}

fn add_segment(rewrite: &mut Rewrite, range: Range<u64>, page: u64) {
    rewrite.contents.align(page);
    let (p_offset, size) = (rewrite.contents.size(), range.end - range.start);
    rewrite.contents.fill_to(p_offset + size);
    let is_writable =
        rewrite.sections.iter().any(|it| it.is_writable() && range.contains(&it.sh_addr));
    let segment = ProgramHeader {
        p_type: PT_LOAD,
        p_flags: if is_writable { PF_R | PF_W } else { PF_R },
        p_offset,
        p_vaddr: range.start,
        p_paddr: range.start,
        p_filesz: size,
        p_memsz: size,
        p_align: page,
    };
    let after = rewrite.segments.iter().rposition(is_load).map_or(0, |it| it + 1);
    rewrite.segments.insert(after, segment);
}

fn cut(rewrite: &mut Rewrite, hole: &Range<u64>, page: u64) {
    let Some(number) =
        rewrite.segments.iter().position(|it| is_load(it) && stored(it).contains(&hole.start))
    else {
        return;
    };
    let whole = rewrite.segments[number].clone();
    let (size, skipped) = (hole.start - whole.p_vaddr, hole.end - whole.p_vaddr);
    let after = ProgramHeader {
        p_offset: whole.p_offset + skipped,
        p_vaddr: hole.end,
        p_paddr: whole.p_paddr.wrapping_add(skipped),
        p_filesz: whole.p_filesz - skipped,
        p_memsz: whole.p_memsz - skipped,
        ..whole
    };
    let start = whole.p_offset + size;
    rewrite.resized.push((start..start + (skipped - size) / page * page, Rope::default()));
    let before = ProgramHeader { p_filesz: size, p_memsz: size, ..whole };
    rewrite
        .segments
        .splice(number..=number, [before, after].into_iter().filter(|it| it.p_memsz > 0));
    // A loader refuses a segment whose offset and address disagree in its alignment.
    for later in rewrite.segments.iter_mut().filter(|it| is_load(it) && it.p_offset > start) {
        later.p_align = later.p_align.min(page);
    }
}
