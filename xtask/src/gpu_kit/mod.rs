//! `cargo xtask gpu-kit`: self-checking programs, and all that they need but NVIDIA's driver.

mod programs;
mod runtime;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use walkdir::WalkDir;
use xtask::sdk::{CUDA, LLVM_19, LLVM_22, SHELLS, Sdk, SdkDir};
use xtask::workspace::root;

pub(crate) const SDKS: &[&Sdk] = &[&LLVM_19, &LLVM_22, &CUDA, &SHELLS];

const LIMIT: ByteSize = ByteSize::mb(60);

pub(crate) fn run(sdk_dir: &SdkDir, binaries: &Path, directory: Option<PathBuf>) -> Result<()> {
    ensure!(sdk_dir.has(&CUDA), "the {} SDK needs micromamba, mamba or conda on PATH", CUDA.name);
    let directory = empty_directory(directory, binaries.with_file_name("gpu-kit"))?;
    let log = programs::build(sdk_dir, binaries, &directory.join("programs"))?;
    fs::write(directory.join("build.log"), log)?;
    runtime::pack(sdk_dir, &directory.join("programs"), &directory.join("runtime"))?;
    fs::copy(root().join("tests/gpu/run"), directory.join("run"))?;

    let lengths = WalkDir::new(&directory).into_iter().map(|entry| Ok(entry?.metadata()?.len()));
    let bytes = ByteSize(lengths.sum::<Result<_>>()?);
    let [size, limit] = [bytes, LIMIT].map(|bytes| bytes.display().si());
    ensure!(bytes < LIMIT, "{} takes {size}, and must stay under {limit}", directory.display());
    println!(
        "{} takes {size}. On a machine with an sm_90 GPU, start its `run`.",
        directory.display()
    );
    Ok(())
}

/// Our own directory is emptied. One that the user names is never.
fn empty_directory(named: Option<PathBuf>, own: PathBuf) -> Result<PathBuf> {
    if named.is_none() && own.exists() {
        fs::remove_dir_all(&own)?;
    }
    let directory = std::path::absolute(named.unwrap_or(own))?;
    fs::create_dir_all(&directory)
        .with_context(|| format!("cannot create {}", directory.display()))?;
    ensure!(directory.read_dir()?.next().is_none(), "{} is not empty", directory.display());
    Ok(directory)
}
