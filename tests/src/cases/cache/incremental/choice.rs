//! Where a preamble ends, when it is made, and who shares it.

use super::{MADE, USED, alike, write_padded};
use crate::cases::cache::compare::{Build, Job, assert_hit, compared_with_status};
use crate::cases::cache::{DEVICE, HOST, edit, incremental_command, write_large_header};
use crate::harness::{Scratch, assert_has, assert_lacks, cases};

cases! {
    the_cold_build_makes_what_the_first_edit_uses: [LLVM_19] [LLVM_22] + [LLVM_23];
    sources_share_one_through_their_own_headers: [LLVM_19] + [LLVM_22];
    steps_that_give_the_same_text_share_one: [LLVM_19];
    macros_before_the_includes_are_part_of_it: [LLVM_19];
    the_same_name_may_mean_another_header: [LLVM_19];
    it_ends_before_a_header_that_is_being_edited: [LLVM_19];
    a_slightly_longer_one_comes_back_after_some_builds: [LLVM_19];
    paths_may_begin_with_dots_and_lead_through_links: [LLVM_19] [LLVM_22];
    it_does_not_end_within_a_header_that_it_depends_on: [LLVM_19];
    later_ones_are_made_when_they_are_wanted_twice: [LLVM_19];
    a_changed_or_shadowed_header_is_read_again: [LLVM_19];
    an_error_reads_as_without_one: [LLVM_19];
    each_reason_for_having_none_is_explained: [LLVM_19];
    they_count_toward_the_size_of_the_cache: [LLVM_19];
    the_timeline_has_each_stage: [LLVM_19];
    concurrent_builds_make_it_once: [LLVM_19, TOOLS];
}

const INCLUDES: &str = "#include <stddef.h>\n#include <value.h>\n#include \"large.h\"";

fn write_headers(t: &Scratch) {
    write_large_header(t);
    t.write("last/value.h", "#pragma once\n#define VALUE 100\n");
}

/// Writes a source that differs with `number`, and returns the arguments that compile it.
fn write_source(t: &Scratch, file: &str, start: &str, number: usize) -> String {
    let kernel = format!("__global__ void store(int *place) {{ *place = VALUE + {number}; }}");
    t.write(file, &format!("// Version {number}.\n{start}\n\n{kernel}\n"));
    format!("-MD -Ifirst -Ilast {file}")
}

#[track_caller]
fn build(t: &Scratch, file: &str, start: &str, number: usize) -> Build {
    let args = write_source(t, file, start, number);
    alike(t, || incremental_command(t, &args))
}

/// Each compilation must have used a preamble that ends in `last`, and made it or not.
#[track_caller]
fn assert_used(build: &Build, last: &str, is_made: bool) {
    for verdict in [DEVICE, HOST].map(|target| build.compile(target)) {
        let covered = verdict.split_once(USED).unwrap_or_else(|| panic!("none in: {verdict}")).1;
        let covered = covered.split(';').next().unwrap().split(", and no more").next().unwrap();
        assert!(covered.ends_with(&format!("'{last}'")), "{verdict}");
        assert_eq!(verdict.contains(MADE), is_made, "{verdict}");
    }
}

fn the_cold_build_makes_what_the_first_edit_uses(t: &Scratch) {
    write_headers(t);
    let [cold, edited] = [0, 1].map(|number| build(t, "unit.hip", INCLUDES, number));
    assert_used(&cold, "large.h", true);
    assert_used(&edited, "large.h", false);
    assert_has(edited.compile(DEVICE), &["preamble of 'stddef.h', 'value.h', 'large.h'"]);
    let own = edited.jobs.iter().filter(|job| job.label.ends_with(DEVICE));
    let subjobs = own.filter_map(|job| Some(job.label.split_once(" of compiling")?.0));
    assert_eq!(Vec::from_iter(subjobs), ["front end", "back end"]);
    assert_hit(build(t, "unit.hip", INCLUDES, 1).compile(DEVICE));
}

