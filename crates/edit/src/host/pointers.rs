//! The pointers in a host file's data, however the linker has stored them.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use formats::elf::damaged;
use goblin::elf::header::{EM_X86_64, ET_EXEC};
use goblin::elf::reloc::*;
use goblin::elf::section_header::{SHT_PROGBITS, SHT_REL, SHT_RELA};

use super::addresses::{Host, Symbol};
use super::code::byte_at;
use crate::Rope;

const SHT_RELR: u32 = 19;
const SHT_CREL: u32 = 0x4000_0014;
const SHT_ANDROID_REL: u32 = 0x6000_0001;
const SHT_ANDROID_RELA: u32 = 0x6000_0002;
const SHT_ANDROID_RELR: u32 = 0x6fff_ff00;

pub(super) const WORD: u64 = 8;
const RELA_SIZE: usize = 24;

pub(super) struct Pointers {
    /// In the order of their own addresses.
    pub(super) all: Vec<Pointer>,
    /// What other relocations may lead to, such as those of an object's code.
    pub(super) references: Vec<Range<u64>>,
}

pub(super) struct Pointer {
    pub(super) at: u64,
    pub(super) target: u64,
    pub(super) storage: Storage,
}

pub(super) enum Storage {
    /// The addend of the relocation at this file offset, which counts from a symbol or from zero.
    Addend(u64, Option<Symbol>),
    /// The word itself, to which a packed relocation adds the load address.
    Packed,
    /// A word of a program with fixed addresses, which may only look like a pointer.
    Plain,
}

/// The types of the relocations that count from a symbol, and from the load address.
fn pointer_kinds(host: &Host<'_>) -> (u32, u32) {
    match host.file.header.e_machine {
        EM_X86_64 => (R_X86_64_64, R_X86_64_RELATIVE),
        _ => (R_AARCH64_ABS64, R_AARCH64_RELATIVE),
    }
}

/// The dynamic relocation for a new pointer.
pub(super) fn relocation(host: &Host<'_>, at: u64, target: u64) -> Vec<u8> {
    [at, pointer_kinds(host).1.into(), target].map(u64::to_le_bytes).concat()
}

impl Pointers {
    pub(super) fn read(host: &Host<'_>) -> Result<Self> {
        let mut pointers = Self { all: Vec::new(), references: Vec::new() };
        // Nothing can point at code that is still to be linked.
        if !host.device_sections.iter().any(|&it| host.section(it).is_alloc()) {
            return Ok(pointers);
        }
        for (index, section) in host.file.sections.iter().enumerate() {
            match section.sh_type {
                SHT_PROGBITS if host.file.header.e_type == ET_EXEC => {
                    pointers.add_words(host, index)
                }
                _ if host.is_linked != section.is_alloc() => {}
                SHT_RELA => pointers.add_relocations(host, index)?,
                SHT_RELR | SHT_ANDROID_RELR => pointers.add_packed(host, index)?,
                SHT_REL => bail!("cannot edit a file whose relocations have no addends"),
                SHT_CREL => bail!("cannot edit a file with compact relocations (CREL)"),
                SHT_ANDROID_REL | SHT_ANDROID_RELA => {
                    bail!("cannot edit a file with Android's packed relocations")
                }
                _ => {}
            }
        }
        pointers.all.sort_by_key(|it| (it.at, matches!(it.storage, Storage::Plain)));
        pointers.all.dedup_by_key(|it| it.at);
        Ok(pointers)
    }

