//! End-to-end cases: our binaries against real compilers. Run them with `cargo xtask e2e`.

#![expect(clippy::unwrap_used, reason = "a panic is how a case fails")]

mod cases;
mod harness;

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use libtest_mimic::Arguments;
use xtask::sdk::SdkDir;

use harness::{Supervisor, assigned_case};

fn main() -> anyhow::Result<ExitCode> {
    let sdk_dir = SdkDir::locate()?;
    if let Some(assignment) = assigned_case() {
        let case =
            cases::all().find(|case| case.name() == assignment.name).context("no such case")?;
        return case.run_here(sdk_dir, assignment);
    }
    // A case's process is told only its name.
    let mut names = HashSet::new();
    if let Some(twin) = cases::all().find(|case| !names.insert(case.name())) {
        anyhow::bail!("two cases are called {}", twin.name());
    }
    let times = std::env::var_os(xtask::TIMES).map(PathBuf::from);
    let supervisor = Arc::new(Supervisor::new(times.as_deref())?);
    let trials = cases::all().map(|case| case.trial(sdk_dir.clone(), supervisor.clone())).collect();
    let mut arguments = Arguments::from_args();
    // More cases than there are cores keep them busy while some wait for a time-out or a fixture.
    arguments.test_threads.get_or_insert(std::thread::available_parallelism()?.get() + 2);
    Ok(libtest_mimic::run(&arguments, trials).exit_code())
}
