//! The objects decide the targets, and code that runs on several goes into each one's image.

use goblin::elf::Elf;

use super::{BUNDLED, HIP_KINDS, LLD, PACKAGED, assert_regions, write_region};
use super::{assert_hip_program, build_stand_in, compile_hip, compile_kernel, link_hip};
use crate::cases::{AMD, NVIDIA};
use crate::harness::{Scratch, cases, images};

cases! {
    the_objects_decide: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    named_processors_are_the_hip_images: [LLVM_19];
    a_named_processor_must_be_there: [LLVM_19];
    a_named_openmp_processor_must_be_there: [LLVM_19, HIP];
    an_open_target_id_joins_a_specific_one: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    opposite_target_ids_are_refused: [LLVM_19];
    generic_code_joins_a_processors_image: [LLVM_22] [LLVM_21] [LLVM_23];
    generic_code_serves_only_its_family: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    openmp_target_ids_merge: [LLVM_19, HIP];
    an_earlier_sm_joins_a_later_one: [LLVM_19, CUDA];
    a_library_without_kernels_may_have_more_targets: [LLVM_19];
}

const BOTH: [&str; 2] = ["one", "two"];

/// Compiles `one.o` and `two.o`, each with a kernel for its own processors.
fn compile_pair(t: &Scratch, kind: &str, one: &str, two: &str) {
    for (name, processors) in [("one", one), ("two", two)] {
        compile_kernel(t, kind, name, &format!("--offload-arch={processors}"));
    }
}

/// The processor and the xnack setting in the ELF header of a HIP image of `a.out`.
fn header_of(t: &Scratch, target: &str) -> (u32, u32) {
    let flags = Elf::parse(&images::hip(&t.read("a.out"))[target]).unwrap().header.e_flags;
    (flags & 0xff, flags & 0x300)
}

const GFX90A: u32 = 0x3f;
const GFX942: u32 = 0x4c;
const GFX9_4_GENERIC: u32 = 0x5f;
const XNACK_OFF: u32 = 0x200;
const XNACK_ON: u32 = 0x300;

fn the_objects_decide(t: &Scratch) {
    build_stand_in(t);
    for kind in HIP_KINDS {
        compile_pair(t, kind, "gfx90a,gfx1030", "gfx1030,gfx90a");
        for flags in ["", "--hip-link", "--hip-link -fgpu-rdc"] {
            let link = link_hip(t, "idle.o one.o two.o").args(flags);
            assert_hip_program(t, link, &["gfx1030", "gfx90a"], &BOTH);
        }
    }
}

fn named_processors_are_the_hip_images(t: &Scratch) {
    build_stand_in(t);
    compile_pair(t, BUNDLED, "gfx90a,gfx1030", "gfx90a,gfx908");
    let link = link_hip(t, "--hip-link -fgpu-rdc --offload-arch=gfx90a idle.o one.o two.o");
    assert_hip_program(t, link, &["gfx90a"], &BOTH);
}

fn a_named_processor_must_be_there(t: &Scratch) {
    build_stand_in(t);
    for kind in HIP_KINDS {
        compile_pair(t, kind, "gfx908,gfx90a", "gfx908,gfx90a");
        for processors in ["gfx1030", "gfx90a,gfx1030"] {
            link_hip(t, format!("--hip-link -fgpu-rdc --offload-arch={processors}"))
                .args("idle.o one.o two.o")
                .refused(&["gfx1030", "gfx908", "gfx90a"]);
        }
    }
}

/// Compiles `idle.o`, and `one.o` and `two.o`, each with a target region for its own processors.
fn compile_openmp_pair(t: &Scratch, one: &str, two: &str) {
    t.clang("-c idle.c").fixture();
    for (name, processors) in [("one", one), ("two", two)] {
        write_region(t, name, 1);
        t.cc(format!("-O2 -fopenmp --offload-arch={processors} -c {name}.c")).ok();
    }
}

#[track_caller]
fn assert_openmp_pair_links_for(t: &Scratch, triple: &str, processors: &[&str]) {
    t.cc(LLD).args("-O2 idle.o one.o two.o").ok();
    let expected: Vec<_> = processors.iter().map(|name| format!("{triple} {name}")).collect();
    assert_eq!(images::names(&images::openmp(&t.read("a.out"))), expected);
    assert_regions(t, &BOTH);
}

