//! Finds the sections of a host file that hold device code.
//!
//! The caller reads the section headers of ELF and COFF files, because a link must refuse damage
//! that the inspector tolerates. [`container::walk`](crate::container::walk) reads the contents.

use std::borrow::Cow;

use crate::{Damage, Error, bitcode, bundle, fatbin, offload_binary, slice};

/// The section that lists the address and size of each of DPC++'s images.
pub const SYCL_INDEX: &str = ".tgtimg";
/// The section that has a record for each bundle that HIP's runtime registers.
pub const HIP_WRAPPERS: &str = ".hipFatBinSegment";

const NAMES: [(&str, Role<'_>); 6] = [
    (offload_binary::SECTION, Role::OffloadBinaries),
    (offload_binary::RELOCATABLE_SECTION, Role::PartiallyLinked),
    (bundle::HIP_SECTION, Role::HipFatbins),
    (fatbin::SECTION, Role::CudaFatbins),
    (fatbin::RELOCATABLE_SECTION, Role::RelocatableCudaFatbins),
    (SYCL_INDEX, Role::SyclIndex),
];

/// What a section holds. All but the last two have containers back to back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role<'a> {
    /// Offload binaries, whose code is already linked if the section is loaded.
    OffloadBinaries,
    /// Offload binaries with the images of a partial link.
    PartiallyLinked,
    /// The bundles that HIP's runtime loads.
    HipFatbins,
    /// The fat binaries that CUDA's runtime loads.
    CudaFatbins,
    /// Fat binaries that still need a device link.
    RelocatableCudaFatbins,
    /// The bundle entry with this ID.
    BundleEntry(&'a str),
    /// See [`SYCL_INDEX`].
    SyclIndex,
}

/// An ELF or COFF section header.
#[derive(Debug, Clone, Copy)]
pub struct Header<'a> {
    /// For COFF, see [`full_coff_name`].
    pub name: &'a [u8],
    /// Where the contents start in the file.
    pub offset: u64,
    /// How many bytes the contents take in the file.
    pub size: u64,
    /// Whether the section is in memory when the program runs.
    pub is_loaded: bool,
}

/// A section that holds device code. In bitcode, it is the variables that are placed in one.
#[derive(Debug)]
pub struct Section<'a> {
    /// Its name.
    pub name: &'a str,
    /// What it holds.
    pub role: Role<'a>,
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
    /// The whole file.
    pub bytes: &'a [u8],
    /// All section headers, or `None` if the file is bitcode.
    pub headers: Option<Vec<Header<'a>>>,
}

impl<'a> HostFile<'a> {
    /// Whether there is a section of that name.
    pub fn has(&self, name: &str) -> Result<bool, Error> {
        match &self.headers {
            Some(headers) => Ok(headers.iter().any(|header| header.name == name.as_bytes())),
            None => bitcode::has_data_in(self.bytes, name),
        }
    }

    /// The sections whose role `is_wanted`, in order. Only bitcode has to be read, and can fail.
    pub fn sections(
        &self,
        is_wanted: impl Fn(Role<'_>) -> bool + Copy,
    ) -> impl Iterator<Item = Result<Section<'a>, Error>> {
        let listed =
            self.headers.iter().flatten().enumerate().filter_map(move |(index, &header)| {
                let (name, role) = role_of(header.name).filter(|&(_, role)| is_wanted(role))?;
                let whole = slice(self.bytes, header.offset, header.size);
                let rest = self.bytes.get(header.offset as usize..).unwrap_or_default();
                let data = whole.clone().unwrap_or(rest).into();
                let damage = whole.err().filter(|_| header.size > 0);
                Some(Ok(Section { name, role, header: Some((index, header)), data, damage }))
            });
        let decoded = NAMES.into_iter().filter_map(move |(name, role)| {
            let is_possible = self.headers.is_none() && role != Role::SyclIndex && is_wanted(role);
            let variables = is_possible.then(|| bitcode::section_contents(self.bytes, name))?;
            let section = |data: Vec<u8>| Section {
                name,
                role,
                header: None,
                data: data.into(),
                damage: None,
            };
            variables.map(|it| (!it.is_empty()).then(|| section(it.concat()))).transpose()
        });
        listed.chain(decoded)
    }
}

/// Undoes the shortening of section names to eight bytes in Windows programs.
pub fn full_coff_name(name: &str) -> &str {
    NAMES.iter().map(|&(full, _)| full).find(|full| full.get(..8) == Some(name)).unwrap_or(name)
}

fn role_of(name: &[u8]) -> Option<(&str, Role<'_>)> {
    if name.starts_with(bundle::MAGIC.as_bytes()) {
        let name = str::from_utf8(name).ok()?;
        return Some((name, Role::BundleEntry(&name[bundle::MAGIC.len()..])));
    }
    NAMES.iter().copied().find(|(known, _)| known.as_bytes() == name)
}
