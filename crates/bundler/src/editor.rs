//! Adds and replaces the sections of a relocatable ELF file.
//!
//! No section or symbol changes its index and no untouched section moves, so groups, relocations
//! and address-significance tables stay right without being understood. New contents go after the
//! old, followed by the section name table and the section headers.

use object::elf::{self, FileHeader64, SectionFlags, SectionHeader64, SectionType, Sym64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};
use object::{Endianness, FileKind, SectionIndex, pod};

use crate::error::{Error, damaged};

type Header = FileHeader64<Endianness>;

/// Linkers copy a section to its place in memory, so more than this would only waste file space.
const MAX_FILE_ALIGN: u64 = 4096;

pub(crate) struct Editor<'a> {
    input: &'a [u8],
    endian: Endianness,
    input_sections: SectionTable<'a, Header>,
    header: Header,
    sections: Vec<SectionHeader64<Endianness>>,
    names_index: SectionIndex,
    names: Vec<u8>,
    output: Vec<u8>,
}

impl<'a> Editor<'a> {
    pub(crate) fn new(input: &'a [u8]) -> Result<Self, Error> {
        match FileKind::parse(input) {
            Ok(FileKind::Elf64) => {}
            Ok(FileKind::Elf32) => return Err(Error::Not64Bit),
            _ => return Err(Error::NotElf),
        }
        let header = *Header::parse(input).map_err(damaged)?;
        let endian = header.endian().map_err(damaged)?;
        if header.e_type(endian) != elf::ET_REL {
            return Err(Error::NotRelocatable);
        }
        let input_sections = header.sections(endian, input).map_err(damaged)?;
        let names_index = header.section_strings_index(endian, input).map_err(damaged)?;
        let names = input_sections.section(names_index).and_then(|names| names.data(endian, input));
        let names = names.map_err(damaged)?.to_vec();

        // The two tables that `finish` writes anew usually end the file; leave those copies out.
        let mut kept = size_of::<Header>();
        for (index, section) in input_sections.enumerate().skip(1) {
            let data = section.data(endian, input).map_err(damaged)?;
            if index != names_index && !data.is_empty() {
                kept = kept.max(section.sh_offset(endian) as usize + data.len());
            }
        }
        let sections = input_sections.iter().copied().collect();
        let output = input[..kept].to_vec();
        Ok(Self { input, endian, input_sections, header, sections, names_index, names, output })
    }

    /// The input's sections of that name.
    pub(crate) fn find(&self, name: &str) -> Vec<SectionIndex> {
        let sections = &self.input_sections;
        let named = |section| sections.section_name(self.endian, section) == Ok(name.as_bytes());
        sections.enumerate().filter(|(_, section)| named(section)).map(|(index, _)| index).collect()
    }

    /// The file offset and the contents of one of the input's sections.
    pub(crate) fn contents(&self, index: SectionIndex) -> Result<(u64, &'a [u8]), Error> {
        let section = self.input_sections.section(index).map_err(damaged)?;
        let data = section.data(self.endian, self.input).map_err(damaged)?;
        Ok((section.sh_offset(self.endian), data))
    }

    pub(crate) fn add(
        &mut self,
        name: &str,
        kind: SectionType,
        flags: SectionFlags,
        align: u64,
        data: &[u8],
    ) -> Result<(), Error> {
        let name_offset = u32::try_from(self.names.len())
            .map_err(|_| Error::Write("the section name table is full".to_owned()))?;
        self.names.extend(name.as_bytes());
        self.names.push(0);

        let endian = self.endian;
        self.sections.push(SectionHeader64 {
            sh_name: object::U32::new(endian, name_offset),
            sh_type: object::U32::new(endian, kind),
            sh_flags: object::U64::new(endian, flags),
            sh_addr: Default::default(),
            sh_offset: Default::default(),
            sh_size: Default::default(),
            sh_link: Default::default(),
            sh_info: Default::default(),
            sh_addralign: object::U64::new(endian, align),
            sh_entsize: Default::default(),
        });
        self.append(SectionIndex(self.sections.len() - 1), data);
        Ok(())
    }

    /// Gives a section new contents. Symbols that spanned the old contents span the new.
    pub(crate) fn replace(&mut self, index: SectionIndex, data: &[u8]) -> Result<(), Error> {
        let endian = self.endian;
        let old_size = self.sections[index.0].sh_size(endian);
        let symbols = self.input_sections.symbols(endian, self.input, elf::SHT_SYMTAB);
        let symbols = symbols.map_err(damaged)?;
        let table_offset = self.sections[symbols.section().0].sh_offset(endian) as usize;
        for (number, symbol) in symbols.enumerate() {
            let section = symbols.symbol_section(endian, symbol, number).map_err(damaged)?;
            if section == Some(index) && symbol.st_size(endian) == old_size {
                let mut symbol = *symbol;
                symbol.st_size.set(endian, data.len() as u64);
                let offset = table_offset + number.0 * size_of::<Sym64<Endianness>>();
                self.overwrite(offset, pod::bytes_of(&symbol))?;
            }
        }
        self.append(index, data);
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Vec<u8>, Error> {
        let names = std::mem::take(&mut self.names);
        self.append(self.names_index, &names);

        // A count too large for the file header goes into the first section header.
        let count = self.sections.len();
        let short_count = u16::try_from(count).ok().filter(|&count| count < elf::SHN_LORESERVE);
        self.header.e_shnum.set(self.endian, short_count.unwrap_or(0));
        self.sections[0].sh_size.set(self.endian, short_count.map_or(count as u64, |_| 0));

        let table_offset = self.pad_to(8);
        self.output.extend(pod::bytes_of_slice(&self.sections));
        let mut header = self.header;
        header.e_shoff.set(self.endian, table_offset);
        self.overwrite(0, pod::bytes_of(&header))?;
        Ok(self.output)
    }

    fn append(&mut self, index: SectionIndex, data: &[u8]) {
        let offset = self.pad_to(self.sections[index.0].sh_addralign(self.endian));
        self.output.extend(data);
        self.sections[index.0].sh_offset.set(self.endian, offset);
        self.sections[index.0].sh_size.set(self.endian, data.len() as u64);
    }

    fn pad_to(&mut self, align: u64) -> u64 {
        let end = (self.output.len() as u64).next_multiple_of(align.clamp(1, MAX_FILE_ALIGN));
        self.output.resize(end as usize, 0);
        end
    }

    fn overwrite(&mut self, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        let place = self.output.get_mut(offset..offset + bytes.len());
        let overlap = || Error::Damaged(format!("two tables overlap at offset {offset:#x}"));
        place.ok_or_else(overlap)?.copy_from_slice(bytes);
        Ok(())
    }
}
