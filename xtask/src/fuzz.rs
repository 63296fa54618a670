//! `cargo xtask fuzz`: runs the targets in `tests/fuzz` with cargo-fuzz, one after the other.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use wait4::Wait4;
use xtask::process::{read, run as run_command};
use xtask::sdk::{CUDA, DPCPP, LLVM_19, LLVM_22, Sdk, SdkDir};
use xtask::workspace::{cargo, copy_sources, root, target_dir};

pub(crate) const SDKS: &[&Sdk] = &[&LLVM_19, &LLVM_22, &CUDA, &DPCPP];

const CARGO_FUZZ_VERSION: &str = "0.13.2";

/// Sanitizers need a nightly compiler. Debug assertions include the checks for overflow.
const BUILD_FLAGS: &str =
    "--fuzz-dir tests/fuzz --sanitizer none --release --debug-assertions --codegen-units 16";

/// An input this short holds at most 1 GiB of zstd, which is within libFuzzer's 2 GiB of memory.
const RUN_FLAGS: [&str; 3] = ["-max_len=32768", "-timeout=10", "-print_final_stats=1"];

/// A name, and the commands that make more seeds than the target's own. Each writes to `OUT`.
type Target = (&'static str, &'static [(&'static Sdk, &'static str)]);

#[rustfmt::skip]
const TARGETS: [Target; 7] = [
    ("containers", &[
        (&LLVM_19, "clang HIP -c -fgpu-rdc kernel.hip -o OUT"),
        (&LLVM_19, "clang HIP -c -fgpu-rdc -flto kernel.hip -o OUT"),
        (&LLVM_22, "clang HIP -c --offload-compress kernel.hip -o OUT"),
        (&LLVM_22, "clang HIP -c -fgpu-rdc --offload-new-driver -flto kernel.hip -o OUT"),
        (&LLVM_22, "clang HIP -c --offload-device-only kernel.hip -o OUT"),
        (&LLVM_19, "clang OPENMP -c answer.c -o OUT"),
        (&LLVM_19, "clang OPENMP -nostdlib -shared --offload-host-only -fPIC answer.c -o OUT"),
        (&LLVM_19, "llvm-ar rc --format=bsd OUT idle.c ask.c"),
        (&LLVM_19, "llvm-ar rcT OUT idle.c"),
    ]),
    ("editor", &[
        (&LLVM_22, "clang HIP --offload-arch=gfx906 -g -fPIC -c kernel.hip -o kernel.o"),
        (&LLVM_22, "clang -shared -nostdlib -fuse-ld=lld kernel.o -o OUT"),
        (&LLVM_22, "clang -shared -nostdlib -fuse-ld=bfd -Wl,-z,pack-relative-relocs,-z,noseparate-code kernel.o -o OUT"),
        (&LLVM_22, "clang -nostdlib -static -fuse-ld=lld -Wl,--unresolved-symbols=ignore-all kernel.o -o OUT"),
        (&LLVM_22, "llvm-ar rc OUT kernel.o"),
        (&LLVM_19, "clang -O1 -fopenmp --offload-arch=gfx90a,gfx906 -nogpulib -Xoffload-linker -Wl,--noinhibit-exec -shared -nostdlib -fPIC -fuse-ld=lld answer.c -o OUT"),
        (&LLVM_22, "clang HIP -c --offload-device-only kernel.hip -o kernel.hipfb"),
        (&DPCPP, "clang-offload-wrapper -host=x86_64-linux-gnu -kind=sycl -target=amdgcn-amd-amdhsa kernel.hipfb -target=nvptx64-nvidia-cuda idle.c -o wrapped.bc"),
        (&LLVM_22, "clang -w -shared -nostdlib -fPIC -fuse-ld=lld wrapped.bc -o OUT"),
        (&LLVM_22, "clang HIP --offload-arch=gfx906 -c -fgpu-rdc kernel.hip -o OUT"),
        (&LLVM_22, "clang HIP -g -c --offload-device-only --no-gpu-bundle-output kernel.hip -o OUT"),
    ]),
    ("metadata", &[
        (&LLVM_22, "clang HIP -c --offload-device-only --no-gpu-bundle-output kernel.hip -o OUT"),
        (&LLVM_19, "clang HIP -c --offload-device-only -fgpu-rdc kernel.hip -o OUT"),
        (&LLVM_22, "clang HIP -c -flto kernel.hip -o OUT"),
        (&LLVM_19, "clang OPENMP -c -flto=thin answer.c -o OUT"),
        (&LLVM_22, "clang -c --target=spirv64 idle.c -o OUT"),
        (&LLVM_19, "clang -S -x cuda -nogpuinc -nogpulib --offload-device-only kernel.hip -o kernel.ptx"),
        (&CUDA, "ptxas -arch=sm_80 kernel.ptx -o OUT"),
        (&LLVM_22, "clang -S -x cuda -nogpuinc -nogpulib --offload-device-only kernel.hip -o OUT"),
    ]),
    ("options", &[]),
    ("depfiles", &[
        (&LLVM_22, "clang -M -MP dot.c -o OUT"),
        (&LLVM_22, "clang HIP -S -emit-llvm --offload-device-only kernel.hip -o OUT"),
        (&LLVM_22, "clang HIP -S -emit-llvm -g -O1 --offload-device-only kernel.hip -o OUT"),
        (&LLVM_19, "clang -S -emit-llvm -x cuda -nogpuinc -nogpulib --offload-device-only kernel.hip -o OUT"),
    ]),
    ("properties", &[]),
    ("cache", &[]),
];