fn sources_share_one_through_their_own_headers(t: &Scratch) {
    write_headers(t);
    t.write("a.h", "#include \"large.h\"\n#define VALUE 1\n");
    t.write("b.h", "#ifndef B_H\n#define B_H\n#include \"c.h\"\nconst int VALUE = 2;\n#endif\n");
    t.write("c.h", "// Comments are fine.\n#pragma once\n#include \"large.h\"\nint c();\n");
    assert_used(&build(t, "b.hip", "#include \"b.h\"", 0), "large.h", true);
    assert_used(&build(t, "a.hip", "#include \"a.h\"", 0), "large.h", false);
    assert_used(
        &build(t, "c.hip", "#include \"large.h\"\n#include <value.h>", 0),
        "large.h",
        false,
    );

    // An edit to a small header keeps it.
    edit(t, "b.h", "= 2", "= 3");
    assert_used(&build(t, "b.hip", "#include \"b.h\"", 0), "large.h", false);

    // These lead into other directories, beside the source and through `-I`.
    write_padded(
        t,
        "last/lib/core.h",
        "#pragma once\n#include <bare_hip.h>\nconst char *file = __FILE__;",
    );
    t.write("last/bare_hip.h", &t.text("bare_hip.h"));
    t.write("last/lib/api.h", "#pragma once\n#include \"core.h\"\n#define VALUE 4\n");
    assert_used(&build(t, "d.hip", "#include \"lib/api.h\"", 0), "core.h", true);
    assert_used(&build(t, "sub/e.hip", "#include \"lib/api.h\"", 0), "core.h", false);
    assert_used(&build(t, "f.hip", "#include \"last/lib/api.h\"", 0), "core.h", true);
}

fn steps_that_give_the_same_text_share_one(t: &Scratch) {
    write_headers(t);
    build(t, "a.hip", "#include \"large.h\"\n#define VALUE 1", 0);
    let start = "#include \"bare_hip.h\"\n#include \"large.h\"\n#define VALUE 1";
    assert_used(&build(t, "b.hip", start, 0), "large.h", false);

    // Another order gives other text, which gets a preamble only when it is wanted again.
    let [usual, rare] = ["<stddef.h>\n#include <value.h>", "<value.h>\n#include <stddef.h>"]
        .map(|names| format!("#include {names}\n#include \"large.h\""));
    assert_used(&build(t, "c.hip", &usual, 0), "large.h", true);
    assert_has(build(t, "d.hip", &rare, 0).compile(HOST), &["these headers in this order"]);
    assert_used(&build(t, "d.hip", &rare, 1), "large.h", true);
}

fn macros_before_the_includes_are_part_of_it(t: &Scratch) {
    write_padded(t, "tuned.h", "#pragma once\n#include \"bare_hip.h\"\nconst int VALUE = TUNING;");
    let start =
        |value| format!("#ifndef TUNING\n#define TUNING {value}\n#endif\n#include \"tuned.h\"");
    assert_used(&build(t, "a.hip", &start(1), 0), "tuned.h", true);
    assert_used(&build(t, "b.hip", &start(1), 0), "tuned.h", false);
    assert_used(&build(t, "b.hip", &start(2), 0), "tuned.h", true);
}

fn the_same_name_may_mean_another_header(t: &Scratch) {
    let header = |value| format!("#pragma once\n#define __global__\n#define VALUE {value}");
    write_padded(t, "last/own.h", &header(1));
    write_padded(t, "a/own.h", &header(2));
    for file in ["a/unit.hip", "b/unit.hip"] {
        assert_used(&build(t, file, "#include \"own.h\"", 0), "own.h", true);
    }
    write_padded(t, "b/own.h", &header(3));
    assert_used(&build(t, "b/unit.hip", "#include \"own.h\"", 1), "own.h", true);
}

