//! Code that clang compiles differently when it comes from a precompiled header.

use super::{USED, verified, write_padded};
use crate::cases::cache::compare::Build;
use crate::cases::cache::{DEVICE, HOST, incremental_command, write_large_header};
use crate::harness::{Scratch, assert_has, assert_lacks, cases};

cases! {
    state_that_is_kept_or_restored: [LLVM_23] + [LLVM_19] [LLVM_22];
    state_that_is_lost_ends_the_preamble: [LLVM_22] + [LLVM_19];
    a_macro_that_the_toolchain_leaves_saved: [LLVM_19];
    device_variables_that_the_host_uses: [LLVM_19] [LLVM_22] + [LLVM_23];
    initializers_keep_their_order: [LLVM_19] [LLVM_22] + [LLVM_23];
    a_source_that_it_would_harm_goes_without: [LLVM_19] + [LLVM_22];
    kernels_of_unnamed_types: [LLVM_19] [LLVM_22];
    templates_that_need_the_source: [LLVM_22] + [LLVM_19];
    templates_see_what_is_declared_later: [LLVM_19] + [LLVM_23];
    a_headers_path_in_strings: [LLVM_19] [LLVM_22];
    warnings: [LLVM_19] [LLVM_22];
    an_error_that_waits_for_the_source: [LLVM_19] [LLVM_22];
    a_byte_order_mark_and_crlf: [LLVM_19];
}

const START: &str = "#include \"large.h\"\n#include \"lib/../lib/hazard.h\"\n";
const COVERED: &str = "used a preamble of 'large.h', 'lib/../lib/hazard.h'";

/// Each header gets a new cache, so that it does not count as being edited.
fn write(t: &Scratch, header: &str, body: &str) {
    t.reset_cache();
    write_large_header(t);
    write_padded(t, "lib/hazard.h", header);
    t.write("unit.hip", &format!("{START}{body}\n"));
}

#[track_caller]
fn with_header(t: &Scratch, flags: &str, header: &str, body: &str) -> Build {
    write(t, &format!("#pragma once\n{header}"), body);
    verified(t, &format!("-MD {flags} unit.hip"))
}

#[track_caller]
fn assert_covered(build: &Build) {
    for target in [DEVICE, HOST] {
        assert_has(build.compile(target), &[COVERED, "; verified"]);
    }
}

fn state_that_is_kept_or_restored(t: &Scratch) {
    let fused = "__attribute__((host, device, used)) float f(float x) { return x * x + 1; }";
    for (header, body) in [
        ("int counted = __COUNTER__;", "int n = __COUNTER__ + __LINE__;"),
        ("#pragma pack(2)", "struct S { char a; long b; } s;"),
        ("#pragma clang fp contract(off)", fused),
        ("#pragma clang fp reassociate(on)\n#pragma STDC FP_CONTRACT OFF", fused),
        (
            "#define V 1\n#pragma push_macro(\"V\")\n#undef V\n#pragma pop_macro(\"V\")",
            "int v = V;",
        ),
        (
            "inline auto a = [](int x) { return x + 1; };",
            "inline auto b = [](int x) { return x * 7; };\nint f(int x) { return a(x) + b(x); }",
        ),
        (
            "static struct { int x; } a;\ninline int g(decltype(a) *);",
            "static struct { int y; } b;\ntemplate <class T> int size(T) { return sizeof(T); }\nint n = size(b) + size(a);",
        ),
    ] {
        assert_covered(&with_header(t, "-w", header, body));
    }
}

fn state_that_is_lost_ends_the_preamble(t: &Scratch) {
    let pushed = "#define V 1\n#pragma push_macro(\"V\")\n#undef V\n#define V 2";
    let computed = "#define DO(x) _Pragma(#x)\n#define SAVE(x) DO(push_macro(#x))\n#define V 1\nSAVE(V)\n#undef V";
    let popping = "#pragma pop_macro(\"V\") // undoes the push_macro\nint v = V;";
    let function = "int f() { return 1; }";
    for (header, body, reason) in [
        (pushed, popping, "saves a macro and does not restore it"),
        (computed, popping, "saves a macro that another macro names"),
        ("#pragma GCC visibility push(hidden)", function, "without its end"),
        ("#pragma clang section text=\"own\"", function, "which a preamble may lose"),
        (
            "#pragma redefine_extname f g",
            "extern \"C\" int f();\nint h() { return f(); }",
            "may lose",
        ),
        ("const int size = sizeof __BASE_FILE__;", "int n = size;", "uses __BASE_FILE__"),
        ("const int depth = __INCLUDE_LEVEL__;", "int n = depth;", "uses __INCLUDE_LEVEL__"),
        ("#pragma clang fp contract(off) eval_method(double)", function, "may lose"),
    ] {
        let build = with_header(t, "", header, body);
        for target in [DEVICE, HOST] {
            assert_has(
                build.compile(target),
                &["'large.h', and no more, as 'lib/../lib/hazard.h'", reason],
            );
        }
    }
    write(t, "#ifdef SEEN\nint again = 1;\n#else\n#define SEEN\nint once = 2;\n#endif", "");
    assert_has(
        verified(t, "unit.hip").compile(HOST),
        &["'large.h', and no more", "give it an include guard"],
    );
}

