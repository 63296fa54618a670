//! Finds the list of addresses and sizes by which tools find SYCL's images.

use formats::host::SYCL_INDEX;

use super::addresses::Host;
use super::pointers::WORD;

pub(super) const ENTRY_SIZE: u64 = 16;

pub(super) fn sections(host: &Host<'_>) -> impl Iterator<Item = usize> {
    host.device_sections.iter().copied().filter(|&it| host.name(it) == SYCL_INDEX)
}

pub(super) fn entries(host: &Host<'_>) -> impl Iterator<Item = u64> {
    sections(host).flat_map(|it| host.range(it).step_by(ENTRY_SIZE as usize))
}

pub(super) fn lists_images(host: &Host<'_>) -> bool {
    entries(host).any(|at| host.number(at + WORD, WORD).is_some_and(|size| size > 0))
}
