//! In an incremental build, an edit that leaves a target's IR as it was runs no back end for it.

use super::compare::{assert_hit, assert_miss, compared};
use super::{DEVICE, HOST, INCREMENTAL, edit, incremental, incremental_command, write_unit};
use crate::cases::OMP_CPU;
use crate::harness::{Scratch, assert_has, assert_lacks, cases};

cases! {
    a_host_edit_runs_no_device_back_end: [LLVM_19, TOOLS] [LLVM_22, TOOLS];
    an_edit_for_one_processor_leaves_the_other: [LLVM_19];
    a_header_of_one_target_leaves_the_others: [LLVM_19];
    an_openmp_host_edit_runs_no_device_back_end: [LLVM_19] [LLVM_22];
    a_back_end_flag_is_not_cut_off: [LLVM_19];
}

const SAME_IR: &str = "; same IR, so no back end";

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
