//! The workspace's directories, and building it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::{read, run};
use crate::sdk::joined;

/// The directory of the top-level `Cargo.toml`.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("")
}

/// A cargo command at the root. `args` is split at spaces.
pub fn cargo(args: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.args(args.split(' ')).current_dir(root());
    // `cargo run` sets these for us. ring's build script watches them, so passing them on would
    // rebuild it, and most of our crates, whenever cargo was last started in another way.
    for (name, _) in std::env::vars_os() {
        let is_in = |group: &&str| name.as_encoded_bytes().starts_with(group.as_bytes());
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(is_in) {
            command.env_remove(name);
        }
    }
    command
}

/// The commit of the first release.
pub const RELEASED_COMMIT: &str = "396a1b6";

/// Installs these packages of the first release into `prefix`, from this checkout's history.
pub fn install_first_release(packages: &str, prefix: &Path) -> Command {
    let mut install = cargo(&format!("install --locked --rev {RELEASED_COMMIT} {packages}"));
    install.arg(joined("--git=file://", &root())).arg(joined("--root=", prefix));
    install
}

/// Writes the files of a commit of this checkout into `destination`, with the commit's time.
pub fn unpack_commit(commit: &str, destination: &Path) -> Result<()> {
    std::fs::create_dir_all(destination)?;
    let archive = tempfile::NamedTempFile::new()?;
    let mut git = Command::new("git");
    read(git.args(["archive", commit, "--output"]).arg(archive.path()).current_dir(root()))
        .context("cannot read the history; if the clone is shallow, run `git fetch --unshallow`")?;
    let mut tar = Command::new("tar");
    read(tar.args(["--extract", "--file"]).arg(archive.path()).current_dir(destination))?;
    Ok(())
}

/// Cargo's target directory, which holds the running program.
pub fn target_dir() -> Result<PathBuf> {
    let program = std::env::current_exe()?;
    Ok(program.ancestors().nth(2).context("not run from a target directory")?.to_owned())
}

/// The directory of the release binaries.
pub fn release_dir() -> Result<PathBuf> {
    Ok(target_dir()?.join("release"))
}

/// Builds the binaries with one of cargo's profiles other than `dev`, and returns their directory.
pub fn build(profile: &str) -> Result<PathBuf> {
    run(cargo("build --profile").arg(profile))?;
    Ok(target_dir()?.join(profile))
}

/// Builds the release binaries and returns their directory.
pub fn build_release() -> Result<PathBuf> {
    build("release")
}

/// Copies the files of a directory under `tests/` into `destination`.
pub fn copy_sources(directory: &str, destination: &Path) -> Result<()> {
    for file in std::fs::read_dir(root().join("tests").join(directory))? {
        let file = file?;
        std::fs::copy(file.path(), destination.join(file.file_name()))?;
    }
    Ok(())
}
