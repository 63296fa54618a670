//! Finds a host file's units, and the records through which its constructors register them.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use formats::container;
use formats::host::{SYCL_INDEX, bundle_id};
use formats::offload_binary;

use super::addresses::Host;
use super::pointers::{Pointer, Pointers};
use super::sycl_entries;
use crate::Request;
use crate::unit::{Form, Image, Unit};

/// The magic and the version that come before the pointer in a wrapper.
const HIP_WRAPPER: u64 = 1 << 32 | 0x4849_5046;
const CUDA_WRAPPER: u64 = 1 << 32 | 0x4662_43b1;
/// Its second pointer leads to a list of the containers that were linked into its own.
const CUDA_LINKED_WRAPPER: u64 = 2 << 32 | 0x4662_43b1;

const OPENMP_RECORD_SIZE: u64 = 32;
const KIND_SYCL: u64 = 4;
/// Where a SYCL record has its image's format.
pub(super) const SYCL_FORMAT: u64 = 3;
pub(super) const SYCL_COMPRESSED: u8 = 4;

/// Where a unit is.
pub(super) enum Site {
    /// A bundle or a fat binary, with the pointers that lead to it.
    Container(Part, Vec<u64>),
    /// A section of offload binaries that are still to be linked.
    Binaries(Part),
    /// The same as a section for each entry of a bundle.
    Sections(Vec<Part>),
    OpenMp(Table),
    /// A SYCL program has a table for each target.
    Sycl(Vec<Table>),
}

/// A container or image in a section.
#[derive(Clone)]
pub(super) struct Part {
    pub(super) section: usize,
    pub(super) range: Range<u64>,
}

/// The records of the images that one call registers.
pub(super) struct Table {
    /// Where their number is.
    pub(super) count: u64,
    /// Where the pointer to the first is.
    pub(super) start: u64,
    pub(super) records: Vec<Record>,
}

pub(super) struct Record {
    pub(super) at: u64,
    pub(super) size: u64,
    /// Where its pointers to the image's start and end are.
    pub(super) bounds: [u64; 2],
    pub(super) part: Part,
    /// Whether those bound the offload binary, and not the image in it.
    pub(super) is_whole: bool,
}

pub(super) fn find(host: &Host<'_>, pointers: &Pointers) -> Result<Vec<Site>> {
    let wrappers = wrappers(host, pointers);
    let (mut sites, mut entries, mut binaries) = (Vec::new(), Vec::new(), Vec::new());
    for &section in &host.device_sections {
        let (name, whole) = (host.name(section), Part { section, range: host.range(section) });
        let (is_loaded, holds_binaries) =
            (host.section(section).is_alloc(), name.starts_with(offload_binary::SECTION));
        match bundle_id(name) {
            Some(_) => entries.extend((!is_loaded).then_some(whole)),
            None if name == SYCL_INDEX => {}
            None if holds_binaries && !is_loaded => sites.push(Site::Binaries(whole)),
            None if holds_binaries => binaries.extend(containers(host, &whole)?),
            None => sites.extend(containers(host, &whole)?.into_iter().map(|part| {
                let records = wrappers.get(&part.range.start).cloned().unwrap_or_default();
                Site::Container(part, records)
            })),
        }
    }
    sites.extend((!entries.is_empty()).then_some(Site::Sections(entries)));
    if !binaries.is_empty() {
        sites.extend(
            pointers
                .all
                .iter()
                .filter_map(|it| openmp_table(host, pointers, it, &binaries))
                .map(Site::OpenMp),
        );
    }
    if host.device_sections.iter().any(|&it| bundle_id(host.name(it)).is_some()) {
        let tables =
            Vec::from_iter(pointers.all.iter().filter_map(|it| sycl_table(host, pointers, it)));
        sites.extend((!tables.is_empty()).then_some(Site::Sycl(tables)));
    }
    ensure!(
        sites.iter().any(|it| matches!(it, Site::Sycl(_))) || !sycl_entries::lists_images(host),
        "cannot edit SYCL images that no record of a known layout registers, as from DPC++'s --offload-new-driver"
    );
    check_nothing_else(host, &sites)?;
    Ok(sites)
}

