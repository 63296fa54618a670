//! Device images against clang's, byte for byte, over languages, processors and flags.

use xtask::WHOLE_MATRIX;

use super::cuda;
use crate::cases::BARE;
use crate::harness::images::{self, Images};
use crate::harness::{Scratch, cases};

cases! {
    hip: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    openmp_for_amd: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    openmp_for_nvidia: [LLVM_19, CUDA] [LLVM_22, CUDA] [LLVM_21, CUDA] [LLVM_23, CUDA];
    openmp_for_the_cpu: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    cuda: [LLVM_19, CUDA] [LLVM_22, CUDA] [LLVM_21, CUDA] [LLVM_23, CUDA];
}

/// One of each axis makes a command line.
pub(super) type Axis = &'static [&'static str];

const OPTIMIZE: Axis = &["-O0", "-O2", "-O3 -ffast-math"];
const DEBUG: Axis = &["", "-g"];
const HOST: Axis = &["", "-fPIC", "-Xarch_host -fsanitize=address", "-Xarch_device -fno-inline"];
const AMD: Axis = &[
    "--offload-arch=gfx90a:xnack+,gfx906",
    "--offload-arch=gfx1030 -mwavefrontsize64",
    "--offload-arch=gfx803 -mcode-object-version=4",
    "--offload-arch=gfx908,gfx1100 -Xarch_gfx1100 -fno-unroll-loops",
];
const NVIDIA: Axis =
    &["--offload-arch=sm_70", "--offload-arch=sm_80,sm_90a -Xarch_sm_80 -fno-builtin"];

/// For each release of clang. Each gets a sample of its own.
const SAMPLE_SIZE: usize = 4;

fn hip(t: &Scratch) {
    compare(t, &format!("kernel.hip {BARE}"), AMD, |t| images::hip(&t.read("out.o")));
}

fn openmp_for_amd(t: &Scratch) {
    compare(t, "squares.c -fopenmp -nogpulib", AMD, openmp);
}

fn openmp_for_nvidia(t: &Scratch) {
    compare(t, "squares.c -fopenmp -nogpulib", NVIDIA, openmp);
}

fn openmp_for_the_cpu(t: &Scratch) {
    compare(t, "squares.c -fopenmp", &["-fopenmp-targets=x86_64-pc-linux-gnu"], openmp);
}

fn cuda(t: &Scratch) {
    let read = |t: &Scratch| cuda::extracted(t, "out.o");
    let source = "--no-cuda-include-ptx=all -nocudainc bare_scale.cu";
    compare(t, source, NVIDIA, read);
    // With these flags, the image depends on CUDA's headers and on their paths.
    let flags = "--no-cuda-include-ptx=all --offload-arch=sm_70 -O3 -ffast-math -g";
    assert_same_images(t, &format!("scale.cu {flags}"), read);
}

fn openmp(t: &Scratch) -> Images {
    images::openmp(&t.read("out.o"))
}

/// All of them for `cargo xtask matrix`, and otherwise a sample.
pub(super) fn combinations(t: &Scratch, start: &str, axes: &[Axis]) -> Vec<String> {
    let mut lines = vec![start.to_owned()];
    for axis in axes {
        let longer = |line| axis.iter().map(move |flags| format!("{line} {flags}"));
        lines = lines.iter().flat_map(longer).collect();
    }
    match std::env::var_os(WHOLE_MATRIX) {
        Some(_) => lines,
        None => fastrand::Rng::with_seed(t.llvm_major().into()).choose_multiple(lines, SAMPLE_SIZE),
    }
}

fn compare(t: &Scratch, source: &str, targets: Axis, read: fn(&Scratch) -> Images) {
    for line in combinations(t, source, &[targets, OPTIMIZE, DEBUG, HOST]) {
        assert_same_images(t, &line, read);
    }
}

fn assert_same_images(t: &Scratch, line: &str, read: fn(&Scratch) -> Images) {
    let [clangs, ours] = [t.clang(line), t.cc(line).extend(t.sdk_flags())].map(|compile| {
        compile.args("-cuid=unit -c -o out.o").ok();
        let images = read(t);
        t.remove("out.o");
        images
    });
    images::assert_same(&ours, &clangs);
}
