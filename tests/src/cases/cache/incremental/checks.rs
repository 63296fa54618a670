//! The checks that catch a preamble's harm when no audit has foreseen it. A preloaded library
//! does the harm, by defining a macro whenever it is given a preamble.

use super::write_padded;
use crate::cases::cache::compare::Build;
use crate::cases::cache::{DEVICE, HOST, INCREMENTAL, hip_command};
use crate::harness::{Cmd, Scratch, assert_has, assert_lacks, cases};

cases! {
    verification_names_what_differs: [LLVM_19];
    a_kernel_or_variable_that_a_device_lacks_makes_the_build_exact: [LLVM_19] [LLVM_22];
    the_probe_refuses_a_preamble_that_changes_it: [LLVM_19];
    a_header_that_changes_while_it_is_precompiled: [LLVM_19];
    an_unused_variable_is_no_disagreement: [LLVM_19];
}

/// `harm` is an option for the cc1 commands that have a preamble and the option `condition`.
fn compile<'a>(t: &'a Scratch, condition: &str, harm: &str, body: &str) -> Cmd<'a> {
    if !t.path("large.h").exists() {
        write_padded(t, "large.h", "#pragma once\n#include \"bare_hip.h\"");
        t.run("gcc -shared -fPIC harmful.c -o harmful.so").ok();
    }
    t.write("unit.hip", &format!("#include \"large.h\"\n{body}\n"));
    let command = hip_command(t, "unit.hip").env("LD_PRELOAD", t.path("harmful.so"));
    command.env("HARM_IF", condition).env("HARM", harm)
}

fn verification_names_what_differs(t: &Scratch) {
    let body = "#ifndef HARM\n#define HARM 2\n#endif\nint same = 1;\n__global__ void k(int *p) { *p = HARM; }";
    let command = || compile(t, "-cc1", "-DHARM", body);
    Build::run(t, 0, command().arg(INCREMENTAL));
    let failed = Build::run(t, 1, command().env("OFFLOAD_INCREMENTAL", "verify"));
    assert_has(&failed.messages, &[DEVICE, "changes the meaning of 'k(int*)'"]);
    assert!(failed.files.is_empty());
}

fn a_kernel_or_variable_that_a_device_lacks_makes_the_build_exact(t: &Scratch) {
    for (definition, name) in [("__global__ void k() {}", "_Z1kv"), ("__device__ int v;", "v")] {
        let command = || {
            compile(t, "-fcuda-is-device", "-DHARM", &format!("#ifndef HARM\n{definition}\n#endif"))
        };
        let exact = Build::run(t, 0, command().arg("--no-offload-cache"));
        // The second time, the compilations come from the cache.
        for _ in 0..2 {
            let built = Build::explained(t, 0, command().arg(INCREMENTAL));
            assert_has(
                &built.messages,
                &["starting again as an exact build", &format!("registers '{name}'")],
            );
            assert!(built.files == exact.files);
        }
    }
}

fn the_probe_refuses_a_preamble_that_changes_it(t: &Scratch) {
    let build =
        Build::explained(t, 0, compile(t, "-cc1", "-Doffload_count=other", "").arg(INCREMENTAL));
    assert_has(build.compile(DEVICE), &["no preamble, as precompiling its headers would change"]);
}

/// Puts `new.h` at `PLACE` when the headers are precompiled. At the probe, it takes one in `first` away.
const MEDDLER: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <string.h>
__attribute__((constructor)) static void meddle(int count, char **arguments) {
  while (count--) {
    if (!strcmp(arguments[count], "-emit-pch")) rename("new.h", getenv("PLACE"));
    if (!strcmp(arguments[count], "-include-pch")) remove("first/value.h");
  }
}"#;

fn a_header_that_changes_while_it_is_precompiled(t: &Scratch) {
    t.write("meddler.c", MEDDLER);
    t.run("gcc -shared -fPIC meddler.c -o meddler.so").ok();
    write_padded(t, "large.h", "#pragma once\n#include <value.h>");
    t.write("unit.hip", "#include \"large.h\"\n__attribute__((device)) int value = VALUE;");
    t.write("first/other.h", "");
    for (place, reason) in [("last/value.h", "changed during"), ("first/value.h", "not be made")] {
        t.reset_cache();
        t.write("last/value.h", "#define VALUE 1\n");
        t.write("new.h", "#define VALUE 2\n");
        let command = hip_command(t, "-Ifirst -Ilast --offload-device-only unit.hip");
        let command = command.env("LD_PRELOAD", t.path("meddler.so")).env("PLACE", place);
        let build = Build::explained(t, 0, command.arg(INCREMENTAL));
        assert_has(build.compile(DEVICE), &["no preamble", reason]);
    }
}

fn an_unused_variable_is_no_disagreement(t: &Scratch) {
    let build =
        Build::explained(t, 0, compile(t, "-cc1", "-w", "__device__ int unused;").arg(INCREMENTAL));
    assert_has(build.compile(HOST), &[super::USED]);
    assert_lacks(&build.messages, &["starting again"]);
}
