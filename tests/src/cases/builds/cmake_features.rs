//! What CMake does beyond plain compiles, on a machine where nothing is set but the compiler.

use std::path::Path;

use xtask::sdk::joined;

use crate::harness::{Scratch, assert_has, assert_lacks, binaries_dir, cases};

cases! {
    as_the_compiler: [LLVM_21, HIP, CUDA];
    as_a_launcher: [LLVM_21, HIP, CUDA];
    the_doctors_lines_work: [LLVM_21, HIP];
}

/// A C library, a C++20 module, and kernels through CMake's languages and through `hip::device`.
const LISTS: &str = "cmake_minimum_required(VERSION 3.28)
    project(parts C CXX HIP CUDA)
    set(CMAKE_CXX_STANDARD 20)
    set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
    set(CMAKE_POSITION_INDEPENDENT_CODE ON)
    find_package(hip REQUIRED)

    add_library(plain STATIC plain.c)
    add_library(numbers STATIC)
    target_sources(numbers PUBLIC FILE_SET CXX_MODULES FILES numbers.cppm)
    add_library(language STATIC language.hip)
    target_compile_options(language PRIVATE -nogpuinc)
    add_library(package SHARED package.cpp)
    set_target_properties(package PROPERTIES CXX_SCAN_FOR_MODULES OFF)
    target_link_libraries(package PRIVATE hip::device)
    add_library(nvidia SHARED nvidia.cu)

    add_executable(program main.cpp)
    set_target_properties(program PROPERTIES LINKER_LANGUAGE CXX)
    target_precompile_headers(program PRIVATE <cstdio>)
    target_link_libraries(program plain numbers language package)";

/// Clang itself refuses a header that was precompiled as C++ in a HIP compile.
const KERNELS_WITH_PRECOMPILED_HEADER: &str =
    "target_precompile_headers(package PRIVATE <cstddef>)";

const ARCHITECTURES: &str = "-DGPU_TARGETS=gfx90a;gfx1100 -DCMAKE_HIP_ARCHITECTURES=gfx90a;gfx1100 \
    -DCMAKE_CUDA_ARCHITECTURES=80";

fn write_project(t: &Scratch) {
    let write = |name: &str, text: &str| t.write(&format!("project/{name}"), text);
    write("CMakeLists.txt", &format!("{LISTS}\n{KERNELS_WITH_PRECOMPILED_HEADER}\n"));
    write("plain.c", "#include <stddef.h>\nint plain(void) { return 1; }");
    write(
        "numbers.cppm",
        "module;\n#include <stddef.h>\nexport module numbers;\nexport int two() { return 2; }",
    );
    for (name, include) in [
        ("language.hip", "#include \"../bare_hip.h\""),
        ("package.cpp", "#include <hip/hip_runtime.h>"),
        ("nvidia.cu", ""),
    ] {
        let (stem, _) = name.split_once('.').unwrap();
        let kernel = format!("__global__ void {stem}_kernel(int *x) {{ *x = 1; }}");
        write(
            name,
            &format!(
                "{include}\n{kernel}\nint {stem}() {{ {stem}_kernel<<<1, 1>>>(nullptr); return 3; }}"
            ),
        );
    }
    write(
        "main.cpp",
        "import numbers;\nextern \"C\" int plain();\nint language(), package();
        int main() { std::printf(\"%d\\n\", plain() + two() + language() + package()); }",
    );
}

fn build_and_check(t: &Scratch, settings: impl Fn(&str) -> Vec<std::ffi::OsString>) {
    write_project(t);
    let configure = t.run("cmake -G Ninja -S project -B build").args(ARCHITECTURES);
    configure.extend(["C", "CXX", "HIP", "CUDA"].into_iter().flat_map(settings)).ok();
    let log = t.run("ninja -C build").env("OFFLOAD_EXPLAIN", "1").ok().stdout;
    assert_has(
        &log,
        &["language.hip' for gfx90a", "package.cpp' for gfx1100", "nvidia.cu' for sm_80"],
    );
    assert_eq!(t.run("./build/program").ok().stdout, "9\n");
    for (file, parts) in [
        ("program", ["language_kernel", "gfx90a", "gfx1100"]),
        ("libpackage.so", ["package_kernel", "gfx90a", "gfx1100"]),
        ("libnvidia.so", ["nvidia_kernel", "sm_80", "sm_80"]),
    ] {
        assert_has(&t.ours("offload-dump --kernels").arg(file).inside("build").ok().stdout, &parts);
    }
    assert_has(&t.run("ninja -C build").ok().stdout, &["no work to do"]);
}

fn setting(language: &str, name: &str, program: &Path) -> std::ffi::OsString {
    joined(&format!("-DCMAKE_{language}_{name}="), program)
}

fn as_the_compiler(t: &Scratch) {
    build_and_check(t, |language| {
        let name = if language == "C" { "offload-cc" } else { "offload-c++" };
        vec![setting(language, "COMPILER", &binaries_dir().join(name))]
    });
}

fn as_a_launcher(t: &Scratch) {
    build_and_check(t, |language| {
        let clang = t.compiler_dir().join(if language == "C" { "clang" } else { "clang++" });
        let ours = binaries_dir().join("offload-cc");
        vec![setting(language, "COMPILER", &clang), setting(language, "COMPILER_LAUNCHER", &ours)]
    });
}

fn the_doctors_lines_work(t: &Scratch) {
    t.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.28)\nproject(p C CXX HIP)\nadd_library(k kernel.hip)\n\
        set_target_properties(k PROPERTIES HIP_ARCHITECTURES gfx90a)\ntarget_compile_options(k PRIVATE -nogpuinc)\n");
    t.write(
        "Makefile",
        "all:\n\t$(HIPCC) -nogpuinc --offload-arch=gfx90a -c kernel.hip\n\t$(CC) -c answer.c\n",
    );
    let report = t.ours("offload-cc --offload-doctor").ok().stdout;
    assert_lacks(&report, &["CMAKE_CUDA_COMPILER", "export"]);
    let line = |start| report.lines().map(str::trim).find(|line| line.starts_with(start)).unwrap();
    for script in [format!("{} && cmake --build build", line("cmake ")), line("make ").into()] {
        let said = t.run("sh -c").arg(script).env("OFFLOAD_EXPLAIN", "1").ok().stderr;
        assert_has(&said, &["kernel.hip' for gfx90a"]);
    }
}
