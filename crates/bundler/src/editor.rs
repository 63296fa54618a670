//! Adds, replaces, renames and empties the sections of a relocatable ELF file.
//!
//! No section or symbol changes its index, so groups, relocations
//! and address-significance tables stay right without being understood. New contents go after the
//! old, followed by the section name table and the section headers.

use object::elf::{self, SectionFlags, SectionHeader64, SectionType, Sym64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};
use object::{Endianness, SectionIndex, SymbolIndex, pod};

use crate::error::{Error, damaged};
use crate::parse::{self, Elf64};

/// Linkers copy a section to its place in memory, so more than this would only waste file space.
const MAX_FILE_ALIGN: u64 = 4096;

pub(crate) struct Editor<'a> {
    input: &'a [u8],
    endian: Endianness,
    input_sections: SectionTable<'a, Elf64>,
    header: Elf64,
    sections: Vec<SectionHeader64<Endianness>>,
    names_index: SectionIndex,
    names: Vec<u8>,
    output: Vec<u8>,
}

impl<'a> Editor<'a> {
    pub(crate) fn new(input: &'a [u8]) -> Result<Self, Error> {
        let (&header, endian) = parse::elf64(input)?;
        if header.e_type(endian) != elf::ET_REL {
            return Err(Error::NotRelocatable);
        }
        let input_sections = header.sections(endian, input).map_err(damaged)?;
        let names_index = header.section_strings_index(endian, input).map_err(damaged)?;
        let names = input_sections.section(names_index).and_then(|names| names.data(endian, input));
        let names = names.map_err(damaged)?.to_vec();

        // `finish` rewrites the section names and headers. Drop the old ones if they end the file.
        let mut kept = size_of::<Elf64>();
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
        let name_offset = add_name(&mut self.names, name)?;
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
        for (number, symbol) in symbols.enumerate() {
            let section = symbols.symbol_section(endian, symbol, number).map_err(damaged)?;
            if section == Some(index) && symbol.st_size(endian) == old_size {
                let mut symbol = *symbol;
                symbol.st_size.set(endian, data.len() as u64);
                self.set_symbol(symbols.section(), number, &symbol)?;
            }
        }
        self.append(index, data);
        Ok(())
    }

    /// Empties the chosen sections, unless the program loads them, and closes the gaps. This moves
    /// all others, so it must be the only edit.
    pub(crate) fn discard_unloaded(&mut self, chosen: impl Fn(&str) -> bool) -> Result<(), Error> {
        let (endian, sections) = (self.endian, self.input_sections);
        let discarded = add_name(&mut self.names, ".discarded")?;
        let mut size = 0;
        self.output.truncate(size_of::<Elf64>());
        for (index, section) in sections.enumerate().skip(1) {
            let (_, data) = self.contents(index)?;
            size += data.len();
            if size > self.input.len() {
                return Err(Error::Damaged("sections overlap".to_owned()));
            }
            if !section.sh_flags(endian).contains(elf::SHF_ALLOC) && chosen(self.name(index)?) {
                let section = &mut self.sections[index.0];
                section.sh_name.set(endian, discarded);
                section.sh_type.set(endian, elf::SHT_PROGBITS);
                section.sh_flags.set(endian, elf::SHF_EXCLUDE);
                self.append(index, &[]);
            } else if section.sh_type(endian) == elf::SHT_NOBITS {
                self.sections[index.0].sh_offset.set(endian, self.output.len() as u64);
            } else if index != self.names_index {
                self.append(index, data);
            }
        }
        Ok(())
    }

    /// Appends `_` and `tag` to the names of the chosen sections.
    pub(crate) fn tag_sections(
        &mut self,
        tag: &str,
        chosen: impl Fn(&str) -> bool,
    ) -> Result<(), Error> {
        for index in (1..self.input_sections.len()).map(SectionIndex) {
            let name = self.name(index)?;
            if chosen(name) {
                let offset = add_name(&mut self.names, &format!("{name}_{tag}"))?;
                self.sections[index.0].sh_name.set(self.endian, offset);
            }
        }
        Ok(())
    }

    /// The same for symbols, which are chosen by their name and by whether they are defined.
    pub(crate) fn tag_symbols(
        &mut self,
        tag: &str,
        chosen: impl Fn(&str, bool) -> bool,
    ) -> Result<(), Error> {
        let endian = self.endian;
        let symbols = self.input_sections.symbols(endian, self.input, elf::SHT_SYMTAB);
        let symbols = symbols.map_err(damaged)?;
        if symbols.is_empty() {
            return Ok(());
        }
        // LLVM keeps the names of sections and of symbols in one table.
        let strings_index = symbols.string_section();
        let is_shared = strings_index == self.names_index;
        let mut own_strings = self.contents(strings_index)?.1.to_vec();
        for (number, symbol) in symbols.enumerate() {
            let name = symbols.symbol_name(endian, symbol).map_err(damaged)?;
            let name = str::from_utf8(name).unwrap_or_default();
            if chosen(name, !symbol.is_undefined(endian)) {
                let strings = if is_shared { &mut self.names } else { &mut own_strings };
                let mut symbol = *symbol;
                symbol.st_name.set(endian, add_name(strings, &format!("{name}_{tag}"))?);
                self.set_symbol(symbols.section(), number, &symbol)?;
            }
        }
        if !is_shared {
            self.append(strings_index, &own_strings);
        }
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

    /// `""` if it is not UTF-8.
    fn name(&self, index: SectionIndex) -> Result<&'a str, Error> {
        let section = self.input_sections.section(index).map_err(damaged)?;
        let name = self.input_sections.section_name(self.endian, section).map_err(damaged)?;
        Ok(str::from_utf8(name).unwrap_or_default())
    }

    fn set_symbol(
        &mut self,
        table: SectionIndex,
        number: SymbolIndex,
        symbol: &Sym64<Endianness>,
    ) -> Result<(), Error> {
        let table_offset = self.sections[table.0].sh_offset(self.endian) as usize;
        self.overwrite(table_offset + number.0 * size_of_val(symbol), pod::bytes_of(symbol))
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

fn add_name(table: &mut Vec<u8>, name: &str) -> Result<u32, Error> {
    let full = |_| Error::Write("a string table is full".to_owned());
    let offset = u32::try_from(table.len()).map_err(full)?;
    table.extend(name.as_bytes());
    table.push(0);
    Ok(offset)
}
