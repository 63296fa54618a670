//! This project's own programs, built from an earlier commit.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::process::run;
use crate::workspace::{cargo, unpack_commit};

/// Puts them into `prefix/bin`. `cargo install` would build the dependencies again for each.
pub(super) fn build(commit: &str, programs: &[&str], prefix: &Path) -> Result<()> {
    let bin = prefix.join("bin");
    fs::create_dir_all(&bin)?;
    let sources = tempfile::tempdir()?;
    unpack_commit(commit, sources.path())?;
    // The cases give these programs little to do, so the quickest build is best.
    let mut build = cargo("build --locked --target-dir=target --config=profile.dev.debug=false");
    run(build.env("CARGO_INCREMENTAL", "0").current_dir(&sources))?;
    for program in programs {
        fs::copy(sources.path().join("target/debug").join(program), bin.join(program))?;
    }
    Ok(())
}
