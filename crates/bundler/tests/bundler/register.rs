use bundler::{Error, Machine, SyclImage, SyclTarget, read_object, register_openmp, register_sycl};
use formats::{offload_binary, sycl};
use goblin::elf::Sym;
use goblin::elf::header::{EM_AARCH64, EM_X86_64};
use goblin::elf::sym::{STB_LOCAL, STB_WEAK};

use crate::{File, image, object_with};

/// A place in an object, from which relocations can be followed as the runtime follows pointers.
#[derive(Clone, Copy)]
struct Place<'a> {
    file: &'a File<'a>,
    section: usize,
    offset: usize,
}

impl<'a> Place<'a> {
    fn start(file: &'a File<'a>, section: &str) -> Self {
        Self { file, section: file.index(section), offset: 0 }
    }

    fn relocation(self, field: usize) -> (Sym, i64) {
        let elf = &self.file.elf;
        let applies = |table: usize| elf.section_headers[table].sh_info as usize == self.section;
        let (_, table) = elf.shdr_relocs.iter().find(|(table, _)| applies(*table)).unwrap();
        let mut writing = table.iter().filter(|relocation| relocation.r_type != 0);
        let found = writing.find(|r| r.r_offset as usize == self.offset + field).unwrap();
        (elf.syms.get(found.r_sym).unwrap(), found.r_addend.unwrap())
    }

    fn symbol(self, field: usize) -> &'a str {
        &self.file.elf.strtab[self.relocation(field).0.st_name]
    }

    fn follow(self, field: usize) -> Self {
        self.follow_with_bias(field, 0)
    }

    fn follow_with_bias(self, field: usize, bias: i64) -> Self {
        let (symbol, addend) = self.relocation(field);
        Self { section: symbol.st_shndx, offset: (addend + bias) as usize, ..self }
    }

    fn bytes(self) -> &'a [u8] {
        &self.file.data_at(self.section)[self.offset..]
    }

    fn string(self, field: usize) -> &'a [u8] {
        self.follow(field).bytes().split(|&byte| byte == 0).next().unwrap()
    }

    /// The bytes between the pointer in `field` and the next one.
    fn span(self, field: usize) -> &'a [u8] {
        let (start, end) = (self.follow(field), self.follow(field + 8));
        &start.bytes()[..end.offset - start.offset]
    }

    /// The function that the stub here calls, and its argument.
    fn call(self) -> (&'a str, Self) {
        let argument = match self.file.elf.header.e_machine {
            EM_X86_64 => self.follow_with_bias(7, 4),
            _ => self.follow(4),
        };
        (self.symbol(12), argument)
    }
}

#[test]
fn openmp_images_are_registered_in_order_and_released_at_exit() {
    let images = [image("gfx90a", b"first"), image("gfx1030", b"second")];
    for (machine, e_machine, llvm_major, entries) in [
        (Machine::X86_64, EM_X86_64, 20, "omp_offloading_entries"),
        (Machine::Aarch64, EM_AARCH64, 21, "llvm_offload_entries"),
    ] {
        let bytes = register_openmp(machine, llvm_major, &images, true).unwrap();
        let file = File::new(&bytes);
        assert_eq!(file.elf.header.e_machine, e_machine);
        assert_eq!(offload_binary::read(file.data(".llvm.offloading")).unwrap(), images);
        assert_eq!(read_object(&bytes).unwrap().device_code, []);
        assert_eq!(file.header(".note.GNU-stack").sh_flags, 0);
        assert_eq!(file.header(entries).sh_size, 0);
        assert!(file.elf.syms.iter().all(|s| s.st_shndx == 0 || s.st_bind() == STB_LOCAL));

        let constructors = Place::start(&file, ".init_array.101");
        let (register, descriptor) = constructors.follow(0).call();
        let (atexit, handler) = constructors.follow(8).call();
        let (unregister, released) = handler.call();
        assert_eq!(
            [register, atexit, unregister],
            ["__tgt_register_lib", "atexit", "__tgt_unregister_lib"]
        );
        assert_eq!(released.offset, descriptor.offset);

        assert_eq!(descriptor.bytes()[..4], [2, 0, 0, 0]);
        assert_eq!(descriptor.symbol(16), format!("__start_{entries}"));
        assert_eq!(descriptor.symbol(24), format!("__stop_{entries}"));
        assert_eq!(descriptor.follow(8).span(0), b"first");
        assert_eq!(descriptor.follow(8).span(32), b"second");
    }
}

