//! `--diff` and its thresholds.

use super::dump;
use crate::cases::BARE;
use crate::harness::{Scratch, assert_has, assert_lacks, cases};

cases! {
    what_came_went_and_changed: [LLVM_19];
    the_worst_change_comes_first: [LLVM_19];
    names_that_change_with_each_build: [LLVM_19];
    kernels_of_one_name_are_paired_with_their_like: [LLVM_19];
    a_threshold_that_checks_nothing_fails: [LLVM_19; NVJPEG_12];
}

/// `steady` never changes. Without optimization, `scale` spills.
fn build(t: &Scratch, name: &str, more: &str, flags: &str) {
    let steady = "__attribute__((global)) void steady() {}";
    let source =
        t.text("kernel.hip").replace("__attribute__((global))", "__attribute__((global)) HOW");
    t.write("k.hip", &format!("{source}{steady}\n__attribute__((global)) void {more}() {{}}"));
    t.clang(BARE).args(format!("-O1 -c k.hip {flags} -o {name}")).ok();
}

fn what_came_went_and_changed(t: &Scratch) {
    build(t, "old.o", "gone", "-DHOW= --offload-arch=gfx906,gfx90a");
    build(
        t,
        "new.o",
        "fresh",
        "-DHOW=__attribute__((optnone,noinline)) --offload-arch=gfx90a,gfx1030",
    );
    assert_eq!(dump(t, "--diff old.o old.o").ok().stdout, "");
    let shown = dump(t, "--diff old.o new.o").exits_with(1).stdout;
    let lines = Vec::from_iter(shown.lines());
    assert_eq!(lines[..2], ["removed processor gfx906", "added processor gfx1030"]);
    assert_has(lines[3], &["removed", "gfx90a", "gone()"]);
    assert_has(lines[4], &["changed", "scratch 0 -> ", "size ", "scale(float*, int)"]);
    assert_has(lines[5], &["added", "fresh()"]);
    assert_lacks(&shown, &["steady"]);

    for (threshold, status) in [
        ("scratch=0", 1),
        ("scratch=9999,size=100000%", 0),
        ("size=5%", 1),
        ("shared=0", 0),
        ("lost", 1),
        ("size", 2),
    ] {
        dump(t, format!("--diff old.o new.o --threshold {threshold}")).exits_with(status);
    }
    dump(t, "--diff new.o old.o --threshold scratch=0,size=0").ok();
    dump(t, "--diff old.o new.o --arch gfx90a --filter steady").ok();
    let report = dump(t, "--diff --json --threshold scratch=0 old.o new.o").exits_with(1).stdout;
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    assert_eq!(
        (&report["kernels"][0]["exceeds"], &report["kernels"][0]["symbol"]),
        (&true.into(), &"_Z5scalePfi".into())
    );
    for (processor, status) in [("gfx1030", 1), ("gfx9oa", 1), ("gfx90a --filter steady", 0)] {
        dump(t, format!("--diff old.o new.o --threshold scratch=0 --arch {processor}"))
            .exits_with(status);
    }
    dump(t, "--diff old.o absent.o").exits_with(2);
    dump(t, "--diff old.o").exits_with(2);
}

