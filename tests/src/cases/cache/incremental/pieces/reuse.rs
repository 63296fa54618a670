//! Which kernels are compiled again, and what the user is told.

use super::{STATE, assert_compiled, built, write_heavy};
use crate::cases::cache::compare::{Build, assert_hit, compared};
use crate::cases::cache::{
    DEVICE, edit, hip_command, incremental_command, write_large_header, write_unit,
};
use crate::harness::{Scratch, assert_has, assert_lacks, cases, images};

cases! {
    only_the_kernels_that_changed: [LLVM_19] [LLVM_23] + [LLVM_22] [LLVM_21];
    the_image_does_not_depend_on_the_cache: [LLVM_19] + [LLVM_23];
    with_debug_information: [LLVM_19] [LLVM_23];
    what_is_compiled_whole: [LLVM_19];
    a_large_whole_back_end_is_skipped_at_the_first_edit: [LLVM_19];
    messages_appear_once: [LLVM_19] + [LLVM_23];
    an_error_reads_as_with_clang: [LLVM_19];
    only_what_a_kernel_needs_is_linked: [LLVM_19];
    costs_are_reported: [LLVM_19];
}

const LOUD: &str = "__attribute__((noinline)) __device__ void loop(int *p, int n) {
#pragma clang loop unroll(full)
    for (int i = 0; i < n; i++) p[i] *= p[i + n]; }
    __global__ void left(int *p, int n) { loop(p, n); }
    __global__ void right(int *p, int n) { loop(p + 1, n); }";

fn only_the_kernels_that_changed(t: &Scratch) {
    write_heavy(t, "");
    let cold = built(t, "unit.hip --offload-trace=trace.json");
    assert_compiled(&cold, 8, 8);
    assert_has(cold.compile(DEVICE), &["slowest: 'scale<"]);
    assert_has(&t.text("trace.json"), &["kernels (batch 2 of ", "link of the kernels"]);

    edit(t, "heavy.h", "1001", "1002");
    assert_compiled(&built(t, "unit.hip"), 2, 8);

    // This moves every line, and renumbers the types, attributes and metadata of the others.
    let first = "struct S { float a[3]; };\n__global__ __attribute__((cold)) void first(S *s, const char **p) {
        for (int i = 0; i < 3; i++) s->a[i]++;\n*p = \"text\"; }\n#define FOUR";
    edit(t, "heavy.h", "#define FOUR", first);
    let warm = built(t, "unit.hip");
    assert_compiled(&warm, 1, 9);

    t.write("other.hip", &(t.text("unit.hip").replace("SCALE(0)", "SCALE(20)")));
    assert_compiled(&built(t, "-DUNUSED -Iunused other.hip"), 1, 9);

    for jobs in ["1", "5"] {
        t.reset_cache();
        let command = incremental_command(t, "unit.hip").env("OFFLOAD_JOBS", jobs);
        let again = Build::explained(t, 0, command);
        assert_compiled(&again, 9, 9);
        again.assert_same(&warm);
    }
    compared(t, || hip_command(t, "unit.hip"));
}

fn the_image_does_not_depend_on_the_cache(t: &Scratch) {
    let image = |build: &Build| images::hip(&build.files["out/unit.o"]);
    let without_preambles = || {
        let command = incremental_command(t, "-I. unit.hip").env("OFFLOAD_CACHE_SIZE", "50MB");
        Build::explained(t, 0, command)
    };
    // A light source that warns leaves a hint to compile it in one process.
    write_large_header(t);
    t.write("unit.hip", &format!("#include <bare_hip.h>\n{LOUD}"));
    without_preambles();

    write_heavy(t, "");
    t.write(
        "state.h",
        &format!("#pragma once\n#include <large.h>\n#include <bare_hip.h>\n{STATE}\n"),
    );
    t.write("unit.hip", &format!("#include <state.h>\n{}{LOUD}", t.text("unit.hip")));
    Build::run(t, 0, hip_command(t, "-I. unit.hip"));
    let first = without_preambles();
    assert_has(first.compile(DEVICE), &["no preamble", "compiled 20 of 20 kernels"]);

    t.reset_cache();
    let second = built(t, "-I. unit.hip");
    assert_has(second.compile(DEVICE), &["used a preamble of 'state.h'", "compiled 20 of 20"]);
    assert!(image(&first) == image(&second));
}

