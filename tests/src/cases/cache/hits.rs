//! A second build of the same thing starts no compiler, and gives all that the first gave.

use super::compare::{assert_hit, assert_miss, compared, compared_with_status};
use super::{DEVICE, edit, hip, hip_command, openmp, write_unit};
use crate::cases::{BARE, BARE_TWO};
use crate::harness::{Scratch, assert_has, cases};

cases! {
    a_full_hit_starts_no_program: [LLVM_19, TOOLS] [LLVM_22, TOOLS];
    messages_are_replayed: [LLVM_19] [LLVM_22];
    back_end_messages_are_replayed: [LLVM_19];
    an_error_is_given_again: [LLVM_19];
    depfiles_are_replayed: [LLVM_19];
    another_output_hits_and_has_its_own_depfile: [LLVM_19] [LLVM_22];
    side_outputs_are_replayed: [LLVM_19] [LLVM_22];
    an_output_is_not_tied_to_its_entry: [LLVM_19];
    an_undone_edit_hits: [LLVM_19];
    only_an_added_processor_is_compiled: [LLVM_19] [LLVM_22];
    sycl_hits_and_sees_an_edit: [DPCPP, TOOLS];
}

fn a_full_hit_starts_no_program(t: &Scratch) {
    for args in [
        format!("{BARE_TWO} -MD -c kernel.hip"),
        format!("{BARE_TWO} -fgpu-rdc -c kernel.hip"),
        format!("{BARE_TWO} -fopenmp -c squares.c"),
    ] {
        let command = || t.cc(&args).args("-o out/unit.o");
        let first = compared(t, command);
        t.remove("out/unit.o");
        assert_eq!(command().traced().programs, ["offload-cc"]);
        assert!(t.read("out/unit.o") == first.files["out/unit.o"], "the hit gave another object");
    }
}

fn messages_are_replayed(t: &Scratch) {
    let start = "#warning everywhere\n#ifdef __gfx90a__\n#warning on one\n#endif";
    write_unit(t, start, "1.5");
    for flags in ["", "-fcolor-diagnostics"] {
        let args = format!("--offload-arch=gfx906 -Lunused {flags} unit.hip");
        hip(t, &args);
        let second = hip(t, &args);
        second.assert_all_hit();
        assert_has(&second.messages, &["everywhere", "on one", "changes value"]);
    }
}

/// These have a place in the source, which a back end that starts from IR does not know.
fn back_end_messages_are_replayed(t: &Scratch) {
    write_unit(t, "__global__ void deep(int n) { volatile int a[100]; a[n] = 1; }", "1");
    for flag in ["-Wframe-larger-than=100", "-Rpass-analysis=kernel-resource-usage"] {
        let messages = || hip(t, &format!("{flag} unit.hip")).messages;
        assert_has(&messages(), &["unit.hip:", "deep"]);
        messages();
        edit(t, "unit.hip", "__global__", "\n__global__");
        messages();
    }
}

fn an_error_is_given_again(t: &Scratch) {
    write_unit(t, "#include \"late.h\"", "1");
    for _ in 0..2 {
        let failed = compared_with_status(t, 1, || hip_command(t, "unit.hip"));
        assert_has(&failed.messages, &["'late.h' file not found"]);
    }
    t.write("late.h", "");
    hip(t, "unit.hip");
}

fn depfiles_are_replayed(t: &Scratch) {
    t.write("system/system.h", "");
    t.write("with space.h", "");
    write_unit(t, "#include <system.h>\n#include \"with space.h\"", "1");
    for flags in ["-MD", "-MMD", "-MMD -MP", "-MD -MT goal -MF out/other.d"] {
        let args = format!("-isystem system {flags} unit.hip");
        hip(t, &args);
        let second = hip(t, &args);
        second.assert_all_hit();
        assert_eq!(second.files.len(), 2, "expected an object and a depfile");
    }
}

fn another_output_hits_and_has_its_own_depfile(t: &Scratch) {
    hip(t, "-MD callee.hip");
    let second = hip(t, "-MD callee.hip -o out/other.o");
    assert_hit(second.compile(DEVICE));
    assert_has(&t.text("out/other.d"), &["out/other.o: ", "bare_hip.h"]);
}

fn side_outputs_are_replayed(t: &Scratch) {
    for (flags, file) in [
        ("-g -gsplit-dwarf", "out/unit.dwo"),
        ("--serialize-diagnostics out/unit.dia", "out/unit.dia"),
    ] {
        let args = format!("{flags} kernel.hip");
        hip(t, &args);
        let mut second = hip(t, &args);
        // Clang writes the diagnostics' file even with `-###`.
        second.jobs.retain(|job| job.label != "asking" || file.ends_with(".dwo"));
        second.assert_all_hit();
        assert!(second.files.contains_key(file), "{flags} did not write {file}");
    }
    // The object names its `.dwo` file.
    hip(t, "-g -gsplit-dwarf kernel.hip -o out/other.o");
}

fn an_output_is_not_tied_to_its_entry(t: &Scratch) {
    hip(t, "kernel.hip");
    for _ in 0..2 {
        t.write("out/unit.o", "overwritten in place");
        hip(t, "kernel.hip").assert_all_hit();
    }
}

fn an_undone_edit_hits(t: &Scratch) {
    write_unit(t, "#include \"value.h\"", "VALUE");
    let [.., undone] = [1, 2, 1].map(|value| {
        t.write("value.h", &format!("#define VALUE {value}\n"));
        hip(t, "unit.hip")
    });
    undone.assert_all_hit();
}

fn only_an_added_processor_is_compiled(t: &Scratch) {
    hip(t, "kernel.hip");
    let wider = hip(t, "--offload-arch=gfx906 kernel.hip");
    assert_hit(wider.compile(DEVICE));
    assert_miss(wider.compile("gfx906"));

    openmp(t, "squares.c");
    assert_miss(openmp(t, "--offload-arch=gfx906 squares.c").compile("gfx906"));

    let xnack = |sign| format!("{BARE} --offload-arch=gfx908:xnack{sign} -c kernel.hip -o out/x.o");
    compared(t, || t.cc(xnack('+')));
    assert_miss(compared(t, || t.cc(xnack('-'))).compile("gfx908"));
}

fn sycl_hits_and_sees_an_edit(t: &Scratch) {
    let command = || t.cxx("-fsycl -O2 -MD -c sycl_bare.cpp -o out/unit.o");
    let first = compared(t, command);
    compared(t, command).assert_all_hit();
    assert_eq!(command().traced().programs, ["offload-c++"]);
    edit(t, "sycl_bare.cpp", "42", "43");
    assert!(compared(t, command).files != first.files, "the edit changed nothing");
}
