//! `cargo xtask install`: the archive's tree, put straight into a prefix.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;
use xtask::process::run as run_command;
use xtask::workspace::{cargo, release_dir};

use super::Prefix;

pub(crate) fn run(prefix: Option<PathBuf>) -> Result<()> {
    let prefix = prefix.or_else(cargo_home).context("there is no home directory; name a prefix")?;
    let bin = std::path::absolute(prefix.join("bin"))?;
    // A prefix that cannot be written should not cost a build first.
    fs::create_dir_all(&bin)
        .and_then(|()| tempfile::tempfile_in(&bin))
        .with_context(|| format!("cannot write to {}", bin.display()))?;
    run_command(&mut cargo("build --release --locked"))?;

    let stage = tempfile::tempdir()?;
    Prefix(stage.path().to_owned()).fill(&release_dir()?)?;
    let mut entries = WalkDir::new(&stage).into_iter().collect::<Result<Vec<_>, _>>()?;
    entries.retain(|entry| !entry.file_type().is_dir());
    // Links come last, so that none ever leads nowhere.
    entries.sort_by_key(walkdir::DirEntry::path_is_symlink);
    for entry in entries {
        let place = prefix.join(entry.path().strip_prefix(&stage)?);
        replace(entry.path(), &place)
            .with_context(|| format!("cannot write {}", place.display()))?;
    }

    println!("The programs are in {}", bin.display());
    let path = std::env::var_os("PATH").unwrap_or_default();
    if !std::env::split_paths(&path).any(|directory| directory == bin) {
        println!("That directory is not on your PATH.");
    }
    Ok(())
}

fn cargo_home() -> Option<PathBuf> {
    let named = std::env::var_os("CARGO_HOME").filter(|directory| !directory.is_empty());
    named.map(PathBuf::from).or_else(|| Some(dirs::home_dir()?.join(".cargo")))
}

/// Writes beside `place` and renames, so that a program that is running keeps its old file.
fn replace(original: &Path, place: &Path) -> Result<()> {
    let directory = place.with_file_name("");
    fs::create_dir_all(&directory)?;
    let beside = tempfile::tempdir_in(directory)?;
    let new = beside.path().join("new");
    if original.is_symlink() {
        symlink(fs::read_link(original)?, &new)?;
    } else {
        fs::copy(original, &new)?;
    }
    Ok(fs::rename(new, place)?)
}
