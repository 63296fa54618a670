//! The link step, by topic, and the small programs that its cases build.

mod aarch64;
mod bad_input;
mod device_options;
mod hip;
mod inputs;
mod linkers;
mod members;
mod openmp;
mod outputs;
mod promise;
mod random;
mod released;
mod targets;

use super::{BARE, OMP_CPU, run_on_device};
use crate::harness::{Case, Cmd, Scratch, images, symbols};

pub(super) const TOPICS: [&[Case]; 13] = [
    linkers::CASES,
    device_options::CASES,
    random::CASES,
    inputs::CASES,
    members::CASES,
    outputs::CASES,
    openmp::CASES,
    hip::CASES,
    targets::CASES,
    promise::CASES,
    released::CASES,
    bad_input::CASES,
    aarch64::CASES,
];

/// Without the second flag, GNU ld spends most of a link on libomptarget's own dependencies.
const GNU_LD: &str = "-fuse-ld=bfd -Wl,--allow-shlib-undefined";
const LLD: &str = "-fuse-ld=lld";
const MOLD: &str = "-fuse-ld=mold";
const GOLD: &str = "-fuse-ld=gold";
const LINKERS: [&str; 4] = [GNU_LD, GOLD, LLD, MOLD];

/// OpenMP for one GPU of each vendor.
const OMP_GPUS: &str = "-O2 -fopenmp --offload-arch=gfx90a,sm_89";

/// Relocatable HIP code in bundle sections, and in `.llvm.offloading`.
const BUNDLED: &str = "-fgpu-rdc --no-offload-new-driver";
const PACKAGED: &str = "-fgpu-rdc --offload-new-driver";
const HIP_KINDS: [&str; 2] = [BUNDLED, PACKAGED];

const STAND_IN: &str = "./libhip-stand-in.so";

/// Builds `ask.o`, which has no device code, and `libanswer.a`, which has what it calls and a
/// member that no link may take.
fn build_answer(t: &Scratch) {
    t.clang("-fPIC -c ask.c idle.c").fixture();
    t.cc(OMP_CPU).args("-fPIC -c answer.c unlinkable.c").fixture();
    t.run("ar rcs libanswer.a unlinkable.o answer.o").ok();
}

/// Writes `FUNCTION.c`, whose one function gets `value` from a target region.
fn write_region(t: &Scratch, function: &str, value: u32) {
    let source = t.text("answer.c").replace("answer", function).replace("42", &value.to_string());
    t.write(&format!("{function}.c"), &source);
}

/// A link of OpenMP code for the CPU, by lld unless `args` name another linker.
fn link_openmp(t: &Scratch, args: impl AsRef<str>) -> Cmd<'_> {
    t.cc(OMP_CPU).args(LLD).args(args)
}

/// Runs a link. Its `a.out` must have no kernel but that of `answer`, and get 42 from it.
#[track_caller]
fn assert_answers(t: &Scratch, link: Cmd) {
    link.ok();
    assert_regions(t, &["answer"]);
    assert_eq!(run_on_device(t), "42\n");
    t.remove("a.out");
}

/// Each OpenMP image of `a.out` must have the kernels of exactly these functions.
#[track_caller]
fn assert_regions(t: &Scratch, functions: &[&str]) {
    let images = images::openmp(&t.read("a.out"));
    assert!(!images.is_empty(), "there is no image");
    for (target, image) in &images {
        assert_eq!(symbols::target_regions(image), functions, "in the image for {target}");
    }
}

/// Writes `site/ld`, a linker that adds `flags` to the real link but not to the trial.
pub(super) fn write_linker_that_takes(t: &Scratch, flags: &str) {
    let trial = "case \"$*\" in *trial*) exec ld.bfd \"$@\";; esac";
    t.write_script("site/ld", &format!("{trial}\nexec ld.bfd {flags} \"$@\""));
}

/// Builds the stand-in for HIP's runtime, and `idle.o`, a `main` that does nothing.
fn build_stand_in(t: &Scratch) {
    t.clang("-shared -fPIC hip_stand_in.c -o").arg(STAND_IN).args(LLD).fixture();
    t.clang("-c idle.c").fixture();
}

/// Compiles HIP that needs no ROCm. `kind` is one of `HIP_KINDS`.
fn compile_hip(t: &Scratch, kind: &str, args: impl AsRef<str>) {
    t.cc(BARE).args("-O1 -fPIC -c").args(kind).args(args).fixture();
}

/// Compiles `NAME.o`, which has one kernel of that name.
fn compile_kernel(t: &Scratch, kind: &str, name: &str, flags: &str) {
    let source = format!("#include \"bare_hip.h\"\nextern \"C\" __global__ void {name}() {{}}\n");
    t.write(&format!("{name}.hip"), &source);
    compile_hip(t, kind, format!("{name}.hip {flags}"));
}

/// A link against the stand-in that names no processor and no mode, by lld unless `args` name
/// another linker.
fn link_hip(t: &Scratch, args: impl AsRef<str>) -> Cmd<'_> {
    t.cc("-no-hip-rt -nogpulib").args(LLD).args(args).arg(STAND_IN)
}

/// Runs a link. Its `a.out` must have images for exactly `targets`, each with exactly `kernels`,
/// and register each kernel once.
#[track_caller]
fn assert_hip_program(t: &Scratch, link: Cmd, targets: &[&str], kernels: &[&str]) {
    link.ok();
    let images = images::hip(&t.read("a.out"));
    assert_eq!(images::names(&images), targets);
    for (target, image) in &images {
        assert_eq!(symbols::amd_kernels(image), kernels, "in the image for {target}");
        assert!(symbols::undefined(image).is_empty(), "the image for {target} is incomplete");
    }
    assert_eq!(registered_kernels(&t.run("./a.out").ok().stdout), kernels);
}

/// The names in the stand-in's `kernel FATBIN NAME ...` lines, sorted.
fn registered_kernels(calls: &str) -> Vec<&str> {
    let mut kernels: Vec<_> =
        calls.lines().filter_map(|line| line.strip_prefix("kernel ")?.split(' ').nth(1)).collect();
    kernels.sort_unstable();
    kernels
}
