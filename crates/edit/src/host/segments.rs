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
use super::holes::{self, Choice};
use super::loads::{in_file, is_load, offset_of};
use super::placement::Run;
use super::spare::Spare;
use super::table_room::{give_up_own_header, most_segments};
use super::zeros::{self, Zeros};
use crate::elf::Rewrite;
use crate::{Findings, Rope};

/// `runs` are the new contents of the `rewritten` sections, and those of new sections.
pub(super) fn lay_out(
    host: &Host<'_>,
    rewrite: &mut Rewrite,
    rewritten: &[usize],
    runs: Vec<Run>,
    spare: &Spare,
    findings: &mut Findings,
) -> Result<()> {
    let mut emptied = Vec::from_iter(rewritten.iter().map(|&it| spare.usable(host.range(it))));
    let cleared = rewritten.iter().map(|&it| {
        let (section, mut zeros) = (host.section(it), Rope::default());
        zeros.fill_to(section.sh_size);
        (section.sh_offset, zeros)
    });
    rewrite.contents = rewrite.contents.patch(cleared.collect())?;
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

    emptied.extend(zeros::remove_sections(host, rewrite));
    let zeros = Zeros::new(host, rewrite, &emptied, spare.page);
    give_up_own_header(host, rewrite);
    let Choice { mut holes, room, is_cramped } =
        holes::choose(host, rewrite, &emptied, spare, &zeros)?;
    if is_cramped {
        findings.note("freed space stays in a file that has no room for more program headers; one edit of the original file may free it");
    }
    let (home, mut end) = (room.address_after(spare.end), spare.end);
    let home = match holes.iter_mut().find(|it| room.size() > 0 && room.fits_in(it, spare.page)) {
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
        spare.mark(host, rewrite)?;
    }

    let mut patches = Vec::new();
    for Run { section, start, contents } in runs {
        let offset = offset_of(&rewrite.segments, &(start..start + contents.size()))
            .context("a section has left its segment")?;
        rewrite.sections[section].sh_offset = offset;
        patches.push((offset, contents));
    }
    rewrite.contents = rewrite.contents.patch(patches)?;
    if room.size() > 0 {
        room.make(host, rewrite, home.context("there is no room for its notes")?)?;
    }
    let removed = holes.iter().filter_map(|it| zeros.cut(&mut rewrite.segments, it));
    rewrite.resized.extend(removed.map(|it| (it, Rope::default())));
    let most = most_segments(host, rewrite);
    ensure!(
        rewrite.segments.len() <= most || usize::from(host.file.header.e_phnum) > most,
        "cannot edit a file that would get more than {most} program headers"
    );
    let size = (rewrite.segments.len() * SIZEOF_PHDR) as u64;
    for table in rewrite.segments.iter_mut().filter(|it| it.p_type == PT_PHDR) {
        (table.p_filesz, table.p_memsz) = (size, size);
    }
    room.fill_the_rest(host, rewrite)?;
    zeros.cover(host, rewrite)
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
