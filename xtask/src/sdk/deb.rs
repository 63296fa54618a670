//! Unpacking Debian's archives. No script of theirs runs.

use std::cmp::Reverse;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::parallel;
use crate::process::read;

/// Unpacks every archive in `directory`, apart from the paths that match a pattern of `left_out`.
pub(super) fn extract_all(directory: &Path, left_out: &[&str], prefix: &Path) -> Result<()> {
    fs::create_dir_all(prefix)?;
    let mut archives = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        archives.push((Reverse(entry.metadata()?.len()), entry.path()));
    }
    // The largest would otherwise be left to run alone at the end.
    archives.sort();
    parallel::map(&archives, |(_, archive)| extract(archive, left_out, prefix))?;
    Ok(())
}

fn extract(archive: &Path, left_out: &[&str], prefix: &Path) -> Result<()> {
    let mut dpkg = Command::new("dpkg");
    dpkg.arg("--fsys-tarfile").arg(archive).stdout(Stdio::piped());
    let mut dpkg = dpkg.spawn().context("cannot start dpkg")?;
    let unpacked = read(
        Command::new("tar")
            .args(["--extract", "--no-same-owner", "--anchored", "--no-wildcards-match-slash"])
            .args(left_out.iter().map(|pattern| format!("--exclude=./{pattern}")))
            .current_dir(prefix)
            .stdin(dpkg.stdout.take().context("dpkg has no output")?),
    );
    let status = dpkg.wait()?;
    unpacked?;
    ensure!(status.success(), "dpkg cannot read {} ({status})", archive.display());
    Ok(())
}
