//! The driver as the compiler, under any name, and in front of one.

use std::os::unix::fs::symlink;

use xtask::workspace::release_dir;

use crate::cases::BARE_TWO;
use crate::harness::{Scratch, cases, images};

cases! {
    a_launcher_builds_the_same_object: [LLVM_19] [LLVM_22];
    a_link_named_clang_never_calls_itself: [LLVM_19];
    probes_get_clangs_answers: [LLVM_19] [LLVM_22];
}

fn a_launcher_builds_the_same_object(t: &Scratch) {
    t.cxx(BARE_TWO).args("-c kernel.hip -o direct.o").ok();
    let launcher = t.ours("offload-cc").arg(t.compiler_dir().join("clang++"));
    launcher.args(BARE_TWO).args("-c kernel.hip").ok();
    assert!(t.read("kernel.o") == t.read("direct.o"), "the objects differ");
}

fn a_link_named_clang_never_calls_itself(t: &Scratch) {
    for name in ["clang", "clang++"] {
        symlink(release_dir().unwrap().join("offload-cc"), t.path(name)).unwrap();
    }
    let path = std::env::join_paths([t.path(""), t.compiler_dir()]).unwrap();
    // Clang itself would refuse the job limit.
    t.run("./clang++ -parallel-jobs=2 -c kernel.hip").args(BARE_TWO).env("PATH", path).ok();
    assert_eq!(images::names(&images::hip(&t.read("kernel.o"))), ["gfx906", "gfx90a"]);
}

fn probes_get_clangs_answers(t: &Scratch) {
    for probe in [
        "--version",
        "-v",
        "-dumpfullversion -dumpversion",
        "-print-resource-dir",
        "-print-libgcc-file-name --rtlib=compiler-rt -unwindlib=libgcc",
        "-dM -E -x c /dev/null",
        "--offload-arch=gfx90a -print-targets",
    ] {
        let [clangs, ours] = [t.llvm("clang").args(probe).ok(), t.cc(probe).ok()];
        assert_eq!([ours.stdout, ours.stderr], [clangs.stdout, clangs.stderr]);
    }
}
