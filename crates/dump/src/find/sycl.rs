//! The images of a program that DPC++ linked.
//!
//! Each target's images lie in one section with nothing to separate them. An index lists their
//! addresses and sizes.

use std::collections::HashMap;

use formats::bundle::{self, Entry};
use formats::offload_binary::Producer;
use goblin::elf::header::ET_REL;
use goblin::elf::section_header::SHT_RELA;
use goblin::elf::{RelocSection, SectionHeader};

use super::containers;
use super::elf::{File, damaged};
use crate::error::Error;
use crate::image::Image;

pub(super) const INDEX_SECTION: &str = ".tgtimg";
const INDEX_ENTRY_SIZE: usize = 16;

pub(super) fn images<'a>(file: &File<'a>, index: &SectionHeader) -> Result<Vec<Image<'a>>, Error> {
    if file.header.e_type == ET_REL {
        return Err(Error::Unsupported("SYCL registration objects that are not linked yet"));
    }
    let relocated = relocated_addresses(file, index)?;
    let mut images = Vec::new();
    for (number, words) in file.data(index)?.as_chunks().0.chunks_exact(2).enumerate() {
        let [stored, size] = [words[0], words[1]].map(u64::from_le_bytes);
        let address = relocated.get(&(number * INDEX_ENTRY_SIZE)).copied().unwrap_or(stored);
        let entry = entry_at(file, address, size).ok_or(Error::BadSyclEntry(number))?;
        if entry.data.starts_with(bundle::MAGIC.as_bytes()) {
            // AMD code comes wrapped for the HIP runtime, and only that bundle names the processor.
            let inner = containers::bundles(entry.data)?;
            images
                .extend(inner.into_iter().map(|image| Image { producer: Producer::Sycl, ..image }));
        } else {
            images.extend(containers::bundle_entries([entry])?);
        }
    }
    Ok(images)
}

/// The addresses that the dynamic loader writes into `section`, by their offset in it. In a
/// position-independent file the section itself may hold zeros.
fn relocated_addresses(
    file: &File<'_>,
    section: &SectionHeader,
) -> Result<HashMap<usize, u64>, Error> {
    let mut addresses = HashMap::new();
    for table in file.sections.iter().filter(|table| table.sh_type == SHT_RELA && table.is_alloc())
    {
        let data = file.data(table)?;
        let table =
            RelocSection::parse(data, 0, data.len(), true, file.context).map_err(damaged)?;
        for relocation in table.iter().filter(|relocation| relocation.r_sym == 0) {
            if let Some(offset) = offset_in(section, relocation.r_offset) {
                addresses.insert(offset, relocation.r_addend.unwrap_or_default() as u64);
            }
        }
    }
    Ok(addresses)
}

fn entry_at<'a>(file: &File<'a>, address: u64, size: u64) -> Option<Entry<'a>> {
    file.sections.iter().filter(|section| section.is_alloc()).find_map(|section| {
        let offset = offset_in(section, address)?;
        let id = file.name(section).strip_prefix(bundle::MAGIC)?;
        let rest = file.data(section).ok()?.get(offset..)?;
        // The size of a compressed image is its expanded size.
        Some(Entry { id, data: rest.get(..size as usize).unwrap_or(rest) })
    })
}

fn offset_in(section: &SectionHeader, address: u64) -> Option<usize> {
    let offset = address.checked_sub(section.sh_addr)?;
    (offset < section.sh_size).then_some(offset as usize)
}