fn a_macro_that_the_toolchain_leaves_saved(t: &Scratch) {
    let header = "#pragma once\n#define V 1\n#pragma push_macro(\"V\")\n#undef V\n#define V 2";
    write_padded(t, "toolchain/saving.h", header);
    let popping = "#pragma pop_macro(\"V\")";
    for (line, verdict) in [("", "; verified"), (popping, "the source may restore 'V'")] {
        t.write("unit.hip", &format!("#include <saving.h>\n{line}\nint v = V;\n"));
        assert_has(verified(t, "-w -idirafter toolchain unit.hip").compile(HOST), &[verdict]);
    }
}

fn device_variables_that_the_host_uses(t: &Scratch) {
    let header = "static __device__ int plain;\ninline __device__ int shared;
        namespace n { namespace { __constant__ int hidden[2]; } }
        template <class T> static __device__ T generic;\nstatic __device__ int unused;
        inline void *address(int i) { void *all[] = {&plain, &shared, n::hidden, &generic<long>}; return all[i]; }";
    let kernel = "__global__ void k(int *p) { *p = plain + shared++ + n::hidden[1]; }";
    for flags in ["", "-fgpu-rdc"] {
        assert_covered(&with_header(
            t,
            flags,
            header,
            &format!("void *get(int i) {{ return address(i); }}\n{kernel}"),
        ));
        t.write("unit.hip", &format!("{START}{kernel}\n"));
        assert_covered(&verified(t, &format!("-MD {flags} unit.hip")));
    }

    // No code outside the class may name this one.
    let header = "class C { static inline __device__ int own; public: static void *address() { return &own; } };";
    let build = with_header(t, "", header, "void *get() { return C::address(); }");
    assert_lacks(build.compile(DEVICE), &[COVERED]);
}

fn initializers_keep_their_order(t: &Scratch) {
    let header = "inline int note(int n) { printf(\"%d \", n); return n; }
        namespace a::b { static int v = note(1); inline int w = note(2); }\ninline int x = note(3);
        extern \"C++\" { static int y = note(4); }\nstatic int z = note(5);
        namespace c { __attribute__((constructor)) static void f() { note(6); } }
        __attribute__((constructor)) static void g() { note(7); }
        namespace d { thread_local int s = note(8); }\nthread_local int t = note(9);";
    let body =
        "static int own = note(10);\ninline int late = note(11);\nint main() { return t - 9; }";
    for flags in ["", "-O0 -g"] {
        assert_covered(&with_header(t, flags, header, body));
        t.run("g++ out/unit.o").ok();
        let printed = t.run("./a.out").ok().stdout;
        t.clangxx("-nogpuinc -nogpulib --offload-host-only -c unit.hip").ok();
        t.run("g++ unit.o").ok();
        assert_eq!(printed, t.run("./a.out").ok().stdout);
    }
    let assembly = "namespace n { asm(\".set one, 1\"); }\nasm(\".set one, 2\");";
    assert_has(with_header(t, "", assembly, "").compile(HOST), &["would change 'the assembly"]);
}