    fn add_relocations(&mut self, host: &Host<'_>, index: usize) -> Result<()> {
        let table = host.section(index);
        let subject = table.sh_info as usize;
        ensure!(subject < host.file.sections.len(), damaged("relocations are for no section"));
        if !host.is_linked && !host.section(subject).is_alloc() {
            return Ok(());
        }
        let base = if host.is_linked { 0 } else { host.range(subject).start };
        let symbols = host.symbols.get(&(table.sh_link as usize)).map_or(&[][..], |it| it);
        let (absolute, relative) = pointer_kinds(host);
        for (number, entry) in host.file.data(table)?.as_chunks::<RELA_SIZE>().0.iter().enumerate()
        {
            let [offset, info, addend] =
                [0, 1, 2].map(|it| u64::from_le_bytes(entry.as_chunks().0[it]));
            let symbol = symbols.get((info >> 32) as usize).filter(|it| it.section != 0).copied();
            let (at, kind) = (base.wrapping_add(offset), info as u32);
            let entry = table.sh_offset + (number * RELA_SIZE) as u64;
            let target = symbol.map_or(0, |it| it.address).wrapping_add(addend);
            match symbol {
                None if kind == relative => {
                    self.all.push(Pointer { at, target, storage: Storage::Addend(entry, None) })
                }
                Some(_) if kind == absolute => {
                    self.all.push(Pointer { at, target, storage: Storage::Addend(entry, symbol) })
                }
                // The addend of a relative one also holds the distance to the place that it counts from.
                Some(it) if it.is_section => self.references.push(host.range(it.section)),
                Some(it) => self.references.push(byte_at(it.address)),
                None => {}
            }
        }
        Ok(())
    }

    /// An even entry is an address. An odd one has a bit for each of the next 63 words.
    fn add_packed(&mut self, host: &Host<'_>, index: usize) -> Result<()> {
        let mut next = 0_u64;
        for entry in host
            .file
            .data(host.section(index))?
            .as_chunks()
            .0
            .iter()
            .map(|it| u64::from_le_bytes(*it))
        {
            let (start, bits, count) =
                if entry & 1 == 0 { (entry, 1, 1) } else { (next, entry >> 1, 63) };
            for at in (0..count)
                .filter(|bit| bits >> bit & 1 == 1)
                .map(|bit| start.wrapping_add(bit * WORD))
            {
                self.all.extend(host.number(at, WORD).map(|target| Pointer {
                    at,
                    target,
                    storage: Storage::Packed,
                }));
            }
            next = start.wrapping_add(count * WORD);
        }
        Ok(())
    }

    fn add_words(&mut self, host: &Host<'_>, index: usize) {
        let (section, range) = (host.section(index), host.range(index));
        if !section.is_alloc() || section.is_executable() || host.holds_images(index) {
            return;
        }
        let start = range.start.next_multiple_of(WORD);
        let contents = host.contents(&(start..range.end));
        for (at, word) in (start..).step_by(WORD as usize).zip(contents.as_chunks().0) {
            let target = u64::from_le_bytes(*word);
            // The pointer to an image's end may be that of its section.
            if [target, target.wrapping_sub(1)]
                .iter()
                .any(|&it| host.section_at(it).is_some_and(|it| host.is_mapped(it)))
            {
                self.all.push(Pointer { at, target, storage: Storage::Plain });
            }
        }
    }

    fn find(&self, at: u64) -> Option<&Pointer> {
        self.all.binary_search_by_key(&at, |it| it.at).ok().map(|it| &self.all[it])
    }

    pub(super) fn within(&self, range: Range<u64>) -> &[Pointer] {
        let later = &self.all[self.all.partition_point(|it| it.at < range.start)..];
        &later[..later.partition_point(|it| it.at < range.end)]
    }

    pub(super) fn target(&self, at: u64) -> Option<u64> {
        self.find(at).map(|it| it.target)
    }

    /// The patches that give a pointer another target, or none. `address` is a symbol's new one.
    pub(super) fn set(
        &self,
        host: &Host<'_>,
        at: u64,
        target: Option<u64>,
        address: impl Fn(&Symbol) -> u64,
    ) -> Result<Vec<(u64, Rope)>> {
        let found = self.find(at).zip(host.offset_of(at, WORD));
        let (pointer, offset) = found.context("a registration record lacks a pointer")?;
        let word = |value: u64| Rope::from(value.to_le_bytes().to_vec());
        let new = target.unwrap_or_default();
        let Storage::Addend(entry, symbol) = &pointer.storage else {
            return Ok(vec![(offset, word(new))]);
        };
        if target.is_none() && !host.is_linked {
            return Ok(vec![(entry + WORD, word(R_X86_64_NONE.into()))]);
        }
        let mut patches =
            vec![(entry + 2 * WORD, word(new.wrapping_sub(symbol.as_ref().map_or(0, address))))];
        // GNU ld also writes the result into the word, where a debugger reads it.
        patches
            .extend((host.number(at, WORD) == Some(pointer.target)).then(|| (offset, word(new))));
        Ok(patches)
    }
}
