//! The tables of kernels and variables that clang leaves in host code for the linker to gather.

use std::collections::HashMap;

use object::elf::{self, SectionHeader64};
use object::read::elf::{FileHeader, Rela, SectionHeader, SectionTable, Sym};
use object::{Endianness, SectionIndex, SymbolIndex};

use crate::Language;
use crate::error::{Error, damaged};
use crate::parse::{self, Elf64};

pub(crate) const OPENMP_SECTION: &str = "omp_offloading_entries";
pub(crate) const HIP_SECTION: &str = "hip_offloading_entries";
pub(crate) const CUDA_SECTION: &str = "cuda_offloading_entries";
/// Takes the place of all three from LLVM 21.
pub(crate) const SHARED_SECTION: &str = "llvm_offload_entries";
pub(crate) const SECTIONS: [&str; 4] = [OPENMP_SECTION, HIP_SECTION, CUDA_SECTION, SHARED_SECTION];
/// An entry's symbol is this and the name in the entry.
pub(crate) const SYMBOL_PREFIX: &str = ".offloading.entry.";

const PRODUCER_OPENMP: u64 = 1;
const PRODUCER_CUDA: u64 = 2;
/// Before LLVM 21, and since.
const PRODUCERS_HIP: [u64; 2] = [3, 4];
const FLAG_REQUIRES: u64 = 0x10;

/// Some bits of one of an entry's 64-bit words.
#[derive(Clone, Copy)]
pub(crate) struct Bits {
    pub(crate) offset: u8,
    pub(crate) low: u8,
    pub(crate) count: u8,
}

impl Bits {
    const fn at(byte: u8, count: u8) -> Self {
        Self { offset: byte / 8 * 8, low: byte % 8 * 8, count }
    }

    pub(crate) fn part(self, low: u8, count: u8) -> Self {
        Self { low: self.low + low, count, ..self }
    }

    fn read(self, entry: &[u8]) -> u64 {
        let bytes = &entry[self.offset.into()..][..8];
        let word = bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        word >> self.low & u64::MAX >> (64 - self.count)
    }
}

pub(crate) struct Layout {
    pub(crate) entry_size: u8,
    pub(crate) producer: Option<Bits>,
    pub(crate) address: Bits,
    pub(crate) name: Bits,
    /// Zero for a kernel.
    pub(crate) size: Bits,
    pub(crate) flags: Bits,
    pub(crate) data: Bits,
    pub(crate) second_address: Option<Bits>,
}

impl Layout {
    pub(crate) const PLAIN: Self = Self {
        entry_size: 32,
        producer: None,
        address: Bits::at(0, 64),
        name: Bits::at(8, 64),
        size: Bits::at(16, 64),
        flags: Bits::at(24, 32),
        data: Bits::at(28, 32),
        second_address: None,
    };

    /// From LLVM 20.
    pub(crate) const VERSIONED: Self = Self {
        entry_size: 56,
        producer: Some(Bits::at(10, 16)),
        flags: Bits::at(12, 32),
        address: Bits::at(16, 64),
        name: Bits::at(24, 64),
        size: Bits::at(32, 64),
        data: Bits::at(40, 32),
        second_address: Some(Bits::at(48, 64)),
    };

    /// LLVM 20 has the later layout in the earlier section.
    fn of_own_section(data: &[u8]) -> &'static Self {
        const VERSION_1: [u8; 10] = [0, 0, 0, 0, 0, 0, 0, 0, 1, 0];
        if data.starts_with(&VERSION_1) { &Self::VERSIONED } else { &Self::PLAIN }
    }
}

/// Which of the sections for OpenMP's entries a host object has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct EntryTables {
    pub(crate) has_own: bool,
    pub(crate) has_shared: bool,
}

impl EntryTables {
    /// Whether there are entries where the runtime of that release never looks.
    pub fn are_foreign_to(self, llvm_major: u32) -> bool {
        if section_of(llvm_major) == SHARED_SECTION { self.has_own } else { self.has_shared }
    }
}

/// Where a release keeps OpenMP's entries.
pub(crate) fn section_of(llvm_major: u32) -> &'static str {
    if llvm_major >= 21 { SHARED_SECTION } else { OPENMP_SECTION }
}

/// Something that the OpenMP runtime will look for in every image.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// Its symbol on the device.
    pub name: String,
    /// Whether it is a kernel, and not a variable.
    pub is_kernel: bool,
    /// Whether another runtime's entry comes before it in a shared table. The OpenMP runtime skips
    /// those when it loads an image but counts them when it launches, and so crashes.
    pub is_displaced: bool,
}

/// The OpenMP entries of a program, a shared library or an object, in the order of its table.
/// Those of [sealed](crate::seal) objects belong to other images, and are left out.
pub fn openmp_entries(linked: &[u8]) -> Result<Vec<Entry>, Error> {
    entries_of(linked, OPENMP_SECTION, &[PRODUCER_OPENMP])
}

/// The kernels in the table of an object from clang's new driver, for HIP or CUDA.
pub(crate) fn kernels_of(object: &[u8], language: Language) -> Result<Vec<String>, Error> {
    let entries = match language {
        Language::Hip => entries_of(object, HIP_SECTION, &PRODUCERS_HIP)?,
        _ => entries_of(object, CUDA_SECTION, &[PRODUCER_CUDA])?,
    };
    Ok(entries.into_iter().filter(|entry| entry.is_kernel).map(|entry| entry.name).collect())
}

