//! Plans commands from clang's recorded output, and compares each plan with its snapshot.
//!
//! `UPDATE_EXPECT=1` records again from the installed SDKs, and rewrites the snapshots.

mod discovery;
mod machine;
mod recording;
mod released;
mod snapshot;

use snapshot::check;

const HIP: &[&str] = &[
    "-c k.hip --offload-arch=gfx906,gfx90a:xnack+ -O2 -MD",
    "-c k.hip --offload-arch=gfx906,gfx90a -fgpu-rdc -Xarch_gfx90a -DWIDE",
    "-S k.hip --offload-arch=gfx90a --offload-device-only",
    "-E k.hip --offload-arch=gfx90a",
    "k.hip main.c --offload-arch=gfx90a --offload-compress -o app",
    "k.hip --offload-arch=gfx906,gfx90a -fgpu-rdc --no-offload-new-driver",
    "k.hip --offload-arch=gfx90a -fgpu-rdc --offload-new-driver -O2 -shared",
    "k.hip --offload-arch=gfx90a -fgpu-rdc --no-offload-new-driver --emit-static-lib -o k.a",
    "k.hip --offload-arch=gfx90a -fgpu-rdc -foffload-lto=thin -O2",
    "k.hip --offload-arch=gfx90a -fgpu-rdc --target=aarch64-linux-gnu -no-hip-rt",
];

const CUDA: &[&str] = &[
    "-c k.cu --offload-arch=sm_80,sm_90 -O2",
    "k.cu --offload-arch=sm_80 -fgpu-rdc -Xcuda-ptxas -v",
];

/// Later releases take this driver by default.
const CUDA_WITH_THE_NEW_DRIVER: &[&str] =
    &["k.cu --offload-arch=sm_80 -fgpu-rdc --offload-new-driver"];

const OPENMP_ON_THE_CPU: &[&str] = &[
    "-c main.c -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu --coverage",
    "main.c -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu -lm",
    "main.c -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu -r -o partial.o",
];

const OPENMP_ON_GPUS: &[&str] = &[
    "main.c -fopenmp --offload-arch=gfx90a,sm_80 -O2",
    "main.c -fopenmp --offload-arch=gfx90a,sm_80 -foffload-lto -save-temps",
    "main.c -fopenmp --offload-arch=gfx90a -fopenmp-target-jit",
    "main.c -fopenmp --offload-arch=gfx90a,sm_80 -foffload-lto=thin -O2",
];

/// The SDKs of the later releases have no runtime for GPUs.
const OPENMP_ON_GPUS_WITHOUT_A_RUNTIME: &[&str] = &[
    "main.c -fopenmp -nogpulib --offload-arch=gfx90a,sm_80 -O2",
    "main.c -fopenmp -nogpulib --offload-arch=gfx90a,sm_80 -foffload-lto=thin -O2",
];

const UPSTREAM_SPIRV: &[&str] = &[
    "-c k.cpp -fsycl",
    "-c k.hip --offload-arch=gfx90a,amdgcnspirv",
    "-c main.c -fopenmp -fopenmp-targets=spirv64-intel -nogpulib",
];

const SYCL: &[&str] = &[
    "-c k.cpp -fsycl -fsycl-targets=spir64,spir64_x86_64 -MD",
    "-c k.cpp -fsycl -fsycl-host-compiler=g++",
    "k.cpp -fsycl -fsycl-targets=spir64,spir64_x86_64,intel_gpu_pvc",
    "k.cpp -fsycl -fsycl-targets=nvidia_gpu_sm_80,amd_gpu_gfx90a",
    "k.cpp -fsycl -fsycl-link -o device.o",
];

#[test]
fn clang_19() {
    let commands = [HIP, CUDA, CUDA_WITH_THE_NEW_DRIVER, OPENMP_ON_THE_CPU, OPENMP_ON_GPUS];
    check("clang-19", "sdk/llvm-19/usr/lib/llvm-19", 19, &commands);
}

#[test]
fn clang_21() {
    check("clang-21", "usr/lib/llvm-21", 21, &[HIP, CUDA, OPENMP_ON_THE_CPU, OPENMP_ON_GPUS]);
}

#[test]
fn clang_22() {
    let commands = [HIP, CUDA, OPENMP_ON_THE_CPU, OPENMP_ON_GPUS_WITHOUT_A_RUNTIME, UPSTREAM_SPIRV];
    check("clang-22", "sdk/llvm-22/usr/lib/llvm-22", 22, &commands);
}

#[test]
fn clang_23() {
    let commands = [HIP, CUDA, OPENMP_ON_THE_CPU, OPENMP_ON_GPUS_WITHOUT_A_RUNTIME];
    check("clang-23", "usr/lib/llvm-23", 23, &commands);
}

#[test]
fn dpcpp() {
    check("dpcpp", "sdk/dpcpp", 21, &[SYCL]);
}
