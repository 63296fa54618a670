//! Code that clang compiles differently when it comes from a precompiled header.
//!
//! The driver may use a preamble here or not, but must give what it gives without one.

use super::compare::{Build, compared};
use super::preambles::USED;
use super::{DEVICE, INCREMENTAL, incremental, incremental_command, write_large_header};
use crate::harness::{Scratch, assert_has, cases};

cases! {
    a_device_variable_that_only_the_host_uses: [LLVM_19] [LLVM_22];
    a_source_that_makes_up_for_the_loss_proves_nothing: [LLVM_19];
    pragmas_that_a_header_leaves_open: [LLVM_19];
    assembly_has_the_same_comments: [LLVM_19];
    a_headers_path_in_strings: [LLVM_19] [LLVM_22];
    warnings_in_a_header: [LLVM_19] [LLVM_22];
    a_header_without_guards: [LLVM_19];
    counters_and_pragmas: [LLVM_19];
    kernels_and_constructors_in_a_header: [LLVM_19] [LLVM_22];
    assert_and_pure_virtual_functions: [LLVM_19, HIP];
    debug_information: [LLVM_19];
    no_optimisation: [LLVM_19] [LLVM_22];
    fast_math: [LLVM_19] [LLVM_22];
    a_byte_order_mark_and_crlf: [LLVM_19];
    cuda: [LLVM_19, CUDA];
}

const START: &str = "#include \"large.h\"\n#include \"lib/../lib/hazard.h\"\n";

/// Kernels, variables and constructors whose order in the object is the order of parsing.
const DEFINITIONS: &str = "#pragma once
int next();
struct Counted { Counted() : number(next()) {} int number; };
static Counted first;
inline Counted second;
template <class T> struct Holder { static Counted held; };
template <class T> Counted Holder<T>::held;
__device__ float scale = 3;
static __constant__ float offset = 1;
__device__ inline float blend(float x, float y) { return x * scale + y / offset; }
__global__ void zero(float *x) { *x = 0; }
static __global__ void halve(float *x) { *x = blend(*x, 2) / 2; }
template <class T> __global__ void fill(T *x) { *x = T(1); }
inline void launch(float *x) { fill<<<1, 1>>>(x); halve<<<1, 1>>>(x); }
Counted third;
";

const USES: &str = "Counted fourth;
__global__ void mix(float *x) { *x = blend(x[1], x[2]) + NUMBER; }
int run(float *x) { launch(x); fill<<<1, 1>>>((int *)x); return Holder<int>::held.number; }
";

/// Builds three versions of `source`, in which `NUMBER` differs: one that is compiled plainly, one
/// that may make a preamble and one that may use it. Returns the last.
#[track_caller]
fn three_edits(t: &Scratch, file: &str, source: &str, build: impl Fn() -> Build) -> Build {
    let [.., last] = ["1", "2", "3"].map(|number| {
        t.write(file, &source.replace("NUMBER", number));
        build()
    });
    last
}

#[track_caller]
fn with_header(t: &Scratch, flags: &str, header: &str, body: &str) -> Build {
    write_large_header(t);
    t.write("lib/hazard.h", header);
    let args = format!("-MD {flags} unit.hip");
    three_edits(t, "unit.hip", &format!("{START}{body}\n"), || incremental(t, &args))
}

fn a_device_variable_that_only_the_host_uses(t: &Scratch) {
    let header = "#pragma once\nstatic __device__ int x;\ninline void *address() { return &x; }\n";
    let body = "void *get() { return (char *)address() + NUMBER; }";
    with_header(t, "", header, body);
    with_header(t, "-fgpu-rdc", header, body);
}

/// Lets a preamble of `header` pass with the source `harmless`, and then builds `telling`.
#[track_caller]
fn after_a_harmless_source(t: &Scratch, header: &str, harmless: &str, telling: &str) {
    with_header(t, "", header, harmless);
    t.write("unit.hip", &format!("{START}{telling}\n"));
    incremental(t, "-MD unit.hip");
}

fn a_source_that_makes_up_for_the_loss_proves_nothing(t: &Scratch) {
    let header = "static __device__ int x;\ninline void *address() { return &x; }\n";
    let kernel = "__global__ void k(int *p) { *p = x; }\nvoid *get() { return address(); }";
    let masking = format!("{kernel}\nvoid *own() {{ return &x + NUMBER; }}");
    after_a_harmless_source(t, header, &masking, kernel);
}

fn pragmas_that_a_header_leaves_open(t: &Scratch) {
    let pushed = "#define V 1\n#pragma push_macro(\"V\")\n#undef V\n#define V 2\n";
    for (header, telling) in [
        (pushed, "#pragma pop_macro(\"V\")\nint v = V;"),
        ("#pragma GCC visibility push(hidden)\n", "int f() { return 1; }"),
        ("#pragma clang section text=\"own\"\n", "int f() { return 2; }"),
        ("#pragma redefine_extname f g\n", "extern \"C\" int f();\nint h() { return f(); }"),
    ] {
        after_a_harmless_source(t, header, "static_assert(NUMBER);", telling);
    }
}

