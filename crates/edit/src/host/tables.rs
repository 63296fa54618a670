//! Rewrites the tables through which OpenMP and SYCL register their images.
//!
//! The images that stay take a table's first records. A table that gets more images moves to the annex.

use anyhow::{Context, Result, ensure};

use super::annex::{Annex, RECORDS};
use super::data::Build;
use super::editor::Editor;
use super::pieces::Outcome;
use super::pointers::WORD;
use super::sites::{Part, Record, SYCL_COMPRESSED, SYCL_FORMAT, Site, Table};
use super::sycl_data::{self, Copier};
use super::sycl_index::Index;
use crate::Rope;
use crate::unit::{Image, Unit};

impl Editor<'_> {
    pub(super) fn put_openmp(
        self,
        table: &Table,
        unit: &Unit,
        annex: &mut Annex,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let (model, count) = (&table.records[0], unit.images.len());
        let slots = self.slots(table, count, unit.added().next().is_some(), annex, outcome)?;
        outcome.set(table.count, &(count as u32).to_le_bytes());
        for (number, record) in table.records.iter().enumerate() {
            if unit.own(number).is_none() {
                outcome.put(&record.part, Rope::default(), Vec::new());
            }
        }
        let end = self.own.host.range(model.part.section).end;
        for (image, slot) in unit.images.iter().zip(slots) {
            let part = match image.origin.is_added {
                true => Part { range: end..end, ..model.part },
                false => table.records[image.origin.number].part.clone(),
            };
            let (binary, start) = image.write()?;
            let offsets =
                if model.is_whole { [0, binary.size()] } else { [start, start + image.size] };
            outcome.put(&part, binary, model.bounds_at(slot).into_iter().zip(offsets).collect());
            // The records differ only in their bounds.
            if annex.contains(slot) {
                let target = |field| self.own.pointers.target(model.at + field);
                let fields = model.other_fields();
                outcome.pointers.extend(fields.map(|field| (slot + field, target(field))));
            }
        }
        Ok(())
    }

    pub(super) fn put_sycl(
        self,
        tables: &[Table],
        other: Option<(Build<'_>, &Site)>,
        unit: &Unit,
        annex: &mut Annex,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let added = Vec::from_iter(unit.added());
        let mut index = Index::new(self.own, (!added.is_empty()).then_some(unit), annex, outcome);
        let mut numbers = 0..;
        for (place, table) in tables.iter().enumerate() {
            let mut kept = Vec::new();
            for (record, number) in table.records.iter().zip(&mut numbers) {
                match unit.own(number) {
                    Some(image) => kept.push((record, image)),
                    None => {
                        index.remove(record, outcome);
                        outcome.put(&record.part, Rope::default(), Vec::new());
                    }
                }
            }
            // A record names its own target, so any table can take it.
            let added = if place == 0 { &added[..] } else { &[] };
            let count = kept.len() + added.len();
            let mut slots =
                self.slots(table, count, !added.is_empty(), annex, outcome)?.into_iter();
            let count = u16::try_from(count).context("it would have too many SYCL images")?;
            outcome.set(table.count, &count.to_le_bytes());

            for ((record, image), slot) in kept.into_iter().zip(&mut slots) {
                self.move_sycl_record(record, slot, annex, outcome)?;
                put_sycl_header(self.own, record, image, slot, outcome);
                let bounds = record.bounds_at(slot).into_iter().zip([0, image.stored.len() as u64]);
                let entries = index.put(record, image, outcome).into_iter().map(|it| (it, 0));
                let pointers = bounds.chain(entries).collect();
                outcome.put(&record.part, image.stored.clone().into(), pointers);
            }
            if let Some((build, site)) = other {
                let records = Vec::from_iter(site.records());
                let added = added.iter().zip(slots);
                let added = added.map(|(&image, slot)| (records[image.origin.number], image, slot));
                let added = Vec::from_iter(added);
                ensure!(
                    added.iter().all(|it| it.0.size == table.records[0].size),
                    "cannot merge builds for different versions of SYCL's runtime"
                );
                add_sycl_images(build, &added, &mut index, annex, outcome)?;
            }
        }
        Ok(())
    }

    /// The addresses of `count` records. The table's other records lead to no image any more.
    fn slots(
        self,
        table: &Table,
        count: usize,
        moves: bool,
        annex: &mut Annex,
        outcome: &mut Outcome,
    ) -> Result<Vec<u64>> {
        let Record { at: mut start, size, .. } = table.records[0];
        if moves {
            ensure!(
                self.own.host.is_linked,
                "cannot add to an object that registers its own images; merge the files that are linked from it"
            );
            start = annex.allocate(RECORDS, size * count as u64);
            outcome.pointers.push((table.start, Some(start)));
        }
        let unused = table.records.iter().skip(if moves { 0 } else { count });
        outcome.pointers.extend(unused.flat_map(|it| it.bounds).map(|it| (it, None)));
        Ok((start..).step_by(size as usize).take(count).collect())
    }

    /// In the annex every field gets a pointer, so that a later edit can move any record there.
    fn move_sycl_record(
        self,
        record: &Record,
        slot: u64,
        annex: &Annex,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let pointers = self.own.pointers;
        for field in sycl_data::other_pointers(record).filter(|_| slot != record.at) {
            let (at, target) = (slot + field, pointers.target(record.at + field));
            let can_point = annex.contains(at) || pointers.target(at).is_some();
            ensure!(
                can_point || target.is_none(),
                "cannot drop only some of the SYCL images that are registered together"
            );
            // Those that lead nowhere are the bounds of empty lists, so any equal two serve.
            outcome.pointers.extend(can_point.then_some((at, target.or(Some(slot)))));
        }
        Ok(())
    }
}

