//! A host file, in which every byte of a section has an address.
//!
//! An object's sections have none of their own, and nor do those that a program does not load. They
//! get made-up ones far above the real, so that the rest of the editor treats all files alike.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, ensure};
use files::Bytes;
use formats::bundle;
use formats::elf::{File, damaged};
use formats::host::{self, HostFile};
use goblin::elf::header::{EM_AARCH64, EM_X86_64, ET_DYN, ET_EXEC, ET_REL};
use goblin::elf::section_header::*;
use goblin::elf::sym::STT_SECTION;
use goblin::elf64::sym::SIZEOF_SYM;

use crate::elf::{extent, is_supported};
use crate::{Findings, Rope};

const MADE_UP: u64 = 1 << 62;
const SECTION_BITS: u32 = 40;
const MAX_SECTIONS: usize = 1 << 21;

pub(super) struct Host<'a> {
    pub(super) bytes: &'a Bytes,
    pub(super) file: File<'a>,
    pub(super) is_linked: bool,
    /// The sections that hold device code, and SYCL's index.
    pub(super) device_sections: Vec<usize>,
    /// By the index of their table.
    pub(super) symbols: BTreeMap<usize, Vec<Symbol>>,
    /// The sections that have contents at a real address, in the order of that.
    mapped: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Symbol {
    /// The file offset of its entry.
    pub(super) entry: u64,
    /// Zero if it is in none.
    pub(super) section: usize,
    pub(super) address: u64,
    pub(super) size: u64,
    pub(super) is_section: bool,
}

/// An entry of the dynamic section.
pub(super) struct DynamicEntry {
    pub(super) tag: u64,
    pub(super) value: u64,
    /// The file offset of the value.
    pub(super) offset: u64,
}

impl<'a> Host<'a> {
    /// `None` if it has no section for device code.
    pub(super) fn read(bytes: &'a Bytes) -> Result<Option<Self>> {
        let file = File::parse(bytes)?;
        let is_kpack = file.data_of(host::HIP_WRAPPERS).is_ok_and(|it| it.starts_with(b"HIPK"));
        ensure!(!is_kpack, "cannot edit a library whose device code is in .kpack files");
        let found =
            HostFile::of_elf(bytes, &file).sections(|_| true).collect::<Result<Vec<_>, _>>()?;
        let mut headers = found.iter().filter_map(|it| it.header);
        let device_sections =
            Vec::from_iter(headers.clone().filter(|it| it.1.size > 0).map(|it| it.0));
        // A section that an edit has emptied is not loaded, unlike that of a file of debug information.
        if device_sections.is_empty() && headers.all(|it| it.1.is_loaded) {
            return Ok(None);
        }

        let (kind, machine) = (file.header.e_type, file.header.e_machine);
        let is_known = is_supported(&file) && matches!(machine, EM_X86_64 | EM_AARCH64);
        ensure!(
            is_known,
            "cannot edit a file for another host than x86-64 or little-endian AArch64"
        );
        ensure!(
            matches!(kind, ET_REL | ET_EXEC | ET_DYN),
            "cannot edit an ELF file of type {kind}"
        );
        ensure!(file.sections.len() < MAX_SECTIONS, "it has too many sections");
        for section in &file.sections {
            file.data(section)?;
            let is_sound = section.sh_addr < MADE_UP / 2 && section.sh_size >> SECTION_BITS == 0;
            ensure!(is_sound, damaged("a section lies outside the address space"));
        }
        let (symbols, mapped) = Default::default();
        let mut host =
            Self { bytes, file, is_linked: kind != ET_REL, device_sections, symbols, mapped };
        let has_contents =
            |&index: &usize| host.is_mapped(index) && !extent(host.section(index)).is_empty();
        host.mapped = (0..host.file.sections.len()).filter(has_contents).collect();
        host.mapped.sort_by_key(|&index| host.file.sections[index].sh_addr);
        let tables = host
            .file
            .sections
            .iter()
            .enumerate()
            .filter(|it| matches!(it.1.sh_type, SHT_SYMTAB | SHT_DYNSYM));
        host.symbols = tables
            .map(|(index, _)| Ok((index, host.read_symbols(index)?)))
            .collect::<Result<_>>()?;
        Ok(Some(host))
    }

    fn read_symbols(&self, index: usize) -> Result<Vec<Symbol>> {
        let (table, mut all) = (self.section(index), self.file.sections.iter());
        let long_indices =
            all.find(|it| it.sh_type == SHT_SYMTAB_SHNDX && it.sh_link as usize == index);
        let long_indices = long_indices.map_or(Ok(&[][..]), |it| self.file.data(it))?.as_chunks().0;
        let symbols = self.file.symbols(table)?.0;
        let read = symbols.iter().enumerate().map(|(number, symbol)| {
            let section = match symbol.st_shndx as u32 {
                SHN_XINDEX => {
                    long_indices.get(number).map_or(0, |it| u32::from_le_bytes(*it) as usize)
                }
                SHN_LORESERVE.. => 0,
                _ => symbol.st_shndx,
            };
            let section = if section < self.file.sections.len() { section } else { 0 };
            Symbol {
                entry: table.sh_offset + (number * SIZEOF_SYM) as u64,
                section,
                address: self.base(section).wrapping_add(symbol.st_value),
                size: symbol.st_size,
                is_section: symbol.st_type() == STT_SECTION,
            }
        });
        Ok(read.collect())
    }

