//! An image that is linked from pieces must mean what the whole one does.

use xtask::code_object::{self, Likeness, Listing};
use xtask::sdk::HIP;

use super::{STATE, built, write_heavy};
use crate::cases::cache::compare::Build;
use crate::cases::cache::{DEVICE, INCREMENTAL, hip_command};
use crate::harness::{Scratch, assert_has, cases, images};

cases! {
    state_exists_once: [LLVM_21, HIP] + [LLVM_19, HIP] [LLVM_22, HIP] [LLVM_23, HIP];
    a_large_table_is_shared: [LLVM_19, HIP];
    a_large_function_is_not_copied: [LLVM_19, HIP];
    the_same_operations_are_fused: [LLVM_23, HIP] + [LLVM_19, HIP];
    printf_and_assert: [LLVM_21, HIP] + [LLVM_19, HIP];
    a_large_device_link_has_partitions: [LLVM_19, HIP] [LLVM_23, HIP];
    the_comparison_finds_a_fault: [LLVM_19, HIP];
}

const STATE_OF_HIP: &str = "__managed__ int managed;
struct Started { __device__ Started() { own = 9; } };
__device__ Started started;
__device__ __attribute__((constructor)) void start() { *(volatile int *)&own = visible; }
TWICE(manage, *p = managed++)";

fn listing(t: &Scratch, build: &Build) -> Listing {
    listing_of(t, images::hip(&build.files["out/unit.o"]))
}

fn listing_of(t: &Scratch, images: images::Images) -> Listing {
    let elf = images.into_values().next().unwrap();
    t.write("image", &elf);
    if !t.path("reader").exists() {
        let reader = t.clang("-o reader").arg(code_object::metadata_reader()).arg("-lamd_comgr");
        let libraries = t.sdk_dir.prefix(&HIP).join("usr/lib/x86_64-linux-gnu");
        let flags = ["-L", "-Wl,-rpath,"].map(|flag| xtask::sdk::joined(flag, &libraries));
        reader.extend(flags.into_iter().filter(|_| !t.is_in_sid())).fixture();
    }
    let disassembly = t.llvm("llvm-objdump -d image").ok().stdout;
    Listing { elf, disassembly, metadata: t.run("./reader image").ok().stdout }
}

/// Leaves the split image in `image`.
#[track_caller]
fn likeness(t: &Scratch, whole: &Build, split: &Build) -> Likeness {
    assert_has(split.compile(DEVICE), &["kernels, and reused"]);
    code_object::compare(&listing(t, whole), &listing(t, split)).unwrap()
}

fn whole(t: &Scratch, args: &str) -> Build {
    Build::run(t, 0, hip_command(t, args).arg("--no-offload-cache"))
}

fn state_exists_once(t: &Scratch) {
    write_heavy(t, &format!("{STATE}\n{STATE_OF_HIP}"));
    for flags in ["", "-g"] {
        let args = format!("{flags} -fgpu-allow-device-init unit.hip");
        let (whole, split) = (whole(t, &args), built(t, &args));
        assert_has(split.compile(DEVICE), &["of 21 kernels", "; 5 stay together"]);
        assert_eq!(split.messages, "");
        let likeness = likeness(t, &whole, &split);
        assert!(likeness.kernels > 19 && likeness.same >= 8, "{}", likeness.same);
        let symbols = t.llvm("llvm-nm --demangle image").ok().stdout;
        for name in ["count()::calls", "count_here()::calls", " own", "__hip_cuid_"] {
            assert_eq!(symbols.matches(name).count(), 1, "{name} in {symbols}");
        }
        assert_eq!(symbols.matches("amdgcn.device.init.kd").count(), 1, "{symbols}");
        assert_has(
            &t.ours("offload-dump --kernels out/unit.o").ok().stdout,
            &["scale<7>", "virtuals<2>"],
        );
    }
    assert_has(&t.llvm("llvm-dwarfdump --verify image").ok().stdout, &["No errors"]);
    for (name, parts) in [
        ("scale<5>", ["DW_AT_low_pc", "DW_AT_decl_line\t(5)"]),
        ("memory<1>", ["DW_AT_low_pc", "unit.hip"]),
        ("visible", ["DW_AT_location", "unit.hip"]),
        ("calls", ["DW_AT_location", "unit.hip"]),
    ] {
        assert_has(&t.llvm(format!("llvm-dwarfdump --name={name} image")).ok().stdout, &parts);
    }
}

fn a_large_table_is_shared(t: &Scratch) {
    // The second is too large to be read with each kernel.
    [4000, 9000].into_iter().for_each(|length| assert_table_is_shared(t, length));
}

fn assert_table_is_shared(t: &Scratch, length: usize) {
    let values = String::from_iter((0..length).map(|it| format!("{},", it * it)));
    let start = format!(
        "static __device__ const int named[] = {{{values}}};
        template <int N> __global__ void look(int *p) {{ const int local[] = {{1, {values}}}; *p = named[*p] + local[p[N]]; }}
        template __global__ void look<1>(int *);\ntemplate __global__ void look<2>(int *);
        __global__ void also(int *p) {{ *p = named[p[3]]; }}"
    );
    write_heavy(t, &start);
    let size = likeness(t, &whole(t, "unit.hip"), &built(t, "unit.hip")).size;
    assert!(size < 1.1, "{size}");
}

