//! Chooses the freed ranges that leave a linked file. Each may take a segment, and those are few.

use std::cmp::Reverse;
use std::ops::Range;
use std::slice;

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

pub(super) struct Choice {
    /// In the order of their addresses.
    pub(super) holes: Vec<Range<u64>>,
    /// For their segments, and for that of what has grown.
    pub(super) room: Room,
    /// Whether not even the largest hole could get a segment.
    pub(super) is_cramped: bool,
}

/// Chooses among the holes in what was `emptied`. Fails if the file must grow and has no room for a segment.
pub(super) fn choose(
    host: &Host<'_>,
    rewrite: &Rewrite,
    emptied: &[Range<u64>],
    spare: &Spare,
    zeros: &Zeros,
) -> Result<Choice> {
    let mut all = free(rewrite, emptied, spare.page);
    all.sort_by_key(|it| Reverse(it.end - it.start));
    let trial = Trial { rewrite, zeros, is_grown: spare.is_used() };
    let (at_edges, splitting): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|it| trial.added_by(slice::from_ref(it)) == Some(0));
    let with_largest = |count: usize| {
        let mut holes = [&splitting[..count], &at_edges].concat();
        holes.sort_by_key(|it| it.start);
        holes
    };

    let room_for = |added| Room::plan(host, rewrite, added);
    let left =
        (most_segments(host, rewrite) - SPARE_SEGMENTS).saturating_sub(rewrite.segments.len());
    // A file that never had room for patchelf gives up no more than it must.
    let (reserve, most_holes) =
        if room_for(FOR_PATCHELF).is_ok() { (FOR_PATCHELF, left + 1) } else { (0, 1) };
    let is_possible = |&count: &usize| {
        let holes = with_largest(count);
        let added = trial.headers_for(&holes);
        let has_home = |room: Room| {
            trial.is_grown
                || room.size() == 0
                || holes.iter().any(|it| room.fits_in(it, spare.page))
        };
        added <= left && room_for(added + reserve).is_ok() && room_for(added).is_ok_and(has_home)
    };
    let count = (1..=splitting.len().min(most_holes)).rev().find(is_possible).unwrap_or(0);
    let holes = with_largest(count);
    let is_cramped = count == 0 && splitting.get(..1).and_then(|it| trial.added_by(it)).is_some();
    Ok(Choice { room: room_for(trial.headers_for(&holes))?, holes, is_cramped })
}

/// Cuts holes out of a copy of the segments, to see what they cost.
struct Trial<'a> {
    rewrite: &'a Rewrite,
    zeros: &'a Zeros,
    is_grown: bool,
}

impl Trial<'_> {
    /// How many segments the holes add. `None` if they gain nothing.
    fn added_by(&self, holes: &[Range<u64>]) -> Option<usize> {
        let mut segments = self.rewrite.segments.clone();
        let cuts = holes.iter().filter_map(|it| self.zeros.cut(&mut segments, it)).count();
        (cuts > 0).then(|| segments.len().saturating_sub(self.rewrite.segments.len()))
    }

    /// One more is for what has grown, or for the notes if they may move to a segment's start.
    fn headers_for(&self, holes: &[Range<u64>]) -> usize {
        let added = self.added_by(holes).unwrap_or(0);
        let mut loads = self.rewrite.segments.iter().filter(|it| is_load(it));
        let starts_segment = loads.any(|load| holes.iter().any(|it| it.start == load.p_vaddr));
        added + usize::from(self.is_grown || (added > 0 && starts_segment))
    }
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
