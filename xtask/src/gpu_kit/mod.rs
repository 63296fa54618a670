//! `cargo xtask gpu-kit`: self-checking programs, and all that they need but NVIDIA's driver.

mod programs;
mod runtime;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use walkdir::WalkDir;
use xtask::sdk::{CUDA, Kit, LLVM_19, LLVM_22, SHELLS, Sdk};
use xtask::workspace::root;

pub(crate) const KITS: &[&Kit] = &[&LLVM_19, &LLVM_22, &CUDA, &SHELLS];

const LIMIT: ByteSize = ByteSize::mb(60);

pub(crate) fn run(sdk: &Sdk, binaries: &Path, folder: Option<PathBuf>) -> Result<()> {
    ensure!(sdk.has(&CUDA), "the {} kit needs micromamba, mamba or conda on PATH", CUDA.name);
    let folder = empty_folder(folder, binaries.with_file_name("gpu-kit"))?;
    let log = programs::build(sdk, binaries, &folder.join("programs"))?;
    fs::write(folder.join("build.log"), log)?;
    runtime::pack(sdk, &folder.join("programs"), &folder.join("runtime"))?;
    fs::copy(root().join("tests/gpu/run"), folder.join("run"))?;

    let lengths = WalkDir::new(&folder).into_iter().map(|entry| Ok(entry?.metadata()?.len()));
    let bytes = ByteSize(lengths.sum::<Result<_>>()?);
    let [size, limit] = [bytes, LIMIT].map(|bytes| bytes.display().si());
    ensure!(bytes < LIMIT, "{} takes {size}, and must stay under {limit}", folder.display());
    println!("{} takes {size}. On a machine with an sm_90 GPU, start its `run`.", folder.display());
    Ok(())
}

/// Our own folder is emptied. One that the user names is never.
fn empty_folder(named: Option<PathBuf>, own: PathBuf) -> Result<PathBuf> {
    if named.is_none() && own.exists() {
        fs::remove_dir_all(&own)?;
    }
    let folder = std::path::absolute(named.unwrap_or(own))?;
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    ensure!(folder.read_dir()?.next().is_none(), "{} is not empty", folder.display());
    Ok(folder)
}