fn with_debug_information(t: &Scratch) {
    let named = |name| format!("__global__ void {name}(const char **p) {{ *p = \"text\"; }}\n");
    write_heavy(t, &format!("__global__ void first() {{}}\n{}{}", named("a"), named("b")));
    assert_compiled(&built(t, "-g unit.hip"), 11, 11);
    edit(t, "heavy.h", "1001", "1002");
    edit(t, "unit.hip", "first() {}", "first(const char **p) { *p = \"more\"; }");
    assert_compiled(&built(t, "-g unit.hip"), 3, 11);
    edit(t, "heavy.h", "#define FOUR", "\n#define FOUR");
    assert_compiled(&built(t, "-g unit.hip"), 8, 11);
}

fn what_is_compiled_whole(t: &Scratch) {
    let whole = |args| compared(t, || incremental_command(t, args)).compile(DEVICE).to_owned();
    let kernels = (0..8).map(|number| format!("__global__ void k{number}() {{}}\n"));
    write_unit(t, &String::from_iter(kernels), "1");
    assert_lacks(&whole("unit.hip"), &["kernels"]);

    write_heavy(t, "");
    assert_lacks(&whole("-O0 unit.hip"), &["kernels"]);

    let pointer =
        "template <int N> __global__ void call(unsigned (*f)(unsigned)) { f(heavy<N>(1)); }";
    let instances =
        (0..8).map(|it| format!("template __global__ void call<{it}>(unsigned (*)(unsigned));"));
    t.write(
        "unit.hip",
        &format!("#include \"heavy.h\"\n{pointer}\n{}\n", String::from_iter(instances)),
    );
    assert_has(&whole("unit.hip"), &["kernels together, as they call through pointers"]);
}

/// Such a back end first runs in one process with its front end, in case it warns.
fn a_large_whole_back_end_is_skipped_at_the_first_edit(t: &Scratch) {
    write_large_header(t);
    let more = String::from_iter((8..16).map(|number| format!("SCALE({number})\n")));
    write_heavy(
        t,
        &format!(
            "{more}__global__ void k(int *p) {{\n#pragma unroll\nfor (int i = 0; i < 4; i++) p[i]++; }}"
        ),
    );
    t.write(
        "unit.hip",
        &format!(
            "#include <large.h>\nint host = 1;\n#include <bare_hip.h>\n{}",
            t.text("unit.hip")
        ),
    );
    built(t, "-O0 -I. unit.hip");
    edit(t, "unit.hip", "host = 1", "host = 2");
    assert_has(built(t, "-O0 -I. unit.hip").compile(DEVICE), &["used a preamble", "same IR"]);
}

fn messages_appear_once(t: &Scratch) {
    write_heavy(t, LOUD);
    let cold = built(t, "unit.hip");
    assert_compiled(&cold, 10, 10);
    let lines = Vec::from_iter(cold.messages.lines());
    assert!(
        lines.len() == 3 && lines[0].starts_with("unit.hip: warning: loop not unrolled"),
        "{lines:?}"
    );
    assert_eq!(lines[1], "unit.hip: note: in 'left', 'right'");

    let hit = built(t, "unit.hip");
    assert_hit(hit.compile(DEVICE));
    assert_eq!(hit.messages, cold.messages);
    for (old, new, count) in [("1001", "1002", 2), ("#define FOUR", "int host;\n#define FOUR", 0)] {
        edit(t, "heavy.h", old, new);
        let edited = built(t, "unit.hip");
        assert_compiled(&edited, count, 10);
        assert_eq!(edited.messages, cold.messages);
    }
    let placed = built(t, "-g unit.hip").messages;
    assert_eq!(placed.matches("loop not unrolled").count(), 1);
    assert_has(&placed, &["unit.hip:4:5: warning: loop"]);
    assert_eq!(built(t, "-w unit.hip").messages, "");

    write_heavy(t, &format!("#pragma clang diagnostic ignored \"-Wpass-failed\"\n{LOUD}"));
    let silenced = built(t, "unit.hip");
    assert_compiled(&silenced, 10, 10);
    assert_eq!(silenced.messages, "");

    write_heavy(t, "");
    Build::run(t, 0, incremental_command(t, "-Rpass-analysis=kernel-resource-usage unit.hip"));
    let remarks =
        compared(t, || incremental_command(t, "-Rpass-analysis=kernel-resource-usage unit.hip"));
    assert_hit(remarks.compile(DEVICE));
    // From release 23 the linker generates the code, and is not given this option.
    let expected = if t.llvm_major() < 23 { 8 } else { 0 };
    assert_eq!(remarks.messages.matches("Function Name").count(), expected);
}

