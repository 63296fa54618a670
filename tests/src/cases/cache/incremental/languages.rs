//! Preambles in each language, and with each way to compile it.

use xtask::sdk::DEBUGGER;

use super::{MADE, USED, alike, verified, write_padded};
use crate::cases::cache::compare::Build;
use crate::cases::cache::{DEVICE, HOST, INCREMENTAL};
use crate::cases::{OMP_CPU, run_on_device};
use crate::harness::{Scratch, assert_has, assert_lacks, cases, images};

cases! {
    hip: [LLVM_19] [LLVM_22] + [LLVM_23];
    hips_own_headers: [LLVM_19, HIP];
    cuda: [LLVM_19, CUDA] + [LLVM_22, CUDA];
    the_same_operations_are_fused: [LLVM_22, CUDA] + [LLVM_19, CUDA];
    openmp_runs: [LLVM_19] [LLVM_22];
    openmp_regions_of_a_headers_lambdas: [LLVM_19] [LLVM_23];
    openmps_probe_is_compared_if_the_headers_leave_state: [LLVM_22, TOOLS];
    what_a_header_declares_for_a_device_is_precompiled: [LLVM_19] [LLVM_22] + [LLVM_21] [LLVM_23];
    a_hosts_virtual_functions_stay_off_an_openmp_device: [LLVM_19] [LLVM_22];
    openmp_in_c_with_a_depfile_of_its_own_headers: [LLVM_19];
    openmp_for_a_gpu: [LLVM_21];
    sycl_is_built_exactly: [DPCPP];
    debuggers_find_files_and_lines: [LLVM_19, DEBUGGER] [LLVM_22, DEBUGGER];
}

/// Kernels, variables and constructors whose order in the object is the order of parsing.
const DEFINITIONS: &str = "#pragma once
int next();
struct Counted { Counted() : number(next()) {} int number; };
static Counted first;
inline Counted second;
__device__ float scale = 3;
static __constant__ float offset = 1;
__device__ inline float blend(float x, float y) { return x * scale + y / offset; }
__global__ void zero(float *x) { *x = 0; }
static __global__ void halve(float *x) { *x = blend(*x, 2) / 2; }
template <class T> __global__ void fill(T *x) { *x = T(1); }
inline void *launch(float *x) { fill<<<1, 1>>>(x); halve<<<1, 1>>>(x); return &offset; }
Counted third;
";

const USES: &str = "#include \"lib/definitions.h\"
Counted fourth;
__global__ void mix(float *x) { *x = blend(x[1], x[2]); }
void *run(float *x) { fill<<<1, 1>>>((int *)x); return launch(x); }
";

#[track_caller]
fn assert_verified(build: &Build, device: &str) {
    for target in [device, HOST] {
        assert_has(build.compile(target), &[USED, "; verified"]);
    }
}

#[track_caller]
fn verified_as(t: &Scratch, args: &str) -> Build {
    alike(t, || t.cxx(args).args("-MD -c -o out/unit.o").env("OFFLOAD_INCREMENTAL", "verify"))
}

fn hip(t: &Scratch) {
    write_padded(t, "lib/definitions.h", DEFINITIONS);
    t.write("unit.hip", &format!("#include \"bare_hip.h\"\n{USES}"));
    for flags in ["", "-g", "-Og", "-O0", "-O0 -g", "-ffast-math", "-fgpu-rdc", "-fgpu-rdc -g"] {
        assert_verified(&verified(t, &format!("-MD {flags} unit.hip")), DEVICE);
    }
}

fn hips_own_headers(t: &Scratch) {
    let source =
        "#include <hip/hip_runtime.h>\n#include <cassert>\n#include <cstdio>\n#include <map>
        struct Shape { __device__ virtual int sides() = 0; __device__ virtual int corners(); };
        __device__ int Shape::corners() { return sides(); }
        __global__ void check(Shape *shape) { assert(shape->corners() == 3); }\n";
    t.write("unit.hip", source);
    let build = verified_as(t, &format!("--offload-arch={DEVICE} -O2 unit.hip"));
    assert_verified(&build, DEVICE);
    assert_has(build.compile(HOST), &["'hip/hip_runtime.h', 'cassert', 'cstdio', 'map'"]);
    assert_eq!(build.compile(HOST).matches(MADE).count(), 1);
    assert_lacks(build.compile(HOST), &["instantiated its templates again"]);
}

