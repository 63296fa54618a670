//! Takes the pages that are no longer used out of a linked file, and adds those that are new.
//!
//! Nothing else changes its address. A segment is split in two around each hole, and what has outgrown
//! its section gets a segment after the last.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use goblin::elf::ProgramHeader;
use goblin::elf::program_header::{PF_R, PF_W, PT_LOAD, PT_PHDR};
use goblin::elf::section_header::SHT_NOBITS;
use goblin::elf64::program_header::SIZEOF_PHDR;

use super::addresses::Host;
use super::holes::{self, taken};
use super::loads::{in_file, is_load, offset_of, stored};
use super::placement::Run;
use super::spare::Spare;
use super::table_room::{give_up_own_header, most_segments};
use crate::Rope;
use crate::elf::{Rewrite, overlap};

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
    give_up_own_header(host, rewrite);
    let (mut holes, room) = holes::choose(host, rewrite, &emptied, spare)?;
    let (home, mut end) = (room.address_after(spare.end), spare.end);
    let home = match holes.iter_mut().find(|it| room.fits_in(it, spare.page)) {
        _ if spare.is_used() => {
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
    if spare.is_used() {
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
    let most = most_segments(host, rewrite);
    ensure!(
        rewrite.segments.len() <= most || usize::from(host.file.header.e_phnum) > most,
        "cannot edit a file that would get more than {most} program headers"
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
