//! Objects and archives that the first release wrote link with today's, and run.

use super::{BARE, HIP_KINDS, LLD, OMP_CPU, assert_answers, assert_hip_program};
use super::{build_stand_in, compile_hip, link_hip, link_openmp};
use crate::harness::{Scratch, cases};

cases! {
    openmp_objects_and_archives: [LLVM_19, FIRST_RELEASE] [LLVM_22, FIRST_RELEASE];
    hip_objects_and_archives: [LLVM_19, FIRST_RELEASE] [LLVM_22, FIRST_RELEASE];
}

fn openmp_objects_and_archives(t: &Scratch) {
    t.clang("-fPIC -c ask.c").ok();
    t.released_cc(OMP_CPU).args("-fPIC -c answer.c unlinkable.c").ok();
    t.run("ar rcs libanswer.a unlinkable.o answer.o").ok();
    for input in ["answer.o", "libanswer.a"] {
        assert_answers(t, link_openmp(t, "ask.o").arg(input));
    }
}

fn hip_objects_and_archives(t: &Scratch) {
    const GFX90A: &str = "--offload-arch=gfx90a";
    let released = |args: &str| t.released_cc(BARE).args(GFX90A).args("-O1 -fPIC").args(args).ok();
    let assert_links = |inputs| assert_hip_program(t, link_hip(t, inputs), &["gfx90a"], &["call"]);
    build_stand_in(t);

    for kind in HIP_KINDS {
        released(&format!("{kind} -c caller.hip callee.hip"));
        t.run("ar rcs libcallee.a callee.o").ok();
        assert_links("caller.o callee.o");
        // Today's device code calls the release's.
        compile_hip(t, kind, format!("{GFX90A} caller.hip -o today.o"));
        assert_links("today.o libcallee.a");
    }

    // Device code that the release has finished, by a partial link and by a whole compile.
    released(&format!("{LLD} -no-hip-rt -r caller.o callee.o -o partial.o"));
    assert_links("partial.o");
    t.write("whole.hip", &(t.text("callee.hip") + &t.text("caller.hip")));
    released("-c whole.hip");
    assert_links("whole.o");
}
