//! Edits the unit at one site.

use std::ops::Range;

use anyhow::{Context, Result, ensure};

use super::annex::Annex;
use super::data::Build;
use super::names;
use super::pieces::{Outcome, Piece, Place};
use super::pins::Pins;
use super::sites::{Part, Site};
use crate::{Packing, Request};

/// What the edits of all sites share.
#[derive(Clone, Copy)]
pub(super) struct Editor<'a> {
    pub(super) own: Build<'a>,
    pub(super) pins: &'a Pins,
    pub(super) request: &'a Request,
}

impl Editor<'_> {
    pub(super) fn edit(
        self,
        site: &Site,
        other: Option<(Build<'_>, &Site)>,
        annex: &mut Annex,
        name: &str,
    ) -> Result<Outcome> {
        let has_pins = site.parts().iter().any(|it| self.pins.used.contains(&it.range.start));
        let stays_packed = has_pins && self.request.packing == Packing::Plain;
        let packing = if stays_packed { Packing::AsItIs } else { self.request.packing };
        let request = &Request { packing, ..self.request.clone() };
        let read = |(build, site): (Build<'_>, &Site)| {
            let mut unit = site.read(build.host, request)?;
            if other.is_some() {
                names::add_to(&mut unit, build, site);
            }
            anyhow::Ok(unit)
        };
        let mut unit = read((self.own, site)).with_context(|| format!("cannot read {name}"))?;
        let theirs = other.map(read).transpose().context("cannot read the other build")?;
        let findings = unit.edit(theirs, request, name)?;
        let mut outcome = Outcome { findings, is_changed: unit.is_changed, ..Outcome::default() };

        let whole = |part: &Part| match unit.is_changed {
            true => unit.write(request),
            false => Ok(self.own.host.contents(&part.range).into()),
        };
        let mut records = Vec::new();
        match site {
            Site::Container(part, pointers) => {
                outcome.put(part, whole(part)?, pointers.iter().map(|&it| (it, 0)).collect());
                records.extend(pointers.iter().flat_map(|it| it.to_le_bytes()));
            }
            Site::Binaries(part) => outcome.put(part, whole(part)?, Vec::new()),
            Site::Sections(parts) => {
                outcome.added.extend(unit.added().cloned());
                for (number, part) in parts.iter().enumerate() {
                    let stored = unit.own(number).map(|it| it.stored.clone());
                    outcome.put(part, stored.unwrap_or_default().into(), Vec::new());
                }
            }
            Site::OpenMp(table) => self.put_openmp(table, &unit, annex, &mut outcome)?,
            Site::Sycl(tables) => self.put_sycl(tables, other, &unit, annex, &mut outcome)?,
        }
        unit.record(&records, &mut outcome.findings);

        self.pin(&mut outcome, name)?;
        if has_pins && (unit.is_changed || stays_packed) {
            let packed = if stays_packed { ", and are not decompressed" } else { "" };
            outcome.findings.note(format!("some containers keep their addresses and sizes{packed}, because something other than a registration may use them"));
        }
        Ok(outcome)
    }

    fn pin(self, outcome: &mut Outcome, name: &str) -> Result<()> {
        let mut left = Vec::new();
        for piece in outcome.pieces.iter_mut().filter(|it| !it.part.range.is_empty()) {
            let Range { start, end } = piece.part.range;
            let fits = piece.contents.size() <= end - start;
            if self.pins.used.contains(&start) {
                ensure!(
                    fits,
                    "{name} would grow, but must stay at its address, because something other than a registration may use it"
                );
                // What uses it may know its size.
                piece.contents.fill_to(end - start);
                piece.place = Place::Used;
            } else if !self.pins.suspected.contains(&start) || piece.contents.size() == 0 {
                continue;
            } else if fits {
                piece.place = Place::Suspected;
            } else {
                let (part, contents) = (piece.part.clone(), self.own.host.contents(&(start..end)));
                let (contents, pointers) = (contents.into(), Vec::new());
                left.push(Piece { part, contents, pointers, place: Place::LeftBehind });
                outcome.findings.note("some containers that have grown leave their old bytes behind, in case the host's code reads them there");
            }
        }
        outcome.pieces.splice(..0, left);
        Ok(())
    }
}