fn cuda(t: &Scratch) {
    write_padded(t, "lib/definitions.h", DEFINITIONS);
    t.write("unit.cu", USES);
    let ways =
        if t.llvm_major() == 19 { ["-O2", "-O0 -g"] } else { ["-O2 -ffast-math", "-O2 -fgpu-rdc"] };
    for flags in ways {
        assert_verified(&verified_as(t, &format!("--offload-arch=sm_80 {flags} unit.cu")), "sm_80");
    }
}

/// CUDA fuses even against a pragma, and within libdevice. With `-S` the PTX shows it.
fn the_same_operations_are_fused(t: &Scratch) {
    for body in [
        "*x = x[1] * x[2] + x[3]; x[4] *= x[5];",
        "*x = sinf(*x) * x[1] + 1;",
        "#pragma clang fp contract(off)\n*x = x[1] * x[2] + x[3];",
    ] {
        t.write("unit.cu", &format!("__global__ void k(float *x) {{\n{body}\n}}\n"));
        let args = "--offload-arch=sm_80 --offload-device-only -O2 -S unit.cu -o -";
        let [plain, built] = ["--no-offload-cache", INCREMENTAL].map(|mode| {
            let ptx = t.cxx(args).arg(mode).ok().stdout;
            Vec::from_iter(ptx.lines().filter(|line| line.contains(".f32")).map(String::from))
        });
        assert!(plain.iter().any(|line| line.contains("fma.")), "{plain:?}");
        assert_eq!(built, plain);
    }
}

const OPENMP_HEADER: &str = "#pragma once
#pragma omp declare target
inline int bias = 5;
#pragma omp end declare target
inline int twice(int x) { return 2 * x; }
template <class T> T sum(T n) {
  T total = 0;
#pragma omp target parallel for reduction(+ : total)
  for (int i = 0; i < n; i++) total += twice(i) + bias;
  return total;
}
inline int in_the_header() { return sum(3); }";

fn write_openmp(t: &Scratch, count: usize) {
    let main = format!("int main() {{ printf(\"%d %ld PASS\", in_the_header(), sum({count}L)); }}");
    t.write(
        "unit.cpp",
        &format!("#include \"sum.h\"\nextern \"C\" int printf(const char *, ...);\n{main}\n"),
    );
}

fn openmp_runs(t: &Scratch) {
    write_padded(t, "sum.h", OPENMP_HEADER);
    for (count, expected) in [(4, "21 32 PASS"), (5, "21 45 PASS")] {
        write_openmp(t, count);
        let build = verified_as(t, &format!("{OMP_CPU} -O2 unit.cpp"));
        assert_verified(&build, "x86_64");
        assert_eq!(build.compile(HOST).contains(MADE), count == 4);
        t.cxx(OMP_CPU).args("out/unit.o -fuse-ld=lld").ok();
        assert_eq!(run_on_device(t), expected);
    }
}

/// Clang numbers these types as it meets them, and the host and the device must agree.
fn openmp_regions_of_a_headers_lambdas(t: &Scratch) {
    let header = "#pragma once\ntemplate <class F> int run(F f) { int r;\n#pragma omp target map(from: r)
        r = f(); return r; }\ntemplate <class F> int via(F f) { return run(f); }
        static int digits() { auto a = [] { return 1; }; auto b = [] { return 2; }; auto c = [] { return 3; };
        int x = via(c), y = run(b); return x * 100 + y * 10 + run(a); }";
    write_padded(t, "sum.h", header);
    let main =
        "extern \"C\" int printf(const char *, ...);\nint main() { printf(\"%d\", digits()); }";
    t.write("unit.cpp", &format!("#include \"sum.h\"\n{main}\n"));
    assert_verified(&verified_as(t, &format!("{OMP_CPU} -O1 unit.cpp")), "x86_64");
    t.cxx(OMP_CPU).args("out/unit.o -fuse-ld=lld").ok();
    assert_eq!(run_on_device(t), "321");
}