/// Each of `added` is a record of the other build, its image and its new address.
fn add_sycl_images(
    build: Build<'_>,
    added: &[(&Record, &Image, u64)],
    index: &mut Index,
    annex: &mut Annex,
    outcome: &mut Outcome,
) -> Result<()> {
    // All records come before all images, so that the annex has few sections.
    for &(record, image, slot) in added {
        put_sycl_header(build, record, image, slot, outcome);
        Copier { build, annex, outcome }.copy_fields(record, slot)?;
    }
    for &(record, image, slot) in added {
        let size = image.stored.len() as u64;
        let start = annex.allocate(build.host.name(record.part.section), size);
        outcome.values.push((start, image.stored.clone().into()));
        let bounds = record.bounds_at(slot).into_iter().zip([start, start + size]);
        let entries = index.put(record, image, outcome).into_iter().map(|it| (it, start));
        outcome.pointers.extend(bounds.chain(entries).map(|(at, it)| (at, Some(it))));
    }
    Ok(())
}

fn put_sycl_header(
    build: Build<'_>,
    record: &Record,
    image: &Image,
    slot: u64,
    outcome: &mut Outcome,
) {
    let mut header = build.host.number(record.at, WORD).unwrap_or_default().to_le_bytes();
    let format = &mut header[SYCL_FORMAT as usize];
    if (*format == SYCL_COMPRESSED) != image.codec.is_some() {
        // With zero, the runtime tells the format from the image.
        *format = image.codec.map_or(0, |_| SYCL_COMPRESSED);
    }
    outcome.set(slot, &header);
}

impl Record {
    /// Where its bounds would be, if it were at `slot`.
    fn bounds_at(&self, slot: u64) -> [u64; 2] {
        self.bounds.map(|it| it - self.at + slot)
    }

    /// The offsets of all its words but the bounds.
    pub(super) fn other_fields(&self) -> impl Iterator<Item = u64> {
        let fields = (0..self.size).step_by(WORD as usize);
        fields.filter(|field| !self.bounds.contains(&(self.at + field)))
    }
}
