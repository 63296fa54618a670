//! Which members of an archive give their device code.

use super::{BUNDLED, HIP_KINDS, LINKERS, LLD, MOLD, OMP_CPU, OMP_GPUS};
use super::{assert_answers, assert_regions, build_answer, link_openmp};
use super::{assert_hip_program, build_stand_in, compile_hip, compile_kernel, link_hip};
use crate::harness::{Scratch, cases, images, symbols};

cases! {
    a_plain_object_takes_a_member_and_leaves_the_rest: [LLVM_19] [LLVM_22];
    one_of_two_members_with_the_same_name: [LLVM_19, TOOLS];
    both_members_with_the_same_name: [LLVM_19, TOOLS];
    needed_by_cpu_device_code_alone: [LLVM_19] [LLVM_22];
    needed_by_gpu_code_alone: [LLVM_19, HIP, CUDA];
    needed_by_hip_code_alone: [LLVM_19] [LLVM_22];
    the_linker_is_not_asked_when_there_is_no_doubt: [LLVM_19, TOOLS];
    a_link_without_device_code_is_clangs: [LLVM_19];
}

fn a_plain_object_takes_a_member_and_leaves_the_rest(t: &Scratch) {
    build_answer(t);
    assert_answers(t, t.cc(OMP_CPU).args("ask.o libanswer.a"));
}

fn one_of_two_members_with_the_same_name(t: &Scratch) {
    build_answer(t);
    t.write("good/unit.o", &t.read("answer.o"));
    t.write("bad/unit.o", &t.read("unlinkable.o"));
    t.run("ar qcs libfirst.a good/unit.o bad/unit.o").ok();
    t.run("ar qcs liblast.a bad/unit.o good/unit.o").ok();
    for linker in LINKERS {
        for archive in ["libfirst.a", "liblast.a"] {
            assert_answers(t, link_openmp(t, format!("{linker} ask.o {archive}")));
        }
    }
}

fn both_members_with_the_same_name(t: &Scratch) {
    t.clang("-c ask.c").ok();
    t.run("mkdir one two").ok();
    t.cc(OMP_CPU).args("-c counter.c -o one/unit.o").ok();
    t.cc(OMP_CPU).args("-c count.c -o two/unit.o").ok();
    t.run("ar qcs libcount.a one/unit.o two/unit.o").ok();
    for linker in LINKERS {
        assert_answers(t, link_openmp(t, linker).args("ask.o libcount.a"));
    }
}

/// Builds `answer.o`, whose kernel alone needs two members of `libhelp.a`, one through the other.
fn build_helpers(t: &Scratch, flags: &str) {
    let on_device =
        |code| format!("#pragma omp declare target\n{code}\n#pragma omp end declare target\n");
    t.write("half.c", &on_device("int half(void) { return 21; }"));
    t.write("whole.c", &on_device("int half(void); int whole(void) { return 2 * half(); }"));
    let answer = t.text("answer.c").replace("42", "whole()");
    t.write("answer.c", &(on_device("int whole(void);") + &answer));

    t.clang("-c ask.c").ok();
    // This leaves out the host's copy of the region, and with it the host's call.
    t.cc(flags).args("-c answer.c -fopenmp-offload-mandatory").ok();
    assert!(!symbols::undefined(&t.read("answer.o")).contains(&"whole"));
    t.cc(flags).args("-c half.c whole.c unlinkable.c").ok();
    t.run("ar rcs libhelp.a half.o unlinkable.o whole.o").ok();
}

fn needed_by_cpu_device_code_alone(t: &Scratch) {
    build_helpers(t, OMP_CPU);
    assert_answers(t, link_openmp(t, "ask.o answer.o libhelp.a"));
}

fn needed_by_gpu_code_alone(t: &Scratch) {
    build_helpers(t, OMP_GPUS);
    t.cc(OMP_GPUS).args(LLD).args("ask.o answer.o libhelp.a").ok();
    assert_regions(t, &["answer"]);
    let program = t.read("a.out");
    assert!(!symbols::exported(&program).contains(&"whole"), "the host took the member");
    let images = images::openmp(&program);
    assert_eq!(images.len(), 2);
    for image in images.values() {
        assert!(!symbols::undefined(image).iter().any(|name| ["whole", "half"].contains(name)));
    }
}

fn needed_by_hip_code_alone(t: &Scratch) {
    build_stand_in(t);
    for kind in HIP_KINDS {
        compile_hip(t, kind, "--offload-arch=gfx90a caller.hip callee.hip");
        compile_kernel(t, kind, "unused", "--offload-arch=gfx90a");
        t.run("ar rcs libcallee.a unused.o callee.o").ok();
        assert_hip_program(t, link_hip(t, "caller.o libcallee.a"), &["gfx90a"], &["call"]);
    }
}

fn the_linker_is_not_asked_when_there_is_no_doubt(t: &Scratch) {
    build_stand_in(t);
    compile_kernel(t, BUNDLED, "alone", "--offload-arch=gfx90a");
    t.run("ar rcs libplain.a idle.o").ok();
    // AMD's device linker is lld, so each mold is a host link.
    let programs = link_hip(t, MOLD).args("alone.o libplain.a -lm").traced().programs;
    assert_eq!(programs.iter().filter(|program| program.ends_with("mold")).count(), 1);
}

fn a_link_without_device_code_is_clangs(t: &Scratch) {
    t.clang("-c ask.c answer.c").ok();
    t.run("ar rcs libanswer.a answer.o").ok();
    t.cc("ask.o -L. -lanswer -lm -o ours").ok();
    t.clang("ask.o -L. -lanswer -lm -o clangs").ok();
    assert!(t.read("ours") == t.read("clangs"), "the programs differ");
}
