use bundler::{Error, Machine, hip_kernels, register_hip, symbols, without_unit_postfix};
use object::write::{Object, StandardSection, Symbol, SymbolSection};
use object::{Architecture, BinaryFormat, Endianness, SymbolFlags, SymbolKind, SymbolScope};

use crate::{File, object_with};

/// Names that start with `_ZL` are local.
fn host(defined: &[&str], undefined: &[&str]) -> Vec<u8> {
    let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    let data = SymbolSection::Section(object.section_id(StandardSection::Data));
    for (names, section) in [(defined, data), (undefined, SymbolSection::Undefined)] {
        for &name in names {
            let is_local = name.starts_with("_ZL");
            object.add_symbol(Symbol {
                name: name.into(),
                value: 0,
                size: 0,
                kind: SymbolKind::Data,
                scope: if is_local { SymbolScope::Compilation } else { SymbolScope::Dynamic },
                weak: false,
                section,
                flags: SymbolFlags::None,
            });
        }
    }
    object.write().unwrap()
}

fn refers_to(object: &[u8], name: &str) -> bool {
    symbols(object).unwrap().iter().any(|symbol| symbol.name == name && !symbol.is_defined)
}

#[test]
fn a_kernel_is_named_after_its_stub() {
    for (stub, kernel) in [
        ("__device_stub__c_name", "c_name"),
        ("_Z20__device_stub__plaini", "_Z5plaini"),
        ("_ZL20__device_stub__localv", "_ZL5localv"),
        ("_ZN12_GLOBAL__N_122__device_stub__unnamedEv", "_ZN12_GLOBAL__N_17unnamedEv"),
        ("_ZN2v216__device_stub__kIfEEvT_", "_ZN2v21kIfEEvT_"),
    ] {
        let elsewhere = ["__device_stub__elsewhere", "elsewhere"];
        assert_eq!(hip_kernels(&host(&[stub, kernel], &elsewhere)).unwrap(), [kernel]);
    }
}

#[test]
fn only_a_units_postfix_is_ignored_when_kernels_are_compared() {
    let names = ["k", "k.intern.5fa", "k.static.5fa", "k.kd", "k.intern.5fa.kd", "k2"];
    assert_eq!(
        names.map(|name| without_unit_postfix(name) == "k"),
        [true, true, true, false, false, false]
    );
}

#[test]
fn all_units_share_one_fat_binary_and_one_handle() {
    let first = host(&[], &["__hip_fatbin_a", "__hip_gpubin_handle_a", "__hip_fatbinary"]);
    let second = host(&["__hip_fatbin_own"], &["__hip_fatbin", "__hip_gpubin_handle"]);
    let bytes = register_hip(Machine::X86_64, 19, b"code", &[&first, &second], false).unwrap();
    let file = File::new(&bytes);
    assert_eq!(file.data(".hip_fatbin"), b"code");
    assert_eq!(file.header(".hip_fatbin").sh_addralign, 4096);
    assert_eq!(file.data(".hip_gpubin_handle"), [0; 8]);

    let [fatbin, handle] = [".hip_fatbin", ".hip_gpubin_handle"].map(|name| file.index(name));
    let named = file.elf.syms.iter().filter(|symbol| symbol.st_name != 0);
    let places: Vec<_> = named.map(|s| (&file.elf.strtab[s.st_name], s.st_shndx)).collect();
    let expected = [
        ("__hip_fatbin", fatbin),
        ("__hip_fatbin_a", fatbin),
        ("__hip_gpubin_handle", handle),
        ("__hip_gpubin_handle_a", handle),
    ];
    assert_eq!(places, expected);
}

#[test]
fn the_entries_of_each_release_are_walked_and_kept() {
    let host = host(&[".offloading.entry.kernel"], &[]);
    for (machine, llvm_major, start) in [
        (Machine::X86_64, 19, "__start_hip_offloading_entries"),
        (Machine::Aarch64, 22, "__start_llvm_offload_entries"),
    ] {
        let bytes = register_hip(machine, llvm_major, b"code", &[&host], true).unwrap();
        for name in [start, ".offloading.entry.kernel", "__hipRegisterFunction", "atexit"] {
            assert!(refers_to(&bytes, name), "{name}");
        }
        assert_eq!(File::new(&bytes).data(".hipFatBinSegment")[..8], *b"FPIH\x01\0\0\0");
    }
}

#[test]
fn entries_of_an_earlier_release_are_not_passed_over() {
    let host = object_with(&[("hip_offloading_entries", &[0; 32])]);
    assert_eq!(
        register_hip(Machine::X86_64, 22, b"", &[&host], true),
        Err(Error::OlderEntries(22))
    );
}

#[test]
fn llvm_19_needs_the_symbol_of_a_managed_variable() {
    let register = |names| register_hip(Machine::X86_64, 19, b"", &[&host(names, &[])], true);
    assert!(refers_to(&register(&["x", "x.managed", ".offloading.entry.x"]).unwrap(), "x"));
    let local = register(&["_ZL1x", "_ZL1x.managed", ".offloading.entry._ZL1x.static.5fa"]);
    assert_eq!(local, Err(Error::StaticManaged("_ZL1x".into())));
}
