//! Runs `offload-dump` on files that are made here.
#![cfg(test)]

mod listing;
mod views;

use std::fs;
use std::io::{Cursor, Write};
use std::process::Command;

use formats::bundle::{self, Entry};
use formats::offload_binary::{self, Image, ImageKind, Producer};
use goblin::elf::header::{EM_AMDGPU, EM_CUDA};
use goblin::elf::section_header::SHT_SYMTAB;
use object::write::{Object, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, SectionKind, SymbolFlags, SymbolKind, SymbolScope,
};
use serde_json::{Value, json};

const DUMP: &str = env!("CARGO_BIN_EXE_offload-dump");

struct Directory(tempfile::TempDir);

impl Directory {
    fn with(files: &[(&str, &[u8])]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, data)| fs::write(directory.path().join(name), data).unwrap());
        Self(directory)
    }

    /// The exit status, standard output and standard error.
    fn run(&self, arguments: &str) -> (i32, String, String) {
        let output =
            Command::new(DUMP).current_dir(&self.0).args(arguments.split(' ')).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }

    fn json(&self, arguments: &str) -> (i32, Value) {
        let (status, out, _) = self.run(&format!("--json {arguments}"));
        (status, serde_json::from_str(&out).unwrap())
    }
}

/// Lists the files. One without contents is not created.
fn dump(files: &[(&str, Option<&[u8]>)]) -> (i32, String, String) {
    let present = Vec::from_iter(files.iter().filter_map(|&(name, data)| Some((name, data?))));
    let names = Vec::from_iter(files.iter().map(|&(name, _)| name));
    Directory::with(&present).run(&format!("--offloading {}", names.join(" ")))
}

fn column<'a>(rows: &'a Value, field: &str) -> Vec<&'a str> {
    rows.as_array().unwrap().iter().map(|row| row[field].as_str().unwrap()).collect()
}

fn arches(report: &Value) -> Vec<&str> {
    let files = report["files"].as_array().unwrap();
    files.iter().flat_map(|file| column(&file["images"], "arch")).collect()
}

fn elf(sections: &[(&str, &[u8])]) -> Vec<u8> {
    let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    for &(name, data) in sections {
        let section = object.add_section(Vec::new(), name.into(), SectionKind::ReadOnlyData);
        object.append_section_data(section, data, 8);
    }
    object.write().unwrap()
}

fn openmp(arch: &str) -> Vec<u8> {
    let strings = vec![("arch", arch), ("triple", "amdgcn-amd-amdhsa")];
    let (kind, producer) = (ImageKind::Bitcode, Producer::OpenMp);
    offload_binary::write(&Image { kind, producer, flags: 0, strings, data: b"" }, 19)
}

fn hip() -> Vec<u8> {
    let entries = [
        Entry { id: "host-x86_64-unknown-linux--", data: b"" },
        Entry { id: "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+", data: b"\x7fELF" },
    ];
    bundle::write(&entries, 4096)
}

/// Each entry holds the name of its processor.
fn bundle_of(processors: &[&str]) -> Vec<u8> {
    let ids = Vec::from_iter(processors.iter().map(|it| format!("hipv4-amdgcn-amd-amdhsa--{it}")));
    let entries = ids.iter().zip(processors).map(|(id, it)| Entry { id, data: it.as_bytes() });
    bundle::write(&Vec::from_iter(entries), 8)
}

const PTX: &[u8] = b".version 8.4\n.target sm_80\n";

fn cuda(processor: &str) -> Vec<u8> {
    formats::fatbin::write(&[(processor, &cubin()), (processor, PTX)]).unwrap()
}

/// A device's ELF file whose first symbol is a kernel of 32 bytes.
fn device(machine: u16, abi: u8, flags: u32, kernel: &str, sections: &[(&str, &[u8])]) -> Vec<u8> {
    let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    for &(name, data) in sections {
        let kind = if name == ".note" { SectionKind::Note } else { SectionKind::ReadOnlyData };
        let section = object.add_section(Vec::new(), name.into(), kind);
        object.append_section_data(section, data, 4);
    }
    let text = object.add_section(Vec::new(), b".text".into(), SectionKind::Text);
    object.add_symbol(Symbol {
        name: kernel.into(),
        value: 0,
        size: 32,
        kind: SymbolKind::Text,
        scope: SymbolScope::Dynamic,
        weak: false,
        section: SymbolSection::Section(text),
        flags: SymbolFlags::None,
    });
    let mut bytes = object.write().unwrap();
    let parsed = goblin::elf::Elf::parse(&bytes).unwrap();
    let symbols = parsed.section_headers.iter().find(|it| it.sh_type == SHT_SYMTAB).unwrap();
    let st_other = symbols.sh_offset as usize + 24 + 5;
    (bytes[8], bytes[st_other]) = (abi, formats::cubin::KERNEL_FLAG);
    bytes[18..20].copy_from_slice(&machine.to_le_bytes());
    bytes[48..52].copy_from_slice(&flags.to_le_bytes());
    bytes
}

/// For `sm_86`, with a kernel that has 40 registers, 16 bytes of stack and 256 shared.
fn cubin() -> Vec<u8> {
    let info = [0x8_2f04, 1, 40, 0x8_1204, 1, 16].map(u32::to_le_bytes);
    let sections = [(".nv.info", info.as_flattened()), (".nv.shared._Z5scalePf", &[0; 256])];
    device(EM_CUDA, 7, 86, "_Z5scalePf", &sections)
}

fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, data) in members {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(data).unwrap();
    }
    zip.finish().unwrap().into_inner()
}
