//! A project with a static and a shared library, through CMake. Ninja has the driver as its
//! compiler, and make has it as a launcher.

use xtask::sdk::{CMAKE, HIP, joined};

use crate::harness::{Cmd, Scratch, assert_has, assert_lacks, binaries_dir, cases};

cases! {
    sycl_with_ninja: [DPCPP, CMAKE, TOOLS];
    sycl_with_make: [DPCPP, CMAKE, TOOLS];
    hip_with_ninja: [LLVM_19, HIP, CMAKE, TOOLS];
    hip_with_make: [LLVM_19, HIP, CMAKE, TOOLS];
    cuda_with_ninja: [LLVM_19, CUDA, CMAKE, TOOLS];
    cuda_with_make: [LLVM_19, CUDA, CMAKE, TOOLS];
    openmp_with_ninja: [LLVM_19, CMAKE, TOOLS];
    openmp_with_make: [LLVM_19, CMAKE, TOOLS];
}

#[derive(Clone, Copy, PartialEq)]
enum Generator {
    Ninja,
    Make,
}

struct Model {
    /// CMake's name for the language.
    language: &'static str,
    extension: &'static str,
    settings: &'static str,
    /// A macro that only the device's compile defines.
    on_device: &'static str,
    /// A function `NAME`, whose kernel gives `VALUE`.
    source: &'static str,
    processors: &'static [&'static str],
    runs_here: bool,
}

const OPENMP: Model = Model {
    language: "CXX",
    extension: "cpp",
    settings: "find_package(OpenMP REQUIRED)
        link_libraries(OpenMP::OpenMP_CXX)
        add_compile_options(-fopenmp-targets=x86_64-pc-linux-gnu -Xopenmp-target -DON_DEVICE)",
    on_device: "ON_DEVICE",
    source: "int NAME() {
        int result = 0;
        #pragma omp target map(from : result)
        result = VALUE;
        return result;
    }",
    processors: &["x86_64-pc-linux-gnu"],
    runs_here: true,
};

const SYCL: Model = Model {
    language: "CXX",
    extension: "cpp",
    settings: "add_link_options(-fsycl)
        set_source_files_properties(static.cpp shared.cpp PROPERTIES COMPILE_OPTIONS -fsycl)",
    on_device: "__SYCL_DEVICE_ONLY__",
    source: "#include <sycl/usm.hpp>
    int NAME() {
        sycl::queue queue;
        int *result = sycl::malloc_shared<int>(1, queue);
        queue.single_task([=] { *result = VALUE; }).wait();
        return *result;
    }",
    processors: &["spir64"],
    runs_here: true,
};

/// The real headers take most of a compile's time, so only the shared library has them.
const KERNEL: &str = "#if defined(BARE)
    #include BARE
    #elif defined(__HIP__)
    #include <hip/hip_runtime.h>
    #endif
    static __global__ void store(int *result) { *result = VALUE; }
    int NAME() { store<<<1, 1>>>(nullptr); return 0; }";

const HIP_MODEL: Model = Model {
    language: "HIP",
    extension: "hip",
    settings: r#"set(CMAKE_HIP_ARCHITECTURES gfx906 gfx90a)
        set_source_files_properties(static.hip main.hip PROPERTIES
            COMPILE_OPTIONS -nogpuinc COMPILE_DEFINITIONS BARE="../bare_hip.h")"#,
    on_device: "__HIP_DEVICE_COMPILE__",
    source: KERNEL,
    processors: &["gfx906", "gfx90a"],
    runs_here: false,
};

const CUDA_MODEL: Model = Model {
    language: "CUDA",
    extension: "cu",
    settings: r#"set(CMAKE_CUDA_ARCHITECTURES 80 89)
        set_source_files_properties(static.cu main.cu PROPERTIES
            COMPILE_OPTIONS -nogpuinc COMPILE_DEFINITIONS BARE="../bare_cuda.h")"#,
    on_device: "__CUDA_ARCH__",
    source: KERNEL,
    processors: &["sm_80", "sm_89"],
    runs_here: false,
};

fn openmp_with_ninja(t: &Scratch) {
    OPENMP.build_and_edit(t, Generator::Ninja);
}

fn openmp_with_make(t: &Scratch) {
    OPENMP.build_and_edit(t, Generator::Make);
}

fn sycl_with_ninja(t: &Scratch) {
    SYCL.build_and_edit(t, Generator::Ninja);
}

fn sycl_with_make(t: &Scratch) {
    SYCL.build_and_edit(t, Generator::Make);
}

fn hip_with_ninja(t: &Scratch) {
    HIP_MODEL.build_and_edit(t, Generator::Ninja);
}

fn hip_with_make(t: &Scratch) {
    HIP_MODEL.build_and_edit(t, Generator::Make);
}

