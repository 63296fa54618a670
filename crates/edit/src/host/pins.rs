//! Decides which containers and images must stay at their addresses.
//!
//! One may move only if a registration record leads to it, and nothing else does.

use std::collections::BTreeSet;
use std::ops::Range;

use formats::host::SYCL_INDEX;

use super::addresses::Host;
use super::code::{self, byte_at};
use super::offsets;
use super::pointers::Pointers;
use super::sites::Site;
use super::tables::RECORDS;
use crate::elf::overlap;

/// The addresses of the parts that stay.
pub(super) fn find(host: &Host<'_>, pointers: &Pointers, sites: &[Site]) -> BTreeSet<u64> {
    let loaded =
        sites.iter().flat_map(Site::parts).filter(|it| host.section(it.section).is_alloc());
    let mut parts = Vec::from_iter(loaded.map(|it| it.range.clone()));
    parts.sort_by_key(|it| (it.start, it.end));
    let mut pinned = BTreeSet::new();
    let Some(all) = parts.first().zip(parts.last()).map(|(first, last)| first.start..last.end)
    else {
        return pinned;
    };
    let mut pin = |used: Range<u64>| {
        if overlap(&used, &all) {
            let later = &parts[parts.partition_point(|it| it.end <= used.start)..];
            pinned.extend(later.iter().map(|it| it.start).take_while(|&it| it < used.end));
        }
    };

    let mut known = BTreeSet::new();
    for site in sites {
        known.extend(site.records().flat_map(|it| it.bounds));
        match site {
            Site::Container(part, records) if records.is_empty() => pin(part.range.clone()),
            Site::Container(_, records) => known.extend(records),
            _ => {}
        }
    }
    let is_ours =
        |at| host.section_at(at).is_some_and(|it| matches!(host.name(it), SYCL_INDEX | RECORDS));
    let others = pointers.all.iter().filter(|it| !known.contains(&it.at) && !is_ours(it.at));
    // A symbol at the start moves along, but one inside could not.
    let inside = host.symbols.values().flatten().filter(|symbol| {
        host.device_sections.binary_search(&symbol.section).is_ok()
            && parts.binary_search_by_key(&symbol.address, |it| it.start).is_err()
    });
    let mut used = Vec::from_iter(others.map(|it| byte_at(it.target)));
    used.extend(inside.map(|it| byte_at(it.address)).chain(pointers.references.iter().cloned()));
    if host.is_linked {
        let span = host.span();
        code::uses(host, |it| used.extend(overlap(&it, &span).then_some(it)));
        let starts = Vec::from_iter(parts.iter().map(|it| it.start));
        let reached = offsets::reached(host, pointers, used.iter().map(|it| it.start), &starts);
        used.extend(reached.into_iter().map(byte_at));
    }
    used.into_iter().for_each(pin);
    pinned
}
