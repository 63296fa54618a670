//! The same command through offload-cc and through clang, in turn.

use anyhow::Result;
use xtask::process::read;
use xtask::sdk::{CUDA, DPCPP, HIP, LLVM_19, ROCM_DEVICE_LIBS, Sdk};
use xtask::workspace::copy_sources;

use super::measure::race;
use super::{Bench, FEW_RUNS, RUNS, verdict};

pub(super) struct Row {
    pub(super) name: &'static str,
    compiler: &'static Sdk,
    libraries: &'static [&'static Sdk],
    /// A command line with which clang makes the inputs, outside the timing.
    set_up: Option<&'static str>,
    /// The command line, run among the samples.
    args: &'static str,
    /// How many times faster than clang we aim to be, on two cores.
    goal: f64,
    runs: usize,
}

pub(super) const THREE_SYCL_TARGETS: &str = "-O2 -fsycl -c vector_add.cpp \
    -fsycl-targets=nvptx64-nvidia-cuda,amdgcn-amd-amdhsa,spir64 \
    -Xsycl-target-backend=nvptx64-nvidia-cuda --offload-arch=sm_86 \
    -Xsycl-target-backend=amdgcn-amd-amdhsa --offload-arch=gfx908";

pub(super) const THREE_GPU_OBJECT: &str =
    "-O2 -fopenmp --offload-arch=gfx1030,gfx90a,sm_89 -c -x c dot.c";

pub(super) const ROWS: &[Row] = &[
    Row {
        name: "saxpy.hip, 4 processors",
        compiler: &LLVM_19,
        libraries: &[&HIP],
        set_up: None,
        args: "-O2 -c saxpy.hip --offload-arch=gfx906,gfx908,gfx90a,gfx1030",
        goal: 1.7,
        runs: RUNS,
    },
    Row {
        name: "OpenMP link, 3 GPUs, lld",
        compiler: &LLVM_19,
        libraries: &[&HIP, &CUDA],
        set_up: Some(THREE_GPU_OBJECT),
        args: "-O2 -fopenmp --offload-arch=gfx1030,gfx90a,sm_89 dot.o -fuse-ld=lld",
        goal: 1.5,
        runs: RUNS,
    },
    Row {
        name: "OpenMP link, 3 GPUs, GNU ld",
        compiler: &LLVM_19,
        libraries: &[&HIP, &CUDA],
        set_up: Some(THREE_GPU_OBJECT),
        args: "-O2 -fopenmp --offload-arch=gfx1030,gfx90a,sm_89 dot.o -fuse-ld=bfd",
        goal: 1.0,
        runs: RUNS,
    },
    Row {
        name: "SYCL compile, 3 targets",
        compiler: &DPCPP,
        libraries: &[&CUDA, &ROCM_DEVICE_LIBS],
        set_up: None,
        args: THREE_SYCL_TARGETS,
        goal: 1.6,
        runs: FEW_RUNS,
    },
    Row {
        name: "SYCL compile, 1 target",
        compiler: &DPCPP,
        libraries: &[],
        set_up: None,
        args: "-O2 -fsycl -c vector_add.cpp",
        goal: 1.0,
        runs: FEW_RUNS,
    },
];

pub(super) fn run(bench: &Bench, rows: &[&Row]) -> Result<()> {
    println!("\n{:<32}{:>10}{:>12}{:>8}{:>7}", "Wall time", "clang", "offload-cc", "ratio", "goal");
    for row in rows {
        let [clang, ours] = row.measure(bench)?;
        let Row { name, goal, .. } = row;
        let ratio = clang / ours;
        let verdict = verdict(ratio >= *goal);
        println!("{name:<32}{clang:>8.2} s{ours:>10.2} s{ratio:>7.2}x{goal:>6.1}x  {verdict}");
    }
    Ok(())
}

impl Row {
    /// The median seconds of clang, then ours.
    fn measure(&self, bench: &Bench) -> Result<[f64; 2]> {
        let dir = tempfile::tempdir()?;
        let dir = dir.path();
        copy_sources("samples", dir)?;

        let sdks: Vec<_> =
            self.libraries.iter().flat_map(|sdk| bench.sdk_dir.clang_flags(sdk)).collect();
        if let Some(args) = self.set_up {
            read(bench.clang(self.compiler, dir).args(&sdks).args(args.split(' ')))?;
        }

        let sides = [bench.clang(self.compiler, dir), bench.ours(self.compiler, dir)];
        let sides = sides.map(|mut command| {
            command.args(&sdks).args(self.args.split(' '));
            command
        });
        race(sides, self.runs)
    }
}