fn an_error_reads_as_with_clang(t: &Scratch) {
    t.run("mkdir out").ok();
    let pragma = |verb| format!("#pragma clang diagnostic {verb} \"-Wpass-failed\"\n");
    let elsewhere = format!(
        "#pragma clang diagnostic push\n{}#pragma clang diagnostic pop\n{LOUD}",
        pragma("ignored")
    );
    for (flags, start) in [
        ("-Werror", LOUD),
        ("-Werror", &elsewhere),
        ("", &(pragma("error") + LOUD)),
        ("", "__global__ void bad() { asm(\"no_such_instruction\"); }"),
        (
            "",
            "__attribute__((error(\"no\"), noinline)) __device__ void no() { asm(\"\"); }\n__global__ void k() { no(); }",
        ),
    ] {
        write_heavy(t, start);
        let [plain, split] = ["--no-offload-cache", ""]
            .map(|flag| incremental_command(t, "unit.hip").args(flags).args(flag).fails().stderr);
        assert_has(&split, &["error: "]);
        assert_eq!(split, plain);
    }
}

fn only_what_a_kernel_needs_is_linked(t: &Scratch) {
    let start = "extern __device__ int elsewhere;\nstatic __device__ int *pointer = &elsewhere;
        __device__ inline bool debugs() { return false; }\n__global__ void k(int *p) { int idle; if (debugs()) *p = *pointer; }";
    write_heavy(t, start);
    assert_compiled(&built(t, "unit.hip"), 9, 9);

    // The link fails, so the command starts again as an exact build.
    edit(t, "unit.hip", "return false", "return true");
    let said = incremental_command(t, "-Wall unit.hip").fails().stderr;
    assert_eq!(
        ["unused variable", "elsewhere"].map(|it| said.matches(it).count()),
        [1, 1],
        "{said}"
    );
}

fn costs_are_reported(t: &Scratch) {
    let report = |args: &str| -> serde_json::Value {
        serde_json::from_str(&t.ours(format!("offload-cache costs --json {args}")).ok().stdout)
            .unwrap()
    };
    write_heavy(t, "__global__ void light() {}");
    built(t, "unit.hip");
    Build::run(t, 0, hip_command(t, "kernel.hip"));
    let before = report("");
    let [first, second] = &before["sources"].as_array().unwrap()[..] else { panic!("{before}") };
    assert!(first["seconds"].as_f64() >= second["seconds"].as_f64() && first["compilations"] == 2);
    let templates = before["templates"].as_array().unwrap();
    let scale = templates.iter().find(|it| it["name"] == "scale").unwrap();
    assert!(scale["kernels"] == 8 && scale["seconds"].as_f64() > Some(0.0), "{scale}");

    // Kernels that are reused still count.
    edit(t, "unit.hip", "light", "other");
    assert_compiled(&built(t, "unit.hip"), 1, 9);
    assert!(report("")["templates"].as_array().unwrap().contains(scale));

    assert_has(
        &t.ours("offload-cache costs .").ok().stdout,
        &["/unit.hip\n", "/kernel.hip\n", "8  scale"],
    );
    assert_eq!(report("--top 1")["sources"].as_array().unwrap().len(), 1);
    assert_eq!(report("out")["sources"], serde_json::json!([]));
    assert_has(&t.ours("offload-cache costs nowhere").fails().stderr, &["cannot find 'nowhere'"]);
    t.ours("offload-cache clear").ok();
    assert_eq!(report("")["sources"], serde_json::json!([]));
}
