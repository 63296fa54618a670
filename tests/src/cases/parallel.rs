//! Jobs run at once, within limits, and nothing that a user sees depends on how many.

use super::{BARE, OMP_CPU_LINK, QUICK_LINK};
use crate::harness::{Cmd, Jobserver, Scratch, assert_has, cases};

cases! {
    all_cores_are_used_by_default: [LLVM_19, TOOLS];
    the_job_limit_holds: [LLVM_19, TOOLS];
    the_host_does_not_wait_for_devices: [LLVM_19, TOOLS];
    inputs_compile_at_once: [LLVM_19, TOOLS];
    makes_jobserver_is_the_limit: [LLVM_19, TOOLS];
    cached_compiles_keep_to_makes_limit: [LLVM_19, TOOLS];
    an_unusable_jobserver_means_one_job: [LLVM_19, TOOLS];
    a_fifo_jobserver_gets_its_tokens_back: [LLVM_19, TOOLS];
    outputs_do_not_depend_on_the_job_count: [LLVM_19, HIP];
    messages_are_whole_and_in_a_fixed_order: [LLVM_19];
}

const FOUR: &str = "--offload-arch=gfx906,gfx908,gfx90a,gfx1030";

/// Five compiles that depend on nothing, and run each time.
pub(super) fn five_compiles(t: &Scratch) -> Cmd<'_> {
    t.cc(format!("{BARE} {FOUR} --no-offload-cache -c kernel.hip"))
}

fn all_cores_are_used_by_default(t: &Scratch) {
    let cores = std::thread::available_parallelism().unwrap().get();
    let peak = five_compiles(t).peak_compiles();
    // The last jobs may share the cores.
    assert!((cores.min(5)..=cores + cores / 2).contains(&peak), "{peak} jobs on {cores} cores");
}

fn the_job_limit_holds(t: &Scratch) {
    assert_eq!(five_compiles(t).args("--offload-jobs=1").peak_compiles(), 1);
    assert_eq!(five_compiles(t).args("--offload-jobs=3").peak_compiles(), 3);
    assert_eq!(five_compiles(t).env("OFFLOAD_JOBS", "1").peak_compiles(), 1);
}

fn the_host_does_not_wait_for_devices(t: &Scratch) {
    assert_eq!(t.cc(BARE).args("-c kernel.hip --offload-jobs=4").peak_compiles(), 2);
}

fn inputs_compile_at_once(t: &Scratch) {
    t.write("other.hip", &t.text("kernel.hip"));
    let compile = t.cc(BARE).args("-c kernel.hip other.hip --offload-jobs=4");
    assert_eq!(compile.peak_compiles(), 4);
}

/// Runs `command` as make's only recipe, after `prefix`.
fn under_make<'a>(t: &'a Scratch, jobs: u32, prefix: &str, command: Cmd<'a>) -> Cmd<'a> {
    t.write("Makefile", &format!("all:\n\t{prefix}{}\n", command.quoted()));
    t.run(format!("make -j{jobs}"))
}

fn makes_jobserver_is_the_limit(t: &Scratch) {
    let make = || under_make(t, 3, "+", five_compiles(t).args("--offload-jobs=5"));
    assert_eq!(make().peak_compiles(), 3);
    // Make complains if tokens are missing at its end.
    assert_eq!(make().ok().stderr, "");
}

/// Each of these jobs is a front end and a back end.
fn cached_compiles_keep_to_makes_limit(t: &Scratch) {
    let compile = five_compiles(t).args("-O2 --offload-cache --offload-jobs=5");
    assert_eq!(under_make(t, 2, "+", compile).peak_compiles(), 2);
}

fn an_unusable_jobserver_means_one_job(t: &Scratch) {
    // Without `+`, make 4.3 advertises its descriptors but closes them.
    assert_eq!(under_make(t, 4, "", five_compiles(t)).peak_compiles(), 1);
}

/// In make's variable and in cargo's.
fn a_fifo_jobserver_gets_its_tokens_back(t: &Scratch) {
    let jobserver = Jobserver::new(t, 2);
    for variable in ["MAKEFLAGS", "CARGO_MAKEFLAGS"] {
        let compile = five_compiles(t).args("--offload-jobs=5").env(variable, &jobserver.flags);
        assert_eq!(compile.peak_compiles(), 3);
        jobserver.assert_has_all_tokens();
    }
}

fn outputs_do_not_depend_on_the_job_count(t: &Scratch) {
    for args in [
        format!("{BARE} {FOUR} -O2 -c kernel.hip"),
        format!("{BARE} {FOUR} -S kernel.hip"),
        format!("{OMP_CPU_LINK} main.c squares.c"),
        format!("-O2 -fopenmp --offload-arch=gfx90a,gfx1030 {QUICK_LINK} dot.c"),
    ] {
        let [serial, parallel] = ["1", "4"].map(|jobs| {
            t.cc(&args).args("--no-offload-cache -o out").env("OFFLOAD_JOBS", jobs).ok();
            t.read("out")
        });
        assert!(serial == parallel, "the output depends on the job count");
    }
}

fn messages_are_whole_and_in_a_fixed_order(t: &Scratch) {
    // One processor in the middle is slow, so its job ends out of turn.
    let source = "#if defined(__gfx906__)\n#warning before the wait\n#include \"slow.hip\"\n\
        #warning after the wait\n#elif defined(__gfx908__)\n#warning from gfx908\n\
        #elif !defined(__HIP_DEVICE_COMPILE__)\n#warning from the host\n#endif\n";
    t.write("noisy.hip", source);
    let [serial, parallel] = [1, 4].map(|jobs| {
        t.cc(format!("{BARE} {FOUR} --no-offload-cache -c noisy.hip --offload-jobs={jobs}"))
            .ok()
            .stderr
    });
    assert_has(&serial, &["before the wait", "after the wait", "from gfx908", "from the host"]);
    assert_eq!(serial, parallel);
}
