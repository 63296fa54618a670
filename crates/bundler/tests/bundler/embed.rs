use bundler::{
    DeviceCode, Error, HIP_FATBIN_PLACEHOLDER, HostObject, Language, Machine,
    embed_bundle_sections, embed_offload_binaries, read_object, replace_hip_fatbin,
};
use formats::bundle::Entry;
use formats::offload_binary::{self, Image, Producer};
use goblin::elf::section_header::SHF_EXCLUDE;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::{File, image, object_with};

fn host() -> Vec<u8> {
    object_with(&[(".rodata", b"host"), (".hip_fatbin", HIP_FATBIN_PLACEHOLDER)])
}

fn binary(arch: &str) -> Vec<u8> {
    offload_binary::write(&image(arch, b"code"), 19)
}

#[test]
fn embedding_leaves_the_other_sections_alone() {
    let (host, binary) = (host(), binary("gfx90a"));
    let output = embed_offload_binaries(&host, &binary).unwrap();
    let (before, after) = (File::new(&host), File::new(&output));

    for name in [".rodata", ".hip_fatbin", ".symtab", ".strtab"] {
        assert_eq!(after.index(name), before.index(name));
        assert_eq!(after.header(name), before.header(name));
        assert_eq!(after.data(name), before.data(name));
    }
    let added = after.header(".llvm.offloading");
    assert_eq!((added.sh_type, added.sh_flags), (0x6fff_4c0b, SHF_EXCLUDE.into()));
    assert_eq!((added.sh_addralign, added.sh_offset % 8), (8, 0));
    assert_eq!(after.data(".llvm.offloading"), binary);
}

#[test]
fn each_container_is_found_with_its_section_offset_and_size() {
    let binary = binary("gfx90a");
    let contents = [&binary[..], &[0; 8], b"junk", &binary].concat();
    let object = embed_offload_binaries(&host(), &contents).unwrap();
    let file = bundler::host_file(&object).unwrap();
    let section = file.sections(|name| name == offload_binary::SECTION).next().unwrap().unwrap();
    assert!(object[section.header.unwrap().1.offset as usize..].starts_with(&contents));

    let found =
        formats::container::walk(&section.data).map(|(at, it)| (at, it.ok().map(|it| it.size)));
    let size = binary.len();
    assert_eq!(Vec::from_iter(found), [(0, Some(size)), (size + 8, None), (size + 12, Some(size))]);
}

#[test]
fn embedding_twice_keeps_both() {
    let once = embed_offload_binaries(&host(), &binary("gfx90a")).unwrap();
    let twice = embed_offload_binaries(&once, &binary("gfx906")).unwrap();
    let code = |processor: &'static str| DeviceCode {
        language: Language::OpenMp,
        triple: "amdgcn-amd-amdhsa".into(),
        processor: processor.into(),
        features: vec!["+a".into(), "-b".into()],
        data: b"code".into(),
        is_bundled: false,
    };
    // An archive does not align its members.
    let unaligned = [&[0], &twice[..]].concat();
    let device_code = vec![code("gfx90a"), code("gfx906")];
    let machine = Some(Machine::X86_64);
    let object = HostObject { device_code, has_hip_fatbin: true, machine, ..HostObject::default() };
    assert_eq!(read_object(&unaligned[1..]), Ok(object));
}

#[test]
fn the_section_count_may_outgrow_the_file_header() {
    let names: Vec<_> = (0..65_274).map(|number| format!(".s{number}")).collect();
    let mut object =
        object_with(&names.iter().map(|name| (&**name, &b"x"[..])).collect::<Vec<_>>());
    for (count, in_header) in [(65_279, 65_279), (65_280, 0), (65_281, 0)] {
        object = embed_offload_binaries(&object, &binary("gfx90a")).unwrap();
        let elf = File::new(&object).elf;
        assert_eq!((elf.section_headers.len(), elf.header.e_shnum), (count, in_header));
    }
    assert_eq!(read_object(&object).unwrap().device_code.len(), 3);
}

