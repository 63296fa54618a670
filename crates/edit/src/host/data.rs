//! Reads the lists and strings that a host file's pointers lead to.

use std::ops::Range;

use files::Bytes;

use super::addresses::Host;
use super::pointers::{Pointers, WORD};

/// The file that is edited, or the one whose images are added.
#[derive(Clone, Copy)]
pub(super) struct Build<'a> {
    pub(super) host: &'a Host<'a>,
    pub(super) pointers: &'a Pointers,
}

impl Build<'_> {
    /// The range between the two pointers at `at`.
    pub(super) fn list(self, at: u64) -> Range<u64> {
        let bounds = self.pointers.target(at).zip(self.pointers.target(at + WORD));
        bounds.filter(|(start, end)| start < end).map_or(0..0, |(start, end)| start..end)
    }

    /// With its zero.
    pub(super) fn string(self, start: u64) -> Option<Bytes> {
        let rest = self.host.contents(&(start..self.host.range(self.host.section_at(start)?).end));
        Some(rest.slice(..=memchr::memchr(0, &rest)?))
    }
}