fn cuda_with_ninja(t: &Scratch) {
    CUDA_MODEL.build_and_edit(t, Generator::Ninja);
}

fn cuda_with_make(t: &Scratch) {
    CUDA_MODEL.build_and_edit(t, Generator::Make);
}

impl Model {
    fn build_and_edit(&self, t: &Scratch, generator: Generator) {
        self.write_project(t);
        self.configure(t, generator).ok();
        cmake(t, "--build build").ok();
        for file in ["build/program", "build/libshared.so"] {
            assert_has(&t.ours("offload-dump").arg(file).ok().stdout, self.processors);
        }
        self.assert_prints(t, "40 2\n");

        let before = t.read("build/program");
        t.write("project/device.h", "#define VALUE 41\n");
        let log = cmake(t, "--build build").ok().stdout;
        let object = |name| format!("{name}.{}.o", self.extension);
        assert_has(&log, &[&object("static")]);
        assert_lacks(&log, &[&object("shared"), &object("main")]);
        assert!(t.read("build/program") != before, "the edit did not reach the program");
        self.assert_prints(t, "41 2\n");
    }

    fn write_project(&self, t: &Scratch) {
        let Self { language, extension, settings, on_device, source, .. } = self;
        let write = |name, text: &str| t.write(&format!("project/{name}.{extension}"), text);
        let value =
            format!("#ifdef {on_device}\n#include \"device.h\"\n#else\n#define VALUE 0\n#endif");
        t.write("project/device.h", "#define VALUE 40\n");
        write("static", &format!("{value}\n#define NAME from_static\n{source}\n"));
        write("shared", &format!("#define VALUE 2\n#define NAME from_shared\n{source}\n"));
        write(
            "main",
            "#include <stdio.h>
            int from_static(), from_shared();
            int main() { printf(\"%d %d\\n\", from_static(), from_shared()); }",
        );
        let lists = format!(
            "cmake_minimum_required(VERSION 3.28)
            project(parts {language})
            {settings}
            add_library(static STATIC static.{extension})
            add_library(shared SHARED shared.{extension})
            add_executable(program main.{extension})
            target_link_libraries(program static shared)"
        );
        t.write("project/CMakeLists.txt", &lists);
    }

    fn configure<'a>(&self, t: &'a Scratch, generator: Generator) -> Cmd<'a> {
        let variable = |name| format!("-DCMAKE_{}_{name}=", self.language);
        let ours = binaries_dir();
        let configure = cmake(t, "-S project -B build");
        let configure = match generator {
            Generator::Ninja => configure
                .arg("-GNinja")
                .arg(joined(&variable("COMPILER"), &ours.join("offload-c++"))),
            Generator::Make => configure
                .arg("-GUnix Makefiles")
                .arg(joined(&variable("COMPILER"), &t.compiler_dir().join("clang++")))
                .extend(
                    ["COMPILER_LAUNCHER", "LINKER_LAUNCHER"]
                        .map(|name| joined(&variable(name), &ours.join("offload-cc"))),
                ),
        };
        // CMake tries the compiler without its launcher, so clang must be told where the SDKs are.
        let flags = t.sdk_flags().join(" ".as_ref());
        let configure = configure.arg(joined(&variable("FLAGS"), flags.as_ref()));
        match self.language {
            "HIP" => {
                let root = t.sdk_dir.prefix(&HIP).join("usr");
                // HIP 5.2 looks for this beside the compiler, unless it is told.
                let builtins = t.run("gcc -print-libgcc-file-name").ok().stdout;
                configure
                    .arg(format!("-DCLANGRT_BUILTINS={}", builtins.trim_end()))
                    .arg(
                        "-DCMAKE_TRY_COMPILE_PLATFORM_VARIABLES=CLANGRT_BUILTINS;CMAKE_PREFIX_PATH",
                    )
                    .arg(joined("-DCMAKE_HIP_COMPILER_ROCM_ROOT=", &root))
                    .arg(joined("-DCMAKE_PREFIX_PATH=", &root))
                    .env("LIBRARY_PATH", t.sdk_dir.lib_dir(&HIP))
            }
            "CUDA" => configure.arg(joined("-DCUDAToolkit_ROOT=", &t.sdk_dir.cuda_toolkit())),
            _ => configure,
        }
    }

    /// A GPU's program can only be started.
    fn assert_prints(&self, t: &Scratch, expected: &str) {
        let printed = t.run("./build/program").env("OMP_TARGET_OFFLOAD", "MANDATORY").ok().stdout;
        assert_eq!(printed, if self.runs_here { expected } else { "0 0\n" });
    }
}

fn cmake<'a>(t: &'a Scratch, args: &str) -> Cmd<'a> {
    t.tool(&CMAKE, "cmake").args(args).env("OFFLOAD_CLANG", t.compiler_dir().join("clang"))
}
