//! A tree of Debian sid. It needs a newer C library than the system's, so it is entered, not moved.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use walkdir::WalkDir;

use super::{Sdk, SdkDir, TOOLS};
use crate::workspace;

/// The directories that the tree puts in place of the system's.
const DIRECTORIES: [&str; 2] = ["usr", "etc"];

/// Clang looks for a ROCm here, and would prefer it to sid's.
const HIDDEN: &str = "/opt";

/// The links in `usr/bin` that update-alternatives would make.
const ALTERNATIVES: [(&str, &str); 4] =
    [("cc", "gcc"), ("c++", "g++"), ("awk", "mawk"), ("which", "which.debianutils")];

impl SdkDir {
    /// A command that runs its arguments inside `tree`, which is `SID` or `FLANG`.
    ///
    /// Other directories than the system's are the same inside. Variables pass through, `PATH` too.
    pub fn enter(&self, tree: &Sdk) -> Command {
        let mut bwrap = Command::new(self.bin_dir(&TOOLS).join("bwrap"));
        bwrap.args(["--dev-bind", "/", "/"]);
        for directory in DIRECTORIES {
            bwrap
                .arg("--ro-bind")
                .arg(self.prefix(tree).join(directory))
                .arg(format!("/{directory}"));
        }
        if Path::new(HIDDEN).is_dir() {
            // With a new file system there for each command, no query would hit in the cache.
            let empty = self.prefix(tree).join("opt");
            fs::create_dir_all(&empty).ok();
            bwrap.arg("--bind").arg(empty).arg(HIDDEN);
        }
        for ours in [self.root(), &workspace::root()] {
            if ours.starts_with(HIDDEN) {
                bwrap.arg("--bind").args([ours, ours]);
            }
        }
        bwrap.arg("--");
        bwrap
    }
}

pub(super) fn link_alternatives(tree: &Path) -> Result<()> {
    for (name, original) in ALTERNATIVES {
        symlink(original, tree.join("usr/bin").join(name))?;
    }
    Ok(())
}

/// Makes a second tree out of hard links, which takes no room.
pub(super) fn duplicate(tree: &Path, copy: &Path) -> Result<()> {
    for entry in DIRECTORIES.into_iter().flat_map(|directory| WalkDir::new(tree.join(directory))) {
        let entry = entry?;
        let place = copy.join(entry.path().strip_prefix(tree)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(place)?;
        } else {
            fs::hard_link(entry.path(), place)?;
        }
    }
    Ok(())
}