fn a_large_function_is_not_copied(t: &Scratch) {
    let start = "__attribute__((noinline)) __device__ void large(volatile int *p) { FOUR(FOUR(FOUR(FOUR(++*p;)))) }
        #define CALL(n) __global__ void call##n(int *p) { large(p + n); }\nCALL(1) CALL(2) CALL(3)";
    write_heavy(t, start);
    let split = built(t, "unit.hip");
    assert_has(split.compile(DEVICE), &["of 11 kernels", "; 3 stay together"]);
    likeness(t, &whole(t, "unit.hip"), &split);
    assert_eq!(t.llvm("llvm-nm image").ok().stdout.matches("largePVi\n").count(), 1);
}

fn the_same_operations_are_fused(t: &Scratch) {
    let start = "extern \"C\" __global__ void fused(float *p) {\n#pragma clang fp contract(off)\n*p = p[1] * p[2] + p[3]; }";
    write_heavy(t, start);
    for flags in ["", "-ffp-contract=fast", "-Xoffload-linker -plugin-opt=-fp-contract=fast"] {
        let args = format!("{flags} unit.hip");
        let fuses = |build| listing(t, &build).disassembly.contains("v_fma");
        assert_eq!(fuses(built(t, &args)), fuses(whole(t, &args)), "with {flags}");
    }
}

fn printf_and_assert(t: &Scratch) {
    let start = "template <int N> __global__ void say(int *p) { assert(*p); printf(\"%d\\n\", N); }
        template __global__ void say<1>(int *);\ntemplate __global__ void say<2>(int *);";
    write_heavy(t, start);
    t.write("bare_hip.h", "#include <hip/hip_runtime.h>\n#include <cassert>\n");
    let command = || t.cxx(format!("--offload-arch={DEVICE} -O2 -c unit.hip -o out/unit.o"));
    let split = Build::explained(t, 0, command().arg(INCREMENTAL));
    let whole = Build::run(t, 0, command().arg("--no-offload-cache"));
    let Likeness { kernels, size, .. } = likeness(t, &whole, &split);
    assert!(kernels == 10 && size < 1.1, "{kernels} {size}");
    assert_eq!(listing(t, &split).metadata.matches("hidden_hostcall_buffer").count(), 2);
}

fn a_large_device_link_has_partitions(t: &Scratch) {
    let table = format!("char large[] = \"{}\";", "table".repeat(40_000));
    write_heavy(
        t,
        &format!("__device__ int n;\n__global__ void count() {{ n++; }}\n__device__ {table}"),
    );
    let region =
        |name| format!("void {name}(int i) {{\n#pragma omp target map(i)\ni = large[i];\n}}\n");
    let regions = region("first") + &region("second");
    t.write(
        "unit.c",
        &format!("#pragma omp declare target\n{table}\n#pragma omp end declare target\n{regions}"),
    );
    for (args, read) in [
        (
            "-fgpu-rdc -nogpuinc -no-hip-rt -Wno-unused-command-line-argument unit.hip",
            images::hip as fn(&[u8]) -> _,
        ),
        ("-fopenmp unit.c", images::openmp),
    ] {
        if t.is_in_sid() && args.contains("openmp") {
            continue;
        }
        let link = format!("--offload-arch={DEVICE} -O2 -fPIC -shared -fuse-ld=lld -v {args}");
        let [whole, split] = ["", INCREMENTAL].map(|flag| {
            let said = t
                .cc(&link)
                .args(flag)
                .args(if args.contains("hip") { "-nogpulib" } else { "" })
                .ok()
                .stderr;
            assert_eq!(said.contains("--lto-partitions=8"), flag == INCREMENTAL);
            listing_of(t, read(&t.read("a.out")))
        });
        assert!(code_object::compare(&whole, &split).unwrap().kernels > 1);
        assert!(
            t.llvm("llvm-readelf --notes image").ok().stdout.matches("amdhsa.kernels").count() > 1
        );
    }
}

fn the_comparison_finds_a_fault(t: &Scratch) {
    let image = |start: &str| {
        write_heavy(t, &format!("__device__ int a, b;\n{start}"));
        listing(t, &whole(t, "unit.hip"))
    };
    let right = image("extern \"C\" __global__ void k(int) { a++; }");
    for (start, fault) in [
        ("extern \"C\" __global__ void k(int) { b++; }", "k does not reach {\"a\"}"),
        ("extern \"C\" __global__ void k(long) { a++; }", "k .args/0/.size"),
        ("", "only one exports"),
    ] {
        let error = code_object::compare(&right, &image(start)).err().unwrap();
        assert_has(&error.to_string(), &[fault]);
    }
}
