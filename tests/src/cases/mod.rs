//! The cases, by topic, and the flags that many of them use.

mod bad_input;
mod builds;
mod cache;
mod discovery;
mod dump;
mod edit;
mod farm;
mod faults;
mod gpu_kit;
mod handover;
mod hip;
mod install;
mod layouts;
mod limits;
mod linking;
mod manual;
mod modes;
mod odd_files;
mod openmp;
mod packing;
mod parallel;
mod phases;
mod pool;
mod processors;
mod real;
mod released;
mod remote;
mod signals;
mod sizes;
mod supervision;
mod sycl;
mod tools;

use crate::harness::{Case, Scratch};

/// How many places apart the cases that wait are.
const SPACING: usize = 12;

pub(crate) fn all() -> impl Iterator<Item = &'static Case> {
    // These wait for a clock or for cargo's lock. Side by side, they would leave a core idle.
    let installs = install::TOPICS.into_iter().flatten().rev();
    let others = [pool::CASES, parallel::CASES].into_iter().chain(farm::TOPICS).flatten();
    let mut cases = Vec::from_iter(busy());
    for (number, case) in installs.chain(others).enumerate() {
        cases.insert(cases.len().min(number * SPACING), case);
    }
    cases.into_iter()
}

fn busy() -> impl Iterator<Item = &'static Case> {
    let single_files = [
        real::CASES,
        handover::CASES,
        processors::CASES,
        layouts::CASES,
        gpu_kit::CASES,
        manual::CASES,
        hip::CASES,
        openmp::CASES,
        packing::CASES,
        phases::CASES,
        modes::CASES,
        signals::CASES,
        supervision::CASES,
        faults::CASES,
        sizes::CASES,
        odd_files::CASES,
        discovery::CASES,
        bad_input::CASES,
        tools::CASES,
    ];
    // The longest cases come first, so that no core is left with one at the end.
    sycl::TOPICS
        .into_iter()
        .chain(builds::TOPICS)
        .chain(cache::TOPICS)
        .chain(cache::incremental::TOPICS)
        .chain(cache::incremental::pieces::TOPICS)
        .chain(remote::TOPICS)
        .chain(single_files)
        .chain(linking::TOPICS)
        .chain(released::TOPICS)
        .chain(limits::TOPICS)
        .chain(edit::TOPICS)
        .chain(dump::TOPICS)
        .flatten()
}

const AMD: &str = "amdgcn-amd-amdhsa";
const NVIDIA: &str = "nvptx64-nvidia-cuda";

/// OpenMP for the device that every machine has.
const OMP_CPU: &str = "-fopenmp -fopenmp-targets=x86_64-pc-linux-gnu";

/// Without it, GNU ld spends most of an OpenMP link on libomptarget's own dependencies.
const QUICK_LINK: &str = "-Wl,--allow-shlib-undefined";

/// `OMP_CPU` with `QUICK_LINK`, for a link by the default linker.
const OMP_CPU_LINK: &str =
    "-fopenmp -fopenmp-targets=x86_64-pc-linux-gnu -Wl,--allow-shlib-undefined";

/// CUDA without its headers, which take most of a small compile's time.
const BARE_CUDA: &str = "-nocudainc -include bare_cuda.h";

/// HIP without ROCm, for sources that include nothing.
const BARE: &str = "-nogpuinc -nogpulib";

/// HIP without ROCm, for two processors.
const BARE_TWO: &str = "-nogpuinc -nogpulib --offload-arch=gfx906,gfx90a";

/// What `./a.out` prints when its target regions may not fall back to the host.
fn run_on_device(t: &Scratch) -> String {
    t.run("./a.out").env("OMP_TARGET_OFFLOAD", "MANDATORY").ok().stdout
}

/// Builds `saxpy.o` for gfx90a, with HIP's real headers.
fn build_saxpy(t: &Scratch) {
    t.cxx("-O2 -c --offload-arch=gfx90a saxpy.hip").fixture();
}

/// Runs `./a.out`, made from `saxpy.hip`. It prints a HIP status, with a GPU or not.
fn assert_saxpy_starts(t: &Scratch) {
    let status = t.run("./a.out").ok().stdout;
    let starts = ["hipError", "hipSuccess", "no ROCm-capable device", "no error"];
    assert!(starts.iter().any(|start| status.starts_with(start)), "it prints {status}");
}
