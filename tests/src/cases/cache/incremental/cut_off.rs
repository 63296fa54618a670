//! In an incremental build, an edit that leaves a target's IR as it was runs no back end for it.

use super::{SAME_IR, alike};
use crate::cases::OMP_CPU;
use crate::cases::cache::compare::{Build, assert_hit, assert_miss, compared};
use crate::cases::cache::{
    DEVICE, HOST, INCREMENTAL, edit, incremental, incremental_command, write_unit,
};
use crate::harness::{Scratch, assert_has, assert_lacks, cases};

cases! {
    a_host_edit_runs_no_device_back_end: [LLVM_19, TOOLS] [LLVM_22, TOOLS];
    an_edit_for_one_processor_leaves_the_other: [LLVM_19];
    a_header_of_one_target_leaves_the_others: [LLVM_19];
    an_openmp_host_edit_runs_no_device_back_end: [LLVM_19] [LLVM_22];
    a_back_end_flag_is_not_cut_off: [LLVM_19];
    each_way_to_compile_hip: [LLVM_19] + [LLVM_23];
    cuda: [LLVM_19, CUDA];
    a_warning_of_the_back_end_follows_its_pragma: [LLVM_19] [LLVM_22];
}

fn a_host_edit_runs_no_device_back_end(t: &Scratch) {
    write_unit(t, "int version() { return 100; }", "1");
    incremental(t, "unit.hip");
    edit(t, "unit.hip", "100", "200");
    let edited = incremental(t, "unit.hip");
    assert_has(edited.compile(DEVICE), &["miss, ", SAME_IR]);
    assert_hit(edited.code_object(DEVICE));
    assert_lacks(edited.compile(HOST), &[SAME_IR]);

    edit(t, "unit.hip", "200", "300");
    let programs = incremental_command(t, "unit.hip").traced().programs;
    assert_lacks(&programs.join(" "), &["lld"]);
}

fn an_edit_for_one_processor_leaves_the_other(t: &Scratch) {
    write_unit(t, "#ifdef __gfx906__\n#define VALUE 100\n#else\n#define VALUE 1\n#endif", "VALUE");
    incremental(t, "--offload-arch=gfx906 unit.hip");
    edit(t, "unit.hip", "100", "200");
    let edited = incremental(t, "--offload-arch=gfx906 unit.hip");
    assert_has(edited.compile(DEVICE), &[SAME_IR]);
    assert_lacks(edited.compile("gfx906"), &[SAME_IR]);
    assert_miss(edited.code_object("gfx906"));
}

fn a_header_of_one_target_leaves_the_others(t: &Scratch) {
    write_unit(t, "#ifdef __gfx906__\n#include \"old.h\"\n#else\n#define VALUE 1\n#endif", "VALUE");
    let [_, edited] = [2, 3].map(|value| {
        t.write("old.h", &format!("#define VALUE {value}\n"));
        incremental(t, "--offload-arch=gfx906 unit.hip")
    });
    assert_hit(edited.compile(DEVICE));
    assert_miss(edited.compile("gfx906"));
}

fn an_openmp_host_edit_runs_no_device_back_end(t: &Scratch) {
    let [_, edited] = [1, 2].map(|version| {
        let source = format!("{}int version(void) {{ return {version}; }}\n", t.text("answer.c"));
        t.write("unit.c", &source);
        compared(t, || t.cc(OMP_CPU).arg(INCREMENTAL).args("-O2 -c unit.c -o out/unit.o"))
    });
    assert_has(edited.compile("x86_64"), &["miss, ", SAME_IR]);
}

fn a_back_end_flag_is_not_cut_off(t: &Scratch) {
    let first = incremental(t, "-cuid=unit kernel.hip");
    for flag in ["-ffunction-sections", "-mllvm -align-all-functions=10"] {
        let second = incremental(t, &format!("-cuid=unit {flag} kernel.hip"));
        assert!(second.files != first.files, "{flag} changed nothing");
    }
}

/// With `-g`, the objects are equal only if the source's new checksum is in them.
fn each_way_to_compile_hip(t: &Scratch) {
    for flags in ["-g", "-O0", "-O0 -g", "-ffast-math", "-fgpu-rdc", "-fgpu-rdc -g"] {
        let [_, edited] = [100, 200].map(|version| {
            write_unit(t, &format!("int version() {{ return {version}; }}"), "*place * 3");
            alike(t, || incremental_command(t, &format!("{flags} unit.hip")))
        });
        assert_has(edited.compile(DEVICE), &[SAME_IR]);
    }
    edit(t, "unit.hip", "200", "300");
    assert_has(incremental(t, "-g unit.hip").compile(DEVICE), &[SAME_IR]);
}

fn cuda(t: &Scratch) {
    let [_, edited] = [1, 2].map(|version| {
        t.write(
            "unit.cu",
            &format!("{}int version() {{ return {version}; }}\n", t.text("saxpy.cu")),
        );
        alike(t, || t.cc("--offload-arch=sm_80 -O2 -c unit.cu -o out/unit.o").arg(INCREMENTAL))
    });
    assert_has(edited.compile("sm_80"), &[SAME_IR]);

    for flags in ["-O2 -g", "-O0", "-O2 -ffast-math", "-O2 -fgpu-rdc"] {
        let [_, edited] = [1, 2].map(|version| {
            let kernel = "__attribute__((global)) void k(int *p) { *p += 1; }";
            t.write("unit.cu", &format!("{kernel}\nint version() {{ return {version}; }}\n"));
            let line = "-nogpuinc --offload-arch=sm_80 --offload-device-only -c unit.cu";
            Build::explained(t, 0, t.cc(line).args(flags).arg(INCREMENTAL))
        });
        assert_has(edited.compile("sm_80"), &[SAME_IR]);
    }
}

fn a_warning_of_the_back_end_follows_its_pragma(t: &Scratch) {
    let kernel = "__global__ void k(int *p, int n) {\n#pragma clang loop unroll(full)\n\
        for (int i = 0; i < n; i++) p[i] *= p[i + n]; }";
    for (warning, is_silenced) in [("pass-failed", true), ("all", false), ("everything", true)] {
        write_unit(t, &format!("#pragma clang diagnostic ignored \"-W{warning}\"\n{kernel}"), "1");
        let messages = incremental(t, "unit.hip").messages;
        assert_eq!(messages.contains("unit.hip:3:17: warning"), !is_silenced, "{messages}");
    }
}
