//! `--offload-explain` gives each job's verdict, and what changed.

use super::compare::{assert_hit, assert_miss};
use super::{DEVICE, HOST, edit, hip, hip_command, write_unit};
use crate::harness::{Scratch, assert_has, cases};

cases! {
    each_job_has_one_line: [LLVM_19];
    a_miss_names_what_changed: [LLVM_19];
}

fn each_job_has_one_line(t: &Scratch) {
    let first = hip(t, "kernel.hip");
    assert_miss(first.verdict("asking", ""));
    for target in [DEVICE, HOST] {
        assert_eq!(first.jobs.iter().filter(|job| job.compiles_for(target)).count(), 1);
        assert_miss(first.compile(target));
    }

    let stderr = hip_command(t, "--offload-explain kernel.hip").ok().stderr;
    assert_has(&stderr, &["offload-cc: note: compiling 'kernel.hip' for gfx90a (clang): hit\n"]);
    assert_eq!(stderr.lines().count(), first.jobs.len());
    assert_eq!(hip_command(t, "kernel.hip").ok().stderr, "");
}

fn a_miss_names_what_changed(t: &Scratch) {
    write_unit(t, "#include <value.h>", "VALUE");
    t.write("first/other.h", "");
    t.write("last/value.h", "#define VALUE 100\n");
    let build = |flags: &str| hip(t, &format!("-Ifirst -Ilast {flags} unit.hip"));
    build("");

    edit(t, "last/value.h", "100", "200");
    let edited = build("");
    assert_has(edited.compile(DEVICE), &["miss, ", "last/value.h"]);
    assert_hit(edited.verdict("asking", ""));

    edit(t, "unit.hip", "= VALUE", "= -VALUE");
    assert_has(build("").compile(DEVICE), &["miss, ", "unit.hip"]);
    t.write("first/value.h", "#define VALUE 300\n");
    assert_has(build("").compile(DEVICE), &["miss, ", "first/value.h"]);
    assert_has(build("-fno-unroll-loops").compile(DEVICE), &["miss, ", "-fno-unroll-loops"]);
}
