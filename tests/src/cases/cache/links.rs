//! Device links and `ptxas` are keyed on the contents of their inputs.

use super::compare::{Build, Job, assert_hit, assert_miss, compared};
use super::{DEVICE, edit};
use crate::cases::{BARE, OMP_CPU, run_on_device};
use crate::harness::{Scratch, assert_has, cases};

cases! {
    a_relink_runs_only_the_host_linker: [LLVM_19, HIP, CUDA];
    a_relinked_program_runs_its_new_code: [LLVM_22];
    a_hip_link_sees_an_archives_member: [LLVM_19] [LLVM_22];
    a_device_link_sees_its_library: [LLVM_19];
    ptxas_runs_only_on_new_ptx: [LLVM_19, CUDA];
    a_sycl_relink_hits: [DPCPP];
}

fn a_relink_runs_only_the_host_linker(t: &Scratch) {
    let gpus = || t.cc("-O1 -fopenmp --offload-arch=gfx90a,sm_89");
    let link = || {
        let build = compared(t, || gpus().args("-fuse-ld=lld ask.o answer.o -o out/a.out"));
        let is_device_job = |job: &Job| job.label.contains("the OpenMP code for");
        let jobs: Vec<_> = build.jobs.into_iter().filter(is_device_job).collect();
        assert!(jobs.len() >= 2, "{jobs:#?}");
        jobs
    };
    gpus().args("-c answer.c").ok();
    t.clang("-c ask.c").ok();
    link();

    edit(t, "ask.c", "%d", "it is %d");
    t.clang("-c ask.c").ok();
    for job in link() {
        assert_hit(&job.verdict);
    }

    edit(t, "answer.c", "42", "43");
    gpus().args("-c answer.c").ok();
    let jobs = link();
    for linker in ["ld.lld", "nvlink"] {
        assert_miss(&jobs.iter().find(|job| job.tool == linker).unwrap().verdict);
    }
}

fn a_relinked_program_runs_its_new_code(t: &Scratch) {
    for (old, new) in [("42", "42"), ("42", "43"), ("43", "42")] {
        edit(t, "answer.c", old, new);
        t.cc(OMP_CPU).args("-fuse-ld=lld ask.c answer.c").ok();
        assert_eq!(run_on_device(t).trim_end(), new);
    }
}

fn relocatable(t: &Scratch, source: &str) {
    t.cc(format!("{BARE} --offload-arch={DEVICE} -fgpu-rdc -O1 -fPIC -c {source}")).ok();
}

fn link_hip(t: &Scratch, args: &str) -> Build {
    compared(t, || t.cc("-no-hip-rt -nogpulib -fuse-ld=lld -shared -o out/lib.so").args(args))
}

fn a_hip_link_sees_an_archives_member(t: &Scratch) {
    let link = || link_hip(t, "caller.o libcallee.a");
    relocatable(t, "caller.hip callee.hip");
    t.run("ar rcs libcallee.a callee.o").ok();
    link();
    assert_hit(link().verdict("linking", DEVICE));

    edit(t, "callee.hip", "2 * x", "3 * x");
    relocatable(t, "callee.hip");
    t.run("ar rcs libcallee.a callee.o").ok();
    assert_miss(link().verdict("linking", DEVICE));
}

/// The driver sees this file only as an argument for the device's linker.
fn a_device_link_sees_its_library(t: &Scratch) {
    relocatable(t, "caller.hip");
    let [first, second] = [2, 3].map(|factor| {
        t.write("twice.cpp", &format!("int twice(int x) {{ return {factor} * x; }}"));
        t.clang(format!("--target=amdgcn-amd-amdhsa -mcpu={DEVICE} -nogpulib -O1 -flto"))
            .args("-c twice.cpp")
            .ok();
        t.run("ar rcs libtwice.a twice.o").ok();
        link_hip(t, "caller.o -Xoffload-linker -L. -Xoffload-linker -ltwice").files
    });
    assert!(first != second, "the library changed nothing");
}

fn ptxas_runs_only_on_new_ptx(t: &Scratch) {
    let source = "__attribute__((device)) int next(int x) { return x + 100; }\nint version = 1;\n";
    t.write("unit.cu", source);
    let build = |flags: &str| {
        compared(t, || t.cc("-nocudainc --offload-arch=sm_80 -c unit.cu -o out/unit.o").args(flags))
    };
    let ptxas_hit =
        |build: &Build| build.jobs.iter().find(|job| job.tool == "ptxas").unwrap().is_hit();
    assert!(!ptxas_hit(&build("")));
    build("").assert_all_hit();
    edit(t, "unit.cu", "version = 1", "version = 2");
    assert!(ptxas_hit(&build("")));
    edit(t, "unit.cu", "100", "200");
    assert!(!ptxas_hit(&build("")));
    for _ in 0..2 {
        assert_has(&build("-Xcuda-ptxas -v").messages, &["ptxas info"]);
    }
}

fn a_sycl_relink_hits(t: &Scratch) {
    t.cxx("-fsycl -fPIC -c sycl_bare.cpp").ok();
    let link = || compared(t, || t.cxx("-fsycl -shared sycl_bare.o -o out/lib.so"));
    link();
    let jobs = link().jobs;
    // That tool writes files that it is not told of.
    let is_cached = |job: &&Job| job.label.contains("spir64") && job.tool != "sycl-post-link";
    let devices: Vec<&Job> = jobs.iter().filter(is_cached).collect();
    assert!(!devices.is_empty() && devices.iter().all(|job| job.is_hit()), "{jobs:#?}");
}