/// The entries in `own_section`, and those of these `producers` in the shared one.
fn entries_of(elf: &[u8], own_section: &str, producers: &[u64]) -> Result<Vec<Entry>, Error> {
    let file = File::new(elf)?;
    let mut entries = Vec::new();
    for (index, section) in file.sections.enumerate() {
        let name = file.sections.section_name(file.endian, section).map_err(damaged)?;
        let layout = match str::from_utf8(name) {
            Ok(name) if name == own_section => Layout::of_own_section(file.data(section)?),
            Ok(SHARED_SECTION) => &Layout::VERSIONED,
            _ => continue,
        };
        entries.extend(file.entries(index, section, layout, producers)?);
    }
    Ok(entries)
}

type Section = SectionHeader64<Endianness>;

/// What a pointer is set to. In a linked file there is no section, and `offset` is an address.
#[derive(Clone, Copy)]
struct Pointer {
    section: Option<SectionIndex>,
    offset: u64,
}

struct File<'a> {
    bytes: &'a [u8],
    endian: Endianness,
    is_linked: bool,
    sections: SectionTable<'a, Elf64>,
}

impl<'a> File<'a> {
    fn new(bytes: &'a [u8]) -> Result<Self, Error> {
        let (header, endian) = parse::elf64(bytes)?;
        let sections = header.sections(endian, bytes).map_err(damaged)?;
        Ok(Self { bytes, endian, is_linked: header.e_type(endian) != elf::ET_REL, sections })
    }

    fn data(&self, section: &Section) -> Result<&'a [u8], Error> {
        section.data(self.endian, self.bytes).map_err(damaged)
    }

    fn entries(
        &self,
        index: SectionIndex,
        section: &Section,
        layout: &Layout,
        producers: &[u64],
    ) -> Result<Vec<Entry>, Error> {
        let (data, size) = (self.data(section)?, usize::from(layout.entry_size));
        if data.len() % size != 0 {
            return Err(Error::Damaged(format!("offload entries are not {size} bytes each")));
        }
        let relocated = self.relocated_pointers(index, section).map_err(damaged)?;
        let mut entries = Vec::new();
        let mut is_displaced = false;
        for (entry, offset) in data.chunks_exact(size).zip((0..).step_by(size)) {
            let is_own = layout.producer.is_none_or(|bits| producers.contains(&bits.read(entry)));
            is_displaced |= !is_own;
            if !is_own || layout.flags.read(entry) & FLAG_REQUIRES != 0 {
                continue;
            }
            // At a fixed address, and with packed relocations, the pointer is in its place.
            let in_place = Pointer { section: None, offset: layout.name.read(entry) };
            let name = relocated.get(&(offset + u64::from(layout.name.offset)));
            let name = self.string(*name.unwrap_or(&in_place)).ok_or_else(|| {
                Error::Damaged(format!("the offload entry at offset {offset:#x} has no name"))
            })?;
            entries.push(Entry { name, is_kernel: layout.size.read(entry) == 0, is_displaced });
        }
        Ok(entries)
    }

    /// The pointers that relocations write into `section`, by their offset in it.
    fn relocated_pointers(
        &self,
        index: SectionIndex,
        section: &Section,
    ) -> object::Result<HashMap<u64, Pointer>> {
        let endian = self.endian;
        let applies = |table: &&Section| match self.is_linked {
            true => table.sh_flags(endian).contains(elf::SHF_ALLOC),
            false => table.info_link(endian) == index,
        };
        let mut pointers = HashMap::new();
        for table in self.sections.iter().filter(applies) {
            let Some((relocations, symbols)) = table.rela(endian, self.bytes)? else { continue };
            let symbols = (!self.is_linked)
                .then(|| self.sections.symbol_table_by_index(endian, self.bytes, symbols))
                .transpose()?;
            for relocation in relocations {
                let place = relocation.r_offset(endian).wrapping_sub(section.sh_addr(endian));
                if place >= section.sh_size(endian) {
                    continue;
                }
                let addend = relocation.r_addend(endian) as u64;
                let mut pointer = Pointer { section: None, offset: addend };
                let number = SymbolIndex(relocation.r_sym(endian, false) as usize);
                if let Some(symbols) = symbols.as_ref().filter(|_| number.0 != 0) {
                    let symbol = symbols.symbol(number)?;
                    pointer.section = symbols.symbol_section(endian, symbol, number)?;
                    pointer.offset = symbol.st_value(endian).wrapping_add(addend);
                }
                pointers.insert(place, pointer);
            }
        }
        Ok(pointers)
    }

    fn string(&self, Pointer { section, offset }: Pointer) -> Option<String> {
        let endian = self.endian;
        let offset_in = |section: &Section| offset.wrapping_sub(section.sh_addr(endian));
        let section = match section {
            Some(index) => self.sections.section(index).ok()?,
            None => self.sections.iter().find(|section| {
                self.is_linked
                    && section.sh_type(endian) == elf::SHT_PROGBITS
                    && section.sh_flags(endian).contains(elf::SHF_ALLOC)
                    && offset_in(section) < section.sh_size(endian)
            })?,
        };
        let bytes = self.data(section).ok()?.get(offset_in(section) as usize..)?;
        Some(std::ffi::CStr::from_bytes_until_nul(bytes).ok()?.to_string_lossy().into_owned())
    }
}
