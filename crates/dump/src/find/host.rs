//! The sections of host files that hold device code.

use formats::{bitcode, bundle, fatbin, offload_binary};
use goblin::pe::header::{COFF_MACHINE_ARM64, COFF_MACHINE_X86, COFF_MACHINE_X86_64};
use goblin::pe::header::{CoffHeader, Header};

use super::{containers, sycl};
use crate::elf::File;
use crate::error::Error;
use crate::image::{Bundle, Image, Kind, Label, Unit};
use crate::span::Span;

/// The sections in which containers lie back to back.
const SECTIONS: [&str; 5] = [
    offload_binary::SECTION,
    offload_binary::RELOCATABLE_SECTION,
    bundle::HIP_SECTION,
    fatbin::SECTION,
    fatbin::RELOCATABLE_SECTION,
];
/// What HIP's runtime registers: a record for each bundle.
const HIP_RECORDS: &str = ".hipFatBinSegment";
/// A Windows program's section names are cut to this length.
const PE_NAME_SIZE: usize = 8;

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

pub(super) fn is_pe(start: &[u8]) -> bool {
    let signature = || start.get(u32::from_le_bytes(*start.get(0x3c..)?.first_chunk()?) as usize..);
    start.starts_with(b"MZ") && signature().is_some_and(|bytes| bytes.starts_with(b"PE\0\0"))
}

/// A Windows object has no magic number. It names a machine, and lacks a program's second header.
pub(super) fn is_coff(start: &[u8]) -> bool {
    CoffHeader::parse(start, &mut 0)
        .is_ok_and(|header| coff_format(&header).is_some() && header.size_of_optional_header == 0)
}

fn coff_format(header: &CoffHeader) -> Option<&'static str> {
    match header.machine {
        COFF_MACHINE_X86_64 => Some("coff-x86-64"),
        COFF_MACHINE_X86 => Some("coff-i386"),
        COFF_MACHINE_ARM64 => Some("coff-arm64"),
        _ => None,
    }
}

/// Reads a Windows program or object. Returns the sections that it read.
pub(super) fn windows(span: &Span, unit: &mut Unit) -> Result<Vec<Span>, Error> {
    const SIGNATURE_SIZE: usize = 4;
    let is_program = is_pe(span);
    let damaged = |cause| Error::damaged(if is_program { "PE file" } else { "COFF file" }, cause);
    let mut at = 0;
    if is_program {
        at = Header::parse(span).map_err(damaged)?.dos_header.pe_pointer as usize + SIGNATURE_SIZE;
    }
    let header = CoffHeader::parse(span, &mut at).map_err(damaged)?;
    unit.format = Some(coff_format(&header).unwrap_or("coff-unknown"));
    at += usize::from(header.size_of_optional_header);

    let mut searched = Vec::new();
    let mut entries = Bundle::new();
    for section in header.sections(span, &mut at).map_err(damaged)? {
        let name = section.name().unwrap_or_default();
        let id = name.strip_prefix(bundle::MAGIC);
        let is_named = |known: &&str| *known == name || known[..PE_NAME_SIZE] == *name;
        let Some(name) = id.map(|_| name).or(SECTIONS.into_iter().find(is_named)) else { continue };
        // Only a program pads its sections, and states their true size.
        let padded = section.size_of_raw_data;
        let size = if is_program { section.virtual_size.min(padded) } else { padded };
        let offset = section.pointer_to_raw_data.into();
        let Some(data) = contents(span, name, offset, size.into(), unit) else { continue };
        match id {
            Some(id) => entries.extend(blame(containers::entry(id, &data), name, offset)),
            None => add_section(name, &data, unit),
        }
        searched.push(data);
    }
    unit.add_bundle(entries);
    Ok(searched)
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
fn contents(file: &Span, name: &str, offset: u64, size: u64, unit: &mut Unit) -> Option<Span> {
    let rest = |error: Error| {
        unit.errors.push(error.within(format_args!("section {name}"), offset));
        Some(file.of(file.get(offset as usize..)?))
    };
    (size > 0).then(|| file.part(offset, size).map_or_else(rest, Some))?
}

fn add_section(name: &str, data: &Span, unit: &mut Unit) {
    for bundle in containers::all(data, name == bundle::HIP_SECTION) {
        unit.add_bundle(blame(bundle, name, data.offset()));
    }
}

fn blame(images: impl IntoIterator<Item = Result<Image, Error>>, name: &str, at: u64) -> Bundle {
    let within = |error: Error| error.within(format_args!("section {name}"), at);
    images.into_iter().map(|image| image.map_err(within)).collect()
}
