//! The table of SDKs.

use crate::workspace::RELEASED_COMMIT;

/// A set of real tools, installed into a prefix of its own.
#[derive(Debug, PartialEq, Eq)]
pub struct Sdk {
    /// The name of its directory in the SDK directory, unless it is a part of the sid tree.
    pub name: &'static str,
    pub(super) source: Source,
    pub(super) packages: &'static [&'static str],
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Source {
    /// Debian packages and all that they depend on.
    Debian {
        /// Where the SDK keeps libraries, besides the multiarch directories.
        library_dirs: &'static [&'static str],
    },
    /// conda-forge packages.
    Conda { licence: &'static str, dependencies: bool },
    /// conda-forge packages with Python among them, and then these from PyPI.
    Python { licence: &'static str, requirements: &'static [&'static str] },
    /// Sid's packages and all that they depend on, as a tree to enter.
    SidTree {
        /// Patterns for large paths that nothing here uses.
        left_out: &'static [&'static str],
        /// Packages that apt will not install beside the others, though their files fit.
        conflicting: &'static [&'static str],
    },
    /// A second tree, with all of `SID` and these packages.
    SidTreeWithMore { left_out: &'static [&'static str] },
    /// A directory of `SID`, as it is named inside.
    PartOfSid { directory: &'static str },
    /// Sid's packages, without what they depend on.
    SidPackages,
    /// Files and directories of a crate.
    Crate { licence: &'static str, paths: &'static [&'static str] },
    /// This project's programs, built from a commit of the checkout's history.
    History { commit: &'static str },
}

impl Sdk {
    /// Whether its programs run only inside the sid tree.
    pub fn is_in_sid(&self) -> bool {
        matches!(
            self.source,
            Source::SidTree { .. } | Source::SidTreeWithMore { .. } | Source::PartOfSid { .. }
        )
    }

    /// The SDKs without which it cannot be used.
    pub(super) fn foundations(&self) -> &'static [&'static Sdk] {
        match self.source {
            Source::SidTree { .. } => &[&TOOLS],
            Source::SidTreeWithMore { .. } | Source::PartOfSid { .. } => &[&SID],
            _ => &[],
        }
    }
}

/// LLVM 19, with the sanitizers' runtimes, and OpenMP's for the host and for AMD and NVIDIA GPUs.
pub const LLVM_19: Sdk = Sdk {
    name: "llvm-19",
    source: Source::Debian { library_dirs: &["usr/lib/llvm-19/lib"] },
    packages: &[
        "clang-19",
        "clang-tools-19",
        "lld-19",
        "llvm-19",
        "libomp-19-dev",
        "libclang-rt-19-dev",
    ],
};

/// LLVM 22, with the OpenMP runtime for the host device.
pub const LLVM_22: Sdk = Sdk {
    name: "llvm-22",
    source: Source::Debian { library_dirs: &["usr/lib/llvm-22/lib"] },
    packages: &[
        "clang-22",
        "clang-tools-22",
        "lld-22",
        "llvm-22",
        "llvm-22-tools",
        "libomp-22-dev",
        "liboffload-22-dev",
    ],
};

/// HIP's headers, runtime and device libraries, and rocPRIM.
pub const HIP: Sdk = Sdk {
    name: "hip",
    source: Source::Debian { library_dirs: &[] },
    packages: &["libamdhip64-dev", "rocm-device-libs", "librocprim-dev"],
};

/// AMD's device libraries for code object v6, which DPC++ needs and HIP 5.2's lack.
pub const ROCM_DEVICE_LIBS: Sdk = Sdk {
    name: "rocm-device-libs",
    source: Source::Conda { licence: "the NCSA open source licence", dependencies: false },
    packages: &["rocm-device-libs=6.4.3"],
};

/// Intel's compiler from SPIR-V to its GPUs' code.
pub const OCLOC: Sdk = Sdk {
    name: "ocloc",
    source: Source::Debian { library_dirs: &[] },
    packages: &["intel-opencl-icd"],
};

/// Programs that the end-to-end cases run and a fresh machine may lack.
pub const TOOLS: Sdk = Sdk {
    name: "tools",
    source: Source::Debian { library_dirs: &[] },
    packages: &["bubblewrap", "make", "mold", "ninja-build", "spirv-tools", "strace"],
};

/// GDB, which reads the host's debug information.
pub const DEBUGGER: Sdk = Sdk {
    name: "debugger",
    source: Source::Debian { library_dirs: &[] },
    packages: &["gdb-minimal"],
};

/// The shells and the formatter that read our completions and manual, and what the GPU kit needs.
pub const SHELLS: Sdk = Sdk {
    name: "shells",
    source: Source::Debian { library_dirs: &["usr/lib/man-db"] },
    packages: &["fish", "man-db", "shellcheck", "xz-utils", "zsh"],
};

/// CMake. Debian's is too old to find Debian's HIP.
pub const CMAKE: Sdk = Sdk {
    name: "cmake",
    source: Source::Conda { licence: "the BSD 3-clause licence", dependencies: true },
    packages: &["cmake=4.1"],
};

/// The compiler caches that the benchmarks compare ours with.
pub const CACHES: Sdk = Sdk {
    name: "caches",
    source: Source::Conda {
        licence: "the GPL, version 3 (ccache) and the Apache licence 2.0 (sccache)",
        dependencies: true,
    },
    packages: &["ccache=4.14", "sccache=0.11.0"],
};

/// The servers on which the shared cache is tested and measured.
pub const SERVERS: Sdk = Sdk {
    name: "servers",
    source: Source::Debian { library_dirs: &[] },
    packages: &["nginx", "openssl", "redis-server"],
};

/// What clang and lld need to build C for AArch64, and an emulator to run it.
pub const AARCH64: Sdk = Sdk {
    name: "aarch64",
    source: Source::Debian { library_dirs: &[] },
    packages: &[
        "binutils-aarch64-linux-gnu",
        "libc6-dev-arm64-cross",
        "libgcc-12-dev-arm64-cross",
        "qemu-user",
    ],
};

/// The parts of the CUDA toolkit that clang uses.
pub const CUDA: Sdk = Sdk {
    name: "cuda",
    source: Source::Conda {
        licence: "NVIDIA's CUDA Toolkit End User License Agreement",
        dependencies: false,
    },
    packages: &[
        "cuda-nvcc-tools=12.4",
        "cuda-nvvm-tools=12.4",
        "cuda-cuobjdump=12.4",
        "cuda-cudart=12.4",
        "cuda-cudart_linux-64=12.4",
        "cuda-cudart-dev_linux-64=12.4",
        "cuda-cudart-static_linux-64=12.4",
        "cuda-crt-dev_linux-64=12.4",
        "cuda-cccl_linux-64=12.4",
        "libcurand-dev=10.3.5",
    ],
};

/// The tools that write and read the fat binaries of CUDA 13, which those of 12.4 cannot, and its occupancy calculator.
pub const CUDA_13: Sdk = Sdk {
    name: "cuda-13",
    source: Source::Conda {
        licence: "NVIDIA's CUDA Toolkit End User License Agreement",
        dependencies: false,
    },
    packages: &["cuda-nvcc-tools=13.2", "cuda-cuobjdump=13.2", "cuda-cudart-dev_linux-64=13.2"],
};

/// NVIDIA's own pruner, which the editor is compared with, and its disassembler.
pub const CUDA_TOOLS: Sdk = Sdk {
    name: "cuda-tools",
    source: Source::Conda {
        licence: "NVIDIA's CUDA Toolkit End User License Agreement",
        dependencies: false,
    },
    packages: &["cuda-nvprune=12.4", "cuda-nvdisasm=12.4"],
};

/// patchelf, which must accept the editor's output.
pub const PATCHELF: Sdk =
    Sdk { name: "patchelf", source: Source::Debian { library_dirs: &[] }, packages: &["patchelf"] };

/// Intel's SYCL compiler, and its OpenCL runtime for the CPU.
pub const DPCPP: Sdk = Sdk {
    name: "dpcpp",
    source: Source::Conda {
        licence: "Intel's End User License Agreement for Developer Tools",
        dependencies: true,
    },
    packages: &["dpcpp_impl_linux-64=2025.3.2", "intel-opencl-rt=2025.3.2"],
};

/// Debian sid: today's compilers, HIP and build tools, and the shell tools that builds expect.
#[rustfmt::skip]
pub const SID: Sdk = Sdk {
    name: "sid",
    source: Source::SidTree {
        // rocBLAS reads these kernels only on a GPU.
        left_out: &["usr/lib/*/rocblas/*/library"],
        conflicting: &["libomp-23-dev", "liboffload-23", "liboffload-23-dev"],
    },
    packages: &[
        "clang-21", "clang-tools-21", "lld-21", "llvm-21", "libomp-21-dev", "liboffload-21-dev",
        "clang-23", "clang-tools-23", "lld-23", "llvm-23",
        "hipcc", "libhipblas-dev", "librocblas-dev", "librocprim-dev",
        "ccache", "cmake", "g++", "make", "ninja-build", "strace",
        "bash", "coreutils", "dash", "debianutils", "diffutils", "findutils", "grep", "libc-bin",
        "mawk", "sed", "util-linux",
    ],
};

/// Sid's LLVM 21, with the OpenMP runtimes for GPUs. Sid's HIP is built for it.
pub const LLVM_21: Sdk = Sdk {
    name: "llvm-21",
    source: Source::PartOfSid { directory: "/usr/lib/llvm-21" },
    packages: &[],
};

/// Sid's LLVM 23, with the OpenMP runtime for the host device. It rejects the headers of sid's HIP.
pub const LLVM_23: Sdk = Sdk {
    name: "llvm-23",
    source: Source::PartOfSid { directory: "/usr/lib/llvm-23" },
    packages: &[],
};

/// The sid tree with LLVM 21's flang, beside which CMake cannot enable HIP.
pub const FLANG: Sdk = Sdk {
    name: "flang",
    // The compiler's own parts, as static libraries.
    source: Source::SidTreeWithMore { left_out: &["usr/lib/llvm-21/lib/*.a"] },
    packages: &["flang-21"],
};

/// An execution server in one process, and a farm's workers. Its tree has no compiler and no header.
pub const BUILDBOX: Sdk = Sdk {
    name: "buildbox",
    source: Source::SidTree { left_out: &[], conflicting: &[] },
    // With the two libraries, a worker can run the `llvm-19` SDK as a compiler of its own.
    packages: &["buildbox", "liblzma5", "libmd0"],
};

/// A farm's scheduler, and its database.
pub const BUILDGRID: Sdk = Sdk {
    name: "buildgrid",
    source: Source::Python {
        licence: "the Apache licence 2.0 (BuildGrid) and the PostgreSQL licence",
        requirements: &["buildgrid[database]==0.8.16"],
    },
    packages: &["python=3.12", "pip", "postgresql"],
};

/// The sources of ggml, in the directory `ggml`: a real project with its own CMake.
pub const GGML: Sdk = Sdk {
    name: "ggml",
    source: Source::Crate {
        licence: "the MIT licence",
        paths: &["llama.cpp/ggml", "llama.cpp/LICENSE"],
    },
    packages: &["llama-cpp-sys-2=0.1.161"],
};

/// The headers of Kokkos, configured for HIP on gfx90a.
pub const KOKKOS: Sdk =
    Sdk { name: "kokkos", source: Source::SidPackages, packages: &["libkokkos-dev"] };

/// The headers of rocThrust, for sid's HIP and rocPRIM.
pub const ROCTHRUST: Sdk =
    Sdk { name: "rocthrust", source: Source::SidPackages, packages: &["librocthrust-dev"] };

/// The programs of our first release, whose files, flags and JSON must go on working.
pub const FIRST_RELEASE: Sdk = Sdk {
    name: "first-release",
    source: Source::History { commit: RELEASED_COMMIT },
    packages: &[
        "offload-cc",
        "offload-dump",
        "offload-cache",
        "offload-bundler",
        "offload-packager",
    ],
};

pub(super) const SDKS: [&Sdk; 25] = [
    &LLVM_19,
    &LLVM_22,
    &HIP,
    &OCLOC,
    &TOOLS,
    &DEBUGGER,
    &SHELLS,
    &SERVERS,
    &AARCH64,
    &ROCM_DEVICE_LIBS,
    &CMAKE,
    &CACHES,
    &CUDA,
    &CUDA_13,
    &CUDA_TOOLS,
    &PATCHELF,
    &DPCPP,
    &SID,
    &FLANG,
    &BUILDBOX,
    &BUILDGRID,
    &GGML,
    &KOKKOS,
    &ROCTHRUST,
    &FIRST_RELEASE,
];
