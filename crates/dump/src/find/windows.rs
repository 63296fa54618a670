//! The headers of Windows programs (PE) and objects (COFF).

use formats::host;
use goblin::pe::header::{COFF_MACHINE_ARM64, COFF_MACHINE_X86, COFF_MACHINE_X86_64};
use goblin::pe::header::{CoffHeader, Header};

use super::host::add_sections;
use crate::error::Error;
use crate::image::Unit;
use crate::span::Span;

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

/// Returns the sections that it read.
pub(super) fn read(file: &Span, unit: &mut Unit) -> Result<Vec<Span>, Error> {
    const SIGNATURE_SIZE: usize = 4;
    let is_program = is_pe(file);
    let damaged = |cause| Error::damaged(if is_program { "PE file" } else { "COFF file" }, cause);
    let mut at = 0;
    if is_program {
        at = Header::parse(file).map_err(damaged)?.dos_header.pe_pointer as usize + SIGNATURE_SIZE;
    }
    let header = CoffHeader::parse(file, &mut at).map_err(damaged)?;
    unit.format = Some(coff_format(&header).unwrap_or("coff-unknown"));
    at += usize::from(header.size_of_optional_header);

    let sections = header.sections(file, &mut at).map_err(damaged)?;
    let headers = sections.iter().map(|section| {
        // Only a program pads its sections, and states their true size.
        let (padded, offset) = (section.size_of_raw_data, section.pointer_to_raw_data.into());
        let size = if is_program { section.virtual_size.min(padded) } else { padded }.into();
        let name = host::full_coff_name(section.name().unwrap_or_default()).as_bytes();
        host::Header { name, offset, size, is_loaded: is_program }
    });
    add_sections(file, Some(headers.collect()), None, unit)
}
