//! Response files and configuration files that name each other, or are too large.

use super::assert_refused;
use crate::cases::BARE;
use crate::harness::{Scratch, cases};

cases! {
    depth: [LLVM_19];
    fan_out: [LLVM_19];
    size: [LLVM_19];
    configuration_files: [LLVM_19];
}

/// Writes `1.rsp` with `arguments`, and each further file with `width` names of the one before.
fn chain(t: &Scratch, arguments: &str, depth: usize, width: usize) {
    t.write("1.rsp", arguments);
    for number in 2..=depth {
        t.write(&format!("{number}.rsp"), &format!("@{}.rsp\n", number - 1).repeat(width));
    }
}

/// Each of our readers of response files: the driver's, the link's and the tools'.
#[track_caller]
fn assert_all_refuse(t: &Scratch, file: &str, limit: &str) {
    t.cc(format!("@{file}")).with_little_memory().refused(&[limit]);
    t.cc(format!("-Wl,@{file} idle.o")).with_little_memory().refused(&[limit]);
    assert_refused(t.ours(format!("offload-bundler @{file}")), &[limit]);
}

fn depth(t: &Scratch) {
    chain(t, &format!("{BARE} -c kernel.hip"), 65, 1);
    assert_all_refuse(t, "65.rsp", "'1.rsp' includes itself, or is nested over 64 deep");
    assert_eq!(t.files_made_by(|| t.cc("@64.rsp").ok()), ["kernel.o"]);
}

fn fan_out(t: &Scratch) {
    chain(t, "", 60, 2);
    assert_all_refuse(t, "60.rsp", "limit of 65536 files");
    t.write("1.rsp", &"-g ".repeat(1000));
    assert_all_refuse(t, "60.rsp", "limit of 1048576 arguments");
    t.write("1.rsp", &"x".repeat(1 << 20));
    assert_all_refuse(t, "60.rsp", "limit of 64 MiB");
}

fn size(t: &Scratch) {
    assert_all_refuse(t, "/dev/zero", "limit of 64 MiB");
    t.write("words.rsp", &"x ".repeat(16 << 20));
    assert_all_refuse(t, "words.rsp", "limit of 1048576 arguments");
}

/// Clang reads them first, and has no limits of its own, so these are only just past ours.
fn configuration_files(t: &Scratch) {
    let compile = |file| t.cc(format!("{BARE} -c kernel.hip --config=./{file}"));
    chain(t, "--offload-arch=gfx90a", 65, 1);
    compile("65.rsp").with_little_memory().refused(&["nested over 64 deep"]);
    compile("64.rsp").ok();
    chain(t, "", 16, 2);
    t.write("17.rsp", "@16.rsp @2.rsp");
    compile("17.rsp").with_little_memory().refused(&["limit of 65536 files"]);
}
