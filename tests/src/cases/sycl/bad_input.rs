//! A SYCL command that cannot work gets one error, before any job runs.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use xtask::sdk::{DPCPP, LLVM_19, joined};

use super::{AMD, JIT_AND_AOT, NVIDIA};
use crate::harness::{Cmd, Scratch, cases};

cases! {
    a_flag_for_a_triple_that_is_no_target: [DPCPP];
    a_bare_flag_with_several_targets: [DPCPP];
    amdgcn_with_no_processor: [DPCPP];
    a_processor_of_another_vendor: [DPCPP];
    an_intel_device_for_another_target: [DPCPP];
    an_unknown_target: [DPCPP];
    a_missing_tool: [DPCPP, LLVM_19];
}

const TARGET_FLAGS: [&str; 3] =
    ["-Xsycl-target-backend", "-Xsycl-target-frontend", "-Xsycl-target-linker"];

/// Adds a source whose compile, if it were started, would give an error of its own.
fn with_tripwire<'a>(t: &Scratch, command: Cmd<'a>) -> Cmd<'a> {
    t.write("tripwire.cpp", "#error a compile was started\n");
    command.args("-fsycl tripwire.cpp")
}

fn build(t: &Scratch, args: impl AsRef<str>) -> Cmd<'_> {
    with_tripwire(t, t.cxx(args))
}

fn a_flag_for_a_triple_that_is_no_target(t: &Scratch) {
    for flag in TARGET_FLAGS {
        build(t, format!("-fsycl-targets=spir64 {flag}={NVIDIA} -O1")).refused(&[flag, NVIDIA]);
    }
    build(t, format!("-c -Xsycl-target-backend={AMD} --offload-arch=gfx908")).refused(&[AMD]);
}

fn a_bare_flag_with_several_targets(t: &Scratch) {
    for flag in TARGET_FLAGS {
        build(t, format!("{JIT_AND_AOT} {flag} -O1")).refused(&[flag]);
    }
    build(
        t,
        format!("-c -fsycl-targets={NVIDIA},{AMD} -Xsycl-target-backend --offload-arch=gfx908"),
    )
    .refused(&["-Xsycl-target-backend"]);
}

fn amdgcn_with_no_processor(t: &Scratch) {
    for others in ["", ",spir64", ",nvidia_gpu_sm_86"] {
        build(t, format!("-c -fsycl-targets={AMD}{others}")).refused(&[AMD, "--offload-arch"]);
    }
}

fn a_processor_of_another_vendor(t: &Scratch) {
    for (triple, processor) in [(NVIDIA, "gfx908"), (AMD, "sm_86")] {
        let flags =
            format!("-fsycl-targets={triple} -Xsycl-target-backend --offload-arch={processor}");
        build(t, flags).refused(&[triple, processor]);
    }
}

fn an_intel_device_for_another_target(t: &Scratch) {
    for triple in ["spir64", "spir64_x86_64", NVIDIA] {
        for flag in ["-Xs", "-Xsycl-target-backend"] {
            let command = build(t, format!("-fsycl-targets={triple}"));
            command.extend([flag, "-device tgllp"]).refused(&["tgllp"]);
        }
        let both = format!("-fsycl-targets=spir64_gen,{triple} -Xsycl-target-backend={triple}");
        with_tripwire(t, t.cxx(both).arg("-device tgllp")).refused(&["tgllp", triple]);
    }
}

fn an_unknown_target(t: &Scratch) {
    for target in ["spir65", "nvidia_gpu_gfx908", "amd_gpu_sm_86"] {
        let name = target.trim_start_matches("nvidia_gpu_").trim_start_matches("amd_gpu_");
        build(t, format!("-c -fsycl-targets={target}")).refused(&[name]);
    }
}

fn a_missing_tool(t: &Scratch) {
    let prefix = t.path("prefix");
    for directory in ["bin/compiler", "bin", ""] {
        link_entries(&t.sdk_dir.prefix(&DPCPP).join(directory), &prefix.join(directory));
    }
    // A link to the compiler would lead back to the complete prefix.
    let compiler = prefix.join("bin/compiler/clang++");
    fs::remove_file(&compiler).unwrap();
    fs::copy(t.compiler_dir().join("clang++"), &compiler).unwrap();
    let driver =
        || t.ours("offload-c++").arg(joined("--offload-clang=", &compiler)).arg(JIT_AND_AOT);
    driver().args("-fsycl -fPIC -shared sycl_bare.cpp").ok();

    for tool in
        ["compiler/sycl-post-link", "compiler/llvm-link", "compiler/llvm-spirv", "opencl-aot"]
    {
        let (place, aside) = (prefix.join("bin").join(tool), t.path("aside"));
        fs::rename(&place, &aside).unwrap();
        // Another LLVM's tool of that name cannot stand in for DPC++'s.
        let build = with_tripwire(t, driver()).env("PATH", t.sdk_dir.bin_dir(&LLVM_19));
        build.refused(&[tool.trim_start_matches("compiler/")]);
        fs::rename(&aside, &place).unwrap();
    }
}

/// Fills `directory` with links to those entries of `original` that it does not have yet.
fn link_entries(original: &Path, directory: &Path) {
    fs::create_dir_all(directory).unwrap();
    for entry in fs::read_dir(original).unwrap().map(Result::unwrap) {
        let link = directory.join(entry.file_name());
        if !link.exists() {
            symlink(entry.path(), link).unwrap();
        }
    }
}
