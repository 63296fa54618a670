//! Finding compilers, SDKs and runtimes.

use std::fs;
use std::os::unix::fs::symlink;

use xtask::sdk::{CUDA, HIP, joined};

use super::{BARE, OMP_CPU, assert_saxpy_starts, run_on_device};
use crate::harness::{Scratch, assert_has, cases, images};

cases! {
    openmp_needs_no_setting: [LLVM_19, HIP, CUDA];
    hip_needs_no_setting: [LLVM_19, HIP];
    clang_is_found_under_a_versioned_name: [LLVM_19] [LLVM_22];
    the_variable_names_clang: [LLVM_22];
    cuda_is_found_in_either_layout: [LLVM_19, CUDA];
    rocm_is_found_in_debians_layout: [LLVM_19, HIP];
    sdks_load_nothing_from_the_system: [LLVM_19, HIP] [LLVM_22, HIP];
}

fn openmp_needs_no_setting(t: &Scratch) {
    t.ours("offload-cc main.c squares.c").args(OMP_CPU).ok();
    assert_eq!(run_on_device(t), "device 385\n");
    t.ours("offload-cc -O2 -fopenmp --offload-arch=gfx90a,sm_89 dot.c").ok();
    assert_eq!(images::openmp(&t.read("a.out")).len(), 2);
}

fn hip_needs_no_setting(t: &Scratch) {
    t.ours("offload-c++ saxpy.hip").ok();
    assert_saxpy_starts(t);
}

fn clang_is_found_under_a_versioned_name(t: &Scratch) {
    let version = t.llvm("clang -dumpversion").ok().stdout;
    let major = version.split('.').next().unwrap();
    fs::create_dir(t.path("bin")).unwrap();
    symlink(t.compiler_dir().join("clang"), t.path(&format!("bin/clang-{major}"))).unwrap();

    let driver = t.ours("offload-cc -c kernel.hip").args(BARE);
    driver.env("PATH", t.path("bin")).env("OFFLOAD_SDK_DIR", t.path("no-sdk")).ok();
    assert_has(&compiler_of_object(t), &[&format!("clang version {major}.")]);
}

fn the_variable_names_clang(t: &Scratch) {
    let clang = t.compiler_dir().join("clang");
    t.ours("offload-cc -c kernel.hip").args(BARE).env("OFFLOAD_CLANG", clang).ok();
    assert_has(&compiler_of_object(t), &["clang version 22."]);
}

fn cuda_is_found_in_either_layout(t: &Scratch) {
    let conda = t.sdk_dir.prefix(&CUDA);
    let compile = || {
        t.cc("-c -fopenmp --offload-arch=sm_89 squares.c").env("OFFLOAD_SDK_DIR", t.path("no-sdk"))
    };
    for compile in [
        compile().extend(t.sdk_dir.clang_flags(&CUDA)),
        compile().arg(joined("--cuda-path=", &conda)),
        compile().env("CUDA_PATH", &conda),
    ] {
        compile.ok();
        assert!(
            images::openmp(&t.read("squares.o"))["nvptx64-nvidia-cuda sm_89"]
                .starts_with(b"\x7fELF")
        );
    }
}

fn rocm_is_found_in_debians_layout(t: &Scratch) {
    let rocm = t.sdk_dir.prefix(&HIP).join("usr");
    let ocml = t.sdk_dir.lib_dir(&HIP).join("amdgcn/bitcode/ocml.bc");
    let plan = || t.cxx("-### -c saxpy.hip").env("OFFLOAD_SDK_DIR", t.path("no-sdk"));
    for plan in [plan().arg(joined("--rocm-path=", &rocm)), plan().env("ROCM_PATH", &rocm)] {
        assert_has(&plan.ok().stderr, &[ocml.to_str().unwrap()]);
    }
}

fn sdks_load_nothing_from_the_system(t: &Scratch) {
    for file in [
        t.compiler_dir().join("clang"),
        t.compiler_dir().join("ld.lld"),
        t.compiler_dir().join("../lib/libomptarget.so"),
        t.sdk_dir.lib_dir(&HIP).join("libamdhip64.so"),
    ] {
        let libraries = t.run("ldd").arg(file).ok().stdout;
        let stems = ["libLLVM", "libclang", "libomp", "libamd", "libhsa", "libz3", "not found"];
        let wanted = |line: &&str| stems.iter().any(|stem| line.contains(stem));
        let lines: Vec<_> = libraries.lines().filter(wanted).collect();
        assert!(!lines.is_empty());
        for line in lines {
            assert_has(line, &[t.sdk_dir.root().to_str().unwrap()]);
        }
    }
}

fn compiler_of_object(t: &Scratch) -> String {
    t.run("readelf --string-dump=.comment kernel.o").ok().stdout
}
