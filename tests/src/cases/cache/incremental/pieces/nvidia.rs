//! For NVIDIA's GPUs, the pieces' PTX is joined, and ptxas compiles it as one module.

use std::collections::BTreeSet;

use xtask::sdk::CUDA_13;

use super::{STATE, write_heavy};
use crate::cases::cache::compare::Build;
use crate::cases::cache::{INCREMENTAL, edit};
use crate::harness::{Cmd, Scratch, assert_has, assert_lacks, cases};

cases! {
    joined_ptx_means_the_same: [LLVM_22, CUDA] + [LLVM_19, CUDA] [LLVM_21, CUDA] [LLVM_23, CUDA];
    a_newer_ptxas_works_on_several_threads: [LLVM_22, CUDA, CUDA_13];
}

const SM: &str = "sm_80";

const OF_CUDA: &str = "extern \"C\" __device__ int vprintf(const char *, void *);
extern \"C\" int cudaConfigureCall(dim3, dim3, unsigned long = 0, void * = 0);
TWICE(say, vprintf(N == 1 ? \"one\" : \"two\", p))
__global__ __attribute__((launch_bounds(64))) void fused(float *p) {
#pragma clang fp contract(off)
    *p = p[1] * p[2] + p[3]; }";

fn command<'a>(t: &'a Scratch, args: &str) -> Cmd<'a> {
    let flags =
        format!("-w -nogpuinc --offload-arch={SM} --offload-device-only -O2 -x cuda unit.hip");
    t.cc(flags).args(args)
}

/// The cubin's variables and kernels, and each kernel's parameters and shared memory.
fn traits(t: &Scratch, build: &Build) -> BTreeSet<String> {
    t.write("cubin", &build.files["out/cubin"]);
    let symbols = t.llvm("llvm-nm --portability cubin").ok().stdout;
    let symbols = symbols.lines().filter_map(|line| match Vec::from_iter(line.split(' '))[..] {
        // Such names are ptxas's own, or those of strings.
        [name, ..] if name.contains(['$', '.']) || name.starts_with("__constant_") => None,
        [name, "T" | "W", ..] => Some(name.into()),
        [name, kind @ ("B" | "b" | "D" | "d" | "R" | "V"), _, size] => {
            Some(format!("{name} {kind} {size}"))
        }
        _ => None,
    });
    let sections = t.llvm("llvm-size -A cubin").ok().stdout;
    let is_wanted =
        |line: &&str| line.starts_with(".nv.shared") || line.starts_with(".nv.constant0");
    let sections = sections.lines().filter(is_wanted);
    symbols.chain(sections.map(|it| Vec::from_iter(it.split_whitespace()).join(" "))).collect()
}

fn joined_ptx_means_the_same(t: &Scratch) {
    write_heavy(t, &format!("{STATE}\n{OF_CUDA}"));
    let whole = Build::run(t, 0, command(t, "-c -o out/cubin --no-offload-cache"));
    let split = Build::explained(t, 0, command(t, "-c -o out/cubin").arg(INCREMENTAL));
    assert_has(split.compile(SM), &["compiled 21 of 21 kernels", "; 4 stay together"]);
    let expected = traits(t, &whole);
    assert!(expected.iter().any(|it| it.starts_with("_ZL3own ")), "{expected:?}");
    assert_eq!(&traits(t, &split) ^ &expected, BTreeSet::new());

    command(t, "-S -o out/ptx").arg(INCREMENTAL).ok();
    edit(t, "heavy.h", "1001", "2000");
    let edited = Build::explained(t, 0, command(t, "-S -o out/ptx").arg(INCREMENTAL));
    assert_has(edited.compile(SM), &["compiled 2 of 21 kernels"]);
    let ptx = t.text("out/ptx");
    assert_has(&ptx, &[".maxntid 64", "fma.rn.f32", ", 2001;"]);
    assert_eq!(ptx.lines().filter(|it| it.starts_with('.') && it.contains("calls")).count(), 2);

    let debugged = Build::explained(t, 0, command(t, "-g -S -o out/ptx").arg(INCREMENTAL));
    assert_has(debugged.compile(SM), &["kernels together, as its assembly has debug information"]);
}

fn a_newer_ptxas_works_on_several_threads(t: &Scratch) {
    write_heavy(t, "");
    let said = |args: &str| command(t, "-v -c -o cubin").args(args).ok().stderr;
    assert_lacks(&said(INCREMENTAL), &["split-compile"]);

    t.run("mkdir -p newer/bin").ok();
    let ptxas = t.sdk_dir.bin_dir(&CUDA_13).join("ptxas");
    let toolkit = ["include", "lib64", "nvvm"].map(|name| t.sdk_dir.cuda_toolkit().join(name));
    t.run("ln -s -t newer").extend(toolkit).ok();
    t.run("ln -s -t newer/bin").arg(ptxas).ok();
    let newer = format!("--cuda-path={}", t.path("newer").display());
    assert_has(&said(&format!("{newer} {INCREMENTAL}")), &["--split-compile=8"]);
    assert_lacks(&said(&newer), &["split-compile"]);
}
