//! An input that cannot be linked gives an error that names the file and the member.

use xtask::sdk::LLVM_22;

use super::{BARE, BUNDLED, HIP_KINDS, LINKERS, build_answer, link_openmp};
use super::{build_stand_in, compile_hip, link_hip};
use crate::harness::{Cmd, Scratch, cases, images};

cases! {
    a_damaged_offload_section: [LLVM_19];
    a_damaged_image: [LLVM_19];
    a_damaged_bundle_section: [LLVM_19];
    hip_bitcode_newer_than_the_linker: [LLVM_19, LLVM_22];
    openmp_bitcode_newer_than_the_linker: [LLVM_19, LLVM_22, HIP];
    an_object_for_another_host: [LLVM_19, TOOLS];
}

/// A link must refuse `bad.o`, by itself and as a member.
#[track_caller]
fn assert_refuses_bad<'a>(t: &Scratch, link: impl Fn(&str) -> Cmd<'a>, cause: &[&str]) {
    t.run("ar rcs libwrap.a bad.o").ok();
    link("bad.o").refused(&[&["bad.o"], cause].concat());
    link("libwrap.a").refused(&[&["libwrap.a", "bad.o"], cause].concat());
}

/// Copies `object` to `bad.o`, with eight bytes overwritten at `offset` in `part` of it.
fn damage(t: &Scratch, object: &[u8], part: &[u8], offset: usize) {
    let start = object.windows(part.len()).position(|bytes| bytes == part).unwrap();
    let mut object = object.to_vec();
    object[start + offset..][..8].fill(0xfe);
    t.write("bad.o", &object);
}

fn a_damaged_offload_section(t: &Scratch) {
    build_answer(t);
    let object = t.read("answer.o");
    // The magic number, the size and the entry's offset.
    for offset in [0, 8, 16] {
        damage(t, &object, images::section(&object, ".llvm.offloading"), offset);
        assert_refuses_bad(t, |input| link_openmp(t, "ask.o").args(input), &[]);
    }
}

fn a_damaged_image(t: &Scratch) {
    build_answer(t);
    let object = t.read("answer.o");
    let (_, image) = images::openmp(&object).pop_first().unwrap();
    // The magic number and the offset of the section headers.
    for offset in [0, 40] {
        damage(t, &object, &image, offset);
        assert_refuses_bad(t, |input| link_openmp(t, "ask.o").args(input), &[]);
    }
}

fn a_damaged_bundle_section(t: &Scratch) {
    build_stand_in(t);
    compile_hip(t, BUNDLED, "--offload-arch=gfx90a caller.hip callee.hip");
    let object = t.read("caller.o");
    let name = images::section_names(&object).into_iter().find(|name| name.ends_with("gfx90a"));
    // The magic number and the length of the first block.
    for offset in [0, 8] {
        damage(t, &object, images::section(&object, name.unwrap()), offset);
        assert_refuses_bad(t, |input| link_hip(t, "callee.o").args(input), &[]);
    }
}

fn hip_bitcode_newer_than_the_linker(t: &Scratch) {
    build_stand_in(t);
    for kind in HIP_KINDS {
        compile_hip(t, kind, "--offload-arch=gfx90a callee.hip");
        let newer = t.tool(&LLVM_22, "clang --offload-arch=gfx90a -c caller.hip -o bad.o");
        newer.args(BARE).args(kind).ok();
        assert_refuses_bad(t, |input| link_hip(t, "callee.o").args(input), &["22", "19"]);
    }
}

fn openmp_bitcode_newer_than_the_linker(t: &Scratch) {
    t.clang("-c ask.c").ok();
    t.tool(&LLVM_22, "clang -fopenmp -nogpulib --offload-arch=gfx90a -c answer.c -o bad.o").ok();
    assert_refuses_bad(t, |input| t.cc("-fuse-ld=lld ask.o").args(input), &["22", "19"]);
}

fn an_object_for_another_host(t: &Scratch) {
    build_stand_in(t);
    for kind in HIP_KINDS {
        compile_hip(t, kind, "--offload-arch=gfx90a callee.hip");
        compile_hip(
            t,
            kind,
            "--offload-arch=gfx90a --target=aarch64-linux-gnu caller.hip -o bad.o",
        );
        for linker in LINKERS {
            assert_refuses_bad(t, |input| link_hip(t, linker).args("callee.o").args(input), &[]);
        }
    }
}
