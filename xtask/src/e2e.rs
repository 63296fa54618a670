//! Starting the end-to-end cases.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use xtask::workspace::{build, cargo, target_dir};

/// The profile that is quick to build again after an edit.
const PROFILE: &str = "e2e";

/// Builds the programs with that profile, and returns the command that runs the cases on them.
pub(crate) fn command() -> Result<Command> {
    let mut cases = cargo("run --quiet --package e2e --");
    configure(&mut cases, &build(PROFILE)?)?;
    Ok(cases)
}

/// Tells the cases which programs to test, and where to list their times.
pub(crate) fn configure(cases: &mut Command, binaries: &Path) -> Result<()> {
    cases.env(xtask::BINARIES, binaries).env(xtask::TIMES, target_dir()?.join("e2e-times.tsv"));
    Ok(())
}
