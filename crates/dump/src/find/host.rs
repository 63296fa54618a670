//! The sections of host files that hold device code.

use formats::{bitcode, bundle, fatbin, offload_binary};

use super::{containers, sycl};
use crate::elf::File;
use crate::error::Error;
use crate::image::{Bundle, Image, Kind, Label, Unit};
use crate::span::Span;

/// The sections in which containers lie back to back.
pub(super) const SECTIONS: [&str; 5] = [
    offload_binary::SECTION,
    offload_binary::RELOCATABLE_SECTION,
    bundle::HIP_SECTION,
    fatbin::SECTION,
    fatbin::RELOCATABLE_SECTION,
];
/// What HIP's runtime registers: a record for each bundle.
const HIP_RECORDS: &str = ".hipFatBinSegment";

/// Returns the sections that it read, or `None` if the file has no section headers.
pub(super) fn elf(span: &Span, unit: &mut Unit) -> Result<Option<Vec<Span>>, Error> {
    let file = File::parse(span)?;
    unit.format = Some(file.format());
    let is_indexed = file.sections.iter().any(|it| file.name(it) == sycl::INDEX_SECTION);
    if file.data_of(HIP_RECORDS).is_ok_and(|records| records.starts_with(b"HIPK")) {
        unit.errors.push(Error::Unsupported("libraries whose device code is in .kpack files"));
    }
    let mut searched = Vec::new();
    // Each entry of an object that is still to be linked has a section of its own.
    let mut entries = Bundle::new();
    for (number, section) in file.sections.iter().enumerate() {
        let name = file.name(section);
        let id = name.strip_prefix(bundle::MAGIC);
        if id.is_none() && name != sycl::INDEX_SECTION && !SECTIONS.contains(&name) {
            continue;
        }
        let offset = section.sh_offset;
        let size = section.file_range().map_or(0, |_| section.sh_size);
        let Some(data) = contents(span, name, offset, size, unit) else { continue };
        match id {
            // A loaded one holds several SYCL images, which only the index can tell apart.
            Some(_) if is_indexed && section.is_alloc() => {}
            Some(id) => entries.extend(blame(containers::entry(id, &data), name, offset)),
            None if name == sycl::INDEX_SECTION => {
                let images = sycl::images(span, &file, number);
                unit.add_bundle(blame(images.unwrap_or_else(|it| vec![Err(it)]), name, offset));
            }
            None => add_section(name, &data, unit),
        }
        searched.push(data);
    }
    unit.add_bundle(entries);
    Ok((!file.sections.is_empty()).then_some(searched))
}

/// A device's module is an image itself. The host's holds what its object would.
pub(super) fn bitcode(span: &Span, unit: &mut Unit) -> Result<(), Error> {
    let triple = bitcode::triple(span)?;
    if ["amdgcn", "nvptx", "spir"].iter().any(|arch| triple.starts_with(arch)) {
        let label = Label::new(Kind::Bitcode, "", &triple, "none");
        unit.add_loose(Ok(Image::plain(label, span.clone())));
        return Ok(());
    }
    for name in SECTIONS {
        add_section(name, &span.decoded(bitcode::section_contents(span, name)?.concat()), unit);
    }
    Ok(())
}

/// As much of a section as the file has.
pub(super) fn contents(
    file: &Span,
    name: &str,
    offset: u64,
    size: u64,
    unit: &mut Unit,
) -> Option<Span> {
    let rest = |error: Error| {
        unit.errors.push(error.within(format_args!("section {name}"), offset));
        Some(file.of(file.get(offset as usize..)?))
    };
    (size > 0).then(|| file.part(offset, size).map_or_else(rest, Some))?
}

pub(super) fn add_section(name: &str, data: &Span, unit: &mut Unit) {
    for bundle in containers::all(data, name == bundle::HIP_SECTION) {
        unit.add_bundle(blame(bundle, name, data.offset()));
    }
}

pub(super) fn blame(
    images: impl IntoIterator<Item = Result<Image, Error>>,
    name: &str,
    at: u64,
) -> Bundle {
    let within = |error: Error| error.within(format_args!("section {name}"), at);
    images.into_iter().map(|image| image.map_err(within)).collect()
}
