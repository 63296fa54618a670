//! When a tool or the machine fails, the message names the job, the target and the cause.

use super::{BARE, BARE_TWO, OMP_CPU};
use crate::harness::{Namespace, Scratch, assert_has, cases};

cases! {
    a_compiler_that_crashes: [LLVM_19];
    a_linker_that_is_killed: [LLVM_19, TOOLS];
    a_compiler_that_prints_100_mb: [LLVM_19];
    a_full_device: [LLVM_19];
    a_disk_that_fills_at_any_point: [LLVM_19];
    directories_that_cannot_be_written: [LLVM_19];
    a_closed_pipe: [LLVM_19];
    no_output_overwrites_an_input: [LLVM_19];
}

fn a_compiler_that_crashes(t: &Scratch) {
    t.write("crash.hip", "#ifdef __gfx90a__\n#pragma clang __debug crash\n#endif\n");
    let files = t.files_made_by(|| {
        let said = t.cc(BARE_TWO).args("-O2 -c crash.hip").fails().stderr;
        assert_has(&said, &["compiling 'crash.hip' for gfx90a failed", "was killed by SIG"]);
    });
    assert_eq!(files, [""; 0]);
}

/// strace sends what the kernel sends when memory runs out, as lld renames its output.
fn a_linker_that_is_killed(t: &Scratch) {
    let strace = t.run("strace -f -o strace.log -e inject=rename,renameat,renameat2:signal=KILL");
    let link = t.cc(BARE).args("--no-offload-cache -c kernel.hip -Xclang -fno-temp-file");
    let said = link.under(strace).fails().stderr;
    assert_has(&said, &["'kernel.hip' for gfx906 failed", "lld' was killed by SIGKILL", "memory"]);
}

fn a_compiler_that_prints_100_mb(t: &Scratch) {
    let message = format!("#define TEXT \"{}\"\n", "x".repeat(1 << 20));
    let source = format!(
        "#ifdef __gfx906__\n{message}{}#error the end\n#endif\n",
        "#pragma message(TEXT)\n".repeat(100)
    );
    t.write("loud.hip", &source);
    let said = t.cc(BARE).args("-c loud.hip -fno-caret-diagnostics").fails().stderr;
    assert!(said.len() > 100 << 20);
    assert_has(&said[said.len() - 1000..], &["the end", "compiling 'loud.hip' for gfx906 failed"]);
}

/// The second time, the object comes from the cache.
fn a_full_device(t: &Scratch) {
    t.cc(BARE).args("-c kernel.hip -o /dev/full").refused(&["'/dev/full'", "no space left"]);
    t.cc(BARE).args("-c kernel.hip -o /dev/full").refused(&["'/dev/full'", "no space left"]);
}

/// The disk grows until the build fits, first under the temporaries and then under the output.
fn a_disk_that_fills_at_any_point(t: &Scratch) {
    let namespace = Namespace::new(t);
    t.run("mkdir disk").ok();
    let build = || t.cc(OMP_CPU).args("-fuse-ld=lld main.c squares.c");
    build().args("-o expected").ok();

    for (temporaries, output) in [("disk", "program"), ("../tmp", "disk/program")] {
        let sizes = std::iter::successors(Some(4), |size| Some(size * 2)).take(10);
        let failures = sizes.take_while(|&kibibytes| {
            namespace.mount_disk(&t.path("disk"), kibibytes);
            let build = build().args("-o").arg(output).env("TMPDIR", t.path(temporaries));
            let Err(said) = build.under(namespace.run("")).outcome() else { return false };
            assert_has(&said.to_lowercase(), &["no space left"]);
            assert_has(said.lines().last().unwrap(), &["offload-cc: error: ", " failed: "]);
            assert_eq!(namespace.run("ls -A disk").ok().stdout, "");
            true
        });
        assert!(failures.count() > 0);
        namespace.run("cmp expected").arg(output).ok();
    }
}

fn directories_that_cannot_be_written(t: &Scratch) {
    let compile = || t.cc(BARE).args("-c kernel.hip");
    compile().args("-o idle.c/k.o").refused(&["'idle.c/k.o'", "not a directory"]);
    compile().args("-MD -MF absent/k.d").refused(&["'absent/k.d'", "no such file"]);
    compile()
        .args("--offload-graph=absent/k")
        .refused(&["'absent/k': No such file or directory (os error 2)\n"]);
    let failing = compile().args("-include absent.h --offload-trace=absent/k").fails().stderr;
    assert_has(&failing, &["compiling 'kernel.hip' for gfx906 failed"]);
    compile().env("TMPDIR", "absent").refused(&["temporary directory in 'absent'", "TMPDIR"]);
}

fn no_output_overwrites_an_input(t: &Scratch) {
    for flag in ["-o", "-MD -MF", "-MJ", "--offload-graph=", "--offload-trace="] {
        let compile = t.cc(BARE).args(format!("-c kernel.hip {flag}./kernel.hip"));
        compile.refused(&["'kernel.hip' is the same as the output"]);
    }
}

fn a_closed_pipe(t: &Scratch) {
    for mode in ["-E", "-c -o -"] {
        t.cc(BARE).args(mode).arg("kernel.hip").into_closed_pipe().refused(&["broken pipe"]);
    }
}
