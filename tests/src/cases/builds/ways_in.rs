//! The driver as the compiler, under any name, and in front of one.

use std::os::unix::fs::symlink;

use crate::cases::{BARE_TWO, OMP_CPU};
use crate::harness::{Scratch, assert_has, binaries_dir, cases, images};

cases! {
    a_launcher_builds_the_same_object: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
    a_link_named_clang_never_calls_itself: [LLVM_19];
    gcc_is_launched_unless_it_would_lose_kernels: [LLVM_19];
    windows_response_files_are_read_as_by_clang: [LLVM_19];
    probes_get_clangs_answers: [LLVM_19] [LLVM_22] [LLVM_21] [LLVM_23];
}

fn a_launcher_builds_the_same_object(t: &Scratch) {
    t.cxx(BARE_TWO).args("-c kernel.hip -o direct.o --no-offload-cache").ok();
    let launcher = t.ours("offload-cc").arg(t.compiler_dir().join("clang++"));
    launcher.args(BARE_TWO).args("-c kernel.hip").ok();
    assert!(t.read("kernel.o") == t.read("direct.o"), "the objects differ");
}

fn a_link_named_clang_never_calls_itself(t: &Scratch) {
    for name in ["clang", "clang++"] {
        symlink(binaries_dir().join("offload-cc"), t.path(name)).unwrap();
    }
    let path = std::env::join_paths([t.path(""), t.compiler_dir()]).unwrap();
    // Clang itself would refuse the job limit.
    t.run("./clang++ -parallel-jobs=2 -c kernel.hip").args(BARE_TWO).env("PATH", path).ok();
    assert_eq!(images::names(&images::hip(&t.read("kernel.o"))), ["gfx906", "gfx90a"]);
}

fn gcc_is_launched_unless_it_would_lose_kernels(t: &Scratch) {
    t.ours("offload-cc gcc -fPIC -shared answer.c -o plain.so").ok();
    assert!(t.read("plain.so").starts_with(b"\x7fELF"));
    t.cc(OMP_CPU).args("-fPIC -c answer.c").ok();
    t.ours("offload-cc gcc -shared answer.o -o lost.so").refused(&["OpenMP", "gcc"]);
}

fn windows_response_files_are_read_as_by_clang(t: &Scratch) {
    t.write("flags.rsp", r#"-DA="\"C:\new\t\"" -DB=a\b -DC="x y\\"z -DD="say ""it""" -DE='e'"#);
    let args = "--rsp-quoting=windows @flags.rsp -dM -E -x c /dev/null";
    let macros = t.cc(args).ok().stdout;
    assert_has(&macros, &[r#"#define A "C:\new\t""#]);
    assert_eq!(macros, t.clang(args).ok().stdout);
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
