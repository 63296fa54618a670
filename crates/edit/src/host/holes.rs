//! Chooses the freed ranges that leave a linked file. Each may take a segment, and those are few.

use std::cmp::Reverse;
use std::ops::Range;

use anyhow::Result;
use goblin::elf::ProgramHeader;

use super::addresses::Host;
use super::loads::{SMALLEST_PAGE, in_file, is_load, stored, taken};
use super::spare::Spare;
use super::table_room::{Room, most_segments};
use super::zeros::Zeros;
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
    zeros: &Zeros,
) -> Result<(Vec<Range<u64>>, Room)> {
    let mut holes = free(rewrite, emptied, spare.page);
    holes.sort_by_key(|it| Reverse(it.end - it.start));
    let added_by = |holes: &[Range<u64>]| {
        let mut segments = rewrite.segments.clone();
        holes.iter().for_each(|it| _ = zeros.cut(&mut segments, it));
        segments.len().saturating_sub(rewrite.segments.len())
    };
    let (at_edges, splitting): (Vec<_>, Vec<_>) = holes.iter().cloned().partition(|hole| {
        let mut segments = rewrite.segments.clone();
        zeros.cut(&mut segments, hole).is_some() && segments.len() <= rewrite.segments.len()
    });
    let largest = |count: usize| {
        let mut chosen = [&splitting[..count], &at_edges].concat();
        chosen.sort_by_key(|it| it.start);
        chosen
    };
    // A hole at a segment's start may take a segment if the notes move into it.
    let is_grown = spare.is_used();
    let starts_segment = |hole: &Range<u64>| {
        rewrite.segments.iter().any(|it| is_load(it) && it.p_vaddr == hole.start)
    };
    let for_notes = usize::from(is_grown || holes.iter().any(starts_segment));
    let room_for = |added| Room::plan(host, rewrite, added + for_notes);
    let has_home = |room: Room| is_grown || holes.iter().any(|it| room.fits_in(it, spare.page));
    let left =
        (most_segments(host, rewrite) - SPARE_SEGMENTS).saturating_sub(rewrite.segments.len());
    let is_possible = |chosen: &Vec<Range<u64>>| {
        let added = added_by(chosen);
        added <= left
            && room_for(added + FOR_PATCHELF).is_ok()
            && room_for(added).is_ok_and(has_home)
    };
    let most = splitting.len().min(most_segments(host, rewrite));
    let chosen = (1..=most).rev().map(largest).find(is_possible).unwrap_or_else(|| {
        // One hole is worth a try in a file that never had room for patchelf.
        let first = largest(most.min(left).min(1));
        let must_shrink = !is_grown && at_edges.is_empty();
        let is_tried = Room::plan(host, rewrite, FOR_PATCHELF).is_err()
            && (must_shrink || room_for(added_by(&first)).is_ok());
        if is_tried { first } else { largest(0) }
    });
    let room = room_for(added_by(&chosen))?;
    Ok((chosen, room))
}

/// The ranges that were in the `emptied` ones and are in no section now. Each has a page, or is a whole segment.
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
            let is_large = start + page <= end || (start..end) == stored(load);
            holes.extend((is_large && !is_shared && !has_headers).then_some(start..end));
        }
    }
    holes
}