    pub(super) fn symbol_patches(&self, old: &Symbol, new: &Symbol) -> Vec<(u64, Rope)> {
        let numbers =
            [new.address.wrapping_sub(self.base(old.section)), new.size].map(u64::to_le_bytes);
        let section = (old.entry + 6, (new.section as u16).to_le_bytes().to_vec().into());
        [(old.entry + 8, numbers.concat().into())]
            .into_iter()
            .chain((new.section != old.section).then_some(section))
            .collect()
    }

    pub(super) fn section(&self, index: usize) -> &SectionHeader {
        &self.file.sections[index]
    }

    pub(super) fn name(&self, index: usize) -> &'a str {
        self.file.name(self.section(index))
    }

    pub(super) fn all_named(&self, name: &str) -> impl Iterator<Item = usize> {
        (0..self.file.sections.len()).filter(move |&it| self.name(it) == name)
    }

    /// Also true for what an earlier edit has left behind, under a name that lacks its first letter.
    pub(super) fn holds_images(&self, index: usize) -> bool {
        let name = self.name(index);
        (self.device_sections.contains(&index) && name != host::SYCL_INDEX)
            || host::CONTAINER_SECTIONS.iter().any(|it| it[1..] == *name)
            || name.starts_with(&bundle::MAGIC[1..])
    }

    /// Whether the section has a real address.
    pub(super) fn is_mapped(&self, index: usize) -> bool {
        self.is_linked && self.section(index).is_alloc()
    }

    /// What is added to the value of a symbol in that section to make its address.
    fn base(&self, index: usize) -> u64 {
        if self.is_mapped(index) { 0 } else { MADE_UP + ((index as u64) << SECTION_BITS) }
    }

    pub(super) fn range(&self, index: usize) -> Range<u64> {
        let section = self.section(index);
        let start = if self.is_mapped(index) { section.sh_addr } else { self.base(index) };
        start..start + section.sh_size
    }

    pub(super) fn section_at(&self, address: u64) -> Option<usize> {
        let index = match address.checked_sub(MADE_UP) {
            Some(made_up) => {
                Some((made_up >> SECTION_BITS) as usize).filter(|&it| it < self.file.sections.len())
            }
            None => self.mapped
                [..self.mapped.partition_point(|&it| self.range(it).start <= address)]
                .last()
                .copied(),
        };
        index.filter(|&it| self.range(it).contains(&address))
    }

    /// The file offset of `size` bytes that lie in one section.
    pub(super) fn offset_of(&self, address: u64, size: u64) -> Option<u64> {
        let index = self.section_at(address)?;
        let extent = extent(self.section(index));
        let offset = extent.start.checked_add(address - self.range(index).start)?;
        (offset.checked_add(size)? <= extent.end).then_some(offset)
    }

    /// Empty unless the range lies in one section.
    pub(super) fn contents(&self, range: &Range<u64>) -> Bytes {
        let size = range.end.saturating_sub(range.start);
        self.offset_of(range.start, size)
            .map_or(Bytes::new(), |at| self.bytes.slice(at as usize..(at + size) as usize))
    }

    /// A little-endian number of `size` bytes.
    pub(super) fn number(&self, address: u64, size: u64) -> Option<u64> {
        let bytes = &self.bytes[self.offset_of(address, size)? as usize..][..size as usize];
        Some(bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    pub(super) fn dynamic_entries(&self) -> impl Iterator<Item = DynamicEntry> {
        let tables = self.file.sections.iter().filter(|it| it.sh_type == SHT_DYNAMIC);
        tables.flat_map(|table| {
            let words = self.file.data(table).unwrap_or_default().as_chunks().0;
            let offsets = (table.sh_offset + 8..).step_by(16);
            words.as_chunks::<2>().0.iter().zip(offsets).map(|(entry, offset)| {
                let [tag, value] = entry.map(u64::from_le_bytes);
                DynamicEntry { tag, value, offset }
            })
        })
    }

    /// From the first to the last of the real addresses that have contents.
    pub(super) fn span(&self) -> Range<u64> {
        let ends = self.mapped.first().zip(self.mapped.last());
        ends.map_or(0..0, |(&first, &last)| self.range(first).start..self.range(last).end)
    }

    /// The address from which x86-64's large code model counts.
    pub(super) fn offset_table(&self) -> Option<u64> {
        let named = |name| self.all_named(name).next();
        named(".got.plt").or_else(|| named(".got")).map(|it| self.range(it).start)
    }

    /// The machine code of a linked file, each section with its address.
    pub(super) fn code(&self) -> impl Iterator<Item = (u64, Bytes)> {
        let executable = self.mapped.iter().filter(|&&it| self.section(it).is_executable());
        executable.map(|&it| (self.range(it).start, self.contents(&self.range(it))))
    }

    pub(super) fn record_code(&self, findings: &mut Findings) {
        self.code()
            .for_each(|(address, code)| findings.record([&address.to_le_bytes(), &code[..]]));
    }
}
