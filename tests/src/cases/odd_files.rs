//! Files as people really name and save them.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use serde_json::Value;

use super::{BARE, BARE_TWO, OMP_CPU};
use crate::harness::{Scratch, assert_has, cases};

cases! {
    names_are_quoted_for_each_reader: [LLVM_19, TOOLS];
    a_name_that_is_not_utf_8: [LLVM_19];
    openmp_hip_and_cuda_link_in_odd_directories: [LLVM_19, HIP, CUDA];
    sycl_links_in_odd_directories: [DPCPP];
    line_ends_and_a_byte_order_mark_change_nothing: [LLVM_19];
}

const NAME: &str = "./-a b,c$d#é\"f.hip";

fn names_are_quoted_for_each_reader(t: &Scratch) {
    t.write(NAME, &t.read("kernel.hip"));
    let compile = || t.cc(BARE_TWO).args("-c -o k.o").arg(NAME);
    compile().args("-MD -MJ k.json --offload-graph=k.dot --offload-trace=trace.json").ok();

    assert_has(&compile().arg("-###").ok().stderr, &[r#""./-a b,c\$d#é\"f.hip""#]);
    assert_has(&t.text("k.dot"), &[r#"-a b,c$d#é\"f.hip"#]);
    let entry: Value =
        serde_json::from_str(t.text("k.json").trim_end_matches([',', '\n'])).unwrap();
    assert_eq!(entry["file"], NAME);
    let trace: Value = serde_json::from_slice(&t.read("trace.json")).unwrap();
    assert_has(
        trace["traceEvents"].as_array().unwrap().last().unwrap()["name"].as_str().unwrap(),
        &[NAME],
    );

    t.write("Makefile", "include k.d\nk.o:\n\t@echo stale\n");
    t.run("make -q k.o").ok();
    t.run("touch -d tomorrow").arg(NAME).ok();
    assert_eq!(t.run("make k.o").ok().stdout, "stale\n");
}

fn a_name_that_is_not_utf_8(t: &Scratch) {
    let [source, object] = [b"\xff=.hip", b"\xfe=.obj"].map(|name| OsStr::from_bytes(name));
    fs::write(t.path("").join(source), t.read("kernel.hip")).unwrap();
    t.write("flags", b"-c \xff=.hip -o \xfe=.obj -MD -MF k.d");
    t.cc(BARE_TWO).arg("@flags").ok();
    assert!(t.read("k.d").starts_with(b"\xfe=.obj: \xff=.hip"));
    assert_has(&t.ours("offload-dump").arg(object).ok().stdout, &["gfx906", "gfx90a"]);

    for (number, format) in ["--format=gnu", "--format=bsd", "--thin"].into_iter().enumerate() {
        t.llvm(format!("llvm-ar rc {format} {number}.a")).arg(object).ok();
        let listing = t.ours(format!("offload-dump {number}.a")).ok().stdout;
        assert_has(&listing, &[".a(\u{fffd}=.obj):", "gfx906", "gfx90a"]);
    }
}

/// Jenkins names a branch's directory like this.
const DIRECTORY: &str = "feature%2Fx y,z=$#é";

/// Links a copy of `source` under an odd name, in an odd directory and with an odd `TMPDIR`.
#[track_caller]
fn assert_links_oddly(t: &Scratch, flags: &str, source: &str, targets: &[&str]) {
    let extension = source.rsplit('.').next().unwrap();
    let name = format!("./-a b,c=d$e#é\"\\.{extension}");
    t.write(&format!("{DIRECTORY}/{name}"), &t.read(source));
    let link = || t.cc(flags).args("-shared -fPIC -I.. -o ./-out,$#=é.so").arg(&name);
    let outputs = [DIRECTORY, "t m=$#é"].map(|temporaries| {
        fs::create_dir_all(t.path(temporaries)).unwrap();
        link()
            .env("TMPDIR", t.path(temporaries))
            .inside(DIRECTORY)
            .args("--offload-explain")
            .ok()
            .stderr
    });
    assert_has(&outputs[1], &["(clang): hit"]);
    assert_has(&t.ours("offload-dump ./-out,$#=é.so").inside(DIRECTORY).ok().stdout, targets);
}

fn openmp_hip_and_cuda_link_in_odd_directories(t: &Scratch) {
    let flags = |model| format!("-fuse-ld=lld -O1 {model}");
    assert_links_oddly(t, &flags(OMP_CPU), "answer.c", &["x86_64-pc-linux-gnu"]);
    let gpus = flags("-fopenmp --offload-arch=gfx90a,sm_80");
    assert_links_oddly(t, &gpus, "answer.c", &["gfx90a", "sm_80"]);
    assert_links_oddly(t, &(flags(BARE_TWO) + " -fgpu-rdc"), "kernel.hip", &["gfx906", "gfx90a"]);
    assert_links_oddly(t, &flags("-fgpu-rdc --offload-arch=sm_80"), "scale.cu", &["sm_80"]);
}

fn sycl_links_in_odd_directories(t: &Scratch) {
    let flags = "-fsycl -fsycl-targets=spir64,spir64_x86_64";
    assert_links_oddly(t, flags, "sycl_bare.cpp", &["spir64\n", "spir64_x86_64"]);
}

fn line_ends_and_a_byte_order_mark_change_nothing(t: &Scratch) {
    let source = t.text("kernel.hip");
    let [clean, saved] = [("", "\n"), ("\u{feff}", "\r\n")].map(|(mark, end)| {
        t.write("unit.hip", &format!("{mark}{}", source.replace('\n', end)));
        t.write(
            "flags",
            &format!("{mark}-O2{end}{end}--offload-arch=gfx90a{end}-c{end}unit.hip{end}"),
        );
        t.cc(BARE).arg("@flags").ok();
        t.read("unit.o")
    });
    assert!(clean == saved, "the objects differ");
}
