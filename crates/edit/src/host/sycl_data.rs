//! Reads and copies what a SYCL record leads to besides its image: three strings, its kernels and its properties.

use std::ops::Range;

use anyhow::{Context, Result};
use files::Bytes;

use super::annex::{Annex, RECORDS};
use super::data::Build;
use super::pieces::Outcome;
use super::pointers::WORD;
use super::sites::Record;
use crate::Rope;

const DAMAGED: &str = "a SYCL record of the other build is damaged";

/// Where a record has its target and its options.
const STRINGS: [u64; 3] = [8, 16, 24];
/// How far before a record's end the bounds of these lists are.
const KERNELS: u64 = 32;
const PROPERTY_SETS: u64 = 16;

/// A set has a name and the bounds of its properties.
const SET_SIZE: u64 = 24;
/// A property has a name, a pointer to its bytes, a type, and their number or else its value.
const PROPERTY_SIZE: u64 = 32;

/// The offsets of a record's pointers, without those to its image. Its first word has only numbers.
pub(super) fn other_pointers(record: &Record) -> impl Iterator<Item = u64> {
    record.other_fields().skip(1)
}

pub(super) fn entries(build: Build<'_>, record: &Record) -> Range<u64> {
    build.list(record.at + record.size - KERNELS)
}

/// The value of the property by which the runtime tells images for Intel's GPUs apart.
pub(super) fn compile_target(build: Build<'_>, record: &Record) -> Option<Bytes> {
    let sets = build.list(record.at + record.size - PROPERTY_SETS).step_by(SET_SIZE as usize);
    let mut properties = sets.flat_map(|it| build.list(it + WORD).step_by(PROPERTY_SIZE as usize));
    let name = |at| build.string(build.pointers.target(at)?);
    let property = properties.find(|&it| name(it).is_some_and(|it| it == "compile_target\0"))?;
    Some(build.host.contents(&value_of(build, property)?))
}

/// `None` for a property that is a number.
fn value_of(build: Build<'_>, property: u64) -> Option<Range<u64>> {
    let start = build.pointers.target(property + WORD)?;
    Some(start..start.saturating_add(build.host.number(property + 3 * WORD, WORD)?))
}

/// Copies from another build into the annex.
pub(super) struct Copier<'a> {
    pub(super) build: Build<'a>,
    pub(super) annex: &'a mut Annex,
    pub(super) outcome: &'a mut Outcome,
}

impl Copier<'_> {
    /// Gives the record at `slot` all pointers of `record` but those to its image.
    pub(super) fn copy_fields(&mut self, record: &Record, slot: u64) -> Result<()> {
        let [kernels, sets] = [KERNELS, PROPERTY_SETS].map(|it| record.size - it);
        for field in other_pointers(record).take_while(|&it| it < kernels) {
            match STRINGS.contains(&field) {
                true => self.copy_string(record.at + field, slot + field)?,
                // No runtime reads the manifest.
                false => self.outcome.pointers.push((slot + field, Some(slot))),
            }
        }
        // An entry's only pointer is to its name, in each of its two layouts.
        let (entries, copy) = self.copy_list(record.at + kernels, slot + kernels)?;
        for pointer in self.build.pointers.within(entries.clone()) {
            self.copy_string(pointer.at, pointer.at - entries.start + copy)?;
        }
        let (all, copy) = self.copy_list(record.at + sets, slot + sets)?;
        for (set, copy) in all.zip(copy..).step_by(SET_SIZE as usize) {
            self.copy_string(set, copy)?;
            let (all, copy) = self.copy_list(set + WORD, copy + WORD)?;
            for (property, copy) in all.zip(copy..).step_by(PROPERTY_SIZE as usize) {
                self.copy_property(property, copy)?;
            }
        }
        Ok(())
    }

    fn copy_property(&mut self, from: u64, to: u64) -> Result<()> {
        self.copy_string(from, to)?;
        if let Some(value) = value_of(self.build, from) {
            let copy = self.copy(&value)?;
            self.outcome.pointers.push((to + WORD, Some(copy)));
        }
        Ok(())
    }

    /// `from` and `to` are the addresses of pointers, here and in `copy_list`.
    fn copy_string(&mut self, from: u64, to: u64) -> Result<()> {
        let text = self.build.pointers.target(from).and_then(|it| self.build.string(it));
        let copy = self.store(text.context(DAMAGED)?.into());
        self.outcome.pointers.push((to, Some(copy)));
        Ok(())
    }

    /// Returns the list, and the start of its copy.
    fn copy_list(&mut self, from: u64, to: u64) -> Result<(Range<u64>, u64)> {
        let list = self.build.list(from);
        let copy = if list.is_empty() { to } else { self.copy(&list)? };
        let end = copy + (list.end - list.start);
        self.outcome.pointers.extend([(to, Some(copy)), (to + WORD, Some(end))]);
        Ok((list, copy))
    }

    fn copy(&mut self, range: &Range<u64>) -> Result<u64> {
        let bytes = self.build.host.contents(range);
        let is_whole = bytes.len() as u64 == range.end - range.start;
        Ok(self.store(is_whole.then_some(bytes).context(DAMAGED)?.into()))
    }

    fn store(&mut self, contents: Rope) -> u64 {
        let start = self.annex.allocate(RECORDS, contents.size());
        self.outcome.values.push((start, contents));
        start
    }
}
