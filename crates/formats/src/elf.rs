//! Reads ELF files, the host's and the devices', as far as they are asked about.

use goblin::container::Ctx;
use goblin::elf::header::Header;
use goblin::elf::section_header::SHN_XINDEX;
use goblin::elf::{Elf, SectionHeader, Symtab, sym};

use crate::{Damage, slice};

/// The headers alone. `Elf::parse` would read every symbol name of a large library.
pub struct File<'a> {
    bytes: &'a [u8],
    pub header: Header,
    pub context: Ctx,
    pub sections: Vec<SectionHeader>,
    names: &'a [u8],
}

impl<'a> File<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Damage> {
        let header = Elf::parse_header(bytes).map_err(damaged)?;
        let context =
            Ctx::new(header.container().map_err(damaged)?, header.endianness().map_err(damaged)?);
        let mut file = Self { bytes, header, context, sections: Vec::new(), names: &[] };
        let (offset, count) = (header.e_shoff, header.e_shnum);
        if offset == 0 {
            return Ok(file);
        }
        slice(bytes, offset, u64::from(count) * SectionHeader::size(context) as u64)
            .map_err(|cause| damaged(format_args!("its section headers are cut off: {cause}")))?;
        file.sections =
            SectionHeader::parse(bytes, offset as usize, count.into(), context).map_err(damaged)?;
        let names_index = match (header.e_shstrndx.into(), file.sections.first()) {
            (SHN_XINDEX, Some(first)) => first.sh_link,
            (index, _) => index,
        };
        file.names = file.data(file.section(names_index as usize)?)?;
        Ok(file)
    }

    pub fn section(&self, index: usize) -> Result<&SectionHeader, Damage> {
        self.sections.get(index).ok_or_else(|| damaged(format_args!("it has no section {index}")))
    }

    pub fn name(&self, section: &SectionHeader) -> &'a str {
        string(self.names, section.sh_name)
    }

    /// Empty for a section whose contents were stripped, as in a file of debug information.
    pub fn data(&self, section: &SectionHeader) -> Result<&'a [u8], Damage> {
        match section.file_range() {
            Some(_) => slice(self.bytes, section.sh_offset, section.sh_size),
            None => Ok(&self.bytes[..0]),
        }
    }

    /// Empty if there is no such section.
    pub fn data_of(&self, name: &str) -> Result<&'a [u8], Damage> {
        // An object can have thousands of long names, and most differ in their first bytes.
        let section = self.sections.iter().find(|section| {
            let rest = self.names.get(section.sh_name..).unwrap_or_default();
            rest.starts_with(name.as_bytes()) && self.name(section) == name
        });
        section.map_or(Ok(&[]), |section| self.data(section))
    }

    /// The symbols of a table, and the strings that their names are in.
    pub fn symbols(&self, table: &SectionHeader) -> Result<(Symtab<'a>, &'a [u8]), Damage> {
        let data = self.data(table)?;
        let count = data.len() / sym::Sym::size(self.context.container);
        let symbols = Symtab::parse(data, 0, count, self.context).map_err(damaged)?;
        Ok((symbols, self.data(self.section(table.sh_link as usize)?)?))
    }

    /// Where the last header or section ends.
    pub fn size(&self) -> u64 {
        let Header { e_phoff, e_phnum, e_phentsize, e_shoff, e_shentsize, .. } = self.header;
        let tables = [
            e_phoff.saturating_add(u64::from(e_phnum) * u64::from(e_phentsize)),
            e_shoff.saturating_add(self.sections.len() as u64 * u64::from(e_shentsize)),
        ];
        let ends = self.sections.iter().filter_map(|it| Some(it.file_range()?.end as u64));
        ends.chain(tables).fold(self.header.e_ehsize.into(), u64::max)
    }
}

/// `e_machine`, if `bytes` start as an ELF file does.
pub fn machine(bytes: &[u8]) -> Option<u16> {
    Elf::parse_header(bytes).ok().map(|header| header.e_machine)
}

/// A string of a string table, or `""` if it is not text; no name of interest is like that.
pub fn string(table: &[u8], offset: usize) -> &str {
    let string = std::ffi::CStr::from_bytes_until_nul(table.get(offset..).unwrap_or_default());
    string.ok().and_then(|string| string.to_str().ok()).unwrap_or_default()
}

pub fn damaged(cause: impl ToString) -> Damage {
    Damage::Elf(cause.to_string())
}
