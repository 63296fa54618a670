//! What an edit makes of a file's parts and records.

use super::sites::Part;
use crate::unit::Image;
use crate::{Findings, Rope};

/// What takes a part's place. An image that is new to its section has an empty part at the end.
#[derive(Clone)]
pub(super) struct Piece {
    pub(super) part: Part,
    /// Empty if the part goes.
    pub(super) contents: Rope,
    /// The pointers that must lead to it, each with its offset in the contents.
    pub(super) pointers: Vec<(u64, u64)>,
    pub(super) place: Place,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Anywhere,
    /// This and the others are pinned, for the reasons that `pins` gives.
    Used,
    Suspected,
    /// It is only suspected, and another piece is registered in its stead.
    LeftBehind,
}

impl Piece {
    pub(super) fn is_pinned(&self) -> bool {
        self.place != Place::Anywhere
    }
}

#[derive(Default)]
pub(super) struct Outcome {
    pub(super) pieces: Vec<Piece>,
    /// The other pointers that change, each with its new target or none.
    pub(super) pointers: Vec<(u64, Option<u64>)>,
    /// Other fields of the records, by their addresses.
    pub(super) values: Vec<(u64, Rope)>,
    /// The entries that need a new section.
    pub(super) added: Vec<Image>,
    pub(super) findings: Findings,
    pub(super) is_changed: bool,
}

impl Outcome {
    pub(super) fn add(&mut self, other: Self) {
        self.pieces.extend(other.pieces);
        self.pointers.extend(other.pointers);
        self.values.extend(other.values);
        self.added.extend(other.added);
        self.findings.add(other.findings);
        self.is_changed |= other.is_changed;
    }

    /// About how large a file of this size would become if no container kept its address.
    pub(super) fn packed_size(&self, size: u64) -> u64 {
        let pieces = self.pieces.iter().filter(|it| it.place != Place::LeftBehind);
        let grown = size + pieces.clone().map(|it| it.contents.size()).sum::<u64>();
        grown.saturating_sub(pieces.map(|it| it.part.range.end - it.part.range.start).sum())
    }

    pub(super) fn put(&mut self, part: &Part, contents: Rope, pointers: Vec<(u64, u64)>) {
        self.pieces.push(Piece { part: part.clone(), contents, pointers, place: Place::Anywhere });
    }

    pub(super) fn set(&mut self, at: u64, value: &[u8]) {
        self.values.push((at, value.to_vec().into()));
    }
}
