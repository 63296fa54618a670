//! What `object` wrote, read back with goblin.
#![cfg(test)]

mod embed;
mod hip;
mod link_inputs;
mod register;

use formats::offload_binary::{Image, ImageKind, Producer};
use goblin::elf::{Elf, SectionHeader};
use object::write::{Object, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, SectionKind, SymbolFlags, SymbolKind, SymbolScope,
};

/// An object with these sections, each spanned by a global symbol of the same name.
fn object_with(sections: &[(&str, &[u8])]) -> Vec<u8> {
    let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    for &(name, data) in sections {
        let section = object.add_section(Vec::new(), name.into(), SectionKind::ReadOnlyData);
        object.append_section_data(section, data, 16);
        object.add_symbol(Symbol {
            name: name.into(),
            value: 0,
            size: data.len() as u64,
            kind: SymbolKind::Data,
            scope: SymbolScope::Dynamic,
            weak: false,
            section: SymbolSection::Section(section),
            flags: SymbolFlags::None,
        });
    }
    object.write().unwrap()
}

fn image<'a>(arch: &'a str, data: &'a [u8]) -> Image<'a> {
    let strings = vec![("feature", "+a,-b"), ("arch", arch), ("triple", "amdgcn-amd-amdhsa")];
    Image { kind: ImageKind::Object, producer: Producer::OpenMp, flags: 0, strings, data }
}

struct File<'a> {
    bytes: &'a [u8],
    elf: Elf<'a>,
}

impl<'a> File<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, elf: Elf::parse(bytes).unwrap() }
    }

    fn index(&self, name: &str) -> usize {
        let named = |section: &SectionHeader| &self.elf.shdr_strtab[section.sh_name] == name;
        self.elf.section_headers.iter().position(named).expect(name)
    }

    fn header(&self, name: &str) -> &SectionHeader {
        &self.elf.section_headers[self.index(name)]
    }

    fn data_at(&self, index: usize) -> &'a [u8] {
        &self.bytes[self.elf.section_headers[index].file_range().unwrap()]
    }

    fn data(&self, name: &str) -> &'a [u8] {
        self.data_at(self.index(name))
    }
}
