//! conda-forge's packages, through whichever client the user has.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::process::read;

pub(super) const HOW_TO_GET_A_CLIENT: &str = "It needs micromamba, mamba or conda on PATH: see \
    https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html, \
    then run this task again.";

pub(super) fn find_client() -> Option<PathBuf> {
    ["micromamba", "mamba", "conda"].into_iter().find_map(|name| which::which(name).ok())
}

pub(super) fn create(
    client: &Path,
    packages: &[&str],
    dependencies: bool,
    prefix: &Path,
) -> Result<()> {
    read(
        Command::new(client)
            .args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge"])
            .args((!dependencies).then_some("--no-deps"))
            .arg("--prefix")
            .arg(prefix)
            .args(packages),
    )?;
    Ok(())
}