fn it_ends_before_a_header_that_is_being_edited(t: &Scratch) {
    write_headers(t);
    let with_value = |value| {
        write_padded(
            t,
            "own.h",
            &format!("#pragma once\n#include \"large.h\"\nconst int VALUE = {value};"),
        );
        build(t, "unit.hip", "#include \"own.h\"", 0)
    };
    assert_used(&with_value(1), "own.h", true);
    let edited = with_value(2);
    assert_used(&edited, "large.h", true);
    assert_has(edited.compile(DEVICE), &["'own.h' is being edited"]);
    assert_used(&with_value(3), "large.h", false);
    for (number, last) in [(1, "large.h"), (2, "large.h"), (3, "own.h")] {
        assert_used(&build(t, "unit.hip", "#include \"own.h\"", number), last, last == "own.h");
    }
}

fn a_slightly_longer_one_comes_back_after_some_builds(t: &Scratch) {
    write_headers(t);
    let padding = "// Not quite a small header.\n".repeat(1000);
    t.write("own.h", &format!("#pragma once\n#include \"large.h\"\n#define VALUE 1\n{padding}"));
    let in_file = |number: usize| build(t, &format!("{number}.hip"), "#include \"own.h\"", 0);
    assert_used(&in_file(0), "own.h", true);
    edit(t, "own.h", "VALUE 1", "VALUE 2");
    (1..7).for_each(|number| assert_used(&in_file(number), "large.h", number == 1));
    assert_used(&in_file(7), "own.h", true);
}

fn paths_may_begin_with_dots_and_lead_through_links(t: &Scratch) {
    write_headers(t);
    t.write(
        "last/own.h",
        "#pragma once\n#include \"../large.h\"\n#include <stddef.h>\n#include <value.h>\n",
    );
    write_source(t, "src/unit.hip", "#include <stddef.h>\n#include \"own.h\"", 0);
    t.run("mkdir -p deep/build").ok();
    t.run("ln -s deep/build link").ok();
    for pwd in ["deep/build", "link"] {
        t.reset_cache();
        let args = "-std=c++20 -I../../last ../../src/unit.hip -o ../../out/unit.o";
        let command = || incremental_command(t, args).inside("link").env("PWD", t.path(pwd));
        assert_used(&alike(t, command), "../large.h", true);
    }
}

fn it_does_not_end_within_a_header_that_it_depends_on(t: &Scratch) {
    let inner = "#pragma once\n#include \"bare_hip.h\"\n#ifdef OUTER_H\n#define VALUE 1\n#else\n#define VALUE 2\n#endif";
    write_padded(t, "inner.h", inner);
    t.write(
        "outer.h",
        "#ifndef OUTER_H\n#define OUTER_H\n#include \"inner.h\"\nint outer();\n#endif\n",
    );
    assert_used(&build(t, "a.hip", "#include \"inner.h\"", 0), "inner.h", true);
    assert_used(&build(t, "b.hip", "#include \"outer.h\"", 0), "outer.h", true);

    write_padded(
        t,
        "circle.h",
        "#pragma once\n#define LATE 1\n#include \"around.h\"\n#include \"bare_hip.h\"",
    );
    let around = "#pragma once\n#include \"circle.h\"\n#ifdef __global__\n#define VALUE 1\n#else\n#define VALUE 2\n#endif\n";
    t.write("around.h", around);
    assert_used(&build(t, "c.hip", "#include \"circle.h\"", 0), "circle.h", true);
    build(t, "d.hip", "#include \"around.h\"", 0);
}

fn later_ones_are_made_when_they_are_wanted_twice(t: &Scratch) {
    write_headers(t);
    let with_own = |name: usize, number| {
        write_padded(t, &format!("{name}.h"), &format!("#pragma once\n#define VALUE {name}"));
        build(
            t,
            &format!("{name}.hip"),
            &format!("#include \"large.h\"\n#include \"{name}.h\""),
            number,
        )
    };
    (0..3).for_each(|name| assert_used(&with_own(name, 0), &format!("{name}.h"), true));
    assert_used(&with_own(3, 0), "large.h", true);
    let unshared = with_own(4, 0);
    assert_used(&unshared, "large.h", false);
    assert_has(unshared.compile(DEVICE), &["no other compilation has begun with these headers"]);
    assert_used(&build(t, "4.hip", "#include \"large.h\"\n#include \"4.h\"", 1), "4.h", true);
}

