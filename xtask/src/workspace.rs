//! The workspace's folders, and building it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::run;
use crate::sdk::joined;

/// The folder of the top-level `Cargo.toml`.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("")
}

/// A cargo command at the root. `args` is split at spaces.
pub fn cargo(args: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.args(args.split(' ')).current_dir(root());
    command
}

/// The commit of the first release.
const FIRST_RELEASE: &str = "396a1b6";

/// Installs these packages of the first release into `prefix`, from this checkout's history.
pub fn install_first_release(packages: &str, prefix: &Path) -> Command {
    let mut install = cargo(&format!("install --locked --rev {FIRST_RELEASE} {packages}"));
    install.arg(joined("--git=file://", &root())).arg(joined("--root=", prefix));
    install
}

/// The folder of the release binaries, in the target folder that holds the running program.
pub fn release_dir() -> Result<PathBuf> {
    let program = std::env::current_exe()?;
    Ok(program.ancestors().nth(2).context("not run from a target folder")?.join("release"))
}

/// Builds the release binaries and returns their folder.
pub fn build_release() -> Result<PathBuf> {
    run(&mut cargo("build --release"))?;
    release_dir()
}

/// Copies the files of a folder under `tests/` into `destination`.
pub fn copy_sources(folder: &str, destination: &Path) -> Result<()> {
    for file in std::fs::read_dir(root().join("tests").join(folder))? {
        let file = file?;
        std::fs::copy(file.path(), destination.join(file.file_name()))?;
    }
    Ok(())
}