/// Whether an earlier edit has kept no image of OpenMP's or SYCL's, which then have no site.
pub(super) fn has_emptied_unit(host: &Host<'_>, sites: &[Site]) -> bool {
    let lacks = |name, is_site: fn(&Site) -> bool| {
        host.all_named(name).next().is_some() && !sites.iter().any(is_site)
    };
    lacks(offload_binary::SECTION, |it| matches!(it, Site::OpenMp(_) | Site::Binaries(_)))
        || lacks(SYCL_INDEX, |it| matches!(it, Site::Sycl(_)))
}

fn containers(host: &Host<'_>, whole: &Part) -> Result<Vec<Part>> {
    container::walk(&host.contents(&whole.range))
        .map(|(offset, container)| {
            let place =
                || format!("in section {} (at offset {offset:#x})", host.name(whole.section));
            let (start, size) =
                (whole.range.start + offset as u64, container.with_context(place)?.size);
            Ok(Part { range: start..start + size as u64, ..*whole })
        })
        .collect()
}

/// The pointers of HIP's and CUDA's wrappers, by their targets.
fn wrappers(host: &Host<'_>, pointers: &Pointers) -> BTreeMap<u64, Vec<u64>> {
    let mut wrappers = BTreeMap::<_, Vec<_>>::new();
    for &Pointer { at, target, .. } in &pointers.all {
        let magic = host.number(at.wrapping_sub(8), 8);
        if let Some(HIP_WRAPPER | CUDA_WRAPPER | CUDA_LINKED_WRAPPER) = magic {
            wrappers.entry(target).or_default().push(at);
        }
        if let Some(mut item) =
            pointers.target(at.wrapping_add(8)).filter(|_| magic == Some(CUDA_LINKED_WRAPPER))
        {
            while let Some(target) = pointers.target(item) {
                wrappers.entry(target).or_default().push(item);
                item = item.saturating_add(8);
            }
        }
    }
    wrappers
}

/// The table that `pointer` leads to, if it is that of a descriptor: a count, and then the records.
fn openmp_table(
    host: &Host<'_>,
    pointers: &Pointers,
    pointer: &Pointer,
    binaries: &[Part],
) -> Option<Table> {
    let count = pointer.at.checked_sub(8)?;
    let record = |number: u64| {
        let at = pointer.target.checked_add(number * OPENMP_RECORD_SIZE)?;
        let bounds = [at, at.checked_add(8)?];
        let range = pointers.target(bounds[0])?..pointers.target(bounds[1])?;
        let part = binaries.iter().find(|it| it.range.contains(&range.start))?.clone();
        let binary = host.contents(&part.range);
        let [image] = &offload_binary::read(&binary).ok()?[..] else { return None };
        let is_whole = range == part.range;
        (is_whole || std::ptr::eq(image.data, &*host.contents(&range))).then_some(Record {
            at,
            size: OPENMP_RECORD_SIZE,
            bounds,
            part,
            is_whole,
        })
    };
    let records = (0..host.number(count, 4)?).map(record).collect::<Option<Vec<_>>>()?;
    (!records.is_empty()).then_some(Table { count, start: pointer.at, records })
}

/// The same for DPC++, whose descriptor starts with its version.
fn sycl_table(host: &Host<'_>, pointers: &Pointers, pointer: &Pointer) -> Option<Table> {
    let count =
        pointer.at.checked_sub(6).filter(|it| host.number(it.wrapping_sub(2), 2) == Some(1))?;
    let (size, start) = match host.number(pointer.target, 2)? {
        2 => (96, 48),
        3 => (80, 32),
        _ => return None,
    };
    let record = |number: u64| {
        let at = Some(pointer.target + number * size)
            .filter(|at| host.number(at + 2, 1) == Some(KIND_SYCL))?;
        let bounds = [at + start, at + start + 8];
        let range = pointers.target(bounds[0])?..pointers.target(bounds[1])?;
        let section =
            host.section_at(range.start).filter(|&it| bundle_id(host.name(it)).is_some())?;
        host.offset_of(range.start, range.end.checked_sub(range.start)?)?;
        Some(Record { at, size, bounds, part: Part { section, range }, is_whole: true })
    };
    let records = (0..host.number(count, 2)?).map(record).collect::<Option<Vec<_>>>()?;
    (!records.is_empty()).then_some(Table { count, start: pointer.at, records })
}