fn a_named_openmp_processor_must_be_there(t: &Scratch) {
    compile_openmp_pair(t, "gfx90a", "gfx90a");
    t.cc("-fopenmp --offload-arch=gfx1030 idle.o one.o two.o").refused(&["gfx1030", "gfx90a"]);
}

fn an_open_target_id_joins_a_specific_one(t: &Scratch) {
    build_stand_in(t);
    for kind in HIP_KINDS {
        compile_pair(t, kind, "gfx90a", "gfx90a:xnack+");
        for objects in ["one.o two.o", "two.o one.o"] {
            assert_hip_program(t, link_hip(t, "idle.o").args(objects), &["gfx90a:xnack+"], &BOTH);
            assert_eq!(header_of(t, "gfx90a:xnack+"), (GFX90A, XNACK_ON));
        }
    }

    compile_pair(t, PACKAGED, "gfx90a", "gfx90a:xnack+,gfx90a:xnack-");
    let targets = ["gfx90a:xnack+", "gfx90a:xnack-"];
    assert_hip_program(t, link_hip(t, "idle.o one.o two.o"), &targets, &BOTH);
    assert_eq!(targets.map(|target| header_of(t, target).1), [XNACK_ON, XNACK_OFF]);
}

fn opposite_target_ids_are_refused(t: &Scratch) {
    build_stand_in(t);
    compile_pair(t, BUNDLED, "gfx90a:xnack-", "gfx90a:xnack+");
    link_hip(t, "idle.o one.o two.o").refused(&["gfx90a:xnack+", "gfx90a:xnack-"]);
}

fn generic_code_joins_a_processors_image(t: &Scratch) {
    build_stand_in(t);
    for kind in HIP_KINDS {
        compile_pair(t, kind, "gfx9-4-generic", "gfx942,gfx9-4-generic");
        let targets = ["gfx9-4-generic", "gfx942"];
        assert_hip_program(t, link_hip(t, "idle.o one.o two.o"), &targets, &BOTH);
        assert_eq!(targets.map(|target| header_of(t, target).0), [GFX9_4_GENERIC, GFX942]);
    }
}

fn generic_code_serves_only_its_family(t: &Scratch) {
    build_stand_in(t);
    let kind = format!("{BUNDLED} -mcode-object-version=6");
    compile_pair(t, &kind, "gfx9-generic", "gfx90a");
    link_hip(t, "idle.o one.o two.o").refused(&["gfx9-generic", "gfx90a"]);

    compile_pair(t, &kind, "gfx9-generic", "gfx906,gfx9-generic");
    assert_hip_program(t, link_hip(t, "idle.o one.o two.o"), &["gfx9-generic", "gfx906"], &BOTH);
}

fn openmp_target_ids_merge(t: &Scratch) {
    compile_openmp_pair(t, "gfx90a", "gfx90a:xnack+");
    assert_openmp_pair_links_for(t, AMD, &["gfx90a:xnack+"]);
}

fn an_earlier_sm_joins_a_later_one(t: &Scratch) {
    compile_openmp_pair(t, "sm_80", "sm_80,sm_86");
    assert_openmp_pair_links_for(t, NVIDIA, &["sm_80", "sm_86"]);

    t.cc("-O2 -fopenmp --offload-arch=sm_75 -c two.c").ok();
    t.cc("idle.o one.o two.o -o other").refused(&["sm_75", "sm_80"]);
}

fn a_library_without_kernels_may_have_more_targets(t: &Scratch) {
    build_stand_in(t);
    compile_hip(t, BUNDLED, "--offload-arch=gfx90a caller.hip");
    compile_hip(t, BUNDLED, "--offload-arch=gfx908,gfx90a,gfx1030 callee.hip");
    t.run("ar rcs libcallee.a callee.o").ok();
    for callee in ["libcallee.a", "callee.o"] {
        assert_hip_program(t, link_hip(t, "caller.o").args(callee), &["gfx90a"], &["call"]);
    }
}