/// The targets' names.
pub(crate) fn names() -> [&'static str; 7] {
    TARGETS.map(|(name, _)| name)
}

/// Gives each target, or the one that is `chosen`, that much of a processor's time.
pub(crate) fn run(sdk_dir: &SdkDir, chosen: Option<&str>, time: Duration) -> Result<()> {
    let directory = target_dir()?.join("fuzz");
    // This does nothing if that version is there.
    let install =
        format!("install cargo-fuzz --debug --locked --version {CARGO_FUZZ_VERSION} --root");
    run_command(cargo(&install).arg(&directory))?;

    for target in TARGETS.into_iter().filter(|(name, _)| chosen.is_none_or(|it| it == *name)) {
        let (name, corpus) = (target.0, directory.join("corpus").join(target.0));
        write_seeds(sdk_dir, target, &corpus)?;
        run_command(&mut cargo_fuzz(&directory, "build", name))?;
        // libFuzzer goes by the clock, so on a busy machine it takes several rounds.
        let mut spent = Duration::ZERO;
        while spent < time {
            let mut round = cargo_fuzz(&directory, "run", name);
            round.arg(&corpus).arg("--").args(RUN_FLAGS);
            round.arg(format!("-max_total_time={}", (time - spent).as_secs() + 1));
            let end = round.spawn()?.wait4()?;
            ensure!(end.status.success(), "{name} failed; the input is in tests/fuzz/artifacts");
            spent += end.rusage.utime + end.rusage.stime;
        }
        println!("{name}: no failure in {} s of processor time", spent.as_secs());
    }
    Ok(())
}

fn cargo_fuzz(directory: &Path, verb: &str, target: &str) -> Command {
    let mut command = Command::new(directory.join("bin/cargo-fuzz"));
    command.args([verb, target]).args(BUILD_FLAGS.split(' ')).arg("--target-dir").arg(directory);
    // The release profile's link-time optimization would be repeated for each target.
    command.env("CARGO_PROFILE_RELEASE_LTO", "false").current_dir(root());
    command
}

/// What earlier runs have added to `corpus` stays.
fn write_seeds(sdk_dir: &SdkDir, (name, commands): Target, corpus: &Path) -> Result<()> {
    fs::create_dir_all(corpus)?;
    run_command(cargo("run --quiet --package fuzz --bin").args([name, "--"]).arg(corpus))?;

    let scratch = tempfile::tempdir()?;
    copy_sources("samples", scratch.path())?;
    copy_sources("sources", scratch.path())?;
    for (number, (sdk, line)) in commands.iter().enumerate() {
        let line = line
            .replace("HIP", "-O1 -nogpuinc -nogpulib --offload-arch=gfx90a")
            .replace("OPENMP", "-O1 -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu");
        let arguments = Vec::from_iter(line.split(' '));
        let mut command = Command::new(sdk_dir.bin_dir(sdk).join(arguments[0]));
        read(command.args(&arguments[1..]).current_dir(&scratch))?;
        if arguments.contains(&"OUT") {
            fs::copy(scratch.path().join("OUT"), corpus.join(format!("compiled-{number}")))?;
            fs::remove_file(scratch.path().join("OUT"))?;
        }
    }
    Ok(())
}
