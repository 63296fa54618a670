//! `cargo xtask demo`: compiles, inspects and runs a sample of each programming model.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use xtask::process::{JOBSERVER_VARIABLES, read};
use xtask::sdk::{CUDA, DPCPP, HIP, LLVM_19, Sdk, SdkDir};
use xtask::workspace::copy_sources;

pub(crate) const SDKS: &[&Sdk] = &[&LLVM_19, &HIP, &CUDA, &DPCPP];

struct Scene {
    title: &'static str,
    /// The conda SDK that it needs. Debian's SDKs are always there after the set-up.
    needs: Option<&'static Sdk>,
    /// Each command as a user would type it, and what its output must contain.
    steps: &'static [(&'static str, &'static [&'static str])],
}

const SCENES: &[Scene] = &[
    Scene {
        title: "OpenMP, with this machine's CPU as the device",
        needs: None,
        steps: &[
            ("offload-cc -O2 -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu dot.c -o dot", &[]),
            ("offload-dump dot", &["x86_64-pc-linux-gnu"]),
            ("OMP_TARGET_OFFLOAD=MANDATORY ./dot", &["on the device: PASS"]),
        ],
    },
    Scene {
        title: "OpenMP for AMD and NVIDIA at once (without a GPU, it falls back to the host)",
        needs: Some(&CUDA),
        steps: &[
            ("offload-cc -O2 -fopenmp --offload-arch=gfx1030,gfx90a,sm_89 dot.c -o dot-gpu", &[]),
            ("offload-dump dot-gpu", &["sm_89", "gfx90a", "gfx1030"]),
            ("./dot-gpu", &["PASS"]),
        ],
    },
    Scene {
        title: "HIP for four processors (without a GPU, it starts and reports a HIP error)",
        needs: None,
        steps: &[
            ("offload-c++ -O2 --offload-arch=gfx906,gfx908,gfx90a,gfx1030 saxpy.hip -o saxpy", &[]),
            ("offload-dump saxpy", &["gfx906", "gfx908", "gfx90a", "gfx1030"]),
            ("./saxpy", &["hip"]),
        ],
    },
    Scene {
        title: "SYCL, running on the CPU",
        needs: Some(&DPCPP),
        steps: &[
            ("offload-c++ -O2 -fsycl vector_add.cpp -o vector_add", &[]),
            ("offload-dump vector_add", &["spir64"]),
            ("./vector_add", &["PASS"]),
        ],
    },
];

pub(crate) fn run(sdk_dir: &SdkDir, binaries: &Path) -> Result<()> {
    let dir = tempfile::tempdir()?;
    copy_sources("samples", dir.path())?;

    for scene in SCENES {
        println!("\n== {}", scene.title);
        if let Some(sdk) = scene.needs.filter(|sdk| !sdk_dir.has(sdk)) {
            println!("Left out: the {} SDK needs micromamba, mamba or conda on PATH.", sdk.name);
            continue;
        }
        for (line, expected) in scene.steps {
            println!("$ {line}");
            let output = read(&mut command(line, binaries, dir.path()))?;
            for line in output.lines().filter(|line| !line.is_empty()) {
                println!("    {line}");
            }
            for text in *expected {
                ensure!(output.contains(text), "the output of `{line}` lacks '{text}'");
            }
        }
    }
    println!("\nThe samples are in tests/samples, and the programs in {}", binaries.display());
    Ok(())
}

/// Reads `[NAME=VALUE]... PROGRAM [ARG]...`, where the program is ours or starts with `./`.
fn command(line: &str, binaries: &Path, dir: &Path) -> Command {
    let arguments: Vec<_> = line.split(' ').collect();
    let variables: Vec<_> =
        arguments.iter().map_while(|argument| argument.split_once('=')).collect();
    let (program, args) = (arguments[variables.len()], &arguments[variables.len() + 1..]);
    let directory = if program.starts_with("./") { dir } else { binaries };

    let mut command = Command::new(directory.join(program));
    command.args(args).envs(variables).current_dir(dir);
    command.env("OFFLOAD_CACHE_DIR", dir.join("cache"));
    for variable in JOBSERVER_VARIABLES {
        command.env_remove(variable);
    }
    command
}
