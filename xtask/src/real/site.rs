//! A folder to build in, and an environment that owes nothing to the user's.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::sdk::{LLVM_21, SID, Sdk, remove_tree};

/// Holds copies of the sources, the build folders, and our cache.
pub struct Site {
    pub(super) sdk: Sdk,
    binaries: PathBuf,
    folder: PathBuf,
}

impl Site {
    /// Empties `folder`, so that nothing of an earlier run can pass for a result of this one.
    pub fn new(sdk: &Sdk, binaries: &Path, folder: &Path) -> Result<Self> {
        remove_tree(folder)?;
        for name in ["home", "tmp"] {
            fs::create_dir_all(folder.join(name))
                .with_context(|| format!("cannot create {}", folder.display()))?;
        }
        Ok(Self { sdk: sdk.clone(), binaries: binaries.to_owned(), folder: folder.to_owned() })
    }

    /// A file or folder of the site.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// A program inside sid. Our driver finds no kit there, and may hand nothing over to clang.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.sdk.enter(&SID);
        command
            .arg(program)
            .current_dir(&self.folder)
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
        self.sdk.bin_dir(&LLVM_21).join("clang++")
    }

    pub(super) fn ours(&self, program: &str) -> PathBuf {
        self.binaries.join(program)
    }
}
