//! Keeps a section's containers together, although some are pinned far apart.
//!
//! cuobjdump reads only the first section of a name. So the other containers flow around the pinned
//! ones, and one that is only suspected and lies outside the run gets a registered copy in it.

use std::ops::Range;

use super::pieces::{Piece, Place};

/// How many places for the run are tried.
const TRIES: usize = 16;

/// The arrangement within `room` that takes the fewest bytes.
pub(super) fn smallest(
    pieces: &[Piece],
    room: Range<u64>,
    align: u64,
) -> Option<Vec<(Piece, u64)>> {
    // A large pinned piece is worth moving up to, since it then needs no copy.
    let (mut earlier, mut starts) = (0, Vec::new());
    for piece in pieces {
        let start = piece.part.range.start.saturating_sub(earlier).max(room.start);
        starts.extend(piece.is_pinned().then_some((piece.contents.size(), start)));
        earlier += piece.contents.size().next_multiple_of(align);
    }
    starts.sort_unstable();
    let first_used = pieces.iter().find(|it| it.place == Place::Used).map(|it| it.part.range.start);
    let starts = starts.iter().rev().take(TRIES).map(|it| it.1).chain([room.start]);
    let tries = starts.filter(|&it| first_used.is_none_or(|used| it <= used)).filter_map(|start| {
        let (placed, end) = arrange(pieces, start, align);
        let left = placed.iter().filter(|it| it.0.place == Place::LeftBehind);
        let size = end - start + left.map(|it| it.0.contents.size()).sum::<u64>();
        (end <= room.end).then_some((size, placed))
    });
    tries.min_by_key(|(size, _)| *size).map(|(_, placed)| placed)
}

/// `pieces` with their new addresses in one run from `start`, and where that ends.
pub(super) fn arrange(pieces: &[Piece], start: u64, align: u64) -> (Vec<(Piece, u64)>, u64) {
    let at_home = |it: &Piece| it.part.range.start..it.part.range.start + it.contents.size();
    let pins = Vec::from_iter(pieces.iter().filter(|it| it.is_pinned()).map(at_home));
    let mut run = Flow { pins, gaps: Vec::new(), end: start, align };
    let mut placed = Vec::from_iter(pieces.iter().map(|piece| {
        let address = if piece.is_pinned() { piece.part.range.start } else { run.put(piece) };
        (piece.clone(), address)
    }));
    let used = pieces.iter().filter(|it| it.place == Place::Used).map(|it| at_home(it).end);
    run.end = used.fold(run.end, u64::max);

    // A copy may bring the run up to the next pin, so the farthest go first.
    let suspected = pieces.iter().enumerate().rev().filter(|it| it.1.place == Place::Suspected);
    let (earlier, later): (Vec<_>, Vec<_>) =
        suspected.partition(|it| it.1.part.range.start < start);
    for (number, piece) in earlier.into_iter().chain(later) {
        let (old, before) = (piece.part.range.start, run.end);
        let copy = run.put(piece);
        if (start..run.end).contains(&old) {
            run.end = before.max(at_home(piece).end);
            run.gaps.retain(|it| it.end <= run.end);
        } else {
            placed[number].0.place = Place::LeftBehind;
            let pointers = std::mem::take(&mut placed[number].0.pointers);
            let copy = (Piece { pointers, place: Place::Anywhere, ..piece.clone() }, copy);
            placed.push(copy);
        }
    }
    placed.sort_by_key(|(it, _)| it.part.range.start);
    (placed, run.end)
}

struct Flow {
    /// In their order.
    pins: Vec<Range<u64>>,
    /// The room before pins that was too small for an earlier piece.
    gaps: Vec<Range<u64>>,
    end: u64,
    align: u64,
}

impl Flow {
    fn put(&mut self, piece: &Piece) -> u64 {
        let (size, mut address) = (piece.contents.size(), self.end.next_multiple_of(self.align));
        if let Some(gap) = self.gaps.iter_mut().find(|it| it.start + size <= it.end) {
            let next = (gap.start + size).next_multiple_of(self.align);
            return std::mem::replace(&mut gap.start, next);
        }
        for pin in &self.pins[self.pins.partition_point(|it| it.end <= address)..] {
            if address + size <= pin.start {
                break;
            }
            self.gaps.push(address..pin.start);
            address = pin.end.next_multiple_of(self.align);
        }
        self.end = address + size;
        address
    }
}