fn openmps_probe_is_compared_if_the_headers_leave_state(t: &Scratch) {
    t.write("unit.cpp", "#include \"sum.h\"\nint main() { return twice(0); }\n");
    for (body, sides) in [
        ("x *= 2;", 0),
        ("\n#pragma omp target map(x)\nx *= 2;", 0),
        ("[[omp::directive(target map(x))]] x *= 2;", 1),
        ("\n#pragma pack(2)\n", 2),
    ] {
        t.reset_cache();
        write_padded(
            t,
            "sum.h",
            &format!("#pragma once\ninline int twice(int x) {{ {body} return x; }}"),
        );
        let strace = t.run("strace -f --seccomp-bpf -e trace=execve -s 999");
        let log =
            t.cxx(OMP_CPU).args(INCREMENTAL).args("-O1 -c unit.cpp").under(strace).ok().stderr;
        let runs = |output| log.lines().filter(|it| it.contains(output)).count();
        assert_eq!([runs("/trial.ll"), runs("/probe.ll")], [2, sides], "{body}");
    }
}

/// No plain probe is made for these headers, so each of clang's releases has to show it here.
fn what_a_header_declares_for_a_device_is_precompiled(t: &Scratch) {
    let declarations = [
        "int v@ = 1;",
        "int v@;",
        "static int v@ = 1;",
        "constexpr double v@[] = {1, 2};",
        "inline int v@ = 1;",
        "extern int v@;",
        "int u@; int &v@ = u@;",
        "inline int v@() { static int calls; return calls++; }",
        "static int v@() { return 1; }",
        "template <class T> struct S@ { static inline T m = 2; }; inline int v@() { return S@<int>::m; }",
    ];
    let directives = [
        "#pragma omp declare target\n$\n#pragma omp end declare target",
        "#pragma omp begin declare target device_type(nohost)\n$\n#pragma omp end declare target",
        "#pragma omp begin declare target device_type(host)\n$\n#pragma omp end declare target",
        "$\n#pragma omp declare target(v@)",
    ];
    let all = directives.iter().flat_map(|it| declarations.map(|inner| it.replace('$', inner)));
    let all = all.chain(["int v@;\n#pragma omp declare target link(v@)".into()]).enumerate();
    let header = String::from_iter(all.map(|(at, it)| it.replace('@', &at.to_string()) + "\n"));
    write_padded(t, "sum.h", &format!("#pragma once\n{header}"));
    let region = "#pragma omp target map(x)\nx = v0 + v3[x] + v7() + v9() + v38() + v40;";
    t.write("unit.cpp", &format!("#include \"sum.h\"\nint f(int x) {{\n{region}\nreturn x; }}"));
    let command = t.cxx(OMP_CPU).args("-O1 -g -w -c unit.cpp -o out/unit.o");
    let build = Build::explained(t, 0, command.env("OFFLOAD_INCREMENTAL", "verify"));
    assert_verified(&build, "x86_64");
}

fn a_hosts_virtual_functions_stay_off_an_openmp_device(t: &Scratch) {
    t.write(
        "unit.cpp",
        "#include \"sum.h\"\nint f(int x) {\n#pragma omp target map(x)\nx++; return x; }",
    );
    for (class, flags) in [
        (
            "template <class T> struct Q { virtual int n() { return on_host(); } };\ntemplate struct Q<long>;",
            "",
        ),
        (
            "struct B {};\ntemplate <class T> struct Q : virtual B {};\ntemplate struct Q<int>;",
            "-fno-rtti",
        ),
        ("struct Q { virtual int n(); };\nint Q::n() { return on_host(); }", ""),
    ] {
        t.reset_cache();
        write_padded(t, "sum.h", &format!("#pragma once\nint on_host();\n{class}"));
        let build = verified_as(t, &format!("{OMP_CPU} -O1 {flags} unit.cpp"));
        assert_has(build.compile("x86_64"), &["precompiling its headers would change"]);
        assert_has(build.compile(HOST), &[USED]);
    }
}