#[test]
fn bundle_entries_become_sections() {
    let entries = [
        Entry { id: "sycl-nvptx64-nvidia-cuda-sm_86", data: b"code" },
        Entry { id: "host-x86_64-unknown-linux-gnu", data: b"" },
    ];
    let symbols = ["a".to_owned(), "b".to_owned()];
    let output = embed_bundle_sections(&object_with(&[]), &entries, &symbols).unwrap();

    let file = File::new(&output);
    assert_eq!(file.data("__CLANG_OFFLOAD_BUNDLE__sycl-nvptx64-nvidia-cuda-sm_86"), b"code");
    assert_eq!(file.data("__CLANG_OFFLOAD_BUNDLE__host-x86_64-unknown-linux-gnu"), b"\0");
    assert_eq!(file.data(".tgtsym"), b"a\0b\0");
    let device_code = vec![DeviceCode {
        language: Language::Sycl,
        triple: "nvptx64-nvidia-cuda".into(),
        processor: "sm_86".into(),
        features: Vec::new(),
        data: b"code".into(),
        is_bundled: true,
    }];
    assert_eq!(read_object(&output).unwrap().device_code, device_code);
}

#[test]
fn the_fat_binary_replaces_the_placeholder() {
    let output = replace_hip_fatbin(&host(), &[7; 5000]).unwrap();
    let file = File::new(&output);
    assert_eq!(file.data(".hip_fatbin"), [7; 5000]);
    let sizes: Vec<_> = file.elf.syms.iter().map(|symbol| symbol.st_size).collect();
    assert_eq!(sizes, [0, 4, 5000]);

    let again = replace_hip_fatbin(&output, b"");
    assert!(matches!(again, Err(Error::NotPlaceholder { size: 5000, .. })));
}

#[test]
fn only_a_unit_that_registers_nothing_may_lack_the_placeholder() {
    let plain = object_with(&[(".rodata", b"host")]);
    assert_eq!(replace_hip_fatbin(&plain, b"code").unwrap(), plain);
    let registering = object_with(&[(".hipFatBinSegment", &[0; 24])]);
    assert_eq!(replace_hip_fatbin(&registering, b"code"), Err(Error::NoPlaceholder));
}

#[test]
fn device_code_that_cannot_be_read_is_never_passed_over() {
    let error = |binary: &[u8]| {
        read_object(&embed_offload_binaries(&host(), binary).unwrap()).unwrap_err().to_string()
    };
    assert!(error(b"junk").ends_with("expected an offload binary at offset 0x0"));
    let unknown = Image { producer: Producer::Other(99), ..image("", b"") };
    assert!(error(&offload_binary::write(&unknown, 19)).ends_with("unknown offload kind"));
}

#[test]
fn other_files_are_refused() {
    let mut program = host();
    program[16] = 2;
    for (bytes, error) in [(&b"INPUT(a.o)"[..], Error::NotElf), (&program, Error::NotRelocatable)] {
        assert_eq!(read_object(bytes), Err(error.clone()));
        assert_eq!(embed_offload_binaries(bytes, b""), Err(error));
    }
}

proptest! {
    #[test]
    fn truncation_is_an_error(at: Index) {
        let host = host();
        let cut = &host[..at.index(host.len())];
        prop_assert!(read_object(cut).is_err() && replace_hip_fatbin(cut, b"").is_err());
    }

    #[test]
    fn damage_cannot_inflate_the_output(damage in vec(any::<(Index, u8)>(), 1..9)) {
        let mut host = host();
        for (at, byte) in damage {
            *at.get_mut(&mut host) = byte;
        }
        for result in [embed_offload_binaries(&host, b"code"), replace_hip_fatbin(&host, b"code")] {
            prop_assert!(result.map_or(0, |output| output.len()) < 3 * (host.len() + 4096));
        }
    }
}