#[test]
fn the_entries_of_device_symbols_are_kept_from_garbage_collection() {
    let device = object_with(&[("kernel", b"code")]);
    let bytes = register_openmp(Machine::X86_64, 19, &[image("", &device)], true).unwrap();
    let elf = File::new(&bytes).elf;
    let relocations = elf.shdr_relocs.iter().flat_map(|(_, table)| table.iter());
    let referenced = relocations.map(|relocation| elf.syms.get(relocation.r_sym).unwrap());
    let weak = referenced.filter(|symbol| symbol.st_bind() == STB_WEAK);
    let names: Vec<_> = weak.map(|symbol| &elf.strtab[symbol.st_name]).collect();
    assert_eq!(names, [".offloading.entry.kernel"]);

    let damaged = register_openmp(Machine::X86_64, 19, &[image("", &device[..70])], true);
    assert!(matches!(damaged, Err(Error::DamagedImage { .. })));
}

fn target(images: Vec<SyclImage<'_>>) -> SyclTarget<'_> {
    SyclTarget { name: "spir64", compile_options: "-c", link_options: "-l", images }
}

#[test]
fn sycl_images_have_the_layout_of_dpcpp() {
    let properties = sycl::read_properties("[set]\nnumber=1|7\nbytes=2|//B\n").unwrap();
    let images = vec![
        SyclImage { code: b"first", expanded_size: None, kernels: vec!["a", "b"], properties },
        SyclImage {
            code: b"second",
            expanded_size: None,
            kernels: Vec::new(),
            properties: Vec::new(),
        },
    ];
    let bytes = register_sycl(Machine::X86_64, &[target(images)]).unwrap();
    let file = File::new(&bytes);
    assert_eq!(read_object(&bytes).unwrap().device_code, []);

    let (register, descriptor) = Place::start(&file, ".init_array.1").follow(0).call();
    let (unregister, _) = Place::start(&file, ".fini_array.1").follow(0).call();
    assert_eq!([register, unregister], ["__sycl_register_lib", "__sycl_unregister_lib"]);
    assert_eq!(descriptor.bytes()[..4], [1, 0, 2, 0]);

    let image = descriptor.follow(8);
    assert_eq!(image.bytes()[..4], [2, 0, 4, 0]);
    assert_eq!([8, 16, 24].map(|field| image.string(field)), [&b"spir64"[..], b"-c", b"-l"]);
    assert_eq!([image.span(48), image.span(96 + 48)], [&b"first"[..], b"second"]);
    assert_eq!((image.span(64).len(), image.follow(64).string(32 + 8)), (2 * 32, &b"b"[..]));

    let set = image.follow(80);
    assert_eq!((image.span(80).len(), set.string(0), set.span(8).len()), (24, &b"set"[..], 2 * 32));
    let properties = set.follow(8);
    assert_eq!([16, 24, 48, 56].map(|field| properties.bytes()[field]), [1, 7, 2, 2]);
    assert_eq!(properties.follow(40).bytes()[..2], [0xff, 0x1f]);

    let index = Place::start(&file, ".tgtimg");
    assert_eq!(index.follow(16).section, file.index("__CLANG_OFFLOAD_BUNDLE__sycl-spir64"));
    assert_eq!(&index.follow(16).bytes()[..index.bytes()[24].into()], b"second");
}

#[test]
fn a_sycl_descriptor_counts_its_images_in_16_bits() {
    let image =
        SyclImage { code: b"", expanded_size: None, kernels: Vec::new(), properties: Vec::new() };
    let result = register_sycl(Machine::X86_64, &[target(vec![image; 65_536])]);
    assert!(matches!(result, Err(Error::TooManyImages { count: 65_536, .. })));
}
