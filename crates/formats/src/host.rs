//! Finds the sections of a host file that hold device code.
//!
//! The caller reads the section headers of ELF and COFF files, because a link must refuse damage
//! that the inspector tolerates. [`container::walk`](crate::container::walk) reads the contents.

use std::borrow::Cow;

use crate::{Damage, Error, bitcode, bundle, elf, fatbin, offload_binary, slice};

/// The section that lists the address and size of each of DPC++'s images.
pub const SYCL_INDEX: &str = ".tgtimg";
/// The section that has a record for each bundle that HIP's runtime registers.
pub const HIP_WRAPPERS: &str = ".hipFatBinSegment";
/// The same for CUDA's fat binaries.
pub const CUDA_WRAPPERS: &str = ".nvFatBinSegment";

/// The sections in which containers lie back to back.
#[doc(hidden)]
pub const CONTAINER_SECTIONS: [&str; 5] = [
    offload_binary::SECTION,
    offload_binary::RELOCATABLE_SECTION,
    bundle::HIP_SECTION,
    fatbin::SECTION,
    fatbin::RELOCATABLE_SECTION,
];

/// An ELF or COFF section header.
#[derive(Debug, Clone, Copy)]
pub struct Header<'a> {
    /// For COFF, see [`full_coff_name`].
    pub name: &'a [u8],
    pub offset: u64,
    /// How many bytes the contents take in the file.
    pub size: u64,
    /// Whether the section is in memory when the program runs.
    pub is_loaded: bool,
}

/// A section that holds device code. In bitcode, it is the variables that are placed in one.
#[derive(Debug)]
pub struct Section<'a> {
    /// Unless it has a [`bundle_id`] or is the [`SYCL_INDEX`], the section holds containers.
    pub name: &'a str,
    /// The index of its header, and the header. Bitcode has none.
    pub header: Option<(usize, Header<'a>)>,
    /// As much of the contents as the file has. It is owned only if decoded from bitcode.
    pub data: Cow<'a, [u8]>,
    /// Set if the file ends before the section does.
    pub damage: Option<Damage>,
}

/// An object, a program or a shared library.
#[derive(Debug)]
pub struct HostFile<'a> {
    pub bytes: &'a [u8],
    /// All section headers, or `None` if the file is bitcode.
    pub headers: Option<Vec<Header<'a>>>,
}

impl<'a> HostFile<'a> {
    pub fn of_elf(bytes: &'a [u8], file: &elf::File<'a>) -> Self {
        let headers = file.sections.iter().map(|section| Header {
            name: file.name(section).as_bytes(),
            offset: section.sh_offset,
            size: section.file_range().map_or(0, |_| section.sh_size),
            is_loaded: section.is_alloc(),
        });
        Self { bytes, headers: Some(headers.collect()) }
    }

    /// Whether there is a section of that name.
    pub fn has(&self, name: &str) -> Result<bool, Error> {
        match &self.headers {
            Some(headers) => Ok(headers.iter().any(|header| header.name == name.as_bytes())),
            None => bitcode::has_data_in(self.bytes, name),
        }
    }

    /// The sections whose name `is_wanted`, in order. Only bitcode has to be read, and can fail.
    pub fn sections(
        &self,
        is_wanted: impl Fn(&str) -> bool + Copy,
    ) -> impl Iterator<Item = Result<Section<'a>, Error>> {
        let headers = self.headers.iter().flatten().enumerate();
        let stored = headers.filter_map(|(index, &header)| self.stored(index, header));
        let stored = stored.filter(move |section| is_wanted(section.name)).map(Ok);
        let names = CONTAINER_SECTIONS.into_iter().filter(|_| self.headers.is_none());
        let names = names.filter(move |name| is_wanted(name));
        stored.chain(names.filter_map(|name| self.decoded(name).transpose()))
    }

    fn stored(&self, index: usize, header: Header<'a>) -> Option<Section<'a>> {
        let mut known = CONTAINER_SECTIONS.into_iter().chain([SYCL_INDEX]);
        let name = match header.name.starts_with(bundle::MAGIC.as_bytes()) {
            true => str::from_utf8(header.name).ok()?,
            false => known.find(|name| name.as_bytes() == header.name)?,
        };
        let whole = slice(self.bytes, header.offset, header.size);
        let rest = self.bytes.get(header.offset as usize..).unwrap_or_default();
        let (data, damage) =
            (whole.clone().unwrap_or(rest), whole.err().filter(|_| header.size > 0));
        Some(Section { name, header: Some((index, header)), data: data.into(), damage })
    }

    fn decoded(&self, name: &'a str) -> Result<Option<Section<'a>>, Error> {
        let variables = bitcode::section_contents(self.bytes, name)?;
        let section = Section { name, header: None, data: variables.concat().into(), damage: None };
        Ok((!variables.is_empty()).then_some(section))
    }
}

/// The ID of the bundle entry that a section of this name holds.
pub fn bundle_id(section: &str) -> Option<&str> {
    section.strip_prefix(bundle::MAGIC)
}

/// Undoes the shortening of section names to eight bytes in Windows programs.
pub fn full_coff_name(name: &str) -> &str {
    CONTAINER_SECTIONS.into_iter().find(|full| full[..8] == *name).unwrap_or(name)
}
