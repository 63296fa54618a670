//! Debian's packages, through an apt whose state is private and in which nothing is installed.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::{deb, joined, remove_tree};
use crate::process::read;

/// What the system provides. SDKs leave out these and all that they depend on.
const BASE: &[&str] = &["binutils", "dpkg", "g++", "libc6-dev"];

/// Only scripts that we never run need the packages whose names start with these.
const INTERPRETERS: &[&str] = &["python3", "libpython3", "perl", "libperl"];

/// The system's hooks would refresh the system's caches.
const NO_HOOKS: &str = "#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
";

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

pub(super) struct Apt {
    dir: PathBuf,
    /// The options, and the names in `dir`, that stand in for the system's sources.
    own_sources: &'static [(&'static str, &'static str)],
    base: BTreeSet<String>,
}

impl Apt {
    /// Fetches the package lists into `dir`, which lasts as long as this value.
    pub(super) fn new(dir: PathBuf) -> Result<Self> {
        eprintln!("fetching Debian's package lists and patchelf");
        let mut apt = Self::without_lists(dir)?;
        read(apt.get().arg("update"))?;
        apt.base = apt.closure(BASE)?;
        apt.unpack(&["patchelf"], &apt.dir.join("patchelf"))?;
        Ok(apt)
    }

    /// An apt for sid, on the mirror that the system uses for its own release.
    pub(super) fn for_sid(&self, dir: PathBuf) -> Result<Self> {
        let query = ["indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"];
        let mirrors = read(self.get().args(query))?;
        let mirror = mirrors.lines().next().context("apt's sources name no mirror of Debian")?;

        eprintln!("fetching sid's package list");
        let mut apt = Self::without_lists(dir)?;
        let source = format!("deb [signed-by={KEYRING} target=Packages] {mirror} sid main\n");
        fs::write(apt.dir.join("sources.list"), source)?;
        fs::create_dir(apt.dir.join("empty"))?;
        apt.own_sources = &[
            ("Dir::Etc::sourcelist=", "sources.list"),
            ("Dir::Etc::sourceparts=", "empty"),
            ("Dir::Etc::preferences=", "preferences"),
            ("Dir::Etc::preferencesparts=", "empty"),
        ];
        read(apt.get().args(["update", "--error-on=any"]))?;
        Ok(apt)
    }

    fn without_lists(dir: PathBuf) -> Result<Self> {
        remove_tree(&dir)?;
        fs::create_dir_all(dir.join("lists/partial"))?;
        fs::create_dir_all(dir.join("archives/partial"))?;
        fs::write(dir.join("status"), "")?;
        fs::write(dir.join("apt.conf"), NO_HOOKS)?;
        Ok(Self { dir, own_sources: &[], base: BTreeSet::new() })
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
        self.unpack_alone(wanted, &[], prefix)
    }

    /// Unpacks these packages and no others into `prefix`, without the paths in `left_out`.
    pub(super) fn unpack_alone(
        &self,
        packages: impl IntoIterator<Item: AsRef<OsStr>>,
        left_out: &[&str],
        prefix: &Path,
    ) -> Result<()> {
        let downloads = tempfile::tempdir_in(&self.dir)?;
        read(self.get().arg("download").args(packages).current_dir(&downloads))?;
        deb::extract_all(downloads.path(), left_out, prefix)
    }

    /// The names of all that apt would install for `packages` on an empty system.
    pub(super) fn closure(&self, packages: &[&str]) -> Result<BTreeSet<String>> {
        let plan = read(
            self.get().args(["install", "--simulate", "--no-install-recommends"]).args(packages),
        )?;
        let names = plan.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
        Ok(names.map(str::to_owned).collect())
    }

    fn get(&self) -> Command {
        let mut command = Command::new("apt-get");
        command.env("LC_ALL", "C").arg("--config-file").arg(self.dir.join("apt.conf"));
        let state = [
            ("Dir::State=", ""),
            ("Dir::State::lists=", "lists"),
            ("Dir::State::status=", "status"),
            ("Dir::Cache=", ""),
            ("Dir::Cache::pkgcache=", "pkgcache.bin"),
            ("Dir::Log=", ""),
        ];
        for (option, path) in state.iter().chain(self.own_sources) {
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