fn a_source_that_it_would_harm_goes_without(t: &Scratch) {
    let lambda = "a lambda is outside of any function";
    let other = "auto b = [] { return 7; };\nint g() { return f() + b(); }";
    for (header, body, reason) in [
        ("auto f = [] { return 1; };", other, lambda),
        ("inline int f(int x = [] { return 1; }()) { return x; }", other, lambda),
        (
            "namespace n { extern int b; auto a = [] { return 1; }; }",
            "int n::b = [] { return 7; }() + n::a() + printf(\"\");",
            lambda,
        ),
        (
            "extern int seed;\nstatic int lazy = seed + 1;\ninline int get() { return lazy; }",
            "int early = get();",
            "'lazy' might be initialized too late",
        ),
        (
            "#pragma GCC system_header\ntemplate <class T> struct H { static int held; };\ninline int get() { return H<int>::held; }",
            "template <class T> int H<T>::held = 3;\nint f() { return get(); }",
            "uses 'H<int>::held' before its definition",
        ),
    ] {
        assert_has(with_header(t, "", header, body).compile(HOST), &["set aside", reason]);
    }

    // Only a template's argument shows this lambda, in a symbol that has a constraint. Clang
    // notices the clash if the preamble has instantiated `g`, which the later `local` prevents.
    let header = "template <class T> concept Any = true;\nusing A = decltype([] { return 1; });
        template <Any L, class U, class F> int g() { constexpr int n = F{}(); return n; }
        template <class T> struct X {};\ninline auto local() { struct L {}; return L{}; }
        inline int a() { return g<decltype(local()), X<int>, A>(); }";
    let body = "using B = decltype([] { return 7; });\nint local(int);
        int f() { return a() + g<decltype(local()), X<int>, B>(); }";
    assert_has(with_header(t, "-std=c++20", header, body).compile(HOST), &["set aside", lambda]);

    write_padded(t, "unit.h", "#pragma once");
    t.write("unit.hip", "#include <unit.h>\nconst char *own = __FILE__;\n");
    assert_has(
        verified(t, &format!("-I. {}", t.path("unit.hip").display())).compile(HOST),
        &["set aside"],
    );
}

fn kernels_of_unnamed_types(t: &Scratch) {
    let header = "#pragma once\nenum { A };\nenum { B };\ntemplate <class T> __global__ void k(T, int *p) { *p = __is_same(T, decltype(A)); }
        namespace n { void first() { k<<<1, 1>>>(A, nullptr); } }\nvoid second() { k<<<1, 1>>>(B, nullptr); }";
    write(t, header, "");
    let exact = Build::run(t, 0, incremental_command(t, "--no-offload-cache unit.hip"));
    let built = Build::explained(t, 0, incremental_command(t, "unit.hip"));
    assert_has(&built.messages, &["only in an unnamed type"]);
    assert!(built.files == exact.files);
}

fn templates_that_need_the_source(t: &Scratch) {
    let counted = "int next();\ntemplate <class T> struct H { static int held; };\n\
        inline int get() { return H<int>::held; }";
    let defined = "template <class T> int H<T>::held = next();";
    for (header, body) in [
        (
            &*format!("{counted}\n{defined}"),
            "inline int second = next();\nint f() { return get(); }",
        ),
        (
            "template <class T> T later(T);\ninline int get() { return later(1); }",
            "template <class T> T later(T x) { return x; }\nint f() { return get(); }",
        ),
    ] {
        assert_covered(&with_header(t, "-w", header, body));
    }

    let header = "struct S;\ntemplate <class T> void drop(T *p) { delete p; }\ninline void f(S *s) { drop(s); }";
    assert_covered(&with_header(t, "-w", header, "struct S { ~S(); };\nvoid g(S *s) { f(s); }"));

    // This header does not compile without the source.
    let header =
        "struct S;\ntemplate <class T> int size() { return sizeof(T); }\nint n = size<S>();";
    assert_lacks(with_header(t, "", header, "struct S { int a[3]; };").compile(HOST), &[COVERED]);
}