fn assembly_has_the_same_comments(t: &Scratch) {
    let body =
        "__global__ void k(int *p, int n) { for (int i = 0; i < n; i++) p[i] *= i + NUMBER; }";
    with_header(t, "-S --cuda-device-only --no-offload-arch=all --offload-arch=gfx906", "", body);
}

fn a_headers_path_in_strings(t: &Scratch) {
    let header = "#pragma once
        template <class T> const char *name(T) { return __PRETTY_FUNCTION__; }
        template <class T> const char *file(T) { return __builtin_FILE(); }
        inline auto lambda = [] {};
        #define HERE __FILE__\n";
    with_header(t, "", header, "const char *a() { return name(lambda) + NUMBER; }");
    with_header(t, "", header, "const char *b() { return file(0) + NUMBER; }");
}

fn warnings_in_a_header(t: &Scratch) {
    let loud = "#pragma once\n#warning from the header\n";
    assert_has(&with_header(t, "", loud, "int n = NUMBER;").messages, &["from the header"]);

    // These come only when the source is known.
    let late = "#pragma once\nstatic int unused() { return 0; }\n\
        template <class T> int narrow(T x) { int idle; return x; }\n";
    let build = with_header(t, "-Wall -Wconversion", late, "int n = narrow(NUMBER.5);");
    assert_has(&build.messages, &["unused function", "implicit conversion"]);
}

fn a_header_without_guards(t: &Scratch) {
    let header = "#ifdef SEEN\nint again = 1;\n#else\n#define SEEN\nint once = 2;\n#endif\n";
    with_header(t, "", header, "int n = NUMBER;");
    with_header(t, "", header, "int n = NUMBER;\n#include \"lib/hazard.h\"");
}

fn counters_and_pragmas(t: &Scratch) {
    let header = "#pragma once\nint counted = __COUNTER__;\nconst char *base = __BASE_FILE__;\n\
        int depth = __INCLUDE_LEVEL__;\n";
    with_header(t, "", header, "int n = NUMBER + __COUNTER__ + __LINE__;");

    let header = "#pragma once\n#define SAVED 1\n#pragma push_macro(\"SAVED\")\n#undef SAVED\n\
        #define SAVED 2\n#pragma GCC visibility push(hidden)\n";
    let body = "#pragma pop_macro(\"SAVED\")\nint n = NUMBER + SAVED;";
    with_header(t, "-w", header, body);
}

fn kernels_and_constructors_in_a_header(t: &Scratch) {
    with_header(t, "", DEFINITIONS, USES);
}

fn assert_and_pure_virtual_functions(t: &Scratch) {
    let source = "#include <hip/hip_runtime.h>\n#include <cassert>
        struct Shape { __device__ virtual int sides() = 0; __device__ virtual int corners(); };
        __device__ int Shape::corners() { return sides(); }
        __global__ void check(Shape *shape) { assert(shape->corners() == NUMBER); }\n";
    let args = format!("--offload-arch={DEVICE} --offload-device-only -c unit.hip -o out/unit.o");
    three_edits(t, "unit.hip", source, || compared(t, || t.cc(&args).arg(INCREMENTAL)));
}

fn debug_information(t: &Scratch) {
    with_header(t, "-g", DEFINITIONS, USES);
}

fn no_optimisation(t: &Scratch) {
    with_header(t, "-O0", DEFINITIONS, USES);
}

fn fast_math(t: &Scratch) {
    with_header(t, "-ffast-math", DEFINITIONS, USES);
}

fn a_byte_order_mark_and_crlf(t: &Scratch) {
    write_large_header(t);
    t.write("lib/hazard.h", "\u{feff}#pragma once\r\nconstexpr int line = __LINE__;\r\n");
    let body = "__device__ int n = NUMBER + line + __LINE__ + __builtin_COLUMN();\n";
    let source = format!("\u{feff}/* A comment\n */ {START}{body}").replace('\n', "\r\n");
    let last =
        three_edits(t, "unit.hip", &source, || compared(t, || incremental_command(t, "unit.hip")));
    assert_has(last.compile(DEVICE), &[USED]);
}

fn cuda(t: &Scratch) {
    let header = "#pragma once\nstatic __device__ float bias;\n\
        inline void *address() { return &bias; }\n\
        template <class T> __global__ void fill(T *x) { x[threadIdx.x] = sinf(*x); }\n";
    t.write("hazard.h", header);
    let source = "#include \"hazard.h\"\n\
        void *run(float *x) { fill<<<1, NUMBER>>>(x); return address(); }\n";
    let args = "--offload-arch=sm_80 -O2 -MD -c unit.cu -o out/unit.o";
    three_edits(t, "unit.cu", source, || compared(t, || t.cc(args).arg(INCREMENTAL)));
}
