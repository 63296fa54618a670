//! Files whose containers all keep their addresses, and so leave many holes.

use goblin::elf::Elf;
use goblin::elf::program_header::{PT_LOAD, PT_NOTE};
use xtask::sdk::{DEBUGGER, PATCHELF};

use super::{STAND_IN, THREE, assert_registers, build_stand_in, compile_units};
use super::{edit, extracted, size, start};
use crate::harness::{Scratch, assert_has, assert_lacks, cases};

cases! {
    holes_are_as_many_as_the_program_headers_allow: [LLVM_19, TOOLS, PATCHELF];
    a_library_has_a_hole_after_each_container: [LLVM_19, TOOLS, PATCHELF, DEBUGGER];
    a_thread_with_a_small_stack_loads_the_most_holes: [LLVM_19];
    a_second_edit_finds_the_room_even_if_it_is_empty: [LLVM_19, TOOLS];
    no_segment_starts_together_with_a_note: [LLVM_19, TOOLS];
    emptied_sections_survive_strip: [LLVM_19, TOOLS];
}

const UNITS: usize = 80;

fn holes_are_as_many_as_the_program_headers_allow(t: &Scratch) {
    compile_units(t, "units", THREE, "");
    build_stand_in(t);
    let units = format!("-Wl,-z,muldefs {}", "units/first.o ".repeat(UNITS));
    // The symbols follow the program headers, and can make room for more.
    let symbols = (0..300).map(|it| format!("int exported_{it};"));
    t.write("symbols.c", &String::from_iter(symbols));
    // But no hole could take so many.
    t.write("many.c", &String::from_iter((0..20_000).map(|it| format!("int exported_{it};"))));
    for (flags, least_holes) in [
        ("-fuse-ld=bfd -no-pie", 4),
        ("-fuse-ld=mold -pie", 4),
        ("-fuse-ld=bfd -no-pie -rdynamic symbols.c", 45),
        ("-fuse-ld=lld -no-pie -rdynamic symbols.c", 45),
        ("-fuse-ld=bfd -pie -rdynamic many.c", 1),
    ] {
        t.clang(format!("{flags} {units} idle.o {STAND_IN} -o edited")).ok();
        let (before, expected) = (size(t, "edited"), extracted(t, "--arch gfx90a edited"));
        for options in ["--keep gfx90a", "--compress"] {
            edit(t, format!("{options} --in-place edited")).ok();
            assert!(before - size(t, "edited") > least_holes * 130_000, "{flags} {options}");
            assert!(Elf::parse(&t.read("edited")).unwrap().program_headers.len() <= 73);
            assert_eq!(t.run("strip edited -o stripped").ok().stderr, "");
            t.tool(&PATCHELF, "patchelf --set-rpath /nowhere stripped --output patched").ok();
            assert_registers(t, start(t, "./patched"), &expected);
        }
        // Now the tables move to a new segment at the end.
        edit(t, "--decompress --in-place edited").ok();
        t.tool(&PATCHELF, "patchelf --set-rpath /nowhere edited").ok();
        assert_registers(t, start(t, "./edited"), &expected);
    }
}

fn a_library_has_a_hole_after_each_container(t: &Scratch) {
    const UNITS: u64 = 110;
    compile_units(t, "units", THREE, "");
    build_stand_in(t);
    t.write("symbols.c", &String::from_iter((0..500).map(|it| format!("int exported_{it};"))));
    t.clang("idle.o -o main").ok();
    let units = "units/first.o ".repeat(UNITS as usize);
    for linker in ["bfd", "lld", "mold"] {
        let flags = format!("-shared -fPIC -fuse-ld={linker} -Wl,-z,muldefs");
        t.clang(format!("{flags} symbols.c {units} {STAND_IN} -o whole")).ok();
        assert_eq!(edit(t, "--keep gfx90a whole -o edited").ok().stderr, "", "{linker}");
        assert!(size(t, "whole") - size(t, "edited") > UNITS * 130_000, "{linker}");
        assert_eq!(t.run("strip edited -o stripped").ok().stderr, "");
        t.llvm("llvm-strip edited -o llvm-stripped").ok();
        t.tool(&PATCHELF, "patchelf --set-rpath /nowhere edited --output patched").ok();
        // A wheel's repair takes such steps.
        t.tool(&PATCHELF, "patchelf --set-soname librenamed.so patched --output repaired").ok();
        t.run("strip repaired").ok();
        let expected = extracted(t, "--arch gfx90a whole");
        for file in ["./edited", "./stripped", "./llvm-stripped", "./patched", "./repaired"] {
            assert_registers(t, t.run("./main").env("LD_PRELOAD", file), &expected);
        }
        let gdb = t.tool(&DEBUGGER, "gdb -nx -batch edited -ex").arg("info address exported_7");
        let said = gdb.ok();
        assert_has(&said.stdout, &["exported_7"]);
        assert_lacks(&said.stderr, &["section", "segment", "BFD"]);
    }
}

