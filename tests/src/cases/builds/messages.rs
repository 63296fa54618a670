//! What the driver tells its user.

use serde_json::Value;

use crate::cases::{BARE, BARE_TWO};
use crate::harness::{Scratch, assert_has, assert_lacks, cases};

cases! {
    a_diagnostic_is_shown_once: [LLVM_19] [LLVM_22];
    a_terminal_gets_colours: [LLVM_19];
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

fn a_terminal_gets_colours(t: &Scratch) {
    t.write("unused.hip", UNUSED);
    let compile = t.cc(BARE_TWO).args("-Wall -c unused.hip").quoted();
    let said = t.run("script -qe /dev/null -c").arg(compile).env("TERM", "xterm").ok().stdout;
    assert_eq!(said.matches("\x1b[0;1;35mwarning: ").count(), 2, "{said:?}");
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
