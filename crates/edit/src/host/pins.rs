//! Decides which containers and images must stay at their addresses.
//!
//! No search finds every way in which a linked file can compute an address, so each keeps its start unless
//! the user lets it move. Even then a registration record must lead to it, and nothing else be seen to.

use std::collections::BTreeSet;
use std::ops::Range;

use formats::host::SYCL_INDEX;

use super::addresses::Host;
use super::annex::RECORDS;
use super::code::{self, byte_at};
use super::pointers::Pointers;
use super::sites::Site;
use super::{offsets, spare};
use crate::Request;
use crate::elf::overlap;

/// A compiler turns `array[i - 1]` into an address before the array.
const LARGEST_BIAS: u64 = 4096;

/// The addresses of the parts that stay.
#[derive(Default)]
pub(super) struct Pins {
    /// Those that no record leads to, or something else does. They keep their sizes too.
    pub(super) used: BTreeSet<u64>,
    /// Those that a number may lead to. Plain constants often do, so this must cost little.
    pub(super) suspected: BTreeSet<u64>,
}

pub(super) fn find(
    host: &Host<'_>,
    pointers: &Pointers,
    sites: &[Site],
    request: &Request,
) -> Pins {
    let loaded =
        sites.iter().flat_map(Site::parts).filter(|it| host.section(it.section).is_alloc());
    let mut parts = Vec::from_iter(loaded.map(|it| it.range.clone()));
    parts.sort_by_key(|it| (it.start, it.end));
    let mut pins = Pins::default();
    let Some(all) = parts.first().zip(parts.last()).map(|(first, last)| first.start..last.end)
    else {
        return pins;
    };
    let uses = uses(host, pointers, sites, &parts);
    let near = all.start.saturating_sub(LARGEST_BIAS)..all.end;
    for used in uses.iter().filter(|it| overlap(it, &near)) {
        let later = &parts[parts.partition_point(|it| it.end <= used.start)..];
        let mut starts = later.iter().map(|it| it.start).peekable();
        pins.used.extend(std::iter::from_fn(|| starts.next_if(|&it| it < used.end)));
        let is_of_the_host = |section| !host.device_sections.contains(&section);
        if host.is_linked && !host.section_at(used.start).is_some_and(is_of_the_host) {
            pins.suspected.extend(starts.next().filter(|it| it - used.end < LARGEST_BIAS));
        }
    }
    if host.is_linked {
        let starts = Vec::from_iter(parts.iter().map(|it| it.start));
        let objects = uses.iter().map(|it| it.start);
        pins.suspected.extend(match request.moves_containers {
            true => offsets::reached(host, pointers, objects, &starts),
            false => starts,
        });
        let added = spare::first_added(host).unwrap_or(u64::MAX);
        pins.suspected.retain(|&it| it < added);
    }
    pins
}

/// The addresses that anything but the registration may use.
fn uses(
    host: &Host<'_>,
    pointers: &Pointers,
    sites: &[Site],
    parts: &[Range<u64>],
) -> Vec<Range<u64>> {
    let (mut uses, mut known) = (pointers.references.clone(), BTreeSet::new());
    for site in sites {
        known.extend(site.records().flat_map(|it| it.bounds));
        match site {
            Site::Container(part, records) if records.is_empty() => {
                uses.push(byte_at(part.range.start))
            }
            Site::Container(_, records) => known.extend(records),
            _ => {}
        }
    }
    let is_ours =
        |at| host.section_at(at).is_some_and(|it| matches!(host.name(it), SYCL_INDEX | RECORDS));
    // An earlier edit has set the pointers that it had no use for to zero.
    let others = pointers.all.iter().filter(|it| it.target != 0);
    let others = others.filter(|it| !known.contains(&it.at) && !is_ours(it.at));
    // A symbol at the start moves along, but one inside could not.
    let inside = host.symbols.values().flatten().filter(|symbol| {
        host.device_sections.binary_search(&symbol.section).is_ok()
            && parts.binary_search_by_key(&symbol.address, |it| it.start).is_err()
    });
    uses.extend(others.map(|it| it.target).chain(inside.map(|it| it.address)).map(byte_at));
    if host.is_linked {
        let span = host.span();
        code::uses(host, |it| uses.extend(overlap(&it, &span).then_some(it)));
    }
    uses
}
