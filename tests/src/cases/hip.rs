//! HIP: defaults, decisions made for each processor, and the real headers and runtime.

use super::{BARE, assert_saxpy_starts, build_saxpy};
use crate::harness::{Scratch, assert_has, assert_lacks, cases, images};

cases! {
    rocprim_compiles_and_links: [LLVM_19, HIP] [LLVM_21, HIP];
    saxpy_links_and_starts: [LLVM_19, HIP] [LLVM_21, HIP];
    gxx_links_an_object: [LLVM_19, HIP] [LLVM_21, HIP];
    the_real_headers_give_clang_23s_code: [LLVM_23, HIP];
    default_processor_is_gfx906: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    each_processor_decides_on_denormals: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    host_flags_stay_with_the_host: [LLVM_19] [LLVM_21] [LLVM_23];
}

const FLUSH: &str = "\"-fdenormal-fp-math-f32=preserve-sign,preserve-sign\"";

fn rocprim_compiles_and_links(t: &Scratch) {
    t.write("empty.cpp", "int main() {}");
    t.cxx("-O1 --offload-arch=gfx90a rocprim_sort.hip empty.cpp").ok();
    t.run("./a.out").ok();
    let code = &images::hip(&t.read("a.out"))["gfx90a"];
    assert_has(&String::from_utf8_lossy(code), &["rocprim"]);
}

fn saxpy_links_and_starts(t: &Scratch) {
    t.cxx("-O2 --offload-arch=gfx906,gfx1030 saxpy.hip").ok();
    assert_eq!(images::names(&images::hip(&t.read("a.out"))), ["gfx1030", "gfx906"]);
    assert_has(&t.ours("offload-dump a.out").ok().stdout, &["gfx1030", "gfx906"]);
    assert_saxpy_starts(t);
}

fn gxx_links_an_object(t: &Scratch) {
    build_saxpy(t);
    t.run("g++ saxpy.o -lamdhip64").extend(t.runtime_flags()).ok();
    images::assert_same(&images::hip(&t.read("a.out")), &images::hip(&t.read("saxpy.o")));
    assert_saxpy_starts(t);
}

fn the_real_headers_give_clang_23s_code(t: &Scratch) {
    // HIP 6.4's headers use these, which clang 23 no longer provides.
    let functions = ["ceil", "floor", "rint"]
        .map(|name| format!("extern \"C\" __device__ double __ocml_{name}_f64(double);\n"));
    t.write("lacking.h", &format!("#define __AMDGCN_WAVEFRONT_SIZE 64\n{}", functions.concat()));
    let flags = "-O2 -cuid=unit -include lacking.h --offload-arch=gfx906,gfx90a saxpy.hip \
        --rocm-device-lib-path=/usr/lib/llvm-21/lib/clang/21/amdgcn/bitcode";
    t.cxx(flags).ok();
    t.clangxx(flags).args("-c").ok();
    images::assert_same(&images::hip(&t.read("a.out")), &images::hip(&t.read("saxpy.o")));
    assert_saxpy_starts(t);
}

fn default_processor_is_gfx906(t: &Scratch) {
    t.cc(BARE).args("-c kernel.hip").ok();
    assert_eq!(images::names(&images::hip(&t.read("kernel.o"))), ["gfx906"]);
}

fn each_processor_decides_on_denormals(t: &Scratch) {
    let processors = ["gfx803", "gfx900", "gfx906", "x86-64"];
    for (flag, expected) in [
        ("", [true, false, false, false]),
        ("-fgpu-flush-denormals-to-zero", [true, true, true, false]),
        ("-fno-gpu-flush-denormals-to-zero", [false; 4]),
    ] {
        let args = format!("-### -c kernel.hip {BARE} --offload-arch=gfx900,gfx803,gfx906 {flag}");
        for plan in [t.clang(&args).ok().stderr, t.cc(&args).ok().stderr] {
            assert_eq!(processors.map(|name| compile_for(&plan, name).contains(FLUSH)), expected);
        }
    }
}

fn host_flags_stay_with_the_host(t: &Scratch) {
    let args = "-c kernel.hip --target=x86_64-linux-gnu -march=haswell -nocudainc -nogpulib \
        --offload-arch=gfx803,gfx900";
    let plan = t.cc(args).args("-###").env("OFFLOAD_SDK_DIR", t.path("no-sdk")).ok().stderr;
    assert_has(compile_for(&plan, "gfx803"), &["\"-triple\" \"amdgcn-amd-amdhsa\"", FLUSH]);
    assert_lacks(compile_for(&plan, "gfx900"), &[FLUSH]);
    assert_has(compile_for(&plan, "haswell"), &["\"-triple\" \"x86_64-unknown-linux-gnu\""]);
    assert_lacks(compile_for(&plan, "haswell"), &[FLUSH]);

    t.cc(args).env("OFFLOAD_SDK_DIR", t.path("no-sdk")).ok();
    assert_eq!(images::names(&images::hip(&t.read("kernel.o"))), ["gfx803", "gfx900"]);
}

/// The first line of `-###` that compiles for a processor.
fn compile_for<'a>(plan: &'a str, processor: &str) -> &'a str {
    let flag = format!("\"-target-cpu\" \"{processor}\"");
    let line = plan.lines().find(|line| line.contains(&flag));
    line.unwrap_or_else(|| panic!("nothing compiles for {processor}"))
}
