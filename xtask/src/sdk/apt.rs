//! Debian's packages, through an apt whose state is private and in which nothing is installed.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::{joined, remove_tree};
use crate::process::read;

/// What the system provides. Kits leave out these and all that they depend on.
const BASE: &[&str] = &["binutils", "dpkg", "g++", "libc6-dev"];

/// Only scripts that we never run need the packages whose names start with these.
const INTERPRETERS: &[&str] = &["python3", "libpython3", "perl", "libperl"];

/// The system's hooks would refresh the system's caches.
const NO_HOOKS: &str = "#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
";

pub(super) struct Apt {
    dir: PathBuf,
    base: BTreeSet<String>,
}

impl Apt {
    /// Fetches the package lists into `dir`, which lasts as long as this value.
    pub(super) fn new(dir: PathBuf) -> Result<Self> {
        remove_tree(&dir)?;
        fs::create_dir_all(dir.join("lists/partial"))?;
        fs::create_dir_all(dir.join("archives/partial"))?;
        fs::write(dir.join("status"), "")?;
        fs::write(dir.join("apt.conf"), NO_HOOKS)?;

        eprintln!("fetching Debian's package lists and patchelf");
        let mut apt = Self { dir, base: BTreeSet::new() };
        read(apt.get().arg("update"))?;
        apt.base = apt.closure(BASE)?;
        apt.unpack(&["patchelf"], &apt.dir.join("patchelf"))?;
        Ok(apt)
    }

    pub(super) fn patchelf(&self) -> PathBuf {
        self.dir.join("patchelf/usr/bin/patchelf")
    }

    /// Unpacks packages, and those of their dependencies that the base lacks, into `prefix`.
    pub(super) fn unpack(&self, packages: &[&str], prefix: &Path) -> Result<()> {
        let closure = self.closure(packages)?;
        let wanted = closure
            .difference(&self.base)
            .filter(|name| !INTERPRETERS.iter().any(|start| name.starts_with(start)));
        self.unpack_alone(wanted, prefix)
    }

    /// Unpacks these packages and no others into `prefix`.
    pub(super) fn unpack_alone(
        &self,
        packages: impl IntoIterator<Item: AsRef<OsStr>>,
        prefix: &Path,
    ) -> Result<()> {
        let downloads = tempfile::tempdir_in(&self.dir)?;
        read(self.get().arg("download").args(packages).current_dir(&downloads))?;
        for archive in fs::read_dir(&downloads)? {
            read(Command::new("dpkg").arg("--extract").arg(archive?.path()).arg(prefix))?;
        }
        Ok(())
    }

    /// The names of all that apt would install for `packages` on an empty system.
    fn closure(&self, packages: &[&str]) -> Result<BTreeSet<String>> {
        let plan = read(
            self.get().args(["install", "--simulate", "--no-install-recommends"]).args(packages),
        )?;
        let names = plan.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
        Ok(names.map(str::to_owned).collect())
    }

    fn get(&self) -> Command {
        let mut command = Command::new("apt-get");
        command.env("LC_ALL", "C").arg("--config-file").arg(self.dir.join("apt.conf"));
        for (option, path) in [
            ("Dir::State=", ""),
            ("Dir::State::lists=", "lists"),
            ("Dir::State::status=", "status"),
            ("Dir::Cache=", ""),
            ("Dir::Cache::pkgcache=", "pkgcache.bin"),
            ("Dir::Log=", ""),
        ] {
            command.arg("--option").arg(joined(option, &self.dir.join(path)));
        }
        command
    }
}

impl Drop for Apt {
    fn drop(&mut self) {
        // The next set-up removes whatever stays.
        let _ = fs::remove_dir_all(&self.dir);
    }
}