fn the_worst_change_comes_first(t: &Scratch) {
    let all = String::from_iter((1..24).map(|it| format!(", \"v{it}\"")));
    let source = format!(
        r#"#include "kernel.hip"
        #define KERNEL(name, how) __attribute__((global, how)) void name(volatile float *p)
        KERNEL(a_size, used) {{ *p = 1; NEW(asm volatile("s_nop 0; \n s_nop 0");) }}
        KERNEL(b_shared, used) {{ static volatile __attribute__((shared)) float s[1 NEW(+ 64)]; s[0] = *p; }}
        KERNEL(c_registers, used) {{ *p = 1; NEW(asm volatile("" ::: "v40");) }}
        KERNEL(d_spills, amdgpu_num_vgpr(24)) {{ float x = *p; NEW(asm volatile("" ::: "v0" {all});) *p = x; }}"#
    );
    t.write("k.hip", &source);
    for (name, definition) in [("old.o", ""), ("new.o", "__VA_ARGS__")] {
        t.clang(BARE).args(format!("-O1 -c k.hip -DNEW(...)={definition} -o {name}")).ok();
    }
    let shown = dump(t, "--diff old.o new.o").exits_with(1).stdout;
    let [_, spills, registers, shared, size] = Vec::from_iter(shown.lines())[..] else {
        panic!("{shown}")
    };
    assert_has(spills, &["d_spills", "spills 0 -> "]);
    assert_has(registers, &["c_registers", "-> 41"]);
    assert_has(shared, &["b_shared", "shared 4 -> 260"]);
    assert_has(size, &["a_size"]);
    for (threshold, status) in
        [("spills=0", 1), ("spills=9", 0), ("registers=8", 1), ("shared=255", 1), ("shared=256", 0)]
    {
        dump(t, format!("--diff old.o new.o --threshold {threshold}")).exits_with(status);
    }
}

fn names_that_change_with_each_build(t: &Scratch) {
    t.write(
        "k.hip",
        &(t.text("kernel.hip")
            .replace("__attribute__((global))", "static __attribute__((global))")
            + "void *use = (void *)scale;"),
    );
    for id in ["a", "b"] {
        t.cc(BARE)
            .args(format!("-O1 -fPIC -fgpu-rdc -no-hip-rt -shared -cuid={id} k.hip -o {id}.so"))
            .ok();
    }
    assert_has(&dump(t, "--kernels a.so").ok().stdout, &[".intern"]);
    dump(t, "--diff a.so b.so").ok();
}

fn kernels_of_one_name_are_paired_with_their_like(t: &Scratch) {
    t.run("mkdir old new").ok();
    build(t, "old/lean.o", "more", "-DHOW=");
    build(t, "old/spilling.o", "more", "-DHOW=__attribute__((optnone,noinline))");
    t.run("cp old/spilling.o new").ok();
    let shown = dump(t, "--diff old new --threshold scratch=0,size=0").ok().stdout;
    assert_eq!((shown.matches("removed").count(), shown.matches("changed").count()), (3, 0));

    // Each of three kernels takes 8 registers more.
    for (file, first) in [("old.a", 16), ("new.a", 24)] {
        for count in [first, first + 8, first + 16] {
            let body = format!(r#"asm volatile("" ::: "v{}");"#, count - 1);
            t.write(
                "k.hip",
                &format!("#include \"kernel.hip\"\n__attribute__((global)) void k() {{ {body} }}"),
            );
            t.clang(BARE).args(format!("-O1 -c k.hip -o {count}.o")).ok();
            t.run(format!("ar q {file} {count}.o")).ok();
        }
    }
    dump(t, "--diff old.a new.a --threshold registers=8").ok();
    dump(t, "--diff old.a new.a --threshold registers=7").exits_with(1);
}

fn a_threshold_that_checks_nothing_fails(t: &Scratch) {
    let same = format!("--diff {0} {0} --arch 8.0", t.library().name);
    let said = dump(t, format!("{same} --threshold spills=0")).exits_with(1).stderr;
    assert_has(&said, &["apply to no kernel", "a cubin records no spills"]);
    let said = dump(t, format!("{same} --threshold spills=0,scratch=0")).ok().stderr;
    assert_has(&said, &["a cubin records no spills"]);
    assert_has(&dump(t, format!("{same} --filter absent")).ok().stderr, &["no kernel to compare"]);

    build(t, "old.o", "more", "-DHOW= --offload-arch=gfx90a:xnack-");
    build(t, "new.o", "more", "-DHOW= --offload-arch=gfx90a:xnack+");
    dump(t, "--diff old.o new.o --threshold registers=0").exits_with(1);
}
