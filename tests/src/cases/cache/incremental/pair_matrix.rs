//! Seeded pairs of headers and a source. Built incrementally, each must print what clang's does.
//!
//! HIP's host code runs on a stand-in that prints each registration and launch. OpenMP's kernels
//! run on the CPU.

use fastrand::Rng;

use super::{USED, write_padded};
use crate::cases::cache::compare::Build;
use crate::cases::{BARE, OMP_CPU};
use crate::harness::{Scratch, cases};

cases! {
    hip: [LLVM_23] + [LLVM_19] [LLVM_22];
    openmp: [LLVM_22] + [LLVM_19];
}

const SEEDS: u64 = 5;
const SEEDS_OF_THE_WHOLE_MATRIX: u64 = 60;

/// Text for a header, text for the source, and a number to print. `@` stands for a unique suffix.
type Feature = [&'static str; 3];

#[rustfmt::skip]
const OF_CXX: [Feature; 14] = [
    ["namespace m@ { static int a = note(1@); inline int b = note(2@); }", "", "m@::a + m@::b"],
    ["namespace m@::inner { static int a = note(1@); }\nstatic int b@ = m@::inner::a + note(2@);", "", "b@"],
    ["static int a@ = note(1@);", "static int b@ = note(2@);", "a@ + b@"],
    ["inline int a@ = note(1@);", "inline int b@ = note(2@);", "a@ * b@"],
    ["template <class T> int v@ = note(sizeof(T) + 1@);\ninline int f@() { return v@<long>; }", "inline int b@ = note(2@);", "f@() + v@<char>"],
    ["template <class T> struct H@ { static T v; };\ninline int f@() { return H@<int>::v; }", "template <class T> T H@<T>::v = note(1@);", "f@()"],
    ["template <class T> int g@(T);\ninline int f@() { return g@('a'); }", "template <class T> int g@(T x) { return x + 1@; }", "f@()"],
    ["inline auto a@ = [](int x) { return x + 1@; };", "auto b@ = [](int x) { return x * 1@; };", "a@(1) + b@(2)"],
    ["inline int f@() { static int n = note(1@); return [&] { return n++; }(); }", "", "f@() + 3 * f@()"],
    ["struct B@ { virtual int f() { return 1@; } virtual ~B@() {} };", "struct D@ : B@ { int f() override { return B@::f() + 1; } };", "static_cast<B@ &&>(D@()).f()"],
    ["const int c@ = __COUNTER__ + __LINE__;", "const int d@ = __COUNTER__;", "c@ * 100 + d@"],
    ["#pragma pack(push, 1)\nstruct P@ { char a; long b; };\n#pragma pack(pop)", "struct Q@ { char a; long b; };", "sizeof(P@) * sizeof(Q@)"],
    ["template <class T> constexpr int f@() { return __builtin_strlen(__builtin_FILE()) + sizeof __FILE__; }", "", "f@<int>()"],
    ["__attribute__((constructor)) static void c@() { note(1@); }\nstatic struct { int x; } u@{1@};", "static struct { long y; } w@{2};", "measured(u@) + measured(w@)"],
];

/// A preamble must end before each of these, or be set aside.
#[rustfmt::skip]
const HAZARDS: [Feature; 5] = [
    ["int s@ = note(1@);\nstatic int lazy@ = s@ + 1;\ninline int f@() { return lazy@; }", "int early@ = f@();", "early@"],
    ["auto a@ = [](int x) { return x + 1@; };", "auto b@ = [](int x) { return x * 2@; };", "a@(1) + b@(2)"],
    ["#define M@ 1\n#pragma push_macro(\"M@\")\n#undef M@\n#define M@ 2", "#pragma pop_macro(\"M@\")", "M@"],
    ["template <class T> int f@() { return sizeof __BASE_FILE__ + __INCLUDE_LEVEL__; }", "", "f@<int>()"],
    ["#pragma redefine_extname magnitude@ abs", "extern \"C\" int magnitude@(int);", "magnitude@(-1@)"],
];

#[rustfmt::skip]
const OF_HIP: [Feature; 5] = [
    ["static __device__ int x@;\ninline void *f@() { return &x@; }", "__global__ void k@() { x@++; }", "!!f@()"],
    ["inline __device__ long x@;\ninline void *f@() { return &x@; }", "", "!!f@()"],
    ["template <class T> __global__ void k@(T) {}\ninline int f@() { k@<<<1, 1>>>(1); return 0; }", "int g@() { k@<<<1, 1>>>([] __device__ {}); return 0; }", "f@() + g@()"],
    ["enum { E@ } e@;\ntemplate <class T> __global__ void k@(T) {}", "int g@() { k@<<<1, 1>>>(e@); return 0; }", "g@()"],
    ["namespace n@ { __constant__ int c[2]; __managed__ int m; }", "", "n@::m"],
];

#[rustfmt::skip]
const OF_OPENMP: [Feature; 4] = [
    ["inline int f@(int x) {\n#pragma omp target map(x)\nx += 1@;\nreturn x; }", "", "f@(1)"],
    ["template <class T> T f@(T x) {\n#pragma omp target map(x)\nx *= 1@;\nreturn x; }\ninline int g@() { return f@(2); }", "", "g@() + f@(3L)"],
    ["#pragma omp declare target\nint v@ = 1@;\n#pragma omp end declare target\ninline int h@() { return v@; }", "int f@() { int x; v@++;\n#pragma omp target map(x)\nx = h@();\nreturn x; }", "f@()"],
    ["#pragma omp declare reduction(most@ : int : omp_out = omp_in > omp_out ? omp_in : omp_out)", "int f@() { int x = 0;\n#pragma omp target parallel for reduction(most@ : x)\nfor (int i = 0; i < 1@; i++) x = i;\nreturn x; }", "f@()"],
];

const COMMON: &str = "#pragma once\n#ifdef __HIP__\n#include \"bare_hip.h\"\n#endif
extern \"C\" int printf(const char *, ...);
inline int note(int number) { printf(\"initialized %d\\n\", number); return number; }
template <class T> int measured(T) { return sizeof(T); }";

fn hip(t: &Scratch) {
    t.run("gcc -c hip_stand_in.c").ok();
    let flags = format!("{BARE} --offload-arch=gfx90a -x hip");
    compare(t, &OF_HIP, &flags, || _ = t.run("g++ out/unit.o hip_stand_in.o -o unit").ok());
}

fn openmp(t: &Scratch) {
    compare(t, &OF_OPENMP, OMP_CPU, || {
        _ = t.cxx(OMP_CPU).args("out/unit.o -fuse-ld=lld -o unit").ok()
    });
}

fn compare(t: &Scratch, own: &[Feature], flags: &str, link: impl Fn()) {
    let count = if std::env::var_os(xtask::WHOLE_MATRIX).is_some() {
        SEEDS_OF_THE_WHOLE_MATRIX
    } else {
        SEEDS
    };
    let mut with_preamble = 0;
    for seed in (0..count).map(|number| 1000 * u64::from(t.llvm_major()) + number) {
        let random = &mut Rng::with_seed(seed);
        write_pair(t, own, random);
        let level = random.choice(["-O0", "-O2", "-O1 -g"]).unwrap();
        let args = format!("{flags} {level} -w -c unit.cpp -o out/unit.o");
        t.reset_cache();
        Build::run(t, 0, t.clangxx(&args));
        link();
        let expected = printed(t);
        let build = Build::explained(t, 0, t.cxx(&args).env("OFFLOAD_INCREMENTAL", "verify"));
        link();
        assert_eq!(printed(t), expected, "with seed {seed}");
        with_preamble += u64::from(build.jobs.iter().any(|job| job.verdict.contains(USED)));
    }
    assert!(with_preamble > count / 2, "only {with_preamble} of {count} used a preamble");
}

/// The registrations in any order, and all else in its own.
fn printed(t: &Scratch) -> [Vec<String>; 2] {
    let output = t.run("./unit").env("OMP_TARGET_OFFLOAD", "mandatory").ok().stdout;
    let is_registration =
        |line: &String| ["kernel", "variable", "managed"].iter().any(|it| line.starts_with(it));
    let (mut registrations, rest): (Vec<_>, _) =
        output.lines().map(String::from).partition(is_registration);
    registrations.sort();
    [registrations, rest]
}

/// Three headers, each of which the source includes itself or through a small header.
fn write_pair(t: &Scratch, own: &[Feature], random: &mut Rng) {
    t.write("common.h", COMMON);
    let [mut includes, mut definitions, mut prints] = [const { String::new() }; 3];
    for header in 0..3 {
        let mut text = "#include \"../common.h\"\n".to_owned();
        for number in 0..random.usize(1..5) {
            let features = match random.u8(..12) {
                0 if header > 0 => &HAZARDS[..],
                0..5 => own,
                _ => &OF_CXX,
            };
            let feature = random
                .choice(features)
                .unwrap()
                .map(|it| it.replace('@', &format!("{header}{number}")));
            let is_nested =
                !feature[0].contains("pragma") && feature[1].is_empty() && random.bool();
            text += &match is_nested {
                true => format!("inline namespace nested{header}{number} {{\n{}\n}}\n", feature[0]),
                false => format!("{}\n", feature[0]),
            };
            definitions += &format!("{}\n", feature[1]);
            prints += &format!("printf(\"%ld\\n\", long({}));\n", feature[2]);
        }
        let mut guarded = |name: &str, text: &str| match random.bool() {
            true => format!("#pragma once\n{text}"),
            false => format!("#ifndef {name}{header}\n#define {name}{header}\n{text}#endif\n"),
        };
        write_padded(t, &format!("lib/{header}.h"), &guarded("LARGE", &text));
        t.write(
            &format!("lib/small{header}.h"),
            &guarded("SMALL", &format!("#include \"{header}.h\"\nint small();\n")),
        );
        includes +=
            &format!("#include \"lib/{}{header}.h\"\n", random.choice(["", "small"]).unwrap());
    }
    t.write("unit.cpp", &format!("{includes}{definitions}int main() {{\n{prints}}}\n"));
}
