//! The host's instrumentation stays out of device code, unless clang supports it there.

use crate::cases::{BARE, OMP_CPU, OMP_CPU_LINK, run_on_device};
use crate::harness::{Scratch, assert_has, assert_lacks, cases, images};

cases! {
    the_cpu_device_runs_under_each_runtime: [LLVM_19] [LLVM_21];
    gcov_counts_the_host: [LLVM_19];
    what_clang_supports_stays_clangs: [LLVM_19] [LLVM_21];
    gpu_code_calls_no_hook_of_the_host: [LLVM_19, HIP] [LLVM_21, HIP];
    a_flag_for_the_device_gets_there: [LLVM_19];
    flags_that_depend_on_each_other: [LLVM_19];
}

/// Each flag, with a part of the names that instrumented code refers to.
const RUNTIMES: [(&str, &str); 6] = [
    ("-fsanitize=address", "__asan"),
    ("-fsanitize=undefined", "__ubsan"),
    ("-fsanitize=address,undefined -fsanitize-trap=undefined", "__asan"),
    ("-fsanitize-coverage=trace-pc-guard", "__sanitizer_cov"),
    ("-fxray-instrument -fxray-instruction-threshold=1", "xray"),
    ("--coverage", "gcov"),
];

#[track_caller]
fn assert_only_the_host_has(t: &Scratch, name: &str) {
    let program = t.read("a.out");
    assert_has(&t.text("a.out"), &[name]);
    let images = images::openmp(&program);
    assert!(!images.is_empty());
    images.values().for_each(|image| assert_lacks(&String::from_utf8_lossy(image), &[name]));
}

fn the_cpu_device_runs_under_each_runtime(t: &Scratch) {
    for (flags, name) in RUNTIMES {
        t.cc(OMP_CPU_LINK).args(flags).args("main.c squares.c").ok();
        assert_only_the_host_has(t, name);
        let run = t.run("./a.out").env("OMP_TARGET_OFFLOAD", "MANDATORY");
        let output = run.env("ASAN_OPTIONS", "detect_leaks=0").ok();
        assert_eq!([output.stdout, output.stderr], ["device 385\n", ""], "with {flags}");
    }
}

fn gcov_counts_the_host(t: &Scratch) {
    t.cc(OMP_CPU).args("--coverage -c ask.c answer.c").ok();
    t.cc(OMP_CPU).args("--coverage ask.o answer.o").ok();
    run_on_device(t);
    t.llvm("llvm-cov gcov answer.c").ok();
    let counts = t.text("answer.c.gcov");
    assert!(
        counts.lines().any(|it| it.trim_start().starts_with("1:") && it.contains("int answer")),
        "{counts}"
    );
}

fn what_clang_supports_stays_clangs(t: &Scratch) {
    for flags in ["-fprofile-generate", "-fsanitize=undefined -fsanitize-trap=undefined", "-pg"] {
        let [clangs, ours] = [t.clang(OMP_CPU_LINK), t.cc(OMP_CPU_LINK)].map(|build| {
            build.args(flags).args("main.c squares.c").ok();
            images::openmp(&t.read("a.out"))
        });
        images::assert_same(&ours, &clangs);
    }
}

fn gpu_code_calls_no_hook_of_the_host(t: &Scratch) {
    let hooks = [("-finstrument-functions", "__cyg_profile"), ("-fmemory-profile", "__memprof")];
    for (flags, name) in RUNTIMES.into_iter().chain(hooks) {
        t.cc("-fopenmp --offload-arch=gfx90a -w main.c squares.c")
            .arg("-Wl,--allow-shlib-undefined")
            .args(flags)
            .ok();
        assert_only_the_host_has(t, name);
        t.cc(BARE).args("-w -c kernel.hip").args(flags).ok();
        assert_lacks(
            &String::from_utf8_lossy(&images::hip(&t.read("kernel.o"))["gfx906"]),
            &[name],
        );
    }
}

fn flags_that_depend_on_each_other(t: &Scratch) {
    for flags in [
        "-fsanitize=undefined -fsanitize-trap=null",
        "-fsanitize=address -fsanitize=pointer-compare -fsanitize-trap=undefined",
        "--coverage -fprofile-exclude-files=none -fprofile-filter-files=.",
    ] {
        t.cc(OMP_CPU_LINK).args(flags).args("main.c squares.c").ok();
        let run = t.run("./a.out").env("OMP_TARGET_OFFLOAD", "MANDATORY");
        assert_eq!(run.env("ASAN_OPTIONS", "detect_leaks=0").ok().stdout, "device 385\n");
    }
}

fn a_flag_for_the_device_gets_there(t: &Scratch) {
    t.cc(OMP_CPU).args("-Xopenmp-target -fsanitize=undefined -c squares.c").ok();
    assert_has(&t.text("squares.o"), &["__ubsan"]);
    t.cc(BARE).args("-Xarch_device -finstrument-functions -fgpu-rdc -c kernel.hip").ok();
    assert_has(&t.text("kernel.o"), &["__cyg_profile"]);
}
