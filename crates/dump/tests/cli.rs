//! Runs `offload-dump` on files that are made here.
#![cfg(test)]

use std::fs;
use std::process::Command;

use formats::bundle::{self, Entry};
use formats::offload_binary::{self, Image, ImageKind, Producer};
use object::write::Object;
use object::{Architecture, BinaryFormat, Endianness, SectionKind};

const DUMP: &str = env!("CARGO_BIN_EXE_offload-dump");

/// The exit status, standard output and standard error. A file without contents is not created.
fn dump(files: &[(&str, Option<&[u8]>)]) -> (i32, String, String) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(DUMP);
    command.current_dir(&folder).arg("--offloading");
    for (name, contents) in files {
        if let Some(contents) = contents {
            fs::write(folder.path().join(name), contents).unwrap();
        }
        command.arg(name);
    }
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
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

fn heading(name: &str) -> String {
    format!("\n{name}:\tfile format elf64-x86-64\n")
}

fn block(number: usize, kind: &str, arch: &str, producer: &str) -> String {
    format!(
        "\nOFFLOADING IMAGE [{number}]:\nkind            {kind}\narch            {arch}\n\
         triple          amdgcn-amd-amdhsa\nproducer        {producer}\n"
    )
}

#[test]
fn the_images_of_all_sections_are_numbered_together() {
    let sections = elf(&[(".llvm.offloading", &openmp("gfx906")), (".hip_fatbin", &hip())]);
    let entries = [
        Entry { id: "sycl-amdgcn-amd-amdhsa-gfx908", data: b"BC\xc0\xde" },
        Entry { id: "host-x86_64-unknown-linux-gnu", data: b"" },
    ];
    let object = bundler::embed_bundle_sections(&sections, &entries, &[]).unwrap();
    let expected = [
        heading("a.o"),
        block(0, "llvm ir", "gfx906", "openmp"),
        block(1, "elf", "gfx90a:xnack+", "hip"),
        block(2, "llvm ir", "gfx908", "sycl"),
    ];
    assert_eq!(dump(&[("a.o", Some(&object))]), (0, expected.concat(), String::new()));
}

#[test]
fn bare_containers_have_no_heading() {
    let expected = block(0, "llvm ir", "", "openmp") + &block(0, "elf", "gfx90a:xnack+", "hip");
    assert_eq!(
        dump(&[("a", Some(&openmp(""))), ("b", Some(&hip()))]),
        (0, expected, String::new())
    );
}

#[test]
fn archive_members_keep_their_order_and_may_share_a_name() {
    let fat = elf(&[(".llvm.offloading", &openmp("gfx906"))]);
    let mut archive = b"!<arch>\n".to_vec();
    for (name, data) in
        [("z.o/", &fat[..]), ("notes/", b"text"), ("a.o/", &elf(&[])), ("z.o/", &fat)]
    {
        archive
            .extend(format!("{name:16}{:<12}{0:<6}{0:<6}{0:<8}{:<10}`\n", 0, data.len()).bytes());
        archive.extend(data);
        archive.resize(archive.len().next_multiple_of(2), b'\n');
    }
    let fat = heading("l.a(z.o)") + &block(0, "llvm ir", "gfx906", "openmp");
    let expected = format!("{fat}{}{fat}", heading("l.a(a.o)"));
    assert_eq!(dump(&[("l.a", Some(&archive))]), (0, expected, String::new()));
}

#[test]
fn the_index_of_a_sycl_program_separates_its_images() {
    let (spirv, amd) = (b"\x03\x02\x23\x07", hip());
    let index = [0, 4, 4, amd.len() as u64].map(u64::to_le_bytes);
    let mut program = elf(&[
        ("__CLANG_OFFLOAD_BUNDLE__sycl-amdgcn-amd-amdhsa", &[spirv, &amd[..]].concat()),
        (".tgtimg", index.as_flattened()),
    ]);
    program[16] = object::elf::ET_EXEC.0 as u8;
    let expected =
        heading("a") + &block(0, "spir-v", "", "sycl") + &block(1, "elf", "gfx90a:xnack+", "sycl");
    assert_eq!(dump(&[("a", Some(&program))]), (0, expected, String::new()));
}

#[test]
fn a_file_without_device_code_says_so() {
    let message = "offload-dump: 'a.o' has no device code\n".to_owned();
    assert_eq!(dump(&[("a.o", Some(&elf(&[])))]), (0, heading("a.o"), message));
}

#[test]
fn bad_input_hides_no_other_image() {
    let half = elf(&[(".llvm.offloading", b"junk"), (".hip_fatbin", &hip())]);
    let files = [
        ("missing", None),
        ("empty", Some(&b""[..])),
        ("cut", Some(&half[..99])),
        ("half", Some(&half)),
    ];
    let (status, out, errors) = dump(&files);
    assert_eq!((status, out), (1, heading("half") + &block(0, "elf", "gfx90a:xnack+", "hip")));

    let starts = [
        "'missing': No such file",
        "'empty': not an ELF file",
        "'cut': damaged ELF file",
        "'half': in section .llvm.offloading (at offset 0x40): in the container",
    ];
    assert_eq!(errors.lines().count(), starts.len(), "{errors}");
    for (line, start) in errors.lines().zip(starts) {
        assert!(line.starts_with(&format!("offload-dump: error: {start}")), "{line}");
    }
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, hip()).unwrap();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Command::new(DUMP).arg(file.path()).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}
