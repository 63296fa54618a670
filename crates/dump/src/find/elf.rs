//! The sections of an ELF file that hold device code.

use formats::bundle::{self, Entry};
use formats::offload_binary;
use goblin::container::Ctx;
use goblin::elf::header::*;
use goblin::elf::section_header::SHN_XINDEX;
use goblin::elf::{Elf, SectionHeader};

use super::{containers, slice, sycl};
use crate::error::Error;
use crate::image::{Image, Unit};

pub(super) fn unit(bytes: &[u8]) -> Result<Unit<'_>, Error> {
    let file = File::parse(bytes)?;
    let mut unit = Unit { format: Some(file.format()), ..Unit::default() };
    for section in &file.sections {
        unit.add(images(&file, section).map_err(|cause| Error::InSection {
            name: file.name(section).escape_debug().to_string(),
            offset: section.sh_offset,
            cause: Box::new(cause),
        }));
    }
    Ok(unit)
}

fn images<'a>(file: &File<'a>, section: &SectionHeader) -> Result<Vec<Image<'a>>, Error> {
    match file.name(section) {
        offload_binary::SECTION | offload_binary::RELOCATABLE_SECTION => {
            containers::offload_binaries(file.data(section)?)
        }
        bundle::HIP_SECTION => containers::bundles(file.data(section)?),
        sycl::INDEX_SECTION => sycl::images(file, section),
        ".nv_fatbin" | "__nv_relfatbin" => Err(Error::Unsupported("NVIDIA fat binaries")),
        name => match name.strip_prefix(bundle::MAGIC) {
            // A loaded one holds several SYCL images, which only the index can tell apart.
            Some(id) if !(section.is_alloc() && file.has_section(sycl::INDEX_SECTION)) => {
                containers::bundle_entries([Entry { id, data: file.data(section)? }])
            }
            _ => Ok(Vec::new()),
        },
    }
}

/// The headers alone. `Elf::parse` would read every symbol name of a large library.
pub(super) struct File<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) header: Header,
    pub(super) context: Ctx,
    pub(super) sections: Vec<SectionHeader>,
    names: &'a [u8],
}

impl<'a> File<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let header = Elf::parse_header(bytes).map_err(damaged)?;
        let context =
            Ctx::new(header.container().map_err(damaged)?, header.endianness().map_err(damaged)?);
        let (offset, count) = (header.e_shoff as usize, header.e_shnum.into());
        let sections = SectionHeader::parse(bytes, offset, count, context).map_err(damaged)?;
        let Some(first) = sections.first() else {
            return Err(Error::Unsupported("ELF files without section headers"));
        };
        let names_index = match header.e_shstrndx.into() {
            SHN_XINDEX => first.sh_link,
            index => index,
        };
        let names = sections.get(names_index as usize);
        let names = names.ok_or_else(|| damaged("the section name table is missing"))?;
        let names = slice(bytes, names.sh_offset, names.sh_size)?;
        Ok(Self { bytes, header, context, sections, names })
    }

    /// `""` if the name is not text; no section of interest has such a name.
    pub(super) fn name(&self, section: &SectionHeader) -> &'a str {
        let rest = self.names.get(section.sh_name..).unwrap_or_default();
        let name = rest.split(|&byte| byte == 0).next().unwrap_or_default();
        str::from_utf8(name).unwrap_or_default()
    }

    /// Empty for a section whose contents were stripped, as in a file of debug information.
    pub(super) fn data(&self, section: &SectionHeader) -> Result<&'a [u8], Error> {
        match section.file_range() {
            Some(_) => slice(self.bytes, section.sh_offset, section.sh_size),
            None => Ok(&[]),
        }
    }

    fn has_section(&self, name: &str) -> bool {
        self.sections.iter().any(|section| self.name(section) == name)
    }

    fn format(&self) -> &'static str {
        let is_64_bit = self.context.is_big();
        match (self.header.e_machine, is_64_bit, self.context.is_little_endian()) {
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
}

pub(super) fn damaged(cause: impl ToString) -> Error {
    Error::Damaged { format: "ELF file", cause: cause.to_string() }
}