/// The sections are written again from their parts, so they must consist of those and of zeros.
fn check_nothing_else(host: &Host<'_>, sites: &[Site]) -> Result<()> {
    let mut ranges = BTreeMap::<_, Vec<_>>::new();
    sites
        .iter()
        .flat_map(Site::parts)
        .for_each(|it| ranges.entry(it.section).or_default().push(it.range.clone()));
    for &section in host.device_sections.iter().filter(|&&it| host.name(it) != SYCL_INDEX) {
        let (whole, mut parts) = (host.range(section), ranges.remove(&section).unwrap_or_default());
        parts.sort_by_key(|it| (it.start, it.end));
        let (name, mut done) = (host.name(section), whole.start);
        ensure!(host.section_at(whole.start) == Some(section), "section {name} overlaps another");
        for part in parts.into_iter().chain(std::iter::once(whole.end..whole.end)) {
            ensure!(
                done <= part.start,
                "cannot edit section {name}, because two records share an image"
            );
            let is_padding = host.contents(&(done..part.start)).iter().all(|&byte| byte == 0);
            ensure!(
                is_padding,
                "cannot edit section {name}, because it has images that no record of a known layout registers"
            );
            done = part.end;
        }
    }
    Ok(())
}

impl Site {
    pub(super) fn records(&self) -> impl Iterator<Item = &Record> {
        let tables = match self {
            Self::OpenMp(table) => std::slice::from_ref(table),
            Self::Sycl(tables) => tables,
            _ => &[],
        };
        tables.iter().flat_map(|it| &it.records)
    }

    /// The address of the pointer that registers a container.
    pub(super) fn first_record(&self) -> Option<u64> {
        if let Self::Container(_, records) = self { records.first().copied() } else { None }
    }

    pub(super) fn parts(&self) -> Vec<&Part> {
        match self {
            Self::Container(part, _) | Self::Binaries(part) => vec![part],
            Self::Sections(parts) => parts.iter().collect(),
            _ => self.records().map(|it| &it.part).collect(),
        }
    }

    /// Where a site has several parts, each is one image.
    pub(super) fn read(&self, host: &Host<'_>, request: &Request) -> Result<Unit> {
        let id = |part: &Part| bundle_id(host.name(part.section)).unwrap_or_default();
        let bytes = |part: &Part| host.contents(&part.range);
        let records = self.records().enumerate();
        let (form, images): (_, Result<_>) = match self {
            Self::Container(part, _) => return Unit::of_container(&bytes(part), request),
            Self::Binaries(part) => return Unit::of_binaries(&bytes(part)),
            Self::Sections(parts) => {
                let images =
                    parts.iter().enumerate().map(|(at, it)| Image::of_entry(id(it), bytes(it), at));
                (Form::Sections, images.collect())
            }
            Self::OpenMp(_) => {
                let images = records.map(|(at, it)| {
                    let mut image = Unit::of_binaries(&bytes(&it.part))?
                        .images
                        .pop()
                        .context("a binary has no image")?;
                    image.origin.number = at;
                    Ok(image)
                });
                (Form::Binaries, images.collect())
            }
            Self::Sycl(_) => {
                let images = records.map(|(at, it)| {
                    let is_compressed =
                        host.number(it.at + SYCL_FORMAT, 1) == Some(SYCL_COMPRESSED.into());
                    Image::of_sycl(id(&it.part), bytes(&it.part), is_compressed, at)
                });
                (Form::Sycl, images.collect())
            }
        };
        Ok(Unit::new(form, images?))
    }
}
