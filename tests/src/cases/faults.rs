//! When a tool or the machine fails, the message names the job, the target and the cause.

use super::{BARE, BARE_TWO};
use crate::harness::{Scratch, assert_has, cases};

cases! {
    a_compiler_that_crashes: [LLVM_19];
    a_linker_that_is_killed: [LLVM_19, TOOLS];
    a_compiler_that_prints_100_mb: [LLVM_19];
    a_full_disk: [LLVM_19];
    folders_that_cannot_be_written: [LLVM_19];
    a_closed_pipe: [LLVM_19];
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
fn a_full_disk(t: &Scratch) {
    t.cc(BARE).args("-c kernel.hip -o /dev/full").refused(&["'/dev/full'", "no space left"]);
    t.cc(BARE).args("-c kernel.hip -o /dev/full").refused(&["'/dev/full'", "no space left"]);
}

fn folders_that_cannot_be_written(t: &Scratch) {
    let compile = || t.cc(BARE).args("-c kernel.hip");
    compile().args("-o idle.c/k.o").refused(&["'idle.c/k.o'", "not a directory"]);
    compile().args("-MD -MF absent/k.d").refused(&["'absent/k.d'", "no such file"]);
    compile().env("TMPDIR", "absent").refused(&["temporary folder in 'absent'", "TMPDIR"]);
}

fn a_closed_pipe(t: &Scratch) {
    for mode in ["-E", "-c -o -"] {
        t.cc(BARE).args(mode).arg("kernel.hip").into_closed_pipe().refused(&["broken pipe"]);
    }
}
