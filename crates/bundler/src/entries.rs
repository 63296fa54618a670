//! The tables of kernels and variables that clang leaves in host code for the linker to gather.

use std::collections::HashMap;
use std::ffi::CStr;

use object::ObjectKind::Relocatable;
use object::{File, Object, ObjectSection, Relocation, Section};

use crate::error::{Error, damaged};
use crate::{Language, parse, strings};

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
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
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

/// The section in which an LLVM release keeps OpenMP's entries.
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
/// Those of [finalized](crate::finalize) objects belong to other images, and are left out.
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
    parse::elf64(elf)?;
    let file = File::parse(elf).map_err(damaged)?;
    let mut entries = Vec::new();
    for section in file.sections() {
        let layout = match str::from_utf8(section.name_bytes().map_err(damaged)?) {
            Ok(name) if name == own_section => {
                Layout::of_own_section(section.data().map_err(damaged)?)
            }
            Ok(SHARED_SECTION) => &Layout::VERSIONED,
            _ => continue,
        };
        entries.extend(read_table(&file, &section, layout, producers)?);
    }
    Ok(entries)
}

fn read_table(
    file: &File<'_>,
    table: &Section<'_, '_>,
    layout: &Layout,
    producers: &[u64],
) -> Result<Vec<Entry>, Error> {
    let (data, size) = (table.data().map_err(damaged)?, usize::from(layout.entry_size));
    if data.len() % size != 0 {
        return Err(Error::Damaged(format!("offload entries are not {size} bytes each")));
    }
    let relocations = relocations_in(file, table);
    let (mut entries, mut is_displaced) = (Vec::new(), false);
    for (entry, offset) in data.chunks_exact(size).zip((0..).step_by(size)) {
        let is_own = layout.producer.is_none_or(|bits| producers.contains(&bits.read(entry)));
        is_displaced |= !is_own;
        if !is_own || layout.flags.read(entry) & FLAG_REQUIRES != 0 {
            continue;
        }
        let name = match relocations.get(&(offset + u64::from(layout.name.offset))) {
            Some(it) if file.kind() == Relocatable => strings::referred_to(file, it).map(|it| it.1),
            Some(it) => strings::at_address(file, it.addend() as u64),
            // With a fixed load address or packed relocations, the entry holds the address itself.
            None => strings::at_address(file, layout.name.read(entry)),
        };
        let nameless =
            || Error::Damaged(format!("the offload entry at offset {offset:#x} has no name"));
        let name = name.and_then(|it| CStr::from_bytes_until_nul(it).ok()).ok_or_else(nameless)?;
        let is_kernel = layout.size.read(entry) == 0;
        entries.push(Entry { name: name.to_string_lossy().into(), is_kernel, is_displaced });
    }
    Ok(entries)
}

/// What the linker or else the loader will write into `section`, by the offset in it.
fn relocations_in(file: &File<'_>, section: &Section<'_, '_>) -> HashMap<u64, Relocation> {
    if file.kind() == Relocatable {
        return section.relocations().collect();
    }
    let dynamic = file.dynamic_relocations().into_iter().flatten();
    let placed = dynamic.map(|(address, it)| (address.wrapping_sub(section.address()), it));
    placed.filter(|(offset, it)| *offset < section.size() && !it.has_implicit_addend()).collect()
}
