//! The libraries that the programs load, down to the C library and its loader.
//!
//! libomptarget needs libLLVM, which needs a newer C library than many machines have, and which
//! fits the limit only when it is compressed. So the kit has `xz` too, and `run` unpacks.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use xtask::process::read;
use xtask::sdk::{LLVM_19, SHELLS, SdkDir};

pub(super) fn pack(sdk_dir: &SdkDir, programs: &Path, directory: &Path) -> Result<()> {
    let xz = sdk_dir.bin_dir(&SHELLS).join("xz");
    let mut plain = libraries(sdk_dir, std::slice::from_ref(&xz))?;
    plain.insert(xz.clone());
    let programs = programs.read_dir()?.map(|entry| Ok(entry?.path()));
    let needed = libraries(sdk_dir, &programs.collect::<Result<Vec<_>>>()?)?;

    fs::create_dir(directory)?;
    let place = |file: &PathBuf| directory.join(file.file_name().unwrap_or_default());
    for file in needed.union(&plain) {
        fs::copy(file, place(file))?;
    }
    let packed = needed.difference(&plain).map(place);
    read(Command::new(xz).args(["--threads=0", "--x86", "--lzma2=preset=1"]).args(packed))?;
    Ok(())
}

/// The files that the loader takes for these programs, itself among them.
fn libraries(sdk_dir: &SdkDir, programs: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
    let directories =
        std::env::join_paths([sdk_dir.lib_dir(&LLVM_19), sdk_dir.cuda_toolkit().join("lib64")])?;
    let listing = read(Command::new("ldd").args(programs).env("LD_LIBRARY_PATH", directories))?;
    ensure!(!listing.contains("=> not found"), "a library is missing:\n{listing}");
    // A line is `NAME => PATH (ADDRESS)`, or `PATH (ADDRESS)` for the loader.
    let paths = listing.lines().filter_map(|line| line.get(line.find('/')?..line.rfind(" (0x")?));
    Ok(paths.map(PathBuf::from).collect())
}
