//! The images in the sections of host files.

use std::borrow::Cow;

use formats::elf::File;
use formats::host::{self, HostFile, SYCL_INDEX, Section};
use formats::{bitcode, bundle, offload_binary};
use goblin::elf::header::*;

use super::{containers, sycl};
use crate::error::Error;
use crate::image::{Bundle, Format, Image, Label, Unit, within};
use crate::span::Span;

/// Returns the sections that it read, or `None` if the file has no section headers.
pub(super) fn elf(span: &Span, unit: &mut Unit) -> Result<Option<Vec<Span>>, Error> {
    let file = File::parse(span)?;
    unit.format = Some(format(&file));
    if file.data_of(host::HIP_WRAPPERS).is_ok_and(|records| records.starts_with(b"HIPK")) {
        unit.errors.push(Error::Unsupported("libraries whose device code is in .kpack files"));
    }
    let searched = add_sections(span, HostFile::of_elf(span, &file).headers, Some(&file), unit)?;
    Ok((!file.sections.is_empty()).then_some(searched))
}

/// Device bitcode is an image itself. Host bitcode holds the same sections as its object would.
pub(super) fn bitcode(span: &Span, unit: &mut Unit) -> Result<(), Error> {
    let triple = bitcode::triple(span)?;
    if !bundle::is_gpu_triple(&triple) {
        return add_sections(span, None, None, unit).map(drop);
    }
    let label = Label::new(Format::Bitcode, "", &triple, "none");
    unit.add_loose(Ok(Image::plain(label, span.clone())));
    Ok(())
}

/// Returns the sections that it read.
pub(super) fn add_sections(
    span: &Span,
    headers: Option<Vec<host::Header<'_>>>,
    elf: Option<&File<'_>>,
    unit: &mut Unit,
) -> Result<Vec<Span>, Error> {
    let host = HostFile { bytes: span, headers };
    let has_sycl_index = elf.is_some() && host.has(SYCL_INDEX)?;
    // The entries of an unlinked object have a section each, and together form one bundle.
    let (mut searched, mut entries, mut registered) = (Vec::new(), Bundle::new(), None);
    // An edit that keeps no image of these leaves the host's entry, or an unloaded section.
    let (mut has_entries, mut has_binaries, mut had_binaries) = (false, false, false);
    for section in host.sections(|name| name != SYCL_INDEX || has_sycl_index) {
        let Section { name, header, data, damage } = section?;
        let (place, offset) = (format_args!("section {name}"), header.map_or(0, |it| it.1.offset));
        unit.errors.extend(damage.map(|cause| Error::from(cause).within(place, offset)));
        if name == offload_binary::SECTION {
            has_binaries |= !data.is_empty();
            had_binaries |= header.is_some_and(|it| !it.1.is_loaded);
        }
        let data = match data {
            _ if data.is_empty() => continue,
            Cow::Borrowed(stored) => span.of(stored),
            Cow::Owned(decoded) => span.decoded(decoded),
        };
        match (host::bundle_id(name), elf.zip(header)) {
            // A loaded entry holds several SYCL images, which only the index can separate.
            (Some(_), Some((_, (_, it)))) if has_sycl_index && it.is_loaded => {}
            (Some(id), _) => {
                has_entries = true;
                let image = containers::entry(id, &data, false);
                entries.extend(image.map(|it| it.map_err(|error| error.within(place, offset))));
            }
            (_, Some((elf, (index, _)))) if name == SYCL_INDEX => {
                let images = sycl::images(span, elf, index).unwrap_or_else(|it| vec![Err(it)]);
                unit.add_bundle(within(images, place, offset));
            }
            // The editor may have split the section, whose images are still registered together.
            (_, Some((_, (_, it)))) if name == offload_binary::SECTION && it.is_loaded => {
                let number = *registered.get_or_insert(unit.bundles);
                for bundle in containers::all(&data, false) {
                    unit.add_to_bundle(number, within(bundle, place, offset));
                }
            }
            _ => {
                for bundle in containers::all(&data, name == bundle::HIP_SECTION) {
                    unit.add_bundle(within(bundle, place, offset));
                }
            }
        }
        searched.push(data);
    }
    if has_entries {
        unit.add_bundle(entries);
    }
    unit.empty_bundles += usize::from(had_binaries && !has_binaries);
    Ok(searched)
}

/// As binutils name it.
fn format(file: &File<'_>) -> &'static str {
    let is_64_bit = file.context.is_big();
    match (file.header.e_machine, is_64_bit, file.context.is_little_endian()) {
        (EM_X86_64, true, _) => "elf64-x86-64",
        (EM_X86_64, false, _) => "elf32-x86-64",
        (EM_386, false, _) => "elf32-i386",
        (EM_AARCH64, true, true) => "elf64-littleaarch64",
        (EM_AARCH64, true, false) => "elf64-bigaarch64",
        (EM_ARM, false, true) => "elf32-littlearm",
        (EM_PPC64, true, true) => "elf64-powerpcle",
        (EM_PPC64, true, false) => "elf64-powerpc",
        (EM_RISCV, true, true) => "elf64-littleriscv",
        (EM_S390, true, _) => "elf64-s390",
        (EM_LOONGARCH, true, _) => "elf64-loongarch",
        (EM_AMDGPU, true, _) => "elf64-amdgpu",
        (_, true, _) => "elf64-unknown",
        (_, false, _) => "elf32-unknown",
    }
}
