//! A source's leading includes are parsed once, and shared.

use super::compare::{Build, Job, compared_with_status};
use super::{DEVICE, HOST, edit, incremental, incremental_command, write_large_header};
use crate::harness::{Scratch, assert_has, assert_lacks, cases};

cases! {
    edits_share_one: [LLVM_19] [LLVM_22];
    files_that_begin_alike_share_one: [LLVM_19];
    a_projects_own_header_gets_one: [LLVM_19];
    a_changed_or_shadowed_header_is_read_again: [LLVM_19];
    an_error_reads_as_without_one: [LLVM_19];
    the_timeline_has_each_stage: [LLVM_19];
    small_headers_get_none: [LLVM_19];
    concurrent_builds_make_it_once: [LLVM_19, TOOLS];
}

pub(super) const MADE: &str = "; made a preamble";
pub(super) const USED: &str = "; used a preamble";

const INCLUDES: &str = "#include <stddef.h>\n#include \"large.h\"\n#include <value.h>";

fn write_headers(t: &Scratch) {
    write_large_header(t);
    t.write("last/value.h", "#pragma once\n#define VALUE 100\n");
}

/// Writes a source that differs with `number`, and returns the arguments that compile it.
fn write_source(t: &Scratch, file: &str, includes: &str, number: usize) -> String {
    let kernel = format!("__global__ void store(int *place) {{ *place = VALUE + {number}; }}");
    t.write(file, &format!("// Version {number}.\n{includes}\n\n{kernel}\n"));
    format!("-MD -Ifirst -Ilast {file}")
}

fn build(t: &Scratch, file: &str, number: usize) -> Build {
    incremental(t, &write_source(t, file, INCLUDES, number))
}

/// The first build must be plain, the second make the preambles, and the third use them.
#[track_caller]
fn assert_shared_by(t: &Scratch, files: [&str; 3]) {
    write_headers(t);
    let [first, second, third] = [0, 1, 2].map(|number| build(t, files[number], number));
    for target in [DEVICE, HOST] {
        assert_lacks(first.compile(target), &[MADE, USED]);
        assert_has(second.compile(target), &[MADE]);
        assert_has(third.compile(target), &[USED]);
        assert_lacks(third.compile(target), &[MADE]);
    }
    let subjobs = |build: &Build| {
        let own = build.jobs.iter().filter(|job| job.label.ends_with(DEVICE));
        Vec::from_iter(
            own.filter_map(|job| Some(job.label.split_once(" of compiling")?.0.to_owned())),
        )
    };
    assert_eq!(subjobs(&second)[..2], ["preamble", "preamble check"]);
    assert_eq!(subjobs(&third), ["front end", "back end"]);
}

fn the_timeline_has_each_stage(t: &Scratch) {
    t.run("mkdir out").ok();
    write_headers(t);
    for number in 0..2 {
        let args = write_source(t, "unit.hip", INCLUDES, number);
        incremental_command(t, &args).args("--offload-jobs=1 --offload-trace=trace.json").ok();
    }
    for stage in ["preamble", "front end", "back end"] {
        assert_has(
            &t.text("trace.json"),
            &[&format!("{stage} of compiling 'unit.hip' for {DEVICE}")],
        );
    }
    assert_lacks(&t.text("trace.json"), &["\"tid\":2"]);
}

fn edits_share_one(t: &Scratch) {
    assert_shared_by(t, ["unit.hip"; 3]);
    build(t, "unit.hip", 2).assert_all_hit();
}

fn files_that_begin_alike_share_one(t: &Scratch) {
    assert_shared_by(t, ["a.hip", "b.hip", "c.hip"]);

    // The same arguments name another header from here.
    t.write(
        "sub/large.h",
        "#include \"../large.h\"\n#include <value.h>\n#undef VALUE\n#define VALUE 7\n",
    );
    build(t, "sub/d.hip", 3);
    incremental(t, &write_source(t, "e.hip", &format!("#define NULL 0\n{INCLUDES}"), 4));
}

fn a_projects_own_header_gets_one(t: &Scratch) {
    write_headers(t);
    let includes = "#include \"large.h\"\n#define VALUE 1";
    let [_, second, third] =
        [0, 1, 2].map(|it| incremental(t, &write_source(t, "unit.hip", includes, it)));
    assert_has(second.compile(DEVICE), &[MADE]);
    assert_has(third.compile(DEVICE), &[USED]);
}

fn a_changed_or_shadowed_header_is_read_again(t: &Scratch) {
    assert_shared_by(t, ["unit.hip"; 3]);
    let time = t.path("last/value.h").metadata().unwrap().modified().unwrap();
    edit(t, "last/value.h", "100", "200");
    std::fs::File::open(t.path("last/value.h")).unwrap().set_modified(time).unwrap();
    build(t, "unit.hip", 3);
    build(t, "unit.hip", 4);
    assert_has(build(t, "unit.hip", 5).compile(DEVICE), &[USED]);
    t.write("first/value.h", "#pragma once\n#define VALUE 300\n");
    build(t, "unit.hip", 6);
}

fn an_error_reads_as_without_one(t: &Scratch) {
    assert_shared_by(t, ["unit.hip"; 3]);
    let args = write_source(t, "unit.hip", &format!("{INCLUDES}\nstruct dim3 {{}};"), 3);
    let command = || incremental_command(t, &args).arg("-fdiagnostics-show-note-include-stack");
    compared_with_status(t, 1, || incremental_command(t, &args));
    let failed = compared_with_status(t, 1, command);
    assert_has(&failed.messages, &["redefinition", "In file included from unit.hip:3"]);

    let args = write_source(t, "unit.hip", &format!("{INCLUDES}\n#define VALUE 1"), 4);
    assert_has(&incremental(t, &args).messages, &["previous definition is here"]);
}

fn small_headers_get_none(t: &Scratch) {
    write_headers(t);
    for number in 0..3 {
        let args =
            write_source(t, "unit.hip", "#include \"bare_hip.h\"\n#include <value.h>", number);
        assert_lacks(incremental(t, &args).compile(DEVICE), &[MADE, USED]);
    }
}

fn concurrent_builds_make_it_once(t: &Scratch) {
    write_headers(t);
    build(t, "first.hip", 0);
    let lines = [1, 2, 3, 4].map(|number| {
        let args = write_source(t, &format!("{number}.hip"), INCLUDES, number);
        (number, format!("{args} -o {number}.o"))
    });
    let mut makefile = "all: 1 2 3 4\n".to_owned();
    for (number, args) in &lines {
        let compile = incremental_command(t, args).arg("--offload-explain");
        makefile += &format!("{number}:\n\t+{}\n", compile.quoted());
    }
    t.write("Makefile", &makefile);
    let stderr = t.run("make -s -j4 --output-sync").ok().stderr;
    for target in [DEVICE, HOST] {
        let jobs = stderr.lines().filter_map(Job::parse).filter(|job| job.compiles_for(target));
        assert_eq!(jobs.filter(|job| job.verdict.contains(MADE)).count(), 1, "for {target}");
    }
    for (number, args) in &lines {
        let object = t.read(&format!("{number}.o"));
        incremental_command(t, args).arg("--no-offload-cache").ok();
        assert!(object == t.read(&format!("{number}.o")), "{number}.o differs");
    }
}