fn a_changed_or_shadowed_header_is_read_again(t: &Scratch) {
    write_headers(t);
    build(t, "unit.hip", INCLUDES, 0);
    let time = t.path("last/value.h").metadata().unwrap().modified().unwrap();
    edit(t, "last/value.h", "100", "200");
    std::fs::File::open(t.path("last/value.h")).unwrap().set_modified(time).unwrap();
    assert_used(&build(t, "unit.hip", INCLUDES, 1), "large.h", true);
    t.write("first/value.h", "#pragma once\n#define VALUE 300\n");
    build(t, "unit.hip", INCLUDES, 2);
    assert_used(&build(t, "other.hip", INCLUDES, 3), "large.h", true);
}

fn an_error_reads_as_without_one(t: &Scratch) {
    write_headers(t);
    let args = write_source(t, "unit.hip", &format!("{INCLUDES}\nstruct dim3 {{}};"), 0);
    let command = || incremental_command(t, &args).arg("-fdiagnostics-show-note-include-stack");
    let failed = compared_with_status(t, 1, command);
    assert_has(&failed.messages, &["redefinition", "In file included from unit.hip:4"]);
    assert_has(failed.compile(DEVICE), &["set aside the preamble", "did not compile with it"]);

    let redefined = build(t, "unit.hip", &format!("{INCLUDES}\n#define VALUE 1"), 1);
    assert_has(&redefined.messages, &["previous definition is here"]);
}

fn each_reason_for_having_none_is_explained(t: &Scratch) {
    write_headers(t);
    for (start, flags, size, reason) in [
        (
            "int early;",
            "",
            "1G",
            "no preamble, as few headers come before 'int early;'; put the large ones first",
        ),
        ("", "-fstack-size-section", "1G", "not incremental, because of '-fstack-size-section'"),
        ("", "", "50M", "no preamble, as the cache is too small; set OFFLOAD_CACHE_SIZE"),
    ] {
        let args = write_source(t, "unit.hip", &format!("{start}\n{INCLUDES}"), 0);
        let build =
            alike(t, || incremental_command(t, &args).args(flags).env("OFFLOAD_CACHE_SIZE", size));
        assert_has(build.compile(HOST), &[reason]);
        assert_lacks(build.compile(HOST), &[MADE, USED]);
    }
}

fn they_count_toward_the_size_of_the_cache(t: &Scratch) {
    write_headers(t);
    build(t, "unit.hip", INCLUDES, 0);
    let report: serde_json::Value =
        serde_json::from_str(&t.ours("offload-cache --json").ok().stdout).unwrap();
    let sizes = crate::cases::cache::entries(t).into_iter().map(|it| it.metadata().unwrap().len());
    let sizes = Vec::from_iter(sizes);
    assert_eq!(sizes.iter().filter(|&&size| size > 300_000).count(), 2);
    assert!(report["bytes"].as_u64().unwrap() >= sizes.iter().sum(), "{report}");
}

fn the_timeline_has_each_stage(t: &Scratch) {
    t.run("mkdir out").ok();
    write_headers(t);
    let args = write_source(t, "unit.hip", INCLUDES, 0);
    incremental_command(t, &args).args("--offload-jobs=1 --offload-trace=trace.json").ok();
    for stage in ["preamble", "preamble check", "front end", "back end"] {
        assert_has(
            &t.text("trace.json"),
            &[&format!("{stage} of compiling 'unit.hip' for {DEVICE}")],
        );
    }
    assert_lacks(&t.text("trace.json"), &["\"tid\":2"]);
}

fn concurrent_builds_make_it_once(t: &Scratch) {
    write_headers(t);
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
        let count = |text| jobs.clone().filter(|job| job.verdict.contains(text)).count();
        assert_eq!([MADE, USED].map(count), [1, 4], "for {target}");
    }
    for (number, args) in &lines {
        let object = t.read(&format!("{number}.o"));
        incremental_command(t, args).arg("--no-offload-cache").ok();
        assert!(object == t.read(&format!("{number}.o")), "{number}.o differs");
    }
}
