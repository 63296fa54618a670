//! SYCL code in archives and shared libraries, and passing between DPC++ and us.

use super::options::options_of_the_link;
use super::{ANSWER, JIT_AND_AOT, STORE, assert_answers, assert_packs_by_itself, build_ask};
use super::{dpcpp, holds, image_targets, ours};
use crate::cases::linking::write_linker_that_takes;
use crate::harness::{Scratch, assert_has, cases, images};

cases! {
    our_objects_link_in_every_way: [DPCPP, TOOLS];
    dpcpps_archive: [DPCPP, TOOLS];
}

const COMPILE: &str = "-O2 -fPIC -c sycl_answer.cpp sycl_triple.cpp sycl_bare.cpp";

/// Makes `ask.o` and `libanswer.a`, in which no link needs `sycl_bare.o`.
fn archive(t: &Scratch) {
    build_ask(t);
    t.run("ar rcs libanswer.a sycl_bare.o sycl_triple.o sycl_answer.o").ok();
}

/// `a.out` must have one image for each of `targets`, without the kernel of the unused member.
#[track_caller]
fn assert_takes_needed_members(t: &Scratch, targets: &[&str]) {
    assert_eq!(image_targets(t, "a.out"), targets);
    for (target, image) in images::sycl(&t.read("a.out")) {
        assert!(holds(image, ANSWER) && !holds(image, STORE), "wrong kernels for {target}");
    }
    assert_answers(t);
}

/// These share a case because the compile takes as long as ten links.
fn our_objects_link_in_every_way(t: &Scratch) {
    ours(t, format!("{JIT_AND_AOT} {COMPILE}"));
    archive(t);
    our_archive(t);
    a_member_that_only_the_real_link_takes(t);
    shared_libraries(t);
    options_of_the_link(t);
}

fn our_archive(t: &Scratch) {
    for linker in ["bfd", "lld", "mold"] {
        ours(t, format!("-fsycl-targets=spir64 -fuse-ld={linker} ask.o -L. -lanswer"));
        assert_takes_needed_members(t, &["spir64"]);
    }
    ours(t, "-fsycl-targets=spir64_x86_64 --offload-trace=trace.json ask.o libanswer.a");
    assert_takes_needed_members(t, &["spir64_x86_64"]);
    // The second job is planned only when the first has split the code into images.
    let jobs = ["linking", "translating"].map(|it| format!("{it} the SYCL code for spir64_x86_64"));
    assert_has(&t.text("trace.json"), &[&jobs[0], &jobs[1], "linking 'a.out'"]);

    // A link that names no target takes those of its objects, even without -fsycl.
    for link in [t.cxx("-fsycl"), t.cxx(""), t.ours("offload-c++")] {
        assert_packs_by_itself(link.args("ask.o libanswer.a"));
        assert_takes_needed_members(t, &["spir64", "spir64_x86_64"]);
    }

    for inputs in ["libanswer.a", "sycl_answer.o sycl_triple.o"] {
        dpcpp(t, format!("{JIT_AND_AOT} ask.o {inputs}"));
        assert_answers(t);
    }
}

/// Only with SYCL's headers does host code name its kernel to the runtime.
fn a_member_that_only_the_real_link_takes(t: &Scratch) {
    t.run("gcc -c idle.c").ok();
    write_linker_that_takes(t, "-u answer");
    // The member's kernel is missed beside another image, and where there is none.
    for objects in ["idle.o sycl_bare.o", "idle.o"] {
        let link = t.cxx("-fsycl -fsycl-targets=spir64 --ld-path=site/ld -s").args(objects);
        link.arg("libanswer.a").refused(&[ANSWER, "libanswer.a(sycl_answer.o)", "no image"]);
    }
}

fn dpcpps_archive(t: &Scratch) {
    dpcpp(t, COMPILE);
    archive(t);
    ours(t, "ask.o libanswer.a");
    assert_takes_needed_members(t, &["spir64"]);

    // A call from DPC++'s device code into ours.
    ours(t, "-O2 -fPIC -c sycl_triple.cpp");
    t.run("ar rcs libtriple.a sycl_triple.o").ok();
    for link in [ours, dpcpp] {
        link(t, "ask.o sycl_answer.o libtriple.a");
        assert_answers(t);
    }
}

fn shared_libraries(t: &Scratch) {
    for link in [ours, dpcpp] {
        link(t, "-fsycl-targets=spir64 -shared sycl_answer.o sycl_triple.o -o answer.so");
        t.run("gcc ask.o ./answer.so").ok();
        assert_answers(t);

        // The program and the library each register their own image.
        ours(t, "-fsycl-targets=spir64 ask.o sycl_bare.o ./answer.so");
        assert!(matches!(images::sycl(&t.read("a.out"))[..], [(_, image)] if holds(image, STORE)));
        assert_answers(t);
    }

    let whole = "-Wl,--whole-archive libanswer.a -Wl,--no-whole-archive";
    ours(t, format!("-fsycl-targets=spir64 -shared {whole} -o answer.so"));
    let library = t.read("answer.so");
    for kernel in [ANSWER, STORE] {
        assert!(images::sycl(&library).iter().any(|(_, image)| holds(image, kernel)), "{kernel}");
    }
    dpcpp(t, "ask.o ./answer.so");
    assert_answers(t);
}
