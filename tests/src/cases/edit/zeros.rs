//! What is in memory where an edit has freed space.

use goblin::elf::Elf;
use goblin::elf::program_header::PT_LOAD;
use xtask::sdk::{AARCH64, PATCHELF};

use super::{STAND_IN, THREE, assert_registers, build_stand_in, compile_units};
use super::{edit, extracted, host, size, start, ways_to_link};
use crate::harness::{Scratch, assert_lacks, cases, images};

cases! {
    a_program_may_read_a_containers_old_size: [LLVM_19, TOOLS, PATCHELF] [LLVM_22, AARCH64, TOOLS];
    what_a_merge_has_added_is_free_to_move: [LLVM_19, TOOLS];
}

/// The flags of the segment that has each section of the host's code and data.
fn protections(t: &Scratch, file: &str) -> Vec<u32> {
    let bytes = t.read(file);
    let file = Elf::parse(&bytes).unwrap();
    let is_hosts = |name| matches!(name, ".text" | ".rodata" | ".eh_frame" | ".data");
    let sections = file.section_headers.iter().filter(|it| is_hosts(&file.shdr_strtab[it.sh_name]));
    let flags = sections.map(|section| {
        let mut loads = file.program_headers.iter().filter(|it| it.p_type == PT_LOAD);
        loads.find(|it| it.vm_range().contains(&(section.sh_addr as usize))).unwrap().p_flags
    });
    flags.collect()
}

/// No search finds its way to the bundles. It reads them before `main`, so a library can do it too.
fn a_program_may_read_a_containers_old_size(t: &Scratch) {
    compile_units(t, "units", THREE, host(t));
    build_stand_in(t);
    t.clang("idle.o -o main").ok();
    t.llvm("llvm-objcopy --add-symbol=own=.hip_fatbin:0,global,hidden units/first.o").ok();
    let old_size = 3 * images::section(&t.read("units/first.o"), ".hip_fatbin").len();
    let source = format!(
        r#"#include <stdlib.h>
        #include <string.h>
        asm(".section .rodata; .p2align 2; word: .long own - . + 1234567; .text");
        extern __attribute__((visibility("hidden"))) const int word;
        char copy[{old_size}];
        __attribute__((constructor)) void read_all() {{
          memcpy(copy, (char *)&word + word - 1234567, sizeof copy);
          if (memcmp(copy, "__CLANG", 7) && memcmp(copy, "CCOB", 4)) abort();
        }}
        int main() {{}}"#
    );
    t.write("use.c", &source);
    let libraries = [
        "-shared -fuse-ld=lld",
        "-shared -fuse-ld=mold -Wl,--no-rosegment",
        "-shared -fuse-ld=lld -nodefaultlibs -l:libc_nonshared.a",
    ];
    for flags in ways_to_link(t).iter().map(String::as_str).chain(libraries) {
        let inputs = "use.c units/first.o units/second.o units/second.o";
        t.clang(format!("-fPIC -Wl,-z,muldefs {flags} {inputs} {STAND_IN} -o edited")).ok();
        let is_library = flags.starts_with("-shared");
        let (protected, mut before) = (protections(t, "edited"), size(t, "edited"));
        for options in ["--keep gfx90a", "--compress"] {
            edit(t, format!("{options} --in-place edited")).ok();
            assert!(size(t, "edited") < std::mem::replace(&mut before, size(t, "edited")));
            assert_eq!(protections(t, "edited"), protected, "{flags} {options}");
            // Neither QEMU's loader nor musl's takes zeros that are read-only.
            let is_for_glibc = is_library && !flags.contains("-nodefaultlibs");
            let segments = Elf::parse(&t.read("edited")).unwrap().program_headers;
            let mut zeros = segments.iter().filter(|it| it.p_memsz > it.p_filesz);
            assert_eq!(zeros.any(|it| it.p_type == PT_LOAD && !it.is_write()), is_for_glibc);

            t.llvm("llvm-strip edited -o llvm-stripped").ok();
            let mut files = vec!["./edited", "./llvm-stripped", "./stripped"];
            let strip = match t.lists(&AARCH64) {
                true => t.tool(&AARCH64, "aarch64-linux-gnu-strip"),
                false => t.run("strip"),
            };
            assert_eq!(strip.args("edited -o stripped").ok().stderr, "", "{flags} {options}");
            if t.lists(&PATCHELF) {
                t.tool(&PATCHELF, "patchelf --set-rpath /nowhere stripped --output patched").ok();
                files.push("./patched");
            }
            let expected = extracted(t, "edited");
            for file in files {
                let run = match (is_library, t.lists(&AARCH64)) {
                    (false, _) => start(t, file),
                    (true, false) => start(t, "./main").env("LD_PRELOAD", file),
                    (true, true) => {
                        start(t, "./main").env("QEMU_SET_ENV", format!("LD_PRELOAD={file}"))
                    }
                };
                assert_registers(t, run, &expected);
            }
        }
    }
}

/// Only the containers that the linker has placed leave their bytes behind.
fn what_a_merge_has_added_is_free_to_move(t: &Scratch) {
    build_stand_in(t);
    for name in THREE.split(',') {
        compile_units(t, "units", name, "");
        t.clang(format!("units/first.o units/second.o idle.o {STAND_IN} -o {name}")).ok();
    }
    edit(t, "gfx906 --add gfx90a --add gfx1030 -o at-once").ok();
    edit(t, "gfx906 --add gfx90a -o two").ok();
    t.run("strip two").ok();
    let said = edit(t, "two --add gfx1030 -o in-turn").ok().stderr;
    assert_lacks(&said, &["have grown"]);
    assert!(size(t, "in-turn") < size(t, "at-once") + 8192);
    assert_eq!(t.run("strip in-turn").ok().stderr, "");
    assert_registers(t, start(t, "./in-turn"), &extracted(t, "at-once"));
}