fn templates_see_what_is_declared_later(t: &Scratch) {
    const AGAIN: &str = "instantiated its templates again";
    let header = "struct S {};\nstruct Later;\ntemplate <class T> constexpr int pick(T) { return 0; }
        template <class T> struct Trait { static constexpr int n = 0; };
        template <class T> constexpr int size(int (*)[sizeof(T)]) { return sizeof(T); }
        template <class T> constexpr int size(...) { return 0; }
        template <class T, class U> int sum(T t) { return pick(t) + Trait<T *>::n + size<U>(0); }
        inline int get() { return sum<S, Later>(S{}); }\n#define OVERLOAD(n) int pick(S) { return n; }
        #define END }\n#define BEGIN void g() {\n#define EACH X(S)
        #define TYPE long\n#include \"each.inc\"\n#undef TYPE";
    let main = "int main() { return get() != 7; }";
    write(t, &format!("#pragma once\n{header}"), "");
    t.write("lib/each.inc", "inline int pick(TYPE) { return 7; }\n");
    t.write("toolchain/installed.h", "inline int pick(S) { return 7; }\n");
    t.write("own.h", "inline int pick(S) { return 7; }\n");
    for (later, name) in [
        ("#include \"own.h\"", "'pick'"),
        ("int pick(S) { return 7; }", "'pick'"),
        ("#include <installed.h>", "'pick'"),
        ("#define TYPE S\n#include \"lib/each.inc\"", "'pick'"),
        ("OVERLOAD(7)", "through 'OVERLOAD'"),
        ("#define X(T) int pick(T) { return 7; }\nEACH", "through 'EACH'"),
        ("void f() { END int pick(S) { return 7; } BEGIN }", "through 'END'"),
        ("template <class T> struct Trait<T *> { static constexpr int n = 7; };", "'Trait'"),
        ("template <> struct Trait<S *> { static constexpr int n = 7; };", "'Trait'"),
        ("struct Later { char a[7]; };", "'Later'"),
    ] {
        t.write("unit.hip", &format!("{START}int first;\n{later}\n{main}\n"));
        let build = verified(t, "-idirafter toolchain unit.hip");
        assert_covered(&build);
        assert_has(build.compile(HOST), &[AGAIN, name]);
        t.run("g++ out/unit.o").ok();
        t.run("./a.out").ok();
    }
    t.write("unit.hip", &format!("{START}int other(S) {{ return pick(1); }}\n{main}\n"));
    assert_lacks(verified(t, "-idirafter toolchain unit.hip").compile(HOST), &[AGAIN]);
}

fn a_headers_path_in_strings(t: &Scratch) {
    let header = "template <class T> const char *name(T) { return __PRETTY_FUNCTION__; }
        template <class T> constexpr const char *file(T) { return __builtin_FILE(); }
        inline auto lambda = [] {};\nconst char *own = __FILE__;";
    let body = "const char *a() { return name(lambda); }\nconstexpr int n = __builtin_strlen(file(0));\nint b = n;";
    for flags in ["", "-ffile-prefix-map=./lib=/elsewhere", "-g -ffile-prefix-map=./lib=/elsewhere"]
    {
        assert_covered(&with_header(t, flags, header, body));
    }
}

fn warnings(t: &Scratch) {
    let loud = with_header(t, "", "#warning from the header", "");
    assert_covered(&loud);
    assert_has(&loud.messages, &["from the header"]);

    // The back end reads the header again to quote it.
    let unrolled = "template <class T> __global__ void k(T *p, T n) {\n#pragma clang loop unroll(full)\n\
        for (T i = 0; i < n; i++) p[i] *= p[i + n]; }";
    let build = with_header(t, "", unrolled, "template __global__ void k(int *, int);");
    assert_covered(&build);
    assert_has(&build.messages, &["hazard.h:2:", "loop not unrolled"]);

    // These come only when the source is known.
    let late = "static int unused() { return 0; }\ntemplate <class T> int narrow(T x) { int idle; return x; }";
    let build = with_header(t, "-Wall -Wconversion", late, "int n = narrow(1.5);");
    assert_has(&build.messages, &["unused function", "implicit conversion"]);

    let pushed =
        "#pragma GCC diagnostic push\n#pragma GCC diagnostic ignored \"-Wunused-variable\"";
    let build =
        with_header(t, "-Wall", pushed, "#pragma GCC diagnostic pop\nvoid f() { int idle; }");
    assert_has(&build.messages, &["unused variable"]);
}

fn an_error_that_waits_for_the_source(t: &Scratch) {
    t.run("mkdir out").ok();
    let header = "#pragma once\nint host();\n__attribute__((host, device)) inline int both() { return host(); }";
    write(t, header, "__global__ void k(int *p) { *p = both(); }");
    let [plain, built] = ["--no-offload-cache", ""]
        .map(|flag| incremental_command(t, "unit.hip").args(flag).fails().stderr);
    assert_has(&built, &["reference to __host__ function"]);
    assert_eq!(built, plain);
}

fn a_byte_order_mark_and_crlf(t: &Scratch) {
    write(t, "\u{feff}#pragma once\r\nconstexpr int line = __LINE__;\r\n", "");
    let body = "__device__ int n = line + __LINE__ + __builtin_COLUMN();\n";
    t.write("unit.hip", &format!("\u{feff}/* A comment\n */ {START}{body}").replace('\n', "\r\n"));
    assert_has(verified(t, "unit.hip").compile(DEVICE), &[USED]);
}