fn a_thread_with_a_small_stack_loads_the_most_holes(t: &Scratch) {
    compile_units(t, "units", THREE, "");
    build_stand_in(t);
    t.write("symbols.c", &String::from_iter((0..900).map(|it| format!("int exported_{it};"))));
    let units = "units/first.o ".repeat(300);
    t.clang(format!("-shared -fPIC -fuse-ld=lld -Wl,-z,muldefs symbols.c {units} {STAND_IN}")).ok();
    assert_has(&edit(t, "--keep gfx90a a.out -o edited").ok().stderr, &["--move-containers"]);
    t.write(
        "load.c",
        r#"#include <dlfcn.h>
        #include <pthread.h>
        void *load(void *name) { return dlopen(name, RTLD_NOW); }
        int main() {
          pthread_attr_t small; pthread_t thread; void *library;
          pthread_attr_init(&small);
          if (pthread_attr_setstacksize(&small, 32 << 10)) return 2;
          pthread_create(&thread, &small, load, "./edited");
          pthread_join(thread, &library);
          return !library;
        }"#,
    );
    t.clang("load.c -o load").ok();
    assert_registers(t, t.run("./load"), &extracted(t, "--arch gfx90a a.out"));
}

/// Each further unit takes a program header, and with one of these counts they fill the room.
fn a_second_edit_finds_the_room_even_if_it_is_empty(t: &Scratch) {
    compile_units(t, "units", THREE, "");
    build_stand_in(t);
    let rooms = || {
        let bytes = t.read("edited");
        let file = Elf::parse(&bytes).unwrap();
        let is_room = |name| file.shdr_strtab.get_at(name) == Some(".offload.room");
        let rooms = file.section_headers.iter().filter(|it| is_room(it.sh_name));
        Vec::from_iter(rooms.map(|it| it.sh_size))
    };
    let was_empty = Vec::from_iter((1..8).map(|count| {
        let flags = "-fuse-ld=bfd -no-pie -Wl,-z,muldefs,-z,noseparate-code,--build-id";
        let units = "units/first.o ".repeat(count);
        t.clang(format!("{flags} {units} idle.o {STAND_IN} -o edited")).ok();
        edit(t, "--keep gfx90a,gfx906 --in-place edited").ok();
        let was_empty = rooms() == [0];
        edit(t, "--compress --in-place edited").ok();
        assert_eq!(rooms().len(), 1);
        assert_eq!(t.run("strip edited").ok().stderr, "");
        was_empty
    }));
    assert!(was_empty.contains(&true));
}

/// The second edit frees what lies before the notes that the first has moved.
fn no_segment_starts_together_with_a_note(t: &Scratch) {
    compile_units(t, "units", THREE, "");
    t.clang("-shared -fuse-ld=mold -Wl,--build-id units/first.o units/second.o -o edited").ok();
    for options in ["--keep gfx90a", "--compress"] {
        edit(t, format!("{options} --in-place edited")).ok();
    }
    let segments = Elf::parse(&t.read("edited")).unwrap().program_headers;
    let starts = |kind| segments.iter().filter(move |it| it.p_type == kind).map(|it| it.p_offset);
    let notes = Vec::from_iter(starts(PT_NOTE));
    assert!(!notes.is_empty());
    assert!(starts(PT_LOAD).all(|it| !notes.contains(&it)));
}

/// The containers move to the end together, and leave fewer holes than there were.
fn emptied_sections_survive_strip(t: &Scratch) {
    compile_units(t, "units", THREE, "");
    build_stand_in(t);
    let units = "units/first.o ".repeat(4);
    t.clang(format!("-fuse-ld=bfd -Wl,-z,muldefs {units} idle.o {STAND_IN}")).ok();
    edit(t, "--keep gfx90a a.out -o edited").ok();
    edit(t, "--move-containers --add a.out --in-place edited").ok();
    assert_eq!(t.run("strip edited").ok().stderr, "");
    assert_registers(t, t.run("./edited"), &extracted(t, "a.out"));
}
