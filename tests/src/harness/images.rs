//! Device images in ELF files, read with none of the code under test.

use std::collections::BTreeMap;

use goblin::elf::Elf;

/// Each image's bytes, by `TRIPLE PROCESSOR` for OpenMP and by target ID for HIP.
pub(crate) type Images = BTreeMap<String, Vec<u8>>;

/// The images in the `.llvm.offloading` section.
pub(crate) fn openmp(file: &[u8]) -> Images {
    let mut images = Images::new();
    let mut rest = section(file, ".llvm.offloading");
    while !rest.is_empty() {
        assert!(rest.starts_with(b"\x10\xff\x10\xad"), "not an offload binary");
        let (binary, next) = rest.split_at(word(rest, 8));
        // Version 2 has several entries, and gives each string's size too.
        let (count, record_size) = if binary[4] == 1 { (1, 16) } else { (word(binary, 24), 24) };
        for entry in binary[word(binary, 16)..].chunks(40).take(count) {
            let string = |at| binary[word(binary, at)..].split(|&byte| byte == 0).next().unwrap();
            let value = |key: &str| {
                let mut records = (0..word(entry, 16)).map(|it| word(entry, 8) + record_size * it);
                let record = records.find(|&at| string(at) == key.as_bytes());
                String::from_utf8_lossy(record.map_or(b"", |at| string(at + 8)))
            };
            let name = format!("{} {}", value("triple"), value("arch"));
            add(&mut images, name.trim_end(), &binary[word(entry, 24)..][..word(entry, 32)]);
        }
        rest = next;
    }
    images
}

/// The code objects of the first bundle in the `.hip_fatbin` section.
pub(crate) fn hip(file: &[u8]) -> Images {
    hip_bundle(section(file, ".hip_fatbin"))
}

/// The device entries of a bundle.
pub(crate) fn hip_bundle(bundle: &[u8]) -> Images {
    assert!(bundle.starts_with(b"__CLANG_OFFLOAD_BUNDLE__"), "not an offload bundle");
    let mut images = Images::new();
    let mut entry = &bundle[32..];
    for _ in 0..word(bundle, 24) {
        let (id, next) = entry[24..].split_at(word(entry, 16));
        if let Some((_, target)) = str::from_utf8(id).unwrap().split_once("-amdhsa--") {
            add(&mut images, target, &bundle[word(entry, 0)..][..word(entry, 8)]);
        }
        entry = next;
    }
    images
}

/// The SYCL images that `.tgtimg` lists, each with the target that its section names, sorted by it.
pub(crate) fn sycl(program: &[u8]) -> Vec<(&str, &[u8])> {
    let elf = Elf::parse(program).unwrap();
    let sections: Vec<_> = section_names(program).into_iter().zip(&elf.section_headers).collect();
    let index = sections.iter().find(|(name, _)| *name == ".tgtimg");
    let (_, index) = index.expect("there is no .tgtimg section");

    let mut images = Vec::new();
    for (row, place) in section(program, ".tgtimg").chunks(16).zip(index.vm_range().step_by(16)) {
        // In a PIE, lld leaves the address to the relocation alone.
        let relocation = elf.dynrelas.iter().find(|rela| rela.r_offset == place as u64);
        let address = relocation.map_or(word(row, 0), |rela| rela.r_addend.unwrap() as usize);
        let (name, holder) = sections
            .iter()
            .find(|(_, header)| header.is_alloc() && header.vm_range().contains(&address))
            .expect("an image lies in no section");
        let target = name.strip_prefix("__CLANG_OFFLOAD_BUNDLE__sycl-").unwrap();
        let start = address - holder.vm_range().start;
        images.push((target, &section(program, name)[start..][..word(row, 8)]));
    }
    images.sort_by_key(|&(target, _)| target);
    images
}

pub(crate) fn names(images: &Images) -> Vec<&str> {
    images.keys().map(String::as_str).collect()
}

#[track_caller]
pub(crate) fn assert_same(ours: &Images, clangs: &Images) {
    assert!(!clangs.is_empty(), "clang made no image");
    assert_eq!(names(ours), names(clangs));
    for (name, image) in ours {
        assert!(*image == clangs[name], "the image for {name} differs from clang's");
    }
}

pub(crate) fn section_names(file: &[u8]) -> Vec<&str> {
    let elf = Elf::parse(file).unwrap();
    elf.section_headers
        .iter()
        .map(|header| elf.shdr_strtab.get_at(header.sh_name).unwrap())
        .collect()
}

pub(crate) fn section<'a>(file: &'a [u8], name: &str) -> &'a [u8] {
    let index = section_names(file).iter().position(|&other| other == name);
    let index = index.unwrap_or_else(|| panic!("there is no {name} section"));
    &file[Elf::parse(file).unwrap().section_headers[index].file_range().unwrap()]
}

fn add(images: &mut Images, name: &str, image: &[u8]) {
    assert!(!image.is_empty(), "the image for {name} is empty");
    assert!(images.insert(name.to_owned(), image.to_vec()).is_none(), "two images for {name}");
}

fn word(bytes: &[u8], offset: usize) -> usize {
    usize::from_le_bytes(*bytes[offset..].first_chunk().unwrap())
}
