//! Chooses the freed ranges that leave a linked file. Each may take a segment, and those are few.

use std::cmp::Reverse;
use std::ops::Range;

use anyhow::Result;
use goblin::elf::section_header::SHF_TLS;
use goblin::elf::{ProgramHeader, SectionHeader};

use super::addresses::Host;
use super::loads::{SMALLEST_PAGE, in_file, is_load, stored};
use super::spare::Spare;
use super::table_room::{Room, most_segments};
use crate::elf::{Rewrite, overlap};

/// No hole takes these, which later edits and patchelf may need.
const SPARE_SEGMENTS: usize = 9;
/// patchelf adds a segment, and one for each note. It damages relocations that are in their way.
const FOR_PATCHELF: usize = 4;

/// The holes in what was `emptied`, and the room for their segments. Fails if the file could neither shrink nor grow.
pub(super) fn choose(
    host: &Host<'_>,
    rewrite: &Rewrite,
    emptied: &[Range<u64>],
    spare: &Spare,
) -> Result<(Vec<Range<u64>>, Room)> {
    let mut holes = free(rewrite, emptied, spare.page);
    holes.sort_by_key(|it| Reverse(it.end - it.start));
    let (splitting, at_edges): (Vec<_>, Vec<_>) = holes.iter().cloned().partition(|hole| {
        let mut loads = rewrite.segments.iter().filter(|it| is_load(it));
        loads.any(|it| it.p_vaddr < hole.start && hole.end < it.p_vaddr + it.p_memsz)
    });
    // A hole at an edge takes a segment only if the notes move into it.
    let is_grown = spare.is_used();
    let room_for =
        |count| Room::plan(host, rewrite, count + usize::from(is_grown || !at_edges.is_empty()));
    let has_home = |room: Room| is_grown || holes.iter().any(|it| room.fits_in(it, spare.page));
    let is_possible = |&count: &usize| {
        room_for(count + FOR_PATCHELF).is_ok() && room_for(count).is_ok_and(has_home)
    };
    let left =
        (most_segments(host, rewrite) - SPARE_SEGMENTS).saturating_sub(rewrite.segments.len());
    let most = splitting.len().min(left);
    let can_do_without = room_for(1).is_err() && (is_grown || !at_edges.is_empty());
    let least = most.min(usize::from(!can_do_without));
    let count = (2..=most).rev().find(is_possible).unwrap_or(least);

    let mut chosen = [&splitting[..count], &at_edges].concat();
    chosen.sort_by_key(|it| it.start);
    Ok((chosen, room_for(count)?))
}

/// The addresses of the sections, in their order.
pub(super) fn taken(sections: &[SectionHeader]) -> Vec<Range<u64>> {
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
fn free(rewrite: &Rewrite, emptied: &[Range<u64>], page: u64) -> Vec<Range<u64>> {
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
