//! Takes the pages that are no longer used out of a linked file, and adds those that are new.
//!
//! Nothing else changes its address. A segment is split in two around each hole, and what has outgrown
//! its section gets a segment after the last.

use std::cmp::Reverse;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use goblin::elf::header::EM_X86_64;
use goblin::elf::program_header::{PF_R, PF_W, PT_LOAD, PT_PHDR};
use goblin::elf::section_header::{SHF_TLS, SHT_NOBITS};
use goblin::elf::{ProgramHeader, SectionHeader};
use goblin::elf64::program_header::SIZEOF_PHDR;

use super::addresses::Host;
use super::placement::{Run, Spare};
use super::table_room::{self, MOST_SEGMENTS, Room};
use crate::Rope;
use crate::elf::{Rewrite, extent, overlap};

const SMALLEST_PAGE: u64 = 4 << 10;
const LARGEST_PAGE: u64 = 64 << 10;
const END_OF_ADDRESSES: u64 = 1 << 61;
/// No hole takes these, which later edits and patchelf may need.
const SPARE_SEGMENTS: usize = 9;

pub(super) fn is_load(segment: &ProgramHeader) -> bool {
    segment.p_type == PT_LOAD
}

/// The addresses that a segment fills from the file.
fn stored(segment: &ProgramHeader) -> Range<u64> {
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
    let holes = holes(rewrite, &emptied, spare.page);
    // A file without room for even one is refused.
    let room = table_room::most_more(host, rewrite).saturating_sub(is_grown.into()).max(1);
    let (mut holes, more) = affordable(holes, room, &rewrite.segments);
    ensure!(
        !is_grown || rewrite.segments.len() != MOST_SEGMENTS,
        "cannot add to a file that has {MOST_SEGMENTS} program headers"
    );
    let room = Room::plan(host, rewrite, more + usize::from(is_grown))?;
    let (home, mut end) = (room.address_after(spare.end), spare.end);
    let fitting = holes
        .iter_mut()
        .find(|it| room.address_after(it.start) + room.size() + spare.page <= it.end);
    let home = match fitting {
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
    let size = (rewrite.segments.len() * SIZEOF_PHDR) as u64;
    for table in rewrite.segments.iter_mut().filter(|it| it.p_type == PT_PHDR) {
        (table.p_filesz, table.p_memsz) = (size, size);
    }
    home.map_or(Ok(()), |_| room.fill_the_rest(host, rewrite))
}

/// The addresses of the sections, in their order.
fn taken(sections: &[SectionHeader]) -> Vec<Range<u64>> {
    let takes_room = |it: &&SectionHeader| {
        it.is_alloc()
            && it.sh_size > 0
            && (it.sh_flags & u64::from(SHF_TLS) == 0 || it.file_range().is_some())
    };
    let mut taken = Vec::from_iter(
        sections.iter().filter(takes_room).map(|it| it.sh_addr..it.sh_addr + it.sh_size),
    );
    taken.sort_by_key(|it| it.start);
    taken
}

/// The ranges of at least a page that were in the `emptied` ones and are in no section now.
fn holes(rewrite: &Rewrite, emptied: &[Range<u64>], page: u64) -> Vec<Range<u64>> {
    let (taken, mut holes) = (taken(&rewrite.sections), Vec::new());
    for load in rewrite.segments.iter().filter(|it| is_load(it)) {
        let Range { start: mut done, end } = stored(load);
        for next in taken.iter().filter(|it| overlap(it, &stored(load))).chain([&(end..end)]) {
            let gap = done..next.start;
            done = done.max(next.end);
            let Some(start) = emptied
                .iter()
                .filter(|it| overlap(it, &gap))
                .map(|it| it.start.max(gap.start))
                .min()
            else {
                continue;
            };
            // Later edits need room for more program headers.
            let kept =
                if in_file(load).contains(&rewrite.header.e_phoff) { SMALLEST_PAGE } else { 0 };
            let start = start.max(load.p_vaddr + kept).min(gap.end);
            let bytes =
                load.p_offset + (start - load.p_vaddr)..load.p_offset + (gap.end - load.p_vaddr);
            // The loader protects the range of PT_GNU_RELRO as a whole, for one.
            let is_shared =
                rewrite.segments.iter().any(|it| it != load && overlap(&in_file(it), &bytes));
            let has_headers = [rewrite.header.e_phoff, rewrite.header.e_shoff]
                .iter()
                .any(|it| bytes.contains(it));
            // llvm-strip 14 misplaces a loaded segment that starts together with one such as PT_NOTE.
            let is_next = |it: &ProgramHeader| !is_load(it) && it.p_offset == bytes.end;
            let end = gap.end - if rewrite.segments.iter().any(is_next) { 16 } else { 0 };
            holes.extend((start + page <= end && !is_shared && !has_headers).then_some(start..end));
        }
    }
    holes
}

/// The largest of the `holes`, as far as there is `room` for segments, and how many they may add.
fn affordable(
    mut holes: Vec<Range<u64>>,
    room: usize,
    segments: &[ProgramHeader],
) -> (Vec<Range<u64>>, usize) {
    holes.sort_by_key(|it| Reverse(it.end - it.start));
    let (mut splitting, at_edges): (Vec<_>, Vec<_>) = holes.into_iter().partition(|hole| {
        let mut loads = segments.iter().filter(|it| is_load(it));
        loads.any(|it| it.p_vaddr < hole.start && hole.end < it.p_vaddr + it.p_memsz)
    });
    splitting.truncate(room.min((MOST_SEGMENTS - SPARE_SEGMENTS).saturating_sub(segments.len())));
    // A hole at an edge takes a segment only if the notes move into it.
    let more = splitting.len() + at_edges.len().min(1);
    let mut holes = [splitting, at_edges].concat();
    holes.sort_by_key(|it| it.start);
    (holes, more)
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
