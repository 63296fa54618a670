//! Each kernel that the host can launch is in each image, or the link fails and says which is not.

use super::{HIP_KINDS, LLD, OMP_CPU, assert_answers, build_answer, link_openmp, write_region};
use super::{build_stand_in, compile_hip, compile_kernel, link_hip};
use crate::harness::{Scratch, assert_has, cases};

cases! {
    a_region_hidden_from_one_gpu: [LLVM_19, HIP];
    an_openmp_object_compiled_for_the_host_only: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    an_openmp_object_that_lacks_a_target: [LLVM_19, HIP];
    a_hip_kernel_hidden_from_devices: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    a_hip_object_compiled_for_the_host_only: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    a_hip_object_that_lacks_a_target: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    a_kernel_that_the_device_linker_drops: [LLVM_19];
    a_failed_device_link_leaves_nothing: [LLVM_19];
}

fn a_region_hidden_from_one_gpu(t: &Scratch) {
    write_region(t, "ghost", 1);
    t.write("haunted.c", "#ifndef __gfx1030__\n#include \"ghost.c\"\n#endif\n");
    t.cc("-O2 -fopenmp --offload-arch=gfx90a,gfx1030 -c answer.c haunted.c").ok();
    t.clang("-c ask.c").ok();
    t.cc(LLD).args("-O2 ask.o answer.o haunted.o").refused(&["ghost", "gfx1030", "haunted.o"]);
}

fn an_openmp_object_compiled_for_the_host_only(t: &Scratch) {
    build_answer(t);
    write_region(t, "ghost", 1);
    t.cc(OMP_CPU).args("--offload-host-only -c ghost.c -o haunted.o").ok();
    t.run("ar rcs libhouse.a haunted.o").ok();

    link_openmp(t, "ask.o answer.o haunted.o").refused(&["ghost", "x86_64", "haunted.o"]);
    let names = ["ghost", "x86_64", "libhouse.a", "haunted.o"];
    link_openmp(t, "ask.o answer.o -u ghost libhouse.a").refused(&names);
    assert_answers(t, link_openmp(t, "ask.o answer.o libhouse.a"));
}

fn an_openmp_object_that_lacks_a_target(t: &Scratch) {
    write_region(t, "ghost", 1);
    t.cc("-O2 -fopenmp --offload-arch=gfx90a,gfx1030 -c answer.c").ok();
    t.cc("-O2 -fopenmp --offload-arch=gfx90a -c ghost.c -o narrow.o").ok();
    t.clang("-c ask.c").ok();
    t.cc(LLD).args("-O2 ask.o answer.o narrow.o").refused(&["ghost", "gfx1030", "narrow.o"]);
}

/// Writes `haunted.hip`, whose kernel `ghost` is there unless `condition` is defined.
fn write_ghost(t: &Scratch, condition: &str) {
    let kernel = "extern \"C\" __global__ void ghost() {}";
    let source = format!("#include \"bare_hip.h\"\n#ifndef {condition}\n{kernel}\n#endif\n");
    t.write("haunted.hip", &source);
}

fn a_hip_kernel_hidden_from_devices(t: &Scratch) {
    build_stand_in(t);
    for kind in HIP_KINDS {
        for (condition, processors) in
            [("__HIP_DEVICE_COMPILE__", "gfx90a"), ("__gfx90a__", "gfx1030,gfx90a")]
        {
            write_ghost(t, condition);
            let flags = format!("--offload-arch={processors}");
            compile_kernel(t, kind, "real", &flags);
            compile_hip(t, kind, format!("haunted.hip {flags}"));
            link_hip(t, "idle.o real.o haunted.o").refused(&["ghost", "gfx90a", "haunted.o"]);
        }
    }
}

fn a_hip_object_compiled_for_the_host_only(t: &Scratch) {
    build_stand_in(t);
    write_ghost(t, "NEVER");
    for kind in HIP_KINDS {
        compile_kernel(t, kind, "real", "--offload-arch=gfx90a");
        compile_hip(t, kind, "haunted.hip --offload-arch=gfx90a --offload-host-only");
        link_hip(t, "idle.o real.o haunted.o").refused(&["ghost", "gfx90a", "haunted.o"]);
    }
}

fn a_hip_object_that_lacks_a_target(t: &Scratch) {
    build_stand_in(t);
    write_ghost(t, "NEVER");
    for kind in HIP_KINDS {
        compile_kernel(t, kind, "real", "--offload-arch=gfx90a,gfx1030");
        compile_hip(t, kind, "haunted.hip --offload-arch=gfx90a");
        t.run("ar rcs libhouse.a haunted.o").ok();
        link_hip(t, "idle.o real.o haunted.o").refused(&["ghost", "gfx1030", "haunted.o"]);
        let names = ["ghost", "gfx1030", "libhouse.a", "haunted.o"];
        link_hip(t, "idle.o real.o -u ghost libhouse.a").refused(&names);
    }
}

/// The inputs are in order here, so only a look at the finished image can tell.
fn a_kernel_that_the_device_linker_drops(t: &Scratch) {
    build_answer(t);
    t.write("hide.map", "{ local: *; };");
    link_openmp(t, "ask.o answer.o -Xoffload-linker --version-script=hide.map").refused(&[
        "_answer_l",
        "x86_64",
        "answer.o",
    ]);
}

fn a_failed_device_link_leaves_nothing(t: &Scratch) {
    build_stand_in(t);
    for kind in HIP_KINDS {
        compile_hip(t, kind, "--offload-arch=gfx90a,gfx1030 caller.hip");
        let files =
            t.files_made_by(|| assert_has(&link_hip(t, "caller.o").fails().stderr, &["twice"]));
        assert!(files.is_empty(), "a failed link left {files:?}");
    }
}
