//! Files within files, up to each limit and one step past it.

use super::assert_refused;
use crate::cases::dump::handmade::{patched, position, zip};
use crate::cases::{BARE, OMP_CPU, run_on_device};
use crate::harness::{Scratch, assert_has, cases};

cases! {
    archives_and_wheels: [LLVM_19];
    linker_scripts: [LLVM_19];
    kernel_metadata: [LLVM_19];
}

fn archives_and_wheels(t: &Scratch) {
    t.clang(BARE).args("-c kernel.hip -o 0").ok();
    for depth in 1..=5 {
        let inner = (depth - 1).to_string();
        match depth % 2 {
            0 => t.write(&depth.to_string(), &zip(&[(&inner, &t.read(&inner))])),
            _ => drop(t.llvm(format!("llvm-ar rcS {depth} {inner}")).ok()),
        }
    }
    assert_has(&t.ours("offload-dump 4").with_little_memory().ok().stdout, &["gfx906"]);
    assert_refused(t.ours("offload-dump 5"), &["5(4)", "nested more than 4 deep"]);
}

fn linker_scripts(t: &Scratch) {
    t.cc(OMP_CPU).args("-c answer.c ask.c").ok();
    t.write("1.ld", "INPUT(answer.o)");
    for depth in 2..=65 {
        t.write(&format!("{depth}.ld"), &format!("INPUT({}.ld)", depth - 1));
    }
    let link = |script| t.cc(OMP_CPU).args("-fuse-ld=lld ask.o").arg(script);
    link("65.ld").with_little_memory().refused(&["'1.ld'", "nested over 64 deep"]);
    link("64.ld").ok();
    assert_has(&run_on_device(t), &["42"]);
}

fn kernel_metadata(t: &Scratch) {
    t.clang(BARE).args("--offload-device-only --no-gpu-bundle-output -c kernel.hip -o code").ok();
    let code = t.read("code");
    let note = position(&code, b"\xaeamdhsa.kernels") - 1;
    for depth in [32, 33] {
        let arrays = [&b"\x81\xa1x"[..], &vec![0x91; depth - 1], &[0]].concat();
        t.write(&depth.to_string(), &patched(&code, note, &arrays));
    }
    t.ours("offload-dump --kernels 32").with_little_memory().ok();
    assert_refused(t.ours("offload-dump --kernels 33"), &["nested more than 32 deep"]);
}
