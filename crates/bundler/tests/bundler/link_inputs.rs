use bundler::{
    Entry, Error, Machine, embed_bundle_sections, embed_offload_binaries, finalize, openmp_entries,
    read_object, register_openmp_relocatable, symbols, without_device_code,
};
use formats::{bundle, offload_binary};
use object::write::{Object, Relocation};
use object::{Architecture, BinaryFormat, Endianness, RelocationFlags, SectionKind, elf};

use crate::{File, image, object_with};

const HOST: &str = "host-x86_64-unknown-linux-gnu-";
const DEVICE: &str = "hip-amdgcn-amd-amdhsa--gfx90a";
/// A bitcode file with one empty module.
const BITCODE: &[u8] = b"BC\xc0\xde\x21\x0c\0\0\x01\0\0\0\0\0\0\0";

fn with_device_section(data: &[u8]) -> Vec<u8> {
    embed_bundle_sections(&object_with(&[]), &[bundle::Entry { id: DEVICE, data }], &[]).unwrap()
}

#[test]
fn a_bare_bundle_gives_its_host_entry() {
    let host = object_with(&[]);
    let entries = [(DEVICE, BITCODE), (HOST, &host)].map(|(id, data)| bundle::Entry { id, data });
    let bytes = bundle::write(&entries, 1);
    let object = read_object(&bytes).unwrap();
    assert_eq!((object.host.as_deref(), object.machine), (Some(&host[..]), Some(Machine::X86_64)));
    assert_eq!(object.device_code[0].data, BITCODE);
    assert_eq!(read_object(&bundle::write(&entries[..1], 1)), Err(Error::HostEntries(0)));

    let compressed = bundle::compressed::write(&bytes, 3, None).unwrap();
    assert_eq!(read_object(&compressed), Ok(object));
    assert_eq!(without_device_code(&compressed), without_device_code(&host));
}

#[test]
fn a_bundle_section_gives_each_bitcode_file_in_it() {
    let count = |data: &[u8]| read_object(&with_device_section(data)).map(|o| o.device_code.len());
    assert_eq!([&[][..], &[0], BITCODE, &BITCODE.repeat(3)].map(count), [0, 0, 1, 3].map(Ok));
    assert!(matches!(count(&[BITCODE, b"junk"].concat()), Err(Error::Container { .. })));
}

#[test]
fn other_code_that_a_partial_link_has_joined_is_an_error() {
    let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    for (id, data) in [(DEVICE, &b"firstsecond"[..]), (HOST, &[0, 0])] {
        let name = [bundle::MAGIC, id].concat().into();
        let section = object.add_section(Vec::new(), name, SectionKind::Other);
        object.append_section_data(section, data, 1);
    }
    let joined = object.write().unwrap();
    assert!(matches!(read_object(&joined), Err(Error::Merged { .. })));
    assert_eq!(read_object(&finalize(&joined, "tag").unwrap()).unwrap().device_code, []);
}

/// An object with a table of these words, of which those at `names` point to "a", "b" and so on.
fn with_table(section: &str, words: &[u64], names: &[u64]) -> Vec<u8> {
    let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    let strings = object.add_section(Vec::new(), ".rodata".into(), SectionKind::ReadOnlyData);
    object.append_section_data(strings, b"a\0b\0c\0", 1);
    let symbol = object.section_symbol(strings);
    let table = object.add_section(Vec::new(), section.into(), SectionKind::Data);
    let data: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    object.append_section_data(table, &data, 8);
    for (word, addend) in names.iter().zip([0, 2, 4]) {
        let flags = RelocationFlags::Elf { r_type: elf::R_X86_64_64 };
        let relocation = Relocation { offset: word * 8, symbol, addend, flags };
        object.add_relocation(table, relocation).unwrap();
    }
    object.write().unwrap()
}

#[test]
fn kernels_and_variables_are_read_from_each_layout_of_entries() {
    let (kernel, variable, requirement) = ([0, 0, 0, 0], [0, 0, 4, 0], [0, 0, 0, 0x10]);
    let plain = [kernel, variable, requirement].concat();
    let entry = |producer: u64, size| [0, producer << 16 | 1, 0, 0, size, 0, 0];
    let versioned = [entry(1, 0), entry(1, 4), entry(4, 0)].concat();
    let expected = [("a", true), ("b", false)].map(|(name, is_kernel)| Entry {
        name: name.into(),
        is_kernel,
        is_displaced: false,
    });
    for object in [
        with_table("omp_offloading_entries", &plain, &[1, 5, 9]),
        with_table("omp_offloading_entries", &versioned, &[3, 10, 17]),
        with_table("llvm_offload_entries", &versioned, &[3, 10, 17]),
    ] {
        assert_eq!(openmp_entries(&object).unwrap(), expected);
        assert_eq!(openmp_entries(&finalize(&object, "tag").unwrap()).unwrap(), []);
    }
    let nameless = openmp_entries(&with_table("omp_offloading_entries", &kernel, &[]));
    assert!(matches!(nameless, Err(Error::Damaged(_))));
}

#[test]
fn removed_device_code_takes_no_space() {
    let host = object_with(&[(".rodata", b"host")]);
    let code = [7; 5000];
    let object = embed_offload_binaries(&host, &offload_binary::write(&image("", &code), 19));
    let entries = [bundle::Entry { id: DEVICE, data: &code }];
    let object = embed_bundle_sections(&object.unwrap(), &entries, &[]).unwrap();

    let output = without_device_code(&object).unwrap();
    assert_eq!(read_object(&output).unwrap().device_code, []);
    assert_eq!(File::new(&output).data(".rodata"), b"host");
    assert_eq!(symbols(&output), symbols(&host));
    assert!(output.len() < code.len());
}

#[test]
fn a_finalized_object_keeps_its_images_and_has_its_own_table() {
    let images = [image("gfx90a", b"linked")];
    let object = register_openmp_relocatable(Machine::X86_64, 22, &images, true).unwrap();
    let finalized = finalize(&object, "a1").unwrap();
    let file = File::new(&finalized);
    assert_eq!(offload_binary::read(file.data(".llvm.offloading.relocatable")).unwrap(), images);
    assert_eq!(file.data("llvm_offload_entries_a1"), []);
    let mut names: Vec<_> = symbols(&finalized).unwrap().iter().map(|symbol| symbol.name).collect();
    names.retain(|name| name.contains("entries"));
    assert_eq!(names, ["__start_llvm_offload_entries_a1", "__stop_llvm_offload_entries_a1"]);
    assert!(matches!(finalize(&object, "a.o"), Err(Error::Write(_))));
}
