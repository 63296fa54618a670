//! A directory to build in, and an environment that owes nothing to the user's.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::sdk::{LLVM_21, SID, SdkDir, remove_tree};

/// Holds copies of the sources, the build directories, and our cache.
pub struct Site {
    pub(super) sdk_dir: SdkDir,
    binaries: PathBuf,
    directory: PathBuf,
}

impl Site {
    /// Empties `directory`, so that nothing of an earlier run can pass for a result of this one.
    pub fn new(sdk_dir: &SdkDir, binaries: &Path, directory: &Path) -> Result<Self> {
        remove_tree(directory)?;
        for name in ["home", "tmp"] {
            fs::create_dir_all(directory.join(name))
                .with_context(|| format!("cannot create {}", directory.display()))?;
        }
        Ok(Self {
            sdk_dir: sdk_dir.clone(),
            binaries: binaries.to_owned(),
            directory: directory.to_owned(),
        })
    }

    /// A file or directory of the site.
    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.join(name)
    }

    /// Removes all that our driver has cached.
    pub fn empty_cache(&self) -> Result<()> {
        remove_tree(&self.path("cache"))
    }

    /// A program inside sid. Our driver finds no SDK there, and may hand nothing over to clang.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.sdk_dir.enter(&SID);
        command
            .arg(program)
            .current_dir(&self.directory)
            .env_clear()
            .env("PATH", "/usr/bin")
            .env("HOME", self.path("home"))
            .env("TMPDIR", self.path("tmp"))
            .env("OFFLOAD_SDK_DIR", self.path("no-sdk"))
            .env("OFFLOAD_CACHE_DIR", self.path("cache"))
            .env("OFFLOAD_STRICT", "1");
        command
    }

    pub(super) fn clang(&self) -> PathBuf {
        self.sdk_dir.bin_dir(&LLVM_21).join("clang++")
    }

    pub(super) fn ours(&self, program: &str) -> PathBuf {
        self.binaries.join(program)
    }
}
