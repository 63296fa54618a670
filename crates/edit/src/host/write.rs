//! Writes a host file with the outcome of its edit.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use formats::bundle;

use super::addresses::Symbol;
use super::annex::{Annex, Contents};
use super::data::Build;
use super::pieces::{Outcome, Piece};
use super::placement::Placed;
use super::spare::Spare;
use super::{order, segments};
use crate::elf::Rewrite;
use crate::unit::Image;
use crate::{Findings, Rope};

pub(super) fn write(
    Build { host, pointers }: Build<'_>,
    outcome: Outcome,
    annex: Annex,
    findings: &mut Findings,
) -> Result<Rope> {
    let mut rewrite = Rewrite::new(host.bytes, &host.file)?;
    let mut spare = Spare::of(host, &rewrite)?;
    spare.end = spare.end.max(annex.end());
    let mut sections = BTreeMap::<_, Vec<Piece>>::new();
    outcome.pieces.into_iter().for_each(|it| sections.entry(it.part.section).or_default().push(it));

    let mut placed = BTreeMap::new();
    for (index, pieces) in sections {
        placed.insert(index, Placed::new(host, index, pieces, &mut spare, &mut rewrite.sections));
    }
    let moved =
        |symbol: &Symbol| placed.get(&symbol.section).map_or(*symbol, |it| it.follow(symbol));
    let (mut patches, mut annexed) = (Vec::new(), Contents::default());
    for symbol in host.symbols.values().flatten().filter(|it| moved(it) != **it) {
        patches.extend(host.symbol_patches(symbol, &moved(symbol)));
    }
    let to_pieces = placed.values().flat_map(Placed::pointers).map(|(at, it)| (at, Some(it)));
    for (at, target) in to_pieces.chain(outcome.pointers) {
        match annex.contains(at) {
            true => annexed.pointers.extend(target.map(|it| (at, it))),
            false => patches.extend(pointers.set(host, at, target, |it| moved(it).address)?),
        }
    }
    for (at, value) in outcome.values {
        match annex.contains(at) {
            true => annexed.values.push((at, value)),
            false => patches
                .push((host.offset_of(at, value.size()).context("a record is cut off")?, value)),
        }
    }
    rewrite.contents = rewrite.contents.patch(patches)?;

    let (loaded, others): (Vec<_>, Vec<_>) =
        placed.into_values().partition(|it| host.is_mapped(it.section));
    others.into_iter().for_each(|it| it.replace_section(host, &mut rewrite, spare.page));
    if host.is_linked {
        let mut runs = annex.build(host, &mut rewrite, annexed, &mut spare)?;
        let old = runs.iter().map(|it| it.section).filter(|&it| it < host.file.sections.len());
        let rewritten = Vec::from_iter(old.chain(loaded.iter().map(|it| it.section)));
        runs.extend(loaded.into_iter().flat_map(|it| it.runs));
        segments::lay_out(host, &mut rewrite, &rewritten, runs, &spare, findings)?;
        rewrite.store_names();
        order::park_empty_sections(&mut rewrite);
        order::sort_sections(&mut rewrite)?;
    }
    let written = rewrite.finish()?;
    if outcome.added.is_empty() {
        return Ok(written);
    }
    let entries: Vec<bundle::Entry<'_>> = outcome.added.iter().map(Image::entry).collect();
    Ok(bundler::embed_bundle_sections(&written.gather()?, &entries, &[])?.into())
}
