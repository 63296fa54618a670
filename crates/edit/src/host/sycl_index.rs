//! Rewrites the list of addresses and sizes by which tools find SYCL's images.

use formats::host::SYCL_INDEX;

use super::annex::Annex;
use super::data::Build;
use super::pieces::Outcome;
use super::pointers::WORD;
use super::sites::Record;
use super::sycl_entries::{ENTRY_SIZE, entries, sections};
use crate::unit::{Image, Unit};

pub(super) enum Index {
    /// Where its entries are, in the order of their images' addresses.
    InPlace(Vec<(u64, u64)>),
    /// The next free entry in the annex.
    Moved(u64),
}

impl Index {
    /// It moves if there is a `grown` unit.
    pub(super) fn new(
        build: Build<'_>,
        grown: Option<&Unit>,
        annex: &mut Annex,
        outcome: &mut Outcome,
    ) -> Self {
        let Build { host, pointers } = build;
        let entries = entries(host);
        let mut entries = Vec::from_iter(entries.filter_map(|at| Some((pointers.target(at)?, at))));
        entries.sort();
        let Some(unit) = grown else { return Self::InPlace(entries) };
        outcome.pointers.extend(entries.into_iter().map(|(_, at)| (at, None)));
        annex.replaced.extend(sections(host));
        Self::Moved(annex.allocate(SYCL_INDEX, ENTRY_SIZE * unit.images.len() as u64))
    }

    fn entries_of(&self, record: &Record) -> Vec<u64> {
        let Self::InPlace(entries) = self else { return Vec::new() };
        let start = record.part.range.start;
        let later = entries[entries.partition_point(|it| it.0 < start)..].iter();
        later.take_while(|it| it.0 == start).map(|it| it.1).collect()
    }

    /// Sets the image's size, and returns where the pointers to it are.
    pub(super) fn put(
        &mut self,
        record: &Record,
        image: &Image,
        outcome: &mut Outcome,
    ) -> Vec<u64> {
        let entries = match self {
            Self::InPlace(_) => self.entries_of(record),
            Self::Moved(next) => vec![std::mem::replace(next, *next + ENTRY_SIZE)],
        };
        entries.iter().for_each(|at| outcome.set(at + WORD, &image.size.to_le_bytes()));
        entries
    }

    pub(super) fn remove(&self, record: &Record, outcome: &mut Outcome) {
        for at in self.entries_of(record) {
            outcome.pointers.push((at, None));
            outcome.set(at + WORD, &[0; WORD as usize]);
        }
    }
}