fn openmp_in_c_with_a_depfile_of_its_own_headers(t: &Scratch) {
    write_padded(
        t,
        "sum.h",
        "#pragma once\n#include <stdio.h>\nstatic inline int twice(int x) { return 2 * x; }",
    );
    t.write(
        "unit.c",
        "#include \"sum.h\"\nint f(int x) {\n#pragma omp target map(x)\nx = twice(x); return x; }",
    );
    let command = || t.cc(OMP_CPU).args("-O1 -MMD -c unit.c -o out/unit.o");
    assert_verified(&alike(t, || command().env("OFFLOAD_INCREMENTAL", "verify")), "x86_64");
    assert_has(&t.text("out/unit.d"), &["sum.h"]);
    assert_lacks(&t.text("out/unit.d"), &["stdio.h"]);
}

fn openmp_for_a_gpu(t: &Scratch) {
    write_padded(t, "sum.h", OPENMP_HEADER);
    write_openmp(t, 4);
    assert_verified(
        &verified_as(t, &format!("-fopenmp --offload-arch={DEVICE} -O2 -g unit.cpp")),
        DEVICE,
    );
}

fn sycl_is_built_exactly(t: &Scratch) {
    let command = t.cxx("-fsycl -O1 -c sycl_bare.cpp").arg(INCREMENTAL);
    let build = Build::explained(t, 0, command);
    assert_has(build.compile(HOST), &["not incremental, because of '-fsycl-is-host'"]);
}

fn debuggers_find_files_and_lines(t: &Scratch) {
    let header = "#pragma once\n#include \"../bare_hip.h\"\n\
        inline __attribute__((host, device)) int twice(int x) {\n  return 2 * x;\n}";
    write_padded(t, "lib/twice.h", header);
    t.write("own.h", "#include \"lib/twice.h\"\n");
    for blank_lines in [0, 3] {
        let rest =
            "__global__ void k(int *p) { *p = twice(*p); }\nint main() { return twice(0); }\n";
        t.write("unit.hip", &format!("#include \"own.h\"\n{}{rest}", "\n".repeat(blank_lines)));
        assert_verified(&verified(t, "-O0 -g unit.hip"), DEVICE);
    }

    t.write("device.o", &images::hip(&t.read("out/unit.o"))[DEVICE]);
    for (function, file, line) in [("twice", "lib/twice.h", 3), ("k", "unit.hip", 5)] {
        let entry = t.llvm(format!("llvm-dwarfdump --name={function} device.o")).ok().stdout;
        let named = entry.split_once("DW_AT_decl_file\t(\"").unwrap().1.split('"').next().unwrap();
        assert_eq!(t.path(named).canonicalize().unwrap(), t.path(file).canonicalize().unwrap());
        assert_has(&entry, &[&format!("DW_AT_decl_line\t({line})")]);
    }
    let table = t.llvm("llvm-dwarfdump --debug-line device.o").ok().stdout;
    assert_has(&table, &[&t.run("md5sum unit.hip").ok().stdout[..32]]);
    assert_lacks(&table, &["offload-preamble"]);

    t.run("gcc out/unit.o hip_stand_in.c -o unit").ok();
    t.write("script", "list twice\ninfo line twice\ninfo line main\n");
    let shown = t.tool(&DEBUGGER, "gdb -nx -batch -x script unit").ok().stdout;
    assert_has(&shown, &["4\t  return 2 * x;", "Line 3 of", "twice.h\"", "Line 6 of \"unit.hip\""]);
}
