//! What the driver tells its user.

use std::collections::BTreeSet;
use std::time::Duration;
use std::{fs, thread};

use serde_json::Value;

use crate::cases::{BARE, BARE_TWO};
use crate::harness::{Scratch, assert_has, assert_lacks, cases};

cases! {
    a_diagnostic_is_shown_once: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    a_remark_of_several_lines_stays_whole: [LLVM_19] [LLVM_22];
    a_terminal_gets_colours: [LLVM_19];
    a_long_build_shows_its_jobs: [LLVM_19];
    help_is_ours: [];
    the_doctor_says_what_to_install: [LLVM_19, HIP, CUDA];
    the_trace_has_every_job: [LLVM_19];
}

const UNUSED: &str = "void f() { int everywhere; }
    #ifdef __gfx90a__
    void g() { int here; }
    #endif
";

fn a_diagnostic_is_shown_once(t: &Scratch) {
    t.write("unused.hip", UNUSED);
    let said =
        t.cc(BARE).args("--offload-arch=gfx906,gfx908,gfx90a -Wall -c unused.hip").ok().stderr;
    let parts = ["variable 'everywhere'", "variable 'here'", "note:", "generated"];
    assert_eq!(parts.map(|part| said.matches(part).count()), [1; 4]);
    assert!(said.ends_with("note: only when compiling for gfx90a\n2 warnings generated.\n"));
    assert_lacks(&said, &["\x1b"]);
}

fn a_remark_of_several_lines_stays_whole(t: &Scratch) {
    let other = "__attribute__((global)) void other(int *p, int n) { volatile int a[64]; a[n & 63] = n; *p = a[*p]; }";
    t.write("two.hip", &(t.text("kernel.hip") + other));
    for flags in ["", "-fno-caret-diagnostics", "-fcolor-diagnostics -g"] {
        let args =
            format!("{BARE_TWO} -O2 -Rpass-analysis=kernel-resource-usage {flags} -c two.hip");
        // Each kernel's name, and the figures that follow it.
        let [clangs, ours] = [t.clang(&args), t.cc(&args)].map(|compile| {
            let said = compile.ok().stderr;
            let remarks = said.lines().filter_map(|line| Some(line.split_once("remark: ")?.1));
            let remarks = String::from_iter(remarks);
            BTreeSet::from_iter(remarks.split("Function Name").map(String::from))
        });
        assert!(clangs.len() > 2);
        assert_eq!(ours, clangs);
    }
}

fn a_terminal_gets_colours(t: &Scratch) {
    t.write("unused.hip", UNUSED);
    let compile = t.cc(BARE_TWO).args("-Wall -c unused.hip").quoted();
    let said = t.run("script -qe /dev/null -c").arg(compile).env("TERM", "xterm").ok().stdout;
    assert_eq!(said.matches("\x1b[0;1;35mwarning: ").count(), 2, "{said:?}");
}

/// The compile waits on a pipe, which gets its writer when the terminal has shown the job.
fn a_long_build_shows_its_jobs(t: &Scratch) {
    const SHOWN: &str = "[1 running] compiling 'waits.hip' for gfx906";
    t.write("waits.hip", "#include \"pipe.h\"\n");
    t.run("mkfifo pipe.h").ok();
    let compile = t.cc(BARE).args("--offload-device-only -S waits.hip").quoted();
    let [terminal, pipe] = ["terminal", "pipe.h"].map(|name| t.path(name));
    let writer = thread::spawn(move || {
        let is_shown = || fs::read_to_string(&terminal).is_ok_and(|text| text.contains(SHOWN));
        (0..600)
            .take_while(|_| !is_shown())
            .for_each(|_| thread::sleep(Duration::from_millis(100)));
        fs::write(pipe, "\n")
    });
    let said = t.run("script -qef terminal -c").arg(compile).env("TERM", "xterm").ok().stdout;
    writer.join().unwrap().unwrap();
    assert_has(&said, &[SHOWN]);
}

fn help_is_ours(t: &Scratch) {
    let help = t.ours("offload-cc --help").ok().stdout;
    assert_has(&help, &["Usage: offload-cc", "--offload-doctor"]);
    assert!(help.lines().count() < 30);
}

fn the_doctor_says_what_to_install(t: &Scratch) {
    let verdict = |report: &str, name: &str| {
        let (_, builds) = report.split_once("\nBuilds\n").unwrap();
        let line = builds.lines().find_map(|line| line.trim().strip_prefix(name));
        line.unwrap().trim().to_owned()
    };
    let report = t.cc("--offload-doctor").ok().stdout;
    assert_eq!(["HIP", "CUDA", "OpenMP for AMD"].map(|name| verdict(&report, name)), ["yes"; 3]);

    let report = t.cc("--offload-doctor --cuda-path=nowhere").ok().stdout;
    assert_has(&verdict(&report, "CUDA"), &["no: ", "CUDA_PATH"]);
}

fn the_trace_has_every_job(t: &Scratch) {
    t.cc(BARE_TWO).args("--offload-trace=trace.json -c kernel.hip").ok();
    let trace: Value = serde_json::from_slice(&t.read("trace.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    assert!(events.iter().all(|event| event["ph"] == "X" && event["dur"].is_number()));
    let names: String = events.iter().map(|event| event["name"].as_str().unwrap()).collect();
    assert_has(&names, &["for gfx906", "for gfx90a", "embedding"]);
}
