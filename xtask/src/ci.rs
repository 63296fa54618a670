//! `cargo xtask ci`: every check that a change must pass.

use std::process::Command;
use std::thread;

use anyhow::Result;
use xtask::process::{read, run as run_command};
use xtask::sdk::{SHELLS, SdkDir, libraries};
use xtask::workspace::{cargo, release_dir, root, target_dir};

use crate::e2e;

/// A part of the names of the cases that need the large libraries.
const LARGE_CASES: &str = "::large::";
/// Likewise for those that repeat a slow case with another release of clang.
const REPEATS: &str = "::repeat";

const SHELL_SCRIPTS: [&str; 2] = [".ci/run", "tests/gpu/run"];

pub(crate) fn run(sdk_dir: &SdkDir, has_repeats: bool) -> Result<()> {
    sdk_dir.set_up()?;
    sdk_dir.fetch(libraries::SMALL)?;
    run_command(&mut cargo("fmt --all --check"))?;
    let shellcheck = sdk_dir.bin_dir(&SHELLS).join("shellcheck");
    run_command(Command::new(shellcheck).args(SHELL_SCRIPTS).current_dir(root()))?;

    // Alone, each of the builds would leave a core idle for much of its time.
    thread::scope(|scope| {
        let release = scope.spawn(|| read(&mut cargo("build --release")));
        run_command(&mut cargo("clippy --workspace --all-targets -- -D warnings"))?;
        sdk_dir.reload_compilers()?;
        // Built with the unit tests, the cases get the same features and so share their libraries.
        run_command(&mut cargo("build --workspace --tests --bin e2e"))?;
        run_command(&mut cargo("test --workspace"))?;
        release.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;

    let mut cases = Command::new(target_dir()?.join("debug/e2e"));
    e2e::configure(&mut cases, &release_dir()?)?;
    if !has_repeats {
        cases.args(["--skip", REPEATS]);
    }
    run_command(cases.args(["--skip", LARGE_CASES]).env(xtask::DENY_SKIPS, "1"))
}
