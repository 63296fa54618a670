//! offload-edit, by topic, and the small programs that its cases edit.

mod collections;
mod corpus;
mod large;
mod linked;
mod merging;
mod objects;
mod pins;
mod refusals;
mod runtimes;
mod scattered;
mod tables;
mod zeros;

use xtask::sdk::AARCH64;

use super::BARE;
use super::dump::{arches, assert_same_images, extracted};
use crate::harness::{Case, Cmd, Scratch};

pub(super) const TOPICS: [&[Case]; 12] = [
    large::CASES,
    runtimes::CASES,
    linked::CASES,
    pins::CASES,
    scattered::CASES,
    zeros::CASES,
    refusals::CASES,
    tables::CASES,
    corpus::CASES,
    objects::CASES,
    merging::CASES,
    collections::CASES,
];

const STAND_IN: &str = "./libstand-in.so";
const THREE: &str = "gfx906,gfx90a,gfx1030";

fn edit(t: &Scratch, args: impl AsRef<str>) -> Cmd<'_> {
    t.ours("offload-edit").args(args)
}

fn size(t: &Scratch, file: &str) -> u64 {
    t.path(file).metadata().unwrap().len()
}

/// Writes `first.hip` and `second.hip`. Each image of theirs is larger than any page.
fn write_units(t: &Scratch) {
    for name in ["first", "second"] {
        let kernel =
            format!("__attribute__((global)) void {name}(char *p) {{ *p = {name}_table[*p]; }}");
        let table = format!("__attribute__((device)) char {name}_table[70000] = \"{name}\";");
        let launch = r#"struct dim3 { unsigned x, y, z; };
            extern "C" int LAUNCH(const void *, dim3, dim3, void **, unsigned long, void *);"#;
        t.write(&format!("{name}.hip"), &format!("{launch}\n{table}\n{kernel}\n"));
    }
}

/// Compiles both units for these AMD GPUs into `directory`.
fn compile_units(t: &Scratch, directory: &str, processors: &str, flags: &str) {
    write_units(t);
    t.run("mkdir -p").arg(directory).ok();
    for name in ["first", "second"] {
        let line = format!(
            "-DLAUNCH=hipLaunchKernel -O1 -fPIC -cuid={name} --offload-arch={processors} {flags}"
        );
        t.cc(BARE).args(line).args(format!("-c {name}.hip -o {directory}/{name}.o")).ok();
    }
}

fn build_stand_in(t: &Scratch) {
    t.clang("-shared -fPIC -fuse-ld=lld containers_stand_in.c -o").arg(STAND_IN).ok();
    t.clang("-g -fPIC -c idle.c").ok();
}

/// The flag for the host of the case's programs.
fn host(t: &Scratch) -> &'static str {
    if t.lists(&AARCH64) { "--target=aarch64-linux-gnu" } else { "" }
}

/// The zeros in a program need a page of their own, and AArch64's pages are large.
fn cost_of_zeros(t: &Scratch, options: &str) -> u64 {
    if t.lists(&AARCH64) && !options.contains("--move-containers") { 1 << 16 } else { 0 }
}

fn gnu_ld(t: &Scratch) -> String {
    match t.lists(&AARCH64) {
        true => format!("--ld-path={}/aarch64-linux-gnu-ld", t.sdk_dir.bin_dir(&AARCH64).display()),
        false => "-fuse-ld=bfd".into(),
    }
}

/// The flags for a program from each linker, and for each way to store a pointer.
fn ways_to_link(t: &Scratch) -> [String; 6] {
    [
        &format!("{} -pie", gnu_ld(t)),
        &format!("{} -no-pie", gnu_ld(t)),
        "-fuse-ld=lld -pie",
        "-fuse-ld=lld -no-pie",
        "-fuse-ld=lld -pie -Wl,-z,pack-relative-relocs",
        "-fuse-ld=mold -pie",
    ]
    .map(String::from)
}

fn start<'a>(t: &'a Scratch, program: &str) -> Cmd<'a> {
    if !t.lists(&AARCH64) {
        return t.run(program);
    }
    let libraries = t.sdk_dir.prefix(&AARCH64).join("usr/aarch64-linux-gnu");
    t.tool(&AARCH64, "qemu-aarch64 -L").arg(libraries).arg(program)
}

/// Runs a program against the stand-in. It must register exactly the `expected` images.
#[track_caller]
fn assert_registers(t: &Scratch, program: Cmd, expected: &[Vec<u8>]) {
    t.run("mkdir registered").ok();
    program.ok();
    assert_same_images(&extracted(t, "registered"), expected.to_vec());
    t.run("rm -r registered").ok();
}

/// `edited` must have the images of `original` that `selection` names, byte for byte, and no other.
#[track_caller]
fn assert_keeps(t: &Scratch, edited: &str, original: &str, selection: &str) {
    assert_same_images(&extracted(t, edited), extracted(t, format!("{selection} {original}")));
}
